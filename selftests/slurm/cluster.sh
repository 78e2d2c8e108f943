# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # The lab sets the lab_* variables.
# A Slurm cluster. The guests A and B are nodes. So is the lab itself, as H, since guests
# within guests take minutes to boot. It also runs the controller and the users' commands.

declare -A lab_jobs

# Guests can read this.
site=/cache/lab/slurm

# configure FOLDER ROOT PROCESS-TRACKING CGROUP-SETTING...: ROOT is where Braid is installed
configure() {
	mkdir -p "$1"
	cat >"$1/slurm.conf" <<END
ClusterName=lab
SlurmctldHost=$(hostname -s)(198.18.0.254)
AuthType=auth/none
CredType=cred/none
DebugFlags=NO_CONF_HASH
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
SlurmdLogFile=/run/slurmd.log
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=640
ProctrackType=proctrack/$3
PropagateResourceLimits=NONE
MailProg=/bin/true
MessageTimeout=30
ReturnToService=2
NodeName=A,B,H NodeAddr=${lab_address[A]},${lab_address[B]},198.18.0.254 CPUs=4 RealMemory=4096
PartitionName=all Nodes=ALL Default=YES
END
	printf '%s\n' "${@:4}" >"$1/cgroup.conf"
	echo "required $2/usr/lib/slurm-wlm/braid.so bindir=$2/usr/bin template=/tmp/template subnets=4 vfs=pf0" \
		>"$1/plugstack.conf"
}

# Before `boot`, since guests cache what they read.
prepare_cluster() {
	install_also slurm
	rm -rf $site
	configure $site/guest '' cgroup IgnoreSystemd=yes EnableControllers=yes
	sed -i 's/config_overrides/&,contain_spank/' $site/guest/slurm.conf
	configure $site/lab "$lab_stage" linuxproc CgroupPlugin=disabled
	export SLURM_CONF=$site/lab/slurm.conf
}

# at NODE COMMAND...: as root
at() {
	if [[ $1 == H ]]; then
		"${@:2}"
	else
		on "$1" env SLURM_CONF=$site/guest/slurm.conf "${@:2}"
	fi
}

start_slurmd() {
	at "$1" prlimit --memlock=unlimited slurmd -N "$1"
}

equip_node() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on "$1" sh -ec 'hostname $1; mkdir /run/slurmd; mount -t tmpfs tmpfs /var/tmp
		mount -t cgroup2 cgroup2 /sys/fs/cgroup; mkdir /sys/fs/cgroup/system.slice
		chmod 1777 /dev/shm; modprobe rdma_ucm' sh "$1"
	start_slurmd "$1"
}

nodes_work() {
	equal "$(sinfo -ht idle,mixed,allocated -o %N)" A,B,H
}

start_cluster() {
	ip link set lo up
	mkdir /run/slurm{d,ctld}
	mount -t tmpfs tmpfs /tmp
	slurmctld -D &>"$lab_logs/slurmctld" &
	slurmd -DN H &>"$lab_logs/slurmd" &
	each "A B" equip_node
	await 60 nodes_work
}

# as USER COMMAND...: in a folder of the user's own
as() {
	install -d -o "$1" "/tmp/$1"
	timeout "$time_limit" env -C "/tmp/$1" PATH="$PATH:/cache/lab/bin" HOME=/tmp \
		setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

# submit JOB USER SRUN-ARG...: in the background, as one of the lab's jobs
submit() {
	: >"$(job_log "$1")"
	as "$2" srun -J "$1" "${@:3}" &>>"$(job_log "$1")" &
	# shellcheck disable=SC2034 # The lab reads it.
	lab_jobs[$1]=$!
}

# id_of JOB: wait until it runs
id_of() {
	await 30 says . squeue -hn "$1" -t running
	squeue -hn "$1" -t running -o %i
}

queue_is_empty() {
	equal "$(squeue -h)" ''
}
