# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Containers in one kernel, with and without a common domain.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

# containers DOMAIN DOMAIN [RAIL]: for c1 and c2; "-" is none
containers() {
	local n domain options

	namespaces A c1 c2
	if (($# > 2)); then
		wire c1 c2
		number c1 1
		number c2 2
	fi
	for n in 1 2; do
		domain=${!n} options=(${3:+--rail "$3"})
		[[ $domain == - ]] || options+=(--domain "$domain")
		container A c$n $n "${options[@]}"
	done
}

one_copy() {
	containers job42 job42
	via c1 c2 local
	verified c1 c2 2 -q 2 -s 1048576
	(($(counter c2 rx_direct_bytes) > 0 && $(counter c2 rx_fetched_bytes) > 0))
	connects c1 c2
}

directed_cases() {
	containers job42 job42
	reaches c1 c2
	checker_command cases
	pair c1 c2 "${checker[@]}" -w 20
}

# apart DOMAIN DOMAIN: a firewall on the wire then parts them
apart() {
	containers "$1" "$2" eth0
	via c1 c2 udp
	verified c1 c2
	equal "$(counter c2 rx_direct_bytes) $(counter c2 rx_fetched_bytes)" "0 0"
	failure drop-both begin c1 c2 eth0
	refuses '' on c1 ping -c 1 -W 1 "${address[c2]}"
}

# With two CPUs at each end, there may be two.
sharded() {
	namespaces A c1 c2
	wire c1 c2 2
	braid_pair c1 c2
	reaches c1 c2
	start_traffic c1 c2 mix -q 8 -s 16384
	each "c1 c2" carries
	holds c1 '.peers[0] | .qps == 8 and .shards == 2'
	failure drop-both begin c1 c2 eth0
	path_is c1 eth0 10.1.0.2 '.state == "down"'
	on c1 braidctl rail del braid1 eth0
	carries c1 eth1
	end_traffic
	# Whatever has come in was counted by one shard or the other.
	holds c2 "[.peers[].paths[].rx_bytes] | add > 0.7 * $(eth1_bytes c2)"
}

eth1_bytes() {
	on "$1" ip -j -s link show eth1 | jq '.[0].stats64.rx.bytes'
}

guarded() {
	containers job42 -
	refuses "host's administrator" on c2 braidctl create braid3 --domain job42
	has_devices A braid1 braid2
	refuses 'letter or digit' on A braidctl create braid3 --domain ../job42
	refuses 'with its domain' on A braidctl rail del braid1 local
	says 'PORT_ACTIVE' on c1 ibv_devinfo -d braid1
	refuses 'failed to open' on c2 ibv_devinfo -d braid1
	refuses 'failed to open' on A ibv_devinfo -d braid1
}

deleted_under_traffic() {
	containers job42 job42
	reaches c1 c2
	start_traffic c1 c2 stream -t 14
	carries c1 local
	on A braidctl delete braid2 --force
	traffic_fails 'transport retry counter exceeded'
	stop traffic-server KILL || true
}

after_case() {
	remove_namespaces A
}

guests A
boot --kernel debug --cpus 2
device=([c1]=braid1 [c2]=braid2) address=([c1]=10.99.0.1 [c2]=10.99.0.2)

check "devices of one domain need no rail, and copy once" one_copy
soaking check_all "between containers" directed_cases
check "two domains meet only over the network" apart job42 job4
soaking check "so do a domain and a device without one" apart job42 -
check "QPs to one peer spread over shards, which all fail over" sharded
check "a container can neither join a domain nor open its device" guarded
check "the far device is deleted under traffic" deleted_under_traffic
