# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Fabrics in ibsim, under OpenSM. The switch at (X, Y) is named sX.Y, and its
# hosts hX.Y, hX.Y.1 and so on.

declare -A lab_jobs cables last_port
# shellcheck disable=SC2034 # These are the join states that the cases use.
full=1 non_member=2 send_only=4 send_only_full=8

# ibsim's library makes a sysfs of its own in the working folder.
fabric=/run/fabric
umad2sim=$(echo /usr/lib/*/umad2sim/libumad2sim.so)

program member /src/selftests/opensm/member.c -libumad
program audit /src/selftests/opensm/audit*.[ch] -libmad
quietly make -C /src O=/cache/build opensm

# shuffle ARRAY: by $RANDOM, unless "orderly" is set
shuffle() {
	local -n items=$1
	local i j item

	for ((i = ${#items[@]} - 1; i > 0 && !${orderly:-0}; i--)); do
		j=$((RANDOM % (i + 1)))
		item=${items[i]} items[i]=${items[j]} items[j]=$item
	done
}

# Sets "port" to one that is free. Orderly switches use the same one for each way.
take_port() {
	port=$2
	[[ $1 == s* ]] || return 0
	[[ ${orderly:-} ]] || port=$((RANDOM % last_port[$1] + 1))
	while [[ -v cables[$1,$port] ]]; do
		port=$((port % last_port[$1] + 1))
	done
}

# cable NODE NODE [PORT PORT]
cable() {
	local port near

	take_port "$1" "${3:-1}"
	near=$port cables[$1,$port]=''
	take_port "$2" "${4:-1}"
	cables[$1,$near]="\"$2\"[$port]" cables[$2,$port]="\"$1\"[$near]"
}

# mesh COLUMNS ROWS [HOSTS-PER-SWITCH [PORTS]]: plan it, and set "hosts"
mesh() {
	local x y i host

	RANDOM=${seed:?} hosts=() cables=() last_port=()
	for ((y = 0; y < $2; y++)); do
		for ((x = 0; x < $1; x++)); do
			last_port[s$x.$y]=${4:-6}
			((x == 0)) || cable "s$((x - 1)).$y" "s$x.$y" 1 2
			((y == 0)) || cable "s$x.$((y - 1))" "s$x.$y" 3 4
		done
	done
	mapfile -t switches < <(printf '%s\n' "${!last_port[@]}" | sort -t . -k 2n -k 1.2n)
	for x in "${switches[@]}"; do
		for ((i = 0; i < ${3:-1}; i++)); do
			host=h${x#s}
			((i == 0)) || host+=.$i
			hosts+=("$host") last_port[$host]=1
			cable "$host" "$x" 1 5
		done
	done
}

# ibsim numbers GUIDs in the order of the file.
describe_fabric() {
	local node port nodes=("${switches[@]}" "${hosts[@]}")

	shuffle nodes
	for node in "${nodes[@]}"; do
		[[ $node == s* ]] && printf Switch || printf Hca
		echo " ${last_port[$node]} \"$node\""
		for ((port = 1; port <= last_port[$node]; port++)); do
			[[ ! -v cables[$node,$port] ]] || echo "[$port] ${cables[$node,$port]}"
		done
		echo
	done
}

# start_fabric [IBSIM-OPTION...]
start_fabric() {
	rm -rf "$fabric"
	mkdir "$fabric"
	cd "$fabric" || return
	describe_fabric >net
	: >members
	mkfifo console
	: >"$(job_log ibsim)"
	stdbuf -oL ibsim -s "$@" net <>console &>>"$(job_log ibsim)" &
	lab_jobs[ibsim]=$!
	await 10 grep -q '@sim:ctl' /proc/net/unix
}

stop_fabric() {
	local job

	for job in "${!lab_jobs[@]}"; do
		stop "$job" KILL >/dev/null || true
	done
}

# recable Unlink|ReLink NODE NODE
recable() {
	local port

	for ((port = 1; port <= last_port[$2]; port++)); do
		[[ ${cables[$2,$port]:-} != \""$3"\"* ]] || echo "$1 \"$2\"[$port]" >console
	done
}

# at HOST COMMAND...
at() {
	timeout 60 env SIM_HOST="$1" LD_PRELOAD="$umad2sim" "${@:2}"
}

# start_opensm [SETTING...]: on the host "manager", by default h0.0. It makes no
# periodic sweeps, which would hide a change that the engine had missed.
start_opensm() {
	printf '%s\n' 'event_plugin_name braid-xy' 'routing_engine braid-xy' 'force_log_flush TRUE' \
		"dump_files_dir $fabric" 'log_file stdout' 'sweep_interval 0' "$@" >opensm.conf
	: >"$(job_log opensm)"
	env SIM_HOST="${manager:-h0.0}" LD_PRELOAD="$umad2sim" LD_LIBRARY_PATH=/cache/build/opensm \
		OSM_CACHE_DIR="$fabric" opensm -F opensm.conf &>>"$(job_log opensm)" &
	lab_jobs[opensm]=$!
	logs 'SUBNET UP'
}

# logs PATTERN: wait for OpenSM to do so
logs() {
	await 30 grep -qE "$1" "$(job_log opensm)"
}

# mgid_from HOST NUMBER: of the group that only this host sends to
mgid_from() {
	local lid

	lid=$(at "$1" ibstat | awk '/Base lid/ { print $3 }')
	printf 'ff12:b41d:ffff:%x::%x\n' "$lid" "$2"
}

# join HOST [MGID JOIN-STATE]...: the SA's answers are kept for the audit
join() {
	at "$1" /cache/lab/bin/member join "${@:2}" | sed "s/^/$1 /" >>members
}

# The answer to a leave has no MLID.
leave() {
	at "$1" /cache/lab/bin/member leave "${@:2}" >answers
	awk -v host="$1" 'FILENAME == "members" { mlid[$2] = $3; next }
		{ print host, $1, mlid[$1], $3 }' members answers >left
	cat left >>members
}

audit() {
	at "${hosts[0]}" /cache/lab/bin/audit members "$@"
}

# settles PROPERTY...: OpenSM answers a join before it has written the tables
settles() {
	await 10 audit "$@"
}
