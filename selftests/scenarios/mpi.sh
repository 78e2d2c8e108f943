# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Open MPI over UCX between two guests.

# shellcheck source=selftests/applications/lib.sh
. /src/selftests/applications/lib.sh

# UCX logs a failed endpoint even where the job goes on.
ucx_quiet() {
	! output mpi | grep -E 'UCX +ERROR' || fail "UCX logged an error"
}

# NetPIPE works between two ranks only, and stops without a word at a size that
# is slow: so the last size must be seen.
netpipe() {
	mpi_command 1
	spawn mpi A "${mpirun[@]}" NPopenmpi -i -n 3 -u 200000
	finish mpi
	says ' 196609 bytes .*Integrity check passed' output mpi
	ucx_quiet
}

exchange_during_cuts() {
	each "A B" shape 10mbit
	mpi_command 2
	time_limit=$((time_limit * 3)) spawn mpi A "${mpirun[@]}" exchange until /tmp/stop
	outlives_cuts mpi
	says '^4 ranks verified [1-9]' output mpi
	ucx_quiet
}

# The input is read by position: two lines of title, the output's name and
# device, then HPL's parameters for a matrix of 256 on a grid of 2 by 2, and no
# further sizes for PTRANS.
hpc_challenge() {
	local results

	each "A B" shape 1gbit
	put A /tmp/hpccinf.txt "$(printf '%s\n' - - HPL.out 8 1 256 1 32 0 1 2 2 16.0 \
		1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 - 0 0 0 0)"$'\n'
	mpi_command 2
	spawn mpi A "${mpirun[@]}" hpcc
	finish mpi
	results=$(on A cat /tmp/hpccoutf.txt)
	says '^Success=1$' echo "$results"
	says '^CommWorldProcs=4$' echo "$results"
	says '^HPL_N=256$' echo "$results"
	says '^MPIRandomAccess_Errors=0$' echo "$results"
	! grep FAILED <<<"$results" || fail "a residual is too large"
	ucx_quiet
}

after_case() {
	restore_rail
	on A rm -f /tmp/stop
}

# Ranks that poll are too slow on the debug kernel, even for a soak.
needs_stock_kernel
guests A B
wire A B 4
boot
braid_pair A B
prepare_mpi

check "NetPIPE's integrity check" moves B 1900000 netpipe
check "four ranks verify their transfers while rails fail in turn" exchange_during_cuts
soaking check "hpcc on four ranks" moves B 10000000 hpc_challenge
