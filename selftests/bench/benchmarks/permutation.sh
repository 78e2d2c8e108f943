# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Five senders, each to a receiver of its own, over four spines.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=10 pairs=(1 2 3 4 5)

# rxe works only in a guest's first namespace, so its five QPs share A and B,
# whose links are unlimited. That changes nothing: each QP has a source port of
# its own, and its one spine holds it to the rate of a host's link.
start_rxe_flow() {
	local -A device=([A]=rxe0 [B]=rxe0) address=([B]=10.1.0.2)

	start_flow A B
}

slowest_rate() {
	flow_rates | sort -g | head -n 1
}

# measure NAME
measure() {
	watch_flows 3
	sample "$1" total_rate
	sample "$1 slowest" slowest_rate
}

network A B "${pairs[@]/#/s}" "${pairs[@]/#/r}"
each "A B" rxe rxe0 eth0
# All five of rxe's windows may meet in one queue.
queue=700 each "${spines[*]}" limit_spine $rate
each "${pairs[*]/#/s} ${pairs[*]/#/r}" limit_host $rate

route_over 1
flow_alone "braid one" start_flow s1 r1
flow_alone "rxe one" start_rxe_flow
route_over "${spines[@]}"

for i in "${pairs[@]}"; do
	start_flow "s$i" "r$i"
done
sleep 2
for _ in "${rounds[@]}"; do
	measure braid
done
end_flows

# New QPs have new source ports, and so another draw of spines.
for _ in "${rounds[@]}"; do
	for _ in "${pairs[@]}"; do
		start_rxe_flow
	done
	sleep 1
	measure rxe
	end_flows
done

heading "Five pairs of hosts, four spines, all links $rate Mb/s, 4 KiB WRITE"
reference_rows "braid one" $rate
row "Single-path ECMP (rxe), slowest pair" "$(median "rxe slowest")" Mb/s
row "Single-path ECMP (rxe), use of the spines" \
	"100 * $(median rxe) / (4 * $(greatest "rxe one"))" %
row "Braid, slowest pair" "$(median "braid slowest")" Mb/s
row "Braid, use of the spines" "100 * $(median braid) / (4 * $(greatest "braid one"))" % '>=' 95
row "Braid above single-path (MP-RDMA: 47%)" "100 * $(median braid) / $(median rxe) - 100" %
