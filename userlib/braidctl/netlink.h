/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_NETLINK_H
#define BRAIDCTL_NETLINK_H

#include <libmnl/libmnl.h>
#include <stdint.h>

#include "cli.h"

/**
 * struct netlink - a socket with one request at a time
 * @socket: bound to the network namespace in which it was opened
 * @family: generic netlink only: the number of Braid's family
 * @group: and that of its events
 * @reason: the kernel's words for its last refusal, if it gave any
 * @request: ample, since callers bound the strings that they add
 */
struct netlink {
	struct mnl_socket *socket;
	uint16_t family;
	uint32_t group;
	char reason[256];
	char request[1024] __attribute__((aligned(NLMSG_ALIGNTO)));
};

typedef void netlink_reader(const struct nlmsghdr *reply, void *data);

int netlink_open(struct netlink *nl, int protocol);
void netlink_close(struct netlink *nl);
struct nlmsghdr *netlink_begin(struct netlink *nl, uint16_t type, uint16_t flags);
int netlink_call(struct netlink *nl, netlink_reader *reader, void *data);
int netlink_hear(struct netlink *nl, netlink_reader *reader, void *data, int timeout_ms);
__printf(3, 4)
int netlink_fail(const struct netlink *nl, int err, const char *format, ...);

/* Attributes lie end to end in a nest, or in a message after its header. */
struct attrs {
	const void *start;
	size_t size;
};

#define attrs_for_each(attr, attrs) \
	for ((attr) = attrs_next(attrs, NULL); attr; (attr) = attrs_next(attrs, attr))

struct attrs attrs_of_message(const struct nlmsghdr *message, size_t header);
struct attrs attrs_of_nest(const struct nlattr *nest);
const struct nlattr *attrs_next(struct attrs attrs, const struct nlattr *attr);
const struct nlattr *attrs_find(struct attrs attrs, uint16_t type);

/* An attribute that is NULL or has the wrong form gives NULL or false. */
const void *attr_bytes(const struct nlattr *attr, size_t size);
const char *attr_string(const struct nlattr *attr);
bool attr_uint(const struct nlattr *attr, uint64_t *value);

#endif
