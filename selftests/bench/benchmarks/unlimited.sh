# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One rail with no rate limit, where the CPU is the bottleneck.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

devices=(rxe siw braid)

rails 1
rivals siw rxe
for _ in "${rounds[@]}"; do
	# Here the server sleeps, and every device is faster left alone.
	each "A B" io_priority normal
	for kind in "${devices[@]}"; do
		sample "$kind bandwidth" bandwidth "$kind" write -D 3 -f 1
		sample "$kind rate" perftest "$kind" 5 ib_write_bw -s 64 -n 10000 -N
	done
	each "A B" on ethtool -K eth0 tx-udp-segmentation on
	sample offloaded bandwidth braid write -D 3 -f 1
	each "A B" on ethtool -K eth0 tx-udp-segmentation off
	each "A B" io_priority high
	for kind in "${devices[@]}"; do
		sample "$kind latency" perftest "$kind" 5 ib_send_lat -s 8 -n 500
	done
done

heading "One unlimited rail, MTU 1500"
for kind in "${devices[@]}"; do
	row "64 KiB WRITE, $kind" "$(median "$kind bandwidth")" Mb/s
done
row "64 KiB WRITE, braid with the NIC's UDP segmentation on" "$(median offloaded)" Mb/s
rxe=$(median "rxe bandwidth") siw=$(median "siw bandwidth")
row "64 KiB WRITE, braid against the better of rxe and siw" \
	"$(median "braid bandwidth") / ($rxe > $siw ? $rxe : $siw)" times '>=' 2
for kind in "${devices[@]}"; do
	row "64 B WRITE, $kind" "1000 * $(median "$kind rate")" k/s
done
for kind in "${devices[@]}"; do
	row "8 B SEND latency, $kind" "$(median "$kind latency")" us
done
