# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Adapters with SR-IOV, and lower RDMA devices.
#
# An adapter is QEMU's igb, in a slot of its own. Its physical function is named
# pf0 and its VFs vf0, vf1, ...

declare -A lab_adapter lab_address
declare incoming

# adapters GUEST...: one for each, on a switch of their own; before `boot`
adapters() {
	local guest lines=("$(new_bridge adapters)")

	for guest; do
		lab_adapter[$guest]=y
		lines+=("$(new_port "$guest" pf0 adapters)")
	done
	fabric "$1" ip "${lines[@]}"
}

# adapter_options GUEST: add to run_qemu's
adapter_options() {
	[[ -v lab_adapter[$1] ]] || return 0
	options+=(-device 'pcie-root-port,id=slot0,chassis=1'
		-netdev "tap,id=pf0,ifname=$(tap_of "$1" pf0),script=no,downscript=no")
	[[ $incoming ]] || options+=(-device "$(adapter_json "$1")")
}

adapter_json() {
	printf '{"driver": "igb", "id": "adapter", "bus": "slot0", "netdev": "pf0", "mac": "%s%02x:00"}' \
		52:54:00:01: "${lab_address[$1]##*.}"
}

# start_adapter GUEST: bring its physical function up. That must not answer ARP for
# its VFs, since rxe goes by the neighbour table and not by its address handles.
start_adapter() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on "$1" sh -ec 'modprobe -a igb igbvf rdma_rxe
		until [ -d /sys/bus/pci/drivers/igb/0*/net/* ]; do sleep 0.05; done
		ip link set $(ls /sys/bus/pci/drivers/igb/0*/net) name pf0 up
		echo 1 >/proc/sys/net/ipv4/conf/pf0/arp_ignore
		until grep -q 1 /sys/class/net/pf0/carrier; do sleep 0.05; done'
}

# vfs GUEST [PREFIX...]: exactly one VF for each, up and with that address
vfs() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on "$1" sh -ec 'cd /sys/class/net/pf0/device
		echo $# >sriov_numvfs
		n=0
		for prefix; do
			read -r name <<END
$(ls virtfn$n/net)
END
			ip -batch - <<END
link set $name name vf$n
address add $prefix dev vf$n
link set vf$n up
END
			n=$((n + 1))
		done' sh "${@:2}"
}

# rxe HOST NAME NIC: a lower RDMA device. It works only in a guest's first namespace.
rxe() {
	on "$1" rdma link add "$2" type rxe netdev "$3"
}

# equip_adapter GUEST N: one VF at 10.5.0.N, with rxe0 on it
equip_adapter() {
	start_adapter "$1"
	vfs "$1" "10.5.0.$2/24"
	rxe "$1" rxe0 vf0
}
