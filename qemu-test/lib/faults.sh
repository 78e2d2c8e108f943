# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Slowing, spoiling and cutting links.

# shape HOST RATE [DELAY [NIC...]]: limit what it sends, by default on all NICs
shape() {
	local nic lines=()

	for nic in $(if (($# > 3)); then echo "${@:4}"; else nics "$1"; fi); do
		# The queue is longer than rxe's window, which it must not overflow.
		lines+=("qdisc replace dev $nic root netem rate $2 delay ${3:-0ms} limit 1000")
	done
	batch "$1" tc "${lines[@]}"
}

# unbatch HOST: make its NICs send and receive single packets, with checksums
# made and checked in software. Do this at both ends of a link before `spoil`:
# a batch would be lost as one packet, and corruption would go unseen in a
# packet already marked as checked.
unbatch() {
	local nic

	for nic in $(nics "$1"); do
		on "$1" ethtool -K "$nic" tx off gro off rx-gro-hw off >/dev/null
	done
}

# spoil HOST NIC NETEM-OPTION...: for each IP packet that arrives. ARP is
# spared, since it has no checksum.
spoil() {
	local host=$1 nic=$2 redirect="matchall action mirred egress redirect dev $2-in"

	on "$host" ip link add "$nic-in" up type ifb
	batch "$host" tc "qdisc add dev $nic-in root netem limit 10000 ${*:3}" \
		"qdisc add dev $nic ingress" \
		"filter add dev $nic ingress protocol ip $redirect" \
		"filter add dev $nic ingress protocol ipv6 $redirect"
}

# unspoil HOST NIC
unspoil() {
	on "$1" tc qdisc del dev "$2" ingress
	on "$1" ip link del "$2-in"
}

# The next ones act in the fabric, where they cost a guest no time.

# block HOST NIC [BYTES]: silently drop all frames for it, or the longer ones
block() {
	fabric "$1" tc "qdisc replace dev $1-$2 root bfifo limit ${3:-1}"
}

# unblock HOST NIC
unblock() {
	fabric "$1" tc "qdisc del dev $1-$2 root"
}

# freeze HOST NIC: hold all frames for it back, until `thaw`; `unblock` ends both
freeze() {
	fabric "$1" tc "qdisc add dev $1-$2 root tbf rate 80bit burst 2000 limit 20000000"
}

thaw() {
	fabric "$1" tc "qdisc change dev $1-$2 root tbf rate 1gbit burst 100000 limit 20000000"
}

# held_up GUEST NIC: print the bytes that are frozen
held_up() {
	tc -j -s qdisc show dev "$1-$2" | jq '.[0].backlog'
}

# carrier HOST NIC up|down
carrier() {
	if [[ -v lab_fabric[$1] ]]; then
		fabric "$1" ip "link set $1-$2 $3"
	else
		monitor "$1" "set_link $2 $([[ $3 == up ]] && echo on || echo off)" >/dev/null
	fi
}

# shellcheck disable=SC2034 # For scripts to loop over.
failure_kinds=(link-down no-carrier drop-both drop-sent drop-received drop-large)

# failure KIND begin|end HOST PEER NIC: on the wire that joins their NICs of
# this name, as HOST sees it
failure() {
	local host=$3 peer=$4 nic=$5 state=down gate=block

	[[ $2 == begin ]] || state=up gate=unblock
	case $1 in
	link-down) on "$host" ip link set "$nic" "$state" ;;
	no-carrier) each "$host $peer" carrier "$nic" "$state" ;;
	drop-both) each "$host $peer" "$gate" "$nic" ;;
	drop-sent) "$gate" "$peer" "$nic" ;;
	drop-received) "$gate" "$host" "$nic" ;;
	drop-large) each "$host $peer" "$gate" "$nic" 400 ;;
	*) fail "there is no failure named $1" ;;
	esac
}
