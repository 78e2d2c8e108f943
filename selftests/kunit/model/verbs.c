// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The verbs, which hold the core to the promises at every call: each request
 * runs once and in order, the tail of a message lands last, success means that
 * the right bytes are in place, and a failure has a cause.
 */
#include "qp.h"

#define INDEX_MASK	((1U << SIM_LIFE_SHIFT) - 1)

#define require(qp, condition, text) \
	sim_check(condition, "QP %u: %s", (qp)->qpn, text)

/* The request behind @message, unless it has completed. */
static struct sim_request *origin(struct sim_qp *qp,
				  const struct braid_message *message)
{
	u32 serial = sim_serial(message), index = serial & INDEX_MASK;

	if (serial >> SIM_LIFE_SHIFT != qp->life || index < qp->completed ||
	    index >= qp->posted)
		return NULL;
	return sim_request_at(qp, index);
}

static const u8 *bytes_of(struct sim_qp *sender, const struct braid_message *message)
{
	return sim_pattern(sim_serial(message) * 4099 + sender->qpn);
}

const u8 *sim_source(struct sim_qp *qp, const struct braid_outgoing *out)
{
	return out->message.opcode == BRAID_OP_READ_RESPONSE ?
	       qp->region + out->message.address : bytes_of(qp, &out->message);
}

/* Where @request's response goes, or without one the incoming message. */
u8 *sim_target(struct sim_qp *qp, struct sim_request *request)
{
	if (request)
		return request->memory;
	return qp->incoming.opcode == BRAID_OP_SEND ?
	       qp->inbox : qp->region + qp->incoming.address;
}

/*
 * What belongs there, or NULL if that is open: without a fence, a READ that is
 * sent again may see a later request's bytes.
 */
const u8 *sim_wanted(struct sim_qp *qp, struct sim_request *request)
{
	struct sim_host *host = qp->far->peer->host;

	if (!request)
		return bytes_of(qp->far, &qp->incoming);
	if (request->overtaken && (host->counters[BRAID_COUNT_TX_RESENT_BYTES] ||
				   sim_lending.failed || sim_lending.refusal ||
				   sim_lending.withdrawn))
		return NULL;
	return request->expected;
}

static bool in_place(struct sim_qp *qp, struct sim_request *request, u32 length)
{
	const u8 *wanted = sim.verify ? sim_wanted(qp, request) : NULL;

	return !wanted || !memcmp(sim_target(qp, request), wanted, length);
}

struct braid_flow *braid_verbs_find(struct braid_conn *conn, u32 qpn)
{
	return qpn < sim_nr_qps && sim_qps[qpn]->flow.conn == conn ?
	       &sim_qps[qpn]->flow : NULL;
}

void braid_verbs_kick(struct braid_flow *flow)
{
	sim_qp_of(flow)->resting = true;
	sim_by(&sim_qp_of(flow)->wake, sim.now);
}

struct braid_outgoing *braid_verbs_next(struct braid_flow *flow, bool rest)
{
	struct sim_qp *qp = sim_qp_of(flow);

	qp->resting = rest && qp->taken == qp->posted;
	return qp->taken == qp->posted ? NULL : &sim_request_at(qp, qp->taken++)->core;
}

static void check_success(struct sim_qp *qp, struct sim_request *request)
{
	const struct braid_message *message = &request->core.message;

	require(qp, !message->rkey, "a flawed request succeeded");
	if (!require(qp, request->executed, "a request succeeded before it ran"))
		return;
	if (braid_message_is_atomic(message))
		require(qp, request->placed && request->result == request->original,
			"an atomic returned the wrong value");
	else if (message->opcode == BRAID_OP_READ)
		require(qp, request->placed == message->length &&
			in_place(qp, request, message->length),
			"a READ returned the wrong bytes");

	if (qp->bytes)
		qp->longest_gap = max(qp->longest_gap, sim.now - qp->completed_at);
	qp->bytes += message->length;
}

static enum braid_status deserved(const struct braid_message *message)
{
	bool read = message->opcode == BRAID_OP_READ;

	switch (message->rkey) {
	case SIM_BAD_KEY:
		return BRAID_ACCESS_ERROR;
	case SIM_BAD_LENGTH:
		return BRAID_LOCAL_LENGTH;
	case SIM_UNREADABLE:
		return read ? BRAID_ACCESS_ERROR : BRAID_LOCAL_PROTECTION;
	case SIM_UNWRITABLE:
		return read ? BRAID_LOCAL_PROTECTION : BRAID_ACCESS_ERROR;
	default:
		return BRAID_OK;
	}
}

static bool has_cause(struct sim_qp *qp, struct sim_request *request)
{
	switch (request->core.status) {
	case BRAID_FLUSHED:
		return qp->excused;
	case BRAID_TIMED_OUT:
		return qp->work.timeout && (qp->excused || qp->work.impatient);
	case BRAID_NEVER_READY:
		qp->far->abandoned = sim_serial(&request->core.message);
		return request->refused && !request->begun &&
		       qp->work.rnr_retries != BRAID_RNR_FOREVER;
	default:
		return request->core.status == deserved(&request->core.message);
	}
}

void braid_verbs_complete(struct braid_flow *flow, struct braid_outgoing *out)
{
	struct sim_request *request = sim_request_of(out);
	struct sim_qp *qp = sim_qp_of(flow);

	if (!require(qp, qp->completed < qp->taken &&
		     request == sim_request_at(qp, qp->completed),
		     "a completion is out of order"))
		return;
	require(qp, !request->transfers, "a transfer outlives its request");
	if (qp->broken) {
		require(qp, out->status == BRAID_FLUSHED, "no flush after a failure");
	} else if (!out->status) {
		check_success(qp, request);
	} else {
		if (!has_cause(qp, request))
			sim_fail("QP %u: request %u has status %u without cause", qp->qpn,
				 qp->completed, out->status);
		qp->broken = true;
		qp->far->excused |= out->status != BRAID_FLUSHED;
	}
	qp->statuses[out->status]++;
	qp->completed_at = sim.now;
	sim_request_retire(qp, request);
}

bool braid_verbs_gather(struct braid_flow *flow, struct braid_outgoing *out,
			u32 offset, struct braid_buf *buf, u32 at, u32 length)
{
	const struct braid_message *message = &out->message;
	struct sim_qp *qp = sim_qp_of(flow);

	if (!require(qp, qp->state == SIM_QP_RUNNING &&
		     (message->opcode == BRAID_OP_READ_RESPONSE || origin(qp, message)),
		     "memory is read after its completion") ||
	    !require(qp, (u64)offset + length <= braid_message_payload(message),
		     "memory is read beyond a message"))
		return false;
	if (message->rkey == SIM_UNREADABLE && offset + length == message->length)
		return false;
	if (sim.verify)
		braid_host_buf_write(buf, at, sim_source(qp, out) + offset, length);
	return true;
}

static void check_fence(struct sim_qp *qp, struct sim_request *fenced)
{
	struct sim_request *request;
	u32 i = qp->far->completed;

	for (; (request = sim_request_at(qp->far, i)) != fenced; i++)
		if (braid_message_is_answered(&request->core.message))
			require(qp, request->core.answered, "a request passed its fence");
}

static void overtake_reads(struct sim_qp *qp, const struct braid_message *write)
{
	const struct braid_message *read;
	struct sim_request *request;
	u32 i;

	for (i = qp->far->completed; i < qp->far->taken; i++) {
		request = sim_request_at(qp->far, i);
		read = &request->core.message;
		if (request->begun && read->address < write->address + write->length &&
		    write->address < read->address + read->length)
			request->overtaken = true;
	}
}

static u64 run_atomic(struct sim_qp *qp, const struct braid_message *message)
{
	u64 *word = (u64 *)(qp->region + message->address), original = *word;

	if (message->opcode == BRAID_OP_FETCH_ADD)
		*word += message->compare_add;
	else if (original == message->compare_add)
		*word = message->swap;
	return original;
}

static bool same(const struct braid_message *a, const struct braid_message *b)
{
	return a->opcode == b->opcode && a->length == b->length && a->rkey == b->rkey &&
	       a->address == b->address && a->compare_add == b->compare_add &&
	       a->swap == b->swap;
}

static bool is_next(struct sim_qp *qp, u32 serial)
{
	return serial == qp->expected ||
	       (serial > qp->expected && !(serial & INDEX_MASK));
}

static bool starved(struct sim_qp *qp)
{
	if (sim.now >= qp->starved_until && sim_chance(qp->work.starve))
		qp->starved_until = sim.now + sim_scale(1, qp->work.starve_time);
	return sim.now < qp->starved_until;
}

/* The QP will stop, with whatever requests of its own it has. */
static enum braid_status refuse(struct sim_qp *qp)
{
	qp->excused = true;
	return BRAID_ACCESS_ERROR;
}

enum braid_status braid_verbs_begin(struct braid_flow *flow,
				    const struct braid_message *message,
				    u64 *result)
{
	struct sim_qp *qp = sim_qp_of(flow);
	struct sim_request *request = origin(qp->far, message);
	u32 serial = sim_serial(message);

	if (!require(qp, qp->state == SIM_QP_RUNNING, "a stopped QP runs a request") ||
	    !require(qp, is_next(qp, serial), "a request runs twice or out of turn") ||
	    !require(qp, !qp->receiving, "a request starts before the last has ended") ||
	    !require(qp, !request || same(message, &request->core.message),
		     "a request has changed on its way"))
		return BRAID_OPERATION_ERROR;
	if (message->opcode == BRAID_OP_SEND && starved(qp)) {
		if (request)
			request->refused = true;
		return BRAID_NOT_READY;
	}
	require(qp, serial != qp->abandoned, "a request runs after its RNR failure");
	require(qp, message->rkey != SIM_BAD_LENGTH, "an invalid request was sent");
	if (message->rkey == SIM_BAD_KEY)
		return refuse(qp);
	qp->expected = serial + 1;

	if (sim.verify && message->opcode != BRAID_OP_READ &&
	    message->opcode != BRAID_OP_SEND)
		overtake_reads(qp, message);
	if (sim.verify && braid_message_is_atomic(message))
		*result = run_atomic(qp, message);
	qp->incoming = *message;
	qp->receiving = !braid_message_is_answered(message);
	if (!request)
		return BRAID_OK;

	if (request->core.fence)
		check_fence(qp, request);
	request->begun = true;
	request->executed = !qp->receiving;
	request->original = *result;
	if (request->expected)
		memcpy(request->expected, qp->region + message->address, message->length);
	return BRAID_OK;
}

static bool may_land(struct sim_qp *qp, struct sim_request *request)
{
	if (!require(qp, qp->state == SIM_QP_RUNNING, "bytes land in a stopped QP"))
		return false;
	if (!request)
		return require(qp, qp->receiving, "bytes land outside any message");
	return require(qp, origin(qp, &request->core.message) == request &&
		       request->executed && !request->core.answered,
		       "a response lands that is not awaited");
}

enum braid_status braid_verbs_place(struct braid_flow *flow,
				    struct braid_outgoing *out, u32 offset,
				    struct braid_buf *buf, u32 at, u32 length)
{
	struct sim_request *request = sim_request_of(out);
	struct sim_qp *qp = sim_qp_of(flow);
	const struct braid_message *message = out ? &out->message : &qp->incoming;

	if (!may_land(qp, request) ||
	    !require(qp, (u64)offset + length <= message->length,
		     "bytes land beyond their message"))
		return BRAID_OPERATION_ERROR;
	if (message->rkey == SIM_UNWRITABLE && offset + length == message->length)
		return request ? BRAID_LOCAL_PROTECTION : refuse(qp);
	if (offset + length + BRAID_TAIL > message->length)
		require(qp, !(request ? request->transfers : qp->fetches) &&
			in_place(qp, request, offset), "a tail lands before the rest");
	if (sim.verify)
		braid_host_buf_read(buf, at, sim_target(qp, request) + offset, length);
	if (request)
		request->placed = offset + length;
	return BRAID_OK;
}

/* If it fails, the request will be begun again. */
bool braid_verbs_carry(struct braid_flow *flow, struct braid_outgoing *out, struct braid_flow *far)
{
	struct braid_outgoing response = { .message = out->message };
	bool read = out->message.opcode == BRAID_OP_READ, ok;
	u32 length = out->message.length;
	struct sim_packet *bytes;

	if (out->message.rkey) {
		sim_request_of(out)->begun = false;
		sim_qp_of(far)->expected = sim_serial(&out->message);
		sim_qp_of(far)->receiving = false;
		return false;
	}
	bytes = sim_packet_alloc(length);
	response.message.opcode = BRAID_OP_READ_RESPONSE;
	ok = !length ||
	     (braid_verbs_gather(read ? far : flow, read ? &response : out, 0, &bytes->buf, 0,
				 length) &&
	      !braid_verbs_place(read ? flow : far, read ? out : NULL, 0, &bytes->buf, 0, length));
	sim_free(bytes);
	return ok;
}

enum braid_status braid_verbs_place_result(struct braid_flow *flow,
					   struct braid_outgoing *out, u64 result)
{
	struct sim_request *request = sim_request_of(out);
	struct sim_qp *qp = sim_qp_of(flow);

	if (may_land(qp, request) &&
	    require(qp, !request->placed, "an atomic's result lands twice")) {
		request->result = result;
		request->placed = sizeof(result);
	}
	return BRAID_OK;
}

void braid_verbs_end(struct braid_flow *flow, const struct braid_message *message)
{
	struct sim_qp *qp = sim_qp_of(flow);
	struct sim_request *request = origin(qp->far, message);

	if (!require(qp, qp->receiving && same(message, &qp->incoming),
		     "a message ends that has not begun"))
		return;
	require(qp, !qp->fetches && in_place(qp, NULL, message->length),
		"a message ends without its bytes");
	qp->receiving = false;
	if (request)
		request->executed = true;
}

void braid_verbs_stopped(struct braid_flow *flow, enum braid_status fault)
{
	struct sim_qp *qp = sim_qp_of(flow);

	require(qp, qp->state == SIM_QP_RUNNING, "it stops twice");
	require(qp, qp->excused || qp->broken, "it stops without cause");
	require(qp, qp->completed == qp->taken, "it stops with requests left");
	require(qp, !qp->transfers, "a transfer outlives it");
	qp->state = SIM_QP_STOPPED;

	/* A refusal must reach the peer. Anything else leaves it stranded. */
	qp->far->excused |= !fault || qp->broken;
	while (qp->completed != qp->posted) {
		qp->statuses[BRAID_FLUSHED]++;
		sim_request_retire(qp, sim_request_at(qp, qp->completed));
	}
	sim_by(&qp->wake, sim.now + sim_scale(2, BRAID_MS(20)));
}
