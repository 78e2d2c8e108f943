# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Braid, rxe and siw side by side, each on an unlimited wire of its own, since rdma_cm
# takes the first device that has an address. The benchmark's argument picks cells.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

only=${1:-}
kinds="rxe siw braid"
declare -A nic_of=([braid]=eth0 [rxe]=eth1 [siw]=eth2)

# contenders [BOOT-OPTION...]
contenders() {
	local guest nic

	guests A B
	wire A B 3
	boot "$@"
	number A 1
	number B 2
	load_siw
	for guest in A B; do
		for nic in "${nic_of[@]}"; do
			on $guest ethtool -K "$nic" tx-udp-segmentation on
		done
		rxe $guest rxe0 "${nic_of[rxe]}"
		on $guest rdma link add siw0 type siw netdev "${nic_of[siw]}"
	done
	braid A 1 --rail "${nic_of[braid]}"
	braid B 2 --rail "${nic_of[braid]}"
	await 30 on A ping -c 1 -W 1 "${address[B]}"
}

# with KIND COMMAND...: "kind", "device" and "address" are that contender's meanwhile
with() {
	local kind=$1

	if [[ $kind != braid ]]; then
		local net=10.1.${nic_of[$kind]#eth}
		# shellcheck disable=SC2034 # The command reads it.
		local -A device=([A]=${kind}0 [B]=${kind}0) address=([A]=$net.1 [B]=$net.2)
		# shellcheck disable=SC2034 # perftest() reads it.
		local rival_address=${address[B]}
	fi
	"${@:2}"
}

picked() {
	[[ $1 == *"$only"* ]]
}

# attempt TEXT COMMAND...: a sample of the current kind. Braid may not fail. A rival that
# does so at once is not tried again.
attempt() {
	local value

	if [[ $kind == braid ]]; then
		sample "braid $1" "${@:2}"
	elif [[ $round == 1 || -v samples["$kind $1"] ]]; then
		value=$(time_limit=${rival_limit:-30} "${@:2}" 2>>"${lab_logs:?}/rivals") || true
		[[ ! $value =~ ^[0-9.]*[1-9][0-9.]*$ ]] || sample "$kind $1" echo "$value"
	fi
}

# figure NAME: the median, and half of the range in percent of that
figure() {
	printf %s "${samples[$1]}" | sort -g | awk -v median="$(median "$1")" '
		NR == 1 { least = $1 }
		END {
			printf median < 10 ? "%.2f" : median < 100 ? "%.1f" : "%.0f", median
			printf "~%.0f%%", 50 * ($1 - least) / median
		}'
}

# best_rival TEXT UNIT: nothing if none has a figure. Less is better, unless it is a rate.
best_rival() {
	local kind

	for kind in rxe siw; do
		[[ ! -v samples["$kind $1"] ]] || median "$kind $1"
	done | sort -g"$([[ $2 != */s ]] || echo r)" | head -n 1
}

# compare TEXT UNIT TARGET [NOTE]: how many times better Braid is than the better rival
compare() {
	local kind best detail='' ratio

	for kind in $kinds; do
		detail+="$kind $([[ -v samples["$kind $1"] ]] && figure "$kind $1" || echo failed), "
	done
	detail="${detail%, } $2${4:+; $4}"
	best=$(best_rival "$1" "$2")
	[[ $best ]] || { printf '  %-91s %s\n' "$1" "$detail" && return; }
	ratio="$(median "braid $1") / $best"
	[[ $2 == */s ]] || ratio="1 / ($ratio)"
	printf '%-93s %s\n' "$(row "$1" "$ratio" times '>=' "$3")" "$detail"
}

# in_turn COMMAND...: for each kind in each round
in_turn() {
	local kind round

	for round in "${rounds[@]}"; do
		for kind in $kinds; do
			with "$kind" "$@"
		done
	done
}

# cell TEXT UNIT TARGET COMMAND...: for a command that prints the current kind's figure
cell() {
	picked "$1" || return 0
	in_turn attempt "$1" "${@:4}"
	compare "$1" "$2" "$3"
}

# tcp_to ADDRESS: in Mb/s
tcp_to() {
	serve tcp B iperf3 -s -1
	on A iperf3 -c "$1" -t 1 -J | jq '.end.sum_received.bits_per_second / 1e6'
	finish tcp >/dev/null
}
