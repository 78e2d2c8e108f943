// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Executes requests at a flow that the host has at hand, without packets.
 *
 * It does so only while nothing is under way between the two, and only what
 * succeeds at once. Both then stand as if the request had travelled and been
 * answered. Anything else goes the ordinary way, and what follows waits for it, so
 * errors, RNR and order are handled in one place.
 */
#include "flow.h"

/* What one call may do, counting a request as some bytes more than it has. */
#define BUDGET		(512 << 10)
#define REQUEST_COST	(4 << 10)

static struct braid_path *nearest(struct braid_conn *conn)
{
	struct braid_path *path;

	list_for_each_entry(path, &conn->paths, link)
		if (path->tier == BRAID_TIER_KERNEL && path->health == BRAID_UP)
			return path;
	return NULL;
}

static bool in_step(struct braid_flow *flow, struct braid_flow *far)
{
	const struct braid_requester *requester = &flow->requester;
	const struct braid_responder *responder = &far->responder;
	const struct braid_sink *sink = &responder->requests;

	return flow->state == BRAID_FLOW_RUNNING && far->state == BRAID_FLOW_RUNNING &&
	       requester->started && requester->open && responder->open &&
	       far->remote_qpn == flow->qpn && responder->instance == requester->instance &&
	       list_empty(&requester->requests.messages) && list_empty(&sink->runs) &&
	       sink->next == braid_position(requester->requests.end, 0) && !sink->begun &&
	       !sink->closed && !responder->not_ready;
}

static bool execute(struct braid_flow *flow, struct braid_flow *far,
		    struct braid_outgoing *request)
{
	const struct braid_message *message = &request->message;
	bool answered = braid_message_is_answered(message);
	u64 result = 0;

	/* A refusal has no effect, and the ordinary way will meet it again. */
	if (request->status || message->length > BRAID_MAX_SHORTCUT ||
	    (answered && !far->responder.depth) || braid_verbs_begin(far, message, &result))
		return false;
	if (braid_message_is_atomic(message)) {
		/* With a status, it is never sent, and so never executed twice. */
		request->status = braid_verbs_place_result(flow, request, result);
		return !request->status;
	}
	if (message->opcode != BRAID_OP_FLUSH && !braid_verbs_carry(flow, request, far))
		return false;
	if (!answered)
		braid_verbs_end(far, message);
	return true;
}

static void count(struct braid_flow *flow, struct braid_flow *far)
{
	struct braid_source *source = &flow->requester.requests;
	struct braid_sink *sink = &far->responder.requests;
	u64 position = braid_position(++source->end, 0);

	flow->requester.executed = source->end;
	source->next = position;
	source->high = position;
	source->placed = position;
	source->plain_until = position;
	sink->next = position;
	sink->lacking = position;
}

static void meter(struct braid_path *from, struct braid_path *to, u32 bytes)
{
	braid_meter_add(&from->tx, bytes, from->conn->now);
	braid_meter_add(&to->rx, bytes, to->conn->now);
	braid_host_count(to->conn, BRAID_COUNT_RX_DIRECT_BYTES, bytes);
}

/**
 * braid_flow_shortcut() - serve a flow's send queue, if that needs no packet
 * @flow: the flow
 * @far: the one that has the number of its peer. The host serialises both.
 *
 * Return: After BRAID_SHORTCUT_CLOSED, the host must kick and run the flow as usual.
 */
enum braid_shortcut braid_flow_shortcut(struct braid_flow *flow, struct braid_flow *far)
{
	struct braid_path *here = nearest(flow->conn), *there = nearest(far->conn);
	struct braid_outgoing *request;
	u32 spent = 0, length;

	if (!here || !there || !in_step(flow, far))
		return BRAID_SHORTCUT_CLOSED;
	for (; spent < BUDGET; spent += length + REQUEST_COST) {
		request = braid_verbs_next(flow, true);
		if (!request)
			return BRAID_SHORTCUT_DONE;
		if (!execute(flow, far, request)) {
			braid_requester_add(flow, request);
			braid_requester_heard(flow);
			return BRAID_SHORTCUT_CLOSED;
		}
		length = request->message.length;
		if (request->message.opcode == BRAID_OP_READ)
			meter(there, here, length);
		else
			meter(here, there, braid_message_payload(&request->message));
		count(flow, far);
		braid_verbs_complete(flow, request);
	}
	return BRAID_SHORTCUT_TIRED;
}
