/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_NETDEV_H
#define BRAIDCTL_NETDEV_H

#include "address.h"
#include "netlink.h"

/* A Braid netdev. The socket is an rtnetlink one in the netdev's namespace. */
struct netdev {
	struct netlink nl;
	const char *name;
	int index;
};

int netdev_create(struct netdev *netdev);
int netdev_add_address(struct netdev *netdev, const struct prefix *prefix);
int netdev_set_up(struct netdev *netdev);
int netdev_delete(struct netdev *netdev);

#endif
