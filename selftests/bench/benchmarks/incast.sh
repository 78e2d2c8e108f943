# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Eight senders to one receiver, whose link has a deep queue and then a shallow one.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=20 senders=(s{1..8}) depths=(200 32)

# Jain's index, in percent to show its third digit.
fairness() {
	flow_rates | awk '{ sum += $1; squares += $1 * $1 } END { print 100 * sum^2 / (NR * squares) }'
}

# dropped_since SENT DROPPED: in percent of the packets that came to the port
dropped_since() {
	port_counts leaf1 to-B | awk -v sent="$1" -v dropped="$2" '
		{ printf "%.3f\n", 100 * ($2 - dropped) / ($1 - sent + $2 - dropped) }'
}

network A B "${senders[@]}"
limit_host B $rate
flow_alone one start_flow s1 B
for sender in "${senders[@]}"; do
	start_flow "$sender" B
done
for depth in "${depths[@]}"; do
	queue=$depth limit_host B $rate
	sleep 2
	for _ in "${rounds[@]}"; do
		read -r sent dropped < <(port_counts leaf1 to-B)
		watch_flows 5
		sample "dropped $depth" dropped_since "$sent" "$dropped"
		sample "total $depth" total_rate
		sample "fairness $depth" fairness
	done
done
end_flows

heading "Eight senders to one receiver at $rate Mb/s, steady state, 4 KiB WRITE"
reference_rows one $rate
for depth in "${depths[@]}"; do
	row "Queue of $depth packets: Jain's index (MP-RDMA: 99.6%)" \
		"$(median "fairness $depth")" % '>=' 99
	row "Queue of $depth packets: goodput in all" \
		"100 * $(median "total $depth") / $(greatest one)" % '>=' 95
	row "Queue of $depth packets: dropped" "$(median "dropped $depth")" % '<' 2
done
