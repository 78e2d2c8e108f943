# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# How devices find each other, whom they refuse, and who owns an address.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/networks.sh
. /src/selftests/networks.sh

on_link() {
	on_one_switch h1 h2 h3
	braid h1 1
	braid h2 2
	braid h3 3
	connects h1 h2
	connects h2 h3
	connects h3 h1
	holds h1 '.peers | length == 2'
}

gateways() {
	local i

	routed 2
	for i in 1 2; do
		braid h$i $i --rail eth0 --gateway 10.$i.0.254 --rail eth1 --gateway 10.$i.1.254
		on h$i braidctl peer add braid$i 10.99.0.0/24 via 10.$((3 - i)).0.0/24
	done
	rail_is h1 eth1 '.gateway == "10.1.1.254"'
	holds h1 '.rules == [{ prefix: "10.99.0.0/24", via: "10.2.0.0/24" }]'
	all_rails_work h1 h2
	# The rule names one rail, and the other is learnt through it.
	path_is h1 eth1 10.2.1.2 '.state == "up"'
}

stranger() {
	by_default_routes
	on h1 ping -c 1 -W 5 10.2.0.2
	unreachable h1 h2
	holds h2 '.peers == []'
	on h2 braidctl peer add braid2 10.99.0.1/32 via 10.1.0.1/32
	all_rails_work h1 h2
}

no_multicast() {
	on_one_switch h1 h2
	fabric h1 bridge "link set dev h"{1,2}"-eth0 mcast_flood off"
	braid h1 1
	braid h2 2
	unreachable h1 h2
	on h1 braidctl peer add braid1 10.99.0.0/24 via 10.1.0.0/24
	all_rails_work h1 h2
}

# Every host is on a link of its own, and the spokes know only the hub.
introduction() {
	local i

	namespaces A h1 h2 h3 r
	for i in 1 2 3; do
		wire h$i r
		addresses h$i 10.1.0.$i/32
		on h$i ip route add default via 10.1.0.254 dev eth0 onlink
	done
	router r 10.1.0.254/32{,,}
	batch r ip "route add 10.1.0."{"1 dev eth0","2 dev eth1","3 dev eth2"}
	braid h1 1
	on h1 braidctl peer add braid1 10.99.0.0/24 via 10.1.0.0/24
	for i in 2 3; do
		braid h$i $i
		on h$i braidctl peer add braid$i 10.99.0.1/32 via 10.1.0.1/32
	done
	all_rails_work h2 h3
	path_is h2 eth0 10.1.0.3 '.state == "up"'
}

conflict() {
	local holder claimant host

	on_one_switch h1 h2 h3
	each "h1 h2" shape 10mbit
	braid h1 1
	braid h2 2
	reaches h1 h2
	start_traffic h1 h2
	device[h3]=braid3 address[h3]=10.99.0.2
	on h3 braidctl create braid3 --address 10.99.0.2/24 --rail eth0
	holder=$(show h2 .id) claimant=$(show h3 .id)
	for host in h2 h3; do
		eventually $host "any(.conflicts[]; .address == \"10.99.0.2\" and
			([.holder, .claimant] | sort) == ([\"$holder\", \"$claimant\"] | sort))"
	done
	carries h1
	connects h1 h2
	end_traffic

	block h2 eth0
	on h2 ip link set eth0 down
	reaches h1 h3
	connects h1 h3
	verified h1 h3
	eventually h3 '.conflicts == []'
}

after_case() {
	remove_namespaces A
}

guests A
boot --cpus 2

check "three hosts on a link need no configuration" on_link
check "a routed fabric, with peer add and a gateway for each rail" gateways
check "an off-link stranger is refused until it is configured" stranger
check "a link without multicast, with peer add" no_multicast
check "one configured peer introduces the others" introduction
check "two hosts claim one address, then the holder goes" conflict
