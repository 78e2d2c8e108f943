// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The peer's requests: admitting them, answering them, and refusing them.
 */
#include "flow.h"

/*
 * Each life of the peer's QP gets a random first sequence number. Programs
 * reuse QP numbers and PSNs, so those cannot keep an earlier life's frames out.
 */
void braid_responder_opened(struct braid_flow *flow,
			    const struct braid_control *open)
{
	struct braid_responder *responder = &flow->responder;

	if (open->value != flow->remote_qpn || open->code != flow->lossy ||
	    open->instance < responder->instance)
		return;
	if (!responder->open || open->instance > responder->instance) {
		if ((responder->requests.begun && !flow->lossy) || responder->fault ||
		    responder->responses.nr_loans)
			return;
		braid_sink_halt(&responder->requests);
		braid_source_halt(&responder->responses);
		braid_sink_init(&responder->requests, flow);
		braid_source_init(&responder->responses, flow);
		responder->instance = open->instance;
		responder->first = braid_conn_random(flow->conn);
		responder->pokes = 0;
		responder->not_ready = false;
		responder->open = true;
	}
	braid_flow_owe(flow, BRAID_OWE_ACCEPT);
}

/* Returns false if the poke is meant for an earlier life of this QP. */
bool braid_responder_poked(struct braid_flow *flow,
			   const struct braid_control *poke)
{
	struct braid_responder *responder = &flow->responder;
	struct braid_sink *sink = &responder->requests;

	if (!responder->open || braid_sequence(sink->next) + responder->first -
				poke->sequence > BRAID_FLOW_MESSAGES)
		return false;

	braid_flow_owe(flow, BRAID_OWE_STATUS);
	if (sink->borrows)
		braid_flow_owe(flow, BRAID_OWE_REQUEST_RECEIPT);

	/*
	 * Only a new poke gives a request another try. So one that the requester
	 * has given up on is never executed.
	 */
	if ((s16)(poke->count - responder->pokes) > 0) {
		responder->pokes = poke->count;
		responder->not_ready = false;
		braid_sink_resume(sink);
	}
	return true;
}

static void respond(struct braid_flow *flow, const struct braid_message *request,
		    u64 result)
{
	struct braid_responder *responder = &flow->responder;
	struct braid_source *source = &responder->responses;
	struct braid_outgoing *response = &responder->slots[responder->next_slot];

	/* The peer would not have asked unless it had the oldest response. */
	if (!list_empty(&source->messages) && source->messages.next == &response->link) {
		braid_loans_recall(source, braid_position(response->sequence + 1, 0));
		braid_source_take(source);
	}
	responder->next_slot = (responder->next_slot + 1) % responder->depth;

	*response = (struct braid_outgoing) { .message = *request };
	if (braid_message_is_atomic(request)) {
		response->message.opcode = BRAID_OP_ATOMIC_RESPONSE;
		response->message.address = result;
	} else {
		response->message.opcode = BRAID_OP_READ_RESPONSE;
	}
	braid_source_add(source, response);
}

/* Whether a READ has yet to read all of its bytes for the first time. */
static bool reading(struct braid_responder *responder)
{
	struct braid_source *source = &responder->responses;
	struct braid_outgoing *response;

	list_for_each_entry_reverse(response, &source->messages, link) {
		if (!braid_before(source->high, braid_position(response->sequence + 1, 0)))
			break;
		if (response->message.opcode == BRAID_OP_READ_RESPONSE)
			return true;
	}
	return braid_loans_stand(source);
}

enum braid_status braid_responder_begin(struct braid_flow *flow,
					const struct braid_message *request)
{
	struct braid_responder *responder = &flow->responder;
	bool answered = braid_message_is_answered(request);
	enum braid_status status;
	u64 result = 0;

	/*
	 * The specification lets a request overtake a READ that is not fenced,
	 * but adapters do so only after a loss, and programs have come to count
	 * on that.
	 */
	if (responder->not_ready ||
	    (request->opcode != BRAID_OP_READ && reading(responder)))
		return BRAID_NOT_READY;
	if (answered && !responder->depth)
		return BRAID_INVALID_REQUEST;

	status = braid_verbs_begin(flow, request, &result);
	if (status == BRAID_BUSY)
		return BRAID_NOT_READY;
	if (status == BRAID_NOT_READY) {
		responder->not_ready = true;
		braid_flow_owe(flow, BRAID_OWE_STATUS);
	} else if (!status && answered) {
		respond(flow, request, result);
	}
	return status;
}

void braid_responder_end(struct braid_flow *flow)
{
	const struct braid_message *request = &flow->responder.requests.message;

	/* A response says as much as a STATUS would. */
	if (braid_message_is_answered(request))
		return;
	braid_flow_owe(flow, BRAID_OWE_STATUS);
	braid_transmit_served(flow->conn);
	braid_verbs_end(flow, request);
}

/* Requests before a refused one still get their responses. */
static void stop_if_answered(struct braid_flow *flow)
{
	struct braid_source *source = &flow->responder.responses;

	if (flow->responder.fault && !source->current_message && !source->spans &&
	    !source->nr_loans)
		braid_flow_stop(flow);
}

void braid_responder_fail(struct braid_flow *flow, enum braid_status status)
{
	flow->responder.fault = status;
	braid_flow_owe(flow, BRAID_OWE_STATUS);
	stop_if_answered(flow);
}

/* Responses have left or arrived. What that allows is done in the next run. */
void braid_responder_drained(struct braid_flow *flow)
{
	struct braid_responder *responder = &flow->responder;

	if (flow->state == BRAID_FLOW_RUNNING &&
	    list_empty(&responder->resumable_link) &&
	    (responder->fault || !list_empty(&responder->requests.runs)))
		list_add_tail(&responder->resumable_link, &flow->conn->resumable);
}

void braid_responder_resume(struct braid_conn *conn)
{
	struct braid_flow *flow;

	while (!list_empty(&conn->resumable)) {
		flow = list_first_entry(&conn->resumable, struct braid_flow,
					responder.resumable_link);
		list_del_init(&flow->responder.resumable_link);
		braid_sink_resume(&flow->responder.requests);
		stop_if_answered(flow);
	}
}
