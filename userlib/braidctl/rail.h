/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_RAIL_H
#define BRAIDCTL_RAIL_H

#include "address.h"
#include "netlink.h"
#include "uapi/braid-netlink.h"

/* A setting's option has the value of its attribute, plus this. */
#define RAIL_OPTION	256

#define RAIL_SETTING(word, argument, attribute) \
	{ word, argument, NULL, RAIL_OPTION + BRAID_A_RAIL_##attribute }

/* An array of these, and then the ones that are given. */
#define WITH_RAIL_OPTIONS(...) {				\
	RAIL_SETTING("gateway", required_argument, GATEWAY),	\
	RAIL_SETTING("standby", no_argument, STANDBY),		\
	RAIL_SETTING("dscp", required_argument, DSCP),		\
	RAIL_SETTING("sl", required_argument, SL),		\
	RAIL_SETTING("pkey", required_argument, PKEY),		\
	RAIL_SETTING("gid", required_argument, GID),		\
	__VA_ARGS__						\
}

/* @given has a bit for the attribute of each setting. An @awaited one has not appeared. */
struct rail {
	const char *name;
	uint32_t given;
	bool awaited;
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
