# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2016 # The tasks' shells expand these.
# The SPANK plug-in, under a real slurmctld and slurmd.

# shellcheck source=selftests/applications/lib.sh
. /src/selftests/applications/lib.sh
# shellcheck source=selftests/slurm/cluster.sh
. /src/selftests/slurm/cluster.sh
# shellcheck source=selftests/slurm/image.sh
. /src/selftests/slurm/image.sh

image=/cache/lab/slurm.img

# template NODE N [RAIL]
template() {
	put "$1" /tmp/template "device job
		address 10.128.0.$2/24
		key-file /tmp/key
		rail ${3:-eth0}"
}

# leftovers NODE: print whatever jobs have left there
leftovers() {
	at "$1" sh -c 'ls /sys/class/net | grep slurm
		find /run/braid /run/braid-slurm ! -type d ! -name .lock 2>/dev/null
		find /dev/vfio -name "[0-9]*" ! -user root -o -name "[0-9]*" ! -perm 600 2>/dev/null
		pgrep -ar S,R,D "^(braid-|slurmstepd|sleep$)"; pgrep -af "^qemu.*braid[.]task"; true'
}

all_reclaimed() {
	equal "$(each "${1:-A B H}" leftovers | grep -v 'sleep 0')" ''
}

job_moves() {
	await 120 received "$1" 2000000
}

side_by_side() {
	local job id

	for job in first second; do
		submit $job daemon --braid -N2 -w A,B --mpi=pmix env OMPI_MCA_mpi_yield_when_idle=1 \
			exchange until /tmp/stop
	done
	for job in first second; do
		id=$(id_of $job)
		device=([A]=slurm$id [B]=slurm$id)
		each "A B" job_moves
		holds B ".domain == \"slurm$id\" and .keyed and .addresses[1:] == [\"10.128.$((id % 4)).2\"]"
	done
	# Even the same user's.
	refuses 'failed to open' as daemon srun --braid -w B ibv_devinfo -d "slurm$id"
	refuses 'failed to open' as daemon srun -w B ibv_devinfo -d "slurm$id"
	each "A B" on touch /tmp/stop
	for job in first second; do
		says '^2 ranks verified [1-9]' cat <(tail --pid "${lab_jobs[$job]}" -f "$(job_log $job)")
		finish $job
	done
	await 30 all_reclaimed
}

libfabric() {
	local said

	said=$(as daemon srun --braid -w A sh -c 'echo $BRAID_DEVICE; ls /sys/class/infiniband | grep -c rxe
		fi_info -t FI_EP_MSG' | awk 'NR < 3; $1 == "domain:" && !seen[$2]++ { print $2 }' | xargs)
	[[ $said =~ ^(slurm[0-9]+)\ 1\ (.*)$ ]] || fail "$said"
	equal "${BASH_REMATCH[2]}" "${BASH_REMATCH[1]}"
}

# The job's cgroup on B goes between the steps.
batch_steps() {
	says '^[0-9]+$' as daemon sbatch --parsable --wait --braid -N2 -w A,B -D /tmp -o /tmp/batch.out --wrap '
		set -e; for step in 1 2; do srun sh -c "ibv_devinfo -d \$BRAID_DEVICE"; done
		ibv_devinfo -d $BRAID_DEVICE'
	equal "$(on A grep -c hca_id:.slurm /tmp/batch.out)" 5
}

# sleeper JOB SRUN-OPTION...: it prints its step daemon, and reads its device when /tmp/stop comes
sleeper() {
	submit "$1" daemon --braid "${@:2}" sh -c 'echo daemon $PPID; until [ -e /tmp/stop ]; do sleep 0.5; done
		ibv_devinfo -d $BRAID_DEVICE'
	printed "$1" '^daemon'
}

cancelled() {
	sleeper job -N2 -w A,B
	has_devices A rxe0 "slurm$(id_of job)"
	scancel -n job
	finish job || true
	await 30 all_reclaimed
}

failed_setups() {
	local id

	sleeper bystander -w A
	id=$(id_of bystander)
	template A 1 eth7
	refuses '^braid: .*eth7' as bin srun --braid -w A -n2 true
	template A 1
	put A /tmp/template 'adress 10.128.0.1/24'
	refuses '^braid: .*/tmp/template.*1.*adress' as bin srun --braid -w A true
	template A 1
	as bin srun -w H true
	refuses "^braid: job $id has the same subnet" as bin srun --braid -w A true
	install -m 600 $image /tmp/private.img
	refuses 'cannot read the image /tmp/private.img: Permission denied' \
		as bin srun --braid-vm=/tmp/private.img -w H true
	refuses 'needs 512 MiB' as bin srun --braid-vm=$image --mem 300 -w H true
	nodes_work
	on A touch /tmp/stop
	finish bystander
	await 30 all_reclaimed
}

daemons_restart() {
	local id

	sleeper survivor -w A
	sleeper orphan -w A
	id=$(id_of survivor)
	on A sh -c 'kill -KILL $(cat /run/slurmd.pid) $1' sh "$(output orphan | awk '/^daemon/ { print $2 }')"
	on A test -e "/sys/class/infiniband/slurm$((id + 1))"
	# The controller must not get to it first, with an epilog.
	kill -STOP "$(</run/slurmctld.pid)"
	start_slurmd A
	await 30 has_devices A rxe0 "slurm$id" || { kill -CONT "$(</run/slurmctld.pid)" && false; }
	kill -CONT "$(</run/slurmctld.pid)"
	on A touch /tmp/stop
	finish survivor
	scancel -n orphan
	finish orphan || true
	await 30 all_reclaimed
}

guests_talk() {
	as daemon srun --braid-vm=$image -w H -n2 sh -ec 'pingpong="ibv_rc_pingpong -d $BRAID_DEVICE -g 1 -c"
		[ $SLURM_PROCID = 1 ] || exec $pingpong
		until $pingpong 10.99.0.1; do sleep 1; done
		braidctl show --json >shown'
	says true jq '.[0] | .keyed and ([.peers[].paths[] | select(.rail | startswith("shm:slurm")).tx_bytes] |
		add > 4000000)' /tmp/daemon/shown
	await 30 all_reclaimed H
}

text_stays_text() {
	local name='/tmp/nbd:a,b,,file=x $(touch made);'\'' .img' said status=0

	ln -s $image "$name"
	said=$(echo input | WORD='a  $b' as bin srun --braid-vm="$name" -w H sh -c \
		'cat; printf "[%s]" "$WORD" "$@"; echo error >&2; exit 7' sh '' '$(touch made) *' --vf 2>/run/errors) ||
		status=$?
	equal "$status $said" $'7 input\n[a  $b][][$(touch made) *][--vf]'
	grep -x error /run/errors
	equal "$(ls /tmp/bin)" ''
}

signals_arrive() {
	local status=0

	submit job daemon --braid-vm=$image -w H sh -c 'trap "echo warned" USR1; trap "exit 9" TERM
		sh -c "trap \"\" USR1 TERM; sleep 1000" & echo waiting; while :; do sleep 1; done'
	printed job waiting
	scancel -s USR1 "$(id_of job).0"
	printed job warned
	scancel -s TERM "$(id_of job).0"
	finish job || status=$?
	equal "$status" 9
}

# holders_of_vfs COUNT: QEMUs on A
holders_of_vfs() {
	equal "$(on A sh -c 'find /proc/[0-9]*/fd -lname "anon_inode:?vfio-device?" 2>/dev/null | wc -l')" "$1"
}

# One VF is left to the host, and one guest goes without. Neither gets far in booting.
guests_cancelled() {
	submit job daemon --braid-vm=$image -w A -n2 -D /tmp sleep 1000
	await 120 holders_of_vfs 1
	says 'slurm[0-9.]+sock' leftovers A
	says '^/dev/vfio/[0-9]' leftovers A
	on A sh -c 'chmod 666 /dev/vfio/[0-9]*'
	await 60 says '^2$' on A pgrep -c qemu-system
	scancel -n job
	finish job || true
	await 60 all_reclaimed
	holders_of_vfs 0
}

after_case() {
	scancel -p all
	await 90 queue_is_empty
	each "A B" on rm -f /tmp/stop
	template A 1
}

# shellcheck disable=SC2034 # The lab reads them. Only the stock kernel has vfio and 9p.
lab_kernel=stock lab_newest=''
guests A B
wire A B 2
adapters A
prepare_cluster
boot --memory 2048 --append 'intel_iommu=on iommu=pt'
prepare_mpi
make_image $image
number A 1
number B 2
template A 1
template B 2
on A braidctl keygen /tmp/key
put B /tmp/key "$(on A cat /tmp/key)"
on B chmod 600 /tmp/key
start_adapter A
on B modprobe rdma_rxe
each "A B" rxe rxe0 eth1
on A sh -ec 'modprobe vfio_iommu_type1 allow_unsafe_interrupts=1; modprobe vfio-pci
	cd /sys/class/net/pf0/device; echo 2 >sriov_numvfs; cd -P virtfn1
	echo vfio-pci >driver_override; echo ${PWD##*/} | tee driver/unbind >/dev/null
	echo ${PWD##*/} >/sys/bus/pci/drivers_probe'
start_cluster

check "two jobs run MPI side by side, each in its own domain" side_by_side
check "libfabric takes the job's device, although a lower one is visible" libfabric
check "a batch job and each of its steps have the device" batch_steps
check "scancel leaves no device" cancelled
check "a failed set-up fails the start, and leaves other jobs and the node alone" failed_setups
check "a node daemon's restart reclaims a dead step's device, and no other" daemons_restart
check "a job's guests run a verbs program over shm" guests_talk
check "a guest gets its arguments, variables and input as they are, and returns its status" text_stays_text
check "signals reach a guest's command, and what it leaves running ends with it" signals_arrive
check "a guest gets a free VF, and scancel leaves no region, VF or process" guests_cancelled
