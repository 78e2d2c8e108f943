# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Rails that are lower RDMA devices: rxe on eth0 and eth1, with eth2 for a udp rail.

# shellcheck source=selftests/applications/lib.sh
. /src/selftests/applications/lib.sh

# devices OPTION...: for both guests
devices() {
	braid A 1 "$@"
	braid B 2 "$@"
	reaches A B
}

# fetches HOST: wait until more has been placed by reference
fetches() {
	local before

	before=$(counter "$1" rx_fetched_bytes)
	await 30 exceeds "$1" rx_fetched_bytes $((before + 100000))
}

exceeds() {
	(($(counter "$1" "$2") > $3))
}

start_large() {
	start_traffic A B mix -q 2 -s 262144
	each "A B" fetches
}

mixed_rails() {
	devices --rail rxe0/1 --rail rxe1/1 --rail eth2
	start_large
	each "A B" carries rxe0/1 rxe1/1 eth2
	end_traffic
}

# A new rail has no keys or links yet, and would send the first messages as bytes.
directed_cases() {
	local before

	devices --rail rxe0/1
	start_large
	end_traffic
	before=$(counter B rx_fetched_bytes)
	checker_command cases
	pair A B "${checker[@]}" -w 20 -o deregistered
	exceeds B rx_fetched_bytes "$before"
}

drained() {
	(($(held_up "$1" eth0) == 0))
}

# Only one way is frozen, so that the other still asks for data.
frozen_rail() {
	local host=$1

	devices --rail rxe0/1 --rail eth2 --standby
	start_traffic A B reuse
	each "A B" fetches
	echo "$host" >/run/frozen
	freeze "$host" eth0
	await 30 exceeds "$host" rx_failed_fetches 0
	signal traffic TERM
	printed traffic '^reused'
	(($(held_up "$host" eth0) > 10000)) || fail "no data was in flight"
	thaw "$host" eth0
	await 30 drained "$host"
	signal traffic INT
	finish_pair traffic
	says '^untouched' output traffic
}

# The second rail fails while the first one's loans are being made good on it.
second_failure() {
	devices --rail rxe0/1 --rail rxe1/1 --rail eth2 --standby
	start_large
	cut_rail drop-both eth0
	on B rdma link del rxe1
	each "A B" carries eth2
	rxe B rxe1 eth1
	each "A B" fetches
	end_traffic
}

lower_module_removed() {
	devices --rail rxe0/1 --rail eth2 --standby
	start_large
	on A rmmod rdma_rxe
	rail_is A rxe0/1 '.reason == "absent"'
	each "A B" carries eth2
	# It comes back under another name, and its address at another GID index.
	batch A ip 'address flush dev eth0' 'address add 10.7.0.1/24 dev eth0' \
		'address add 10.1.0.1/24 dev eth0'
	rxe A other eth0
	on A ip address del 10.7.0.1/24 dev eth0
	rail_is A rxe0/1 '.device == "other/1" and .address == "10.1.0.1"'
	each "A B" fetches
	end_traffic
}

strict_device() {
	local mac

	mac=$(on "$2" cat /sys/class/net/eth0/address)
	put "$1" /sys/module/braid_strict/parameters/peer_mac "$mac"
	on "$1" rdma link del rxe0
	rxe "$1" strict0 eth0
}

no_valid_keys() {
	equal "$(on "$1" cat /sys/module/braid_strict/parameters/valid_keys)" 0
}

small_adapter() {
	strict_device A B
	strict_device B A
	devices --rail strict0/1
	start_large
	end_traffic
	each "A B" await_keys
}

await_keys() {
	await 5 no_valid_keys "$1"
}

# The host lends and is written to under fast-registered keys, which the target
# then invalidates. The target uses its DMA key.
kernel_memory() {
	devices --rail rxe0/1
	serve_nvme
	connect_nvme
	round_trip
	# The first messages go as bytes, until the rail has its keys and links.
	{ exceeds A rx_fetched_bytes 900000 && exceeds B rx_fetched_bytes 900000; } || round_trip
	exceeds A rx_fetched_bytes 900000
	exceeds B rx_fetched_bytes 900000
	disconnect_nvme
}

round_trip() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on A sh -ec 'head -c 1M /dev/urandom >/tmp/data
		dd if=/tmp/data of=$1 bs=256k oflag=direct
		dd if=$1 bs=256k count=4 iflag=direct | cmp - /tmp/data' sh "${disks[0]}"
}

after_case() {
	restore_rail
	[[ ! -e /run/frozen ]] || { unblock "$(</run/frozen)" eth0 && rm /run/frozen; }
	# shellcheck disable=SC2016 # The guest's shell expands these.
	each "A B" on sh -ec 'for name in $(ls /sys/class/infiniband); do
			case $name in
			braid*) braidctl delete $name --force ;;
			strict* | other) rdma link del $name ;;
			esac
		done
		for n in 0 1; do
			[ -e /sys/class/infiniband/rxe$n ] || rdma link add rxe$n type rxe netdev eth$n
		done'
}

guests A B
wire A B 3
boot --kernel debug --append swiotlb=force
number A 1
number B 2
each "A B" shape 3mbit
each "A B" on modprobe braid_strict
after_case
device=([A]=braid1 [B]=braid2) address=([A]=10.99.0.1 [B]=10.99.0.2)

soaking check "two hca rails and a udp rail mix under one QP" mixed_rails
soaking check_all "with fetches in flight" directed_cases
check "a frozen rail thaws after WRITEs' buffer has been reused" frozen_rail B
soaking check "a frozen rail thaws after READs' buffer has been reused" frozen_rail A
soaking check "a second rail fails during failover" second_failure
check "rmmod rdma_rxe under load; it returns with another name and GID index" lower_module_removed
check "a small adapter with real DMA; no key outlives its transfer" small_adapter
check "NVMe-oF moves kernel memory without a copy" kernel_memory
