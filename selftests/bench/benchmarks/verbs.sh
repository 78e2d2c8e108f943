# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Each verb on one unlimited rail, where the CPU is the bottleneck.

# shellcheck source=selftests/bench/versus.sh
. /src/selftests/bench/versus.sh

verbs=(write read send)

# stream COLUMN FACTOR VERB BYTES OPTION...: for a second, unless a count or a time is given
stream() {
	local length=(-D 1 -f 0)

	[[ $* != *" -"[nD]" "* ]] || length=()
	calc "$2 * $(perftest "$kind" "$1" "ib_$3_bw" -s "$4" -N "${length[@]}" "${@:5}")"
}

megabits() {
	stream 4 8.388608 "$@"
}

thousands() {
	stream 5 1000 "$@"
}

# latency VERB BYTES OPTION...
latency() {
	perftest "$kind" 5 "ib_$1_lat" -s "$2" -n $(($2 < 4096 ? 1000 : 100)) "${@:3}"
}

# perftest keeps the ibv_wr_* functions for adapters that it knows.
pingpong() {
	pair A B ibv_rc_pingpong -g 1 -s 8 -n 1000 "$@" 2>/dev/null | awk '/usec.iter/ { print $(NF - 1) / 2 }'
}

# cost BYTES UNIT: the CPU time of both ends for UNIT bytes of SENDs, in us. qperf sleeps for events.
# Each run has its own server, which does not always outlive a test on rxe.
cost() {
	serve qperf B qperf
	on A qperf "${address[B]}" -cm1 -t 1 -to 30 -m "$1" -uu -vv rc_bw | tee "${lab_logs:?}/qperf" |
		awk -v unit="$2" '$1 ~ /^(send|recv)_cost$/ { sum += $3 } END { print sum * unit / 1e12 }' || true
	stop qperf >/dev/null || true
}

udp() {
	spawn udp B flood
	printed udp '^ready'
	on A flood 10.1.0.2 $((mtu - 28))
	finish udp >/dev/null
	output udp | tail -n 1
}

set_mtu() {
	mtu=$1
	each "A B" batch ip "link set eth"{0..2}" mtu $mtu"
	each "A B" io_priority normal
	for _ in "${rounds[@]}"; do
		sample "tcp $mtu" tcp_to 10.1.0.2
		sample "udp $mtu" udp
	done
	limit=$({ median "tcp $mtu" && median "udp $mtu"; } | sort -g | tail -n 1)
	heading "Bandwidth on one unlimited rail, MTU $mtu, against the better of rxe and siw"
	echo "  The limit: TCP $(figure "tcp $mtu"), UDP with offloads $(figure "udp $mtu") Mb/s"
}

# bulk TEXT VERB BYTES OPTION...: with jumbo frames, nine tenths of the limit is enough
bulk() {
	local text="$1, MTU $mtu" target=4 best

	picked "$text" || return 0
	in_turn attempt "$text" megabits "${@:2}"
	best=$(best_rival "$text" Mb/s)
	((mtu == 1500)) || target=$(calc "int(90 * $limit / ${best:-1}) / 100")
	((mtu == 1500)) || target=$(calc "$target < 2 ? $target : 2")
	compare "$text" Mb/s "$target" "$(calc "int(100 * $(median "braid $text") / $limit)")% of the limit"
}

each_verb() {
	local verb

	for verb in "${verbs[@]}"; do
		bulk "${verb^^} 4 KiB" "$verb" 4096
		bulk "${verb^^} 64 KiB" "$verb" 65536 -t 32 -Q 1
	done
}

# drawn LEAST MOST: a number between those powers of two, with each magnitude as likely
drawn() {
	local power=$(($1 + SRANDOM % ($2 - $1)))

	echo $(((1 << power) + SRANDOM % (1 << power)))
}

program flood /src/selftests/bench/flood.c
contenders --memory 1024

set_mtu 1500
each_verb
bulk "WRITE 1 MiB" write 1048576 -t 4 -Q 1 -n 12
verb=${verbs[SRANDOM % 3]} size=$(drawn 12 18) depth=$(drawn 4 7)
bulk "Drawn: ${verb^^} $size B, $depth deep" "$verb" "$size" -t "$depth" -Q 1
cell "WRITE 64 KiB both ways" Mb/s 1 megabits write 65536 -t 32 -Q 1 -b
cell "WRITE 64 KiB on 1,000 QPs" Mb/s 1 megabits write 65536 -q 1000 -t 1 -Q 1 -D 4
if [[ -v samples["braid WRITE 64 KiB, MTU 1500"] && -v samples["braid WRITE 64 KiB on 1,000 QPs"] ]]; then
	row "Braid's 1,000 QPs, of its one" \
		"100 * $(median "braid WRITE 64 KiB on 1,000 QPs") / $(median "braid WRITE 64 KiB, MTU 1500")" % '>=' 80
fi

heading "Message rate on that rail"
for verb in "${verbs[@]}"; do
	cell "${verb^^} 64 B" k/s 4 thousands "$verb" 64
done
cell "WRITE 1 B" k/s 1 thousands write 1
verb=${verbs[SRANDOM % 3]} size=$(drawn 0 12) depth=$(drawn 0 8)
cell "Drawn: ${verb^^} $size B, $depth deep" k/s 1 thousands "$verb" "$size" -t "$depth" -Q 1
kinds="rxe braid" cell "Fetch-and-add" k/s 1 thousands atomic 8
kinds="rxe braid" cell "UD SEND 1 KiB" k/s 1 thousands send 1024 -c UD

heading "CPU time of both ends, with completions by events"
# qperf cannot make its QP on siw.
kinds="rxe braid" cell "CPU for each MB of 64 KiB SENDs" us 1 cost 65536 1000000
kinds="rxe braid" cell "CPU for each 64 B SEND" us 1 cost 64 64

heading "Median latency on that rail"
each "A B" io_priority high
cell "SEND latency, 8 B" us 1 latency send 8
if [[ -v samples["rxe SEND latency, 8 B"] ]]; then
	row "The same against rxe" \
		"$(median "rxe SEND latency, 8 B") / $(median "braid SEND latency, 8 B")" times '>=' 2
fi
cell "WRITE latency, 8 B" us 1 latency write 8
cell "READ latency, 8 B" us 1 latency read 8
cell "SEND latency, 64 KiB" us 1 latency send 65536
cell "SEND latency by events, 8 B" us 1 latency send 8 -e
kinds="rxe braid" cell "Mean SEND latency through ibv_wr_send(), 8 B" us 1 pingpong -N

set_mtu 9000
each_verb
rival_limit=90 bulk "WRITE 64 MiB" write $((64 << 20)) -t 2 -Q 1 -n 5
