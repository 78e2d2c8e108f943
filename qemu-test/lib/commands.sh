# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Running commands on hosts. A host is a guest, or a namespace inside one.

declare -A lab_address lab_netns lab_jobs

# Seconds after which a command is killed: time_limit=5 on A ...
time_limit=120

fail() {
	echo "$*" >&2
	exit 1
}

# agent_exec HOST INPUT COMMAND...
agent_exec() {
	local host=$1 input=$2

	shift 2
	[[ -v lab_address[$host] ]] || fail "there is no host named $host"
	[[ ! -v lab_trace ]] || echo "+ ${SECONDS}s $host: $*${input:+ <<< ${input//$'\n'/; }}" >&"$lab_trace"
	exec /cache/lab/bin/agent run "${lab_address[$host]}" "$time_limit" \
		"${lab_netns[$host]:-}" "$input" "$@"
}

# on HOST COMMAND...
on() {
	(agent_exec "$1" '' "${@:2}")
}

# batch HOST ip|tc|bridge LINE...: many requests for the price of one process
batch() {
	(agent_exec "$1" "$(printf '%s\n' "${@:3}")" "$2" -batch -)
}

# put HOST FILE TEXT: for /proc and /sys
put() {
	(agent_exec "$1" "$3" dd status=none "of=$2")
}

# each "HOST..." FUNCTION [ARG...]: FUNCTION HOST ARG... for all hosts at once
each() {
	local host pid pids=() status=0

	for host in $1; do
		"$2" "$host" "${@:3}" &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || status=$?
	done
	return "$status"
}

job_log() {
	echo "${lab_logs:?}/$1.job"
}

# spawn JOB HOST COMMAND...: run it in the background
spawn() {
	: >"$(job_log "$1")"
	agent_exec "$2" '' "${@:3}" >>"$(job_log "$1")" 2>&1 &
	lab_jobs[$1]=$!
}

output() {
	cat "$(job_log "$1")"
}

running() {
	kill -0 "${lab_jobs[$1]}" 2>/dev/null
}

# finish JOB: wait for it, print its output and return its status
finish() {
	local status=0

	wait "${lab_jobs[$1]}" 2>/dev/null || status=$?
	unset "lab_jobs[$1]"
	output "$1"
	return "$status"
}

# signal JOB TERM|INT|KILL
signal() {
	kill -s "$2" "${lab_jobs[$1]}" 2>/dev/null || true
}

# stop JOB [SIGNAL]: signal it, then finish it
stop() {
	signal "$1" "${2:-TERM}"
	finish "$1"
}

# await SECONDS COMMAND...: repeat it until it succeeds
await() {
	local seconds=$1 deadline=$((SECONDS + $1)) said

	shift
	until said=$("$@" 2>&1); do
		if ((SECONDS > deadline)); then
			echo "still false after $seconds s: $*${said:+$'\n'$said}" >&2
			return 1
		fi
		sleep 0.1
	done
}

# printed JOB PATTERN: wait until the job has printed a matching line
printed() {
	until grep -qE "$2" "$(job_log "$1")"; do
		running "$1" || grep -qE "$2" "$(job_log "$1")" ||
			fail "$1 ended without printing \"$2\": $(output "$1")"
		sleep 0.05
	done
}
