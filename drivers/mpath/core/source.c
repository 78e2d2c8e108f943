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

/* Losses of the same bytes that make a refusal likelier than chance. */
#define MAX_LOSSES	6

void braid_source_init(struct braid_source *source, struct braid_flow *flow)
{
	*source = (struct braid_source) { .flow = flow };
	INIT_LIST_HEAD(&source->messages);
	INIT_LIST_HEAD(&source->ready_link);
	INIT_LIST_HEAD(&source->spill_link);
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

/* This makes the loans that the next frames refer to. */
static bool may_send(struct braid_source *source)
{
	struct braid_flow *flow = source->flow;

	if (!source->current_message || flow->state != BRAID_FLOW_RUNNING ||
	    (braid_source_is_requests(source) &&
	     !braid_requester_may_send(flow, source->current_message)))
		return false;
	return (!flow->conn->lenders && !source->nr_loans) || braid_loans_prepare(source);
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
	/* Positions wrap, so none may be left far behind. */
	if (braid_before(source->placed, base(source)))
		source->placed = base(source);
	if (braid_before(source->plain_until, source->placed))
		source->plain_until = source->placed;
	return out;
}

/* Exact up to 4 GiB, which only a source that went back can exceed. */
u32 braid_source_backlog(const struct braid_source *source)
{
	const struct braid_outgoing *out = source->current_message;

	return out ? source->queued - out->queued - (u32)source->next ?: 1 : 1;
}

void braid_source_halt(struct braid_source *source)
{
	list_del_init(&source->ready_link);
	list_del_init(&source->spill_link);
	braid_recovery_forget(source->flow->conn, source);
	braid_loans_recall_all(source);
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
	if (braid_before(position, source->placed) || braid_before(source->high, position))
		return;
	source->placed = position;
	if (again) {
		braid_loans_recall_all(source);
		braid_source_go_back(source, position);
	} else {
		braid_loans_recall(source, position);
	}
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
	struct braid_transfer *loan = braid_loan_from(source, *position);
	union braid_wire_frame wire;
	struct braid_data data;
	u32 carried = 0;
	u64 end;

	if (loan && loan->start != *position && braid_before(loan->start, limit))
		limit = loan->start;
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
	if (loan && loan->start == *position && loan->ready) {
		data.flags |= BRAID_DATA_REFERENCE;
		data.length = loan->end - loan->start;
		data.src_rail = loan->path->local_rail;
		data.dst_rail = loan->path->remote_rail;
		data.handle = loan->handle;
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

	if (braid_before(span->start, source->placed))
		span->start = source->placed;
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
