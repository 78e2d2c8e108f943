# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Debian's own programs, unchanged, between two guests.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

# A program that fell back on something else would leave the counters still.
over_braid() {
	local total='([.peers[].paths[] | .tx_bytes + .rx_bytes] | add // 0)' before

	before=$(show A "$total")
	"$@"
	holds A "$total > $before + 1000"
}

cm_example() {
	serve server B "$1"
	says 'return status 0' on A "$1" -s "${address[B]}"
	finish server
}

multicast() {
	spawn member B stdbuf -oL mckey -m 239.1.2.3 -b "${address[B]}" -C 20
	printed member 'joined'
	says 'return status 0' on A mckey -m 239.1.2.3 -b "${address[A]}" -C 20 -s
	finish member
}

pingpong() {
	says '^100 iters in' pair A B "$@" -n 100 -c
}

# The result's row starts with the size and the count.
perftest() {
	says '^ *[0-9]+\s+100\s' pair A B "$@" -F -n 100
}

gids() {
	local port=/sys/class/infiniband/braid1/ports/1

	says '^fe80:' on A cat $port/gids/0
	says ':ffff:0a63:0001$' on A cat $port/gids/1
	says 'RoCE v2' on A cat $port/gid_attrs/types/1
	says 'PORT_ACTIVE' on A ibv_devinfo -d braid1
	says 'active_mtu:\s+4096' on A ibv_devinfo -d braid1
	says 'braid1/1 state ACTIVE .*netdev braid1' on A rdma link show
}

# plain_ip ADDRESS SOCAT-ADDRESS
plain_ip() {
	local file=/usr/bin/bash

	await 30 on A ping -c 1 -W 1 "$1"
	on A ping -c 2 -i 0.2 -s 4000 -M 'do' "$1"
	on A ping -c 2 -i 0.2 -s 20000 "$1"
	serve server B socat -u TCP6-LISTEN:5000,reuseaddr,ipv6only=0 EXEC:sha256sum
	on A socat -u "OPEN:$file" "TCP:$2:5000"
	finish server
	says "^$(sha256sum <$file)" output server
}

link_local() {
	local ip

	ip=$(on B ip -j -6 address show braid2 scope link | jq -r '[.[].addr_info[].local // empty][0]')
	await 30 on A ping -c 1 -W 1 "$ip%braid1"
	serve rping B rping -s -a "$ip%braid2" -C 3 -V
	on A rping -c -a "$ip%braid1" -C 3 -V
	finish rping
}

names_the_limit() {
	refuses "create QP" on A ibv_rc_pingpong -d braid1 -g 1 -r 40000
	says 'asked for a max_recv_wr of 40000; the limit is 32768' on A dmesg
}

statistics() {
	local before after

	before=$(on A ethtool -S braid1)
	verified A B
	after=$(on A ethtool -S braid1)
	[[ $before != "$after" ]] || fail "no counter moved: $after"
	equal "$(counter A rx_fetched_bytes)" 0
}

shows_paths() {
	start_traffic A B stream
	path_is A eth0 10.1.0.2 '.state == "up" and .tx_bps > 0 and .rtt_us > 0 and
		.window > 0 and .tx_packets > 0 and .packet_size > 1000 and has("lost_packets")'
	path_is B eth1 10.1.1.1 '.rx_bps > 0 and .rx_bytes > 0'
	holds A '.peers | length == 1 and .[0].qps == 1 and any(.[0].addresses[]; . == "10.99.0.2")'
	equal "$(show A '.peers[0].id')" "$(show B .id)"
	says 'eth1.*10\.1\.1\.2' on A braidctl show
	end_traffic
}

guests A B
wire A B 2
boot
each "A B" shape 50mbit
braid_pair A B

check "the device is usable as soon as it is made" connects A B
check "the port is active, with GIDs 0 and 1" gids
check "ucmatose" over_braid cm_example ucmatose
check "udaddy" over_braid cm_example udaddy
check "mckey" over_braid multicast
for gid in 0 1; do
	check "ibv_rc_pingpong on GID $gid" over_braid pingpong ibv_rc_pingpong -g $gid
	check "ibv_ud_pingpong on GID $gid" over_braid pingpong ibv_ud_pingpong -g $gid
	check "ib_write_bw on GID $gid" over_braid perftest ib_write_bw -x $gid -s 4096
done
check "ibv_rc_pingpong with events" over_braid pingpong ibv_rc_pingpong -g 1 -e
for tool in ib_{write,read,send,atomic}_{bw,lat}; do
	size=()
	[[ $tool == *atomic* || $tool == *lat ]] || size=(-s 16384)
	check "$tool" over_braid perftest "$tool" "${size[@]}"
	check "$tool with rdma_cm" over_braid perftest "$tool" "${size[@]}" -R
done
check "ib_write_bw both ways on four QPs" over_braid says '^ *4096\s' \
	pair A B ib_write_bw -F -n 100 -s 4096 -b -q 4
check "ib_send_lat over UD" over_braid perftest ib_send_lat -c UD
check "the netdev carries IPv4" plain_ip 10.99.0.2 10.99.0.2
on A ip address add fd99::1/64 dev braid1 nodad
on B ip address add fd99::2/64 dev braid2 nodad
check "the netdev carries IPv6" plain_ip fd99::2 '[fd99::2]'
check "rping over IPv6" over_braid connects A B fd99::2
check "rping over the link-local address" link_local
check "a request beyond a limit is refused, and the log names it" names_the_limit
check "ethtool -S counts traffic" statistics
check "show gives each path's state, rate, RTT and loss" shows_paths
