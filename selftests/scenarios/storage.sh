# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The kernel's NVMe-oF and NFS over RDMA, from the guest A to the guest B.

# shellcheck source=selftests/applications/lib.sh
. /src/selftests/applications/lib.sh

# undisturbed COMMAND...: both protocols hide a broken connection from programs
# by making another, so the logs must be clean too
undisturbed() {
	local said

	each "A B" on dmesg --clear
	"$@"
	said=$(each "A B" on dmesg)
	! grep -iE 'nvme|nfs|rpc|svc|I/O error|swap-device|out of memory' <<<"$said" |
		grep -iE 'error|fail|connect|time(d )?out|expired|not responding|out of memory' ||
		fail "a kernel logged trouble"
}

# start_fio OPTION...: the sizes span data in the command and data fetched by READ
start_fio() {
	spawn fio A fio --name=verify --filename="${disks[0]}" --ioengine=libaio --direct=1 \
		--iodepth=8 --rw=randwrite --bsrange=4k-256k --verify=crc32c --verify_fatal=1 \
		--clocksource=clock_gettime --eta=never "$@"
}

fio_verified() {
	says 'err= 0' output fio
	says '^ +READ: bw=' output fio
}

fio_once() {
	start_fio --size=4m --randseed="$seed"
	finish fio
	fio_verified
}

nvme_verifies() {
	connect_nvme
	undisturbed moves A 4000000 fio_once
}

nvme_during_cuts() {
	connect_nvme
	time_limit=$((time_limit * 3)) start_fio --time_based --runtime=1h --verify_backlog=16 \
		--trigger-file=/tmp/stop
	undisturbed outlives_cuts fio
	fio_verified
}

nvme_churns() {
	local turn host io

	for ((turn = 0; turn < 2 * stretch; turn++)); do
		connect_nvme
		host=A io=("if=${disks[0]}" of=/dev/null iflag=direct)
		((turn % 2)) || host=B io=(if=/dev/zero "of=${disks[0]}" oflag=direct)
		spawn io A dd bs=1M "${io[@]}"
		await 30 received $host $(($(counter $host rx_bytes) + 500000))
		running io || fail "the I/O ended early: $(output io)"
		disconnect_nvme
		# It may fail, but must not hang.
		finish io || (($? == 1))
		each "A B" eventually 'all(.peers[]; .qps == 0)'
	done
	connect_nvme
	undisturbed moves B 1048576 on A dd if=/dev/zero "of=${disks[0]}" bs=1M count=1 oflag=direct
}

# Writes files and reads them back past the cache: one, then more until
# /tmp/stop appears.
start_files() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	time_limit=$((time_limit * 3)) spawn files A sh -ec '
		n=10
		while :; do
			name=file$((n % 8))
			seq ${n}000000 ${n}250000 >$name
			dd status=none bs=1M if=$name of=/mnt/$name conv=fsync
			dd status=none bs=1M if=/mnt/$name iflag=direct | cmp - $name
			[ ! -e stop ] || break
			n=$((n + 1))
		done
		md5sum file? >/mnt/sums
		rm file?'
}

# NFS reconnects without a word in the log, but counts it.
nfs_connections() {
	on A cat /proc/self/mountstats |
		awk '$1 == "xprt:" && $2 == "rdma" { print $5; found = 1 } END { exit !found }'
}

# nfs_files COMMAND...: it sees the job "files" to its end
nfs_files() {
	local connections

	mount_nfs
	connections=$(nfs_connections)
	start_files
	undisturbed "$@" files
	equal "$(nfs_connections)" "$connections"
	says ': OK$' on B env -C /run/export md5sum -c sums
}

nfs_verifies() {
	on A touch /tmp/stop
	moves B 2250000 moves A 2250000 nfs_files finish
}

paged() {
	on A cat /proc/vmstat | awk -v name="$1" '$1 == name { print $2 }'
}

# A tmpfs file, which can only go to swap, and dirty pages of a disk are each
# more than the memory that is left. The last close of a disk empties its cache.
overcommit() {
	local numbers=(100000000 104999999) before sum

	before=$(counter B rx_bytes)
	# shellcheck disable=SC2016 # The guest's shell expands these.
	time_limit=$((time_limit * 3)) spawn pressure A sh -ec '
		seq $2 $3 >/tmp/swapped &
		seq $2 $3 | dd status=none bs=64k iflag=fullblock of=$1 conv=fsync
		wait $!
		md5sum </tmp/swapped
		head -c 50000000 $1 | md5sum' sh "${disks[0]}" "${numbers[@]}"
	await 90 received B $((before + 10000000))
	cut_rail drop-both eth1
	running pressure || fail "the rail failed too late: $(output pressure)"
	finish pressure
	sum=$(seq "${numbers[@]}" | md5sum)
	equal "$(output pressure)" "$sum"$'\n'"$sum"
	path_is A eth1 10.1.1.2 '.state == "down"'
}

# Files in a ramfs cannot be evicted, so one takes all but 16 MiB for good.
starved() {
	local available

	each "A B" shape 100mbit
	connect_nvme
	on A sh -ec "mkswap -q ${disks[1]}; mkdir -p /run/ballast; mount -t ramfs ramfs /run/ballast"
	available=$(on A cat /proc/meminfo | awk '$1 == "MemAvailable:" { print int($2 / 1024) }')
	on A dd status=none if=/dev/zero of=/run/ballast/file bs=1M count=$((available - 16))
	on A swapon "${disks[1]}"
	undisturbed moves B 60000000 overcommit
	(($(paged pswpout) > 2500 && $(paged pswpin) > 2500)) ||
		fail "under 10 MB was swapped: $(paged pswpout) pages out, $(paged pswpin) in"
}

after_case() {
	restore_rail
	on A sh -ec 'rm -f stop swapped /run/ballast/file
		! grep -q nvme /proc/swaps || swapoff -a
		! grep -q " /mnt " /proc/mounts || umount /mnt'
	disconnect_nvme
}

# The debug kernel has neither NVMe nor NFS, so a soak too runs on this one.
needs_stock_kernel
guests A B
wire A B 4
boot
each "A B" shape 10mbit
braid_pair A B
reaches A B
serve_nvme
serve_nfs

soaking check "NVMe-oF: fio verifies what it wrote" nvme_verifies
check "NVMe-oF: fio verifies while rails fail in turn" nvme_during_cuts
check "NVMe-oF: disconnecting under I/O leaves no QP" nvme_churns
soaking check "NFS: files keep their checksums" nfs_verifies
check "NFS: files keep their checksums while rails fail in turn" nfs_files outlives_cuts
soaking check "NVMe-oF: swap and write-back finish in a starved guest while a rail fails" starved
