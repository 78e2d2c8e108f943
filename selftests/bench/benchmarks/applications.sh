# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# MPI, NVMe-oF and NFS on four equal rails, against one of them.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh
# shellcheck source=selftests/applications/setup.sh
. /src/selftests/applications/setup.sh

loads=(MPI "NVMe-oF write" "NVMe-oF read" "NFS write" "NFS read")

paths_up() {
	(($(show "$1" '[.peers[].paths[] | select(.state == "up")] | length') == $2))
}

# other_rails add|del PATHS: change all but the first, and wait for so many paths
other_rails() {
	local host nic

	for host in A B; do
		for nic in eth{1..3}; do
			on $host braidctl rail "$1" "${device[$host]}" "$nic"
		done
	done
	await 30 each "A B" paths_up "$2"
}

# mpi_rate MIB
mpi_rate() {
	mpi_command 1
	on A "${mpirun[@]}" exchange rate "$1" | awk '$1 == "rate" { print $2 }'
}

# copy_rate MIB DD-OPERAND...: by dd's own clock, which leaves out its start
copy_rate() {
	on A dd bs=1M "count=$1" "${@:2}" 2>&1 |
		awk '/ copied, / { print $1 * 8 / 1e6 / $(NF - 3) }'
}

# measure RAILS: each load takes about three seconds
measure() {
	local size=$((3 * $1))

	sample "MPI $1" mpi_rate $size
	sample "NVMe-oF write $1" copy_rate $size if=/dev/zero "of=${disks[0]}" oflag=direct
	sample "NVMe-oF read $1" copy_rate $size "if=${disks[0]}" of=/dev/null iflag=direct
	sample "NFS write $1" copy_rate $size if=/dev/zero of=/mnt/file oflag=direct
	sample "NFS read $1" copy_rate $size if=/mnt/file of=/dev/null iflag=direct
}

rails 4 10mbit
prepare_mpi
serve_nvme
serve_nfs
connect_nvme
mount_nfs
for _ in "${rounds[@]}"; do
	other_rails del 1
	measure 1
	other_rails add 4
	measure 4
done
on A umount /mnt
disconnect_nvme

heading "Applications on rails of 10 Mb/s, 1 MiB at a time"
for load in "${loads[@]}"; do
	row "$load, one rail" "$(median "$load 1")" Mb/s
	row "$load, four rails" "$(median "$load 4")" Mb/s
	row "$load, four against one" "$(median "$load 4") / $(median "$load 1")" times '>=' 3
done
