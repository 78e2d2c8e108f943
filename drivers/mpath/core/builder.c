// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "builder.h"
#include "flow.h"

/* Beyond one for each packet, for packets that several flows share. */
#define EXTRA_SPANS	32

static void open_packet(struct braid_builder *builder)
{
	builder->start = builder->at;
	builder->end = min(builder->at + builder->segment, builder->size);
	builder->header.number =
		cpu_to_be32(builder->path->next_number + builder->packets);
	builder->packets++;
	braid_builder_put(builder, &builder->header, sizeof(builder->header));
}

/* @size bytes in all, in packets of @segment. BRAID_NUMBERED goes in @class. */
bool braid_builder_start(struct braid_builder *builder, struct braid_path *path,
			 u8 class, u8 vpath, u32 size, u32 segment)
{
	struct braid_conn *conn = path->conn;
	bool reserve = conn->nr_reserved;
	struct braid_burst *burst = NULL;

	size = min(size, segment * BRAID_BURST_PACKETS);
	builder->max_spans = 0;
	if (class & BRAID_NUMBERED) {
		if ((class & BRAID_CLASS_MASK) == BRAID_CLASS_RELIABLE)
			builder->max_spans = size / segment + 1 +
					     min_t(u32, size / 64, EXTRA_SPANS);
		burst = braid_host_alloc(sizeof(*burst) + builder->max_spans *
					 sizeof(burst->spans[0]), reserve);
		if (!burst)
			goto no_memory;
		memset(burst, 0, sizeof(*burst));
		INIT_LIST_HEAD(&burst->resend_link);
		INIT_LIST_HEAD(&burst->datagrams);
	}
	builder->buf = braid_host_buf_alloc(path, size, reserve);
	if (!builder->buf)
		goto no_memory;

	builder->path = path;
	builder->burst = burst;
	builder->header = conn->header;
	builder->header.class = class;
	builder->header.src_rail = path->local_rail;
	builder->header.dst_rail = path->remote_rail;
	builder->header.vpath = vpath;
	builder->header.echo = path->echo;
	builder->segment = segment;
	builder->size = size;
	builder->at = 0;
	builder->packets = 0;
	open_packet(builder);
	return true;

no_memory:
	braid_host_free(burst);
	braid_host_count(conn, BRAID_COUNT_NO_MEMORY, 1);
	return false;
}

void braid_builder_put(struct braid_builder *builder, const void *from,
		       u32 length)
{
	braid_host_buf_write(builder->buf, builder->at, from, length);
	builder->at += length;
}

void braid_builder_pad(struct braid_builder *builder)
{
	static const u8 zeros[512];

	while (builder->at < builder->end)
		braid_builder_put(builder, zeros,
				  min_t(u32, builder->end - builder->at,
					sizeof(zeros)));
}

/*
 * Returns the room in the current packet, after moving on to the next if there
 * is less than @least, or 0 if the burst is full.
 */
u32 braid_builder_room(struct braid_builder *builder, u32 least)
{
	if (builder->end - builder->at < least) {
		if (builder->size - builder->end < sizeof(builder->header) + least)
			return 0;
		braid_builder_pad(builder);
		open_packet(builder);
	}
	return builder->end - builder->at;
}

/* The payload that still fits if each packet spends @overhead on its frame. */
u32 braid_builder_capacity(const struct braid_builder *builder, u32 overhead)
{
	u32 here = builder->end - builder->at, rest = builder->size - builder->end;
	u32 each = overhead + sizeof(builder->header);
	u32 odd = rest % builder->segment;

	return here - min(here, overhead) + odd - min(odd, each) +
	       rest / builder->segment * (builder->segment - each);
}

bool braid_builder_control(struct braid_builder *builder,
			   const struct braid_control *control)
{
	union braid_wire_frame wire;
	u32 size = braid_wire_format_control(&wire, control);

	if (!braid_builder_room(builder, size))
		return false;
	braid_builder_put(builder, &wire, size);
	return true;
}

/* Each word is reported a few times, so that a lost ACK costs nothing. */
void braid_builder_acks(struct braid_builder *builder)
{
	struct braid_path *path = builder->path;
	struct braid_wire_ack ack = { .type = BRAID_FRAME_ACK };
	u32 words = path->unreported;
	struct braid_seen *word;
	unsigned int i;

	if (!path->ack_owed)
		return;
	ack.pace = cpu_to_be16(braid_pace_code(path));
	for (; words; words &= words - 1) {
		if (!braid_builder_room(builder, sizeof(ack)))
			return;
		i = __ffs(words);
		word = &path->seen[i];
		ack.flags = word->number == path->latest ? BRAID_ACK_FRESH : 0;
		ack.number = cpu_to_be32(word->number);
		ack.seen = cpu_to_be64(word->seen);
		ack.marked = cpu_to_be64(word->marked);
		braid_builder_put(builder, &ack, sizeof(ack));
		/* Every answer to an urgent scout reports it: few of them may arrive. */
		if (!path->probe_heard && !--word->repeats)
			path->unreported &= ~(1U << i);
	}
	path->ack_owed = false;
}

/* Notes what the current packet carries; braid_builder_has_span() must hold. */
void braid_builder_span(struct braid_builder *builder,
			struct braid_source *source, u64 start, u64 end, u8 losses)
{
	struct braid_burst *burst = builder->burst;
	struct braid_span *span = &burst->spans[burst->nr_spans];
	u8 packet = builder->packets - 1;

	if (burst->nr_spans && span[-1].source == source &&
	    span[-1].end == start && span[-1].packet == packet) {
		span[-1].end = end;
		span[-1].losses = max(span[-1].losses, losses);
		return;
	}
	*span = (struct braid_span) { source, start, end, packet, losses };
	burst->nr_spans++;
	source->spans++;
}

/* Returns the bytes sent, which are none if the burst got no frame. */
u32 braid_builder_send(struct braid_builder *builder)
{
	struct braid_burst *burst = builder->burst;
	struct braid_path *path = builder->path;

	if (builder->at == builder->start + sizeof(builder->header)) {
		builder->at = builder->start;
		builder->packets--;
	}
	if (!builder->packets) {
		braid_host_buf_free(builder->buf);
		braid_host_free(burst);
		return 0;
	}
	if (burst) {
		burst->length = builder->at;
		burst->segment = builder->segment;
		burst->packets = builder->packets;
		burst->vpath = builder->header.vpath;
		braid_recovery_sent(path, burst);
	}
	braid_host_count(path->conn, BRAID_COUNT_TX_PACKETS, builder->packets);
	braid_host_count(path->conn, BRAID_COUNT_TX_BURSTS, 1);
	braid_host_transmit(path, builder->buf, builder->at, builder->segment,
			    builder->header.vpath);
	return builder->at;
}
