# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Three of four spines are cut one by one under a QP, and then restored. The
# leaves go on routing to a cut spine, so only the transport can avoid it.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=10

# phase_figure COLUMN
phase_figure() {
	awk -v column="$1" '$1 == "phase" { print $column }' <<<"$ended_phase"
}

# The end of the first quarter second in which the restored spine adds at least
# nine tenths of a spine's goodput to that of the $1 others.
time_to_full_use() {
	awk -v wanted="$(calc "($1 + 0.9) * $(greatest one)")" '
		$1 == "rate" && $3 >= wanted || $1 == "phase" { print $1 == "rate" ? $2 : $3; exit }
	' <<<"$ended_phase"
}

network A B
each "${spines[*]}" limit_spine $rate
route_over 1
flow_alone one start_flow A B
route_over "${spines[@]}"

start_stream
sleep 1
for _ in "${rounds[@]}"; do
	next_phase
	for spine in 1 2 3; do
		lose $spine 100
		sleep 2
		next_phase
		sample "cut $spine" phase_figure 4
		sample gap phase_figure 5
	done
	for spine in 1 2 3; do
		lose $spine 0
		sleep 2
		next_phase
		sample "restored $spine" time_to_full_use $spine
	done
done
# This fails if any WRITE did.
end_stream

heading "One QP, four spines of $rate Mb/s cut and restored with no error, 4 KiB WRITE"
reference_rows one $rate
for spine in 1 2 3; do
	row "$spine cut: use of the rest in the next 2 s" \
		"100 * $(median "cut $spine") / ((4 - $spine) * $(greatest one))" %
done
row "Longest gap between completions at any cut" "$(greatest gap)" ms
for spine in 1 2 3; do
	row "$spine restored: time to full use (MP-RDMA: under 1 s)" \
		"$(median "restored $spine")" s '<=' 0.5
done
