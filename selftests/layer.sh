# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# Installing as a user would, but into a layer that a guest then boots from.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

layer=/run/stage

# The lab has no network to fetch it from.
# shellcheck disable=SC2034 # For the scenarios.
rdma_core=/cache/braid/rdma-core-$(dpkg-query -Wf '${source:Version}' libibverbs-dev)

# in_layer COMMAND...
in_layer() {
	mkdir -p $layer /run/layer.work /run/layer
	# shellcheck disable=SC2016 # The inner shell expands these.
	unshare --mount sh -ec 'mount -t overlay -o "lowerdir=/,upperdir=$1,workdir=/run/layer.work" \
			overlay /run/layer
		shift
		for folder in dev proc cache; do mount --rbind /$folder /run/layer/$folder; done
		exec chroot /run/layer "$@"' sh $layer "$@"
}

boot_layer() {
	# shellcheck disable=SC2034 # The lab reads them.
	lab_bare=y lab_kernel=stock lab_newest=''
	guests A
	boot
	on A mount -t tmpfs tmpfs /src
}

main_job() {
	namespaces A h1 h2
	wire h1 h2 2
	braid_pair h1 h2
	says '^ 65536 +100 ' pair h1 h2 ib_write_bw -F -n 100
}
