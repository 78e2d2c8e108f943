# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Groups on a switch, which does or does not replicate. B and C share a host.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

# devices OPTION...: for all three guests
devices() {
	braid A 1 "$@"
	braid B 2 "$@"
	braid C 3 "$@"
	reaches A B
	reaches A C
}

# As in most clouds. ARP still works.
no_multicast() {
	local guest

	for guest in A B C; do
		fabric A bridge "link set dev $guest-eth"{0,1}" mcast_flood ${1:-off}"
	done
}

listeners() {
	spawn B B caster -e 200 braid2 braid2
	spawn C C caster -e 200 braid3
	printed B '^ready'
	printed C '^ready'
}

# cast CASTS COPIES: all get each message once, and A sends each so many times of either kind.
# One of its copies is for its own QP.
cast() {
	local casts copies

	listeners
	casts=$(counter A tx_group_casts) copies=$(counter A tx_group_copies)
	on A caster -n 200 -e 200 -f braid1 braid1 | all_got 200 1
	stop B >/dev/null
	stop C >/dev/null
	output B | all_got 200 2
	output C | all_got 200 1
	equal "$(($(counter A tx_group_casts) - casts)) $(($(counter A tx_group_copies) - copies))" \
		"$(($1 * 200)) $(($2 * 200 + 200))"
}

stock_programs() {
	local client

	for client in A B; do
		spawn member B stdbuf -oL mckey -m 239.1.2.3 -b "${address[B]}" -C 20
		printed member 'receiving data'
		says 'return status 0' on $client mckey -m 239.1.2.3 -b "${address[$client]}" -C 20 -s -o
		finish member
		pair $client B ib_send_bw -F -c UD -g -s 2048 -n 100 -x 0
	done
}

by_the_fabric() {
	devices --rail eth0 --rail eth1
	cast 1 0
	stock_programs
}

by_the_source() {
	no_multicast
	devices_by_rule --domain own
	cast 0 2
	stock_programs
}

many_groups() {
	local group

	no_multicast
	devices_by_rule --domain own
	for group in {1..5}; do
		spawn "member$group" B caster -g "$group" -e 200 braid2
	done
	for group in {1..5}; do
		printed "member$group" '^ready'
	done
	for group in {1..5}; do
		spawn "source$group" A caster -g "$group" -n 200 -f braid1
	done
	for group in {1..5}; do
		finish "source$group"
	done
	for group in {1..5}; do
		stop "member$group" >/dev/null
		output "member$group" | all_got 200 1
	done
}

# Nobody has met anybody when the first attach comes.
devices_by_rule() {
	local guest n=0

	for guest in A B C; do
		braid $guest $((++n)) --rail eth0 "$@"
		on $guest braidctl peer add braid$n 10.99.0.0/24 via 10.1.0.0/24
	done
}

through_memory() {
	no_multicast
	devices_by_rule
	via B C shm
	cast 0 1
}

# B and C know only A, and C is the source.
introduced() {
	no_multicast
	braid A 1 --rail eth0
	braid B 2 --rail eth0 --domain own
	braid C 3 --rail eth0 --domain own
	on B braidctl peer add braid2 10.99.0.1 via 10.1.0.1
	on C braidctl peer add braid3 10.99.0.1 via 10.1.0.1
	spawn B B caster braid2
	printed B '^ready'
	spawn C C caster -n 1000000 -f braid3
	receives B
	stop C
	stop B
}

count_at() {
	local lines

	lines=$(output "$1" | wc -l)
	signal "$1" INT
	await 10 longer "$1" "$lines"
	output "$1" | awk 'END { print $3 }'
}

longer() {
	(($(output "$1" | wc -l) > $2))
}

exceeds() {
	(($(count_at "$1") > $2))
}

# receives JOB: more comes than a queue could have held
receives() {
	await 30 exceeds "$1" $(($(count_at "$1") + 100))
}

outlives_a_rail() {
	local copies

	devices --rail eth0 --rail eth1
	listeners
	spawn source A caster -n 1000000 -f braid1
	receives C
	block C eth0
	receives C
	block B eth1
	receives B
	receives C
	on A braidctl rail del braid1 eth0
	unblock B eth1
	receives B
	copies=$(counter A tx_group_copies)
	receives B
	equal "$(counter A tx_group_copies)" "$copies"
	stop source
	stop B
	stop C
	refuses '' grep -v 'twice 0 wrong 0' <(output B | grep got; output C | grep got)
	unblock C eth0
}

on_adapters() {
	each "A B C" rxe rxe0 eth0
	devices --rail rxe0/1
	cast 1 0
	spawn source A caster -n 1000000 -f braid1 braid1
	listeners
	receives C
	each "A B C" on rdma link del rxe0
	each "A B C" rxe rxe0 eth0
	receives C
	stop source
	stop B
	stop C
}

# The rail of each of two containers is the guest's NIC.
one_kernel() {
	devices --rail eth0
	namespaces B c4
	container B c4 4 --rail eth0
	reaches A c4
	spawn B B caster -e 200 braid2 braid4
	printed B '^ready'
	on A caster -n 200 -f braid1
	stop B >/dev/null
	output B | all_got 200 2
	equal "$(counter A tx_group_casts) $(counter A tx_group_copies)" "200 0"
	remove_namespaces B braid2
}

# The switch stands in for one cable.
mesh_of_adapters() {
	each "A B" rxe rxe0 eth0
	each "B C" rxe rxe1 eth1
	braid A 1 --mesh 0,0 --rail rxe0/1
	braid B 2 --mesh 1,0 --rail rxe0/1 --rail rxe1/1
	braid C 3 --mesh 2,0 --rail rxe1/1
	via A C mesh
	verified A C
	cast 1 0
}

after_case() {
	no_multicast on
	# shellcheck disable=SC2016 # The guest's shell expands it.
	each "A B C" on sh -ec 'for name in $(ls /sys/class/infiniband); do
		case $name in
		braid*) braidctl delete $name --force ;;
		*) rdma link del $name ;;
		esac
	done'
}

# Three debug kernels stall for longer than a member is waited for, which then loses messages.
# shellcheck disable=SC2034 # The lab reads them.
[[ ! $soak ]] || lab_kernel=stock lab_cpus=1
guests A B C
switch lan0 A B C
switch lan1 A B C
region job42 B C
boot --memory 512
number A 1
number B 2
number C 3
shape A 10mbit
each "A B C" on modprobe rdma_rxe

check "the fabric replicates, and nobody gets a copy for each rail" by_the_fabric
check "without multicast in the fabric, the source replicates" by_the_source
check "five groups that flood one member lose nothing at their source" many_groups
check "guests of one host then share one copy" through_memory
soaking check "devices of one kernel share one copy" one_kernel
soaking check "members that know only a third host are introduced" introduced
check "a group outlives its rails" outlives_a_rail
check "on hca rails the lower device replicates, and may be replugged" on_adapters
check "a mesh relays between hca rails" mesh_of_adapters
