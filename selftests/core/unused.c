// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rest of the core's host, which WRITEs over a path that loses nothing never call.
 */
#include <err.h>

#define UNUSED(name) \
	void name(void) { errx(1, #name " was called"); }

UNUSED(braid_host_buf_copy)
UNUSED(braid_host_charge)
UNUSED(braid_host_datagram_deliver)
UNUSED(braid_host_datagram_free)
UNUSED(braid_host_datagram_read)
UNUSED(braid_host_uncharge)
UNUSED(braid_verbs_cancel)
UNUSED(braid_verbs_carry)
UNUSED(braid_verbs_fetch)
UNUSED(braid_verbs_kick)
UNUSED(braid_verbs_lend)
UNUSED(braid_verbs_place_result)
UNUSED(braid_verbs_stopped)
