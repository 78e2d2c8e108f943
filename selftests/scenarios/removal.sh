# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Processes, NICs, devices, namespaces and the module go away under traffic.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

user_objects_gone() {
	equal "$(on "$1" rdma -j resource show qp | jq '[.[] | select(has("pid"))] | length')" 0 &&
		equal "$(on "$1" rdma -j resource show mr | jq '[.[] | select(has("pid"))] | length')" 0 &&
		holds "$1" 'all(.peers[]; .qps == 0)'
}

both_killed() {
	start_traffic A B mix -q 2
	carries A
	signal traffic-server KILL
	stop traffic KILL || true
	finish traffic-server || true
	await 30 user_objects_gone A
	await 30 user_objects_gone B
	connects A B
}

# loses_server PATTERN COMMAND...: which must not wait for the server's process
loses_server() {
	start_traffic A B stream -t 17
	carries A
	"${@:2}"
	traffic_fails "$1"
	stop traffic-server KILL || true
}

# loses_device COMMAND...: the client learns of it and does not hang
loses_device() {
	start_traffic A B stream
	carries A
	"$@"
	has_devices A
	refuses 'does not exist' on A ip link show braid1
	finish traffic && fail "the stream did not notice"
	says 'Flushed|polling the CQ failed|posting a request' output traffic
	[[ $(output traffic) != *hang:* ]] || fail "the stream hung"
	stop traffic-server KILL || true
	braid A 1
	reaches A B
	connects A B
}

# ib_core may take a dead process's MR before its QP.
responder_killed() {
	loses_server 'transport retry counter exceeded|remote access error' signal traffic-server KILL
	await 30 user_objects_gone B
}

delete_in_use() {
	start_traffic A B
	refuses 'in use by checker \(pid [0-9]+\)' on A braidctl delete braid1
	carries A
	end_traffic
}

responder_unloaded() {
	loses_server 'transport retry counter exceeded' on B rmmod rdma_braid
	has_devices B
	braid B 2
	all_rails_work A B
}

unloaded_under_rdma_cm() {
	serve server B rping -s -a "${address[B]}" -S 60000
	spawn client A rping -c -a "${address[B]}" -S 60000
	carries B eth0
	on A rmmod rdma_braid
	printed client 'DEVICE_REMOVAL|device removal|cq completion failed|poll error|post send error'
	stop client KILL || true
	stop server KILL || true
	braid A 1
	reaches A B
	connects A B
}

nic_removed() {
	local driver=/sys/bus/virtio/drivers/virtio_net nic

	nic=$(basename "$(on A readlink /sys/class/net/eth1/device)")
	start_traffic A B
	carries A
	put A $driver/unbind "$nic"
	rail_is A eth1 '.state == "down" and .reason == "absent"'
	carries A eth0
	put A $driver/bind "$nic"
	shape A 3mbit 0ms eth1
	batch A ip "address add 10.1.1.1/24 dev eth1" "link set eth1 up"
	each "A B" carries
	end_traffic
}

# A process inside would keep the namespace alive, so the traffic is the peer's
# and the device is held open from outside.
namespace_deleted() {
	namespaces A c1
	device[c1]=braid3 address[c1]=10.99.0.3
	on A braidctl create braid3 --netns c1 --address 10.99.0.3/24 --rail eth0 --rail eth1
	reaches B c1
	spawn watch A ibv_asyncwatch -d braid3
	printed watch 'async event FD'
	spawn ping B ping -q -i 0.01 -s 3000 10.99.0.3
	start_traffic A B
	remove_namespaces A braid1
	printed watch 'DEVICE_FATAL'
	carries A
	end_traffic
	stop ping INT || true
	stop watch KILL || true
}

restore() {
	on "$1" test -d "/sys/class/net/${device[$1]}" || braid "$1" "${device[$1]#braid}"
}

after_case() {
	each "A B" restore
}

guests A B
wire A B 2
boot --kernel debug
each "A B" shape 3mbit
braid_pair A B

check "both processes are killed, and leave nothing" both_killed
check "the responder is killed" responder_killed
check "delete is refused while in use, and names the user" delete_in_use
check "delete --force" loses_device on A braidctl delete braid1 --force
soaking check "ip link del" loses_device on A ip link del braid1
check "the requester's module is removed" loses_device on A rmmod rdma_braid
soaking check "the responder's module is removed" responder_unloaded
soaking check "the module is removed under an rdma_cm connection" unloaded_under_rdma_cm
soaking check "a namespace is deleted with its device open" namespace_deleted
check "a NIC is unplugged and plugged back" nic_removed
