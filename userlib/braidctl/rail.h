/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_RAIL_H
#define BRAIDCTL_RAIL_H

#include "address.h"
#include "netlink.h"
#include "uapi/braid-netlink.h"

/* A setting's option has the value of its attribute, plus this. */
#define RAIL_OPTION	256

#define RAIL_OPTIONS								\
	{ "gateway", required_argument, NULL, RAIL_OPTION + BRAID_A_RAIL_GATEWAY },	\
	{ "standby", no_argument, NULL, RAIL_OPTION + BRAID_A_RAIL_STANDBY },	\
	{ "dscp", required_argument, NULL, RAIL_OPTION + BRAID_A_RAIL_DSCP },	\
	{ "sl", required_argument, NULL, RAIL_OPTION + BRAID_A_RAIL_SL },	\
	{ "pkey", required_argument, NULL, RAIL_OPTION + BRAID_A_RAIL_PKEY },	\
	{ "gid", required_argument, NULL, RAIL_OPTION + BRAID_A_RAIL_GID }

/* @given has a bit for the attribute of each setting. */
struct rail {
	const char *name;
	uint32_t given;
	struct in6_addr gateway;
	struct in6_addr gid;
	unsigned long dscp;
	unsigned long sl;
	unsigned long pkey;
};

int rail_name(struct rail *rail, const char *name);
int rail_set(struct rail *rail, int option, const char *text);
void rail_put(struct nlmsghdr *request, const struct rail *rail);

#endif
