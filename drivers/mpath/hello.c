// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The handshake.
 *
 * A token is a keyed hash of who it is for, so a node keeps nothing about a
 * stranger until that one has shown it can receive at the address it greets
 * from. Until then it gets answers no larger than its own packets. Anyone can
 * claim a name, so once a peer is known its token goes only to its own rails.
 */
#include <linux/etherdevice.h>
#include <linux/unaligned.h>
#include <net/ipv6.h>

#include "../vf_ext/vf_ext.h"
#include "node.h"

#define MAX_QUEUED		1024
#define MAX_SIZE		1024

/* A search is heard on many rails. One handshake for all of them is enough. */
#define FRESH_TIME		BRAID_MS(20)

/* Paths that a greeting takes while some are known to work. */
#define COPIES			2

struct greeting_cb {
	struct braid_rail_address from;
	struct braid_port *port;
	u8 rail;
};

static struct greeting_cb *greeting_cb(struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct greeting_cb) > sizeof(skb->cb));
	BUILD_BUG_ON(sizeof(struct braid_rail_address) != BRAID_RAIL_ADDRESS_SIZE);
	return (struct greeting_cb *)skb->cb;
}

/* Under RCU. Copies a greeting to each device on @port. */
void braid_hello_queue(struct braid_port *port, struct braid_buf *buf, u32 at,
		       u32 size, const struct braid_rail_address *greeter)
{
	struct braid_rail *rail;
	struct sk_buff *copy;

	list_for_each_entry_rcu(rail, &port->rails, port_link) {
		if (rail->cable)
			continue;
		copy = NULL;
		if (greeter && size <= MAX_SIZE &&
		    skb_queue_len_lockless(&rail->node->greetings) < MAX_QUEUED)
			copy = alloc_skb(size, GFP_ATOMIC | __GFP_NOWARN);
		if (!copy) {
			braid_count(rail->node, BRAID_COUNT_RX_REFUSED_GREETINGS, 1);
			continue;
		}
		braid_buf_read(buf, at, skb_put(copy, size), size);
		*greeting_cb(copy) = (struct greeting_cb) { *greeter, port, rail->id };
		skb_queue_tail(&rail->node->greetings, copy);
		braid_node_kick(rail->node);
	}
}

__be64 braid_token_for(struct braid_node *node, const u8 *id, u64 incarnation)
{
	return cpu_to_be64(siphash_2u64(ether_addr_to_u64(id), incarnation,
					&node->secret));
}

static struct sk_buff *compose(struct braid_node *node, u8 type,
			       const struct braid_description *description,
			       const struct in6_addr *wanted)
{
	struct braid_wire_greeting *greeting;
	struct braid_wire_rail *rail;
	struct sk_buff *skb;
	unsigned int i;

	skb = alloc_skb(BRAID_HEADROOM + MAX_SIZE, GFP_KERNEL);
	if (!skb)
		return NULL;
	skb_reserve(skb, BRAID_HEADROOM);
	greeting = skb_put_zero(skb, sizeof(*greeting));
	greeting->header.version = BRAID_WIRE_VERSION;
	greeting->header.class = BRAID_CLASS_HELLO;
	greeting->header.hop_limit = BRAID_HOP_LIMIT;
	eth_broadcast_addr(greeting->header.dst);
	ether_addr_copy(greeting->header.src, node->netdev->dev_addr);
	greeting->type = type;
	greeting->nr_shards = node->self->nr_shards;
	greeting->version = cpu_to_be32(node->description.version);
	greeting->incarnation = cpu_to_be64(node->incarnation);
	if (wanted)
		memcpy(greeting->wanted, wanted, sizeof(*wanted));
	if (!description)
		return skb;

	greeting->nr_rails = description->nr_rails;
	greeting->nr_addresses = description->nr_addresses;
	for (i = 0; i < description->nr_rails; i++) {
		rail = skb_put_zero(skb, sizeof(*rail));
		rail->id = description->rails[i].id;
		rail->flags = (description->rails[i].down ? BRAID_RAIL_IS_DOWN : 0) |
			      (description->rails[i].standby ? BRAID_RAIL_IS_STANDBY : 0);
		memcpy(rail->address, &description->rails[i].address,
		       sizeof(rail->address));
	}
	skb_put_data(skb, description->addresses,
		     description->nr_addresses * sizeof(struct in6_addr));
	return skb;
}

static void address_to(struct sk_buff *skb, const u8 *id, __be64 theirs,
		       __be64 ours)
{
	struct braid_wire_greeting *greeting = (void *)skb->data;

	ether_addr_copy(greeting->header.dst, id);
	greeting->header.token = theirs;
	greeting->token = ours;
}

static void send(struct braid_rail *rail, const struct braid_rail_address *to,
		 struct sk_buff *skb)
{
	struct braid_wire_greeting *greeting;

	if (!skb)
		return;
	greeting = (void *)skb->data;
	braid_seal(rail->node, greeting, skb->len, &greeting->seal, &greeting->header.token,
		   &greeting->token);
	rail->port->ops->greet(rail->port, to, &rail->settings, skb);
}

void braid_hello_seek(struct braid_rail *rail, const struct braid_rail_address *to,
		      const struct in6_addr *wanted)
{
	if (!rail->state.reason && !rail->cable)
		send(rail, to, compose(rail->node, BRAID_GREETING_SEEK, NULL, wanted));
}

static void send_to_peer(struct braid_peer *peer, struct sk_buff *skb, bool widely)
{
	struct braid_peer *busiest = braid_shard_busiest(peer);
	struct braid_peer_path *path;
	unsigned int copies = 0;

	lockdep_assert_held(&peer->node->mutex);

	if (!skb)
		return;
	address_to(skb, braid_peer_id(peer), peer->conn.header.token, peer->token);
	list_for_each_entry(path, &busiest->conn.paths, core.link)
		/* A stale answer costs a greeting, which is sent again. */
		if (!widely && data_race(path->core.health) == BRAID_UP &&
		    !path->rail->state.reason && copies++ < COPIES)
			send(path->rail, &path->remote, skb_copy(skb, GFP_KERNEL));
	list_for_each_entry(path, &peer->conn.paths, core.link)
		if (!copies && !path->rail->state.reason)
			send(path->rail, &path->remote, skb_copy(skb, GFP_KERNEL));
	consume_skb(skb);
}

/*
 * What an ASK has in place of a wanted address, and its answer returns. Anyone can repeat
 * a sealed greeting, so with a key only such an answer shows that a peer is alive.
 */
static struct in6_addr challenge_to(const struct braid_peer *peer)
{
	struct in6_addr challenge = {};

	if (peer->node->keyed)
		put_unaligned_be64(peer->challenged_at, challenge.s6_addr);
	return challenge;
}

/* A peer that we have to @ask may be hard to reach, so that takes every path. */
void braid_hello_describe(struct braid_peer *peer, bool ask)
{
	const struct in6_addr challenge = challenge_to(peer);
	struct braid_node *node = peer->node;

	if (ask)
		peer->asked_at = jiffies;
	send_to_peer(peer, compose(node, ask ? BRAID_GREETING_ASK :
					       BRAID_GREETING_DESCRIBE,
				   &node->description, ask ? &challenge : NULL), ask);
}

void braid_hello_lookup(struct braid_peer *peer, const struct in6_addr *wanted)
{
	send_to_peer(peer, compose(peer->node, BRAID_GREETING_LOOKUP, NULL, wanted),
		     false);
}

void braid_hello_introduce(struct braid_peer *one, struct braid_peer *other)
{
	send_to_peer(one, compose(one->node, BRAID_GREETING_INTRODUCE,
				  &other->description, NULL), false);
	send_to_peer(other, compose(one->node, BRAID_GREETING_INTRODUCE,
				    &one->description, NULL), false);
}

/* A greeting that has been checked, and what we know of its sender. */
struct visit {
	struct braid_node *node;
	struct braid_rail *rail;
	const struct braid_rail_address *from;
	const struct braid_wire_greeting *greeting;
	struct braid_peer *peer;
	struct in6_addr wanted;
	__be64 token;
};

static void reply(const struct visit *visit, u8 type,
		  const struct braid_description *description)
{
	struct sk_buff *skb = compose(visit->node, type, description,
				      type == BRAID_GREETING_DESCRIBE ? &visit->wanted : NULL);

	if (skb)
		address_to(skb, visit->greeting->header.src, visit->greeting->token,
			   visit->token);
	send(visit->rail, visit->from, skb);
}

static struct braid_peer *holder(const struct visit *visit)
{
	guard(rcu)();
	return braid_claim_holder(visit->node, &visit->wanted);
}

/* Says why to one that seeks us, so that its administrator can be told. Returns false. */
static bool refuse(const struct visit *visit, enum braid_refusal refusal)
{
	struct sk_buff *skb;

	if (visit->greeting->type != BRAID_GREETING_SEEK || holder(visit) != visit->node->self)
		return false;
	skb = compose(visit->node, BRAID_GREETING_REFUSE, NULL, &visit->wanted);
	if (skb) {
		address_to(skb, visit->greeting->header.src, 0, 0);
		((struct braid_wire_greeting *)skb->data)->version = cpu_to_be32(refusal);
	}
	send(visit->rail, visit->from, skb);
	return false;
}

/* Nothing vouches for it, so it changes nothing. */
static bool take_refusal(const struct visit *visit)
{
	static const u8 reasons[BRAID_REFUSALS] = {
		[BRAID_REFUSAL_VERSION] = BRAID_REASON_OTHER_VERSION,
		[BRAID_REFUSAL_KEY] = BRAID_REASON_OTHER_KEY,
		[BRAID_REFUSAL_STRANGER] = BRAID_REASON_STRANGER,
	};
	u32 refusal = be32_to_cpu(visit->greeting->version);
	char remote[BRAID_ADDRESS_TEXT];
	struct braid_change change = { visit->node, BRAID_EVENT_REFUSED,
				       visit->greeting->header.src, visit->rail->name, remote,
				       &visit->wanted };

	if (refusal >= BRAID_REFUSALS || !braid_search_under_way(visit->node, &visit->wanted))
		return false;
	visit->rail->port->ops->format(visit->from, visit->from, remote);
	change.reason = reasons[refusal];
	braid_event(&change);
	return true;
}

static void read_description(const struct braid_wire_greeting *greeting,
			     struct braid_description *description)
{
	const struct braid_wire_rail *rails = greeting->rails;
	unsigned int i;

	description->version = be32_to_cpu(greeting->version);
	description->nr_rails = greeting->nr_rails;
	description->nr_addresses = greeting->nr_addresses;
	for (i = 0; i < greeting->nr_rails; i++) {
		description->rails[i].id = rails[i].id;
		description->rails[i].down = rails[i].flags & BRAID_RAIL_IS_DOWN;
		description->rails[i].standby = rails[i].flags & BRAID_RAIL_IS_STANDBY;
		memcpy(&description->rails[i].address, rails[i].address,
		       sizeof(rails[i].address));
	}
	memcpy(description->addresses, &rails[i],
	       greeting->nr_addresses * sizeof(struct in6_addr));
}

/* Peers are kept in the order in which they last greeted. */
static bool make_room(struct braid_node *node)
{
	struct braid_peer *peer;

	if (node->nr_peers < BRAID_MAX_PEERS)
		return true;
	list_for_each_entry(peer, &node->peers, link) {
		if (!braid_peer_flows(peer)) {
			braid_peer_destroy(peer);
			return true;
		}
	}
	net_warn_ratelimited("%s: refused a peer: all %d have QPs\n",
			     node->netdev->name, BRAID_MAX_PEERS);
	return false;
}

static struct braid_peer *welcome(const struct visit *visit)
{
	struct braid_node *node = visit->node;
	struct braid_peer *peer;

	if (!visit->greeting->nr_addresses || !make_room(node))
		return NULL;
	peer = braid_peer_create(node, visit->greeting->header.src, visit->token,
				 visit->greeting->token);
	if (!peer)
		return NULL;
	if (braid_peer_publish(peer)) {
		braid_peer_destroy(peer);
		return NULL;
	}
	peer->nr_shards = clamp_t(u8, visit->greeting->nr_shards, 1, node->self->nr_shards);
	peer->description.version = be32_to_cpu(visit->greeting->version);
	list_add_tail(&peer->link, &node->peers);
	node->nr_peers++;
	return peer;
}

static void take_description(const struct visit *visit)
{
	const struct braid_wire_greeting *greeting = visit->greeting;
	struct braid_peer *peer = visit->peer ?: welcome(visit);
	struct in6_addr challenge;

	if (!peer)
		return;
	/* It must know us before our first probes arrive. */
	if (greeting->type == BRAID_GREETING_ASK)
		reply(visit, BRAID_GREETING_DESCRIBE, &visit->node->description);
	if ((s32)(be32_to_cpu(greeting->version) - peer->description.version) < 0)
		return;

	challenge = challenge_to(peer);
	peer->answered |= ipv6_addr_equal(&visit->wanted, &challenge);
	peer->greeted_at = ktime_get_ns();
	list_move_tail(&peer->link, &visit->node->peers);
	read_description(greeting, &peer->description);
	WRITE_ONCE(peer->known_version, peer->description.version);
	/* Once it has a path its datagrams are acknowledged, and must not then be dropped. */
	braid_claims_update(peer);
	braid_peer_update_paths(peer);
	braid_rules_reached(peer);
	/* It is alive, and may have forgotten us meanwhile. */
	peer->multicast.seen = 0;
	peer->multicast.tries = 0;
	braid_multicast_kick(peer->node);
}

/* Introduces some of the peers that have groups. The address's last word says which. */
static void take_sweep(const struct visit *visit)
{
	u32 first = ntohl(visit->wanted.s6_addr32[3]), index = 0;
	struct braid_peer *peer;

	list_for_each_entry(peer, &visit->node->published, published_link)
		if (!braid_roster_empty(peer) && index++ - first < BRAID_SWEEP_STEP &&
		    peer != visit->peer)
			braid_hello_introduce(visit->peer, peer);
}

static void take_lookup(const struct visit *visit)
{
	struct braid_peer *found = holder(visit);

	/* The peer asks again, and by then we may know. */
	if (!found)
		braid_rules_seek(visit->node, &visit->wanted);
	else if (found != visit->peer && found != visit->node->self)
		braid_hello_introduce(visit->peer, found);
}

static void take_introduction(const struct visit *visit)
{
	bool configured = braid_peer_configured(visit->peer);
	struct braid_rail_address address;
	struct braid_rail *rail;
	unsigned int i;

	for (i = 0; i < visit->greeting->nr_rails; i++) {
		memcpy(&address, visit->greeting->rails[i].address, sizeof(address));
		list_for_each_entry(rail, &visit->node->rail_list, link) {
			if (address.kind != rail->port->ops->kind)
				continue;
			if (configured)
				braid_guest_add(rail, &address);
			if (braid_rail_admits(rail, &address))
				braid_hello_seek(rail, &address, NULL);
		}
	}
}

static bool fresh(const struct visit *visit)
{
	return visit->peer &&
	       visit->peer->description.version == be32_to_cpu(visit->greeting->version) &&
	       ktime_get_ns() - visit->peer->greeted_at < FRESH_TIME;
}

/* Returns false if the greeting is refused. */
static bool take(struct visit *visit)
{
	const struct braid_wire_greeting *greeting = visit->greeting;
	bool proved = greeting->header.token == visit->token;
	u8 type = greeting->type;

	if (!(proved && visit->peer) && !braid_rail_admits(visit->rail, visit->from))
		return refuse(visit, BRAID_REFUSAL_STRANGER);
	if (!proved && visit->peer &&
	    !braid_peer_greets_from(visit->peer, visit->rail, visit->from)) {
		/* If it has really moved, its former self will fail this and go. */
		braid_claims_challenge(visit->peer);
		return false;
	}

	/* One that still has the token of our former self starts over. */
	if (type == BRAID_GREETING_SEEK || (type == BRAID_GREETING_ASK && !proved)) {
		if (type == BRAID_GREETING_ASK || ipv6_addr_any(&visit->wanted) ||
		    holder(visit) == visit->node->self)
			reply(visit, BRAID_GREETING_OFFER, NULL);
		return true;
	}
	if (type == BRAID_GREETING_OFFER) {
		if (!fresh(visit))
			reply(visit, BRAID_GREETING_CONFIRM, NULL);
		return true;
	}
	if (!proved)
		return false;

	if (type == BRAID_GREETING_ASK || type == BRAID_GREETING_DESCRIBE)
		take_description(visit);
	else if (type == BRAID_GREETING_CONFIRM && fresh(visit))
		reply(visit, BRAID_GREETING_DESCRIBE, &visit->node->description);
	else if (type == BRAID_GREETING_CONFIRM || !visit->peer)
		reply(visit, BRAID_GREETING_ASK, &visit->node->description);
	else if (type == BRAID_GREETING_LOOKUP && ipv6_addr_is_multicast(&visit->wanted))
		take_sweep(visit);
	else if (type == BRAID_GREETING_LOOKUP)
		take_lookup(visit);
	else
		take_introduction(visit);
	return true;
}

static bool receive(struct braid_node *node, struct sk_buff *skb)
{
	struct braid_wire_greeting *greeting = (void *)skb->data;
	const struct greeting_cb *cb = greeting_cb(skb);
	struct visit visit = {
		.node = node,
		.rail = braid_node_rail(node, cb->rail),
		.from = &cb->from,
		.greeting = greeting,
	};

	if (!visit.rail || visit.rail->port != cb->port || skb->len < sizeof(*greeting))
		return false;
	if (be64_to_cpu(greeting->incarnation) == node->incarnation)
		return true;
	if (greeting->type != BRAID_GREETING_SEEK &&
	    !ether_addr_equal(greeting->header.dst, node->netdev->dev_addr))
		return true;

	memcpy(&visit.wanted, greeting->wanted, sizeof(visit.wanted));
	if (greeting->type == BRAID_GREETING_REFUSE)
		return take_refusal(&visit);
	if (greeting->header.version != BRAID_WIRE_VERSION)
		return refuse(&visit, BRAID_REFUSAL_VERSION);
	if (!braid_greeting_valid(greeting, skb->len))
		return false;
	if (!braid_unseal(node, greeting, skb->len, &greeting->seal, &greeting->header.token,
			  &greeting->token))
		return refuse(&visit, BRAID_REFUSAL_KEY);

	visit.token = braid_token_for(node, greeting->header.src,
				      be64_to_cpu(greeting->incarnation));
	scoped_guard(rcu) {
		visit.peer = braid_peer_find(visit.token);
		if (visit.peer && (visit.peer->node != node || visit.peer != visit.peer->first))
			return false;
	}
	return take(&visit);
}

void braid_hello_run(struct braid_node *node)
{
	unsigned int budget = skb_queue_len_lockless(&node->greetings);
	struct sk_buff *skb;

	lockdep_assert_held(&node->mutex);

	/* Any that come meanwhile bring their own kick. */
	while (budget-- && (skb = skb_dequeue(&node->greetings))) {
		if (!receive(node, skb))
			braid_count(node, BRAID_COUNT_RX_REFUSED_GREETINGS, 1);
		consume_skb(skb);
		cond_resched();
	}
}
