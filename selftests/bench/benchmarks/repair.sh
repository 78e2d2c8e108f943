# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# How soon a rail that has been dead for a minute is in full use again.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

spacing=3

# The end of the first quarter second in which the repaired rail adds at least
# nine tenths of a rail's rate to that of the $1 others.
time_to_full_use() {
	awk -v wanted="$(calc "($1 + 0.9) * $one_rail")" '
		$1 == "rate" && $3 >= wanted || $1 == "phase" { print $1 == "rate" ? $2 : $3; exit }
	' <<<"$ended_phase"
}

# To share the minute, three rails fail in turn, each in its own way.
fail_and_repair() {
	local kinds=("$@") i

	for i in 0 1 2; do
		failure "${kinds[i]}" begin A B eth$i
		sleep $spacing
	done
	sleep $((60 - 3 * spacing))
	next_phase
	for i in 0 1 2; do
		failure "${kinds[i]}" end A B eth$i
		sleep $spacing
		next_phase
		sample "${kinds[i]}" time_to_full_use $((i + 1))
	done
}

rails 4 20mbit
start_stream
sleep 1
next_phase
sleep 2
next_phase
one_rail=$(awk '$1 == "phase" { print $4 / 4 }' <<<"$ended_phase")
# shellcheck disable=SC2154 # The lab lists them.
for ((first = 0; first < ${#failure_kinds[@]}; first += 3)); do
	fail_and_repair "${failure_kinds[@]:first:3}"
done
end_stream

heading "Time to full use of a 20 Mb/s rail repaired after a minute, one run each"
row "Each rail's share before the failures" "$one_rail" Mb/s
for kind in "${failure_kinds[@]}"; do
	row "$kind" "$(median "$kind")" s '<=' 1
done
