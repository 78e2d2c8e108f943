# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Sending to groups, for scenarios and benchmarks alike.

program caster /src/selftests/multicast/caster.c -libverbs

# devices_of HOST...
devices_of() {
	local host

	for host; do
		echo "${device[$host]:?}"
	done
}

# all_got COUNT LISTENERS: in caster's output on stdin, so many got each of COUNT once
all_got() {
	local said

	said=$(sed -n '/^finished/,$p')
	[[ $(grep -c " got $1 twice 0 wrong 0 " <<<"$said") == "$2" ]] ||
		fail "not $2 listeners with $1 each: $said"
}
