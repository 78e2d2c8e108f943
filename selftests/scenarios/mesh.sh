# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Hosts that are cabled to each other, as namespaces of one guest.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

declare -a hosts

program everypair /src/selftests/multicast/everypair.c -libverbs

start_mesh() {
	local host

	grid A "$@"
	for host in "${hosts[@]}"; do
		place A "$host"
	done
	await 60 mesh_whole A $((${#hosts[@]} - 1))
	# Only a burst of data is this long. A message of 4096 bytes is one of three packets.
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on_cables A 'qdisc add dev $nic clsact' \
		'filter add dev $nic egress protocol ipv6 u32 match u16 0x1000 0xf000 at 4 action pass'
}

# Lines of "HOST-NIC BYTES", from the kernel's own counters
sent_bytes() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on A sh -c 'for host; do echo $host; nsenter --net=/run/netns/$host cat /proc/net/dev; done' \
		sh "${hosts[@]}" |
		awk 'NF == 1 { host = $1 } /(east|west|north|south):/ { print host "-" $1, $10 }' |
		tr -d : | sort
}

# Lines of "HOST-NIC MESSAGES", from those filters
sent_messages() {
	local host lines=()

	for host in "${hosts[@]}"; do
		# shellcheck disable=SC2016 # The guest's shell expands it.
		lines+=("$(for_cables "$host" 'echo '"$host"'-$nic; tc -n '"$host"' -s filter show dev $nic egress')")
	done
	script A "${lines[@]}" | awk '/^m[0-9]/ { nic = $1 } $1 == "Sent" { print nic, $4 / 3 }' | sort
}

# xy_union SOURCE MEMBER...: the NICs by which the XY paths leave, without rings
xy_union() {
	local member x y

	for member in "${@:2}"; do
		x=${1:1:1} y=${1:2:1}
		while ((x < ${member:1:1})); do echo "m$((x++))$y-east"; done
		while ((x > ${member:1:1})); do echo "m$((x--))$y-west"; done
		while ((y < ${member:2:1})); do echo "m$x$((y++))-north"; done
		while ((y > ${member:2:1})); do echo "m$x$((y--))-south"; done
	done | sort -u
}

# crossings GROUP SOURCE MEMBER...: cast, and print the NICs that carried it. Each must
# have carried every message once.
crossings() {
	local before

	before=$(sent_messages)
	# shellcheck disable=SC2046 # These are several names.
	on A caster -g "$1" -n 200 -e 200 -f "${device[$2]}" $(devices_of "${@:3}") | all_got 200 $(($# - 2))
	join <(echo "$before") <(sent_messages) |
		awk '$3 - $2 { print $1 ($3 - $2 == 200 ? "" : ", " $3 - $2 " times") }' | xargs
}

random_groups() {
	local turn chosen said

	for ((turn = 1; turn <= 3 * stretch; turn++)); do
		mapfile -t chosen < <(printf '%s\n' "${hosts[@]}" |
			awk -v seed=$((seed * 100 + turn)) 'BEGIN { srand(seed) } { print rand(), $0 }' |
			sort | cut -d' ' -f2 | head -n $((2 + (seed + 6 * turn) % 15)))
		said=$(crossings "$turn" "${chosen[@]}")
		equal "$said" "$(xy_union "${chosen[@]}" | xargs)"
	done
}

two_sources() {
	on A caster -n 100 -e 200 -s 100 -f braid100 -f braid133 braid100 braid121 braid133 | all_got 200 3
}

corners() {
	local before

	before=$(sent_bytes)
	verified m00 m33
	connects m00 m33
	equal "$(join <(echo "$before") <(sent_bytes) | awk '$3 - $2 > 50000 && /east|north/ { print $1 }' |
		xargs)" "$({ xy_union m00 m03; xy_union m03 m33; xy_union m00 m33; } | sort | xargs)"
}

# silence HOST NIC: it sends nothing, and keeps its carrier
silence() {
	batch "$1" tc "qdisc replace dev $2 root pfifo limit 0"
	echo "$@" >>/run/silenced
}

delivers() {
	carries "$1" mesh
}

# The QPs have the usual timeout.
row_survives() {
	start_traffic m01 m31 stream -t 15
	delivers m01
	silence m11 east
	rail_is m11 east '.reason == "no-answer"'
	delivers m01
	# Whichever way it goes round now, a relay on it dies.
	each "m20 m22" on ip link set west down
	on m22 ip link set west up
	delivers m01
	on A braidctl delete braid112 --force
	on m20 ip link set west up
	delivers m01
	end_traffic
	place A m12
}

# The end that is not heard goes on getting the other's questions, now sooner and now later.
# The last pings reach it after the news of the failure has, which goes round without delay.
one_way_cables() {
	local y

	for y in 0 1 2 3; do
		reaches "m2$y" "m1$y"
		on "m2$y" tc qdisc replace dev west root netem delay 70ms 15ms
		echo "m2$y west" >>/run/silenced
		spawn pings "m2$y" ping -i 0.01 "${address[m1$y]}"
		printed pings 'bytes from'
		silence "m1$y" east
		rail_is "m2$y" west '.reason == "no-answer"'
		rail_is "m1$y" east '.reason == "no-answer"'
		stop pings INT >/dev/null
		after_case
	done
}

# all_land COUNT [ABSENT-DEVICE]
all_land() {
	put A /tmp/absent "${2:--}"
	signal pairs INT
	printed pairs "^round $((++round)):"
	says "^round $round: $1 landed" output pairs
}

# set_cables HOST up|down NIC...
set_cables() {
	local nics=("${@:3}")

	nics=("${nics[@]/#/link set }")
	batch "$1" ip "${nics[@]/%/ $2}"
}

every_pair() {
	local round=0 host nic nics pairs=$((${#hosts[@]} * (${#hosts[@]} - 1)))

	# shellcheck disable=SC2046 # These are several names.
	time_limit=1200 spawn pairs A everypair $(devices_of "${hosts[@]}")
	printed pairs '^ready'
	all_land $pairs
	for host in "${hosts[@]}"; do
		mapfile -t nics < <(script A "$(for_cables "$host" "echo \$nic")")
		for nic in "${nics[@]}"; do
			[[ $nic == east || $nic == north ]] || continue
			silence "$host" "$nic"
			all_land $pairs
			after_case
		done
		set_cables "$host" down "${nics[@]}"
		all_land $((pairs - 2 * (${#hosts[@]} - 1))) "${device[$host]}"
		set_cables "$host" up "${nics[@]}"
		await 60 whole $((${#hosts[@]} - 1))
	done
	stop pairs
}

tree_heals() {
	local said

	silence m10 east
	silence m20 west
	on m00 ping -c 1 -W 1 "${address[m30]}" || true
	rail_is m10 east '.reason == "no-answer"'
	said=$(crossings 200 m00 m30 m33 m02)
	# Two detours may meet again, so only the members are sure to get one copy.
	[[ $said != *m10-east* && $said == *m31-south* ]] || fail "it went by: $said"
}

after_case() {
	local host nic

	[[ -e /run/silenced ]] || return 0
	while read -r host nic; do
		on "$host" tc qdisc del dev "$nic" root
	done </run/silenced
	rm /run/silenced
	await 60 whole 15
}

# whole PEERS
whole() {
	mesh_whole A "$1" && on A braidctl show --json | jq -e 'all(.[].rails[]; .state == "up")'
}

rings() {
	local said

	remove_namespaces A
	start_mesh 4 1 rings
	eventually m00 '.mesh == { x: 0, y: 0, columns: 4, rows: 1, ring_x: true, ring_y: false, rival: null }'
	await 30 whole 3
	said=$(crossings 1 m00 m30 m10)
	equal "$said" "m00-east m00-west"
	on m00 ip link set west down
	verified m00 m30
}

miscabling() {
	remove_namespaces A
	grid A 2 2
	place A m00
	place A m10
	place A m01 1,1
	rail_is m00 north '.reason == "miscabled" and (.neighbour | test("^south of braid101 on .* at 1,1$"))'
	says 'leads to north of braid100 on .* at 0,0' on m01 braidctl show
	rail_is m00 east '.state == "up"'
	place A m11 0,0
	eventually m00 '.mesh.rival != null'
	refuses 'X,Y' on A braidctl create braid9 --mesh 3
	refuses '31' on A braidctl create braid9 --mesh 1,32
	refuses 'keeps its place' on A braidctl rail del braid100 mesh
}

# Sixteen hosts on a debug kernel stall for long enough to take cables for dead.
# shellcheck disable=SC2034 # The lab reads it.
[[ ! $soak ]] || lab_kernel=stock
guests A
boot --cpus 2 --memory 1024
start_mesh 4 4

check "random groups cross exactly the links of their XY paths" random_groups
check "a group has two sources, which listen too" two_sources
check "opposite corners use XY and YX, for RC and rdma_cm" corners
check "a QP in one row outlives links and a relay" row_survives
check "both ends know of a cable that works one way" one_way_cables
soaking check "every pair outlives each link and each relay" every_pair
check "a tree goes round a dead link" tree_heals
check "a row that is a ring" rings
check "miscabling is reported by name" miscabling
