# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Watching a device, finding out why it fails, and firewalls.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/networks.sh
. /src/selftests/networks.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

two_rails() {
	namespaces A h1 h2
	wire h1 h2 2
	braid_pair h1 h2
	reaches h1 h2
}

# filter HOST HOOK RULE: instead of any earlier one
filter() {
	on "$1" nft "flush ruleset; table inet t { chain c { type filter hook $2 priority 0; $3; }; }"
}

explains() {
	refuses "$1" on h1 braidctl ping braid1 10.99.0.2
}

each_path() {
	two_rails
	await 30 says '^2 of 2 paths' on h1 braidctl ping braid1 10.99.0.2
	filter h2 input 'iifname eth1 udp dport 297 drop'
	explains '^eth1 to 10.1.1.2: .* a firewall drops UDP port 297'
	explains '^1 of 2 paths'
	filter h2 input 'iifname eth1 meta length > 1400 drop'
	await 30 explains '^eth1 to 10.1.1.2: an MTU black hole'
}

no_peer() {
	by_default_routes
	explains 'at 10.2.0.2, refuses: .*braidctl peer add'
	filter h1 output 'udp dport 297 @th,64,8 set 2'
	explains 'refuses: .*another version'
	filter h1 output 'udp dport 297 drop'
	explains "this host's firewall drops"
	filter h1 output accept
	on h2 braidctl delete braid2
	explains '^eth0 to 10.2.0.2: no Braid there'
	filter h2 input drop
	explains 'answers nothing'
	refuses 'Name its host' on h1 braidctl ping braid1 10.98.0.2
	refuses 'own address' on h1 braidctl ping braid1 10.99.0.1
}

listens() {
	on "$1" cat /proc/net/netlink | awk '$2 == 16 && $4 != "00000000" { found = 1 } END { exit !found }'
}

events() {
	two_rails
	spawn text h1 braidctl monitor braid1
	spawn json A braidctl monitor --json
	await 30 listens h1
	await 30 listens A
	on h1 ip link set eth1 down
	printed text 'Z braid1 rail-down rail eth1: the interface is set down$'
	printed text ' path-down peer .* rail eth1 remote 10.1.1.2: '
	on h1 ip link set eth1 up
	printed text ' rail-up rail eth1$'
	printed text ' path-up peer .* rail eth1 remote 10.1.1.2$'
	on h2 braidctl delete braid2
	printed text ' address-lost address 10.99.0.2 peer '
	braid h2 2
	printed text ' address-found address 10.99.0.2 peer '
	printed json '"braid2".*"rail-added"'
	stop text || true
	stop json || true
	refuses '' grep braid2 <(output text)
	output json | jq -se 'any(.[]; .event == "rail-down" and .reason == "admin-down" and .time)'
}

rates() {
	two_rails
	each "h1 h2" shape 5mbit
	start_traffic h1 h2 stream
	await 30 says '^  eth1 +up +[1-9][0-9.]* Mb/s .* 1 of 1$' on h1 braidctl top --count 1
	await 30 says '^  10.99.0.2 +udp +[1-9][0-9.]* Mb/s .* 2 of 2$' on h1 braidctl top braid1 --count 1
	end_traffic
	says 'tx_bytes [1-9]' on h1 rdma statistic show link braid1/1
}

tracepoints() {
	local trace

	two_rails
	on A mount -t tracefs tracefs /sys/kernel/tracing
	put A /sys/kernel/tracing/events/braid/enable 1
	connects h1 h2
	on h1 braidctl rail del braid1 eth1
	put A /sys/kernel/tracing/events/braid/enable 0
	trace=$(on A cat /sys/kernel/tracing/trace)
	says "braid_transmit: braid1 peer=$(show h2 .id) path=0-0 .* window=[1-9]" echo "$trace"
	says "braid_receive: braid2 peer=$(show h1 .id) rail=0 bytes=[1-9]" echo "$trace"
	says 'braid_complete: braid1 qp=[0-9]+ opcode=128 bytes=16 status=0' echo "$trace"
	says 'braid_change: braid1 .* rail=eth1' echo "$trace"
}

# deny_by_default HOST [RULE]
deny_by_default() {
	local chain="policy drop; ct state established,related accept; ct state invalid drop
		icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept; ${2:-}
		"

	on "$1" nft "flush ruleset; table inet t {
		chain i { type filter hook input priority 0; iifname ${device[$1]} accept; $chain }
		chain o { type filter hook output priority 0; oifname ${device[$1]} accept; $chain }
	}"
}

passes_all() {
	each "h1 h2" shape 10mbit
	all_rails_work h1 h2
	on A caster -n 50 -e 50 -f braid1 braid2 | all_got 50 1
	equal "$(counter h1 tx_group_casts)" 50
}

firewall() {
	two_rails
	each "h1 h2" deny_by_default
	unreachable h1 h2
	each "h1 h2" deny_by_default 'include "/usr/share/braid/braid.nft"'
	passes_all
}

# Its default zone lets in nothing but SSH and DHCP.
firewalld() {
	two_rails
	on A sh -ec 'mkdir -p /run/dbus; mount -t tmpfs tmpfs /var/log; mount -t tmpfs tmpfs /var/lib
		mkdir /var/lib/dbus; dbus-uuidgen --ensure'
	time_limit=600 spawn bus A dbus-daemon --system --nofork --nopidfile --print-address
	printed bus unix:
	time_limit=600 spawn daemon h2 firewalld --nofork --nopid
	await 120 on h2 firewall-cmd --state
	unreachable h1 h2
	on h2 firewall-cmd --add-service=braid
	on h2 firewall-cmd --zone=trusted --add-interface=braid2
	passes_all
	stop daemon || true
	stop bus || true
}

# completes WORD...: the last is being typed
completes() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	on h1 bash -c '. /usr/share/bash-completion/completions/braidctl
		COMP_WORDS=(braidctl "$@") COMP_CWORD=$#; _braidctl; echo "${COMPREPLY[*]}"' bash "$@"
}

completion() {
	namespaces A h1
	braid h1 1
	equal "$(completes p)" 'peer pause ping'
	equal "$(completes show '')" braid1
	equal "$(completes create x --k)" --key-file
	# shellcheck disable=SC2016 # It is the name.
	on h1 ip link add 'x$(id)' type dummy
	# shellcheck disable=SC2016 # As it must be typed.
	equal "$(completes rail add braid1 x)" 'x\$\(id\)'
}

after_case() {
	remove_namespaces A
}

needs_stock_kernel # For nftables and tracing.
guests A
boot --cpus 2

check "ping tries each path, and names a firewall and a black hole" each_path
check "ping says why there is no peer" no_peer
check "monitor tells of rails, paths and addresses" events
check "top has the rates of each rail and peer" rates
check "tracepoints show packets, completions and changes" tracepoints
check "the shipped rules suffice under a firewall that denies by default" firewall
check "firewalld's service does too" firewalld
check "bash completes commands, options and names, and quotes those" completion
