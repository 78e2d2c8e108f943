/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_FAMILY_H
#define BRAIDCTL_FAMILY_H

#include <linux/genetlink.h>

#include "address.h"
#include "netlink.h"
#include "rail.h"
#include "uapi/braid-netlink.h"

struct rule {
	struct prefix prefix;
	bool has_via;
	struct prefix via;
};

int device_check_name(const char *name);
int rule_parse(const char *prefix, const char *via, struct rule *rule);

int family_dump(const char *name, netlink_reader *reader, void *data);
int family_rail(enum braid_cmd command, const char *name, const struct rail *rail);
int family_offer_rail(const char *name, const struct rail *rail, bool *absent);
int family_rule(enum braid_cmd command, const char *name, const struct rule *rule);
int family_join(const char *name, const char *domain, uint64_t cgroup);
int family_mesh(const char *name, uint8_t x, uint8_t y);
int family_pause(const char *name, uint32_t ms);
int family_key(const char *name, const uint8_t *key);
int family_ping(const char *name, const struct in6_addr *address);
int family_listen(struct netlink *nl, const char *name);
int family_delete(const char *name);

#endif
