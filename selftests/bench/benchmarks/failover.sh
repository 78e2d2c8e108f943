# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# How long an application waits when one of four rails fails.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

longest_gap() {
	awk '$1 == "phase" { print $5 }' <<<"$ended_phase"
}

# gap_during NAME COMMAND...
gap_during() {
	sleep 1.2
	next_phase
	"${@:2}"
	sleep 1.2
	next_phase
	sample "$1" longest_gap
}

rails 4 20mbit
start_stream
for round in "${rounds[@]}"; do
	gap_during none true
	for kind in "${failure_kinds[@]:?}"; do
		gap_during "$kind" failure "$kind" begin A B "eth$round"
		failure "$kind" end A B "eth$round"
	done
done
end_stream

heading "Longest gap between 4 KiB completions when one of four 20 Mb/s rails fails"
row "No failure" "$(median none)" ms
for kind in "${failure_kinds[@]}"; do
	row "$kind (worst run: $(greatest "$kind") ms)" "$(median "$kind")" ms '<=' 100
done
