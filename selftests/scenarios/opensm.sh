# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The routing engine under Debian's OpenSM, on fabrics in ibsim. It needs no guests.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/opensm/lib.sh
. /src/selftests/opensm/lib.sh

program grids /src/selftests/opensm/grids.c /src/drivers/vf_ext/xy.[ch]

all=(xy delivery paths tidy tree cycles)
shared=ff12:b41d:ffff::1

# populate SOURCES OTHERS [JOIN-STATE...]: make so many groups with one source
# and so many without. Each host joins about a third of them, in any of these
# states. It sets "mgids".
populate() {
	local i host mgid requests states=("${@:3}")

	mgids=()
	for ((i = 0; i < $1 + $2; i++)); do
		host=${hosts[RANDOM % ${#hosts[@]}]}
		if ((i < $1)); then
			mgids+=("$(mgid_from "$host" $((i + 1)))")
		elif ((i % 2)); then
			mgids+=("ff12:b41d:ffff::$i")
		else
			mgids+=("ff12:401b:ffff:1::$i")
		fi
		join "$host" "${mgids[i]}" "${states[0]}"
	done
	for host in "${hosts[@]}"; do
		requests=()
		for mgid in "${mgids[@]}"; do
			((RANDOM % 3)) || requests+=("$mgid" "${states[RANDOM % ${#states[@]}]}")
		done
		join "$host" "${requests[@]}"
	done
}

populate_mixed() {
	populate "$1" "$2" "$send_only_full" "$full" "$full" "$non_member" "$send_only"
}

# thin_out N: every Nth host leaves the groups in which it only receives
thin_out() {
	local i requests

	for ((i = 0; i < ${#hosts[@]}; i += $1)); do
		mapfile -t requests < <(awk -v host="${hosts[i]}" '$1 == host { state[$2] = $4 }
			END { for (g in state) if (state[g] == 1 || state[g] == 2) print g "\n" state[g] }
			' members)
		leave "${hosts[i]}" "${requests[@]}"
	done
}

# routes COLUMNS ROWS [HOSTS-PER-SWITCH [PORTS [SETTING...]]]
routes() {
	mesh "${@:1:4}"
	start_fabric
	start_opensm "${@:5}"
	logs "a mesh of ($1 by $2|$2 by $1) switches"
	populate_mixed 6 6
	settles "${all[@]}"
	thin_out 2
	settles "${all[@]}"
	stop_fabric
}

shapes() {
	local shape

	for shape; do
		routes "${shape%x*}" "${shape#*x}" 2
	done
}

# OpenSM itself routes nothing anew for these.
join_states() {
	local mgid

	mesh 3 3
	start_fabric
	start_opensm
	mgid=$(mgid_from h0.1 1)
	join h0.1 "$mgid" "$full" "$shared" "$full"
	join h2.2 "$mgid" "$send_only" "$shared" "$send_only"
	# No port has this LID.
	join h1.1 ff12:b41d:ffff:300::1 "$full"
	settles "${all[@]}"
	join h2.2 "$mgid" "$non_member" "$shared" "$non_member"
	settles "${all[@]}"
	leave h2.2 "$mgid" "$non_member" "$shared" "$non_member"
	settles "${all[@]}"
	stop_fabric
}

# lanes CODE COUNT: OpenSM's own tables would put everything on lane 0
lanes() {
	mesh 3 2
	start_fabric
	start_opensm 'qos TRUE' "max_op_vls $1" 'qos_sl2vl 0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0'
	settles xy "lanes=$2"
	stop_fabric
}

# The first manager fills a second block of MLIDs, of which the next uses only
# one, for a source with no receivers. So nothing else makes it write that block.
restart() {
	local i mgid requests=()

	mesh 4 3
	start_fabric
	start_opensm
	for i in {1..31}; do
		requests+=("ff12:b41d:ffff::1:$i" "$full")
	done
	mgid=$(mgid_from h1.1 1)
	join h1.1 "${requests[@]}" "$mgid" "$full"
	join h3.2 "${requests[@]}" "$mgid" "$full"
	settles "${all[@]}"
	stop opensm >/dev/null

	: >members
	manager=h3.1 start_opensm
	join h1.1 "${requests[@]}" "$mgid" "$full"
	settles "${all[@]}"
	populate_mixed 3 3
	settles "${all[@]}"
	stop_fabric
}

# lost_link SWITCH SWITCH PATTERN
lost_link() {
	mesh 4 4
	start_fabric
	start_opensm 'routing_engine braid-xy,updn,minhop'
	populate 3 3 "$full"
	settles "${all[@]}"
	recable Unlink "$1" "$2"
	logs "not a mesh: $3"
	logs '(updn|minhop) tables configured'
	settles reach delivery
	recable ReLink "$1" "$2"
	settles "${all[@]}"
	stop_fabric
}

# refused PATTERN: the fabric that has been planned
refused() {
	start_fabric
	start_opensm
	logs "not a mesh: $1"
	logs 'minhop tables configured'
	settles reach
	stop_fabric
}

# miscabled PATTERN [SWITCH SWITCH]...: 5 by 3, with these links too
miscabled() {
	local pattern=$1

	mesh 5 3 1 8
	while (($# > 1)); do
		cable "$2" "$3"
		shift 2
	done
	refused "$pattern"
}

not_meshes() {
	miscabled 'port . of "s(0.0|1.0)".* is a second link to "s(0.0|1.0)"' s0.0 s1.0
	miscabled 'port . of "s(1.0|0.1)".* leads to "s(1.0|0.1)".* not beside it' s1.0 s0.1
	miscabled '"s2.1".* more than four switches' s2.1 s0.0
	miscabled 'port . of "s4.2".* back to the same switch' s4.2 s4.2
	miscabled 'port . of "s.*not beside it' s0.0 s4.0 s0.1 s4.1 s0.2 s4.2
}

# OpenSM's cache must not keep the routes through it.
lost_switch() {
	mesh 4 4
	start_fabric
	start_opensm 'use_ucast_cache TRUE'
	settles xy
	echo 'Unlink "s2.0"' >console
	logs 'not a mesh: .*"s(1.0|3.0|2.1)"'
	settles reach
	stop_fabric
}

# exhaustion MLIDS: one of them is IPoIB's broadcast group
exhaustion() {
	local i late requests=()

	mesh 3 3
	start_fabric -M "$1"
	start_opensm
	join h0.0 "$shared" "$full"
	late=$(mgid_from h1.2 1)
	for ((i = 2; i < $1; i++)); do
		requests+=("${late%:*}:1:$i" "$full")
	done
	join h2.0 "${requests[@]}"
	refuses 'no resources' join h2.0 "$late" "$full"

	# The shared form still takes members, since it has its MLID.
	join h2.0 "$shared" "$full"
	join h1.2 "$shared" "$send_only_full"
	settles "${all[@]}"
	leave h2.0 "${requests[@]: -2}"
	settles "${all[@]}"
	join h0.1 "$late" "$full"
	settles "${all[@]}"
	stop_fabric
}

# With every switch cabled alike, its unicast routes are XY too.
stock_dor() {
	local orderly=1

	mesh 4 4
	start_fabric
	start_opensm 'routing_engine dor'
	populate 8 16 "$full"
	settles xy delivery
	refuses 'paths: .* leaves the unicast route' audit paths
	refuses 'tree: .* close a loop' audit tree
	refuses 'cycles: .* can wait for itself' audit cycles
	stop_fabric
}

check "XY routes, trees and MGIDs, on every grid and ring up to 6 by 6" /cache/lab/bin/grids
check "8 by 8, through joins and leaves" routes 8 8
check "5 by 3, with two hosts and 24 ports a switch, and two LIDs a host" routes 5 3 2 24 'lmc 1'
check "one switch, one row and one square" shapes 1x1 4x1 2x2
soaking check "every shape up to 8 by 8" shapes {1..8}x{1..8}
check "a member starts and stops receiving" join_states
check "service levels choose among 8 lanes" lanes 4 8
check "service levels choose between 2 lanes" lanes 2 2
check "OpenSM restarts on another host" restart
check "a lost link is named, routed round, and used again" \
	lost_link s1.1 s2.1 'the link between "s[12].1".* and "s[12].1".* is missing'
soaking check "a corner's lost link is named" lost_link s3.3 s3.2 'a link at or near "s3.3"'
check "a lost switch's neighbour is named" lost_switch
check "miscabling is named, and left to the next engine" not_meshes
check "64 MLIDs run out" exhaustion 64
soaking check "1,024 MLIDs run out" exhaustion 1024
check "stock dor fails the audit" stock_dor
