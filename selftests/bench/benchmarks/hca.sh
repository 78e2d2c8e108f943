# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Rails that are lower RDMA devices, against one such device alone.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

# large DEVICE VERB MBPS: about three seconds of 1 MiB messages at that rate
large() {
	calc "$(perftest "$1" 4 "ib_$2_bw" -s 1048576 -t 4 -Q 1 -N -n $(($3 * 3 / 8))) * 8.388608"
}

# The share of all that the devices have received which Braid did not copy
uncopied() {
	each "A B" ethtool_of | awk '{ sum[$1] += $2 } END {
		print 100 * sum["rx_fetched_bytes:"] / (sum["rx_fetched_bytes:"] + sum["rx_bytes:"])
	}'
}

given_up() {
	each "A B" ethtool_of | awk '$1 == "rx_failed_fetches:" { sum += $2 } END { print sum }'
}

ethtool_of() {
	on "$1" ethtool -S "${device[$1]}"
}

add_rail() {
	on "$1" braidctl rail add "${device[$1]}" "$2"
}

del_rail() {
	on "$1" braidctl rail del "${device[$1]}" "$2"
}

guests A B
wire A B 2
boot
number A 1
number B 2
each "A B" rxe rxe0 eth0
each "A B" rxe rxe1 eth1
braid A 1 --rail rxe0/1
braid B 2 --rail rxe0/1
await 30 on A ping -c 1 -W 1 "${address[B]}"

# With a high one, two limited rails of rxe are bound by the guests' CPUs, not by their links.
each "A B" io_priority normal
for _ in "${rounds[@]}"; do
	for verb in write read; do
		sample "rxe $verb" large rxe $verb 80
		sample "braid $verb" large braid $verb 80
	done
done
sample uncopied uncopied

each "A B" shape 20mbit
each "A B" add_rail rxe1/1
# The rails' paces have to be measured anew, here and below.
large braid write 40 >/dev/null
large braid read 40 >/dev/null
sample "given up before" given_up
for _ in "${rounds[@]}"; do
	sample "rxe limited" large rxe write 20
	for verb in write read; do
		sample "two $verb" large braid $verb 40
	done
done
sample "given up" given_up
each "A B" shape 5mbit 0ms eth1
large braid write 40 >/dev/null
for _ in "${rounds[@]}"; do
	sample unequal large braid write 25
done
each "A B" shape 20mbit
each "A B" del_rail rxe1/1
each "A B" add_rail eth1
sample mixed large braid write 40

heading "One hca rail over rxe, unlimited, 1 MiB messages"
for verb in write read; do
	row "${verb^^}, rxe alone" "$(median "rxe $verb")" Mb/s
	row "${verb^^}, Braid" "$(median "braid $verb")" Mb/s
	row "${verb^^}, Braid against rxe" \
		"100 * $(median "braid $verb") / $(median "rxe $verb")" % '>=' 85
done
row "Bytes that Braid did not copy" "$(median uncopied)" % '>=' 95

heading "Rails of 20 Mb/s, one QP, 1 MiB messages, against rxe on one"
alone=$(median "rxe limited")
row "rxe alone" "$alone" Mb/s
for verb in write read; do
	row "${verb^^}, two hca rails" "$(median "two $verb") / $alone" times '>=' 1.8
done
row "Fetches given up in those runs" "$(median "given up") - $(median "given up before")" '' '<=' 0
row "WRITE, hca rails of 20 and 5 Mb/s" "$(median unequal) / $alone" times '>=' 1.15
row "WRITE, an hca rail and a udp rail (one run)" "$(median mixed) / $alone" times '>=' 1.8
