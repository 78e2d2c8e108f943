# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What the benchmarks share. Each is a lab script with the guests A and B, which
# takes samples and then prints rows of the table.

declare -A device address samples
# shellcheck disable=SC2034 # The benchmarks loop over it.
rounds=(1 2 3)

calc() {
	awk "BEGIN { print ($*) }"
}

# sample NAME COMMAND...: keep the number that it prints
sample() {
	local value

	value=$("${@:2}")
	[[ $value =~ ^[0-9.]+$ ]] || fail "no figure for $1: $value"
	samples[$1]+="$value"$'\n'
	echo "$1 $value" >>"${lab_logs:?}/samples"
}

median() {
	printf %s "${samples[$1]}" | sort -g | awk '{ v[NR] = $1 } END { print v[int((NR + 1) / 2)] }'
}

greatest() {
	printf %s "${samples[$1]}" | sort -g | tail -n 1
}

heading() {
	echo
	echo "$1 ($(has_kvm && echo KVM || echo emulated))"
}

# row TEXT EXPRESSION UNIT [">="|"<=" TARGET]
row() {
	local verdict=''

	(($# == 3)) || verdict=$(calc "(($2) $4 $5) ? \"met\" : \"missed\"")
	printf '  %-60s %9.2f %-6s %12s  %s\n' "$1" "$(calc "$2")" "$3" "${*:4}" "$verdict"
}

# Debian's kernel leaves siw out.
load_siw() {
	local build=/cache/lab/siw-${lab_release:?}

	if [[ ! -e $build/siw.ko ]]; then
		cp -rT "$(/src/qemu-test/kernel source)/drivers/infiniband/sw/siw" "$build"
		quietly make -C "/lib/modules/$lab_release/build" -j"$(nproc)" M="$build" \
			CONFIG_RDMA_SIW=m modules
	fi
	# shellcheck disable=SC2046 # These are several names.
	each "A B" on modprobe -a $(modinfo -F depends "$build/siw.ko" | tr , ' ')
	each "A B" on insmod "$build/siw.ko"
}

# perftest braid|rxe|siw COLUMN PROGRAM OPTION...: from A to B
perftest() {
	local options=(-F -x 1) log=${lab_logs:?}/perftest

	if [[ $1 != braid ]]; then
		# shellcheck disable=SC2034 # `pair` reads them.
		local -A device=([A]=${1}0 [B]=${1}0) address=([B]=${rival_address:-10.1.0.2})
	fi
	[[ $1 != siw ]] || options=(-F -R)
	# It prints "inf" if it was preempted while it timed the CPU's clock.
	for _ in 1 2 3; do
		pair A B "${@:3}" "${options[@]}" >"$log" 2>"$log-server" || fail "$(cat "$log"*)"
		grep -qw inf "$log" || break
	done
	awk -v column="$2" '$1 ~ /^[0-9]+$/ && NF >= 5 { print $column }' "$log"
}

# bandwidth DEVICE write|read|send OPTION...: in Mb/s, of 64 KiB messages on one QP
bandwidth() {
	calc "$(perftest "$1" 4 "ib_$2_bw" -s 65536 -t 32 -Q 1 -N "${@:3}") * 8.388608"
}

# messages MBPS: how many of those take three seconds at this rate. A count
# gives a finer figure than a duration, in which only whole messages count.
messages() {
	echo $(($1 * 3000000 / 8 / 65536))
}

# start_stream: 4 KiB WRITEs from A to B, with the usual QP timeout
start_stream() {
	program checker /src/selftests/checker/*.[ch] -libverbs
	time_limit=600 start_pair stream A B checker stream
	printed stream '^running'
	phase=1
}

# Ends the stream's phase, and sets ended_phase to its lines.
next_phase() {
	signal stream INT
	printed stream "^phase $phase "
	# shellcheck disable=SC2034 # The benchmarks read it.
	ended_phase=$(output stream | awk -v n="$phase" 'seen == n - 1; $1 == "phase" { seen++ }')
	phase=$((phase + 1))
}

end_stream() {
	signal stream TERM
	finish_pair stream &>"${lab_logs:?}/stream" || fail "$(tail "$lab_logs/stream")"
}

# rails COUNT [RATE]: boot the guests, with a Braid device on so many wires
rails() {
	guests A B
	wire A B "$1"
	boot
	(($# == 1)) || each "A B" shape "$2"
	braid_pair A B
	await 30 on A ping -c 1 -W 1 "${address[B]}"
}
