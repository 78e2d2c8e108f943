// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Cuts a stream of messages into frames, to fit whatever room a packet has.
 *
 * This runs in the middle of building a burst, so it never stops a flow or
 * completes a request. It leaves that to the flow's timer.
 */
#include "builder.h"
#include "flow.h"

/* Less payload than this is not worth a frame header, unless it is the rest. */
#define MIN_PAYLOAD	64

/* About what a message costs on the wire besides its payload. */
#define MESSAGE_COST	56

/* Below this, copying is cheaper than lending. */
#define MIN_LOAN	8192
#define MAX_LOANS	16

/* Losses of the same bytes that make a refusal likelier than chance. */
#define MAX_LOSSES	6

void braid_source_init(struct braid_source *source, struct braid_flow *flow)
{
	*source = (struct braid_source) { .flow = flow };
	INIT_LIST_HEAD(&source->messages);
	INIT_LIST_HEAD(&source->ready_link);
	INIT_LIST_HEAD(&source->loans);
}

static struct braid_outgoing *after(struct braid_source *source,
				    struct braid_outgoing *out)
{
	return list_is_last(&out->link, &source->messages) ?
	       NULL : list_next_entry(out, link);
}

static struct braid_outgoing *oldest(struct braid_source *source)
{
	return list_first_entry_or_null(&source->messages, struct braid_outgoing,
					link);
}

/* Where the messages that we still have begin. */
static u64 base(struct braid_source *source)
{
	struct braid_outgoing *out = oldest(source);

	return braid_position(out ? out->sequence : source->end, 0);
}

static struct braid_outgoing *message_at(struct braid_source *source,
					 u64 position)
{
	struct braid_outgoing *out;

	list_for_each_entry(out, &source->messages, link)
		if (out->sequence == braid_sequence(position))
			return out;
	return NULL;
}

static bool may_send(struct braid_source *source)
{
	return source->current_message &&
	       source->flow->state == BRAID_FLOW_RUNNING &&
	       (!braid_source_is_requests(source) ||
		braid_requester_may_send(source->flow, source->current_message));
}

/* To be called when what held the source back may have changed. */
void braid_source_wake(struct braid_source *source)
{
	if (list_empty(&source->ready_link) && may_send(source))
		list_add_tail(&source->ready_link, &source->flow->conn->ready);
}

void braid_source_add(struct braid_source *source, struct braid_outgoing *out)
{
	out->sequence = source->end++;
	out->queued = source->queued;
	source->queued += braid_message_payload(&out->message) + MESSAGE_COST;
	list_add_tail(&out->link, &source->messages);
	if (!source->current_message)
		source->current_message = out;
	braid_source_wake(source);
}

/* Removes the oldest message, which the peer no longer needs. */
struct braid_outgoing *braid_source_take(struct braid_source *source)
{
	struct braid_outgoing *out = oldest(source);

	if (out && out == source->current_message) {
		source->current_message = after(source, out);
		source->next = braid_position(out->sequence + 1, 0);
		if (braid_before(source->high, source->next))
			source->high = source->next;
	}
	if (out)
		list_del(&out->link);
	return out;
}

/* Exact up to 4 GiB, which only a source that went back can exceed. */
u32 braid_source_backlog(const struct braid_source *source)
{
	const struct braid_outgoing *out = source->current_message;

	return out ? source->queued - out->queued - (u32)source->next ?: 1 : 1;
}

/* Calls in the loans before @position. Returns whether any is still out. */
bool braid_source_recall(struct braid_source *source, u64 position)
{
	struct braid_transfer *loan;
	bool out = false;

	list_for_each_entry(loan, &source->loans, link) {
		if (braid_before(position, loan->end))
			break;
		braid_transfer_cancel(loan);
		out = true;
	}
	return out;
}

void braid_source_halt(struct braid_source *source)
{
	list_del_init(&source->ready_link);
	braid_recovery_forget(source->flow->conn, source);
	braid_source_recall(source, source->high);
}

void braid_source_go_back(struct braid_source *source, u64 position)
{
	struct braid_outgoing *out = message_at(source, position);

	if (!out || !braid_before(position, source->next) ||
	    ((u32)position && (u32)position >= braid_message_payload(&out->message)))
		return;
	source->current_message = out;
	source->next = position;
	braid_source_wake(source);
}

void braid_source_receipt(struct braid_source *source, u64 position, bool again)
{
	if (braid_before(position, base(source)) ||
	    braid_before(source->high, position))
		return;
	braid_source_recall(source, again ? source->high : position);
	if (again)
		braid_source_go_back(source, position);
}

static struct braid_transfer *lend(struct braid_builder *builder,
				   struct braid_source *source,
				   struct braid_outgoing *out,
				   struct braid_data *data)
{
	u32 rest = braid_message_payload(&out->message) - data->offset;
	u64 start = braid_position(out->sequence, data->offset);
	struct braid_transfer *loan;

	/* What is sent again goes by value: its loan may be why it was lost. */
	if (!builder->path->lends || source->flow->lossy || rest < MIN_LOAN + BRAID_TAIL ||
	    braid_before(start, source->high) || source->nr_loans >= MAX_LOANS)
		return NULL;
	data->length = rest - BRAID_TAIL;
	loan = braid_verbs_lend(source->flow, builder->path, out, data);
	if (!loan)
		return NULL;
	*loan = (struct braid_transfer) {
		.source = source,
		.start = start,
		.end = start + data->length,
	};
	list_add_tail(&loan->link, &source->loans);
	source->nr_loans++;
	return loan;
}

/*
 * Adds one frame of @out, from @position and not beyond @limit, and moves
 * @position past it. Returns false if the burst is full.
 */
static bool build_frame(struct braid_builder *builder,
			struct braid_source *source, struct braid_outgoing *out,
			u64 *position, u64 limit, u8 losses)
{
	u32 payload = braid_message_payload(&out->message), offset = *position;
	u32 header = braid_wire_data_size(&out->message, offset), wanted, room;
	bool requests = braid_source_is_requests(source);
	struct braid_flow *flow = source->flow;
	union braid_wire_frame wire;
	struct braid_data data;
	u32 carried = 0;
	u64 end;

	wanted = (braid_sequence(limit) == out->sequence ? (u32)limit : payload) -
		 offset;
	if (!braid_builder_has_span(builder))
		return false;
	room = braid_builder_room(builder, header + min_t(u32, wanted, MIN_PAYLOAD));
	if (!room)
		return false;

	data.flags = requests ? 0 : BRAID_DATA_RESPONSE;
	data.qpn = flow->remote_qpn;
	data.sequence = out->sequence +
			(requests ? flow->requester.first : flow->responder.first);
	data.offset = offset;
	if (lend(builder, source, out, &data)) {
		data.flags |= BRAID_DATA_REFERENCE;
	} else {
		carried = min(wanted, room - header);
		data.length = carried;
		if (offset + carried == payload)
			data.flags |= BRAID_DATA_LAST;
	}

	if (carried && !braid_verbs_gather(flow, out, offset, builder->buf,
					   builder->at + header, carried)) {
		if (requests) {
			braid_requester_unreadable(flow, out);
			*position = limit;
			return true;
		}
		/* Not the responder's fault: the READ may be long complete. */
		data.flags |= BRAID_DATA_LAST | BRAID_DATA_ABORT;
		data.length = 0;
		carried = 0;
	}
	braid_builder_put(builder, &wire,
			  braid_wire_format_data(&wire, &data, &out->message));
	builder->at += carried;

	end = data.flags & BRAID_DATA_LAST ? braid_position(out->sequence + 1, 0) :
					     *position + data.length;
	braid_builder_span(builder, source, *position, end, losses);
	*position = end;
	return true;
}

/* Serves the first ready source. Returns false if the burst is full. */
bool braid_source_build(struct braid_builder *builder,
			struct braid_source *source)
{
	struct braid_flow *flow = source->flow;
	struct braid_outgoing *out;
	bool room = true;
	u64 next;

	while (room && may_send(source)) {
		out = source->current_message;
		next = source->next;
		room = build_frame(builder, source, out, &next,
				   braid_position(out->sequence + 1, 0), 0);
		if (!room || out->status)
			break;
		if (source->high == braid_position(out->sequence, 0) &&
		    braid_source_is_requests(source))
			braid_requester_sending(flow, out);
		source->next = next;
		if (braid_before(source->high, next))
			source->high = next;
		if (braid_sequence(next) != out->sequence)
			source->current_message = after(source, out);
	}

	/* If it has more, it goes to the back. */
	list_del_init(&source->ready_link);
	if (braid_source_is_requests(source))
		braid_requester_refill(flow);
	else
		braid_responder_drained(flow);
	braid_source_wake(source);
	return room;
}

/*
 * A peer without room refuses early frames, which looks like loss. Repeats go
 * before all else, so they could keep back the very frame that they wait for.
 * Such a source had better go back, and take its turn with the others.
 */
static bool seems_refused(const struct braid_span *span)
{
	const struct braid_requester *requester = &span->source->flow->requester;

	return span->losses >= MAX_LOSSES ||
	       (braid_source_is_requests(span->source) && requester->not_ready &&
		braid_sequence(span->start) != requester->executed);
}

/* Sends a lost span again. Returns false if the burst filled up first. */
bool braid_source_rebuild(struct braid_builder *builder, struct braid_span *span)
{
	struct braid_source *source = span->source;
	struct braid_outgoing *out;
	u32 at = builder->at;
	bool room = true;

	if (braid_before(span->start, base(source)))
		span->start = base(source);
	if (braid_before(source->next, span->end))
		span->end = source->next;

	if (braid_before(span->start, span->end) && seems_refused(span)) {
		braid_source_go_back(source, span->start);
		span->end = span->start;
	}

	out = braid_before(span->start, span->end) ?
	      message_at(source, span->start) : NULL;
	while (room && out && !out->status && braid_before(span->start, span->end)) {
		room = build_frame(builder, source, out, &span->start, span->end,
				   span->losses + 1);
		if (braid_sequence(span->start) != out->sequence)
			out = after(source, out);
	}
	braid_host_count(source->flow->conn, BRAID_COUNT_TX_RESENT_BYTES,
			 builder->at - at);
	if (room)
		braid_source_settle(span);
	return room;
}

/* The span has arrived, or another has taken its place. */
void braid_source_settle(struct braid_span *span)
{
	struct braid_source *source = span->source;

	span->source = NULL;
	if (--source->spans)
		return;
	if (braid_source_is_requests(source))
		braid_requester_rearm(source->flow);
	else
		braid_responder_drained(source->flow);
}
