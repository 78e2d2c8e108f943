# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # The lab sets the lab_* variables.
# The hook, under a real libvirtd. A and B are of one OpenStack project, and C of another.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh
# shellcheck source=selftests/libvirt.sh
. /src/selftests/libvirt.sh

ours=11111111222222223333333344444444 theirs=55555555666666667777777788888888

# served MACHINE DOMAIN...: exactly these have daemons, and nothing is left of any other
served() {
	equal "$(find "/run/braid-$1" -mindepth 1 -maxdepth 1 -name '[a-z]*' -printf '%f\n' | sort | xargs)" \
		"$(for domain in "${@:2}"; do printf '%s\n' "$domain".{end,lock,sock}; done | sort | xargs)"
}

daemons_are() {
	equal "$(pgrep -cx -r S,R braid-shmd)" "$1"
}

# A guest of Nova's is in its project's domain, whatever else its metadata says.
projects() {
	served home nova-$ours nova-$theirs
	equal "$(stat -c '%U %a' /run/braid-home/nova-$ours.sock)" 'libvirt-qemu 600'
	rail_is C shm:nova-$theirs true
	verified A B
	verified A C
	verified C B
	via A B shm
	via A C udp
	holds A "$(delivered shm:nova-$ours) > 100000"
	holds C "all(.peers[]; .via == \"udp\") and $(delivered shm:nova-$theirs) == 0"
}

# idle NAME MACHINE-TYPE METADATA [DEVICES]: a guest that never boots, on the other machine
idle() {
	guest_xml "$1" "$2" "$3" '' "${4:-}" | virsh_at away create --paused /dev/stdin
}

has_region() {
	says "path='/run/braid/$2.sock'" virsh_at away dumpxml --domain "$1"
}

# shellcheck disable=SC2016 # It is to stay text.
comes_and_goes() {
	idle '--nova $(false) ;' pc "$(opt_in job42)"
	idle second pc "$(opt_in job42)"
	idle plain pc ''
	await 30 has_region '--nova $(false) ;' job42
	await 30 has_region second job42
	refuses '' has_region plain '.*'
	virsh_at away destroy --domain '--nova $(false) ;'
	served away job42
	virsh_at away destroy second
	served away
	await 10 daemons_are 2
}

# As the manual has it.
opted_in_by_virsh() {
	guest_xml typed pc '' | virsh_at away define /dev/stdin
	virsh_at away metadata typed urn:x-braid:libvirt:1 --config --key braid --set "<region domain='job42'/>"
	virsh_at away start --paused typed
	virsh_at away undefine typed
	await 30 has_region typed job42
}

nova_needs_enabling() {
	hook_options away
	idle server pc "$(nova $ours)"
	served away
}

failed_setups() {
	reaches A B
	start_traffic A B
	refuses "domain's name is a letter" idle bad pc "$(opt_in ../job42)"
	refuses 'one braid:region, with a domain' idle bad pc "$(opt_in job42 | sed s/domain=/name=/)"
	refuses 'names no project' idle bad pc "$(nova '')"
	refuses 'needs a free pcie-root-port' idle bad q35 "$(opt_in job42)"
	refuses "is not its domain's" idle bad pc "$(nova $theirs)" \
		"$(virsh_at home dumpxml B --xpath //shmem)"
	served away
	hook_options away --guests 2
	idle first pc "$(opt_in job42)"
	idle second pc "$(opt_in job42)"
	refuses 'region of job42 is full' idle bad pc "$(opt_in job42)"
	absent away bad
	await 30 has_region second job42
	served away job42
	carries A shm:nova-$ours
	end_traffic
}

own_daemon_stays() {
	local daemon

	(on_machine away "$lab_stage/usr/bin/braid-shmd" job42 --group libvirt-qemu) &
	daemon=$!
	await 10 test -S /run/braid-away/job42.sock
	idle first pc "$(opt_in job42)"
	await 30 has_region first job42
	virsh_at away destroy first
	test -S /run/braid-away/job42.sock
	kill $daemon
	rm /run/braid-away/job42.*
}

# move FROM TO [OPTION...]: the guest A. Its random number generator stands in for a VF.
move() {
	root_at "$2" A
	PATH=$lab_stage/usr/bin:$PATH braid-migrate --libvirt A "$(libvirt_uri "$2")" \
		--connect "$(libvirt_uri "$1")" --via tcp://127.0.0.1 --device ua-dice "${@:3}" || return
	qemu_at "$2" A >/run/A.pid
}

there_and_back() {
	echo "<rng model='virtio'><rate bytes='77'/><backend model='builtin'/><alias name='ua-dice'/></rng>" \
		>/run/dice.xml
	reaches A B
	start_traffic A B
	carries A shm:nova-$ours
	move home away --becomes /run/dice.xml
	says "rate bytes='77'" virsh_at away dumpxml A
	rail_is A shm:nova-$ours true
	carries A eth0
	move away home
	carries A shm:nova-$ours
	end_traffic
	served away
	equal "$(virsh_at away list --all --name)" ''
}

failed_migration() {
	reaches A B
	start_traffic A B
	refuses 'no device with the alias ua-none' move home away --device ua-none
	hook_options away --nova --ring 3
	refuses 'stays where it was' move home away
	says ua-dice virsh_at home dumpxml A
	carries A shm:nova-$ours
	end_traffic
}

# cloud-init cannot be installed beside firewalld, so its two libraries stand in for it.
cloud_init() {
	on C braidctl delete braid3
	put C /tmp/braid.conf "$(python3 -c 'import jinja2, sys, yaml
meta = {"braid_address": "10.99.0.3/24", "braid_nic": "eth0"}
text = jinja2.Template(sys.stdin.read()).render(ds={"meta_data": {"meta": meta}})
print(yaml.safe_load(text)["write_files"][0]["content"])' <"$lab_stage/usr/share/braid/cloud-init.yaml")"
	on C braidctl apply /tmp/braid.conf
	device[C]=braid0
	rail_is C shm:nova-$theirs true
	connects C A
}

after_case() {
	local guest

	for guest in $(virsh_at away list --uuid --transient); do
		virsh_at away destroy "$guest"
	done
	hook_options away --nova
}

needs_stock_kernel # The subject is user space.
metadata=([A]=$(nova $ours) [B]=$(nova $ours) [C]=$(nova $theirs)$(opt_in nova-$ours))
machine_type=([A]=q35 [B]=pc [C]=q35)
ip link set lo up
install_also libvirt
each "home away" start_libvirtd
guests A B C
switch s0 A B C
boot
number A 1
number B 2
number C 3
braid A 1
braid B 2
braid C 3

check "guests of one project talk over shm, and another's only over the network" projects
check "a region comes with its first guest and goes with its last" comes_and_goes
check "a guest opts in through virsh" opted_in_by_virsh
check "Nova's guests get none unless the host says so" nova_needs_enabling
check "a failed set-up fails the start, and leaves other guests alone" failed_setups
check "a daemon that the operator started stays" own_daemon_stays
check "a guest migrates away and back under the checker" there_and_back
check "a migration that fails puts the devices back" failed_migration
check "the example for cloud-init brings a device up" cloud_init
