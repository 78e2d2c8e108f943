# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The checker on spoilt links, on the debug kernel with two CPUs a guest.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

declare -A lab_address
loss='loss 5%' duplication='duplicate 10%' corruption='corrupt 5%'
reordering='delay 4ms 4ms'

spoil_all() {
	local nic

	for nic in $(nics "$1"); do
		# shellcheck disable=SC2086 # These are several words.
		spoil "$1" "$nic" $2
	done
}

unspoil_all() {
	local nic

	for nic in $(nics "$1"); do
		on "$1" test ! -d "/sys/class/net/$nic-in" || unspoil "$1" "$nic"
	done
}

checksum_errors() {
	on B cat /proc/net/snmp | awk '$1 == "Udp:" && $2 ~ /^[0-9]/ { print $8 }'
}

losses() {
	show A '[.peers[].paths[].lost_packets] | add // 0'
}

# rises COUNTER COMMAND...: proof that the fault was felt
rises() {
	local before

	before=$("$1")
	"${@:2}"
	(($("$1") > before)) || fail "$1 stayed at $before"
}

steady() {
	sleep 0.2
}

flapping() {
	local kinds=(drop-both drop-sent drop-received drop-large link-down) kind nic

	kind=${kinds[RANDOM % ${#kinds[@]}]} nic=eth$((RANDOM % 3))
	failure "$kind" begin A B $nic
	sleep 0.3
	failure "$kind" end A B $nic
}

# For 200 ms in every 900, all that one side sends is lost: so the other's
# requests are executed and their replies vanish.
replies_lost() {
	local hosts=(A B) host nic

	host=${hosts[RANDOM % 2]}
	for nic in $(nics "$host"); do
		block "$host" "$nic"
	done
	sleep 0.2
	for nic in $(nics "$host"); do
		unblock "$host" "$nic"
	done
	sleep 0.7
}

flapping_and_replies_lost() {
	flapping
	replies_lost
}

# under NETEM-OPTIONS DISTURBANCE SECONDS [CHECKER-OPTION...]
under() {
	RANDOM=$seed
	[[ ! $1 ]] || each "A B" spoil_all "$1"
	# The ends agree on rounds over TCP, which should not wait out the faults.
	address[B]=${lab_address[B]}
	start_traffic A B mix -D $(($3 * stretch)) "${@:4}"
	while running traffic; do
		"$2"
	done
	finish_pair traffic
	says 'no fault in .* [1-9][0-9]* atomics' output traffic
}

after_case() {
	each "A B" unspoil_all
}

guests A B
wire A B 3
boot --kernel debug --cpus 2
each "A B" unbatch
each "A B" shape 10mbit
braid_pair A B

soaking check "loss" rises losses under "$loss" steady 4 -q 2
soaking check "duplication" under "$duplication" steady 4
soaking check "reordering" under "$reordering" steady 4 -q 2
check "corruption" rises checksum_errors under "$corruption" steady 4
soaking check "flapping rails" rises losses under '' flapping 6 -q 2
check "bursts in which only replies are lost" rises losses under '' replies_lost 6 -s 4096 -q 4
check "all at once" rises losses under "$loss $duplication $corruption $reordering" \
	flapping_and_replies_lost 12 -s 1048576 -q 2
