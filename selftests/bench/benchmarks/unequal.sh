# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Rails of different speeds and delays, together and each alone.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

rates=(40 20 5) delays=(1 3 10)

# others add|del HOST N: every rail but ethN
others() {
	local nic

	for nic in $(nics "$2" | grep -vx "eth$3"); do
		on "$2" braidctl rail "$1" "${device[$2]}" "$nic"
	done
}

rails 3
for i in 0 1 2; do
	each "A B" shape "${rates[i]}mbit" "${delays[i]}ms" eth$i
done
for _ in "${rounds[@]}"; do
	sample together bandwidth braid write -n "$(messages 65)"
	for i in 0 1 2; do
		others del A $i
		others del B $i
		sample "alone $i" bandwidth braid write -n "$(messages "${rates[i]}")"
		others add A $i
		others add B $i
	done
done

heading "One QP, unequal rails, 64 KiB WRITE"
sum=0
for i in 0 1 2; do
	row "${rates[i]} Mb/s with ${delays[i]} ms each way, alone" "$(median "alone $i")" Mb/s
	sum+=" + $(median "alone $i")"
done
row "Together" "$(median together)" Mb/s
row "Together, against the sum" "100 * $(median together) / ($sum)" % '>=' 90
