// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Executes a stream of messages in order, whatever order its frames come in.
 *
 * A frame that is next is placed straight from its packet. One that is early
 * waits in its packet, uncopied. That is all it takes to execute everything
 * once, and in the order that programs rely on.
 *
 * A frame that holds a reference only starts its placement. The tail of the
 * message, and so all that follows, waits until those placements have ended.
 */
#include "flow.h"

/*
 * A frame that waits.
 *
 * @next: in its run. Frames of a run may overlap, but leave no gap.
 * @link: in the sink's list; valid in the first frame of a run, as are
 * @last: the run's last frame, and
 * @end: where the run ends
 */
struct braid_held {
	struct braid_held *next;
	struct list_head link;
	struct braid_held *last;
	u64 end;
	struct braid_buf *buf;
	struct braid_data data;
};

static u64 start_of(const struct braid_data *data)
{
	return braid_position(data->sequence, data->offset);
}

static u64 end_of(const struct braid_data *data)
{
	return data->flags & BRAID_DATA_LAST ?
	       braid_position(data->sequence + 1, 0) :
	       start_of(data) + data->length;
}

void braid_sink_init(struct braid_sink *sink, struct braid_flow *flow)
{
	*sink = (struct braid_sink) { .flow = flow };
	INIT_LIST_HEAD(&sink->runs);
	INIT_LIST_HEAD(&sink->fetches);
}

static void fail(struct braid_sink *sink, enum braid_status status)
{
	sink->closed = true;
	if (braid_sink_is_requests(sink))
		braid_responder_fail(sink->flow, status);
	else
		braid_requester_fail(sink->flow, status);
}

static void owe_receipt(struct braid_sink *sink)
{
	braid_flow_owe(sink->flow, braid_sink_is_requests(sink) ?
				   BRAID_OWE_REQUEST_RECEIPT :
				   BRAID_OWE_RESPONSE_RECEIPT);
}

/* The request that a response fills, or NULL for the peer's own request. */
static struct braid_outgoing *target(struct braid_sink *sink)
{
	return braid_sink_is_requests(sink) ? NULL : sink->flow->requester.awaited;
}

static void note_failure(struct braid_sink *sink, u64 start)
{
	if (!sink->failed || braid_before(start, sink->refetch))
		sink->refetch = start;
	sink->failed = true;
}

static enum braid_status fetch(struct braid_sink *sink, const struct braid_data *data)
{
	struct braid_path *path = braid_conn_find_path(sink->flow->conn, data->dst_rail,
						       data->src_rail);
	struct braid_transfer *transfer = NULL;
	enum braid_status status;
	u64 start = sink->next;

	/* A reference cannot be cut, and after a failure it has been recalled. */
	if (path && braid_pace_fetches(path) && !sink->flow->lossy && start == start_of(data) &&
	    !braid_before(start, sink->lacking) && sink->nr_fetches < BRAID_MAX_LOANS) {
		status = braid_verbs_fetch(sink->flow, path, target(sink), data,
					   &transfer);
		if (status)
			return status;
	}
	sink->next = end_of(data);
	sink->borrows = true;
	if (transfer) {
		transfer->sink = sink;
		braid_transfer_begin(transfer, path, start, data->length);
		list_add_tail(&transfer->link, &sink->fetches);
		sink->nr_fetches++;
	} else {
		note_failure(sink, start);
	}
	return BRAID_OK;
}

static enum braid_status begin(struct braid_sink *sink,
			       const struct braid_data *data)
{
	enum braid_status status;

	sink->message = data->message;
	if (braid_sink_is_requests(sink))
		status = braid_responder_begin(sink->flow, &sink->message);
	else
		status = braid_requester_begin(sink->flow, &sink->message);
	sink->begun = !status;
	return status;
}

/* @data covers @sink->next. BRAID_NOT_READY means that it has to wait. */
static enum braid_status execute(struct braid_sink *sink, struct braid_buf *buf,
				 const struct braid_data *data)
{
	u32 offset = sink->next, end = data->offset + data->length, payload;
	bool last = data->flags & BRAID_DATA_LAST;
	enum braid_status status;

	if (sink->failed)
		return BRAID_NOT_READY;
	if (data->flags & BRAID_DATA_ABORT)
		return BRAID_ACCESS_ERROR;
	if (!sink->begun) {
		status = begin(sink, data);
		if (status)
			return status;
	}

	payload = braid_message_payload(&sink->message);
	if (end > payload || (last ? end < payload : end == payload))
		return BRAID_INVALID_REQUEST;
	if (data->flags & BRAID_DATA_REFERENCE)
		return end + BRAID_TAIL > payload ? BRAID_INVALID_REQUEST :
						    fetch(sink, data);
	if (end + BRAID_TAIL > payload && !list_empty(&sink->fetches))
		return BRAID_NOT_READY;

	if (end > offset) {
		status = braid_verbs_place(sink->flow, target(sink), offset, buf,
					   data->at + offset - data->offset,
					   end - offset);
		if (status)
			return status;
	}
	sink->next = end_of(data);
	if (!last)
		return BRAID_OK;

	sink->begun = false;
	if (braid_before(sink->lacking, sink->next))
		sink->lacking = sink->next;
	if (braid_sink_is_requests(sink))
		braid_responder_end(sink->flow);
	else
		braid_requester_end(sink->flow);
	return BRAID_OK;
}

/* Takes the first frame off the first run. */
static struct braid_held *pop(struct braid_sink *sink)
{
	struct braid_held *held = list_first_entry(&sink->runs, struct braid_held,
						   link);

	if (held->next) {
		held->next->last = held->last;
		held->next->end = held->end;
		list_add(&held->next->link, &held->link);
	}
	list_del(&held->link);
	return held;
}

static void release(struct braid_conn *conn, struct braid_held *held)
{
	braid_buf_release(conn, held->buf, sizeof(*held));
	braid_host_free(held);
}

/*
 * Once all fetches have ended, goes back to the first that failed. The peer will
 * recall every loan and send all from there again, so what waits is of no use.
 */
static void go_back(struct braid_sink *sink)
{
	if (!sink->failed || !list_empty(&sink->fetches))
		return;
	if (!list_empty(&sink->runs))
		sink->next = list_last_entry(&sink->runs, struct braid_held, link)->end;
	if (braid_before(sink->lacking, sink->next))
		sink->lacking = sink->next;
	while (!list_empty(&sink->runs))
		release(sink->flow->conn, pop(sink));
	sink->next = sink->refetch;
	sink->failed = false;
	owe_receipt(sink);
}

/* Executes the frames that no longer have to wait. */
static enum braid_status drain(struct braid_sink *sink)
{
	struct braid_conn *conn = sink->flow->conn;
	enum braid_status status;
	struct braid_held *held;

	while (!list_empty(&sink->runs)) {
		held = list_first_entry(&sink->runs, struct braid_held, link);
		if (braid_before(sink->next, start_of(&held->data)))
			break;
		if (braid_before(sink->next, end_of(&held->data))) {
			status = execute(sink, held->buf, &held->data);
			if (status)
				return status;
		}
		release(conn, pop(sink));
	}
	return BRAID_OK;
}

/* Only now that no frame is in hand may the flow stop. */
static void conclude(struct braid_sink *sink, enum braid_status status)
{
	if (status && status != BRAID_NOT_READY) {
		fail(sink, status);
		return;
	}
	go_back(sink);
	if (!braid_sink_is_requests(sink))
		braid_requester_complete(sink->flow);
}

void braid_sink_resume(struct braid_sink *sink)
{
	if (!sink->closed)
		conclude(sink, drain(sink));
}

void braid_sink_fetched(struct braid_sink *sink, u64 start, bool ok)
{
	if (!ok)
		note_failure(sink, start);
	owe_receipt(sink);
	braid_sink_resume(sink);
}

/* Joins the runs that @run now reaches. */
static void merge(struct braid_sink *sink, struct braid_held *run)
{
	struct braid_held *other;

	while (!list_is_last(&run->link, &sink->runs)) {
		other = list_next_entry(run, link);
		if (braid_before(run->end, start_of(&other->data)))
			return;
		list_del(&other->link);
		run->last->next = other;
		run->last = other->last;
		if (braid_before(run->end, other->end))
			run->end = other->end;
	}
}

/* Points @held at its bytes, in a copy of its own if the rail wants its memory back. */
static bool keep(struct braid_flow *flow, struct braid_held *held, struct braid_buf *buf)
{
	u32 length = held->data.flags & BRAID_DATA_REFERENCE ? 0 : held->data.length;

	held->buf = buf->transient ? braid_host_buf_alloc(NULL, length, flow->reserved) : buf;
	if (!held->buf)
		return false;
	if (held->buf != buf) {
		braid_host_buf_copy(held->buf, 0, buf, held->data.at, length);
		held->data.at = 0;
	}
	if (braid_buf_hold(flow->conn, held->buf, sizeof(*held), flow->reserved))
		return true;
	if (held->buf != buf)
		braid_host_buf_free(held->buf);
	return false;
}

static bool hold(struct braid_sink *sink, struct braid_buf *buf,
		 const struct braid_data *data)
{
	struct braid_flow *flow = sink->flow;
	struct list_head *before = &sink->runs;
	struct braid_held *run, *held;

	list_for_each_entry_reverse(run, &sink->runs, link) {
		if (!braid_before(start_of(data), start_of(&run->data))) {
			before = &run->link;
			break;
		}
	}
	run = before == &sink->runs ? NULL :
	      list_entry(before, struct braid_held, link);
	if (run && !braid_before(run->end, end_of(data)))
		return true;

	held = braid_host_alloc(sizeof(*held), flow->reserved);
	if (held)
		held->data = *data;
	if (!held || !keep(flow, held, buf)) {
		braid_host_free(held);
		braid_host_count(flow->conn, BRAID_COUNT_RX_REFUSED_FRAMES, 1);
		return false;
	}
	braid_host_count(flow->conn, BRAID_COUNT_RX_HELD_FRAMES, 1);
	held->next = NULL;

	if (run && !braid_before(run->end, start_of(data))) {
		run->last->next = held;
	} else {
		list_add(&held->link, before);
		run = held;
	}
	run->last = held;
	run->end = end_of(data);
	merge(sink, run);
	return true;
}

/* Returns false if the frame must come again. */
bool braid_sink_receive(struct braid_sink *sink, struct braid_buf *buf,
			const struct braid_data *data)
{
	s32 ahead = data->sequence - braid_sequence(sink->next);
	enum braid_status status;

	/* The first number is random, so frames of an earlier life fall here. */
	if (ahead < -BRAID_FLOW_MESSAGES || ahead >= BRAID_FLOW_MESSAGES ||
	    sink->closed) {
		braid_host_count(sink->flow->conn, BRAID_COUNT_RX_STRAY_FRAMES, 1);
		return true;
	}
	if (!braid_sink_is_requests(sink))
		braid_requester_heard(sink->flow);
	if (!braid_before(sink->next, end_of(data))) {
		if (braid_sink_is_requests(sink) && ahead < 0)
			braid_flow_owe(sink->flow, BRAID_OWE_STATUS);
		return true;
	}
	if (braid_before(sink->next, start_of(data)))
		return hold(sink, buf, data);

	status = execute(sink, buf, data);
	if (status == BRAID_NOT_READY)
		return hold(sink, buf, data);
	conclude(sink, status ?: drain(sink));
	return true;
}

void braid_sink_halt(struct braid_sink *sink)
{
	struct braid_transfer *transfer;

	sink->closed = true;
	while (!list_empty(&sink->runs))
		release(sink->flow->conn, pop(sink));
	list_for_each_entry(transfer, &sink->fetches, link)
		braid_transfer_cancel(transfer);
}
