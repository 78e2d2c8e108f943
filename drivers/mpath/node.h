/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A node is the transport's side of one device: its rails, its peers, and the
 * addresses that lead to them. This is the protocol core's host in the kernel.
 *
 * Locks, in the order in which they nest:
 *
 * RTNL			which rails exist, their routes to groups, and the lists
 *			of drivers and ports
 * node->mutex		all that changes slowly: rails, rules, peers, claims,
 *			paths, and the peer that each endpoint is with
 * peer->lock		one shard's connection, with all of its paths and flows,
 *			and so each RC QP; two at once only in direct.c
 * a UD QP's lock
 * a group's lock
 * a mesh's lock
 * a key's lock
 * node->transfer_lock	outside the rail drivers' own locks
 * leaves		a CQ, node->search_lock, queues
 *
 * Packets find their peer, and datagrams their address, under RCU. Work that
 * may not run where it arises goes to bottom-half workers, which need no memory
 * and so make progress under reclaim. The control worker sleeps and allocates,
 * but no established connection waits for it, and it never takes the RTNL.
 */
#ifndef BRAID_NODE_H
#define BRAID_NODE_H

#include <linux/hashtable.h>
#include <linux/hrtimer.h>
#include <linux/netdevice.h>
#include <linux/rhashtable.h>
#include <linux/rtnetlink.h>
#include <linux/sched/mm.h>
#include <linux/siphash.h>
#include <linux/workqueue.h>

#include "core/greeting.h"
#include "rail.h"

/*
 * Takes a node's or a port's mutex. A storage consumer needs those to recover, as when it
 * drains a QP, so no holder may wait for I/O in reclaim.
 */
DEFINE_LOCK_GUARD_1(braid_noio, struct mutex,
		    mutex_lock(_T->lock); _T->flags = memalloc_noio_save(),
		    memalloc_noio_restore(_T->flags); mutex_unlock(_T->lock),
		    unsigned int flags)

#define BRAID_MAX_PEERS		4096
#define BRAID_MAX_RULES		4096
#define BRAID_MAX_SHARDS	8

/* The addresses of a rule, or the peers of a peer, that one round of a sweep greets. */
#define BRAID_SWEEP_STEP	32

enum braid_host_counter {
	BRAID_COUNT_TX_BYTES = BRAID_CORE_COUNTS,
	BRAID_COUNT_RX_BYTES,
	BRAID_COUNT_RX_FETCHED_BYTES,
	BRAID_COUNT_RX_FAILED_FETCHES,
	BRAID_COUNT_RX_UNKNOWN_PATH,
	BRAID_COUNT_RX_REFUSED_GREETINGS,
	BRAID_COUNT_RX_DROPPED_DATAGRAMS,
	BRAID_COUNT_ADDRESS_CONFLICTS,
	BRAID_COUNT_ADDRESS_TAKEOVERS,
	BRAID_COUNT_DOORBELLS,
	BRAID_COUNT_TX_GROUP_CASTS,
	BRAID_COUNT_TX_GROUP_COPIES,
	BRAID_COUNT_MESH_DROPPED_BURSTS,
	BRAID_COUNT_MESH_CABLE_FAILURES,
	BRAID_COUNTS
};

struct braid_counters {
	unsigned long counts[BRAID_COUNTS];
};

enum braid_rail_origin {
	BRAID_RAIL_NAMED,
	BRAID_RAIL_ADOPTED,	/* through the rail auto */
	BRAID_RAIL_NEARBY,	/* through a domain or a region */
	BRAID_RAIL_MESH,	/* through a place in one */
};

/* A device's use of a port. One that has a @cable serves only its mesh, and no peer knows it. */
struct braid_rail {
	struct braid_node *node;
	struct braid_port *port;
	struct list_head link;
	struct list_head port_link;
	struct braid_port_state state;
	struct braid_rail_settings settings;
	enum braid_rail_origin origin;
	struct braid_cable *cable;
	u8 id;
	char name[BRAID_RAIL_NAME_SIZE];
};

/* Addresses in @prefix are found at @via, with the last @host_bits kept. */
struct braid_rule {
	struct list_head link;
	struct in6_addr prefix;
	struct in6_addr via;
	u8 host_bits;
	bool reached;
};

/**
 * struct braid_claim - a peer says that an address is its own
 * @holds: it is in the node's table; otherwise another claim is
 * @contested: the holder has been asked, and is alive
 */
struct braid_claim {
	struct rhash_head hash;
	struct in6_addr address;
	struct braid_peer *peer;
	struct list_head link;
	bool holds;
	bool contested;
	struct rcu_head rcu;
};

struct braid_peer_path {
	struct braid_path core;
	struct braid_buf claimed;	/* a burst in the making, in its rail's memory */
	struct braid_rail *rail;
	struct braid_route *route;
	struct braid_rail_address remote;
	u32 generation;			/* of the port, when @route was opened */
	enum braid_reason blocked;	/* by the state of either rail */
	enum braid_reason reason;
};

/* What a device tells its peers about itself. */
struct braid_description {
	u32 version;
	u8 nr_rails;
	u8 nr_addresses;
	struct braid_described_rail {
		struct braid_rail_address address;
		u8 id;
		bool down;
		bool standby;
	} rails[BRAID_MAX_RAILS];
	struct in6_addr addresses[BRAID_MAX_ADDRESSES];
};

/* Each has its own share of a peer's queue, so that none can starve another. */
enum braid_mail_kind {
	BRAID_MAIL_IP,
	/* Its senders wait for room. */
	BRAID_MAIL_UD,
	/* A duplicate does no harm, and a loss would cost seconds. */
	BRAID_MAIL_URGENT,
	/* Multicast's rosters and reports, which others' datagrams must not crowd out. */
	BRAID_MAIL_CONTROL,
	BRAID_MAIL_KINDS
};

/* A datagram's first byte, unless it is an IP packet, whose first four bits are 4 or 6. */
enum braid_mail_type {
	BRAID_MAIL_MESSAGE = 0x10,
	BRAID_MAIL_ROSTER,
	BRAID_MAIL_CAST,
	BRAID_MAIL_SHARED,
	BRAID_MAIL_REPORT,
};

/**
 * struct braid_multicast - a device's groups; see vf_ext/multicast.h
 * @groups: RCU
 * @counts: of those that it listens to, and those that it sends to
 * @version: of its roster; 0 until it has had a group
 * @told: the latest version that all live peers have seen, for which @heard is woken
 * @token: that its packets to groups carry
 * @sequence: of its last message
 * @number: of its last cast on a rail
 * @queued: the memory of all messages that wait for their groups
 * @rosters: peers', on their way to @work
 * @answers: to those; under the node's mutex
 */
struct braid_multicast {
	spinlock_t lock; /* changes to the next three; a leaf */
	DECLARE_HASHTABLE(groups, 8);
	u32 counts[2];
	u32 version;
	u32 told;
	wait_queue_head_t heard;
	__be64 token;
	atomic_t sequence;
	atomic_t number;
	atomic_t queued;
	struct sk_buff_head rosters;
	struct sk_buff_head answers;
	struct delayed_work work;
};

/**
 * struct braid_peer_multicast - a peer's part in that; changed under the node's mutex
 * @talker: NULL until it has sent a roster, or answered ours
 * @listeners: its places in the groups that we send to; under its lock too
 * @seen: the version of our roster that it has
 * @sent: the one that it was last sent, which is due again at @tell_at
 * @tries: rosters that it has not answered
 * @stale: runs of the worker that have to look at its roster again
 */
struct braid_peer_multicast {
	struct braid_talker __rcu *talker;
	struct list_head listeners;
	u32 seen;
	u32 sent;
	unsigned long tell_at;
	u8 tries;
	u8 stale;
};

enum braid_peer_flags {
	BRAID_PEER_OUTDATED,	/* its description has changed */
	BRAID_PEER_SILENT,	/* it is needed, and no path is up */
	BRAID_PEER_CROWDED,	/* a sender waits for room in @inbox */
};

/**
 * struct braid_peer - one life of a remote device, or a shard of that; see shard.c
 * @first: the peer that it is a shard of, or itself. What follows @burial is that one's alone.
 * @timer_at: when @timer fires, or last fired
 * @review_at: when to ask the rails about its routes again
 * @token: what its packets to us must carry
 * @inbox: datagrams on their way to the engine
 * @queued: the memory that its unsent datagrams of each kind take
 * @prepared: loans that are ready, on their way to the engine
 * @finished: transfers that have ended, likewise
 * @shards: those made so far, of the @nr_shards that both ends allow; it only grows
 * @held: what they have drawn of the budget for early frames
 * @known_version: of @description, for those that do not hold the mutex
 * @greeted_at: when it last sent its description
 * @answered: it has done so in answer to the challenge that began at @challenged_at
 * @asked_at: when we last asked for that, in jiffies
 * @challenges: greetings left before it loses its addresses, plus one; or 0
 */
struct braid_peer {
	spinlock_t lock; /* see the top of this file */
	struct braid_conn conn;
	u64 timer_at;
	u64 review_at;

	struct braid_node *node;
	struct braid_peer *first;
	struct list_head shard_link;
	struct rhash_head hash;
	__be64 token;
	unsigned long flags;
	struct sk_buff_head inbox;
	atomic_t queued[BRAID_MAIL_KINDS];
	struct llist_head prepared;
	struct llist_head finished;
	struct work_struct work;
	struct hrtimer timer;
	struct rcu_work burial;

	struct list_head shards;
	u8 nr_shards;
	atomic_t held;
	struct list_head link;
	struct list_head published_link;
	struct list_head claims;
	struct braid_description description;
	u32 known_version;
	u64 challenged_at;
	u64 greeted_at;
	unsigned long asked_at;
	u8 challenges;
	bool answered;
	struct braid_peer_multicast multicast;
};

struct braid_cluster_key {
	siphash_key_t tag;
	siphash_key_t veil;
};

/**
 * struct braid_node - see the top of this file
 * @incarnation: tells this life of the device from others with its address
 * @key: if @keyed, which is set once and for all under the RTNL and @mutex
 * @domain: empty, or set once and for all
 * @pause_ms: what peers are asked to wait, until @pause_until; under @mutex
 * @rail_list: the same as @rails, in the order of their ids
 * @self: the peer that stands for this device, and has as many shards as any may
 * @limbo: a peer without paths, for endpoints whose real one is not known
 * @published: @peers and @self, in an order that never changes; RCU
 * @claims: who holds each address
 * @room: woken when a crowded peer has room for datagrams again
 * @held: what its peers have drawn of the budget for early frames
 * @speed: the sum of the live rails', in Mb/s
 * @mesh: NULL, or set once and for all under the RTNL and @mutex
 * @sweep: the rounds that remain of a search for everyone, which began at @swept_at
 * @changed: the rails or the addresses need a new look
 */
struct braid_node {
	struct net_device *netdev;
	struct braid_counters __percpu *counters;
	u64 incarnation;
	siphash_key_t secret;
	struct braid_cluster_key key;
	bool keyed;
	char domain[BRAID_DOMAIN_SIZE];
	struct braid_peer *self;
	struct braid_peer *limbo;
	struct rhashtable claims;
	wait_queue_head_t room;
	atomic_t held;
	u32 speed;

	struct mutex mutex; /* see the top of this file */
	struct braid_rail __rcu *rails[BRAID_MAX_RAILS];
	struct list_head rail_list;
	struct braid_rail loop;
	struct braid_description description;
	struct list_head peers;
	struct list_head published;
	u32 nr_peers;
	struct list_head rules;
	u32 nr_rules;
	struct braid_guest {
		struct in6_addr ip;
		unsigned long until;
	} guests[4 * BRAID_MAX_RAILS];
	u8 next_guest;
	u8 announcements;
	unsigned long announce_at;
	u64 pause_until;
	u32 pause_ms;
	struct braid_mesh *mesh;
	struct braid_multicast multicast;
	u8 sweep;
	unsigned long swept_at;

	struct delayed_work control;
	struct sk_buff_head greetings;
	int changed;

	spinlock_t search_lock; /* @searches and their two sums */
	struct list_head searches;
	u32 nr_searches;
	u32 search_bytes;

	spinlock_t transfer_lock; /* @transfers, and calls that start or end one */
	struct list_head transfers;
	wait_queue_head_t transfer_ended;
};

/**
 * struct braid_endpoint - an RC QP's place in the transport
 * @peer: the shard whose lock guards it; changed under that lock and the node's mutex
 * @key: picks that shard
 * @flow: has no connection until it is attached, nor while it moves
 */
struct braid_endpoint {
	struct braid_peer __rcu *peer;
	struct in6_addr address;
	u32 key;
	struct braid_flow flow;
};

/* What an event says. All but the first two may be absent. */
struct braid_change {
	struct braid_node *node;
	enum braid_event type;
	const u8 *peer;
	const char *rail;
	const char *remote;
	const struct in6_addr *address;
	enum braid_reason reason;
};

/* The control block of a packet that the core has. */
struct braid_skb_cb {
	union {
		struct braid_buf buf;
		struct braid_datagram datagram;
	};
	struct braid_peer *peer;
	enum braid_mail_kind kind;
};

static inline struct braid_skb_cb *braid_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct braid_skb_cb) > sizeof(skb->cb));
	return (struct braid_skb_cb *)skb->cb;
}

static inline struct sk_buff *braid_skb(void *cb)
{
	return cb - offsetof(struct sk_buff, cb);
}

static inline struct braid_peer *braid_peer_of(struct braid_conn *conn)
{
	return container_of(conn, struct braid_peer, conn);
}

static inline struct braid_peer_path *braid_peer_path(struct braid_path *path)
{
	return container_of(path, struct braid_peer_path, core);
}

/* For @peer and each of its other shards, under RCU, its node's mutex or any shard's lock. */
#define braid_for_each_shard(peer, shard) \
	list_for_each_entry_lockless(shard, &(peer)->shards, shard_link)

static inline const u8 *braid_peer_id(const struct braid_peer *peer)
{
	return peer->conn.header.dst;
}

static inline bool braid_nodes_share_memory(const struct braid_node *a, const struct braid_node *b)
{
	/* Pairs with the release in braid_node_set_domain(). */
	return a == b || (smp_load_acquire(&a->domain[0]) && smp_load_acquire(&b->domain[0]) &&
			  !strcmp(a->domain, b->domain));
}

/* A buffer without @bytes is in the control block of its packet. */
static inline void braid_buf_read(struct braid_buf *buf, u32 at, void *to, u32 length)
{
	if (buf->bytes)
		memcpy(to, buf->bytes + at, length);
	else
		WARN_ON_ONCE(skb_copy_bits(braid_skb(buf), at, to, length));
}

static inline void braid_buf_write(struct braid_buf *buf, u32 at, const void *from, u32 length)
{
	if (buf->bytes)
		memcpy(buf->bytes + at, from, length);
	else
		WARN_ON_ONCE(skb_store_bits(braid_skb(buf), at, from, length));
}

static inline void braid_count(struct braid_node *node, unsigned int counter,
			       u32 amount)
{
	this_cpu_add(node->counters->counts[counter], amount);
}

static inline struct braid_rail *braid_node_rail(struct braid_node *node,
						 unsigned int id)
{
	return rcu_dereference_protected(node->rails[id],
					 lockdep_is_held(&node->mutex));
}

/* Objects that are alive, which must be none when the module goes. */
extern atomic_t braid_objects;

/* node.c */
int braid_transport_init(void);
void braid_transport_exit(void);
int braid_node_init(struct braid_node *node, struct net_device *netdev);
void braid_node_stop(struct braid_node *node);
void braid_node_destroy(struct braid_node *node);
void braid_node_kick(struct braid_node *node);
void braid_node_changed(struct braid_node *node);
void braid_node_announce(struct braid_node *node);
void braid_node_refresh(struct braid_node *node);
void braid_node_set_domain(struct braid_node *node, const char *domain);
void braid_node_pause(struct braid_node *node, u32 ms, u32 for_ms);
void braid_node_ping(struct braid_node *node, const struct in6_addr *address);
bool braid_node_poll(struct braid_node *node, bool (*done)(void *context), void *context);

/* rail.c */
struct braid_rail *braid_rail_attach(struct braid_node *node, struct braid_port *port,
				     const char *name, const struct braid_rail_settings *settings,
				     struct netlink_ext_ack *extack);
struct braid_rail *braid_rail_add(struct braid_node *node, struct net *net, const char *name,
				  const struct braid_rail_settings *settings,
				  struct netlink_ext_ack *extack);
int braid_rail_del(struct braid_node *node, const char *name,
		   struct netlink_ext_ack *extack);
void braid_rail_remove(struct braid_rail *rail);

/* engine.c */
void braid_engine_init(struct braid_peer *peer);
void braid_engine_stop(struct braid_peer *peer);
void braid_engine_kick(struct braid_peer *peer);
void braid_peer_lock(struct braid_peer *peer);
void braid_peer_unlock(struct braid_peer *peer);
void braid_peer_run_unlock(struct braid_peer *peer);

/* buffer.c */
void braid_buffers_exit(void);
bool braid_engine_sending(void);
struct braid_buf *braid_buf_wrap(struct sk_buff *skb);

/* peer.c */
int braid_peers_init(void);
void braid_peers_exit(void);
void braid_peers_flush(void);
struct braid_peer *braid_peer_find(__be64 token);
struct braid_peer *braid_peer_create(struct braid_node *node, const u8 *id,
				     __be64 token, __be64 remote_token);
int braid_peer_publish(struct braid_peer *peer);
void braid_peer_destroy(struct braid_peer *peer);
void braid_peer_free(struct braid_peer *peer);
void braid_shard_update_paths(struct braid_peer *shard);
int braid_peer_add_path(struct braid_peer *peer, struct braid_rail *rail,
			const struct braid_described_rail *remote);
void braid_peer_update_paths(struct braid_peer *peer);
void braid_peer_review(struct braid_peer *peer);
u64 braid_peer_heard_at(struct braid_peer *peer);
enum braid_reason braid_peer_path_reason(const struct braid_peer_path *path);

/* shard.c */
u32 braid_shard_key(u32 qpn, u32 remote_qpn);
struct braid_peer *braid_shard_get(struct braid_peer *peer, u32 key);
struct braid_peer *braid_shard_busiest(struct braid_peer *peer);
u8 braid_shards_pressing(struct braid_peer *shard, u64 since);
u32 braid_peer_flows(struct braid_peer *peer);

/* endpoint.c */
void braid_endpoint_init(struct braid_node *node, struct braid_endpoint *endpoint);
struct braid_peer *braid_endpoint_lock(struct braid_endpoint *endpoint);
int braid_endpoint_connect(struct braid_node *node, struct braid_endpoint *endpoint,
			   const struct in6_addr *address, u32 key);
void braid_endpoint_disconnect(struct braid_node *node,
			       struct braid_endpoint *endpoint);
void braid_endpoints_move(struct braid_peer *from);

/* claim.c */
int braid_claims_init(struct braid_node *node);
struct braid_peer *braid_claim_holder(struct braid_node *node,
				      const struct in6_addr *address);
void braid_claims_update(struct braid_peer *peer);
void braid_claims_challenge(struct braid_peer *peer);
void braid_claims_review(struct braid_node *node);
bool braid_claims_contested(struct braid_peer *peer);
unsigned long braid_claims_run(struct braid_peer *peer);

/* hello.c */
void braid_hello_queue(struct braid_port *port, struct braid_buf *buf, u32 at,
		       u32 size, const struct braid_rail_address *greeter);
__be64 braid_token_for(struct braid_node *node, const u8 *id, u64 incarnation);
void braid_hello_run(struct braid_node *node);
void braid_hello_seek(struct braid_rail *rail, const struct braid_rail_address *to,
		      const struct in6_addr *wanted);
void braid_hello_describe(struct braid_peer *peer, bool ask);
void braid_hello_lookup(struct braid_peer *peer, const struct in6_addr *wanted);
void braid_hello_introduce(struct braid_peer *one, struct braid_peer *other);

/* seal.c */
int braid_node_set_key(struct braid_node *node, const u8 *bytes, struct netlink_ext_ack *extack);
void braid_seal(const struct braid_node *node, void *packet, size_t size,
		struct braid_wire_seal *seal, __be64 *theirs, __be64 *ours);
bool braid_unseal(const struct braid_node *node, void *packet, size_t size,
		  struct braid_wire_seal *seal, __be64 *theirs, __be64 *ours);

/* search.c */
bool braid_search_under_way(struct braid_node *node, const struct in6_addr *address);
void braid_search_start(struct braid_node *node, const struct in6_addr *address,
			struct sk_buff *skb);
void braid_search_found(struct braid_node *node, const struct in6_addr *address);
unsigned long braid_search_run(struct braid_node *node);
void braid_search_purge(struct braid_node *node);
void braid_search_announce(struct braid_node *node);
void braid_search_everyone(struct braid_node *node);

/* rule.c */
int braid_rule_add(struct braid_node *node, const struct in6_addr *prefix,
		   const struct in6_addr *via, u8 host_bits,
		   struct netlink_ext_ack *extack);
int braid_rule_del(struct braid_node *node, const struct in6_addr *prefix,
		   const struct in6_addr *via, u8 host_bits,
		   struct netlink_ext_ack *extack);
void braid_rules_purge(struct braid_node *node);
void braid_rules_seek(struct braid_node *node, const struct in6_addr *wanted);
void braid_rules_sweep(struct braid_node *node, u32 first, u32 count);
bool braid_rules_greet(struct braid_node *node);
void braid_rules_reached(struct braid_peer *peer);
bool braid_peer_configured(struct braid_peer *peer);
bool braid_peer_greets_from(struct braid_peer *peer, struct braid_rail *rail,
			    const struct braid_rail_address *from);
void braid_guest_add(struct braid_rail *rail,
		     const struct braid_rail_address *address);
bool braid_rail_admits(struct braid_rail *rail,
		       const struct braid_rail_address *address);

/* mail.c */
bool braid_mail_nearly_full(struct braid_peer *peer);
bool braid_mail_must_wait(struct braid_node *node, const struct in6_addr *to);
bool braid_mail_send(struct braid_node *node, const struct in6_addr *to,
		     struct sk_buff *skb, enum braid_mail_kind kind, u8 lane);
void braid_mail_send_to(struct braid_peer *peer, struct sk_buff *skb, enum braid_mail_kind kind,
			u8 lane);
void braid_mail_flood(struct braid_node *node, struct sk_buff *skb, u8 lane);
void braid_mail_drop(struct braid_node *node, struct sk_buff *skb);
bool braid_mail_post(struct braid_peer *peer, struct sk_buff *skb);
void braid_mail_collect(struct braid_peer *peer);

/* transfer.c */
struct braid_rail_transfer *braid_transfer_alloc(struct braid_path *path, u32 max_extents,
						 bool reserve);
bool braid_transfer_start(struct braid_rail_transfer *transfer, bool lend);
void braid_transfer_free(struct braid_rail_transfer *transfer);
void braid_transfers_collect(struct braid_peer *peer);
bool braid_lease_recall(struct braid_node *node, struct braid_lease *lease);
void braid_transfers_revoke_route(struct braid_node *node, struct braid_route *route);

/* udp.c, udp_group.c, udp_route.c */
void braid_ip_group(u32 key, bool ipv4, struct in6_addr *ip);
void braid_ip_membership(struct net_device *dev, const struct in6_addr *ip, bool member);
bool braid_ip_on_link(struct net_device *dev, const struct in6_addr *ip);
int braid_udp_init(void);
void braid_udp_exit(void);

/* ../event.c */
void braid_event(const struct braid_change *event);
void braid_rail_event(struct braid_rail *rail, enum braid_event type);
void braid_claim_event(struct braid_claim *claim, enum braid_event type);

/* The device takes a datagram from @peer, under that peer's lock. */
void braid_device_deliver(struct braid_peer *peer, struct sk_buff *skb);

#endif
