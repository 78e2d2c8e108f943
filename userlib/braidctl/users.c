// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Who is using an RDMA device. */
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rdma.h"
#include "users.h"

/*
 * Every process has a context. Kernel users count by their QPs and rdma_cm
 * identifiers, since some keep a PD or a CQ on every device, used or not.
 */
static const struct resource {
	unsigned int command;
	uint16_t table;
} resources[] = {
	{ RDMA_NLDEV_CMD_RES_CTX_GET, RDMA_NLDEV_ATTR_RES_CTX },
	{ RDMA_NLDEV_CMD_RES_CM_ID_GET, RDMA_NLDEV_ATTR_RES_CM_ID },
	{ RDMA_NLDEV_CMD_RES_QP_GET, RDMA_NLDEV_ATTR_RES_QP },
};

struct users {
	uint16_t table;		/* of the dump in progress */
	char *list;		/* each name between ", " and "," */
};

static void users_add(struct users *users, char *name)
{
	char *entry = formatted(", %s,", name);

	if (!strstr(users->list, entry)) {
		char *list = formatted("%s %s,", users->list, name);

		free(users->list);
		users->list = list;
	}
	free(entry);
	free(name);
}

static char *process_name(unsigned int pid)
{
	char *path = formatted("/proc/%u/comm", pid);
	FILE *file = fopen(path, "re");
	char name[64];

	if (!file || !fgets(name, sizeof(name), file))
		snprintf(name, sizeof(name), "a process");
	if (file)
		fclose(file);
	free(path);
	return formatted("%.*s (pid %u)", (int)strcspn(name, "\n"), name, pid);
}

/* Such a listener shows up on every device, and survives the loss of one. */
static bool listens_everywhere(struct attrs entry)
{
	const struct nlattr *attr = attrs_find(entry, RDMA_NLDEV_ATTR_RES_SRC_ADDR);
	const struct sockaddr_in6 *ipv6 = attr_bytes(attr, sizeof(struct sockaddr_storage));
	const struct sockaddr_in *ipv4 = (const void *)ipv6;

	if (!ipv6)
		return false;
	if (ipv4->sin_family == AF_INET)
		return ipv4->sin_addr.s_addr == htonl(INADDR_ANY);
	return ipv6->sin6_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&ipv6->sin6_addr);
}

static void users_add_owner(struct users *users, struct attrs entry)
{
	const char *module = attr_string(attrs_find(entry, RDMA_NLDEV_ATTR_RES_KERN_NAME));
	uint64_t pid;

	if (module) {
		/* ib_core owns QP1. An rdma_cm QP's identifier names its true owner. */
		if (strcmp(module, "ib_core") && strcmp(module, "rdma_cm"))
			users_add(users, formatted("kernel module %s", module));
	} else if (attr_uint(attrs_find(entry, RDMA_NLDEV_ATTR_RES_PID), &pid)) {
		users_add(users, process_name(pid));
	} else {
		users_add(users, formatted("a process whose ID is not visible here"));
	}
}

static void users_read(const struct nlmsghdr *reply, void *data)
{
	struct users *users = data;
	const struct nlattr *entry;
	struct attrs table;

	table = attrs_of_nest(attrs_find(attrs_of_message(reply, 0), users->table));
	attrs_for_each(entry, table)
		if (!listens_everywhere(attrs_of_nest(entry)))
			users_add_owner(users, attrs_of_nest(entry));
}

static int users_collect(struct netlink *nl, uint32_t index, void *data)
{
	struct users *users = data;

	for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
		struct nlmsghdr *request = rdma_begin(nl, resources[i].command, NLM_F_DUMP);
		int err;

		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, index);
		users->table = resources[i].table;
		err = netlink_call(nl, users_read, users);
		if (err)
			return netlink_fail(nl, err, "list the device's users");
	}
	return 0;
}

int users_check_none(const char *name)
{
	struct users users = { .list = formatted(",") };
	int status = rdma_with_device(name, users_collect, &users);

	if (!status && users.list[1])
		status = fail("%s is in use by%s so only --force deletes it", name,
			      users.list + 1);
	free(users.list);
	return status;
}
