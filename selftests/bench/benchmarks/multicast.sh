# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One source and 15 members on a switch: namespaces of one guest, each with one NIC.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

hosts=(h{1..16})

# flood on|off: whether the switch replicates
flood() {
	local host lines=()

	for host in "${hosts[@]}"; do
		lines+=("link set dev $host-eth0 mcast_flood $1")
	done
	fabric h1 bridge "${lines[@]}"
}

guests A
boot --cpus 2 --memory 1024
namespaces A "${hosts[@]}"
switch lan "${hosts[@]}"
for host in "${hosts[@]}"; do
	number "$host" "${host#h}"
	braid "$host" "${host#h}"
done
shape h1 20mbit
await 60 on h1 sh -c 'braidctl show | grep -c "via udp" | grep -x 15'

for round in "${rounds[@]}"; do
	sample link link_goodput h1 h2 20
	flood on
	sample fabric slowest_member $((2 * round)) 2000 "${hosts[@]}"
	flood off
	sample unicast slowest_member $((2 * round + 1)) 150 "${hosts[@]}"
done

heading "One source and 15 members on a switch, 4 KiB messages, 20 Mb/s"
row "One link's goodput, by RC" "$(median link)" Mb/s
row "The slowest member, of that" "100 * $(median fabric) / $(median link)" % '>=' 90
row "Against the most that unicast could give, a fifteenth" \
	"15 * $(median fabric) / $(median link)" times '>=' 13
row "The slowest member without multicast in the switch" "$(median unicast)" Mb/s
