# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# libfabric, qperf and rsockets between two guests.

# shellcheck source=selftests/applications/lib.sh
. /src/selftests/applications/lib.sh

# fabric_pingpong PROVIDER ENDPOINT BYTES: every message is checked and answered
fabric_pingpong() {
	moves B $((5 * $3)) says '^[0-9.]+[km]? +5 +=5 ' \
		pair A B fi_pingpong -p "$1" -e "$2" -S "$3" -I 5 -c
}

# qperf_tests TEST...: without rdma_cm qperf addresses by LID, which no RoCE
# port has. It uses rdma_cm for RC alone, so its UC and UD tests cannot run.
qperf_tests() {
	local test size

	serve qperf B qperf
	for test; do
		size=()
		[[ $test != *_bw ]] || size=(-m 4096)
		moves B 4000 says '(bw|latency|msg_rate) += +[0-9.]*[1-9]' \
			on A qperf "${address[B]}" -cm1 -t 1 -to 30 "${size[@]}" "$test"
	done
	stop qperf || true
}

rsockets() {
	local options=(-T verify -S 65536 -I 2 -C 10)

	serve rstream B rstream "${options[@]}"
	says '^custom +64k +10 +2 ' on A rstream -s "${address[B]}" "${options[@]}"
	finish rstream
}

pingpong() {
	moves B 409600 says '^100 iters in' pair A B "$1" -g 1 -n 100 -c
}

# perftest TRANSPORT PROGRAM
perftest() {
	moves B 100000 says '^ *2048\s+100\s' pair A B "$2" -c "$1" -F -n 100 -s 2048
}

guests A B
wire A B 2
boot
each "A B" shape 50mbit
braid_pair A B
reaches A B

check "fi_pingpong on verbs" fabric_pingpong verbs msg 65536
check "fi_pingpong on rxm, eager" fabric_pingpong 'verbs;ofi_rxm' rdm 4096
check "fi_pingpong on rxm, rendezvous" fabric_pingpong 'verbs;ofi_rxm' rdm 524288
check "qperf's RC bandwidth" qperf_tests rc_{,bi_,rdma_read_,rdma_write_}bw
soaking check "qperf's RC latency" qperf_tests rc_{,rdma_read_,rdma_write_,rdma_write_poll_}lat
soaking check "qperf's atomics" qperf_tests rc_{compare_swap,fetch_add}_mr
check "qperf's verified atomics" qperf_tests ver_rc_{compare_swap,fetch_add}
check "rstream, verified" moves B 1310720 rsockets
check "ibv_uc_pingpong" pingpong ibv_uc_pingpong
check "ib_write_bw over UC" perftest UC ib_write_bw
check "ib_send_bw over UD" perftest UD ib_send_bw
