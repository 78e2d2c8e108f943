# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One QP shares the receiver's link with one TCP CUBIC flow from another host.

# shellcheck source=selftests/bench/fabric.sh
. /src/selftests/bench/fabric.sh

rate=20 depths=(200 32)

# start_tcp SECONDS: iperf3 leaves its first two seconds out of its figure, and
# this returns as they end.
start_tcp() {
	serve tcp-server B iperf3 --server --one-off
	spawn tcp s1 iperf3 --client 10.1.0.2 --congestion cubic --omit 2 --time "$1" \
		--format k --forceflush
	printed tcp omitted
	sleep 1
}

# end_tcp SAMPLE
end_tcp() {
	finish_pair tcp &>"${lab_logs:?}/tcp" || fail "$(tail "$lab_logs/tcp")"
	sample "$1" tcp_rate
}

tcp_rate() {
	output tcp | awk '$NF == "receiver" { print $(NF - 2) / 1000 }'
}

# share_rows TEXT SAMPLE ALONE
share_rows() {
	local share

	share="100 * $(median "$2") / $(greatest "$3")"
	row "$1" "$share" % '>=' 25
	row "$1" "$share" % '<=' 75
}

network A B s1
limit_host B $rate
flow_alone braid start_flow A B
start_tcp 4
end_tcp tcp

start_flow A B
for _ in "${rounds[@]}"; do
	for depth in "${depths[@]}"; do
		queue=$depth limit_host B $rate
		start_tcp 5
		watch_flows 5
		sample "braid $depth" total_rate
		end_tcp "tcp $depth"
	done
done
end_flows

heading "One QP and one TCP CUBIC flow on a link of $rate Mb/s, each against itself alone"
reference_rows braid $rate
row "TCP alone" "$(median tcp)" Mb/s
for depth in "${depths[@]}"; do
	share_rows "Queue of $depth packets: Braid" "braid $depth" braid
	share_rows "Queue of $depth packets: TCP" "tcp $depth" tcp
done
