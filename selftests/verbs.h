/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* For the tests' verbs programs, whose calls fail only if they cannot go on. */
#ifndef BRAID_SELFTESTS_VERBS_H
#define BRAID_SELFTESTS_VERBS_H

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

static inline void *need(void *object, const char *what)
{
	if (!object)
		err(1, "%s", what);
	return object;
}

static inline void must(int error, const char *what)
{
	if (error)
		errx(1, "%s: %s", what, strerror(error > 0 ? error : errno));
}

/* A PD on the device of that name. */
static inline struct ibv_pd *open_device(const char *name)
{
	static struct ibv_device **list;

	list = list ?: need((void *)ibv_get_device_list(NULL), "listing devices");
	for (struct ibv_device **device = list; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			return need(ibv_alloc_pd(need(ibv_open_device(*device), name)),
				    "making a PD");
	errx(1, "there is no device named %s", name);
}

#endif
