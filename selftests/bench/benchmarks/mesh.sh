# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# A 4 by 4 mesh of namespaces.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

declare -a hosts
delays=(0 1)

# latency SL [COUNT]: along the first row, which has only one route
latency() {
	pair m00 m30 ib_send_lat -F -x 1 -s 8 -n "${2:-100}" -S "$1" 2>/dev/null | awk '$1 == 8 { print $5 }'
}

guests A
boot --cpus 2 --memory 1024
grid A 4 4
for host in "${hosts[@]}"; do
	place A "$host"
done
await 60 mesh_whole A 15
shape_grid A 'netem rate 10mbit'
for round in "${rounds[@]}"; do
	sample link link_goodput m00 m10 10
	sample corners link_goodput m00 m33 20
	sample members slowest_member "$round" 1000 "${hosts[@]}"
done

# netem has no priorities. A packet takes 1.2 ms here, a thousand times as long as at
# 10 Gb/s, so the second run gives the cables a delay to match.
for delay in "${delays[@]}"; do
	shape_grid A "netem rate 0 delay ${delay}ms" 'tbf rate 10mbit burst 3200 limit 1000000' pfifo_fast
	for round in "${rounds[@]}"; do
		sample "idle $delay" latency 6
		spawn bulk A caster -g $((10 + round)) -n 1000000 -f braid100 braid130
		printed bulk '^ready'
		sample "own $delay" latency 6
		sample "same $delay" latency 0 10
		stop bulk >/dev/null
	done
done

heading "A 4 by 4 mesh with cables of 10 Mb/s"
row "One cable's goodput, by RC" "$(median link)" Mb/s
row "Opposite corners, against that" "$(median corners) / $(median link)" times '>=' 1.8
row "The slowest of 15 members, of that" "100 * $(median members) / $(median link)" % '>=' 90
for delay in "${delays[@]}"; do
	idle=$(median "idle $delay")
	row "8 B SEND latency over three cables of $delay ms, idle" "$idle" us
	row "On its own lane beside bulk multicast, against that" \
		"$(median "own $delay") / $idle" times '<=' 2
	row "On the same lane, against that" "$(median "same $delay") / $idle" times
done
