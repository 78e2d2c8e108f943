# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Mixed traffic on udp, hca and shm rails, while all around it comes and goes.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

hosts=(A B)
declare -A numbers=([A]=1 [B]=2)

equip() {
	braid "$1" "${numbers[$1]}" --rail eth0 --rail eth1 --rail rxe0/1
}

start_mix() {
	reaches A B
	time_limit=4000 start_traffic A B mix -q 2
	time_limit=4000 spawn ping A ping -q -i 0.05 -s 3000 "${address[B]}"
	time_limit=4000 spawn listener B caster braid2
}

stop_others() {
	stop ping INT || true
	stop listener KILL || true
}

# Whichever rails carry it
flows() {
	local sum='[.peers[].paths[].tx_bytes] | add'

	eventually A "($sum) > $(show A "$sum") + 100000"
}

# The events. Each is given a host and the other.

rail_fails() {
	local kinds=("${failure_kinds[@]:?}") kind nic=eth$((RANDOM % 2))

	kind=${kinds[RANDOM % ${#kinds[@]}]}
	failure "$kind" begin "$1" "$2" $nic
	flows
	failure "$kind" end "$1" "$2" $nic
}

rail_deleted() {
	local rails=(eth0 eth1 rxe0/1) rail

	rail=${rails[RANDOM % 3]}
	on "$1" braidctl rail del "${device[$1]}" "$rail"
	flows
	on "$1" braidctl rail add "${device[$1]}" "$rail"
}

adapter_replaced() {
	on "$1" rdma link del rxe0
	flows
	rxe "$1" rxe0 eth2
}

# The network carries nothing while both have the region, so that is the rarer state.
region_moves() {
	local states=(bind bind unbind)

	region_driver "$1" "${states[RANDOM % 3]}"
}

group_sends() {
	on A caster -n 20 -f braid1
}

# visited HOST OTHER COMMAND...: runs it while a container of the host is the other's peer
visited() {
	namespaces "$1" "c$1"
	container "$1" "c$1" 3 --rail eth0 --rail eth1
	reaches "c$1" "$2"
	checker_command mix
	start_pair visit "c$1" "$2" "${checker[@]}" -s 131072 -p 18601
	printed visit '^running'
	"${@:3}"
	stop visit KILL || true
	stop visit-server KILL || true
	remove_namespaces "$1" "${device[$1]}" rxe0
}

process_killed() {
	visited "$1" "$2" signal visit-server KILL
}

peer_deleted() {
	visited "$1" "$2" on "$1" braidctl delete braid3 --force
}

# The process in it holds it until it is killed.
namespace_deleted() {
	visited "$1" "$2" on "$1" ip netns delete "c$1"
}

module_removed() {
	running traffic || finish_pair traffic
	on "$1" rmmod rdma_braid
	stop traffic KILL || true
	stop traffic-server KILL || true
	stop_others
	equip "$1"
	start_mix
}

events=(rail_fails region_moves rail_deleted adapter_replaced group_sends process_killed
	module_removed peer_deleted namespace_deleted)

happens() {
	local side=$((RANDOM % 2))

	echo "event: $1 on ${hosts[side]}"
	"$1" "${hosts[side]}" "${hosts[1 - side]}"
	flows
	kernels_quiet
}

once_each() {
	local event

	start_mix
	for event in "${events[@]}"; do
		happens "$event"
	done
	end_traffic
	stop_others
}

at_random() {
	local deadline=$((SECONDS + $1))

	RANDOM=$seed
	start_mix
	while ((SECONDS < deadline)); do
		happens "${events[RANDOM % ${#events[@]}]}"
	done
	end_traffic
	stop_others
}

guests A B
wire A B 3
region job42 A B
boot
number A 1
number B 2
each "A B" shape 5mbit
each "A B" rxe rxe0 eth2
equip A
equip B

check "the checker outlives each kind of event" once_each
soaking check "and 30 minutes of them at random" at_random 1800
