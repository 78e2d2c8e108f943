# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The ways that rails can be cabled and numbered, with no policy routing.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

two_hosts() {
	namespaces A h1 h2
	wire h1 h2 "${1:-2}"
}

# Slow links, so that no one rail could take everything
create_both() {
	each "h1 h2" shape 10mbit
	braid h1 1
	braid h2 2
}

one_subnet() {
	addresses h1 10.1.0.{1,11}/24
	addresses h2 10.1.0.{2,12}/24
}

one_switch() {
	namespaces A h1 h2
	switch s0 h1 h1 h2 h2
	one_subnet
}

separate_subnets() {
	two_hosts
	number h1 1
	number h2 2
	create_both
	all_rails_work h1 h2
	path_is h1 eth0 10.1.1.2 '.state == "down" and .reason == "no-route"'
}

shared_subnet() {
	local nic ip=1

	one_switch
	for nic in eth0 eth1; do
		spawn $nic A-fabric tcpdump -Z root -i h1-$nic -Q in -c 100 -tqen ip and udp
		printed $nic 'listening on'
	done
	create_both
	reaches h1 h2
	start_traffic h1 h2
	each "h1 h2" carries
	for nic in eth0 eth1; do
		printed $nic '100 packets captured'
		equal "$(output $nic | awk '/ UDP, / { sub(/\.[0-9]+$/, "", $7); print $1, $7 }' | sort -u)" \
			"$(on h1 cat /sys/class/net/$nic/address) 10.1.0.$ip"
		finish $nic >/dev/null
		ip=11
	done
	end_traffic
	connects h1 h2
}

like_numbered() {
	two_hosts
	one_subnet
	create_both
	all_rails_work h1 h2
}

differing_mtus() {
	two_hosts 3
	batch h1 ip "link set eth0 mtu 9000" "link set eth2 mtu 9000"
	batch h2 ip "link set eth0 mtu 9000" "link set eth2 mtu 1280"
	# A batch would cross a veth whatever the size of its packets.
	each "h1 h2" unbatch
	number h1 1
	number h2 2
	create_both
	reaches h1 h2
	start_traffic h1 h2
	each "h1 h2" carries
	path_is h1 eth0 10.1.0.2 '.packet_size > 8000'
	path_is h1 eth1 10.1.1.2 '.packet_size > 1300 and .packet_size <= 1472'
	path_is h1 eth2 10.1.2.2 '.state == "up" and .packet_size < 1280'
	end_traffic
}

narrow_hop() {
	two_hosts
	each "h1 h2" on ip link set eth0 mtu 9000
	each "h1 h2" unbatch
	each "h1 h2" block eth0 1514
	number h1 1
	number h2 2
	create_both
	all_rails_work h1 h2
	path_is h1 eth0 10.1.0.2 '.packet_size <= 1472 and .packet_limit > 8000'
}

differing_speeds() {
	two_hosts
	number h1 1
	number h2 2
	create_both
	each "h1 h2" shape 3mbit 10ms eth1
	reaches h1 h2
	start_traffic h1 h2 stream
	carries h1
	holds h1 "$(delivered eth0) > $(delivered eth1)"
	end_traffic
}

# Senders pause to let a queue drain, twice a second. This one outlasts that, and never drains.
long_queue() {
	local delay

	namespaces A h1 h2
	wire h1 h2
	braid_pair h1 h2
	reaches h1 h2
	start_traffic h1 h2 stream -t 20
	for delay in 5 100 250 450 700 700 700 700; do
		shape h1 10mbit "${delay}ms"
		carries h1
	done
	shape h1 10mbit
	end_traffic
}

# numbered PREFIX PREFIX PREFIX PREFIX: two for each host
numbered() {
	two_hosts
	addresses h1 "$1" "$2"
	addresses h2 "$3" "$4"
	create_both
	all_rails_work h1 h2
}

rp_filter() {
	local blocked='.peers[].paths[] | select(.rail == "eth1" and .reason == "rp-filter")'

	one_switch
	on h1 sysctl -qw net.ipv4.conf.all.rp_filter=1
	create_both
	reaches h1 h2
	start_traffic h1 h2 stream
	eventually h1 "[$blocked] | length > 0"
	says 'sysctl .*rp_filter' on h1 braidctl show
	on h1 sh -ec "$(show h1 "[$blocked][0].fix")"
	path_is h1 eth1 10.1.0.12 '.state == "up"'
	carries h1
	end_traffic
}

renumbered() {
	local i

	two_hosts
	number h1 1
	number h2 2
	create_both
	reaches h1 h2
	start_traffic h1 h2
	for i in 0 1; do
		on h1 ip address del 10.1.$i.1/24 dev eth$i
		on h1 ip address add 10.1.$i.11/24 dev eth$i
		rail_is h1 eth$i ".address == \"10.1.$i.11\""
		path_is h2 eth$i 10.1.$i.11 '.state == "up"'
		each "h1 h2" carries
	done
	end_traffic
}

after_case() {
	remove_namespaces A
}

guests A
boot --cpus 2

check "a subnet for each rail" separate_subnets
check "one subnet on one switch: each rail sends as itself" shared_subnet
check "one subnet, but only like-numbered NICs are joined" like_numbered
check "rails and ends of differing MTUs" differing_mtus
check "a hop with a smaller MTU than both ends" narrow_hop
check "the faster rail takes more" differing_speeds
check "a QP goes on when its round trip grows to 0.7 s" long_queue
check "IPv6 rails" numbered fd0{1,2}::1/64 fd0{1,2}::2/64
check "rails with only link-local addresses" numbered - - - -
check "an IPv4 rail beside an IPv6 one" numbered 10.1.0.1/24 fd02::1/64 10.1.0.2/24 fd02::2/64
check "strict rp_filter is named, and the printed command mends it" rp_filter
check "rails follow their addresses under traffic" renumbered
