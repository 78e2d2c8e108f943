# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One QP over four spines, of which one has fallen to a fortieth of its rate.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=10

network A B
for _ in "${rounds[@]}"; do
	route_over 1
	each "${spines[*]}" limit_spine $rate
	sample one writes braid $rate
	route_over "${spines[@]}"
	# It keeps its queue, which now takes ten seconds to drain.
	limit_spine 4 "$(calc "$rate / 40")"
	sample degraded writes braid $((3 * rate))
done

heading "One QP, three spines of $rate Mb/s and one of 1/40 of that, 64 KiB WRITE"
reference_rows one $rate
row "Over all four" "$(median degraded)" Mb/s
row "Short of the optimum (MP-RDMA: 3.94%)" \
	"100 - 100 * $(median degraded) / ((3 + 1 / 40) * $(greatest one))" % '<=' 8
