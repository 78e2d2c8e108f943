# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# shellcheck disable=SC2154 # The lab sets the lab_* variables.
# A small bootable image for srun --braid-vm: systemd, udev and Braid, from the guests' root.

image_files() {
	local programs=(/usr/lib/systemd/systemd{,-executor,-udevd} /usr/sbin/modprobe
		/usr/bin/{braid-vm,braidctl,cat,ibv_rc_pingpong,sh,sleep,udevadm}
		/usr/lib/libibverbs/"$(ls "$lab_root/usr/lib/libibverbs")" /usr/lib/*/libkmod.so.2)

	printf '%s\n' "${programs[@]}" /etc/{os-release,passwd,group,libibverbs.d/braid.driver} \
		/usr/lib/systemd/system/{basic.target,sysinit.target,braid-vm.service} \
		/usr/lib/systemd/system/systemd-udev{d.service,d-{control,kernel}.socket,-trigger.service} \
		/usr/lib/udev/rules.d/{50-udev-default,70-braid-vm,80-drivers,99-systemd}.rules \
		"/lib/modules/$lab_release/"modules.{dep,alias,builtin,builtin.alias}.bin
	chroot "$lab_root" ldd "${programs[@]}" | grep -o '/[^ :]* (' | cut -d' ' -f1
	chroot "$lab_root" modprobe -S "$lab_release" -aD rdma_braid ib_uverbs 9p 9pnet_virtio |
		awk '$1 == "insmod" { print $2 }'
}

# make_image FILE
make_image() {
	local tree=/run/image wants=/run/image/etc/systemd/system/sysinit.target.wants

	mkdir -p $tree/{usr/lib,usr/lib64,usr/sbin,dev,proc,run,sys,tmp} $wants
	ln -s usr/lib usr/lib64 usr/sbin $tree
	ln -s usr/lib/systemd/systemd $tree/init
	image_files | sed 's,^/lib/,/usr/lib/,; s,^/,,' | sort -u |
		env -C "$lab_root" xargs cp -L --parents -t $tree
	ln -s /usr/lib/systemd/system/systemd-udev{d,-trigger}.service $wants
	(cd $tree && find . | cpio -oH newc --quiet) >/run/initrd
	echo 'DEFAULT linux initrd=initrd console=ttyS0 quiet no_timer_check systemd.unit=basic.target' \
		>/run/syslinux.cfg
	mformat -C -T 262144 -h 16 -s 32 -i "$1"
	mcopy -i "$1" /run/{initrd,syslinux.cfg} ::
	mcopy -i "$1" "$lab_image" ::linux
	syslinux "$1"
	rm -r $tree /run/initrd
}
