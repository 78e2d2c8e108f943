# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One QP when every spine loses packets, so that loss can only be repaired.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=20 losses=(1 5 10)
declare -A target=([1]=97 [5]=91 [10]=83)

# The sender's link comes before the loss, so lost packets have used it up.
network A B
each "A B" rxe rxe0 eth0
limit_host A $rate
each "${spines[*]}" limit_spine $rate
sample "rxe 0" clean_rxe_writes $rate
for round in "${rounds[@]}"; do
	for loss in 0 "${losses[@]}"; do
		each "${spines[*]}" lose "$loss"
		sample "braid $loss" writes braid $rate
		# rxe slows about this much. It runs once, being only for comparison.
		((round > 1 || !loss)) || sample "rxe $loss" writes rxe $((rate / (1 + loss)))
	done
done

heading "One QP at $rate Mb/s, every spine loses packets, 64 KiB WRITE"
reference_rows "braid 0" $rate
row "rxe alone on one clean link" "$(median "rxe 0")" Mb/s
for loss in "${losses[@]}"; do
	row "$loss% lost each way, rxe (one run)" \
		"100 * $(median "rxe $loss") / $(median "rxe 0")" %
	row "$loss% lost each way, Braid" \
		"100 * $(median "braid $loss") / $(greatest "braid 0")" % '>=' "${target[$loss]}"
done
