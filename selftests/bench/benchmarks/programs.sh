# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Storage, MPI, libfabric and IP on one unlimited rail.

# shellcheck source=selftests/bench/versus.sh
. /src/selftests/bench/versus.sh
# shellcheck source=selftests/applications/setup.sh
. /src/selftests/applications/setup.sh

# disk_rate FILE MODE BYTES DEPTH JQ
disk_rate() {
	on A fio --name=job --filename="$1" --rw="$2" --bs="$3" --iodepth="$4" --size=64m --direct=1 \
		--ioengine=libaio --time_based --runtime=1500ms --gtod_reduce=1 --thread \
		--output-format=json | jq ".jobs[0].${2#rand} | $5"
}

# storage NAME FILE
storage() {
	local mode

	for mode in write read; do
		attempt "$1 $mode, 1 MiB" disk_rate "$2" $mode 1m 4 '.bw_bytes * 8 / 1e6'
		attempt "$1 $mode, 4 KiB" disk_rate "$2" rand$mode 4k 32 '.iops / 1000'
	done
}

# siw's connections now and then time out.
nvme() {
	connect_nvme || { [[ $kind != braid ]] && return; } || return
	storage NVMe-oF "${disks[0]}"
	disconnect_nvme
}

nfs() {
	mount_nfs
	storage NFS /mnt/file
	on A umount /mnt
}

# storage_cells NAME TARGET COMMAND
storage_cells() {
	local mode

	picked "$1" || return 0
	in_turn "$3"
	for mode in write read; do
		compare "$1 $mode, 1 MiB" Mb/s "$2"
		compare "$1 $mode, 4 KiB" k/s "$2"
	done
}

# mpi ucx|ofi
mpi() {
	mpi_command 1
	if [[ $1 == ucx ]]; then
		mpirun+=(-x "UCX_NET_DEVICES=${device[A]}:1,${device[B]}:1")
	else
		mpirun=(mpirun --mca pml cm --mca mtl ofi --mca opal_common_ofi_provider_include 'verbs;ofi_rxm'
			-x "FI_VERBS_IFACE=$([[ $kind == braid ]] && echo braid || echo "${nic_of[$kind]}")"
			"${mpirun[@]:9}")
	fi
	on A "${mpirun[@]}" exchange rate "$([[ $kind == braid ]] && echo 64 || echo 12)" |
		awk '$1 == "rate" { print $2 }'
}

# fabric_latency BYTES COUNT
fabric_latency() {
	pair A B fi_pingpong -p verbs -e msg -S "$1" -I "$2" 2>/dev/null | awk 'NR == 2 { print $7 }'
}

ping_to() {
	on A ping -q -A -c 200 "$1" | awk -F / '/^rtt/ { print 1000 * $5 }'
}

contenders --memory 768
prepare_mpi
serve_nvme
serve_nfs

heading "Programs on one unlimited rail, MTU 1500, against the better of rxe and siw"
each "A B" io_priority normal
storage_cells NVMe-oF 2 nvme
storage_cells NFS 1 nfs
each "A B" io_priority high
# UCX knows no iWARP, and aborts on rxe.
kinds=braid cell "MPI over UCX, 1 MiB" Mb/s 2 mpi ucx
cell "MPI over libfabric, 1 MiB" Mb/s 2 mpi ofi
cell "fi_pingpong, 8 B" us 1 fabric_latency 8 1000
cell "fi_pingpong, 64 KiB" us 1 fabric_latency 65536 100

picked IP || exit 0
heading "IP over the netdev, which rxe and siw lack, and over its rail alone"
each "A B" io_priority normal
for _ in "${rounds[@]}"; do
	for to in "${address[B]}" 10.1.0.2; do
		sample "tcp $to" tcp_to "$to"
		sample "ping $to" ping_to "$to"
	done
done
row "TCP over the netdev" "$(median "tcp ${address[B]}")" Mb/s
row "TCP over the rail" "$(median "tcp 10.1.0.2")" Mb/s
row "A ping's round trip over the netdev" "$(median "ping ${address[B]}")" us
row "A ping's round trip over the rail" "$(median "ping 10.1.0.2")" us
