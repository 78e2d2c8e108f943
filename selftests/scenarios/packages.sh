# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Debian's packages. They are installed outside the guest, since DKMS would compile
# for an hour under emulation, into a layer that the guest then boots from.

# shellcheck source=selftests/layer.sh
. /src/selftests/layer.sh

out=/cache/packages

built() {
	RDMA_CORE=$rdma_core make -C /src O=$out deb
	lintian --allow-root --fail-on error,warning $out/deb/*.changes
}

installed() {
	# DKMS would build for the debug kernel too.
	in_layer find /lib/modules -mindepth 1 -maxdepth 1 ! -name '*-amd64' -exec rm -r {} +
	in_layer dpkg -i $out/deb/*.deb
	says '^braid/.*: installed' in_layer dkms status
}

# unloadable PATTERN SCRIPT: in a mount namespace in which the script has run
unloadable() {
	# shellcheck disable=SC2016 # The guest's shell expands these.
	refuses "$1" on A unshare --mount sh -ec 'modules=/lib/modules/$(uname -r)
		cp $(modinfo -n rdma_braid dummy) /tmp
		mount -t tmpfs tmpfs $modules; mkdir $modules/updates; cd $modules/updates
		'"$2"'; depmod 2>/dev/null; braidctl create braid1'
}

does_not_load() {
	on A sysctl kernel.modprobe=/bin/false
	unloadable 'not installed for Linux' true
	unloadable "vendor's package" 'cp /tmp/rdma_braid.ko* .; cp /tmp/dummy.ko.xz ib_core.ko.xz'
	refuses 'needs Linux 6.12' on A setarch --uname-2.6 braidctl create braid1
	on A sysctl kernel.modprobe=/sbin/modprobe
}

other_rdma_core() {
	local said

	on A sh -ec 'cp /usr/lib/*/libibverbs.so.1 libibverbs.so.1.14.999.0
		ln -s libibverbs.so.1.14.999.0 libibverbs.so.1'
	says braid1 on A ibv_devices
	said=$(on A env LD_LIBRARY_PATH=/tmp ibv_devices 2>&1)
	says 'provider is for rdma-core [0-9]+, not 999' echo "$said"
	refuses '' grep braid1 <<<"$said"
}

# Nothing undoes this but a reboot.
unsigned() {
	on A rmmod rdma_braid
	put A /sys/module/module/parameters/sig_enforce 1
	refuses 'Secure Boot.*mokutil' on A braidctl create braid1
}

purged() {
	in_layer dpkg --purge braid-{tools,dkms,provider,opensm,wireshark,libvirt,slurm}
	equal "$(find $layer -ipath '*braid*')" ''
}

check "make deb builds packages that lintian passes" built
check "they install, and DKMS builds the module" installed

boot_layer
check "a module that does not load is explained" does_not_load
check "without the checkout, two devices carry perftest" main_job
check "a provider for another rdma-core refuses to load" other_rdma_core
check "a kernel that wants signed modules is explained" unsigned
check "purging leaves nothing" purged
