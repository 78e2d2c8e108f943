# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the scenarios share. A scenario is a lab script; its arguments are the
# text that picks cases and whether to soak.

declare -A device address lab_jobs
only=${1:-} soak=${2:-}
seed=1 stretch=1
if [[ $soak ]]; then
	seed=$RANDOM stretch=20
	# shellcheck disable=SC2034 # The lab reads it.
	time_limit=1200
fi

program checker /src/selftests/checker/*.[ch] -libverbs

# A scenario redefines this to undo whatever a case, passed or failed, leaves.
after_case() {
	:
}

kill_jobs() {
	local job

	for job in "${!lab_jobs[@]}"; do
		echo "--- $job was left over, and had printed:"
		stop "$job" KILL | tail -n 8 || true
	done
}

# attempt LOG COMMAND...: in a shell of its own, which ends at the first
# failure. The caller must not be a condition, where bash would carry on.
attempt() {
	(
		set -e
		# shellcheck disable=SC2034 # The lab lists its commands there.
		exec {lab_trace}>&2
		trap kill_jobs EXIT
		"${@:2}"
	) &>>"$1" &
	outcome=0
	wait $! || outcome=$?
}

# run_logged DESCRIPTION COMMAND...: sets log and outcome
run_logged() {
	local status

	log=${lab_logs:?}/${1//[^[:alnum:]]/-}.log
	attempt "$log" "${@:2}"
	status=$outcome
	attempt "$log.after" after_case
	((outcome == 0)) || { echo "--- clearing up failed:" && cat "$log.after"; } >>"$log"
	kernels_quiet >>"$log" || outcome=1
	outcome=$((status || outcome))
}

verdict() {
	if ((outcome)); then
		echo "not ok - $1"
		uniq "$log" | tail -n 90 | sed 's/^/#   /'
		echo "#   (all of it: $log)"
	else
		echo "ok - $1"
	fi
}

# check DESCRIPTION COMMAND...: one case
check() {
	[[ $1 == *"$only"* ]] || return 0
	run_logged "$@"
	verdict "$1"
}

# check_all DESCRIPTION COMMAND...: the same, for a command that prints "ok - "
# and "not ok - " lines. Each is reported as a case, and there must be some.
check_all() {
	[[ $1 == *"$only"* ]] || return 0
	run_logged "$@"
	awk -v group="$1" '/^(not )?ok - / && !seen[$0]++ {
		sub(/ - /, " - " group ": "); print; found = 1
	} END { exit !found }' "$log" || outcome=1
	((outcome == 0)) || verdict "$1"
}

# soaking COMMAND...: for a case that is slow, and whose subject others touch
soaking() {
	[[ ! $soak ]] || "$@"
}

equal() {
	[[ $1 == "$2" ]] || fail "expected \"$2\", got \"$1\""
}

# says PATTERN COMMAND...: it succeeds, and prints a matching line
says() {
	local said

	said=$("${@:2}") || fail "failed: ${*:2}"$'\n'"$said"
	grep -qE -- "$1" <<<"$said" || fail "nothing matches \"$1\" in: $said"
}

# refuses PATTERN COMMAND...: it fails of its own accord, and prints a match
refuses() {
	local said status=0

	said=$("${@:2}" 2>&1) || status=$?
	((status > 0 && status < 124)) || fail "status $status from ${*:2}: $said"
	grep -qiE -- "$1" <<<"$said" || fail "nothing matches \"$1\" in: $said"
}

# holds HOST JQ-CONDITION: of its device, now
holds() {
	local state

	state=$(show "$1" -c .) || return
	[[ $(jq "$2" <<<"$state") == true ]] && return
	echo "false on $1: $2"$'\n'"$state" >&2
	return 1
}

# eventually HOST JQ-CONDITION
eventually() {
	await 30 holds "$@"
}

# path_is HOST RAIL REMOTE JQ-CONDITION: wait for it to hold of that path
path_is() {
	eventually "$1" "any(.peers[].paths[]; .rail == \"$2\" and .remote == \"$3\" and ($4))"
}

# rail_is HOST RAIL JQ-CONDITION
rail_is() {
	eventually "$1" "any(.rails[]; .name == \"$2\" and ($3))"
}

# jq for the bytes that peers have acknowledged on a rail
delivered() {
	echo "([.peers[].paths[] | select(.rail == \"$1\").tx_bytes] | add // 0)"
}

# carries HOST [RAIL...]: wait until each, by default all, has delivered more
# than probes and ACKs could account for
carries() {
	local rail state condition=true rails=("${@:2}")

	((${#rails[@]})) || mapfile -t rails < <(nics "$1")
	state=$(show "$1" -c .)
	for rail in "${rails[@]}"; do
		condition+=" and $(delivered "$rail") > $(jq "$(delivered "$rail") + 200000" <<<"$state")"
	done
	eventually "$1" "$condition"
}

# via HOST PEER KIND: wait until that kind of rail carries what it sends the peer
via() {
	eventually "$1" "any(.peers[]; any(.addresses[]; . == \"${address[$2]}\") and .via == \"$3\")"
}

# reaches HOST PEER: wait until IP gets through
reaches() {
	await 30 on "$1" ping -c 1 -W 1 "${address[$2]}"
}

# connects CLIENT SERVER [ADDRESS]: through rdma_cm, with data checked
connects() {
	local options=(-a "${3:-${address[$2]}}" -C 3 -S 10000 -V)

	serve rping "$2" rping -s "${options[@]}"
	on "$1" rping -c "${options[@]}"
	finish rping
}

# checker_command MODE: set the array "checker". Emulated guests stall, the
# debug kernel for seconds, and tests are not about time: so QPs are patient.
checker_command() {
	checker=(checker "$1" -S "$seed" -w 60 -t 17)
	[[ ${lab_kernel:?} != debug && $lab_kernel != races ]] || checker+=(-t 19)
}

# start_traffic CLIENT SERVER [mix|stream [OPTION...]]: as the job "traffic"
start_traffic() {
	checker_command "${3:-mix}"
	start_pair traffic "$1" "$2" "${checker[@]}" -s 131072 "${@:4}"
	printed traffic '^running'
}

# end_traffic: it must have seen no error
end_traffic() {
	signal traffic TERM
	finish_pair traffic
}

# traffic_fails PATTERN: the stream ends in this status, and the rest is flushed
traffic_fails() {
	local status=0

	finish traffic || status=$?
	equal "$status" 1
	says "$1" output traffic
	says 'the rest were flushed$' output traffic
}

# verified CLIENT SERVER [SECONDS [OPTION...]]: the checker's mix finds no fault
verified() {
	checker_command mix
	pair "$1" "$2" "${checker[@]}" -D $((${3:-1} * stretch)) -s 131072 "${@:4}"
}

# all_rails_work HOST PEER: both ways, under the checker
all_rails_work() {
	reaches "$1" "$2"
	start_traffic "$1" "$2"
	each "$1 $2" carries
	end_traffic
	connects "$1" "$2"
}

# counter HOST NAME: from ethtool -S
counter() {
	on "$1" ethtool -S "${device[$1]}" |
		awk -v name="$2:" '$1 == name { print $2; found = 1 } END { exit !found }'
}

# has_devices GUEST [NAME...]: exactly these RDMA devices
has_devices() {
	equal "$(on "$1" sh -c '[ ! -d /sys/class/infiniband ] || ls /sys/class/infiniband' |
		xargs)" "${*:2}"
}

# Deleting a namespace takes its devices too, but only some time later. A closed TCP socket
# whose peer has gone first would keep its namespace for two minutes.
remove_namespaces() {
	on "$1" sh -ec 'ip -all netns exec sh -c "echo 1 >/proc/sys/net/ipv4/tcp_orphan_retries"
		ip -all netns delete' >/dev/null
	await 30 has_devices "$@"
}
