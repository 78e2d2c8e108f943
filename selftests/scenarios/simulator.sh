# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The protocol core in the simulator, which needs no guests.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

# A failure prints the command that replays it.
schedules() {
	make -s -C /src/selftests/sim O=/cache/build "${@:4}"
	"/cache/build/$1/sim" faults "$2" "$3"
}

sim() {
	make -s -C /src/selftests/sim O=/cache/build && /cache/build/sim/sim "$@"
}

# Simulated time makes these figures the same on any machine.
rails() {
	sim rails | sed -E 's/^((not )?ok) [0-9]+/\1/'
}

check "600 fault schedules break no promise, under the sanitizers" \
	schedules sim-sanitized "$seed" 600 SANITIZE=y
soaking check "100,000 fault schedules break no promise" schedules sim "$seed" 100000
check "a QP outlives three of its four spines" sim paper cut-spines
check_all "rails" rails
