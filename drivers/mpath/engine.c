// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the protocol core: inline for a doorbell, and otherwise in a bottom half
 * that comes after a batch of packets or at a deadline.
 */
#include <linux/etherdevice.h>

#include "../trace.h"
#include "../vf_ext/vf_ext.h"
#include "node.h"

/* How often a busy peer's routes are looked up again. */
#define REVIEW_INTERVAL		BRAID_MS(200)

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
	if (!test_and_set_bit(flag, &peer->first->flags))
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
	conn->sharers = braid_shards_pressing(peer, conn->now - REVIEW_INTERVAL);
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
	if (peer->first == peer->node->self)
		rail = &peer->node->loop;
	else if (header->dst_rail < BRAID_MAX_RAILS)
		rail = rcu_dereference(peer->node->rails[header->dst_rail]);
	return rail && rail->port == port ? peer : NULL;
}

/* Gives the core those packets, from @arrival->at on, that are @peer's. */
static void feed(struct braid_peer *peer, struct braid_arrival *arrival)
{
	u32 start = arrival->at;
	bool known, urgent;

	braid_peer_lock(peer);
	known = braid_conn_receive(&peer->conn, arrival, peer->token);
	urgent = peer->timer_at <= peer->conn.now ||
		 peer->timer_at > braid_conn_respite(&peer->conn);
	braid_peer_unlock(peer);

	trace_braid_receive(peer, arrival, arrival->at - start);
	braid_count(peer->node, BRAID_COUNT_RX_BYTES, arrival->at - start);
	if (!known) {
		braid_count(peer->node, BRAID_COUNT_RX_UNKNOWN_PATH, 1);
		ask_control(peer, BRAID_PEER_OUTDATED);
	}
	/* It runs after the rest of this batch, so one ACK covers it all. */
	if (urgent)
		braid_engine_kick(peer);
}

/* Offload may have joined packets for devices that share a port. */
static struct braid_buf *share(struct braid_buf *buf)
{
	struct sk_buff *clone;

	if (buf->transient)
		return buf;
	clone = skb_clone(braid_skb(buf), GFP_ATOMIC | __GFP_NOWARN);
	return clone ? &braid_cb(clone)->buf : NULL;
}

/* Returns whether the core has taken @buf itself. */
static bool receive(struct braid_port *port, struct braid_buf *buf, u32 length,
		    const struct braid_delivery *delivery)
{
	struct braid_arrival arrival = {
		.end = length,
		.segment = delivery->segment,
		.marked = delivery->marked,
	};
	bool transient = buf->transient;
	struct braid_header header;
	struct braid_peer *peer;
	u32 size;

	guard(rcu)();
	while ((size = min(arrival.segment, length - arrival.at)) >= sizeof(header)) {
		braid_buf_read(buf, arrival.at, &header, sizeof(header));
		peer = NULL;
		if (header.class == BRAID_CLASS_MESH) {
			braid_mesh_receive(port, &arrival, buf, delivery);
			continue;
		}
		if (header.class == BRAID_CLASS_GROUP)
			braid_cast_receive(port, buf, arrival.at, size);
		else if (header.class == BRAID_CLASS_HELLO)
			braid_hello_queue(port, buf, arrival.at, size, delivery->greeter);
		else if (!delivery->astray)
			peer = admit(port, &header);
		if (!peer) {
			arrival.at += size;
			continue;
		}

		arrival.rail = header.dst_rail;
		arrival.buf = arrival.at + size == length ? buf : share(buf);
		if (!arrival.buf)
			break;
		feed(peer, &arrival);
		if (arrival.buf == buf && !transient)
			return true;
	}
	return false;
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
	if (!receive(port, braid_buf_wrap(skb), skb->len, delivery))
		consume_skb(skb);
}
EXPORT_SYMBOL_GPL(braid_port_receive);

/* The same for memory that stays the caller's, and that others may be changing. */
void braid_port_receive_bytes(struct braid_port *port, void *bytes, u32 length,
			      const struct braid_delivery *delivery)
{
	struct braid_buf buf = { .bytes = bytes, .transient = true };

	receive(port, &buf, length, delivery);
}
EXPORT_SYMBOL_GPL(braid_port_receive_bytes);

void braid_host_count(struct braid_conn *conn, enum braid_core_counter counter,
		      u32 amount)
{
	braid_count(braid_peer_of(conn)->node, counter, amount);
}

void braid_host_probed(struct braid_path *path, struct braid_buf *buf,
		       u32 description)
{
	struct braid_route *route = braid_peer_path(path)->route;
	struct braid_peer *peer = braid_peer_of(path->conn);

	if (route->port->ops->route_heard && !buf->transient)
		route->port->ops->route_heard(route, braid_skb(buf));
	if ((s32)(description - READ_ONCE(peer->first->known_version)) > 0)
		ask_control(peer, BRAID_PEER_OUTDATED);
	/* The peer can reach us, so perhaps a route has appeared. */
	if (!path->limit)
		braid_peer_review(peer);
}
