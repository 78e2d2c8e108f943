# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # The lab sets the lab_* variables.
# Guests that libvirtd starts. Each of the lab's two machines has a daemon of its own.

declare -A metadata machine_type

libvirt_uri() {
	echo "qemu+unix:///system?socket=/run/libvirt-$1/libvirt-sock"
}

# virsh_at MACHINE ARG...
virsh_at() {
	virsh -q -c "$(libvirt_uri "$1")" "${@:2}"
}

# hook_options MACHINE OPTION...: as an operator would set them
hook_options() {
	sed "/^exec/s/ -- / ${*:2} -- /" "$lab_stage/etc/libvirt/hooks/qemu.d/braid" |
		install -D /dev/stdin "/run/etc-$1/hooks/qemu.d/braid"
}

# start_libvirtd MACHINE: it touches no cgroup, and nothing outside /run
start_libvirtd() {
	local etc=/run/etc-$1

	mkdir -p /run/libvirt "/run/libvirt-$1"
	hook_options "$1" --nova
	# With one that opens and does not work, libvirt examines QEMU anew for every guest.
	install -m 600 /dev/null "$etc/kvm"
	[[ ! -c /dev/kvm ]] || has_kvm || mount --bind "$etc/kvm" /dev/kvm
	printf '%s\n' 'auth_unix_rw = "none"' "host_uuid = \"$(</proc/sys/kernel/random/uuid)\"" \
		>"$etc/libvirtd.conf"
	printf '%s\n' 'security_driver = "none"' 'cgroup_controllers = []' 'namespaces = []' \
		'stdio_handler = "file"' 'remember_owner = 0' 'max_core = 0' >"$etc/qemu.conf"
	# shellcheck disable=SC2016 # The inner shell expands these.
	(PATH=$lab_stage/usr/bin:$PATH on_machine "$1" unshare --uts sh -ec 'hostname $1
		mount --bind /run/etc-$1 /etc/libvirt
		mount --bind /run/libvirt-$1 /run/libvirt
		for folder in lib log cache; do mount -t tmpfs tmpfs /var/$folder/libvirt; done
		mount -t tmpfs tmpfs /sys/fs/cgroup
		exec libvirtd --pid-file /run/libvirt/pid' sh "$1" &>>"$lab_logs/libvirtd-$1" &)
	await 60 virsh_at "$1" version
}

# nova PROJECT: the metadata, in the form in which Nova 31 writes it
nova() {
	cat <<END
<nova:instance xmlns:nova="http://openstack.org/xmlns/libvirt/nova/1.1">
  <nova:package version="31.0.0"/>
  <nova:name>server</nova:name>
  <nova:creationTime>2026-01-01 00:00:00</nova:creationTime>
  <nova:flavor name="small"><nova:memory>512</nova:memory><nova:vcpus>1</nova:vcpus></nova:flavor>
  <nova:owner>
    <nova:user uuid="0f0e0d0c0b0a09080706050403020100">user</nova:user>
    <nova:project uuid="$1">the same name</nova:project>
  </nova:owner>
</nova:instance>
END
}

opt_in() {
	echo "<braid:region xmlns:braid='urn:x-braid:libvirt:1' domain='$1'/>"
}

# guest_xml NAME MACHINE-TYPE METADATA [OS [DEVICES [MORE]]]
guest_xml() {
	cat <<END
<domain type='$(has_kvm && echo kvm || echo qemu)' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>$1</name>
  <uuid>$(md5sum <<<"$1" | cut -c-32)</uuid>
  <metadata>$3</metadata>
  <memory unit='MiB'>512</memory>
  <memoryBacking><source type='memfd'/><access mode='shared'/></memoryBacking>
  <os><type arch='x86_64' machine='$2'>hvm</type>${4:-}</os>
  <features><acpi/><apic/></features>
  <cpu mode='maximum'><feature policy='disable' name='la57'/></cpu>
  <devices><controller type='usb' model='none'/><memballoon model='none'/>${5:-}</devices>
  ${6:-}
</domain>
END
}

devices_xml() {
	local nic

	for nic in $(nics "$1") mgmt; do
		echo "<interface type='bridge'><model type='virtio'/><rom enabled='no'/>
			<source bridge='$(ip -j link show "$1-$nic" | jq -r '.[0].master')'/></interface>"
	done
	echo "<serial type='file'><source path='$lab_logs/$1.console' append='on'/></serial>
		<rng model='virtio'><backend model='builtin'/><alias name='ua-dice'/></rng>"
}

# Behind libvirt's back, which would not migrate it.
root_xml() {
	printf "<qemu:commandline>%s</qemu:commandline>" "$(printf "<qemu:arg value='%s'/>" \
		-chardev "socket,id=root,path=/run/libvirt/$1.root" \
		-device vhost-user-fs-pci,chardev=root,tag=root,addr=0x10)"
}

# root_at MACHINE GUEST
root_at() {
	serve_root "$2" "/run/libvirt-$1/$2.root"
	chown libvirt-qemu "/run/libvirt-$1/$2.root"
}

# qemu_at MACHINE GUEST: print its process
qemu_at() {
	cat "/run/libvirt-$1/qemu/$2.pid"
}

# absent MACHINE GUEST
absent() {
	! virsh_at "$1" list --name | grep -Fx -- "$2"
}

# This takes the place of the lab's own. libvirt changes the owner of the kernel's file.
start_qemu() (
	cp "$lab_image" "/run/$1.kernel"
	guest_xml "$1" "${machine_type[$1]}" "${metadata[$1]}" \
		"<kernel>/run/$1.kernel</kernel><cmdline>$(command_line "$1")</cmdline>" \
		"$(devices_xml "$1")" "$(root_xml "$1")" >"/run/$1.xml"
	root_at home "$1"
	# The lab kills a guest whose clock has come out wrong, and starts it again.
	await 30 absent home "$1"
	virsh_at home define "/run/$1.xml" >&2
	virsh_at home start "$1" >&2
	qemu_at home "$1"
)
