// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The protocol core's memory: its objects, its budget, and its packets.
 */
#include <net/sock.h>

#include "../trace.h"
#include "node.h"

/* What all peers' early frames may tie up, and more for kernel users'. */
#define HOLD_BUDGET		(256 << 20)
#define HOLD_RESERVE		(64 << 20)
/* The shards of one peer get no more than this part, together. */
#define PEER_SHARE		4

/* Set while a rail sends, to catch one that leads back into a Braid netdev. */
static DEFINE_PER_CPU(bool, sending);

/*
 * Bursts are built in pages that each CPU uses in turn, and again once the NIC has let
 * go of them. Distributions' kernels clear every new page, which costs as much as the copy.
 */
struct stock {
	struct page_frag pages[16];
	unsigned int turn;
};

static DEFINE_PER_CPU(struct stock, stocks);

bool braid_engine_sending(void)
{
	return this_cpu_read(sending);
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
	struct braid_peer *peer = braid_peer_of(conn)->first;
	u32 budget = HOLD_BUDGET + (reserve ? HOLD_RESERVE : 0);
	u32 of_peer = atomic_add_return(bytes, &peer->held);

	if (atomic_add_return(bytes, &peer->node->held) <= budget && of_peer <= budget / PEER_SHARE)
		return true;
	braid_host_uncharge(conn, bytes);
	return false;
}

void braid_host_uncharge(struct braid_conn *conn, u32 bytes)
{
	struct braid_peer *peer = braid_peer_of(conn)->first;

	atomic_sub(bytes, &peer->held);
	atomic_sub(bytes, &peer->node->held);
}

struct braid_buf *braid_buf_wrap(struct sk_buff *skb)
{
	braid_cb(skb)->buf = (struct braid_buf) {
		.bytes = skb_is_nonlinear(skb) ? NULL : skb->data,
		.cost = skb->truesize,
		.emergency = skb_pfmemalloc(skb),
	};
	return &braid_cb(skb)->buf;
}

static struct braid_buf *claim(struct braid_peer_path *path, u32 size)
{
	const struct braid_rail_ops *ops = path->route->port->ops;

	path->claimed.bytes = ops->claim ? ops->claim(path->route, size) : NULL;
	path->claimed.transient = true;
	return path->claimed.bytes ? &path->claimed : NULL;
}

static void commit(struct braid_buf *buf, u32 length, u32 segment)
{
	struct braid_route *route = container_of(buf, struct braid_peer_path, claimed)->route;

	route->port->ops->commit(route, length, segment);
}

static bool add_stock(struct sk_buff *skb, u32 size, bool reserve)
{
	struct stock *stock = this_cpu_ptr(&stocks);
	struct page_frag *frag;
	u32 part;

	lockdep_assert_in_softirq();
	for (; size; size -= part, frag->offset += part) {
		frag = &stock->pages[stock->turn % ARRAY_SIZE(stock->pages)];
		if (frag->offset + PAGE_SIZE > frag->size)
			frag = &stock->pages[++stock->turn % ARRAY_SIZE(stock->pages)];
		if (skb_shinfo(skb)->nr_frags == MAX_SKB_FRAGS ||
		    !skb_page_frag_refill(PAGE_SIZE, frag, gfp(reserve)))
			return false;
		part = min(size, frag->size - frag->offset);
		get_page(frag->page);
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, frag->page, frag->offset, part,
				part);
		/* Kept, it would pass its emergency on to every later burst. */
		if (page_is_pfmemalloc(frag->page)) {
			put_page(frag->page);
			frag->page = NULL;
		}
	}
	return true;
}

void braid_buffers_exit(void)
{
	struct page_frag *pages;
	unsigned int cpu, i;

	for_each_possible_cpu(cpu) {
		pages = per_cpu(stocks, cpu).pages;
		for (i = 0; i < ARRAY_SIZE(per_cpu(stocks, cpu).pages); i++)
			if (pages[i].page)
				put_page(pages[i].page);
	}
}

/* A burst goes in pages: large atomic allocations fail too often. */
struct braid_buf *braid_host_buf_alloc(struct braid_path *path, u32 size,
				       bool reserve)
{
	u32 paged = path && size > SKB_MAX_HEAD(BRAID_HEADROOM) ? size : 0;
	struct braid_buf *buf = path ? claim(braid_peer_path(path), size) : NULL;
	struct sk_buff *skb;

	if (buf)
		return buf;
	skb = alloc_skb(BRAID_HEADROOM + size - paged, gfp(reserve));
	if (!skb)
		return NULL;
	skb_reserve(skb, BRAID_HEADROOM);
	skb_put(skb, size - paged);
	if (add_stock(skb, paged, reserve))
		return braid_buf_wrap(skb);
	kfree_skb(skb);
	return NULL;
}

void braid_host_buf_free(struct braid_buf *buf)
{
	if (buf->transient)
		commit(buf, 0, 0);
	else
		consume_skb(braid_skb(buf));
}

void braid_host_buf_read(struct braid_buf *buf, u32 at, void *to, u32 length)
{
	braid_buf_read(buf, at, to, length);
}

void braid_host_buf_write(struct braid_buf *buf, u32 at, const void *from,
			  u32 length)
{
	braid_buf_write(buf, at, from, length);
}

void braid_host_buf_copy(struct braid_buf *to, u32 to_at, struct braid_buf *from,
			 u32 from_at, u32 length)
{
	braid_buf_read(from, from_at, to->bytes + to_at, length);
}

void braid_host_transmit(struct braid_path *path, struct braid_buf *buf,
			 u32 length, u32 segment, u8 vpath)
{
	struct braid_route *route = braid_peer_path(path)->route;
	struct braid_peer *peer = braid_peer_of(path->conn);

	lockdep_assert_held(&peer->lock);

	trace_braid_transmit(peer, path, length, vpath);
	braid_count(peer->node, BRAID_COUNT_TX_BYTES, length);
	if (buf->transient) {
		commit(buf, length, segment);
	} else {
		/* This cannot fail, since the packet has no clone. */
		pskb_trim_unique(braid_skb(buf), length);
		this_cpu_write(sending, true);
		route->port->ops->send(route, braid_skb(buf), segment, vpath);
		this_cpu_write(sending, false);
	}

	/* Long bursts take time, which must not pass for the network's delay. */
	if (length > segment)
		braid_conn_set_time(path->conn, ktime_get_ns());
}
