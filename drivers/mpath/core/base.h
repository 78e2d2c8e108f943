/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The protocol core calls no kernel service: it takes packets and the time,
 * and returns packets and a deadline. From the kernel it borrows only types
 * and inline helpers, which a native build supplies in "native.h". Everything
 * else that it needs is declared in host.h.
 *
 * The core has no locks. Its host serialises all calls for one connection.
 * Times are monotonic nanoseconds.
 */
#ifndef BRAID_CORE_BASE_H
#define BRAID_CORE_BASE_H

/* Only the simulator turns one off, to measure what it is worth. */
enum braid_mechanism {
	BRAID_ACK_CLOCKING,
	BRAID_EARLY_RESEND,
	BRAID_EXPLORING,
	BRAID_PRUNING,
	BRAID_MECHANISMS
};

#ifdef __KERNEL__
#include <linux/bitops.h>
#include <linux/bits.h>
#include <linux/container_of.h>
#include <linux/limits.h>
#include <linux/list.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/types.h>
#include <asm/byteorder.h>

static inline bool braid_uses(enum braid_mechanism mechanism)
{
	return true;
}
#else
#include "native.h"
#endif

#define BRAID_NEVER	U64_MAX
#define BRAID_US(n)	((u64)(n) * NSEC_PER_USEC)
#define BRAID_MS(n)	((u64)(n) * NSEC_PER_MSEC)

#endif
