# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One QP and one NIC over four spines that are each the bottleneck, against rxe.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=10

network A B
each "A B" rxe rxe0 eth0
each "${spines[*]}" limit_spine $rate
for _ in "${rounds[@]}"; do
	sample rxe clean_rxe_writes $rate
	sample braid writes braid $((4 * rate))
done

heading "One QP, one NIC, four spines of $rate Mb/s, 64 KiB WRITE"
row rxe "$(median rxe)" Mb/s
# A slow rival would flatter the ratio.
row "rxe, against one spine's rate" "100 * $(median rxe) / $rate" % '>=' 85
row Braid "$(median braid)" Mb/s
row "Braid against rxe" "$(median braid) / $(median rxe)" times '>=' 3.6
