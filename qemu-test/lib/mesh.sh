# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2034 # The other files read the lab's arrays.
# Grids of namespaces, joined by bare veth pairs.
#
# The host at X,Y is mXY, with the device braid1XY and the NICs east, west, north
# and south, as far as it has neighbours.

declare -A device address lab_address lab_netns

# script GUEST LINE...: many commands for the price of one request
script() {
	on "$1" sh -ec "$(printf '%s\n' "${@:2}")"
}

# cable HOST NIC HOST NIC: the ip command that makes it
cable() {
	echo "link add $2 netns $1 type veth peer name $4 netns $3"
}

# grid GUEST COLUMNS ROWS [rings]: sets the array "hosts"; with rings, the rows are closed
grid() {
	local guest=$1 x y host lines=() cables=()

	hosts=()
	for ((y = 0; y < $3; y++)); do
		for ((x = 0; x < $2; x++)); do
			host=m$x$y
			hosts+=("$host")
			lab_address[$host]=${lab_address[$guest]} lab_netns[$host]=$host
			lines+=("netns add $host")
			((x + 1 == $2 && $# == 3)) || cables+=("$(cable "$host" east "m$(((x + 1) % $2))$y" west)")
			((y + 1 == $3)) || cables+=("$(cable "$host" north "m$x$((y + 1))" south)")
		done
	done
	# New namespaces then take their settings from the first.
	on "$guest" sysctl -qw net.core.devconf_inherit_init_net=1 net.ipv6.conf.default.accept_dad=0 \
		net.ipv6.conf.default.router_solicitations=0 net.ipv6.conf.default.disable_ipv6=0
	batch "$guest" ip "${lines[@]}" "${cables[@]}"
}

# for_cables HOST COMMAND: a script that runs it with $nic set to each of its NICs
for_cables() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	echo 'for nic in $(ip -n '"$1"' -br link show type veth | cut -d@ -f1); do '"$2"'; done'
}

# place GUEST HOST [X,Y]: bring its NICs up and create its device, by default in its own place
place() {
	local number=1${2#m}

	device[$2]=braid$number address[$2]=10.99.0.$number
	# shellcheck disable=SC2016 # The guest's shell expands these.
	script "$1" "$(for_cables "$2" 'rails="$rails --rail $nic" up="${up}link set $nic up\n"')" \
		'printf "$up" | ip -n '"$2"' -batch -' \
		"braidctl create braid$number --netns $2 --address 10.99.0.$number/24 \
			--mesh ${3:-${2:1:1},${2:2:1}} \$rails"
}

# on_cables GUEST TC-LINE...: for every NIC of the grid, as $nic
on_cables() {
	local host lines=() commands

	commands=$(printf '%s\\n' "${@:2}")
	for host in "${hosts[@]}"; do
		lines+=("$(for_cables "$host" "printf \"$commands\"") | tc -n $host -batch -")
	done
	script "$1" "${lines[@]}"
}

# shape_grid GUEST QDISC...: give every NIC these, each as the queue of the one before
shape_grid() {
	local lines=() parent=root n=0 qdisc

	for qdisc in "${@:2}"; do
		lines+=("qdisc replace dev \$nic $parent handle $((++n)): $qdisc")
		parent="parent $n:1"
	done
	on_cables "$1" "${lines[@]}"
}

# mesh_whole GUEST PEERS: every device has so many peers, and a path up to each
mesh_whole() {
	on "$1" braidctl show --json |
		jq -e "all(.[]; [.peers[] | select(.via == \"mesh\")] | length == $2)"
}
