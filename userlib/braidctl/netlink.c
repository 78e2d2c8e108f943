// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests and replies, for any netlink protocol. */
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "netlink.h"

/* The most that the kernel puts in one datagram of a dump. */
#define REPLY_SIZE	32768

int netlink_open(struct netlink *nl, int protocol)
{
	int on = 1;

	*nl = (struct netlink){ .socket = mnl_socket_open2(protocol, SOCK_CLOEXEC) };
	/* A capped ACK omits the request, so its attributes are easy to find. */
	if (nl->socket &&
	    !mnl_socket_setsockopt(nl->socket, NETLINK_EXT_ACK, &on, sizeof(on)) &&
	    !mnl_socket_setsockopt(nl->socket, NETLINK_CAP_ACK, &on, sizeof(on)))
		return 0;

	fail("cannot open %s socket: %s",
	     protocol == NETLINK_RDMA ? "an RDMA netlink" : "a netlink",
	     strerror(errno));
	netlink_close(nl);
	return FAILED;
}

void netlink_close(struct netlink *nl)
{
	if (nl->socket)
		mnl_socket_close(nl->socket);
	nl->socket = NULL;
}

struct nlmsghdr *netlink_begin(struct netlink *nl, uint16_t type, uint16_t flags)
{
	struct nlmsghdr *request;

	memset(nl->request, 0, sizeof(nl->request));
	request = mnl_nlmsg_put_header(nl->request);
	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return request;
}

/* An ACK and the end of a dump both start with an errno. */
static int netlink_verdict(struct netlink *nl, const struct nlmsghdr *reply)
{
	size_t header = reply->nlmsg_type == NLMSG_ERROR ?
			sizeof(struct nlmsgerr) : sizeof(int);
	const char *reason;

	if (mnl_nlmsg_get_payload_len(reply) < header)
		return -EBADMSG;
	reason = attr_string(attrs_find(attrs_of_message(reply, header),
					NLMSGERR_ATTR_MSG));
	if (reason)
		snprintf(nl->reason, sizeof(nl->reason), "%s", reason);
	return *(const int *)mnl_nlmsg_get_payload(reply);
}

/* Send the request, and give each reply to @reader. Return: 0 or -errno. */
int netlink_call(struct netlink *nl, netlink_reader *reader, void *data)
{
	const struct nlmsghdr *request = (const void *)nl->request;
	char buffer[REPLY_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));

	nl->reason[0] = '\0';
	if (mnl_socket_sendto(nl->socket, request, request->nlmsg_len) < 0)
		return -errno;

	for (;;) {
		int left = (int)mnl_socket_recvfrom(nl->socket, buffer, sizeof(buffer));
		const struct nlmsghdr *reply = (const void *)buffer;

		if (left < 0)
			return -errno;
		for (; mnl_nlmsg_ok(reply, left); reply = mnl_nlmsg_next(reply, &left)) {
			if (reply->nlmsg_type == NLMSG_ERROR ||
			    reply->nlmsg_type == NLMSG_DONE)
				return netlink_verdict(nl, reply);
			if (reader)
				reader(reply, data);
		}
	}
}

/* Give @reader what a group is sent. Return: 0, -ETIMEDOUT or another -errno. */
int netlink_hear(struct netlink *nl, netlink_reader *reader, void *data, int timeout_ms)
{
	char buffer[REPLY_SIZE] __attribute__((aligned(NLMSG_ALIGNTO)));
	struct pollfd fd = { mnl_socket_get_fd(nl->socket), POLLIN, 0 };
	const struct nlmsghdr *message = (const void *)buffer;
	int left;

	if (!poll(&fd, 1, timeout_ms))
		return -ETIMEDOUT;
	left = (int)mnl_socket_recvfrom(nl->socket, buffer, sizeof(buffer));
	if (left < 0)
		return -errno;
	for (; mnl_nlmsg_ok(message, left); message = mnl_nlmsg_next(message, &left))
		reader(message, data);
	return 0;
}

/* Report what could not be done, and the best reason known. */
int netlink_fail(const struct netlink *nl, int err, const char *format, ...)
{
	const char *reason = strerror(-err);
	char action[256];
	va_list args;

	va_start(args, format);
	vsnprintf(action, sizeof(action), format, args);
	va_end(args);

	if (nl->reason[0])
		reason = nl->reason;
	else if (err == -EPERM)
		reason = "only root may do this (it needs CAP_NET_ADMIN)";
	return fail("cannot %s: %s", action, reason);
}

struct attrs attrs_of_message(const struct nlmsghdr *message, size_t header)
{
	size_t size = mnl_nlmsg_get_payload_len(message);

	if (size < MNL_ALIGN(header))
		return (struct attrs){};
	return (struct attrs){ mnl_nlmsg_get_payload_offset(message, header),
			       size - MNL_ALIGN(header) };
}

struct attrs attrs_of_nest(const struct nlattr *nest)
{
	if (!nest)
		return (struct attrs){};
	return (struct attrs){ mnl_attr_get_payload(nest),
			       mnl_attr_get_payload_len(nest) };
}

const struct nlattr *attrs_next(struct attrs attrs, const struct nlattr *attr)
{
	const struct nlattr *next = attr ? mnl_attr_next(attr) : attrs.start;
	long used = (const char *)next - (const char *)attrs.start;

	return mnl_attr_ok(next, (int)(attrs.size - used)) ? next : NULL;
}

const struct nlattr *attrs_find(struct attrs attrs, uint16_t type)
{
	const struct nlattr *attr;

	attrs_for_each(attr, attrs)
		if (mnl_attr_get_type(attr) == type)
			break;
	return attr;
}

const void *attr_bytes(const struct nlattr *attr, size_t size)
{
	if (!attr || mnl_attr_get_payload_len(attr) != size)
		return NULL;
	return mnl_attr_get_payload(attr);
}

const char *attr_string(const struct nlattr *attr)
{
	if (!attr || mnl_attr_validate(attr, MNL_TYPE_NUL_STRING))
		return NULL;
	return mnl_attr_get_str(attr);
}

bool attr_uint(const struct nlattr *attr, uint64_t *value)
{
	if (attr_bytes(attr, sizeof(uint8_t)))
		*value = mnl_attr_get_u8(attr);
	else if (attr_bytes(attr, sizeof(uint16_t)))
		*value = mnl_attr_get_u16(attr);
	else if (attr_bytes(attr, sizeof(uint32_t)))
		*value = mnl_attr_get_u32(attr);
	else if (attr_bytes(attr, sizeof(uint64_t)))
		*value = mnl_attr_get_u64(attr);
	else
		return false;
	return true;
}
