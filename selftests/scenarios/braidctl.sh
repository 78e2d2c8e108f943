# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# braidctl's requests, good and bad, and the plain tools beneath it.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

everything() {
	on A braidctl show --json | jq -c 'map({ name, id, addresses, rules, rails: [.rails[] | { name, gateway }] })'
	on A ls /sys/class/net /sys/class/infiniband
}

# bad PATTERN ARGUMENT...: the message names the cause, and nothing changes
bad() {
	local before

	before=$(everything)
	refuses "$1" on A "${as_user[@]}" braidctl "${@:2}"
	equal "$(everything)" "$before"
}

unprivileged() {
	as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	bad 'permitted|root|CAP_NET_ADMIN' create braid2
	bad 'permitted|root|CAP_NET_ADMIN' rail del braid1 eth0
	bad 'permitted|root|CAP_NET_ADMIN' delete braid1 --force
	says braid1 on A "${as_user[@]}" braidctl show
}

before_loading() {
	equal "$(on A braidctl show --json | jq -c .)" '[]'
	on A test ! -d /sys/module/rdma_braid
}

created() {
	holds A '.name == "braid1" and .up and any(.addresses[]; startswith("10.99.0.1"))'
	rail_is A eth0 '.kind == "udp" and .state == "up" and .address == "10.1.0.1" and .mtu == 1500'
	says 'braid' on A ip -d link show braid1 type braid
	says 'braid1' on A ibv_devices
}

no_address() {
	on A braidctl create braid2 --rail eth0
	says '^fe80:' on A cat /sys/class/infiniband/braid2/ports/1/gids/0
	on A braidctl delete braid2
	has_devices A braid1
	refuses 'does not exist' on A ip link show braid2
}

gid_order() {
	on A braidctl create braid2 --address fd99::2/64 --address 10.98.0.2/24
	says ':ffff:0a62:0002$' on A cat /sys/class/infiniband/braid2/ports/1/gids/1
	on A braidctl delete braid2
}

guid_of_new() {
	on A braidctl create "$1" --rail eth0
	on A cat "/sys/class/infiniband/$1/node_guid"
	on A braidctl delete "$1"
}

stable_guid() {
	local guid

	guid=$(guid_of_new braid2)
	equal "$(guid_of_new braid2)" "$guid"
	[[ $(guid_of_new braid3) != "$guid" ]] || fail "two devices share the GUID $guid"
}

speed_is() {
	says "^$1 Gb/sec" on A cat /sys/class/infiniband/braid2/ports/1/rate
}

summed_speed() {
	on A ethtool -s eth0 speed 25000 duplex full autoneg off
	on A ethtool -s eth1 speed 25000 duplex full autoneg off
	batch A ip "link set eth0 down" "link set eth0 up" "link set eth1 up"
	on A braidctl create braid2 --rail eth0 --rail eth1
	await 30 speed_is 50
	on A ip link set eth1 down
	await 30 speed_is 25
	on A braidctl delete braid2
}

rules() {
	on A braidctl peer add braid1 10.99.0.0/24 via 10.2.0.0/24
	on A braidctl peer add braid1 10.99.0.0/24 via 10.3.0.0/24
	on A braidctl peer add braid1 fd99::/64 via fd01::/64
	holds A '.rules | length == 3'
	on A braidctl peer del braid1 10.99.0.0/24 via 10.2.0.0/24
	holds A '[.rules[].via] | sort == ["10.3.0.0/24", "fd01::/64"]'
	on A braidctl peer del braid1 10.99.0.0/24
	on A braidctl peer del braid1 fd99::/64
	holds A '.rules == []'
}

rail_without_address() {
	batch A ip "link add bare0 type dummy" "link set bare0 addrgenmode none" "link set bare0 up"
	on A braidctl rail add braid1 bare0
	rail_is A bare0 '.state == "down" and .reason == "no-address"'
	on A ip address add 10.5.0.1/24 dev bare0
	rail_is A bare0 '.state == "up"'
	on A ip link del bare0
	rail_is A bare0 '.reason == "absent"'
	on A braidctl rail del braid1 bare0
}

stacked_rail() {
	on A ip link add above0 link braid1 type vlan id 5
	bad 'Braid (netdev|device|interface)|loop' rail add braid1 above0
	on A ip link del above0
}

plain_tools() {
	namespaces A h2 h3
	wire h2 h3
	number h2 2
	number h3 3
	braid h3 3
	device[h2]=braid2 address[h2]=10.99.0.2
	batch h2 ip "link add braid2 type braid" "address add 10.99.0.2/24 dev braid2" \
		"link set braid2 up"
	on h2 rdma link add braid2 type braid netdev braid2
	on h2 braidctl rail add braid2 eth0
	reaches h2 h3
	connects h2 h3
	equal "$(on h2 braidctl show --json | jq -c 'map(.name)')" '["braid2"]'
	equal "$(on A braidctl show --json | jq -c 'map(.name) | sort')" '["braid1","braid2","braid3"]'
	on h2 rdma link del braid2
	await 30 has_devices A braid1 braid3
}

foreign_netdev() {
	refuses . on A rdma link add braid2 type braid netdev eth0
	has_devices A braid1
}

name_taken_elsewhere() {
	namespaces A h2
	bad 'exists|in use|taken' create braid1 --netns h2
	equal "$(on h2 ls /sys/class/net)" lo
}

after_case() {
	[[ ! -v device[A] ]] || remove_namespaces A braid1
}

as_user=()
guests A
wire A A
boot
addresses A 10.1.0.1/24 -

check "show needs no module, and loads none" before_loading
braid A 1 --rail eth0
check "create loads the module and makes both devices" created
check "a device needs no address, and delete leaves nothing" no_address
check "the IPv4 address is GID 1, in whatever order it is given" gid_order
check "a GUID outlasts its device, and differs from others" stable_guid
check "the port's speed is the sum of the live rails" summed_speed
check "peer add and peer del" rules
check "a rail waits for its address, and outlives its interface" rail_without_address
check "ip link add and rdma link add make a working device" plain_tools
check "rdma link add refuses another driver's netdev" foreign_netdev
check "an ordinary user may look but not change" unprivileged
check "refused: a name in use in another namespace" name_taken_elsewhere
check "refused: a rail stacked on a Braid netdev" stacked_rail
while IFS='|' read -r words pattern; do
	read -ra arguments <<<"$words"
	check "refused: $words" bad "$pattern" "${arguments[@]}"
done <<'END'
frobnicate|no command named
create braid1|already exists
create eth0|already exists
create a-name-that-is-too-long|1 to 15 characters
create braid2 --address 10.99.0.300/24|not an IP address
create braid2 --address 10.99.0.2|prefix length
create braid2 --address 10.99.0.2/33|prefix length
create braid2 --address 224.0.0.5/24|not a unicast
create braid2 --rail eth0 --rail nosuch0|nosuch0
create braid2 --rail eth0 --rail eth0|already|twice
create braid2 --gateway 10.1.0.254|must follow its --rail
create braid2 --rail eth0 --dscp 64|from 0 to 63
create braid2 --rail eth0 --sl 1|only an RDMA port
create braid2 --rail eth0 --gid 3|the GID itself
create braid2 --rail eth0 --gateway nonsense|not an IP address
create braid2 --netns nosuch|no network namespace
create braid2 --rail braid1|Braid (netdev|device|interface)|loop
rail add braid1 eth0|already
rail add braid1 braid1|Braid (netdev|device|interface)|loop
rail add braid1 nosuch0|nosuch0
rail add braid9 eth1|no Braid device
rail del braid1 eth1|eth1
peer add braid1 10.99.0.0/24 via 10.2.0.0/16|host bits
peer add braid1 10.99.0.5/24 via 10.2.0.0/24|host bits
peer add braid1 10.99.0.0/24|via
peer del braid1 10.98.0.0/24|rule|no such
delete braid9|no Braid device
delete eth0|no Braid device
show braid9|no Braid device
END
