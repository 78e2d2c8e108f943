# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The KUnit suites, a line for each case.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

# In KTAP, a suite's cases are indented and its own result is not.
suites() {
	on A modprobe braid_kunit
	on A dmesg --notime >"${lab_logs:?}/ktap"
	awk '
		/^    # Subtest: / { suite = $3 }
		/^    (not )?ok [0-9]+ / {
			verdict = $1 == "ok" && !/# SKIP/ ? "ok" : "not ok"
			sub(/^ *(not )?ok [0-9]+ (- )?/, "")
			print verdict " - " suite ": " $0
		}' "$lab_logs/ktap"
	if grep -E -A 4 'FAILED|^not ok' "$lab_logs/ktap"; then
		fail "a suite failed"
	fi
}

# Debian's kernels have no KUnit.
# shellcheck disable=SC2034 # The lab reads it.
lab_newest=''
guests A
boot --kernel debug
check_all KUnit suites
