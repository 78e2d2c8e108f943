/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that differs between the supported kernels. Kbuild probes their headers.
 */
#ifndef BRAID_COMPAT_H
#define BRAID_COMPAT_H

#include <linux/hrtimer.h>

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
