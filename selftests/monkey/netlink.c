// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests to the netlink family, and for links of Braid's kind. */
#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>

#include "../../uapi/braid-netlink.h"
#include "monkey.h"

static const char *const scratch[] = { "scratch0", "scratch1" };
static char message[1024] __attribute__((aligned(8)));
static uint16_t family;

static int take_family(const struct nlmsghdr *reply, void *unused)
{
	const struct nlattr *attr;

	if (reply->nlmsg_type == GENL_ID_CTRL)
		mnl_attr_for_each(attr, reply, GENL_HDRLEN)
			if (mnl_attr_get_type(attr) == CTRL_ATTR_FAMILY_ID)
				family = mnl_attr_get_u16(attr);
	return MNL_CB_OK;
}

static struct nlmsghdr *begin(uint16_t type, uint16_t flags, const void *header, size_t size)
{
	struct nlmsghdr *request = mnl_nlmsg_put_header(message);

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(request, size), header, size);
	return request;
}

/* Some dumps are abandoned. */
static void talk(int bus, const struct nlmsghdr *request)
{
	struct mnl_socket *sock = need(mnl_socket_open(bus), "opening netlink");
	static char reply[1 << 15] __attribute__((aligned(8)));
	int status = MNL_CB_OK;

	must(mnl_socket_sendto(sock, request, request->nlmsg_len) < 0 ? -1 : 0, "sending");
	do {
		ssize_t length = mnl_socket_recvfrom(sock, reply, sizeof(reply));

		if (length > 0)
			status = mnl_cb_run(reply, length, 0, 0, take_family, NULL);
	} while (status == MNL_CB_OK && below(16));
	configured += status == MNL_CB_STOP;
	mnl_socket_close(sock);
}

static void change_link(void)
{
	struct ifinfomsg link = { .ifi_flags = below(4) ? IFF_UP : 0, .ifi_change = IFF_UP };
	struct nlmsghdr *request = begin(below(8) ? RTM_NEWLINK : RTM_DELLINK, NLM_F_CREATE, &link,
					 sizeof(link));
	struct nlattr *nest;

	mnl_attr_put_strz(request, IFLA_IFNAME, PICK(scratch));
	if (!below(4))
		mnl_attr_put_u32(request, IFLA_MTU, below(10000));
	nest = mnl_attr_nest_start(request, IFLA_LINKINFO);
	mnl_attr_put_strz(request, IFLA_INFO_KIND, BRAID_LINK_KIND);
	mnl_attr_nest_end(request, nest);
	talk(NETLINK_ROUTE, request);
}

static void add_rdma_link(void)
{
	struct nlmsghdr *request = begin(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_NEWLINK), 0,
					 "", 0);

	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_DEV_NAME, PICK(scratch));
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_LINK_TYPE, BRAID_LINK_KIND);
	mnl_attr_put_strz(request, RDMA_NLDEV_ATTR_NDEV_NAME, below(8) ? PICK(scratch) : "eth0");
	talk(NETLINK_RDMA, request);
}

/* One in ten is missing, and a few have another length. */
static void put(struct nlmsghdr *request, uint16_t type, const void *value, size_t size)
{
	if (below(10))
		mnl_attr_put(request, type, mostly(size) % (size + 1), value);
}

static void put_number(struct nlmsghdr *request, uint16_t type, uint32_t value, size_t size)
{
	value = mostly(value);
	put(request, type, &value, size);
}

static void put_address(struct nlmsghdr *request, uint16_t type)
{
	const uint8_t address[16] = { [10] = 0xff, 0xff, 10, below(2) ? 99 : 1, below(2),
				      below(2) * below(4) };

	put(request, type, address, sizeof(address));
}

static void put_rail(struct nlmsghdr *request, bool spare_eth0)
{
	static const char *const names[] = { "eth0", "eth1", "eth1", "lo", "auto", "scratch0",
					     "rxe0/1", "rxe0/", "local", "" };
	struct nlattr *nest = mnl_attr_nest_start(request, BRAID_A_RAIL);

	mnl_attr_put_strz(request, BRAID_A_RAIL_NAME,
			  names[below(ARRAY_SIZE(names)) ?: spare_eth0]);
	if (!below(4))
		mnl_attr_put(request, BRAID_A_RAIL_STANDBY, 0, "");
	if (!below(4))
		put_address(request, below(2) ? BRAID_A_RAIL_GATEWAY : BRAID_A_RAIL_GID);
	if (!below(4))
		put_number(request, BRAID_A_RAIL_DSCP + below(2), below(20), 1);
	mnl_attr_nest_end(request, nest);
}

static void put_rule(struct nlmsghdr *request)
{
	struct nlattr *nest = mnl_attr_nest_start(request, BRAID_A_RULE);
	unsigned int length = below(2) ? 120 : 128;

	put_address(request, BRAID_A_RULE_PREFIX);
	put_number(request, BRAID_A_RULE_PREFIX_LEN, length, 1);
	put_address(request, BRAID_A_RULE_VIA);
	put_number(request, BRAID_A_RULE_VIA_LEN, length, 1);
	mnl_attr_nest_end(request, nest);
}

/* The device that the other threads use keeps its first rail, and so its peer. */
static void ask_family(struct side *side)
{
	struct genlmsghdr header = { .cmd = below(BRAID_CMD_EVENT + 2) };
	bool live = below(2) && (header.cmd < BRAID_CMD_DELETE || header.cmd == BRAID_CMD_PING ||
				 header.cmd == BRAID_CMD_PAUSE);
	struct nlmsghdr *request = begin(family, header.cmd == BRAID_CMD_GET ? NLM_F_DUMP : 0,
					 &header, sizeof(header));
	const char *name = live ? ibv_get_device_name(side->pd->context->device) : PICK(scratch);

	put(request, BRAID_A_NAME, name, strlen(name) + 1);
	put_rail(request, live);
	put_rule(request);
	put(request, BRAID_A_DOMAIN, below(4) ? "job" : "-/%", 4);
	put_number(request, BRAID_A_PAUSE, below(100), 4);
	put_number(request, BRAID_A_MESH_X, below(2), 1);
	put_number(request, BRAID_A_MESH_Y, 0, 1);
	put(request, BRAID_A_KEY, side->memory, BRAID_KEY_SIZE);
	put_address(request, BRAID_A_ADDRESS);
	talk(NETLINK_GENERIC, request);
}

void configure(struct side *side)
{
	struct genlmsghdr header = { .cmd = CTRL_CMD_GETFAMILY };
	unsigned int choice = below(8);

	if (!family) {
		struct nlmsghdr *request = begin(GENL_ID_CTRL, 0, &header, sizeof(header));

		mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, BRAID_GENL_NAME);
		talk(NETLINK_GENERIC, request);
	} else if (choice == 0) {
		change_link();
	} else if (choice == 1) {
		add_rdma_link();
	} else {
		ask_family(side);
	}
}
