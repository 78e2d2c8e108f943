# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Braid among the programs that run containers and daemons.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

# in_container N COMMAND: the recipe of docs/locality.md. The guest's root stands in
# for an image, and it has neither systemd nor a journal.
in_container() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	spawn "podman$1" A sh -ec 'n=$1; shift
		exec podman --root /tmp/podman --storage-driver vfs --cgroup-manager cgroupfs \
			--events-backend none run --rm --log-driver passthrough --cgroups disabled \
			--network ns:/run/netns/c$n --ulimit memlock=-1 \
			--device /dev/infiniband/$(grep -lx braid$n /sys/class/infiniband_verbs/*/ibdev | cut -d/ -f5) \
			--device /dev/infiniband/rdma_cm --rootfs /tmp/image:O "$@"' sh "$@"
}

podman_pair() {
	on A sh -ec 'modprobe -a overlay rdma_ucm; mount -t cgroup2 cgroup2 /sys/fs/cgroup
		mount -t tmpfs tmpfs /var/lib; mount -t tmpfs tmpfs /var/tmp
		mkdir /tmp/image; mount --bind / /tmp/image'
	namespaces A c1 c2
	container A c1 1 --domain job42
	container A c2 2 --domain job42
	in_container 2 ib_write_bw -F -n 100 -d braid2
	await 60 listening c2
	in_container 1 ib_write_bw -F -n 100 -d braid1 10.99.0.2
	finish podman1
	says '^ 65536 +100 ' output podman1
	finish podman2
	(($(counter c2 rx_direct_bytes) > 6000000))
}

in_systemd() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on A sh -c 'exec nsenter -a -t "$(pgrep -xo systemd)" "$@"' sh "$@"
}

# The inode of the daemon's region, and the counts of its doorbells and sockets
region_held() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on A sh -ec 'cd /proc/$(pgrep -x braid-shmd)/fd
		for fd in *; do case $(readlink $fd) in *memfd:job42*) stat -Lc %i $fd ;; esac; done
		ls -l | grep -c eventfd; ls -l | grep -c socket'
}

# start_systemd UNIT: with nothing else, but for what the unit asks for by name
start_systemd() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	spawn systemd A unshare --pid --fork --kill-child --mount-proc --cgroup sh -ec '
		mount -t tmpfs tmpfs /run
		mountpoint -q /sys/fs/cgroup || mount -t cgroup2 cgroup2 /sys/fs/cgroup
		mkdir -p /run/systemd/system/$1.d
		printf "[Unit]\nDefaultDependencies=no\n" >/run/systemd/system/$1.d/lab.conf
		container=lab exec /usr/lib/systemd/systemd --unit=$1' sh "$1"
}

unit_is() {
	equal "$(in_systemd systemctl show -P ActiveState "$1")" "$2"
}

devices_at_boot() {
	local index

	on A sh -ec 'mkdir -p /tmp/etc/braid
		printf "device braid9\n address 10.98.0.9/24\n rail late0\n" >/tmp/etc/braid/braid.conf
		mount -t overlay overlay -o lowerdir=/tmp/etc:/etc /etc'
	device[A]=braid9
	start_systemd braid.service
	await 60 holds A .up
	unit_is remote-fs-pre.target inactive
	await 60 unit_is remote-fs-pre.target active
	index=$(on A cat /sys/class/net/braid9/ifindex)
	on A ip link add late0 type dummy
	rail_is A late0 true
	unit_is braid active
	in_systemd systemctl reload braid
	in_systemd systemctl restart braid
	in_systemd systemctl stop braid
	equal "$(on A cat /sys/class/net/braid9/ifindex)" "$index"
	stop systemd KILL || true
}

unit_keeps_the_region() {
	local before

	start_systemd braid-shmd@job42.service
	await 60 unit_is braid-shmd@job42 active
	# shellcheck disable=SC2016 # The guest's shell expands it.
	spawn guest A sh -c 'exec socat -u "unix:/proc/$(pgrep -xo systemd)/root/run/braid/job42.sock" -'
	printed guest .
	before=$(region_held)
	in_systemd systemctl restart braid-shmd@job42
	equal "$(region_held)" "$before"
	running guest
	stop guest || true
	stop systemd KILL || true
}

# Installing the package starts it, and its failure switches a job's guest off.
task_unit_elsewhere() {
	start_systemd braid-vm.service
	await 60 in_systemd systemctl start braid-vm
	unit_is braid-vm inactive
	running systemd
	stop systemd KILL || true
}

needs_stock_kernel # For cgroups and overlayfs.
guests A
boot
check "podman's containers each get a device" podman_pair
check "under systemd, braid-shmd keeps its region and guests through a restart" unit_keeps_the_region
check "braid.service comes before remote mounts, takes a late NIC, and deletes nothing" devices_at_boot
check "the unit for a job's guest does nothing on any other machine" task_unit_elsewhere
