# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Guests of one host. A and B share a region, and C has another domain's.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

program scribble /src/selftests/locality/scribble.c
program keeper /src/selftests/locality/keeper.c

function_of() {
	show "$1" '.rails[] | select(.kind == "shm").function'
}

# in_region GUEST [TEXT]: see scribble.c
in_region() {
	on "$1" scribble "/sys/bus/pci/devices/$(function_of "$1")/resource2" "${@:2}"
}

# driver bind|unbind GUEST FUNCTION
driver() {
	put "$2" "/sys/bus/pci/drivers/rdma_braid/$1" "$3"
}

in_mid_stream() {
	local function

	function=$(function_of B)
	via A B shm
	start_traffic A B
	carries A shm:job42
	holds A 'all(.peers[].paths[] | select(.rail == "eth0"); .tx_bytes < 100000)'
	driver unbind B "$function"
	via A B udp
	holds A 'any(.peers[]; .pause_ms > 0)'
	carries A eth0
	driver bind B "$function"
	via A B shm
	carries A shm:job42
	end_traffic
}

two_domains() {
	via A B shm
	via A C udp
	holds A '[.peers[].paths[] | select(.rail == "shm:job42")] | length == 1'
	on A ping -c 1 -p 7365637265742121 "${address[B]}"
	in_region B 'secret!!'
	refuses '' in_region C 'secret!!'
}

containers_in_guests() {
	namespaces A c1 c3
	namespaces B c2
	container A c1 11 --domain job42
	container B c2 12 --domain job42
	container A c3 13
	via c1 c2 shm
	verified c1 c2
	holds c3 '.rails == []'
	batch c3 ip 'link add smuggled type braid' 'link set smuggled netns 1'
	equal "$(on A braidctl show smuggled --json | jq -c '.[].rails')" '[]'
	on A ip link del smuggled
	remove_namespaces A braid1
	remove_namespaces B braid2
}

# rename NAME: as a guest could
rename() {
	printf %s "$1" | dd status=none bs=1 seek=40 conv=notrunc \
		"of=$(find "/proc/$(</run/A.pid)/fd" -lname '*memfd:job42*' -print -quit)"
}

renamed() {
	local function

	function=$(function_of B)
	driver unbind B "$function"
	rename job43
	refuses 'Invalid argument' driver bind B "$function"
	rename job42
	driver bind B "$function"
	via A B shm
}

# Traffic within the domain has no checksum, so only a third party's is checked.
scribbled() {
	local region

	region=/sys/bus/pci/devices/$(function_of B)/resource2
	start_traffic A C
	spawn noise A ping -i 0.01 -s 4000 "${address[B]}"
	spawn scribble B scribble "$region"
	await 60 passes 6
	carries A eth0
	stop scribble KILL >/dev/null || true
	stop noise KILL >/dev/null || true
	end_traffic
	via A B shm
	verified A B
}

passes() {
	(($(output scribble | wc -l) >= $1))
}

daemon_restarts() {
	local daemons

	daemons=$(pgrep -x braid-shmd)
	# shellcheck disable=SC2086 # These are several processes.
	kill -KILL $daemons
	power_off B
	power_on B
	number B 2
	braid B 2
	via A B shm
	via B A shm
	verified A B
}

socket_is_private() {
	equal "$(stat -c '%a %U' /run/braid-home/job42.sock)" "600 root"
	spawn first A braid-shmd one
	await 30 on A test -S /run/braid/one.sock
	refuses 'served already' on A timeout 20 braid-shmd one
	stop first || true
}

guests A B C
switch lan A B C
region job42 A B
region job43 C
# shellcheck disable=SC2034 # The lab reads them.
shmd_wrapper=(/cache/lab/bin/keeper) shmd_options=(--guests 3 --ring 256)
boot --kernel debug
number A 1 && braid A 1
number B 2 && braid B 2
number C 3 && braid C 3

check "a QP leaves shared memory and returns in mid-stream" in_mid_stream
check "another domain neither sees the region nor is reached by it" two_domains
check "containers in two guests share their domain's region, and no other" containers_in_guests
check "a region that has been given another domain's name is refused" renamed
check "one guest fills the region with random bytes" scribbled
check "a guest started after the daemon's restart reaches an earlier one" daemon_restarts
check "the daemon's socket is private, and a domain has one daemon" socket_is_private
