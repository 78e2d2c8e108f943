# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What a QP feels of its peer's migration, away and back.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh
# shellcheck source=selftests/locality/setup.sh
. /src/selftests/locality/setup.sh

program checker /src/selftests/checker/*.[ch] -libverbs
migration_guests
await 30 on A ping -c 1 -W 1 "${address[B]}"

# B's clock runs on while A stands still.
for _ in "${rounds[@]}"; do
	start_pair mix B A checker mix -s 65536
	printed mix '^running'
	downtime=0
	for _ in away back; do
		said=$(migrate A | sed -n 's/.*downtime of \([0-9]*\) ms/\1/p')
		downtime=$((said > downtime ? said : downtime))
		equip_adapter A 1
	done
	signal mix TERM
	finish_pair mix &>/dev/null || fail "$(output mix)"
	stall=$(output mix | awk '/^longest stall/ { print $3 }')
	sample downtime echo "$downtime"
	sample stall echo "$stall"
	sample excess calc "$stall > $downtime ? $stall - $downtime : 0"
done

heading "A guest migrates away from its peer and back, under the checker"
row "QEMU's longer downtime" "$(median downtime)" ms
row "The QP's longest stall" "$(median stall)" ms
row "The stall beyond the downtime, at worst" "$(greatest excess)" ms '<=' 500
