# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The cluster key.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/networks.sh
. /src/selftests/networks.sh

ours=(--key-file /tmp/ours) theirs=(--key-file /tmp/theirs)

members_only() {
	on_one_switch h1 h2 h3 h4
	braid h1 1 "${ours[@]}" --rail eth0
	braid h2 2 "${ours[@]}" --rail eth0
	braid h3 3 "${theirs[@]}" --rail eth0
	braid h4 4 --rail eth0
	reaches h1 h2
	connects h1 h2
	verified h1 h2
	refuses 'another cluster key' on h3 braidctl ping braid3 10.99.0.1
	refuses 'another cluster key' on h4 braidctl ping braid4 10.99.0.1
	refuses 'another cluster key' on h1 braidctl ping braid1 10.99.0.4
	holds h1 '.keyed and (.peers | length == 1)'
	each "h3 h4" holds '.peers == []'
}

# With the same key, the newcomer would get the address.
silent_holder() {
	on_one_switch h1 h2 h3
	braid h1 1 "${ours[@]}" --rail eth0
	braid h2 2 "${ours[@]}" --rail eth0
	reaches h1 h2
	on h2 ip link set eth0 down
	on h3 braidctl create braid3 --address 10.99.0.2/24 --rail eth0
	unreachable h1 h2
	holds h1 "[.peers[].id] == [\"$(show h2 .id)\"] and .conflicts == []"
	equal "$(counter h1 address_takeovers)" 0
}

# captured FILTER OPTION...
captured() {
	on A tcpdump -Z root -nr /tmp/capture "${@:2}" "ip and udp dst port 297 and $1" 2>/dev/null
}

# h3 has no key, and keeps repeating a DESCRIBE or ASK of h2's former life.
repeated_greeting() {
	on_one_switch h1 h2 h3
	spawn capture h1 tcpdump -Z root --immediate-mode -c 1 -Ui eth0 -w /tmp/capture \
		'src 10.1.0.2 and udp dst port 297 and udp[9] = 0 and (udp[40] = 4 or udp[40] = 5)'
	printed capture listening
	braid h1 1 "${ours[@]}" --rail eth0
	braid h2 2 "${ours[@]}" --rail eth0
	reaches h1 h2
	finish capture
	# The payload follows the headers of the file, the record, Ethernet, IP and UDP.
	spawn parrot h3 python3 -uSc 'import socket, time
greeting = open("/tmp/capture", "rb").read()[24 + 16 + 14 + 20 + 8:]
out = socket.socket(type=socket.SOCK_DGRAM)
out.bind(("", 297))
print("repeating")
while out.sendto(greeting, ("10.1.0.1", 297)): time.sleep(0.03)'
	printed parrot repeating
	on h2 ip link set eth0 down
	on h2 braidctl delete braid2
	on h2 ip link set eth0 up
	braid h2 2 "${ours[@]}" --rail eth0
	reaches h1 h2
	stop parrot || true
}

# tokens_shown yes|no OPTION...: whether greetings have the token that data carries
tokens_shown() {
	local token

	on_one_switch h1 h2
	spawn capture h1 tcpdump -Z root --immediate-mode -Ui eth0 -w /tmp/capture
	printed capture listening
	braid h1 1 "${@:2}" --rail eth0
	braid h2 2 "${@:2}" --rail eth0
	reaches h1 h2
	stop capture
	token=$(captured 'udp[9] != 0' -c 1 -x | awk '$1 == "0x0020:" { print $8 $9 }')
	equal "$([[ $(captured "udp[9] = 0 and udp[24:4] = 0x$token") ]] && echo yes || echo no)" "$1"
}

cables() {
	namespaces A h1 h2 h3
	wire h1 h2
	wire h2 h3
	number h1 1
	addresses h2 10.1.0.2/24 10.2.0.2/24
	addresses h3 10.2.0.3/24
	braid h1 1 "${ours[@]}" --mesh 0,0 --rail eth0
	braid h2 2 "${ours[@]}" --mesh 1,0 --rail eth0 --rail eth1
	braid h3 3 "${theirs[@]}" --mesh 2,0 --rail eth0
	reaches h1 h2
	unreachable h2 h3
	holds h2 '.mesh.columns == 2 and any(.rails[]; .name == "eth1" and .neighbour == null)'
}

key_files() {
	local key

	key=$(on A cat /tmp/ours)
	refuses 'File exists' on A braidctl keygen /tmp/ours
	equal "$(on A stat -c %a /tmp/ours) $(on A cat /tmp/ours)" "600 $key"
	on A install -m 644 /tmp/ours /tmp/key
	refuses 'any user can read' on A braidctl create braid1 --key-file /tmp/key
	on A chmod 600 /tmp/key
	for key in "${key:1}" "${key}0" "x${key:1}"; do
		put A /tmp/key "$key"
		refuses 'holds no key' on A braidctl create braid1 --key-file /tmp/key
	done
	has_devices A
}

retyped() {
	on A sh -c 'umask 077; tr a-f A-F </tmp/ours | sed "s/......../ &\r\n/g" >/tmp/retyped'
	on_one_switch h1 h2
	braid h1 1 "${ours[@]}" --rail eth0
	braid h2 2 --key-file /tmp/retyped --rail eth0
	reaches h1 h2
}

after_case() {
	remove_namespaces A
}

guests A
boot --kernel debug --cpus 2
on A braidctl keygen /tmp/ours
on A braidctl keygen /tmp/theirs

check "only devices with the same key meet, and ping says so" members_only
check "a stranger cannot claim the address of a silent member" silent_holder
check "a repeated greeting does not keep a dead member's address" repeated_greeting
check "without a key, greetings show the tokens" tokens_shown yes
check "with one, they do not" tokens_shown no "${ours[@]}"
check "a cable to a host with another key leads nowhere" cables
check "bad and public key files are refused, and none is overwritten" key_files
check "a key reads the same in capitals, with spaces and CRLF" retyped
