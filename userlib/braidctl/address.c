// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* IP addresses and prefixes, to and from text. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "address.h"
#include "cli.h"

int address_parse(const char *text, struct in6_addr *address)
{
	*address = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
	if (inet_pton(AF_INET, text, &address->s6_addr32[3]) == 1 ||
	    inet_pton(AF_INET6, text, address) == 1)
		return 0;
	return fail("'%s' is not an IP address", text);
}

/* A bare address is a prefix of one host. */
int prefix_parse(const char *text, struct prefix *prefix)
{
	const char *slash = strchrnul(text, '/');
	char *address = must(strndup(text, slash - text));
	unsigned int implied = strchr(address, ':') ? 0 : IPV4_MAPPED_BITS;
	int status = address_parse(address, &prefix->address);
	unsigned long length;
	char *end;

	free(address);
	prefix->length = ADDRESS_BITS;
	if (status || !*slash)
		return status;

	length = strtoul(slash + 1, &end, 10);
	if (!isdigit((unsigned char)slash[1]) || *end ||
	    length > ADDRESS_BITS - implied)
		return fail("the prefix length in '%s' must be from 0 to %u",
			    text, ADDRESS_BITS - implied);
	prefix->length = implied + length;
	if (address_is_ipv4(&prefix->address) && prefix->length < IPV4_MAPPED_BITS)
		return fail("'%s' covers both IPv4 and IPv6 addresses", text);
	return 0;
}

bool address_is_unicast(const struct in6_addr *address)
{
	in_addr_t ipv4 = ntohl(address->s6_addr32[3]);

	if (address_is_ipv4(address))
		return ipv4 != INADDR_ANY && ipv4 != INADDR_BROADCAST &&
		       !IN_MULTICAST(ipv4);
	return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_MULTICAST(address);
}

struct prefix prefix_network(struct prefix prefix)
{
	for (unsigned int bit = prefix.length; bit < ADDRESS_BITS; bit++)
		prefix.address.s6_addr[bit / 8] &= ~(0x80 >> bit % 8);
	return prefix;
}

bool prefix_covers(const struct prefix *outer, const struct prefix *inner)
{
	struct prefix a = prefix_network(*outer);
	struct prefix b = prefix_network((struct prefix){ inner->address, outer->length });

	return inner->length >= outer->length && IN6_ARE_ADDR_EQUAL(&a.address, &b.address);
}

/* Adds @subnets to the number in the first @length bits. */
int address_shift(struct in6_addr *address, unsigned int length, unsigned long subnets)
{
	struct in6_addr moved = *address;
	uint64_t carry = (uint64_t)subnets << -length % 8;
	char text[PREFIX_TEXT_SIZE];

	for (unsigned int byte = (length + 7) / 8; byte--; carry >>= 8) {
		carry += moved.s6_addr[byte];
		moved.s6_addr[byte] = carry;
	}
	if (carry || address_is_ipv4(&moved) != address_is_ipv4(address) ||
	    !address_is_unicast(&moved))
		return fail("there are not %lu subnets above that of %s", subnets,
			    address_format(address, text));
	*address = moved;
	return 0;
}

/* Here and below, @text holds PREFIX_TEXT_SIZE bytes. */
const char *address_format(const struct in6_addr *address, char *text)
{
	if (address_is_ipv4(address))
		return inet_ntop(AF_INET, &address->s6_addr32[3], text,
				 INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

const char *prefix_format(const struct prefix *prefix, char *text)
{
	unsigned int implied = address_is_ipv4(&prefix->address) ? IPV4_MAPPED_BITS : 0;
	size_t used = strlen(address_format(&prefix->address, text));

	snprintf(text + used, PREFIX_TEXT_SIZE - used, "/%u",
		 prefix->length - implied);
	return text;
}
