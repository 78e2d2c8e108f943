// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RDMA device, through RDMA netlink. */
#include <errno.h>
#include <string.h>

#include "netns.h"
#include "rdma.h"
#include "uapi/braid-netlink.h"

struct nlmsghdr *rdma_begin(struct netlink *nl, unsigned int command, uint16_t flags)
{
	return netlink_begin(nl, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags);
}

static void rdma_read_mode(const struct nlmsghdr *reply, void *data)
{
	bool *exclusive = data;
	uint64_t shared;

	if (attr_uint(attrs_find(attrs_of_message(reply, 0),
				 RDMA_NLDEV_SYS_ATTR_NETNS_MODE), &shared))
		*exclusive = !shared;
}

/* In exclusive mode a device is visible from one network namespace only. */
int rdma_is_exclusive(bool *exclusive)
{
	struct netlink nl;
	int err;

	*exclusive = false;
	if (netlink_open(&nl, NETLINK_RDMA))
		return FAILED;
	rdma_begin(&nl, RDMA_NLDEV_CMD_SYS_GET, 0);
	err = netlink_call(&nl, rdma_read_mode, exclusive);
	netlink_close(&nl);
	return err ? netlink_fail(&nl, err, "read the RDMA namespace mode") : 0;
}

/* The kernel seeks the netdev in the current network namespace. */
int rdma_add_link(const char *name)
{
	struct nlmsghdr *request;
	struct netlink nl;
	int err;

	if (netlink_open(&nl, NETLINK_RDMA))
		return FAILED;
	request = rdma_begin(&nl, RDMA_NLDEV_CMD_NEWLINK, 0);
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_DEV_NAME, name);
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_LINK_TYPE, BRAID_LINK_KIND);
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_NDEV_NAME, name);
	err = netlink_call(&nl, NULL, NULL);
	netlink_close(&nl);

	/* ENFILE is ib_core's word for a name that is taken. */
	if (err == -ENFILE)
		return fail("an RDMA device named %s already exists", name);
	return err ? netlink_fail(&nl, err, "add RDMA device %s", name) : 0;
}

struct rdma_search {
	const char *name;
	rdma_job *job;
	void *data;
	uint64_t index;
	bool found;
};

static void rdma_read_device(const struct nlmsghdr *reply, void *data)
{
	struct attrs attrs = attrs_of_message(reply, 0);
	const char *name = attr_string(attrs_find(attrs, RDMA_NLDEV_ATTR_DEV_NAME));
	struct rdma_search *search = data;

	if (name && !strcmp(name, search->name))
		search->found = attr_uint(attrs_find(attrs, RDMA_NLDEV_ATTR_DEV_INDEX),
					  &search->index);
}

static int rdma_search_here(void *data)
{
	struct rdma_search *search = data;
	struct netlink nl;
	int err, status = 0;

	if (netlink_open(&nl, NETLINK_RDMA))
		return FAILED;
	rdma_begin(&nl, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	err = netlink_call(&nl, rdma_read_device, search);
	if (err)
		status = netlink_fail(&nl, err, "list the RDMA devices");
	else if (search->found)
		status = search->job(&nl, search->index, search->data);
	netlink_close(&nl);
	return status;
}

/* Run @job, if the device exists, in a network namespace that can see it. */
int rdma_with_device(const char *name, rdma_job *job, void *data)
{
	struct rdma_search search = { .name = name, .job = job, .data = data };
	bool exclusive;

	if (rdma_is_exclusive(&exclusive))
		return FAILED;
	if (exclusive)
		return netns_search(rdma_search_here, &search, &search.found);
	return rdma_search_here(&search);
}

struct rdma_move {
	int netns;
	bool done;
};

static int rdma_move_job(struct netlink *nl, uint32_t index, void *data)
{
	struct nlmsghdr *request = rdma_begin(nl, RDMA_NLDEV_CMD_SET, 0);
	struct rdma_move *move = data;
	int err;

	mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, index);
	mnl_attr_put_u32(request, RDMA_NLDEV_NET_NS_FD, move->netns);
	err = netlink_call(nl, NULL, NULL);
	move->done = !err;
	return err ? netlink_fail(nl, err, "move the RDMA device to its namespace") : 0;
}

/* A new RDMA device starts in the first namespace, wherever its netdev is. */
int rdma_move(const char *name, int netns)
{
	struct rdma_move move = { .netns = netns };

	if (rdma_with_device(name, rdma_move_job, &move))
		return FAILED;
	if (!move.done)
		return fail("RDMA device %s is out of reach: create it from the host, with --netns",
			    name);
	return 0;
}
