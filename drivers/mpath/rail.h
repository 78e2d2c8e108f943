/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The interface between the transport and a kind of rail.
 *
 * A rail driver makes ports: a NIC, say, with its sockets. Devices may share a
 * port, and a device's use of one is a rail. A route leads from a port to one
 * remote address. The driver knows nothing of peers or QPs, and the transport
 * nothing of the driver but this table.
 */
#ifndef BRAID_RAIL_H
#define BRAID_RAIL_H

#include <linux/in6.h>
#include <linux/llist.h>
#include <linux/netlink.h>
#include <linux/skbuff.h>

#include "../../uapi/braid-netlink.h"
#include "../compat.h"
#include "core/flow.h"
#include "pages.h"

/* Every packet handed to a driver has this much room in front. */
#define BRAID_HEADROOM		192

#define BRAID_ADDRESS_TEXT	64

/* What lend() returns if it will call braid_rail_loan_ready(). */
#define BRAID_LOAN_PENDING	1

/* Where a port can be reached. Only drivers of @kind look inside. */
struct braid_rail_address {
	u8 kind;
	u8 reserved[3];
	u8 opaque[28];
} __aligned(4);

/**
 * struct braid_port - part of a driver's object
 * @rails: those that use it; RCU, written under the RTNL
 */
struct braid_port {
	const struct braid_rail_ops *ops;
	struct list_head rails;
};

/* What the user said about a rail. Whatever was not said is zero. */
struct braid_rail_settings {
	struct in6_addr gateway;
	struct in6_addr gid;
	u16 pkey;
	u8 dscp;
	u8 sl;
	bool standby;
};

/* The PCI function that a port belongs to. Without one, @name is empty. */
struct braid_function {
	char name[24];
	char parent[24];
	int numa_node;
	bool virtual;
};

/**
 * struct braid_port_state - what a port is at present
 * @device: the name of what serves it now
 * @speed: in Mb/s, or 0 if it is not known
 * @generation: when this changes, the port's routes are closed and opened again
 */
struct braid_port_state {
	struct braid_rail_address address;
	struct braid_function function;
	char device[BRAID_RAIL_NAME_SIZE];
	enum braid_reason reason;
	u32 mtu;
	u32 speed;
	u32 generation;
};

/**
 * struct braid_route_state - what a route can do at present
 * @limit: the largest packet, or 0 if none can be sent
 * @burst_limit: the most bytes in one call of send()
 * @window: if not 0, the route loses nothing while no more is in flight, and has no
 *	congestion to control
 * @relays: hosts on the way, each of which waits for a whole burst
 * @min_loan: less than this is cheaper to copy; 0 unless the driver lends
 * @max_loan: the most that it lends at once; at least twice @min_loan
 * @reason: why @limit is 0, or else why answers would not get in
 */
struct braid_route_state {
	u32 limit;
	u32 burst_limit;
	u32 window;
	u8 relays;
	u32 min_loan;
	u32 max_loan;
	enum braid_reason reason;
};

/* Part of a driver's object. */
struct braid_route {
	struct braid_port *port;
};

/**
 * struct braid_rail_transfer - memory lent to the peer, or fetched from it
 * @core: Its handle names a loan. The driver sets that in lend(), and reads it in
 *	fetch(), where it is the peer's word and no more.
 * @private: the driver's, as is @queue_link, which starts empty
 * @extents: one for a loan. A driver may shorten that one, but not to nothing.
 */
struct braid_rail_transfer {
	struct braid_transfer core;
	struct braid_peer *peer;
	struct braid_route *route;
	struct list_head link;
	struct llist_node ready_link;
	struct llist_node done_link;
	bool is_loan;
	bool ok;

	void *private;
	struct list_head queue_link;
	u32 nr_extents;
	struct braid_extent extents[];
};

/**
 * struct braid_group_ops - how a kind of rail sends one packet to many
 * @open: Returns a route for sending to the group @key, or with @listen one whose
 *	existence has the port receive from it; or NULL. Under the RTNL.
 * @close: Under the RTNL.
 * @name: Called with each listener of a route that sends, or each source of one that
 *	listens, and then with NULL. May sleep, and run beside @send. Optional.
 * @limit: The largest packet, or 0 if none can be sent. Called now and then.
 * @send: As for any route, and serialised with @limit.
 *
 * A driver need not know whether its fabric replicates. Listeners that get nothing
 * are served another way, and those that get a packet twice take it once.
 */
struct braid_group_ops {
	struct braid_route *(*open)(struct braid_port *port, u32 key, bool listen,
				    const struct braid_rail_settings *settings);
	void (*close)(struct braid_route *route);
	void (*name)(struct braid_route *route, const struct braid_rail_address *other);
	u32 (*limit)(struct braid_route *route);
	void (*send)(struct braid_route *route, struct sk_buff *skb, u32 segment);
};

/**
 * struct braid_rail_ops - a kind of rail
 * @name: as users see it
 * @kind: in its addresses
 * @tier: how near its peers are
 * @groups: its multicast. Optional.
 * @open: Returns the port that @name stands for, which may be in use already,
 *	or -ENODEV without a message if the name is none of this driver's.
 *	Under the RTNL.
 * @close: The last rail has left. Under the RTNL. Optional.
 * @query: May sleep. Call braid_port_changed() when the answer changes.
 * @format: Writes an address for users to read, as seen from @local.
 * @greet: Sends a handshake packet to @to, or with NULL to all on the link, in
 *	a way that only a host's administrator can. May sleep.
 * @on_link: Whether @address is reached without a router. May sleep.
 * @to_ip: Lists an address's IP addresses, for configured peers. Optional, and
 *	only with @from_ip.
 * @from_ip: The reverse.
 * @route_open: May sleep. With an error there is no path; -EHOSTUNREACH is for an
 *	address that this port will never reach.
 * @route_close: May sleep. The route's transfers have all ended.
 * @route_query: Called now and then under traffic, and when the port changes.
 * @route_heard: @skb, known to be the peer's, came from the route's far end.
 *	With NULL: nothing has come for a long time. Optional.
 * @send: Takes @skb, which holds packets of @segment bytes back to back. The
 *	same @vpath must take the same way. On a cable, the priority of @skb is its
 *	lane. It must not call the transport.
 * @claim: Returns room in which to build up to @size bytes of packets, or NULL to
 *	get them through @send. Optional, and only with @commit.
 * @commit: Sends the first @length of those, which may be none. It follows a claim
 *	on the same CPU, with bottom halves off throughout.
 * @poll: A program has nothing better to do than wait for packets. Receives some,
 *	or returns after a moment or once @done is true. Returns whether traffic has
 *	come of late. With bottom halves off. Optional.
 * @lend: Makes memory fetchable by the route's far end. Optional, and only
 *	with the next two. Unless it fails, it must in the end lead to a call
 *	of braid_rail_transfer_done(), after which the memory is out of reach.
 * @fetch: Starts to copy a loan into place; ends as @lend does.
 * @cancel: Ends a transfer without waiting for any peer. It may be called more
 *	than once, and for a transfer that has been reported done.
 *
 * Calls for one route are serialised. Unless noted, none may sleep.
 */
struct braid_rail_ops {
	struct list_head link;
	struct module *owner;
	const char *name;
	u8 kind;
	enum braid_tier tier;
	const struct braid_group_ops *groups;

	struct braid_port *(*open)(struct net *net, const char *name,
				   const struct braid_rail_settings *settings,
				   struct netlink_ext_ack *extack);
	void (*close)(struct braid_port *port);
	void (*query)(struct braid_port *port, struct braid_port_state *state);
	void (*format)(const struct braid_rail_address *address,
		       const struct braid_rail_address *local,
		       char text[BRAID_ADDRESS_TEXT]);

	void (*greet)(struct braid_port *port, const struct braid_rail_address *to,
		      const struct braid_rail_settings *settings, struct sk_buff *skb);
	bool (*on_link)(struct braid_port *port,
			const struct braid_rail_address *address);
	bool (*to_ip)(const struct braid_rail_address *address, unsigned int index,
		      struct in6_addr *ip);
	void (*from_ip)(struct braid_rail_address *address,
			const struct in6_addr *ip);

	struct braid_route *(*route_open)(struct braid_port *port,
					  const struct braid_rail_address *to,
					  const struct braid_rail_settings *settings);
	void (*route_close)(struct braid_route *route);
	void (*route_query)(struct braid_route *route,
			    struct braid_route_state *state);
	void (*route_heard)(struct braid_route *route, const struct sk_buff *skb);
	void (*send)(struct braid_route *route, struct sk_buff *skb, u32 segment,
		     u8 vpath);
	void *(*claim)(struct braid_route *route, u32 size);
	void (*commit)(struct braid_route *route, u32 length, u32 segment);
	bool (*poll)(struct braid_port *port, bool (*done)(void *context), void *context);

	int (*lend)(struct braid_route *route, struct braid_rail_transfer *loan);
	int (*fetch)(struct braid_route *route, struct braid_rail_transfer *fetch);
	void (*cancel)(struct braid_rail_transfer *transfer);
};

/**
 * struct braid_delivery - what a driver knows about packets that came in
 * @segment: the size of each but the last
 * @marked: the network saw congestion
 * @astray: they were meant for another port, which is good enough to greet by
 * @greeter: who sent them, if they came the way that greet() sends; else NULL
 */
struct braid_delivery {
	u32 segment;
	bool marked;
	bool astray;
	const struct braid_rail_address *greeter;
};

void braid_rail_register(struct braid_rail_ops *ops);
void braid_rail_unregister(struct braid_rail_ops *ops);
void braid_port_init(struct braid_port *port, const struct braid_rail_ops *ops);
void braid_port_changed(struct braid_port *port);
void braid_port_receive(struct braid_port *port, struct sk_buff *skb,
			const struct braid_delivery *delivery);
void braid_port_receive_bytes(struct braid_port *port, void *bytes, u32 length,
			      const struct braid_delivery *delivery);
bool braid_transfer_copy(const struct braid_rail_transfer *fetch,
			 const struct braid_rail_transfer *loan);
void braid_rail_loan_ready(struct braid_rail_transfer *loan);
void braid_function_of(struct device *device, struct braid_function *function);
void braid_rail_transfer_done(struct braid_rail_transfer *transfer, bool ok);

#endif
