/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that differs between the supported kernels. Kbuild probes their headers.
 */
#ifndef BRAID_COMPAT_H
#define BRAID_COMPAT_H

#include <linux/hrtimer.h>
#include <linux/net.h>
#ifdef BRAID_HAVE_HEX_H
#include <linux/hex.h>
#endif

#ifndef BRAID_HAVE_DFL_WQ
#define system_dfl_wq		system_unbound_wq
#endif

#ifndef BRAID_HAVE_UMEM_GET_VA
#define ib_umem_get_va		ib_umem_get
#endif

#ifdef BRAID_HAVE_RESIZE_USER_CQ
#define BRAID_CQE_TYPE		unsigned int
#else
#define BRAID_CQE_TYPE		int
#define resize_user_cq		resize_cq
#endif

/* What the functions for tunnels take a socket as. */
#ifdef BRAID_HAVE_TUNNEL_SK
#define braid_tunnel(socket)	((socket)->sk)
#else
#define braid_tunnel(socket)	(socket)
#endif

/* A device that makes no DMA handles is given none. */
#ifdef BRAID_HAVE_DMAH
#define BRAID_DMAH_PARAMETER	struct ib_dmah *dmah,
#else
#define BRAID_DMAH_PARAMETER
#endif

#ifndef BRAID_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#endif
