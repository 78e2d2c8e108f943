# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Hosts and the links between them.
#
# Every link is a bridge, and a host's NIC (eth0, eth1, ... in the order made)
# is plugged into a port of it named HOST-NIC. Guests' bridges are on the lab's
# side; namespaces' bridges are in a further namespace of their guest. Either
# place is the host's "fabric".

declare -A lab_nics lab_fabric lab_address lab_netns
lab_guests=()
lab_wires=0

# Up to this, the NICs alone decide how large a packet may be.
port_mtu=16000

# fabric HOST ip|tc|bridge LINE...
fabric() {
	if [[ -v lab_fabric[$1] ]]; then
		batch "${lab_fabric[$1]}" "${@:2}"
	else
		printf '%s\n' "${@:3}" | "$2" -batch -
	fi
}

new_bridge() {
	echo "link add $1 up mtu $port_mtu type bridge mcast_snooping 0"
}

# new_port HOST NIC BRIDGE
new_port() {
	if [[ -v lab_fabric[$1] ]]; then
		echo "link add $1-$2 type veth peer name $2 netns $1"
	else
		echo "tuntap add $1-$2 mode tap vnet_hdr"
	fi
	echo "link set $1-$2 mtu $port_mtu master $3 up"
}

make_management_network() {
	sysctl -qew net.ipv6.conf.default.disable_ipv6=1 \
		net.bridge.bridge-nf-call-{ip,ip6,arp}tables=0
	fabric lab ip "$(new_bridge mgmt)" "address add 198.18.0.254/24 dev mgmt"
}

# guests NAME...: before `boot`
guests() {
	local name

	for name; do
		lab_guests+=("$name")
		lab_address[$name]=198.18.0.${#lab_guests[@]}
		lab_nics[$name]=0
		fabric "$name" ip "$(new_port "$name" mgmt mgmt)"
	done
}

# namespaces GUEST NAME...: further hosts inside a running guest
namespaces() {
	local guest=$1 name new=("${@:2}")

	[[ -v lab_netns[$guest-fabric] ]] || new+=("$guest-fabric")
	batch "$guest" ip "${new[@]/#/netns add }"
	for name in "${new[@]}"; do
		lab_address[$name]=${lab_address[$guest]}
		lab_netns[$name]=$name
		lab_fabric[$name]=$guest-fabric
		lab_nics[$name]=0
	done
	each "${*:2}" on ip link set lo up
}

# switch NAME HOST...: a new NIC for each mention of a host. The hosts are all
# guests, not yet booted, or all namespaces of one guest.
switch() {
	local bridge=$1 host lines

	shift
	lines=("$(new_bridge "$bridge")")
	for host; do
		lines+=("$(new_port "$host" "eth${lab_nics[$host]}" "$bridge")")
		lab_nics[$host]=$((lab_nics[$host] + 1))
	done
	fabric "$1" ip "${lines[@]}"
}

# wire HOST HOST [COUNT]: point-to-point links
wire() {
	local i

	for ((i = 0; i < ${3:-1}; i++)); do
		switch "wire$((lab_wires++))" "$1" "$2"
	done
}

# addresses HOST PREFIX...: bring up eth0, eth1, ... with these; "-" is none
addresses() {
	local host=$1 prefix lines=() i=0

	for prefix in "${@:2}"; do
		case $prefix in
		-) ;;
		*:*) lines+=("address add $prefix dev eth$i nodad") ;;
		*) lines+=("address add $prefix dev eth$i") ;;
		esac
		lines+=("link set eth$((i++)) up")
	done
	batch "$host" ip "${lines[@]}"
}

# number HOST N: ethI gets 10.1.I.N/24
number() {
	local i prefixes=()

	for ((i = 0; i < lab_nics[$1]; i++)); do
		prefixes+=("10.1.$i.$2/24")
	done
	addresses "$1" "${prefixes[@]}"
}

# router HOST PREFIX...
router() {
	addresses "$@"
	on "$1" sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1
}

# nics HOST: print their names
nics() {
	seq -f 'eth%g' 0 $((lab_nics[$1] - 1))
}
