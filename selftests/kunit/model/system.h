/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that the model needs of the kernel or of libc.
 */
#ifndef BRAID_MODEL_SYSTEM_H
#define BRAID_MODEL_SYSTEM_H

#ifdef __KERNEL__
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/sprintf.h>

/* The model injects its own failures, and has no use for real ones. */
static inline void *sim_system_alloc(size_t size)
{
	void *memory;

	while (!(memory = kvmalloc(size, GFP_KERNEL)))
		schedule_timeout_uninterruptible(1);
	return memory;
}

#define sim_system_free		kvfree
#define sim_system_yield()	cond_resched()
#else
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static inline void *sim_system_alloc(size_t size)
{
	void *memory = malloc(size);

	if (!memory)
		abort();
	return memory;
}

#define sim_system_free		free
#define sim_system_yield()	((void)0)
#endif

#endif
