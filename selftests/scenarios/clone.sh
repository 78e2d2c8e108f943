# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# "make install" from a clone, which is then deleted.

# shellcheck source=selftests/layer.sh
. /src/selftests/layer.sh

work=/cache/clone
release=$(/src/qemu-test/kernel stock)
release=${release##*/linux-headers-}

make_there() {
	in_layer make -C $work/braid -j"$(nproc)" KVER="$release" RDMA_CORE="$rdma_core" "$@"
}

# The origin has what a commit of the checkout would have.
cloned() {
	local git=(git --git-dir "$work/origin" --work-tree /src -c user.name=lab -c user.email=lab)

	[[ -d $work/origin ]] || {
		git init -q --bare $work/origin
		"${git[@]}" add -A
		"${git[@]}" commit -qm checkout
	}
	git clone -q file://$work/origin $work/braid
}

installed() {
	cloned
	make_there install
	equal "$(git -C $work/braid status --porcelain)" ''
	rm -r $work/braid
}

old_kernel() {
	refuses 'needs Linux 6.12 or later' make -f /src/Kbuild VERSION=6 PATCHLEVEL=8
}

uninstalled() {
	cloned
	make_there uninstall
	equal "$(find $layer -ipath '*braid*')" ''
}

rm -rf $work
check "it builds and installs" installed
check "an older kernel is explained" old_kernel
boot_layer
check "two devices carry perftest" main_job
check "make uninstall leaves nothing" uninstalled
