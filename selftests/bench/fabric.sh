# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the benchmarks on the leaf-spine network share. Senders are under leaf2:
# the guest A, and namespaces in it. Receivers are B and its own, under leaf1.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

spines=(1 2 3 4)
flows=()
marks=0

# join HOST N: create its device, which seeks its peers under the other leaf
join() {
	braid "$1" "$2" --rail eth0
	on "$1" braidctl peer add "${device[$1]}" 10.99.0.0/24 via \
		"10.$((3 - $(leaf_of "$1"))).0.0/24"
}

# Host sN has the number 10 + N, and rN has 20 + N.
place() {
	local number

	case $1 in
	A) number=1 ;;
	B) number=2 ;;
	s*) number=$((10 + ${1#s})) ;;
	r*) number=$((20 + ${1#r})) ;;
	esac
	settle "$1" "$number"
	join "$1" "$number"
}

# network A B [sN|rN]...: the guests and any further senders and receivers, each
# with one NIC and a Braid device. No link is limited yet.
network() {
	local host

	guests A B
	leaf_spine ${#spines[@]}
	for host; do
		case $host in
		A | s*) attach A 2 "$host" ;;
		*) attach B 1 "$host" ;;
		esac
	done
	boot
	for host; do
		place "$host"
	done
	await 30 on A ping -c 1 -W 1 "${address[B]}"
}

# writes DEVICE MBPS [OPTION...]: its goodput in WRITEs that take three seconds
# at this rate
writes() {
	bandwidth "$1" write -n "$(messages "$2")" "${@:3}"
}

# clean_rxe_writes MBPS: on links this slow its window outlasts the usual
# timeout, and it would resend what has not been lost.
clean_rxe_writes() {
	writes rxe "$1" -u 18
}

# reference_rows SAMPLE MBPS: Braid's goodput on one clean link, of which other
# figures are percentages. A poor one would flatter them all, so it is the best
# of its runs and has a target of its own: headers take less than a tenth.
reference_rows() {
	row "Braid alone on one clean link" "$(greatest "$1")" Mb/s
	row "The same, against the link's rate" "100 * $(greatest "$1") / $2" % '>=' 90
}

# start_flow CLIENT SERVER [OPTION...]: one more stream of 4 KiB WRITEs. Its QP
# is patient, since it waits in queues that others fill.
start_flow() {
	local job=flow${#flows[@]}

	program checker /src/selftests/checker/*.[ch] -libverbs
	time_limit=600 start_pair "$job" "$1" "$2" checker stream -t 18 \
		-p $((18600 + ${#flows[@]})) "${@:3}"
	printed "$job" '^running'
	flows+=("$job")
}

# Ends a phase of every flow. All of them must have started before the first.
mark_flows() {
	local job

	marks=$((marks + 1))
	for job in "${flows[@]}"; do
		signal "$job" INT
	done
	for job in "${flows[@]}"; do
		printed "$job" "^phase $marks "
	done
}

# watch_flows SECONDS: make the next so many seconds a phase
watch_flows() {
	mark_flows
	sleep "$1"
	mark_flows
}

# Each flow's Mb/s in the phase that ended last.
flow_rates() {
	local job

	for job in "${flows[@]}"; do
		output "$job" | awk -v n=$marks '$1 == "phase" && $2 == n { print $4 }'
	done
}

total_rate() {
	flow_rates | awk '{ sum += $1 } END { print sum }'
}

# None may have seen an error.
end_flows() {
	local job

	for job in "${flows[@]}"; do
		signal "$job" TERM
	done
	for job in "${flows[@]}"; do
		finish_pair "$job" &>"${lab_logs:?}/$job" || fail "$(tail "$lab_logs/$job")"
	done
	flows=() marks=0
}

# flow_alone SAMPLE STARTER [ARG...]: the rate of a flow that has no company
flow_alone() {
	"${@:2}"
	sleep 1
	for _ in "${rounds[@]}"; do
		watch_flows 2
		sample "$1" total_rate
	done
	end_flows
}
