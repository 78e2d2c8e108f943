// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Waiting for the GID table, which ib_core may fill from a work queue. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "cli.h"
#include "gids.h"

#define POLL_US		10000
#define POLL_LIMIT	1000

/* sysfs shows the network namespace in which it was mounted. */
static int sysfs_mount_private(void)
{
	int context = fsopen("sysfs", FSOPEN_CLOEXEC);
	int root = -1;

	if (context < 0)
		return -1;
	if (!fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		root = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	close(context);
	return root;
}

/* Return: whether the table reaches @index. An empty entry reads as zero. */
static bool gid_read(int sysfs, const char *name, unsigned int index,
		     struct in6_addr *gid)
{
	char *path = formatted("class/infiniband/%s/ports/1/gids/%u", name, index);
	int file = openat(sysfs, path, O_RDONLY | O_CLOEXEC);
	char text[INET6_ADDRSTRLEN] = "";

	free(path);
	if (file < 0)
		return false;
	*gid = in6addr_any;
	if (read(file, text, sizeof(text) - 1) > 0) {
		text[strcspn(text, "\n")] = '\0';
		inet_pton(AF_INET6, text, gid);
	}
	close(file);
	return true;
}

/* With no @address, any link-local GID will do. */
static bool gid_exists(int sysfs, const char *name, const struct in6_addr *address)
{
	struct in6_addr gid;

	for (unsigned int i = 0; gid_read(sysfs, name, i, &gid); i++)
		if (address ? IN6_ARE_ADDR_EQUAL(&gid, address) : IN6_IS_ADDR_LINKLOCAL(&gid))
			return true;
	return false;
}

static int gid_await(int sysfs, const char *name, const struct in6_addr *address)
{
	char text[PREFIX_TEXT_SIZE];

	for (int polls = 0; polls < POLL_LIMIT; polls++) {
		if (gid_exists(sysfs, name, address))
			return 0;
		usleep(POLL_US);
	}
	return fail("%s got no GID for %s", name,
		    address ? address_format(address, text) : "its link-local address");
}

/* Call this in the device's network namespace. */
int gids_await(const char *name, const struct prefix *addresses, size_t count,
	       bool exclusive)
{
	int sysfs = exclusive ? sysfs_mount_private() : open("/sys", O_PATH | O_CLOEXEC);
	int status;

	if (sysfs < 0)
		return fail("cannot open sysfs: %s", strerror(errno));
	status = gid_await(sysfs, name, NULL);
	for (size_t i = 0; i < count && !status; i++)
		status = gid_await(sysfs, name, &addresses[i].address);
	close(sysfs);
	return status;
}
