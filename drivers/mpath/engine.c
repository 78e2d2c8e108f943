// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the protocol core: inline for a doorbell, and otherwise in a bottom half
 * that comes after a batch of packets or at a deadline.
 */
#include <linux/etherdevice.h>

#include "../compat.h"
#include "node.h"

/* How often a busy peer's routes are looked up again. */
#define REVIEW_INTERVAL		BRAID_MS(200)

/* What all peers' early frames may tie up, and more for kernel users'. */
#define HOLD_BUDGET		(256 << 20)
#define HOLD_RESERVE		(64 << 20)

/* Set while a rail sends, to catch one that leads back into a Braid netdev. */
static DEFINE_PER_CPU(bool, sending);

bool braid_engine_sending(void)
{
	return this_cpu_read(sending);
}

/* From any context. */
void braid_engine_kick(struct braid_peer *peer)
{
	queue_work(system_bh_wq, &peer->work);
}

void braid_peer_lock(struct braid_peer *peer)
	__acquires(&peer->lock)
{
	spin_lock_bh(&peer->lock);
	braid_conn_set_time(&peer->conn, ktime_get_ns());
}

/* For callers that changed nothing that the core has to act on. */
void braid_peer_unlock(struct braid_peer *peer)
	__releases(&peer->lock)
{
	spin_unlock_bh(&peer->lock);
}

static void ask_control(struct braid_peer *peer, enum braid_peer_flags flag)
{
	if (!test_and_set_bit(flag, &peer->flags))
		braid_node_kick(peer->node);
}

static u64 review(struct braid_peer *peer)
{
	struct braid_conn *conn = &peer->conn;

	if (!braid_conn_active(conn))
		return BRAID_NEVER;
	if (conn->now < peer->review_at)
		return peer->review_at;
	braid_peer_review(peer);
	if (!conn->paths_up)
		ask_control(peer, BRAID_PEER_SILENT);
	peer->review_at = conn->now + REVIEW_INTERVAL;
	return conn->now;
}

void braid_peer_run_unlock(struct braid_peer *peer)
	__releases(&peer->lock)
{
	struct braid_conn *conn = &peer->conn;
	u64 deadline, review_at;

	lockdep_assert_held(&peer->lock);

	braid_mail_collect(peer);
	braid_transfers_collect(peer);
	deadline = braid_conn_run(conn);
	review_at = review(peer);
	deadline = min(deadline, review_at);

	/* Setting a timer is dear, and one that fires early does no harm. */
	if (deadline <= conn->now) {
		braid_engine_kick(peer);
	} else if (deadline != BRAID_NEVER &&
		   (deadline < peer->timer_at || peer->timer_at <= conn->now)) {
		peer->timer_at = deadline;
		hrtimer_start(&peer->timer, deadline, HRTIMER_MODE_ABS);
	}
	spin_unlock_bh(&peer->lock);
}

static void run(struct work_struct *work)
{
	struct braid_peer *peer = container_of(work, struct braid_peer, work);

	braid_peer_lock(peer);
	braid_peer_run_unlock(peer);
}

static enum hrtimer_restart expire(struct hrtimer *timer)
{
	braid_engine_kick(container_of(timer, struct braid_peer, timer));
	return HRTIMER_NORESTART;
}

void braid_engine_init(struct braid_peer *peer)
{
	spin_lock_init(&peer->lock);
	INIT_WORK(&peer->work, run);
	hrtimer_setup(&peer->timer, expire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

/* Nothing else may be able to reach the peer. */
void braid_engine_stop(struct braid_peer *peer)
{
	disable_work_sync(&peer->work);
	hrtimer_cancel(&peer->timer);
}

/* The peer whose packet this is, if it may come over @port. */
static struct braid_peer *admit(struct braid_port *port,
				const struct braid_header *header)
{
	struct braid_peer *peer = braid_peer_find(header->token);
	struct braid_rail *rail = NULL;

	if (!peer || !ether_addr_equal(header->src, braid_peer_id(peer)))
		return NULL;
	if (peer == peer->node->self)
		rail = &peer->node->loop;
	else if (header->dst_rail < BRAID_MAX_RAILS)
		rail = rcu_dereference(peer->node->rails[header->dst_rail]);
	return rail && rail->port == port ? peer : NULL;
}

/* Gives the core those packets of @skb, from @arrival->at on, that are @peer's. */
static void feed(struct braid_peer *peer, struct sk_buff *skb,
		 struct braid_arrival *arrival)
{
	u32 start = arrival->at;
	bool known;

	arrival->buf = &braid_cb(skb)->buf;
	arrival->buf->cost = skb->truesize;
	arrival->buf->emergency = skb_pfmemalloc(skb);
	braid_peer_lock(peer);
	known = braid_conn_receive(&peer->conn, arrival, peer->token);
	braid_peer_unlock(peer);

	braid_count(peer->node, BRAID_COUNT_RX_BYTES, arrival->at - start);
	if (!known) {
		braid_count(peer->node, BRAID_COUNT_RX_UNKNOWN_PATH, 1);
		ask_control(peer, BRAID_PEER_OUTDATED);
	}
	/* It runs after the rest of this batch, so one ACK covers it all. */
	braid_engine_kick(peer);
}

/**
 * braid_port_receive() - hand packets to the transport
 * @port: where they came in
 * @skb: the packets, back to back; consumed
 * @delivery: what else is known
 *
 * Context: bottom half.
 */
void braid_port_receive(struct braid_port *port, struct sk_buff *skb,
			const struct braid_delivery *delivery)
{
	struct braid_arrival arrival = {
		.end = skb->len,
		.segment = delivery->segment,
		.marked = delivery->marked,
	};
	struct braid_header header;
	struct braid_peer *peer;
	struct sk_buff *part;

	guard(rcu)();
	while (arrival.segment >= sizeof(header) && arrival.at < arrival.end &&
	       !skb_copy_bits(skb, arrival.at, &header, sizeof(header))) {
		peer = NULL;
		if (header.class == BRAID_CLASS_HELLO)
			braid_hello_queue(port, skb, arrival.at,
					  min(arrival.segment, arrival.end - arrival.at),
					  delivery->greeter);
		else if (!delivery->astray)
			peer = admit(port, &header);
		if (!peer) {
			arrival.at += arrival.segment;
			continue;
		}

		arrival.rail = header.dst_rail;
		if (arrival.end - arrival.at <= arrival.segment) {
			feed(peer, skb, &arrival);
			return;
		}
		/* Offload may have joined packets for devices that share a port. */
		part = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);
		if (!part)
			break;
		feed(peer, part, &arrival);
	}
	consume_skb(skb);
}
EXPORT_SYMBOL_GPL(braid_port_receive);

void braid_host_count(struct braid_conn *conn, enum braid_core_counter counter,
		      u32 amount)
{
	braid_count(braid_peer_of(conn)->node, counter, amount);
}

static gfp_t gfp(bool reserve)
{
	return GFP_ATOMIC | __GFP_NOWARN | (reserve ? __GFP_MEMALLOC : 0);
}

void *braid_host_alloc(size_t size, bool reserve)
{
	return kmalloc(size, gfp(reserve));
}

void braid_host_free(void *memory)
{
	kfree(memory);
}

bool braid_host_charge(struct braid_conn *conn, u32 bytes, bool reserve)
{
	atomic_t *held = &braid_peer_of(conn)->node->held;

	if (atomic_add_return(bytes, held) <= HOLD_BUDGET + (reserve ? HOLD_RESERVE : 0))
		return true;
	atomic_sub(bytes, held);
	return false;
}

void braid_host_uncharge(struct braid_conn *conn, u32 bytes)
{
	atomic_sub(bytes, &braid_peer_of(conn)->node->held);
}

/* A burst goes in pages: large atomic allocations fail too often. */
struct braid_buf *braid_host_buf_alloc(struct braid_path *path, u32 size,
				       bool reserve)
{
	u32 paged = path && size > SKB_MAX_HEAD(BRAID_HEADROOM) ? size : 0;
	struct sk_buff *skb;
	int err;

	skb = alloc_skb_with_frags(BRAID_HEADROOM + size - paged, paged,
				   PAGE_ALLOC_COSTLY_ORDER, &err, gfp(reserve));
	if (!skb)
		return NULL;
	skb_reserve(skb, BRAID_HEADROOM);
	skb_put(skb, size - paged);
	skb->data_len = paged;
	skb->len += paged;
	return &braid_cb(skb)->buf;
}

void braid_host_buf_free(struct braid_buf *buf)
{
	consume_skb(braid_skb(buf));
}

void braid_host_buf_read(struct braid_buf *buf, u32 at, void *to, u32 length)
{
	WARN_ON_ONCE(skb_copy_bits(braid_skb(buf), at, to, length));
}

void braid_host_buf_write(struct braid_buf *buf, u32 at, const void *from,
			  u32 length)
{
	WARN_ON_ONCE(skb_store_bits(braid_skb(buf), at, from, length));
}

void braid_host_buf_copy(struct braid_buf *to, u32 to_at, struct braid_buf *from,
			 u32 from_at, u32 length)
{
	braid_host_buf_read(from, from_at, braid_skb(to)->data + to_at, length);
}

void braid_host_transmit(struct braid_path *path, struct braid_buf *buf,
			 u32 length, u32 segment, u8 vpath)
{
	struct braid_route *route = braid_peer_path(path)->route;
	struct braid_peer *peer = braid_peer_of(path->conn);
	struct sk_buff *skb = braid_skb(buf);

	lockdep_assert_held(&peer->lock);

	/* This cannot fail, since the packet has no clone. */
	pskb_trim_unique(skb, length);
	braid_count(peer->node, BRAID_COUNT_TX_BYTES, length);
	this_cpu_write(sending, true);
	route->port->ops->send(route, skb, segment, vpath);
	this_cpu_write(sending, false);

	/* Long bursts take time, which must not pass for the network's delay. */
	if (length > segment)
		braid_conn_set_time(path->conn, ktime_get_ns());
}

void braid_host_probed(struct braid_path *path, struct braid_buf *buf,
		       u32 description)
{
	struct braid_route *route = braid_peer_path(path)->route;
	struct braid_peer *peer = braid_peer_of(path->conn);

	if (route->port->ops->route_heard)
		route->port->ops->route_heard(route, braid_skb(buf));
	if ((s32)(description - READ_ONCE(peer->known_version)) > 0)
		ask_control(peer, BRAID_PEER_OUTDATED);
	/* The peer can reach us, so perhaps a route has appeared. */
	if (!path->limit)
		braid_peer_review(peer);
}
