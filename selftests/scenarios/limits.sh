# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What an ordinary user and a crowd of strangers can make a host spend.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/networks.sh
. /src/selftests/networks.sh

program hoard /src/selftests/limits/hoard.c -D_GNU_SOURCE -libverbs
program crowd /src/selftests/limits/crowd.c -D_GNU_SOURCE -I/src/selftests/sim \
	-Wno-missing-field-initializers

# hoards KIND RESULT [LOG]: as an ordinary user who may lock 4 MiB
hoards() {
	on A dmesg --clear
	equal "$(on A prlimit --memlock=4194304 setpriv --reuid 65534 --regid 65534 --clear-groups \
		hoard braid9 "$1")" "$2"
	(($# == 2)) || says "$3" on A dmesg
}

# opens_from CGROUP
opens_from() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on A sh -ec 'echo $$ >/sys/fs/cgroup/$1/cgroup.procs; ibv_devinfo -d braid1' sh "$1"
}

one_cgroup() {
	on A mkdir -p /sys/fs/cgroup/job1/step /sys/fs/cgroup/job2
	refuses 'needs --domain' on A braidctl create braid1 --cgroup /sys/fs/cgroup/job1
	refuses "not a cgroup's" on A braidctl create braid1 --domain job1 --cgroup /tmp
	# This opens every device as soon as it appears.
	spawn prober A python3 -uSc 'import ctypes
verbs = ctypes.CDLL("libibverbs.so.1")
verbs.ibv_get_device_list.restype = ctypes.POINTER(ctypes.c_size_t)
verbs.ibv_open_device.restype = ctypes.c_size_t
print("probing")
while True:
    for device in (devices := verbs.ibv_get_device_list(None)):
        if not device: break
        if context := verbs.ibv_open_device(ctypes.c_size_t(device)): verbs.ibv_close_device(ctypes.c_size_t(context))
    verbs.ibv_free_device_list(devices)'
	printed prober probing
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on A sh -ec 'for turn in $(seq 30); do
		braidctl create braid1 --address 10.99.0.1/24 --domain job1 --cgroup /sys/fs/cgroup/job1
		[ $turn = 30 ] || braidctl delete braid1 --force; done'
	running prober
	stop prober || true
	says PORT_ opens_from job1/step
	refuses 'failed to open' opens_from job2
	refuses 'failed to open' opens_from .
	on A braidctl delete braid1
}

in_cgroup() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	equal "$(on A sh -ec 'cd /sys/fs/cgroup
		echo +rdma >cgroup.subtree_control; mkdir job
		echo braid9 hca_object=12 >job/rdma.max; echo $$ >job/cgroup.procs
		exec hoard braid9 qps')" "10, then EAGAIN"
}

# In KiB
unreclaimable() {
	on A cat /proc/meminfo | awk '$1 == "SUnreclaim:" { print $2 }'
}

busy_pair() {
	on_one_switch h1 h2 h3
	each "h1 h2" shape 10mbit
	braid h1 1
	braid h2 2
	reaches h1 h2
	start_traffic h1 h2
	carries h1
}

# Half a KiB kept for each would be more than the allowance.
flood() {
	local before

	busy_pair
	before=$(unreclaimable)
	spawn flood h3 crowd knock 10.1.0.1 4000000000
	each "h1 h2" carries
	await 100 sent_over 20000
	each "h1 h2" carries
	(($(unreclaimable) < before + 8192)) || fail "$before KiB became $(unreclaimable)"
	running flood
	stop flood KILL || true
	holds h1 '.peers | length == 1'
	end_traffic
}

sent_over() {
	(($(on h3 cat /sys/class/net/eth0/statistics/tx_packets) > $1))
}

too_many_peers() {
	busy_pair
	on h3 crowd meet 10.1.0.1 4200
	equal "$(show h1 '.peers | length')" 4096
	carries h2
	end_traffic
}

after_case() {
	remove_namespaces A braid9
}

needs_stock_kernel # For cgroups.
guests A
boot --cpus 2
on A mount -t cgroup2 cgroup2 /sys/fs/cgroup
on A modprobe rdma_braid max_qps=200
on A braidctl create braid9 --address 10.97.0.9/24

check "QPs" hoards qps '200, then ENOMEM' 'number of QPs'
check "groups" hoards groups '1024, then ENOMEM' 'another group'
check "attachments" hoards attachments '8192, then ENOMEM' 'number of attachments'
check "registered memory counts as locked" hoards memory '3, then ENOMEM'
check "queues count as locked" hoards queues '5, then ENOMEM' 'ulimit -l'
check "the RDMA cgroup's limit holds" in_cgroup
check "a device that is kept for a cgroup opens from no other" one_cgroup
check "a flood of forged first packets leaves memory bounded and traffic flowing" flood
soaking check "beyond 4096 peers, idle ones make room and a busy one stays" too_many_peers
