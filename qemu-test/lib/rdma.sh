# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# RDMA devices, and running a server and its client on them.
#
# Names of RDMA devices are shared by a guest's namespaces, so host number N
# has the device braidN at 10.99.0.N.

declare -A device address

# braid HOST N [OPTION...]: create its device, by default on all its NICs
braid() {
	local host=$1 nic options=("${@:3}")

	device[$host]=braid$2
	address[$host]=10.99.0.$2
	if (($# == 2)); then
		for nic in $(nics "$host"); do
			options+=(--rail "$nic")
		done
	fi
	on "$host" braidctl create "${device[$host]}" --address "${address[$host]}/24" \
		"${options[@]}"
}

# container GUEST NAMESPACE N OPTION...: the guest's administrator creates its device
container() {
	device[$2]=braid$3
	address[$2]=10.99.0.$3
	on "$1" braidctl create "braid$3" --netns "$2" --address "10.99.0.$3/24" "${@:4}"
}

# braid_pair HOST HOST: number their NICs and create their devices
braid_pair() {
	number "$1" 1
	number "$2" 2
	braid "$1" 1
	braid "$2" 2
}

# show HOST [JQ-OPTION...] FILTER: pick from its device's state
show() {
	on "$1" braidctl show "${device[$1]}" --json | jq -r "${@:2:$#-2}" ".[0] | ${*: -1}"
}

# A server waits either on TCP or on rdma_cm. The lab's agent has port 02BC.
listening() {
	on "$1" cat /proc/net/tcp /proc/net/tcp6 |
		awk '$4 == "0A" && $2 !~ /:02BC$/ { found = 1 } END { exit !found }' ||
		on "$1" rdma resource show cm_id | grep LISTEN
}

# serve JOB HOST COMMAND...: spawn the host's only server and wait until it
# listens
serve() {
	spawn "$@"
	until listening "$2" >/dev/null; do
		running "$1" || fail "$1 ended before it listened: $(output "$1")"
		sleep 0.1
	done
}

# start_pair JOB CLIENT SERVER COMMAND...: spawn the jobs JOB and JOB-server, for
# programs that take -d DEVICE and, in the client, the server's address last
start_pair() {
	serve "$1-server" "$3" "${@:4}" -d "${device[$3]}"
	spawn "$1" "$2" "${@:4}" -d "${device[$2]}" "${address[$3]}"
}

# finish_pair JOB: print the client's output; the server's goes to stderr
finish_pair() {
	local status

	finish "$1" || {
		status=$?
		stop "$1-server" KILL >&2 || true
		return "$status"
	}
	finish "$1-server" >&2
}

# pair CLIENT SERVER COMMAND...: run both to the end
pair() {
	start_pair pair "$@"
	finish_pair pair
}
