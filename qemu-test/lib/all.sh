# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The lab's library. docs/testing.md describes it.

# shellcheck source=qemu-test/lib/commands.sh
. /src/qemu-test/lib/commands.sh
# shellcheck source=qemu-test/lib/root.sh
. /src/qemu-test/lib/root.sh
# shellcheck source=qemu-test/lib/topology.sh
. /src/qemu-test/lib/topology.sh
# shellcheck source=qemu-test/lib/guests.sh
. /src/qemu-test/lib/guests.sh
# shellcheck source=qemu-test/lib/adapters.sh
. /src/qemu-test/lib/adapters.sh
# shellcheck source=qemu-test/lib/hosts.sh
. /src/qemu-test/lib/hosts.sh
# shellcheck source=qemu-test/lib/faults.sh
. /src/qemu-test/lib/faults.sh
# shellcheck source=qemu-test/lib/rdma.sh
. /src/qemu-test/lib/rdma.sh
# shellcheck source=qemu-test/lib/fabric.sh
. /src/qemu-test/lib/fabric.sh
# shellcheck source=qemu-test/lib/mesh.sh
. /src/qemu-test/lib/mesh.sh
