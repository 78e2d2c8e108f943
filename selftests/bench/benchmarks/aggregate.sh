# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# One QP over four equal rails, against rxe on one of them.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

rails 4 20mbit
each "A B" rxe rxe0 eth0
for _ in "${rounds[@]}"; do
	for verb in write read send; do
		sample "rxe $verb" bandwidth rxe $verb -n "$(messages 20)"
		sample "braid $verb" bandwidth braid $verb -n "$(messages 80)"
	done
done

heading "One QP, four rails of 20 Mb/s, 64 KiB messages"
for verb in write read send; do
	row "${verb^^}, rxe on one rail" "$(median "rxe $verb")" Mb/s
	row "${verb^^}, Braid" "$(median "braid $verb")" Mb/s
	row "${verb^^}, Braid against rxe" \
		"$(median "braid $verb") / $(median "rxe $verb")" times '>=' 3.8
done
