/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_NETNS_H
#define BRAIDCTL_NETNS_H

#include <stdbool.h>

/* A network namespace is a file descriptor, or this for the caller's own. */
#define NETNS_OWN	(-1)

int netns_open(const char *name, int *netns);
int netns_open_own(int *netns);
int netns_run(int netns, int (*job)(void *data), void *data);
int netns_search(int (*job)(void *data), void *data, const bool *found);

#endif
