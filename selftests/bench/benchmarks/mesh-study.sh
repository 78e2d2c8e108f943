# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# XY multicast against repeated unicast on a simulated mesh, which needs no guests.

quietly make -C /src/selftests/sim O=/cache/build

# It returns 1 only after a row that says what was missed.
/cache/build/sim/sim mesh || (($? == 1))
