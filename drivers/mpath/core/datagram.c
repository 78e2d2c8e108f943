// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Unreliable messages: UD, QP1 and IP. They obey the windows like all else.
 */
#include "builder.h"

/* How long one waits for a path. */
#define LIFETIME	BRAID_MS(1000)

/* This much has company enough. */
#define BATCH		(16 << 10)

#define FRAME_SIZE	sizeof(struct braid_wire_datagram)

/* The host bounds the queue, by @conn->datagram_bytes. */
void braid_datagram_queue(struct braid_conn *conn,
			  struct braid_datagram *datagram)
{
	datagram->queued_at = conn->now;
	conn->datagram_bytes += datagram->length + FRAME_SIZE;
	list_add_tail(&datagram->link, &conn->datagrams);
}

static void dequeue(struct braid_conn *conn, struct braid_datagram *datagram)
{
	conn->datagram_bytes -= datagram->length + FRAME_SIZE;
	list_del(&datagram->link);
}

static void build_one(struct braid_builder *builder,
		      struct braid_datagram *datagram)
{
	struct braid_wire_datagram frame = {
		.type = BRAID_FRAME_DATAGRAM,
		.id = cpu_to_be32(builder->path->conn->next_datagram++),
		.total = cpu_to_be16(datagram->length),
	};
	u32 offset, length;

	for (offset = 0; offset < datagram->length; offset += length) {
		length = braid_builder_room(builder, FRAME_SIZE + 1) - FRAME_SIZE;
		length = min(length, datagram->length - offset);
		frame.offset = cpu_to_be16(offset);
		frame.length = cpu_to_be16(length);
		braid_builder_put(builder, &frame, FRAME_SIZE);
		braid_host_datagram_read(datagram, offset, builder->buf,
					 builder->at, length);
		builder->at += length;
	}
}

/* When those that are queued may leave. A lone one, as in a dialogue, never waits. */
u64 braid_datagram_due(const struct braid_conn *conn)
{
	if (!conn->datagram_bytes)
		return BRAID_NEVER;
	return !conn->datagram_spell.streams || conn->datagram_bytes >= BATCH ? 0 :
	       conn->datagram_spell.at + braid_spell_wait(conn);
}

void braid_datagram_build(struct braid_builder *builder)
{
	struct braid_conn *conn = builder->path->conn;
	struct braid_datagram *datagram, *next;
	u32 whole;

	braid_spell_add(&conn->datagram_spell, conn);
	list_for_each_entry_safe(datagram, next, &conn->datagrams, link) {
		if (datagram->lane != builder->header.lane)
			return;
		/* Two packets are likelier to lose a part than one is. */
		whole = datagram->length + FRAME_SIZE;
		if (whole <= builder->segment - sizeof(builder->header) ?
		    !braid_builder_room(builder, whole) :
		    braid_builder_capacity(builder, FRAME_SIZE) < datagram->length)
			return;
		build_one(builder, datagram);
		dequeue(conn, datagram);
		if (datagram->retries)
			list_add_tail(&datagram->link, &builder->burst->datagrams);
		else
			braid_host_datagram_free(datagram);
	}
}

/* The burst that held @datagrams has arrived, or is in part @lost. */
void braid_datagram_settle(struct braid_conn *conn, struct list_head *datagrams,
			   bool lost)
{
	struct braid_datagram *datagram, *next;

	list_for_each_entry_safe(datagram, next, datagrams, link) {
		list_del(&datagram->link);
		if (lost) {
			datagram->retries--;
			braid_datagram_queue(conn, datagram);
		} else {
			braid_host_datagram_free(datagram);
		}
	}
}

static void discard(struct braid_reassembly *slot)
{
	if (slot->buf)
		braid_host_buf_free(slot->buf);
	slot->buf = NULL;
}

static struct braid_reassembly *find_slot(struct braid_conn *conn,
					  const struct braid_fragment *fragment)
{
	struct braid_reassembly *slot, *spare = conn->reassemblies;

	for (slot = spare; slot < conn->reassemblies + BRAID_REASSEMBLIES; slot++) {
		if (slot->buf && slot->id == fragment->id)
			return slot;
		if (spare->buf && (!slot->buf || (s32)(slot->id - spare->id) < 0))
			spare = slot;
	}
	if (fragment->offset)
		return NULL;

	discard(spare);
	spare->buf = braid_host_buf_alloc(NULL, fragment->total, false);
	spare->id = fragment->id;
	spare->total = fragment->total;
	spare->filled = 0;
	return spare->buf ? spare : NULL;
}

void braid_datagram_receive(struct braid_conn *conn, struct braid_buf *buf,
			    const struct braid_fragment *fragment)
{
	struct braid_reassembly *slot = find_slot(conn, fragment);

	if (!slot || slot->total != fragment->total ||
	    slot->filled != fragment->offset) {
		braid_host_count(conn, BRAID_COUNT_RX_STRAY_FRAMES, 1);
		return;
	}
	braid_host_buf_copy(slot->buf, slot->filled, buf, fragment->at,
			    fragment->length);
	slot->filled += fragment->length;
	if (slot->filled == slot->total) {
		braid_transmit_served(conn);
		braid_host_datagram_deliver(conn, slot->buf, slot->total);
		slot->buf = NULL;
	}
}

static u64 drop_until(struct braid_conn *conn, u64 time)
{
	struct braid_datagram *datagram, *next;

	list_for_each_entry_safe(datagram, next, &conn->datagrams, link) {
		if (time < datagram->queued_at + LIFETIME)
			return datagram->queued_at + LIFETIME;
		braid_host_count(conn, BRAID_COUNT_TX_DROPPED_DATAGRAMS, 1);
		dequeue(conn, datagram);
		braid_host_datagram_free(datagram);
	}
	return BRAID_NEVER;
}

/* Returns when to call again. */
u64 braid_datagram_expire(struct braid_conn *conn)
{
	/* While a path is up the queue moves, and its senders wait for it. */
	return conn->paths_up ? BRAID_NEVER : drop_until(conn, conn->now);
}

void braid_datagram_purge(struct braid_conn *conn)
{
	unsigned int i;

	drop_until(conn, BRAID_NEVER);
	for (i = 0; i < BRAID_REASSEMBLIES; i++)
		discard(&conn->reassemblies[i]);
}
