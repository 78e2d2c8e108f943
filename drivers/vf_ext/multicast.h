/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Multicast. A device tells every peer which groups it listens to, in its roster.
 * So a source knows its listeners, and it finds out by probes how each can be
 * reached: by a rail's own groups, through a neighbour in memory, or only directly.
 * A source numbers its messages, and a listener takes each number once.
 *
 * A group is known here by a key, which is a hash of its GID. Groups that share
 * one only share their traffic, since QPs are found by the GID.
 *
 * A group's lock nests inside a peer's and a UD QP's, and outside a rail driver's.
 */
#ifndef BRAID_MULTICAST_H
#define BRAID_MULTICAST_H

#include <linux/jhash.h>

#include "../mpath/node.h"
#include "vf_ext.h"

/* That a device listens to, and as many again that it sends to. */
#define BRAID_MAX_GROUPS	1024

/* Beside a key: the group as one that is sent to. */
#define BRAID_KEY_SENDS		1

/* How a copy came. The ways before these are the source's rails. */
enum braid_way {
	BRAID_WAY_DIRECT = BRAID_MAX_RAILS,
	BRAID_WAY_SHARED,
};

enum braid_cast_flags {
	BRAID_CAST_POLL		= 1 << 0,	/* it wants a report */
	BRAID_CAST_EMPTY	= 1 << 1,	/* only padding follows */
	BRAID_CAST_SHARE	= 1 << 2,	/* pass it on to listeners in memory */
};

/* Followed by a UD message. @position counts the bytes of this group. */
struct braid_wire_cast {
	u8 type;
	u8 flags;
	__be16 reserved;
	__be32 key;
	__be32 sequence;
	__be32 position;
};

/*
 * Starts a packet of the class BRAID_CLASS_GROUP, which is part of the cast that @number
 * names. Its version, class and lane are where &struct braid_header has them.
 */
struct braid_wire_part {
	u8 version;
	u8 class;
	u8 src_rail;
	u8 lane;
	u8 src[BRAID_ID_SIZE];
	__be16 number;
	__be16 offset;
	__be16 total;
	__be64 token;
	__be64 incarnation;
};

/* Followed by a cast of this source's. */
struct braid_wire_shared {
	u8 type;
	u8 reserved;
	u8 source[BRAID_ID_SIZE];
	__be64 incarnation;
	__be64 token;
};

/* @sharer is the device that passed the poll on, if one did. */
struct braid_wire_report {
	u8 type;
	u8 way;
	u8 sharer[BRAID_ID_SIZE];
	__be32 key;
	__be32 position;
};

/* With @version 0 it only says which of the receiver's it has @seen, and has no keys. */
struct braid_wire_roster {
	u8 type;
	u8 reserved[3];
	__be32 version;
	__be32 seen;
	__be32 nr_keys;
	__be64 incarnation;
	__be64 token;
	__be32 keys[];
};

/* A peer's keys, in rising order. */
struct braid_roster {
	struct rcu_head rcu;
	u32 version;
	u32 nr_keys;
	u32 keys[] __counted_by(nr_keys);
};

#define BRAID_CAST_MEMORY	4096

/**
 * struct braid_talker - what we know of a peer's part in multicast
 * @token: that its packets to groups carry
 * @roster: written under the node's mutex
 * @newest: the highest sequence that has come. @taken has a bit for each before it.
 * @parts: casts that are being put together
 */
struct braid_talker {
	__be64 incarnation;
	__be64 token;
	struct braid_roster __rcu *roster;

	spinlock_t lock; /* the rest; a leaf */
	bool begun;
	u32 newest;
	DECLARE_BITMAP(taken, BRAID_CAST_MEMORY);
	struct braid_parts {
		struct sk_buff *skb;
		__be16 number;
		u16 total;
	} parts[BRAID_LANES];
};

/**
 * struct braid_listener - a peer in a group that we send to
 * @peer_link: under the peer's lock; the rest is under the group's
 * @direct_link: while its @way is the direct one
 * @heard: the ways that it has reported, in this period and the last few
 * @position: that it has reported by its @way
 * @silence: periods since it last reported progress
 * @sharer: the one whose copies reach it through memory
 * @shares: it is another's sharer
 */
struct braid_listener {
	struct list_head link;
	struct list_head peer_link;
	struct list_head direct_link;
	struct braid_group *group;
	struct braid_peer *peer;
	u32 heard[3];
	u32 position;
	u8 way;
	u8 silence;
	bool shares;
	struct braid_listener *sharer;
};

/**
 * struct braid_group - a group that the device listens to, or one that it sends to
 * @attached: QPs that listen; under the node's mutex
 * @rails: by id; changed under the RTNL and @lock
 * @ready: it has its routes and listeners
 * @dead: it is out of the table
 * @planned: @used, @direct and each listener's way are up to date
 * @used: the rails that carry its messages, a bit each
 * @slowest: the listener that @queue waits for, if it does
 * @queue: messages that wait, which take the memory @queued
 * @crowded: a sender waits for room in it
 * @floor: no live listener is behind this position
 * @polled: the position of the last poll, and @probed that of the last period
 * @periods: that have begun, up to two
 * @busy: @period is queued
 * @lane: of its last message, which its probes share
 */
struct braid_group {
	struct hlist_node hash;
	struct braid_node *node;
	u32 key;
	u32 attached;
	struct rcu_head rcu;

	spinlock_t lock; /* see the top of this file */
	struct braid_group_rail {
		struct braid_route *route;
		u32 generation;
		u32 limit;
		u8 tier;
	} rails[BRAID_MAX_RAILS];
	bool ready;
	bool dead;
	bool planned;
	u16 used;
	struct list_head listeners;
	struct list_head direct;
	u32 nr_listeners;
	struct braid_listener *slowest;
	u32 position;
	u32 floor;
	u32 polled;
	u32 probed;
	u8 periods;
	u8 lane;
	bool busy;
	bool crowded;
	struct sk_buff_head queue;
	u32 queued;
	unsigned long sent_at;
	struct delayed_work period;
};

static inline u32 braid_group_key(const struct in6_addr *gid)
{
	return jhash(gid, sizeof(*gid), 0) & ~BRAID_KEY_SENDS;
}

/* multicast.c */
int braid_multicast_join(struct braid_node *node, const struct in6_addr *gid);
void braid_multicast_leave(struct braid_node *node, const struct in6_addr *gid);
void braid_multicast_await(struct braid_node *node);
struct braid_group *braid_group_find(struct braid_node *node, u32 key);
struct braid_group *braid_group_get(struct braid_node *node, u32 key, gfp_t gfp);

/* roster.c */
bool braid_roster_has(struct braid_peer *peer, u32 key);
void braid_roster_queue(struct braid_peer *peer, struct sk_buff *skb);
void braid_rosters_take(struct braid_node *node);
unsigned long braid_rosters_tell(struct braid_node *node);

/* cast.c */
u32 braid_group_window(const struct braid_group *group);
void braid_cast_init(struct braid_group *group);
void braid_cast_start(struct braid_group *group);
void braid_cast_stop(struct braid_group *group);
void braid_cast_pump(struct braid_group *group);
bool braid_cast_must_wait(struct braid_node *node, const struct in6_addr *gid);
void braid_cast_send(struct braid_node *node, const struct in6_addr *gid, struct sk_buff *skb,
		     u8 lane);

/* listener.c */
void braid_listeners_update(struct braid_group *group);
void braid_listeners_purge(struct braid_group *group);
void braid_listeners_plan(struct braid_group *group);
void braid_listeners_age(struct braid_group *group);
bool braid_listeners_lag(struct braid_group *group);
bool braid_listeners_crowded(struct braid_group *group);
bool braid_listeners_in_doubt(struct braid_group *group);
void braid_listener_report(struct braid_peer *peer, const struct sk_buff *skb);

/* cast_receive.c */
bool braid_cast_deliver(struct braid_peer *peer, struct sk_buff *skb);

static inline bool braid_peer_is_far(struct braid_peer *peer)
{
	/* A stale answer costs a copy at most. */
	return data_race(peer->conn.tier) >= BRAID_TIER_NETWORK;
}

#endif
