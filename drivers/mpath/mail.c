// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Datagrams between the device and the protocol core.
 *
 * Senders only queue, and the engine runs afterwards. So they may hold any lock,
 * the netdev's among them, and what they send together travels together.
 */
#include "node.h"

/* Above this a sender that can wait does; above twice this, others lose. */
#define CROWDED		(512 << 10)

#define DEAD_TIME	BRAID_MS(1000)

/* How often an urgent datagram is sent again if it seems lost. */
#define RETRIES		3

/* Waiting for a dead peer would hold up datagrams to all others. */
static bool holds_up(struct braid_peer *peer, int level)
{
	return atomic_read(&peer->queued[BRAID_MAIL_UD]) >= level &&
	       /* A stale answer costs a datagram, or a moment. */
	       data_race(peer->conn.paths_up ||
			 ktime_get_ns() - peer->conn.newest_acked <= DEAD_TIME);
}

/* For a sender that will look again by itself, and so must not lose its turn to the others. */
bool braid_mail_nearly_full(struct braid_peer *peer)
{
	return holds_up(peer, CROWDED * 3 / 2);
}

/* If this is true, the node's @room is woken once it no longer is. */
bool braid_mail_must_wait(struct braid_node *node, const struct in6_addr *to)
{
	struct braid_peer *peer;

	guard(rcu)();
	peer = braid_claim_holder(node, to);

	if (!peer || !holds_up(peer, CROWDED))
		return false;
	set_bit(BRAID_PEER_CROWDED, &peer->flags);
	/* Pairs with the subtraction in braid_host_datagram_free(). */
	smp_mb__after_atomic();
	return atomic_read(&peer->queued[BRAID_MAIL_UD]) >= CROWDED;
}

void braid_mail_drop(struct braid_node *node, struct sk_buff *skb)
{
	braid_count(node, BRAID_COUNT_TX_DROPPED_DATAGRAMS, 1);
	kfree_skb(skb);
}

/* Under RCU. */
bool braid_mail_post(struct braid_peer *peer, struct sk_buff *skb)
{
	struct braid_skb_cb *cb = braid_cb(skb);

	if (atomic_read(&peer->queued[cb->kind]) >= 2 * CROWDED) {
		braid_mail_drop(peer->node, skb);
		return false;
	}
	cb->peer = peer;
	atomic_add(skb->truesize, &peer->queued[cb->kind]);
	skb_queue_tail(&peer->inbox, skb);
	braid_engine_kick(peer);
	return true;
}

static void label(struct sk_buff *skb, enum braid_mail_kind kind, u8 lane)
{
	braid_cb(skb)->datagram = (struct braid_datagram) {
		.length = skb->len,
		.retries = kind == BRAID_MAIL_URGENT ? RETRIES : 0,
		.lane = lane,
		.casual = kind == BRAID_MAIL_CONTROL,
	};
	braid_cb(skb)->kind = kind;
}

/* Under RCU. @skb is as for braid_mail_send(), or NULL for one that there was no memory for. */
void braid_mail_send_to(struct braid_peer *peer, struct sk_buff *skb, enum braid_mail_kind kind,
			u8 lane)
{
	if (!skb) {
		braid_count(peer->node, BRAID_COUNT_NO_MEMORY, 1);
		return;
	}
	label(skb, kind, lane);
	braid_mail_post(peer, skb);
}

/**
 * braid_mail_send() - send a datagram
 * @node: the sender
 * @to: one of the receiver's addresses
 * @skb: consumed; linear, and at most BRAID_MAX_DATAGRAM bytes
 * @kind: of datagram
 * @lane: below BRAID_LANES
 *
 * Return: false if it was dropped at once.
 */
bool braid_mail_send(struct braid_node *node, const struct in6_addr *to,
		     struct sk_buff *skb, enum braid_mail_kind kind, u8 lane)
{
	struct braid_peer *peer;

	label(skb, kind, lane);

	guard(rcu)();
	peer = braid_claim_holder(node, to);
	if (peer)
		return braid_mail_post(peer, skb);
	braid_search_start(node, to, skb);
	return true;
}

/* Sends a UD datagram to every peer, this device included, and consumes it. */
void braid_mail_flood(struct braid_node *node, struct sk_buff *skb, u8 lane)
{
	struct braid_peer *peer;

	guard(rcu)();
	list_for_each_entry_rcu(peer, &node->published, published_link)
		braid_mail_send_to(peer, skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN), BRAID_MAIL_UD,
				   lane);
	consume_skb(skb);
}

void braid_mail_collect(struct braid_peer *peer)
{
	struct sk_buff *skb;

	lockdep_assert_held(&peer->lock);

	while (!skb_queue_empty_lockless(&peer->inbox) &&
	       (skb = skb_dequeue(&peer->inbox)))
		braid_datagram_queue(&peer->conn, &braid_cb(skb)->datagram);
}

void braid_host_datagram_read(struct braid_datagram *datagram, u32 offset,
			      struct braid_buf *buf, u32 at, u32 length)
{
	braid_host_buf_write(buf, at, braid_skb(datagram)->data + offset, length);
}

void braid_host_datagram_free(struct braid_datagram *datagram)
{
	struct sk_buff *skb = braid_skb(datagram);
	enum braid_mail_kind kind = braid_cb(skb)->kind;
	struct braid_peer *peer = braid_cb(skb)->peer;

	if (atomic_sub_return(skb->truesize, &peer->queued[kind]) < CROWDED / 2 &&
	    kind == BRAID_MAIL_UD && test_bit(BRAID_PEER_CROWDED, &peer->flags)) {
		clear_bit(BRAID_PEER_CROWDED, &peer->flags);
		wake_up_all(&peer->node->room);
	}
	consume_skb(skb);
}

void braid_host_datagram_deliver(struct braid_conn *conn, struct braid_buf *buf,
				 u32 length)
{
	struct braid_peer *peer = braid_peer_of(conn);

	if (peer == peer->first)
		braid_device_deliver(peer, braid_skb(buf));
	else
		kfree_skb(braid_skb(buf));
}
