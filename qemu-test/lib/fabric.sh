# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# A leaf-spine network: leaf1 and leaf2, each joined to spine1, spine2, ...
#
# The routers are network namespaces on the lab's side, where they cost a guest
# no time. A router's port is named after what it leads to. Hosts under leafL
# are in 10.L.0.0/24. Kernels that host the lab may lack netem and RED, so links
# have a rate and a drop-tail queue, but add no delay and mark nothing.

declare -A lab_nics
lab_spines=()

# Packets that a limited link queues: queue=32 limit_spine ... The default is
# above rxe's window, which must not overflow.
queue=200

# in_router ROUTER COMMAND...
in_router() {
	nsenter --net="/run/netns/$1" "${@:2}"
}

# configure ROUTER ip|tc LINE...
configure() {
	printf '%s\n' "${@:3}" | in_router "$1" "$2" -batch -
}

# The hash is of addresses, protocol and ports. Policy 1 would take the hash
# that a packet already carries, if it has one.
new_router() {
	ip netns add "$1"
	in_router "$1" sysctl -qw net.ipv4.ip_forward=1 \
		net.ipv4.conf.{all,default}.rp_filter=0 \
		net.ipv4.fib_multipath_hash_policy=3 net.ipv4.fib_multipath_hash_fields=0x37
	in_router "$1" sysctl -qew net.ipv6.conf.default.disable_ipv6=1
}

# leaf_spine SPINES
leaf_spine() {
	local leaf spine net

	mapfile -t lab_spines < <(seq "$1")
	for leaf in 1 2; do
		new_router "leaf$leaf"
		configure "leaf$leaf" ip "link add hosts up type bridge mcast_snooping 0" \
			"address add 10.$leaf.0.254/24 dev hosts"
	done
	for spine in "${lab_spines[@]}"; do
		new_router "spine$spine"
		for leaf in 1 2; do
			net=10.$leaf.$spine
			configure "spine$spine" ip \
				"link add leaf$leaf up type veth peer name spine$spine netns leaf$leaf" \
				"address add $net.2/30 dev leaf$leaf" \
				"route add 10.$leaf.0.0/24 via $net.1"
			configure "leaf$leaf" ip "address add $net.1/30 dev spine$spine" \
				"link set spine$spine up"
		done
	done
	route_over "${lab_spines[@]}"
}

# route_over SPINE...: the leaves spread their traffic over just these
route_over() {
	local leaf spine hops

	for leaf in 1 2; do
		hops=''
		for spine; do
			hops+=" nexthop via 10.$leaf.$spine.2"
		done
		configure "leaf$leaf" ip "route replace 10.$((3 - leaf)).0.0/24$hops"
	done
}

# attach GUEST LEAF HOST: a new NIC on a port of the leaf, before `boot`. HOST
# is the guest itself, which must come first, or a namespace that `settle` makes.
attach() {
	local guest=$1 leaf=leaf$2 host=$3

	echo "$guest eth${lab_nics[$guest]} $2" >"/run/$host.attached"
	switch "$host-link" "$guest"
	fabric "$guest" ip \
		"link add $host-up up master $host-link type veth peer name to-$host netns $leaf"
	configure "$leaf" ip "link set to-$host master hosts up"
	# Without checksum offload batches are split here, so that the routers lose
	# and queue single packets.
	ethtool -K "$host-up" tx off >/dev/null
}

leaf_of() {
	cut -d' ' -f3 "/run/$1.attached"
}

# settle HOST N: after `boot`, give an attached host 10.LEAF.0.N on its eth0
settle() {
	local host=$1 guest nic leaf

	read -r guest nic leaf <"/run/$host.attached"
	if [[ $host != "$guest" ]]; then
		namespaces "$guest" "$host"
		on "$guest" ip link set "$nic" netns "$host" name eth0
		lab_nics[$host]=1
	fi
	batch "$host" ip "address add 10.$leaf.0.$2/24 dev eth0" "link set eth0 up" \
		"route add 10.$((3 - leaf)).0.0/24 via 10.$leaf.0.254"
}

# token_bucket PORT MBPS: for tc. Rates count the Ethernet header.
token_bucket() {
	echo "qdisc replace dev $1 root tbf rate ${2}mbit burst 4542 limit $((queue * 1514))"
}

# limit_spine SPINE MBPS: each way
limit_spine() {
	configure "spine$1" tc "$(token_bucket leaf1 "$2")" "$(token_bucket leaf2 "$2")"
}

# limit_host HOST MBPS: its link to its leaf, each way
limit_host() {
	token_bucket "$1-up" "$2" | tc -batch -
	configure "leaf$(leaf_of "$1")" tc "$(token_bucket "to-$1" "$2")"
}

# lose SPINE PERCENT: of packets each way, at random, ahead of its queues. With
# 100 the spine is cut, and the leaves go on routing to it.
lose() {
	local chance=''

	# nft refuses a bound that the number cannot reach.
	[[ $2 == 100 ]] || chance=$(awk "BEGIN { print \"numgen random mod 10000 <\", $2 * 100 }")
	in_router "spine$1" nft "flush ruleset; add table ip lab
		add chain ip lab loss { type filter hook forward priority 0; }
		add rule ip lab loss $chance drop"
}

# port_counts ROUTER PORT: the packets that a limited port has sent and dropped
port_counts() {
	in_router "$1" tc -s -j qdisc show dev "$2" root | jq -r '.[0] | "\(.packets) \(.drops)"'
}
