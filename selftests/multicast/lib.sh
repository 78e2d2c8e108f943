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

# slowest_member GROUP COUNT SOURCE MEMBER...: in Mb/s, of namespaces in A. Losses count against it.
slowest_member() {
	# shellcheck disable=SC2046 # These are several names.
	on A caster -g "$1" -n "$2" -f "${device[$3]}" $(devices_of "${@:4}") |
		awk -v sent="$2" '$2 == "got" { print $9 * $3 / sent }' | sort -g | sed -n 1p
}

# link_goodput CLIENT SERVER MBPS: in Mb/s, of about four seconds of WRITEs at that rate
link_goodput() {
	pair "$1" "$2" ib_write_bw -F -x 1 -s 65536 -t 32 -Q 1 -N -n $(($3 * 8)) 2>/dev/null |
		awk '$1 == 65536 { print $4 * 8.388608 }'
}
