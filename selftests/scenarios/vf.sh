# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Virtual functions of QEMU's igb as rails, and the settings that a site needs.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

declare -A lab_address

devices() {
	braid A 1 "$@"
	braid B 2 "$@"
	reaches A B
}

pci_name() {
	basename "$(on A readlink -f "/sys/class/net/$1/device")"
}

replugged() {
	local turn

	devices --rail rxe0/1 --rail eth0 --standby
	rail_is A rxe0/1 ".function == \"$(pci_name vf0)\" and .parent == \"$(pci_name pf0)\" and .vf"
	says "PCI function $(pci_name vf0), a VF of $(pci_name pf0), NUMA node" on A braidctl show
	start_traffic A B
	for ((turn = 1; turn <= 2 * stretch; turn++)); do
		carries A rxe0/1
		path_is B eth0 10.1.0.1 '.state == "up" and (.carries | not)'
		vfs A
		rail_is A rxe0/1 '.reason == "absent"'
		carries A eth0
		vfs A 10.5.0.1/24
		rxe A "rxe$turn" vf0
		rail_is A rxe0/1 ".device == \"rxe$turn/1\""
	done
	carries A rxe0/1
	end_traffic
	on A rdma dev set "rxe$((turn - 1))" name rxe0
}

rails_are() {
	eventually A "[.rails[] | \"\(.name) \(.kind)\"] | sort | join(\", \") == \"$1\""
}

automatic() {
	devices --rail auto --dscp 26
	rails_are "rxe0/1 hca"
	refuses 'delete the rail auto' on A braidctl rail del braid1 rxe0/1
	vfs A
	rails_are ""
	vfs A 10.5.0.1/24 10.6.0.1/24
	rails_are "vf0 udp, vf1 udp"
	rxe A rxe0 vf0
	rails_are "rxe0/1 hca, vf1 udp"
	holds A 'all(.rails[]; .auto and .dscp == 26)'
	verified A B
	on A braidctl rail del braid1 auto
	rails_are ""
	vfs A
	vfs A 10.5.0.1/24
	rxe A rxe0 vf0
	rails_are ""
}

# classes PORT FILTER: the TOS bytes, less ECN, of all that B has sent A
classes() {
	tcpdump -nvr "/run/$1.pcap" "$2" 2>/dev/null | grep -o 'tos 0x[0-9a-f]*' |
		while read -r _ tos; do echo $((tos >> 2)); done | sort -u | xargs
}

one_class() {
	local port pids=()

	for port in A-eth0 A-pf0; do
		tcpdump -Z root -Ui "$port" -s 64 -w "/run/$port.pcap" udp 2>"/run/$port.log" &
		pids+=($!)
		await 10 grep listening "/run/$port.log"
	done
	devices --rail rxe0/1 --dscp 26 --sl 3 --pkey 0xffff --rail eth0 --dscp 10
	start_traffic A B
	each "A B" carries rxe0/1 eth0
	end_traffic
	kill "${pids[@]}"
	wait "${pids[@]}" || true
	equal "$(classes A-eth0 'port 297')" 10
	equal "$(classes A-pf0 'port 4791 or port 298')" 26
}

refusals() {
	braid A 1 --rail rxe0/1 --pkey 0x8005
	rail_is A rxe0/1 '.reason == "no-partition"'
	refuses 'in use with another' on A braidctl create braid3 --rail rxe0/1
	refuses 'no interface or RDMA port' on A braidctl rail add braid1 rxe0/2
	refuses 'no interface or RDMA port' on A braidctl rail add braid1 braid1/1
	refuses 'no gateway' on A braidctl rail add braid1 rxe0/1 --gateway 10.5.0.9
	on A braidctl rail del braid1 rxe0/1
	on A braidctl rail add braid1 rxe0/1 --gid fd00:5::1
	rail_is A rxe0/1 '.reason == "no-address"'
	on A ip address add fd00:5::1/64 dev vf0 nodad
	on B ip address add fd00:5::2/64 dev vf0 nodad
	braid B 2 --rail rxe0/1 --gid fd00:5::2
	reaches A B
	verified A B
	path_is A rxe0/1 fd00:5::2 '.state == "up"'
}

# The VFs' second addresses are on no common link, and each is the other's router.
routed() {
	batch A ip 'address add 10.11.0.1/32 dev vf0' 'route add 10.11.0.2 via 10.5.0.2'
	batch B ip 'address add 10.11.0.2/32 dev vf0' 'route add 10.11.0.1 via 10.5.0.1'
	braid A 1 --rail rxe0/1 --gid 10.11.0.1
	braid B 2 --rail rxe0/1 --gid 10.11.0.2
	refuses '' on A ping -c 1 -W 1 10.99.0.2
	on A braidctl peer add braid1 10.99.0.0/24 via 10.11.0.0/24
	on B braidctl peer add braid2 10.99.0.0/24 via 10.11.0.0/24
	reaches A B
	verified A B
	(($(counter B rx_fetched_bytes) > 0))
}

other_namespace() {
	namespaces A c1
	refuses 'no interface or RDMA port' on c1 braidctl create braid3 --rail rxe0/1
	braid c1 3 --rail auto
	holds c1 '.rails == []'
	on c1 ip link set braid3 netns 1
	# Once this device has a new VF, the other has had its turn too.
	braid A 1 --rail auto
	vfs A
	rails_are ""
	vfs A 10.5.0.1/24
	rxe A rxe0 vf0
	rails_are "rxe0/1 hca"
	equal "$(on A braidctl show braid3 --json | jq -c '.[].rails')" '[]'
	after_case
	remove_namespaces A rxe0
	devices --rail rxe0/1
}

# The namespace stands in for a guest that has the VF.
function_and_its_vf() {
	vfs A
	vfs A 10.5.0.1/24
	namespaces A vm
	batch A ip 'link set vf0 netns vm' 'address add 10.5.0.3/24 dev pf0'
	batch vm ip 'address add 10.5.0.1/24 dev vf0' 'link set vf0 up'
	braid A 1 --rail pf0
	braid vm 3 --rail vf0
	reaches A vm
	verified A vm
	holds A '[.peers[].paths[] | select(.tx_bytes > 100000).rail] == ["pf0"]'
}

pair_of_hosts() {
	says 'ib_read_bw +1048576( +[0-9.]+){2}' env RSH=/src/selftests/applications/launch \
		/src/scripts/check-pair -t 2 "${lab_address[A]}" "${lab_address[B]}" rxe0/1
	has_devices A rxe0
}

after_case() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	each "A B" on sh -ec 'for name in $(ls /sys/class/infiniband | grep braid); do
		braidctl delete $name --force; done'
}

guests A B
wire A B
adapters A B
boot
number A 1
number B 2
equip_adapter A 1
equip_adapter B 2

check "a VF goes and comes back under a QP, with a udp rail standing by" replugged
check "auto adopts every VF, present and future" automatic
check "every packet has its rail's DSCP" one_class
check "settings that cannot be met are named; a GID is chosen" refusals
check "a namespace does not get the RoCE port of another's interface" other_namespace
check "a configured peer is found across a router" routed
soaking check "check-pair checks and times two hosts, and leaves no device" pair_of_hosts
check "a device on the physical function talks to one on its VF" function_and_its_vf
