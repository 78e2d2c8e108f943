# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# A VF goes and comes back fifty times under the checker, with a udp rail standing by.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh
# shellcheck source=selftests/locality/setup.sh
. /src/selftests/locality/setup.sh

# Makes the VF's RDMA device once it has a carrier, which takes igbvf up to two seconds.
# Prints the milliseconds until data is fetched again.
comeback() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on A bash -ec 'counter=/sys/class/infiniband/braid1/ports/1/hw_counters/rx_fetched_bytes
		while (($(</sys/class/net/vf0/carrier) == 0)); do sleep 0.05; done
		before=$(<$counter) start=$EPOCHREALTIME
		rdma link add $1 type rxe netdev vf0
		while read -r bytes <$counter && ((bytes == before)); do sleep 0.05; done
		echo $(((${EPOCHREALTIME/./} - ${start/./}) / 1000))' bash "$1"
}

# stall JOB: in ms
stall() {
	output "$1" | awk '/^longest stall/ { print $3 }'
}

start_mix() {
	time_limit=900 start_pair "$1" A B checker mix -s 65536 "${@:2}"
	printed "$1" '^running'
}

program checker /src/selftests/checker/*.[ch] -libverbs
guests A B
vf_guests --cpus 2
await 30 on A ping -c 1 -W 1 "${address[B]}"

start_mix calm -D 10
finish_pair calm &>/dev/null
standby=$(show A '[.peers[].paths[] | select(.rail == "eth0").tx_bytes] | add')
total=$(show A '[.peers[].paths[].tx_bytes] | add')

start_mix replug
for ((turn = 1; turn <= 50; turn++)); do
	vfs A
	vfs A 10.5.0.1/24
	sample comeback comeback "rxe$turn"
done
signal replug TERM
finish_pair replug &>/dev/null || fail "$(output replug)"

heading "sriov_numvfs goes to 0 and back 50 times, under the checker"
row "Longest stall, without an error" "$(stall replug)" ms '<=' 200
row "Longest stall in 10 s with the VF left alone" "$(stall calm)" ms
row "The standby's share of the bytes in that time" "100 * $standby / $total" %
row "From its RDMA device's creation to use of the VF, median" "$(median comeback)" ms
row "The same, at worst" "$(greatest comeback)" ms '<=' 2000
