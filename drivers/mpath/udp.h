/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The udp rail: a port is a netdev with a socket for each IP version.
 */
#ifndef BRAID_UDP_H
#define BRAID_UDP_H

#include <linux/netdevice.h>
#include <linux/seqlock.h>
#include <net/ipv6.h>

#include "rail.h"

#define BRAID_UDP_KIND		1

/* Data leaves from this port plus its lane and virtual path, above the ephemeral range. */
#define BRAID_UDP_SOURCE_PORT	61000

/* A struct braid_rail_address of our kind. What is absent is zero. */
struct braid_udp_address {
	u8 kind;
	u8 reserved[3];
	__be32 ip4;
	struct in6_addr ip6;
	u8 mac[ETH_ALEN];
	u8 padding[2];
};

/* What a port has while its interface exists. @sock6 is NULL without IPv6. */
struct braid_udp_binding {
	struct braid_udp_port *port;
	struct net_device *dev;
	netdevice_tracker tracker;
	u32 speed;
	struct socket *sock4;
	struct socket *sock6;
	spinlock_t reading; /* dequeuing from either; outside @turns */
	spinlock_t turns[BRAID_VPATHS]; /* by source port; outside the transport's locks */
};

/**
 * struct braid_udp_port - see the top of this file
 * @net: with @name, says which interface to take over if its own has gone
 * @binding: written under the RTNL
 * @routes: under @routes_mutex
 * @groups: those of them that lead to groups; under the RTNL
 */
struct braid_udp_port {
	struct braid_port port;
	struct list_head link;
	struct net *net;
	char name[IFNAMSIZ];
	struct braid_udp_binding __rcu *binding;
	seqlock_t address_lock;
	struct braid_udp_address address;
	struct mutex routes_mutex; /* nests inside a node's */
	struct list_head routes;
	struct list_head groups;
};

/**
 * struct braid_udp_route - the way from a port to one remote address
 * @to_all: @to is a group of our choosing. No peer may have us send to many.
 * @listens: the port's interface is a member of it
 * @dst: Touched only under RCU while the port has a binding, so that it can be
 *	dropped a grace period after the binding is.
 * @from: our address when @dst was looked up
 * @adjacent: no router lies between, so that frames may go straight to @mac
 * @heard: @mac is where the peer's frames come from, not just what it claims
 * @tries: bursts sent since it was last @heard
 */
struct braid_udp_route {
	struct braid_route route;
	struct list_head link;
	struct list_head group_link;
	struct braid_udp_address to;
	struct in6_addr gateway;
	u8 dscp;
	bool to_all;
	bool listens;

	struct dst_entry *dst;
	u32 cookie;
	struct braid_udp_address from;
	bool ipv6;
	bool adjacent;
	bool heard;
	u8 tries;
	u8 mac[ETH_ALEN];
	u16 ip_id;
};

static inline struct braid_udp_port *braid_udp_port(struct braid_port *port)
{
	return container_of(port, struct braid_udp_port, port);
}

static inline struct braid_udp_route *braid_udp_route(struct braid_route *route)
{
	return container_of(route, struct braid_udp_route, route);
}

static inline const struct braid_udp_address *
braid_udp_address(const struct braid_rail_address *address)
{
	BUILD_BUG_ON(sizeof(struct braid_udp_address) != sizeof(*address));
	return (const void *)address;
}

static inline struct braid_udp_address braid_udp_own(struct braid_udp_port *port)
{
	struct braid_udp_address address;
	unsigned int sequence;

	do {
		sequence = read_seqbegin(&port->address_lock);
		address = port->address;
	} while (read_seqretry(&port->address_lock, sequence));
	return address;
}

/* udp_group.c */
extern const struct braid_group_ops braid_udp_group_ops;
void braid_udp_groups_move(struct braid_udp_binding *binding, bool member);

/* udp_receive.c */
int braid_udp_listen(struct braid_udp_binding *binding);
void braid_udp_unlisten(struct braid_udp_binding *binding);

/* udp_route.c */
struct braid_route *braid_udp_route_open(struct braid_port *port,
					 const struct braid_rail_address *to,
					 const struct braid_rail_settings *settings);
void braid_udp_route_close(struct braid_route *route);
void braid_udp_route_query(struct braid_route *route,
			   struct braid_route_state *state);
void braid_udp_route_heard(struct braid_route *route, const struct sk_buff *skb);
bool braid_udp_route_find(struct braid_udp_route *route,
			  struct braid_udp_binding *binding);
void braid_udp_routes_forget(struct braid_udp_port *port);
bool braid_udp_on_link(struct braid_port *port,
		       const struct braid_rail_address *address);

/* udp_transmit.c */
void braid_udp_send(struct braid_route *route, struct sk_buff *skb, u32 segment,
		    u8 vpath);
void braid_udp_greet(struct braid_port *port, const struct braid_rail_address *to,
		     const struct braid_rail_settings *settings, struct sk_buff *skb);

#endif
