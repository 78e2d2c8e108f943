# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# A 4 by 4 mesh of namespaces.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

declare -a hosts

# latency SL [COUNT]: from corner to corner.
latency() {
	pair m00 m33 ib_send_lat -F -x 1 -s 8 -n "${2:-200}" -S "$1" 2>/dev/null | awk '$1 == 8 { print $5 }'
}

guests A
boot --cpus 2 --memory 1024
grid A 4 4
for host in "${hosts[@]}"; do
	place A "$host"
done
await 60 mesh_whole A 15
# shellcheck disable=SC2016 # The guest's shell expands it.
on_cables A 'qdisc replace dev $nic root netem rate 10mbit limit 1000'
for round in "${rounds[@]}"; do
	sample link link_goodput m00 m10 10
	sample corners link_goodput m00 m33 20
	sample members slowest_member "$round" 1000 "${hosts[@]}"
done

# netem has no priorities.
shape_grid A 'tbf rate 10mbit burst 3200 limit 1000000' pfifo_fast
for round in "${rounds[@]}"; do
	sample idle latency 6
	spawn bulk A caster -g $((10 + round)) -n 1000000 -f braid100 braid130 braid133
	printed bulk '^ready'
	sample "own lane" latency 6
	sample "same lane" latency 0 20
	stop bulk >/dev/null
done

heading "A 4 by 4 mesh with cables of 10 Mb/s"
row "One cable's goodput, by RC" "$(median link)" Mb/s
row "Opposite corners, against that" "$(median corners) / $(median link)" times '>=' 1.8
row "The slowest of 15 members, of that" "100 * $(median members) / $(median link)" % '>=' 90
row "8 B SEND latency between opposite corners, idle" "$(median idle)" us
row "On its own lane beside bulk multicast, against that" \
	"$(median "own lane") / $(median idle)" times '<=' 2
row "On the same lane, against that" "$(median "same lane") / $(median idle)" times
