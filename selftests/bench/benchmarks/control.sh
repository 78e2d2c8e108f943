# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# What it takes to get ready to send.

# shellcheck source=selftests/bench/versus.sh
. /src/selftests/bench/versus.sh

control() {
	on A control "${device[A]}" "$1"
}

# connecting COUNT: in ms, through rdma_cm
connecting() {
	spawn server B connections server "${address[B]}" "$1"
	printed server '^listening'
	spawn client A connections client "${address[B]}" "$1"
	printed client '^holding'
	stop server >/dev/null
	stop client >/dev/null
	output client | awk '$1 == "delivered" { print 1000 * $2 }'
}

# Neither has heard of the other, as between routed hosts that have not yet talked.
first_message() {
	if [[ $kind == braid ]]; then
		on A braidctl delete braid1
		on B braidctl delete braid2
		fabric A bridge "link set dev "{A,B}"-eth0 mcast_flood off"
		braid A 1 --rail eth0
		braid B 2 --rail eth0
		each "A B" route_peers
		[[ $(show A '.peers | length') == 0 ]] || fail "the two have met already"
	fi
	each "A B" on ip neighbour flush dev "${nic_of[$kind]}"
	connecting 1
}

route_peers() {
	on "$1" braidctl peer add "${device[$1]}" 10.99.0.0/24 via 10.1.0.0/24
}

program control /src/selftests/bench/control.c -libverbs
program connections /src/selftests/connections/connections.c -lrdmacm -libverbs
contenders --memory 1536
each "A B" io_priority normal

heading "The control path, against the better of rxe and siw"
cell "Registering 1 GiB and releasing it" ms 1 control register
cell "Making and destroying a CQ and a QP" us 1 control qp
cell "Connecting 500 QPs, with a message on each" ms 1 connecting 500
cell "The first message to a new peer" ms 1 first_message
