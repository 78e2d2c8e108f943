/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_NETDEV_H
#define BRAIDCTL_NETDEV_H

#include <linux/if_ether.h>

#include "address.h"
#include "netlink.h"

/* A Braid netdev. The socket is an rtnetlink one in the netdev's namespace. */
struct netdev {
	struct netlink nl;
	const char *name;
	int index;
};

bool netdev_derive_mac(const char *name, const char *rail, uint8_t mac[ETH_ALEN]);
int netdev_create(struct netdev *netdev, const uint8_t *mac);
int netdev_find(struct netdev *netdev);
int netdev_add_address(struct netdev *netdev, const struct prefix *prefix);
int netdev_set_up(struct netdev *netdev);
int netdev_delete(struct netdev *netdev);

#endif
