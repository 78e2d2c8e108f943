# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The meaning of each verb and each error, on the debug kernel.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

cases() {
	checker_command cases
	pair "$1" "$2" "${checker[@]}" -w 20 "${@:3}"
}

# Rails shared with the guest's own device, as a container would have them
container() {
	namespaces A c1
	device[c1]=braid3 address[c1]=10.99.0.3
	on A braidctl create braid3 --netns c1 --address 10.99.0.3/24 --rail eth0 --rail eth1
	reaches c1 B
	verified c1 B
	connects B c1
	connects c1 c1
	verified A B
}

without_rails() {
	namespaces A c2
	braid c2 4
	verified c2 c2
	connects c2 c2
}

after_case() {
	remove_namespaces A braid1
}

guests A B
wire A B 2
boot --kernel debug
each "A B" shape 50mbit
braid_pair A B

check_all "between guests" cases A B
check_all "between guests on GID 0" cases A B -g 0 -o UD
soaking check_all "on one device" cases A A
check "the mix, up to 1 MiB, between guests" verified A B 3 -s 1048576
soaking check "the mix on GID 0" verified A B 1 -g 0
check "the mix on one device" verified A A 2 -q 2
check "rping on one device" connects A A
check "a device in a namespace shares its guest's rails" container
check "a device without rails talks to itself" without_rails
