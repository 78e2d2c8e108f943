// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Finding network namespaces, and working inside them. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "netns.h"

#define NAMED_DIR	"/run/netns"

static int netns_open_path(char *path)
{
	int netns = open(path, O_RDONLY | O_CLOEXEC);

	free(path);
	return netns;
}

/* As in ip-link(8), a name made by `ip netns add` wins over a process ID. */
int netns_open(const char *name, int *netns)
{
	if (!*name || strchr(name, '/'))
		return fail("'%s' is not a network namespace's name or a process ID", name);

	*netns = netns_open_path(formatted(NAMED_DIR "/%s", name));
	if (*netns < 0 && errno == ENOENT && !name[strspn(name, "0123456789")])
		*netns = netns_open_path(formatted("/proc/%s/ns/net", name));
	if (*netns >= 0)
		return 0;
	if (errno == ENOENT)
		return fail("there is no network namespace or process '%s'", name);
	return fail("cannot open network namespace '%s': %s", name, strerror(errno));
}

int netns_open_own(int *netns)
{
	*netns = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	if (*netns < 0)
		return fail("cannot open /proc/self/ns/net: %s", strerror(errno));
	return 0;
}

int netns_run(int netns, int (*job)(void *data), void *data)
{
	int home, status;

	if (netns == NETNS_OWN)
		return job(data);
	if (netns_open_own(&home))
		return FAILED;

	if (setns(netns, CLONE_NEWNET)) {
		status = fail("cannot enter the network namespace: %s",
			      errno == EPERM ? "only root may do this" : strerror(errno));
	} else {
		status = job(data);
		/* To carry on would configure the wrong namespace. */
		if (setns(home, CLONE_NEWNET))
			err(FAILED, "cannot return to the caller's network namespace");
	}
	close(home);
	return status;
}

/*
 * Run @job in our namespace and then in each that has a name or a process,
 * until it fails or sets @found.
 */
int netns_search(int (*job)(void *data), void *data, const bool *found)
{
	int status = job(data);
	glob_t paths = {};

	if (status || *found)
		return status;

	glob("{" NAMED_DIR "/*,/proc/[0-9]*/ns/net}", GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc && !status && !*found; i++) {
		int netns = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);

		/* Processes come and go. */
		if (netns < 0)
			continue;
		status = netns_run(netns, job, data);
		close(netns);
	}
	globfree(&paths);
	return status;
}
