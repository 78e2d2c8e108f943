# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # The runner and the other files set the lab_* variables.
# The machines that guests run on: their regions, and migration between them.
#
# There are two, "home" and "away". They differ only in having a /run/braid each.
# A guest's taps on both are plugged into the same links.

declare -A lab_region lab_adapter

# region DOMAIN GUEST...: give them that domain's shared memory; before `boot`
region() {
	local guest

	for guest in "${@:2}"; do
		lab_region[$guest]=$1
	done
}

machine_of() {
	cat "/run/$1.machine" 2>/dev/null || echo home
}

# socket_of GUEST root|monitor|qmp
socket_of() {
	echo "/run/$1.$(machine_of "$1").$2"
}

# tap_of GUEST NIC
tap_of() {
	[[ $(machine_of "$1") == home ]] && echo "$1-$2" || echo "$1-$2-2"
}

# on_machine home|away COMMAND...: replace this shell with it
on_machine() {
	mkdir -p /run/braid "/run/braid-$1"
	# shellcheck disable=SC2016 # The inner shell expands these.
	exec unshare --mount sh -ec 'mount --bind "/run/braid-$1" /run/braid; shift; exec "$@"' sh "$@"
}

exec_on_machine() {
	on_machine "$(machine_of "$1")" "${@:2}"
}

# region_options GUEST: add to run_qemu's
region_options() {
	local name=braid-${lab_region[$1]:-}

	[[ -v lab_region[$1] ]] || return 0
	options+=(-device 'pcie-root-port,id=slot1,chassis=2,pref64-reserve=256M')
	[[ $incoming ]] || options+=(-chardev "socket,id=$name,path=/run/braid/${lab_region[$1]}.sock"
		-device "ivshmem-doorbell,id=$name,chardev=$name,bus=slot1")
}

# A script may set what braid-shmd runs under, and its options.
shmd_wrapper=() shmd_options=()

serve_regions() {
	local domain machine

	for domain in $(printf '%s\n' "${lab_region[@]}" | sort -u); do
		for machine in home away; do
			(on_machine $machine "${shmd_wrapper[@]}" "$lab_root/usr/bin/braid-shmd" "$domain" \
				"${shmd_options[@]}" &>>"$lab_logs/shmd" &)
			await 10 test -S "/run/braid-$machine/$domain.sock"
		done
	done
}

second_taps() {
	local nic bridge

	for nic in $(nics "$1") mgmt ${lab_adapter[$1]:+pf0}; do
		[[ ! $(ip -j link show | jq ".[] | select(.ifname == \"$1-$nic-2\")") ]] || continue
		bridge=$(ip -j link show "$1-$nic" | jq -r '.[0].master')
		fabric "$1" ip "$(new_port "$1" "$nic-2" "$bridge")"
	done
}

# migrate GUEST [URI]: to the other machine, with braid-migrate. A URI at which
# nothing waits makes it fail.
migrate() {
	local guest=$1 from to source destination pid status=0 options=()

	from=$(machine_of "$guest") source=$(socket_of "$guest" qmp)
	[[ $from == home ]] && to=away || to=home
	[[ ! -v lab_adapter[$guest] ]] || options=(--device "$(adapter_json "$guest")")
	second_taps "$guest"
	echo "$to" >"/run/$guest.machine"
	destination=$(socket_of "$guest" qmp)
	pid=$(start_qemu "$guest" unix:/run/migration)
	await 10 test -S "$destination"
	"$lab_root/usr/bin/braid-migrate" "$source" "$destination" "${2:-unix:/run/migration}" \
		"${options[@]}" || status=$?
	if ((status)); then
		echo "$from" >"/run/$guest.machine"
		kill -KILL "$pid"
		await 10 test ! -e "/proc/$pid"
		return "$status"
	fi
	power_off "$guest"
	echo "$pid" >"/run/$guest.pid"
	io_priority "$guest" high
}

# region_driver GUEST bind|unbind: give its region to the module or take it away, if need be
region_driver() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on "$1" sh -ec 'function=$(grep -lx 0x1110 /sys/bus/pci/devices/*/device | cut -d/ -f6)
		cd /sys/bus/pci/drivers/rdma_braid
		[ -e $function ] && done=bind || done=unbind
		[ $1 = $done ] || echo $function >$1' sh "$2"
}
