# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Two containers of one domain in a guest with two CPUs.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

# between CLIENT SERVER COLUMN PROGRAM OPTION...
between() {
	local log=${lab_logs:?}/perftest

	pair "$1" "$2" "${@:4}" -F -x 1 >"$log" 2>"$log-server" || fail "$(cat "$log"*)"
	awk -v column="$3" '$1 ~ /^[0-9]+$/ && NF >= 5 { print $column }' "$log"
}

# Each prints MiB/s.
braid_bandwidth() {
	between c1 c2 4 ib_send_bw -s "$1" -n $(((400 << 20) / $1)) -N
}

ucx_bandwidth() {
	on A env UCX_TLS=sm,self mpirun --allow-run-as-root --mca pml ob1 --mca btl self,sm -np 2 \
		--map-by :oversubscribe ucx_perftest -t tag_bw -s "$1" -n $(((400 << 20) / $1)) -w 20 -f |
		awk 'END { print $6 }'
}

# The guest's CPU time in five idle seconds, in percent of one CPU, as QEMU's threads had it
idle_load() {
	local stat before

	stat=/proc/$(</run/A.pid)/task
	before=$(cat "$stat"/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }')
	sleep 5
	cat "$stat"/*/schedstat | awk -v before="$before" '{ sum += $1 } END { print (sum - before) / 5e7 }'
}

guests A B
wire A B
region job42 A B
boot --cpus 2
number A 1
sample "idle without" idle_load
rxe A rxe0 eth0
# shellcheck disable=SC2034 # `pair` reads them.
device[A]=rxe0 address[A]=10.1.0.1
namespaces A c1 c2
container A c1 1 --domain job42
container A c2 2 --domain job42
braid B 3 --domain job42
await 30 on c1 ping -c 1 -W 1 "${address[c2]}"

for _ in "${rounds[@]}"; do
	for size in 65536 1048576; do
		sample "ucx $size" ucx_bandwidth $size
		sample "braid $size" braid_bandwidth $size
	done
	sample "rxe latency" between A A 5 ib_send_lat -s 8 -n 5000
	sample "braid latency" between c1 c2 5 ib_send_lat -s 8 -n 5000
done
sleep 3
sample "idle with" idle_load

heading "Two containers in one guest"
for size in 65536 1048576; do
	row "$((size >> 10)) KiB, UCX's shared memory" "$(median "ucx $size") * 8.388608" Mb/s
	row "$((size >> 10)) KiB SEND, Braid" "$(median "braid $size") * 8.388608" Mb/s
	row "$((size >> 10)) KiB, Braid against UCX" \
		"$(median "braid $size") / $(median "ucx $size")" times '>=' 1
done
row "8 B SEND latency, rxe's loopback" "$(median "rxe latency")" us
row "8 B SEND latency, Braid" "$(median "braid latency")" us
row "Latency, rxe against Braid" "$(median "rxe latency") / $(median "braid latency")" times '>=' 8
row "An idle guest's CPU use without Braid" "$(median "idle without")" %
row "With two devices that have local and shm peers" "$(median "idle with")" %
