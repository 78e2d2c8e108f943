# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Random verbs and netlink requests, from threads of which one overwrites the queues.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

program monkey /src/selftests/monkey/*.[ch] -Wno-missing-field-initializers -libverbs -lmnl

# One device is in the first namespace, since only from there can a domain be joined.
survives() {
	local i said

	namespaces A h2
	for i in 0 1; do
		batch A ip "link add eth$i up type veth peer name eth$i netns h2" \
			"address add 10.1.$i.1/24 dev eth$i"
	done
	addresses h2 10.1.0.2/24 10.1.1.2/24
	braid A 1 --rail eth0 --rail eth1
	braid h2 2 --rail eth0 --rail eth1
	reaches A h2
	said=$(on A monkey braid1 braid2 $((15 * stretch)) "$seed" | tee /dev/stderr)
	says '^[1-9][0-9]* good.* [1-9][0-9]* scribbles, [1-9]' echo "$said"
	verified A h2
}

guests A
boot --kernel debug --cpus 2
check "the kernel stays sound, and the devices work afterwards" survives
