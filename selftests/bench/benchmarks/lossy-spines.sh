# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One QP over four spines, any of which could carry it, while three lose packets.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=20 losses=(0.5 1 5 10)

network A B
limit_host A $rate
each "${spines[*]}" limit_spine $rate
for _ in "${rounds[@]}"; do
	for loss in 0 "${losses[@]}"; do
		each "1 2 3" lose "$loss"
		sample "loss $loss" writes braid $rate
	done
done

heading "One QP at $rate Mb/s, three of four spines lose packets, 64 KiB WRITE"
reference_rows "loss 0" $rate
for loss in "${losses[@]}"; do
	row "$loss% lost each way (MP-RDMA: 95%)" \
		"100 * $(median "loss $loss") / $(greatest "loss 0")" % '>=' 97
done
