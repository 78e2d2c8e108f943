# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# MP-RDMA's experiments in the simulator, which needs no guests.

quietly make -C /src/selftests/sim O=/cache/build

# It returns 1 only after a row that says what was missed.
/cache/build/sim/sim paper || (($? == 1))
