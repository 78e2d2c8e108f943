# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The checker over a rail that places large messages late and out of order.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

# joined [RAIL]: two devices on the mock rail, and perhaps on a wire too
joined() {
	namespaces A h1 h2
	if (($#)); then
		wire h1 h2
		number h1 1
		number h2 2
	fi
	braid h1 1 --rail mock0 ${1:+--rail "$1"}
	braid h2 2 --rail mock0 ${1:+--rail "$1"}
	reaches h1 h2
}

fetched() {
	(($(counter h1 rx_fetched_bytes) > 0 && $(counter h2 rx_fetched_bytes) > 0))
}

# mix FAIL-EVERY [RAIL]
mix() {
	put A /sys/module/braid_mock/parameters/fail_every "$1"
	joined "${@:2}"
	verified h1 h2 4 -q 2 -s 1048576
	fetched || fail "nothing travelled by reference"
}

cases() {
	joined
	checker_command cases
	pair h1 h2 "${checker[@]}" -w 20 -o deregistered
	fetched || fail "nothing travelled by reference"
}

rail_deleted() {
	joined eth0
	start_traffic h1 h2
	await 30 fetched
	on h2 braidctl rail del braid2 mock0
	each "h1 h2" carries eth0
	end_traffic
}

grouped() {
	joined
	on A caster -n 50 -e 50 -f braid1 braid2 | all_got 50 1
	equal "$(counter h1 tx_group_casts) $(counter h1 tx_group_copies)" "50 0"
}

after_case() {
	put A /sys/module/braid_mock/parameters/fail_every 0
	remove_namespaces A
}

guests A
boot --kernel debug --cpus 2
on A modprobe braid_mock

check "order holds when placement is late" mix 0
soaking check "failed fetches are made good" mix 5
soaking check "references mix with a udp rail's bytes" mix 7 eth0
check_all "with fetches in flight" cases
check "its groups carry each message, which is taken once" grouped
check "the rail is deleted with fetches in flight" rail_deleted
