# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Small networks of namespaces in the guest A.

declare -A address

unreachable() {
	refuses '100% packet loss' on "$1" ping -c 3 -i 0.4 -W 1 "${address[$2]}"
}

# on_one_switch HOST...: numbered from 1
on_one_switch() {
	local host i=0

	namespaces A "$@"
	switch s0 "$@"
	for host; do
		number "$host" $((++i))
	done
}

# routed COUNT: h1 on 10.1.I.0/24 and h2 on 10.2.I.0/24, with a router between
routed() {
	local i prefixes=()

	namespaces A h1 h2 r
	wire h1 r "$1"
	wire h2 r "$1"
	for i in 1 2; do
		mapfile -t prefixes < <(seq -f "10.$i.%g.$i/24" 0 $(($1 - 1)))
		addresses h$i "${prefixes[@]}"
	done
	mapfile -t prefixes < <(seq -f 10.1.%g.254/24 0 $(($1 - 1)) && seq -f 10.2.%g.254/24 0 $(($1 - 1)))
	router r "${prefixes[@]}"
	each "h1 h2" shape 10mbit
}

by_default_routes() {
	routed 1
	on h1 ip route add default via 10.1.0.254
	on h2 ip route add default via 10.2.0.254
	braid h1 1
	braid h2 2
	on h1 braidctl peer add braid1 10.99.0.0/24 via 10.2.0.0/24
}
