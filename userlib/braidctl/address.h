/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_ADDRESS_H
#define BRAIDCTL_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>

#define ADDRESS_BITS		128
#define IPV4_MAPPED_BITS	96
#define PREFIX_TEXT_SIZE	(INET6_ADDRSTRLEN + sizeof("/128"))

/* As on the wire: IPv4 is mapped into IPv6, and the length counts all bits. */
struct prefix {
	struct in6_addr address;
	unsigned int length;
};

int address_parse(const char *text, struct in6_addr *address);
int prefix_parse(const char *text, struct prefix *prefix);
bool address_is_unicast(const struct in6_addr *address);
struct prefix prefix_network(struct prefix prefix);
bool prefix_covers(const struct prefix *outer, const struct prefix *inner);
int address_shift(struct in6_addr *address, unsigned int length, unsigned long subnets);
const char *address_format(const struct in6_addr *address, char *text);
const char *prefix_format(const struct prefix *prefix, char *text);

static inline bool address_is_ipv4(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address);
}

#endif
