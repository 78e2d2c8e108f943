# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Rails fail, return, come and go under one QP.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

declare -A reason_for=(
	[link-down]=admin-down [no-carrier]=no-carrier [drop-both]=no-answer
	[drop-sent]=one-way [drop-received]=no-answer [drop-large]=small-only
)

# survives KIND N: the failure of ethN
survives() {
	local nic=eth$2 remote=10.1.$2.2 others

	mapfile -t others < <(nics A | grep -vx "$nic")
	start_traffic A B stream
	carries A
	echo "$1 $nic" >/run/broken
	failure "$1" begin A B "$nic"
	carries A "${others[@]}"
	path_is A "$nic" "$remote" ".state == \"down\" and .reason == \"${reason_for[$1]}\""
	connects A B
	connects B A
	verified A B 1 -g 0
	repair
	carries A
	path_is A "$nic" "$remote" '.state == "up"'
	end_traffic
}

repair() {
	local kind nic

	[[ -e /run/broken ]] || return 0
	while read -r kind nic; do
		failure "$kind" end A B "$nic"
	done </run/broken
	rm /run/broken
}

cut_all() {
	local nic

	for nic in $(nics A); do
		echo "drop-both $nic" >>/run/broken
		failure drop-both begin A B "$nic"
	done
}

remote_rail_down() {
	start_traffic B A stream
	echo "link-down eth3" >/run/broken
	failure link-down begin A B eth3
	path_is B eth3 10.1.3.1 '.reason == "remote-down"'
	rail_is A eth3 '.state == "down" and .reason == "admin-down"'
	says '^ +12 other paths have no route' on A braidctl show
	on A sh -ec "$(show A '.rails[] | select(.name == "eth3").fix')"
	carries B
	end_traffic
}

brief_outage() {
	start_traffic A B mix -t 20
	cut_all
	sleep 1
	repair
	each "A B" carries
	end_traffic
}

long_outage() {
	start_traffic A B stream -t 16
	cut_all
	traffic_fails 'transport retry counter exceeded'
	stop traffic-server KILL || true
	repair
	all_rails_work A B
}

gid_table() {
	on A cat /sys/class/infiniband/braid1/ports/1/gids/{0,1}
}

# Every rail that the QP began with goes.
rails_replaced() {
	local gids

	gids=$(gid_table)
	on A braidctl rail del braid1 eth2
	on A braidctl rail del braid1 eth3
	start_traffic A B
	carries A eth0 eth1
	on A braidctl rail add braid1 eth2
	on A braidctl rail add braid1 eth3
	each "A B" carries
	on A braidctl rail del braid1 eth0
	on A braidctl rail del braid1 eth1
	holds A '[.rails[].name] | sort == ["eth2", "eth3"]'
	each "A B" carries eth2 eth3
	on A braidctl rail add braid1 eth0
	on A braidctl rail add braid1 eth1
	each "A B" carries
	end_traffic
	equal "$(gid_table)" "$gids"
}

after_case() {
	repair
}

guests A B
wire A B 4
boot
each "A B" shape 4mbit
braid_pair A B

turn=0
# shellcheck disable=SC2154 # The lab lists them.
for kind in "${failure_kinds[@]}"; do
	check "$kind: no error, new connections open, the rail returns" \
		survives "$kind" $((turn++ % 4))
done
check "the peer learns of a rail set down, and the printed command mends it" remote_rail_down
check "a QP outlives the loss of all rails for less than its timeout" brief_outage
check "a QP fails when all rails stay lost, and the device recovers" long_outage
check "rails are added and deleted under traffic, and the GIDs stay" rails_replaced
