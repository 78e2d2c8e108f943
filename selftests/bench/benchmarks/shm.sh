# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Two guests of one host: shared memory against the network. A device in a domain
# of its own has no use of the region, which is how locality is turned off.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh
# shellcheck source=selftests/applications/setup.sh
. /src/selftests/applications/setup.sh

containers=(c11 c12 c21 c22)

# devices shm|udp
devices() {
	local guest n=0

	for guest in A B; do
		on $guest braidctl delete "braid$((++n))" 2>/dev/null || true
		braid $guest $n --rail eth0 --domain "$([[ $1 == shm ]] && echo job42 || echo "own$n")"
	done
	await 30 on A ping -c 1 -W 1 "${address[B]}"
}

container_devices() {
	local name guest

	for name in "${containers[@]}"; do
		[[ $name == c1* ]] && guest=A || guest=B
		on $guest braidctl delete "braid${name#c}" 2>/dev/null || true
		container $guest "$name" "${name#c}" --rail "net$name" \
			--domain "$([[ $1 == shm ]] && echo job42 || echo "own$name")"
	done
}

# collect NAME HOST COMMAND...
collect() {
	local said

	said=$(on "${@:2}" collectives 65536 30 | grep '^allreduce')
	sample "$1 allreduce" cut -d' ' -f2 <<<"$said"
	sample "$1 alltoall" cut -d' ' -f4 <<<"$said"
}

in_guests() {
	mpi_command 1
	collect "guests $1" A "${mpirun[@]}" -x UCX_NET_DEVICES=braid1:1,braid2:1
}

in_containers() {
	mpi_hosts 10.99.0.0/24 1 10.99.0.{11,12,21,22}
	collect "containers $1" c11 "${mpirun[@]}" -x UCX_LOG_LEVEL=fatal
}

guests A B
wire A B
adapters A B
region job42 A B
boot
number A 1
number B 2
equip_adapter A 1
equip_adapter B 2
await 30 on A ping -c 1 -W 1 10.5.0.2
each "A B" on ethtool -K eth0 tx-udp-segmentation on
prepare_mpi
# shellcheck disable=SC2046 # These are several options.
program collectives /src/selftests/applications/collectives.c $(pkgconf --cflags --libs ompi-c)

for _ in "${rounds[@]}"; do
	each "A B" io_priority normal
	rival_address=10.5.0.2 sample "rxe bandwidth" bandwidth rxe write -D 3 -f 1
	for kind in udp shm; do
		devices $kind
		each "A B" io_priority normal
		sample "$kind bandwidth" bandwidth braid write -D 3 -f 1
		each "A B" io_priority high
		sample "$kind latency" perftest braid 5 ib_send_lat -s 8 -n 2000
		in_guests $kind
	done
done

each "A B" on rdma link del rxe0
on A braidctl delete braid1
on B braidctl delete braid2
namespaces A c11 c12
namespaces B c21 c22
for name in "${containers[@]}"; do
	on "$([[ $name == c1* ]] && echo A || echo B)" \
		ip link add "net$name" link eth0 netns "$name" type macvlan mode bridge
	batch "$name" ip "address add 10.1.0.${name#c}/24 dev net$name" "link set net$name up"
done
for _ in "${rounds[@]}"; do
	for kind in udp shm; do
		container_devices $kind
		in_containers $kind
	done
done

heading "Two guests of one host"
row "64 KiB WRITE, rxe over a VF" "$(median "rxe bandwidth")" Mb/s
for kind in udp shm; do
	row "64 KiB WRITE, Braid's $kind rail" "$(median "$kind bandwidth")" Mb/s
done
row "Bandwidth, shm against udp" "$(median "shm bandwidth") / $(median "udp bandwidth")" times '>=' 3
row "Bandwidth, shm against rxe" "$(median "shm bandwidth") / $(median "rxe bandwidth")" times '>=' 10
for kind in udp shm; do
	row "8 B SEND latency, Braid's $kind rail" "$(median "$kind latency")" us
done
row "Latency, udp against shm" "$(median "udp latency") / $(median "shm latency")" times '>=' 5

heading "MPI collectives of 64 KiB: two guests, and four containers in them"
for place in guests containers; do
	for step in allreduce alltoall; do
		row "$step over $place, locality off" "$(median "$place udp $step") / 1000" ms
		row "$step over $place, speed-up with it on" \
			"$(median "$place udp $step") / $(median "$place shm $step")" times '>=' 2
	done
done
