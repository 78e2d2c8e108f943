# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# rdma-core's own tests. They use one device, whose traffic to itself crosses
# the whole transport.

# shellcheck source=selftests/applications/lib.sh
. /src/selftests/applications/lib.sh

folder=/cache/lab/pyverbs
pinned=/src/selftests/applications/pyverbs.skips
results=${lab_logs:?}/results

# These include all 102 that rxe passes in Linux 6.12.
least_passes=108

# Guests cannot keep bytecode, and are slow to make it. The package's own
# __init__.py would import every file.
unpack() {
	rm -rf $folder
	mkdir -p $folder
	cp -r /usr/share/doc/rdma-core/tests $folder
	rm $folder/tests/test_{mlx5,efa,cuda}*
	gunzip $folder/tests/*.gz
	: >$folder/tests/__init__.py
	python3 -m compileall -q $folder
}

run_tests() {
	time_limit=$((time_limit * 5)) on A /src/selftests/applications/run-pyverbs $folder braid1 |
		tee "$results"
}

names() {
	awk '!/^#/ { print $1 }' "$1"
}

skips_are_pinned() {
	local found=$lab_logs/pyverbs.skips

	{ grep '^#' $pinned && sed -n 's/^skip - //p' "$results"; } >"$found"
	diff <(names $pinned) <(names "$found") || fail "if this is meant, copy $found to $pinned"
}

enough_pass() {
	local passes

	passes=$(grep -c '^ok - ' "$results")
	((passes >= least_passes)) || fail "only $passes passed"
	equal "$(grep -c '^ok - .*test_mr_rereg' "$results")" 5
}

unpack
guests A
switch lan A
# The rdma_cm tests have two processes that poll.
boot --cpus 2
number A 1
braid A 1

check_all "tests" moves A 100000 run_tests
check "tests skip only as pinned" skips_are_pinned
check "tests pass in number, those that re-register included" enough_pass
