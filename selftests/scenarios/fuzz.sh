# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The parsers under libFuzzer, ASan and UBSan, which need no guests.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

# What it finds is saved in the cache. Add that to the target's cases once it is mended.
fuzz() {
	/src/selftests/fuzz/run "$@" 2>&1
}

saved() {
	local count

	count=$(grep -c '^[0-9a-f]' "/src/selftests/fuzz/$1.cases")
	equal "$(fuzz "$1" | tee /dev/stderr | grep -c ^Executed)" "$count"
}

declare -A subjects=([wire]=packets [ring]="shm rings" [requests]="work requests")

for target in wire ring requests; do
	check "the saved cases of ${subjects[$target]} pass" saved $target
	soaking check "an hour of new ${subjects[$target]}" fuzz $target 3600 "$seed"
done
