# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Setting up MPI, NVMe-oF and NFS, for scenarios and benchmarks alike. The guest
# A launches jobs and is the client; B serves.

declare -A address lab_address

prepare_mpi() {
	local guest

	# shellcheck disable=SC2046 # These are several options.
	program exchange /src/selftests/applications/exchange.c $(pkgconf --cflags --libs ompi-c)
	# MPI tells hosts apart by name.
	for guest in A B; do
		put $guest /proc/sys/kernel/hostname guest$guest
	done
}

# mpi_command RANKS-PER-GUEST: set the array "mpirun"
mpi_command() {
	# The launcher's own connection must not lie on a rail that is to be cut.
	mpi_hosts mgmt "$1" "${lab_address[A]}" "${lab_address[B]}"
}

# mpi_hosts LAUNCHER-NETWORK RANKS-PER-HOST ADDRESS...: the same for any hosts
mpi_hosts() {
	local hosts

	hosts=$(printf "%s:$2," "${@:3}")
	# Debian turns UCX off, and Open MPI takes it only for Mellanox's cards. With
	# the other transports left out, a job cannot pass over TCP.
	mpirun=(mpirun --mca pml ucx --mca opal_common_ucx_devices any
		-x 'UCX_TLS=rc_verbs,ud_verbs,self')
	mpirun+=(--allow-run-as-root --prtemca prte_if_include "$1"
		--prtemca plm_ssh_agent /src/selftests/applications/launch
		--host "${hosts%,}" -n $((($# - 2) * $2)))
	# Ranks share a CPU.
	mpirun+=(--map-by "ppr:$2:node:oversubscribe" --bind-to none --mca mpi_yield_when_idle 1)
}

# Two RAM disks of 128 MiB, at any of its addresses
serve_nvme() {
	on A modprobe nvme-rdma
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on B sh -ec '
		modprobe brd rd_nr=2 rd_size=131072
		modprobe nvmet-rdma
		mount -t configfs configfs /sys/kernel/config
		cd /sys/kernel/config/nvmet
		disks=$PWD/subsystems/disks
		mkdir $disks $disks/namespaces/1 $disks/namespaces/2 ports/1
		echo 1 >$disks/attr_allow_any_host
		for n in 1 2; do
			echo /dev/ram$((n - 1)) >$disks/namespaces/$n/device_path
			echo 1 >$disks/namespaces/$n/enable
		done
		cd ports/1
		echo rdma >addr_trtype
		echo ipv4 >addr_adrfam
		echo 0.0.0.0 >addr_traddr
		echo 4420 >addr_trsvcid
		ln -s $disks subsystems/disks'
}

nvme_disks() {
	on A sh -c 'set -- /dev/nvme[0-9]*n[0-9]*; [ $# = 2 ] && echo "$@"'
}

# Sets the array "disks". Their names change if an earlier controller lingers.
connect_nvme() {
	put A /dev/nvme-fabrics "transport=rdma,traddr=${address[B]},trsvcid=4420,nqn=disks" || return
	await 30 nvme_disks
	# shellcheck disable=SC2034 # The callers read it.
	read -ra disks <<<"$(nvme_disks)"
}

disconnect_nvme() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on A sh -ec 'for file in /sys/class/nvme/*/delete_controller; do
		[ ! -e $file ] || echo 1 >$file; done'
}

# B's /run/export, over version 4 alone, which needs no rpcbind. Opens
# would wait out the grace period, which newer kernels end early only with nfsdcld.
serve_nfs() {
	on A modprobe -a rpcrdma nfsv4
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on B sh -ec '
		modprobe -a rpcrdma nfsd
		mount -t nfsd nfsd /proc/fs/nfsd
		mount -t tmpfs tmpfs /var/lib/nfs
		mkdir /var/lib/nfs/v4recovery /run/export
		: >/var/lib/nfs/etab
		mount -t tmpfs tmpfs /run/export
		exportfs -i -o rw,fsid=0,insecure,no_root_squash,no_subtree_check 10.0.0.0/8:/run/export
		rpc.mountd -N 2 -N 3 >/dev/null 2>&1
		cd /proc/fs/nfsd
		echo -3 >versions
		echo 10 >nfsv4gracetime
		echo rdma 20049 >portlist
		echo 4 >threads
		echo Y >v4_end_grace 2>/dev/null || true'
}

mount_nfs() {
	on A mount -t nfs -o vers=4.2,proto=rdma,port=20049,retry=0 "${address[B]}:/" /mnt
}
