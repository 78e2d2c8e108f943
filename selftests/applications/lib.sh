# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the scenarios that run applications between the guests A and B share.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/applications/setup.sh
. /src/selftests/applications/setup.sh

# received HOST BYTES: its device has had more than so many in its life
received() {
	local total

	total=$(counter "$1" rx_bytes) || return
	((total > $2)) || { echo "$1 has received $total bytes, not over $2" >&2 && false; }
}

# moves HOST BYTES COMMAND...: it brings the host so many, which a program that
# fell back on another transport would not
moves() {
	local before

	before=$(counter "$1" rx_bytes)
	"${@:3}"
	received "$1" $((before + $2))
}

# cut_rail KIND NIC
cut_rail() {
	echo "$1 $2" >/run/broken
	failure "$1" begin A B "$2"
}

restore_rail() {
	local kind nic

	[[ -e /run/broken ]] || return 0
	read -r kind nic </run/broken
	rm /run/broken
	failure "$kind" end A B "$nic"
}

# outlives_cuts JOB: while each of four rails fails in its own way and returns.
# The job must keep sending from A until /tmp/stop appears there.
outlives_cuts() {
	local kinds=(drop-both no-carrier drop-sent link-down) turns=4 turn nic others before

	[[ ! $soak ]] || turns=16
	before=$(counter B rx_bytes)
	until received B $((before + 500000)) 2>/dev/null; do
		running "$1" || fail "$1 ended early: $(output "$1")"
		sleep 0.2
	done
	for ((turn = 0; turn < turns; turn++)); do
		nic=eth$((turn % 4))
		mapfile -t others < <(nics A | grep -vx "$nic")
		cut_rail "${kinds[(turn + turn / 4) % 4]}" "$nic"
		path_is A "$nic" "10.1.${nic#eth}.2" '.state == "down"'
		carries A "${others[@]}"
		restore_rail
		carries A "$nic"
	done
	running "$1" || fail "$1 ended early: $(output "$1")"
	on A touch /tmp/stop
	finish "$1"
}
