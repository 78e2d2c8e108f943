# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The configuration file.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

plain='device braid1
address 10.99.0.1/24
key-file /tmp/a key
domain job42
rail eth0 dscp 26
rail eth1 gateway 10.1.1.254 standby
peer 10.99.0.0/24 via 10.2.0.0/24'

apply() {
	put A /tmp/conf "$1"
	on A braidctl apply /tmp/conf
}

as_written() {
	holds A '.keyed and .domain == "job42" and .addresses[1:] == ["10.99.0.1"] and
		.rules == [{ prefix: "10.99.0.0/24", via: "10.2.0.0/24" }] and
		[.rails[] | [.name, .dscp, .gateway, .standby]] ==
		[["local", null, null, false], ["eth0", 26, null, false], ["eth1", null, "10.1.1.254", true]]'
}

reads() {
	apply "$1"
	as_written
}

as_template() {
	put A /tmp/conf "$plain"$'\naddress fd00:0:0:ffff::1/64\npeer 10.98.0.0/24 via 10.3.0.0/24'
	refuses 'first option' on A braidctl create braid1 --subnet 1 --like /tmp/conf
	refuses 'not 16777215 subnets' on A braidctl create braid1 --like /tmp/conf --subnet 16777215
	refuses 'one device' on A braidctl create braid1 --like /dev/null
	has_devices A
	on A braidctl create braid1 --like /tmp/conf --subnet 258 --address 10.200.0.7/22
	holds A '.keyed and (.rails | length) == 3 and
		(.addresses[1:] | sort) == ["10.100.2.1", "10.204.8.7", "fd00:0:1:101::1"] and
		([.rules[] | .prefix + " " + .via] | sort) ==
		["10.100.2.0/24 10.2.0.0/24", "10.98.0.0/24 10.3.0.0/24"]'
}

only_adds() {
	local index

	reads "$plain"
	index=$(on A cat /sys/class/net/braid1/ifindex)
	reads "$plain"
	reads ''
	reads "$(grep -v '^rail\|^peer\|^address' <<<"$plain")"
	refuses 'eth0 of braid1 keeps its settings' apply "${plain/26/27}"
	refuses 'keeps its domain' apply "${plain/job42/job43}"
	refuses 'keeps its key' apply "$(grep -v ^key <<<"$plain")"
	refuses 'has another key' apply "${plain/a key/other}"
	as_written
	apply "$plain"$'\naddress fd99::1/64\ndevice braid2\nmesh 2 , 1'
	eventually A 'any(.addresses[]; . == "fd99::1")'
	equal "$(on A braidctl show braid2 --json | jq -c '.[0].mesh | [.x, .y]')" '[2,1]'
	equal "$(on A cat /sys/class/net/braid1/ifindex)" "$index"
}

late_rail() {
	put A /tmp/conf $'device braid1\nrail late0 standby\nrail eth0'
	spawn apply A braidctl apply /tmp/conf --await-rails
	printed apply 'late0 of braid1 has not appeared'
	rail_is A eth0 true
	on A ip link add late0 type dummy
	finish apply
	rail_is A late0 .standby
}

# A mistake in the last line keeps back the device before it.
mistake() {
	refuses "^braidctl: /tmp/conf:11: .*$2" apply $'device braid2\r\n\r\n# '$'\n'"$plain"$'\n'"$1"
	has_devices A
}

no_text() {
	refuses 'conf:1: address must follow' apply 'address 10.99.0.1/24'
	on A sh -c 'printf "d\0e\0v\0" >/tmp/conf'
	refuses 'not plain text' on A braidctl apply /tmp/conf
	refuses 'cannot read /etc/braid/braid.conf' on A braidctl apply
}

after_case() {
	# shellcheck disable=SC2016 # The guest's shell expands it.
	on A sh -ec 'for name in $(ls /sys/class/infiniband); do braidctl delete $name; done'
}

declare -A device=([A]=braid1)
guests A
wire A A
boot
number A 1
on A modprobe rdma_braid
on A braidctl keygen '/tmp/a key'
on A braidctl keygen /tmp/other

check "a file makes its device" reads "$plain"
check "the same with a byte order mark and CRLF" reads $'\xef\xbb\xbf'"${plain//$'\n'/$'\r\n'}"$'\r'
check "the same with CR alone" reads $'# x\r'"${plain//$'\n'/$'\r'}"
check "the same with comments, blank lines and any spacing" \
	reads "$(sed '/key-file/!s/ / \t /g; s/^/\n# rail x\n \t/; s/$/  # y /' <<<"$plain")"
check "applying again adds, and neither removes nor changes" only_adds
check "a device is made like a file's, some subnets further" as_template
check "a rail that appears late is added" late_rail
check "what is no configuration is refused" no_text
while IFS='|' read -r line pattern; do
	check "refused with its line: $line" mistake "$line" "$pattern"
done <<'END'
adress 10.99.0.2/24|'adress' is none of
address|needs a value
address 10.99.0.2|prefix length
address 10.99.0.2/24 10.99.0.3/24|unexpected word
device braid1|twice
rail eth0|twice
rail eth2 fast|no setting 'fast'
rail eth2 dscp 64|from 0 to 63
standby|line of its rail
peer 10.98.0.0/24 10.2.0.0/24|expected 'via
domain job43|one domain
mesh 1 2,3|X is a number
netns c1|none of
cgroup /sys/fs/cgroup|none of
like /tmp/conf|none of
subnet 1|none of
END
