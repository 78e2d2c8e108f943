// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The udp rail's groups are IP multicast groups of the link.
 */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "node.h"
#include "udp.h"

/* 239.192.0.0/14 is for an organisation's own use. */
#define IPV4_GROUPS	0xefc00000
#define IPV4_BITS	18

/* Transient and link-local. A group id with its top bit set is for dynamic use. */
#define IPV6_GROUPS	0xff120000
#define IPV6_DYNAMIC	0x80000000

void braid_ip_group(u32 key, bool ipv4, struct in6_addr *ip)
{
	if (ipv4)
		ipv6_addr_set_v4mapped(htonl(IPV4_GROUPS | key >> (32 - IPV4_BITS)), ip);
	else
		ipv6_addr_set(ip, htonl(IPV6_GROUPS), 0, 0, htonl(IPV6_DYNAMIC | key >> 1));
}

/* A socket could join only a few groups, so it is the interface that does. */
void braid_ip_membership(struct net_device *dev, const struct in6_addr *ip, bool member)
{
	struct in_device *in = __in_dev_get_rtnl(dev);

	if (!ipv6_addr_v4mapped(ip) && member)
		ipv6_dev_mc_inc(dev, ip);
	else if (!ipv6_addr_v4mapped(ip))
		ipv6_dev_mc_dec(dev, ip);
	else if (in && member)
		ip_mc_inc_group(in, ip->s6_addr32[3]);
	else if (in)
		ip_mc_dec_group(in, ip->s6_addr32[3]);
}

/* A source sends by whichever version it has an address of, so a listener joins both. */
static void set_membership(struct braid_udp_route *route, struct braid_udp_binding *binding,
			   bool member)
{
	struct in6_addr ip4;

	if (!binding || !route->listens)
		return;
	ipv6_addr_set_v4mapped(route->to.ip4, &ip4);
	braid_ip_membership(binding->dev, &ip4, member);
	braid_ip_membership(binding->dev, &route->to.ip6, member);
}

/* The port has a new interface, or is about to lose the one that it has. */
void braid_udp_groups_move(struct braid_udp_binding *binding, bool member)
{
	struct braid_udp_route *route;

	ASSERT_RTNL();

	list_for_each_entry(route, &binding->port->groups, group_link)
		set_membership(route, binding, member);
}

static struct braid_route *open_group(struct braid_port *base, u32 key, bool listen,
				      const struct braid_rail_settings *settings)
{
	struct braid_udp_address to = { .kind = BRAID_UDP_KIND };
	struct braid_udp_port *port = braid_udp_port(base);
	struct braid_udp_route *route;
	struct braid_route *opened;

	braid_ip_group(key, true, &to.ip6);
	to.ip4 = to.ip6.s6_addr32[3];
	braid_ip_group(key, false, &to.ip6);
	opened = braid_udp_route_open(base, (void *)&to, settings);
	if (IS_ERR(opened))
		return NULL;
	route = braid_udp_route(opened);
	route->to_all = true;
	route->listens = listen;
	list_add(&route->group_link, &port->groups);
	set_membership(route, rtnl_dereference(port->binding), true);
	return opened;
}

static void close_group(struct braid_route *base)
{
	struct braid_udp_route *route = braid_udp_route(base);

	set_membership(route, rtnl_dereference(braid_udp_port(base->port)->binding), false);
	list_del(&route->group_link);
	braid_udp_route_close(base);
}

static u32 limit(struct braid_route *route)
{
	struct braid_route_state state = {};

	braid_udp_route_query(route, &state);
	return state.limit;
}

static void send(struct braid_route *route, struct sk_buff *skb, u32 segment)
{
	braid_udp_send(route, skb, segment, 0);
}

const struct braid_group_ops braid_udp_group_ops = {
	.open = open_group,
	.close = close_group,
	.limit = limit,
	.send = send,
};
