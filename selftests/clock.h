/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_SELFTESTS_CLOCK_H
#define BRAID_SELFTESTS_CLOCK_H

#include <time.h>

/* In seconds. */
static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#endif
