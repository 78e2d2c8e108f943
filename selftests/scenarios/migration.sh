# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The guest A migrates away from B and back. Each has a region, a VF and virtio.

# shellcheck source=selftests/applications/lib.sh
. /src/selftests/applications/lib.sh
# shellcheck source=selftests/locality/setup.sh
. /src/selftests/locality/setup.sh

# there_and_back: the traffic goes by shared memory, the network, and shared memory
there_and_back() {
	via A B shm
	carries A shm:job42
	migrate A
	equip_adapter A 1
	via A B hca
	via B A hca
	carries A rxe0/1
	migrate A
	equip_adapter A 1
	via A B shm
	carries A shm:job42
}

under_checker() {
	start_traffic A B
	there_and_back
	end_traffic
}

under_mpi() {
	mpi_command 1
	time_limit=$((time_limit * 3)) spawn mpi A "${mpirun[@]}" -x UCX_NET_DEVICES="braid1:1,braid2:1" \
		exchange until /tmp/stop
	there_and_back
	on A touch /tmp/stop
	finish mpi
	says '^2 ranks verified [1-9]' output mpi
}

failed_migration() {
	start_traffic A B
	refuses 'stays where it was' migrate A unix:/run/nowhere
	equip_adapter A 1
	via A B shm
	carries A shm:job42
	end_traffic
}

# These QPs give up after half a second.
long_pause() {
	start_traffic B A stream -t 14
	on A braidctl pause braid1 30
	eventually B 'any(.peers[]; .pause_ms > 0)'
	monitor A stop >/dev/null
	sleep 2
	monitor A cont >/dev/null
	carries B shm:job42
	end_traffic
	holds B 'all(.peers[].paths[] | select(.carries); .rtt_us < 100000)'
}

migration_guests
prepare_mpi

check "peers await an announced pause, and take it for no delay" long_pause
check "away and back under the checker" under_checker
check "a migration that fails puts the devices back" failed_migration
soaking check "away and back under MPI" under_mpi
