# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# 10,000 connections through rdma_cm: their time and memory, and what is left.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

# shellcheck disable=SC2034 # The lab reads it.
time_limit=900

# kernel_memory HOST: in KiB, all that is neither free, nor a program's own, nor
# cached. Free pages on the CPUs' lists are missing from MemFree.
kernel_memory() {
	on "$1" cat /proc/meminfo /proc/zoneinfo | awk '
		$1 == "MemTotal:" { used += $2 }
		$1 ~ /^(MemFree|AnonPages|Cached|Buffers):$/ { used -= $2 }
		$1 == "count:" { used -= 4 * $2 }
		END { print used }'
}

both_kernels() {
	echo $(($(kernel_memory A) + $(kernel_memory B)))
}

# The RDMA core's count of objects, and Braid's of connected QPs
objects() {
	local host total=0 count

	for host in A B; do
		count=$(on $host rdma -j resource show | jq '[.[] | .pd, .cq, .qp, .cm_id, .mr, .ctx] | add')
		total=$((total + count + $(show $host '[.peers[].qps] | add // 0')))
	done
	echo "$total"
}

all_gone() {
	(($(objects) == idle_objects))
}

# hold braid|rxe ADDRESS COUNT
hold() {
	local name="$1 $3" before job

	before=$(both_kernels)
	spawn server B connections server "$2" "$3"
	printed server '^listening'
	spawn client A connections client "$2" "$3"
	for job in client server; do
		printed $job '^holding'
		printed $job "^device $1"
	done
	sample "$name memory" calc "($(both_kernels) - $before) / 2 / $3"
	sample "$name time" sed -n 's/^connected //p' "$(job_log client)"
	[[ $1 != braid ]] || (($(show B '[.peers[].qps] | add') == $3)) ||
		fail "Braid does not count $3 QPs"
	for job in client server; do
		stop $job >/dev/null || fail "the $job failed: $(output $job)"
	done
	await 60 all_gone || true
	sample left calc "$(objects) - $idle_objects"
	# What is freed after a grace period must not count for the next run.
	sleep 2
}

program connections /src/selftests/connections/connections.c -lrdmacm -libverbs
guests A B
wire A B 2
boot --memory 1536
braid_pair A B
await 30 on A ping -c 1 -W 1 "${address[B]}"
each "A B" rxe rxe0 eth0
each "A B" io_priority normal
idle_objects=$(objects)

for _ in "${rounds[@]}"; do
	hold rxe 10.1.0.2 1000
	hold braid "${address[B]}" 1000
done
hold braid "${address[B]}" 10000

heading "Connections through rdma_cm, 32 at a time, queues of 4"
row "Time for 1,000, rxe" "$(median "rxe 1000 time")" s
row "Time for 1,000, Braid" "$(median "braid 1000 time")" s
row "Time for 10,000, Braid" "$(median "braid 10000 time")" s
row "Time for each of 10,000 against each of 1,000" \
	"$(median "braid 10000 time") / 10 / $(median "braid 1000 time")" times '<=' 1.5
row "Kernel memory for each of 1,000, rxe" "$(median "rxe 1000 memory")" KiB
row "Kernel memory for each of 10,000, Braid" "$(median "braid 10000 memory")" KiB
row "Kernel memory for each, Braid against rxe" \
	"$(median "braid 10000 memory") / $(median "rxe 1000 memory")" times '<=' 1
row "Objects left afterwards" "$(greatest left)" '' '<=' 0
