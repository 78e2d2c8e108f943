# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# A peer dies, or comes back as someone else at the same address.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

revive() {
	power_on B
	shape B 20mbit
	number B 2
	braid B 2
}

crash() {
	carries A
	power_off B
	stop traffic-server KILL || true
}

death() {
	start_traffic A B stream -t 16
	crash
	traffic_fails 'transport retry counter exceeded'
	eventually A 'all(.peers[]; .qps == 0)'
	revive
	all_rails_work A B
}

# The old QP is still retrying when the peer is back and has QPs again.
quick_restart() {
	start_traffic A B stream -t 19
	crash
	revive
	reaches B A
	verified A B 2
	traffic_fails 'transport retry counter exceeded'
}

recreated_while_idle() {
	connects A B
	on B braidctl delete braid2
	braid B 2
	all_rails_work A B
}

after_case() {
	alive B || revive
}

guests A B
wire A B 2
boot
each "A B" shape 20mbit
braid_pair A B

soaking check "a dead peer fails its QPs, and is found again when it boots" death
check "a restarted peer is not taken for its former self" quick_restart
check "a device made anew takes over its old address" recreated_while_idle
