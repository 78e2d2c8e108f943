# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The dissector, under tshark, on what the guest's devices say.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/multicast/lib.sh
. /src/selftests/multicast/lib.sh

# capture FUNCTION: of h1's eth0
capture() {
	namespaces A h1 h2
	wire h1 h2
	number h1 1
	number h2 2
	spawn capture h1 tcpdump -Z root -B 30000 -Ui eth0 -w /tmp/capture udp
	printed capture listening
	"$1"
	sleep 2
	stop capture
	on A cat /tmp/capture >/run/capture
	equal "$(fields 'udp && (!braid || _ws.malformed)' frame.number)" ''
}

# fields FILTER FIELD: the distinct values. tshark loads no plug-in of root's choosing.
fields() {
	WIRESHARK_PLUGIN_DIR=$(echo /run/plugins/usr/lib/*/wireshark/plugins) HOME=/run \
		setpriv --reuid 65534 --regid 65534 --clear-groups \
		tshark -r /run/capture -Y "$1" -T fields -e "$2" | tr , '\n' | sort -u | xargs
}

traffic() {
	braid h1 1
	braid h2 2
	reaches h1 h2
	pair h1 h2 ib_write_bw -F -s 30001 -n 10 -x 1 >/run/perftest
	pair h1 h2 ib_atomic_bw -F -n 5 -x 1
	pair h1 h2 ib_read_bw -F -s 777 -n 5 -x 1
	on A caster -n 20 -e 20 -s 3000 -f braid1 braid2
}

unicast() {
	local rkey

	capture traffic
	equal "$(fields 'braid.greeting == 4 || braid.greeting == 5' braid.rail.ip)" '10.1.0.1 10.1.0.2'
	equal "$(fields 'ip.src == 10.1.0.1 && braid.frame' braid.src)" "$(show h1 .id)"
	equal "$(fields icmp ip.dst)" '10.1.0.1 10.1.0.2 10.99.0.1 10.99.0.2'
	equal "$(fields braid braid.opcode)" '1 2 3 6 7'
	equal "$(fields braid braid.message.length)" '30001 777 8'
	says '^0 1 2 3 4 5 6 (7 )?8$' fields braid braid.frame
	rkey=$(awk '/remote address/ { for (i = 1; i < NF; i++) if ($i == "RKey") print $(i + 1) }' /run/perftest)
	equal $(($(fields 'braid.opcode == 1' braid.rkey))) $((rkey))
	says . fields 'count(braid.number) > 1' frame.number
	equal "$(fields 'braid.class == 3 && braid.qkey == 0x1234' braid.dgid)" ::ffff:239.1.0.1
}

mesh_traffic() {
	braid h1 1 --mesh 0,0 --rail eth0
	braid h2 2 --mesh 1,0 --rail eth0
	reaches h1 h2
	connects h1 h2
	on A caster -n 20 -e 20 -f braid1 braid2
}

mesh() {
	capture mesh_traffic
	says '^0 .*3 4 5 6$' fields braid braid.mesh
	equal "$(fields 'ip.src == 10.1.0.1 && braid.mesh == 4' braid.mesh.x)" 1
	equal "$(fields 'braid.mesh == 6 && braid.qkey' braid.qkey)" 0x00001234
	equal "$(fields 'braid.opcode == 1' braid.message.length)" 10000
}

after_case() {
	remove_namespaces A
}

quietly make -C /src O=/cache/build DESTDIR=/run/plugins install-wireshark
guests A
boot --cpus 2

check "greetings, verbs, IP, groups and bursts" unicast
check "a mesh's cable" mesh
