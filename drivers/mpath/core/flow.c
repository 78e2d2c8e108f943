// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A flow's life, and its control frames.
 *
 * Control frames are never sent again as such. Each states the present, and the
 * requester's timer asks for whichever one went missing.
 */
#include "builder.h"
#include "flow.h"

/* Flows whose control frames one burst makes room for. */
#define OWING_BATCH	64

void braid_flow_join(struct braid_conn *conn, struct braid_flow *flow)
{
	flow->conn = conn;
	list_add_tail(&flow->link, &conn->flows);
	conn->nr_flows++;
	conn->nr_reserved += flow->reserved;
	if (flow->requester.instance) {
		braid_flow_owe(flow, BRAID_OWE_OPEN);
		braid_requester_heard(flow);
	}
	braid_requester_refill(flow);
}

static void unlist(struct braid_flow *flow)
{
	flow->owed = 0;
	list_del_init(&flow->owing_link);
	list_del_init(&flow->requester.waiting_link);
	list_del_init(&flow->requester.watched_link);
	list_del_init(&flow->responder.resumable_link);
}

/* For a flow that has stopped, or a movable one that will join elsewhere. */
void braid_flow_leave(struct braid_flow *flow)
{
	unlist(flow);
	list_del(&flow->link);
	flow->conn->found = NULL;
	flow->conn->nr_flows--;
	flow->conn->nr_reserved -= flow->reserved;
	flow->conn = NULL;
}

/**
 * braid_flow_attach() - start to serve the peer's requests
 * @conn: leads to the peer
 * @flow: the flow
 * @qpn: ours
 * @remote_qpn: the peer's
 * @slots: room for @depth responses
 * @depth: the READs and atomics that the peer may have under way
 * @reserved: it belongs to a kernel user
 */
void braid_flow_attach(struct braid_conn *conn, struct braid_flow *flow, u32 qpn,
		       u32 remote_qpn, struct braid_outgoing *slots, u8 depth,
		       bool reserved)
{
	memset(flow, 0, sizeof(*flow));
	flow->qpn = qpn;
	flow->remote_qpn = remote_qpn;
	flow->reserved = reserved;
	flow->responder.slots = slots;
	flow->responder.depth = depth;
	INIT_LIST_HEAD(&flow->owing_link);
	INIT_LIST_HEAD(&flow->requester.waiting_link);
	INIT_LIST_HEAD(&flow->requester.watched_link);
	INIT_LIST_HEAD(&flow->responder.resumable_link);
	braid_source_init(&flow->requester.requests, flow);
	braid_sink_init(&flow->requester.responses, flow);
	braid_sink_init(&flow->responder.requests, flow);
	braid_source_init(&flow->responder.responses, flow);
	braid_flow_join(conn, flow);
}

/* Requests have been posted, or what made the host say BRAID_BUSY is over. */
void braid_flow_kick(struct braid_flow *flow)
{
	if (list_empty(&flow->requester.requests.messages))
		flow->requester.draining = false;
	braid_requester_refill(flow);
	braid_responder_drained(flow);
}

static u32 executed(const struct braid_flow *flow)
{
	return flow->responder.first + braid_sequence(flow->responder.requests.next);
}

/*
 * A program often destroys its QP the moment that the last message arrives. The
 * requester must still learn that it did, even if the STATUS is lost.
 */
static void leave_farewell(struct braid_flow *flow)
{
	struct braid_conn *conn = flow->conn;
	u32 i = conn->next_farewell++ % BRAID_FAREWELLS;

	conn->farewells[i] = (struct braid_farewell) {
		.qpn = flow->qpn,
		.remote_qpn = flow->remote_qpn,
		.sequence = executed(flow),
		.status = flow->responder.fault ?: BRAID_GONE,
	};
	if (flow->owed & 1 << BRAID_OWE_STATUS)
		conn->farewells_owed |= 1ULL << i;
}

static void finish_stopping(struct braid_flow *flow)
{
	if (flow->requester.requests.nr_loans || flow->responder.responses.nr_loans ||
	    !list_empty(&flow->requester.responses.fetches) ||
	    !list_empty(&flow->responder.requests.fetches))
		return;
	flow->state = BRAID_FLOW_STOPPED;
	braid_requester_flush(flow);
	braid_verbs_stopped(flow, flow->responder.fault);
}

/* Leads to braid_verbs_stopped(), at once unless transfers are under way. */
void braid_flow_stop(struct braid_flow *flow)
{
	if (flow->state != BRAID_FLOW_RUNNING)
		return;
	flow->state = BRAID_FLOW_STOPPING;
	if (flow->responder.open)
		leave_farewell(flow);
	unlist(flow);
	braid_source_halt(&flow->requester.requests);
	braid_source_halt(&flow->responder.responses);
	braid_sink_halt(&flow->requester.responses);
	braid_sink_halt(&flow->responder.requests);
	finish_stopping(flow);
}

void braid_transfer_cancel(struct braid_transfer *transfer)
{
	if (!transfer->cancelled) {
		transfer->cancelled = true;
		braid_verbs_cancel(transfer);
	}
}

/* The rail has let go of the memory. The host may free @transfer afterwards. */
void braid_transfer_done(struct braid_transfer *transfer, bool ok)
{
	struct braid_source *source = transfer->source;
	struct braid_flow *flow = source ? source->flow : transfer->sink->flow;

	list_del(&transfer->link);
	braid_transfer_end(transfer, ok);
	if (source)
		source->nr_loans--;
	else
		transfer->sink->nr_fetches--;
	/*
	 * The memory has been taken back early. The peer must hear of that now:
	 * by the time that it asks, a later READ may have stopped the flow.
	 */
	if (source && !transfer->recalled && !braid_source_is_requests(source))
		braid_source_go_back(source, transfer->start);
	if (source)
		braid_source_wake(source);
	if (flow->state == BRAID_FLOW_STOPPING)
		finish_stopping(flow);
	else if (!source)
		braid_sink_fetched(transfer->sink, transfer->start, ok);
	else if (braid_source_is_requests(source))
		braid_requester_complete(flow);
	else
		braid_responder_drained(flow);
}

void braid_flow_owe(struct braid_flow *flow, enum braid_owed frame)
{
	if (flow->state != BRAID_FLOW_RUNNING)
		return;
	if (!flow->owed)
		list_add_tail(&flow->owing_link, &flow->conn->owing);
	flow->owed |= 1 << frame;
}

static struct braid_flow *find(struct braid_conn *conn, u32 qpn)
{
	if (!conn->found || conn->found->qpn != qpn)
		conn->found = braid_verbs_find(conn, qpn);
	return conn->found && conn->found->state == BRAID_FLOW_RUNNING ? conn->found : NULL;
}

/* Returns false if the frame must come again. */
bool braid_flow_data(struct braid_conn *conn, struct braid_buf *buf,
		     struct braid_data *data)
{
	struct braid_flow *flow = find(conn, data->qpn);
	bool response = data->flags & BRAID_DATA_RESPONSE;

	if (!flow || !(response ? flow->requester.open : flow->responder.open)) {
		braid_host_count(conn, BRAID_COUNT_RX_STRAY_FRAMES, 1);
		return true;
	}
	data->sequence -= response ? flow->requester.first : flow->responder.first;
	return braid_sink_receive(response ? &flow->requester.responses :
					     &flow->responder.requests,
				  buf, data);
}

static void repeat_farewells(struct braid_conn *conn, u32 qpn)
{
	unsigned int i;

	for (i = 0; i < BRAID_FAREWELLS; i++)
		if (conn->farewells[i].status && conn->farewells[i].qpn == qpn)
			conn->farewells_owed |= 1ULL << i;
}

static void receive_receipt(struct braid_flow *flow,
			    const struct braid_control *receipt)
{
	bool response = receipt->code & BRAID_RECEIPT_RESPONSE;
	u32 first = response ? flow->responder.first : flow->requester.first;

	braid_source_receipt(response ? &flow->responder.responses :
					&flow->requester.requests,
			     braid_position(receipt->sequence - first,
					    receipt->value),
			     receipt->code & BRAID_RECEIPT_AGAIN);
}

void braid_flow_control(struct braid_path *path,
			const struct braid_control *control)
{
	struct braid_conn *conn = path->conn;
	struct braid_flow *flow = find(conn, control->qpn);

	if (control->type == BRAID_FRAME_OPEN || control->type == BRAID_FRAME_POKE)
		conn->reply_path = path;
	if (control->type == BRAID_FRAME_POKE) {
		if (!flow || !braid_responder_poked(flow, control))
			repeat_farewells(conn, control->qpn);
	} else if (!flow) {
		braid_host_count(conn, BRAID_COUNT_RX_STRAY_FRAMES, 1);
	} else if (control->type == BRAID_FRAME_OPEN) {
		braid_responder_opened(flow, control);
	} else if (control->type == BRAID_FRAME_ACCEPT) {
		braid_requester_accepted(flow, control);
	} else if (control->type == BRAID_FRAME_STATUS) {
		braid_requester_status(flow, control);
	} else {
		receive_receipt(flow, control);
	}
}

static void describe_receipt(const struct braid_sink *sink, u32 first,
			     struct braid_control *control)
{
	u64 position = sink->next;

	if (!list_empty(&sink->fetches))
		position = list_first_entry(&sink->fetches, struct braid_transfer,
					    link)->start;
	if (sink->failed && braid_before(sink->refetch, position))
		position = sink->refetch;
	control->type = BRAID_FRAME_RECEIPT;
	control->sequence = first + braid_sequence(position);
	control->value = position;
	if (braid_before(sink->next, sink->lacking))
		control->code |= BRAID_RECEIPT_AGAIN;
}

static void describe(const struct braid_flow *flow, enum braid_owed frame,
		     struct braid_control *control)
{
	const struct braid_requester *requester = &flow->requester;
	const struct braid_responder *responder = &flow->responder;

	*control = (struct braid_control) { .qpn = flow->remote_qpn };
	switch (frame) {
	case BRAID_OWE_OPEN:
		control->type = BRAID_FRAME_OPEN;
		control->code = flow->lossy;
		control->value = flow->qpn;
		control->instance = requester->instance;
		break;
	case BRAID_OWE_POKE:
		control->type = BRAID_FRAME_POKE;
		control->count = requester->pokes;
		control->sequence = requester->first + requester->executed;
		break;
	case BRAID_OWE_ACCEPT:
		control->type = BRAID_FRAME_ACCEPT;
		control->sequence = responder->first;
		control->value = responder->depth;
		control->instance = responder->instance;
		break;
	case BRAID_OWE_STATUS:
		control->type = BRAID_FRAME_STATUS;
		control->code = responder->not_ready ? BRAID_NOT_READY :
						       responder->fault;
		control->count = responder->pokes;
		control->sequence = executed(flow);
		control->value = responder->rnr_delay;
		break;
	case BRAID_OWE_REQUEST_RECEIPT:
		describe_receipt(&responder->requests, responder->first, control);
		break;
	case BRAID_OWE_RESPONSE_RECEIPT:
		control->code = BRAID_RECEIPT_RESPONSE;
		describe_receipt(&requester->responses, requester->first, control);
		break;
	}
}

/* Whether a flow has a question for the peer, rather than just answers. */
bool braid_flows_ask(struct braid_conn *conn)
{
	struct braid_flow *flow;
	unsigned int looked = 0;

	list_for_each_entry(flow, &conn->owing, owing_link) {
		if (flow->owed & (1 << BRAID_OWE_OPEN | 1 << BRAID_OWE_POKE))
			return true;
		if (++looked == OWING_BATCH)
			break;
	}
	return false;
}

/* The room that the next batch of control frames needs. */
u32 braid_flows_owed(struct braid_conn *conn)
{
	u32 frames = hweight64(conn->farewells_owed), looked = 0;
	struct braid_flow *flow;

	list_for_each_entry(flow, &conn->owing, owing_link) {
		frames += hweight32(flow->owed);
		if (++looked == OWING_BATCH)
			break;
	}
	return frames * sizeof(struct braid_wire_control);
}

void braid_flows_build(struct braid_builder *builder)
{
	struct braid_conn *conn = builder->path->conn;
	const struct braid_farewell *farewell;
	struct braid_flow *flow, *next;
	struct braid_control control;

	for (; conn->farewells_owed; conn->farewells_owed &= conn->farewells_owed - 1) {
		farewell = &conn->farewells[__ffs64(conn->farewells_owed)];
		control = (struct braid_control) {
			.type = BRAID_FRAME_STATUS,
			.code = farewell->status,
			.qpn = farewell->remote_qpn,
			.sequence = farewell->sequence,
		};
		if (!braid_builder_control(builder, &control))
			return;
	}
	list_for_each_entry_safe(flow, next, &conn->owing, owing_link) {
		for (; flow->owed; flow->owed &= flow->owed - 1) {
			describe(flow, __ffs(flow->owed), &control);
			if (!braid_builder_control(builder, &control))
				return;
		}
		list_del_init(&flow->owing_link);
	}
}

void braid_flows_run(struct braid_conn *conn)
{
	braid_responder_resume(conn);
	if (conn->now >= conn->watch_at)
		braid_requester_watch(conn);
	if (conn->now >= conn->waiting_at)
		braid_requester_expire(conn);
}
