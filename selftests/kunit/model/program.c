// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The program at each end of a connection: it keeps requests posted, and after
 * a failure resets its QP and connects again under the same number.
 */
#include "qp.h"

#define RETRIES		7
#define RNR_DELAY_US	640
#define SETTLE_STEP	BRAID_MS(5)

struct sim_qp **sim_qps;
u32 sim_nr_qps;

static enum sim_flaw choose_flaw(const struct braid_message *message)
{
	enum sim_flaw flaw = 1 + sim_below(SIM_FLAWS - 1);

	if (flaw >= SIM_UNREADABLE &&
	    (!message->length || braid_message_is_atomic(message)))
		return SIM_BAD_KEY;
	return flaw;
}

static void compose(struct sim_qp *qp, struct braid_message *message)
{
	const struct sim_workload *work = &qp->work;

	do
		message->opcode = sim_below(BRAID_OP_FLUSH);
	while (!(work->opcodes & BIT_OF(message->opcode)));
	message->immediate = cpu_to_be32(qp->life << SIM_LIFE_SHIFT | qp->posted);

	if (braid_message_is_atomic(message)) {
		/* Few words and small values, so that comparisons often match. */
		message->length = sizeof(u64);
		message->address = sim_below(4) * sizeof(u64);
		message->compare_add = sim_below(3);
		if (message->opcode == BRAID_OP_COMPARE_SWAP)
			message->swap = sim_below(3);
	} else {
		message->length = sim_scale(work->min_length, work->max_length);
		if (message->opcode != BRAID_OP_SEND && sim.verify)
			message->address = sim_scale(0, SIM_REGION - message->length);
	}
	/* A SEND has no key on the wire. */
	if (message->opcode != BRAID_OP_SEND && sim_chance(work->flaw))
		message->rkey = choose_flaw(message);
}

static void post_one(struct sim_qp *qp)
{
	struct sim_request *request = sim_request_at(qp, qp->posted);
	struct braid_message *message = &request->core.message;

	memset(request, 0, sizeof(*request));
	compose(qp, message);
	request->core.fence = sim_chance(qp->work.fence);
	if (message->rkey == SIM_BAD_LENGTH)
		request->core.status = BRAID_LOCAL_LENGTH;
	if (message->opcode == BRAID_OP_READ && sim.verify) {
		request->memory = sim_alloc(2 * message->length + 1);
		request->expected = request->memory + message->length;
		memset(request->memory, 0xa5, message->length);
	}
	qp->posted++;
	qp->quota--;
}

static bool take_shortcut(struct sim_qp *qp)
{
	struct sim_host *far = qp->far->peer->host;

	if (!far->near || !qp->flow.conn || !qp->far->flow.conn || sim.now < far->frozen_until)
		return false;
	sim_peer_enter(qp->far->peer);
	return braid_flow_shortcut(&qp->flow, &qp->far->flow) == BRAID_SHORTCUT_DONE;
}

static void fill_queue(struct sim_qp *qp)
{
	while (qp->quota && qp->posted - qp->completed < qp->work.depth)
		post_one(qp);
	if (qp->resting && qp->taken != qp->posted && qp->flow.conn) {
		qp->resting = false;
		sim_peer_enter(qp->peer);
		if (!take_shortcut(qp))
			braid_flow_kick(&qp->flow);
	}
}

void sim_request_retire(struct sim_qp *qp, struct sim_request *request)
{
	sim_free(request->memory);
	request->memory = NULL;
	request->expected = NULL;
	qp->completed++;
	sim_by(&qp->wake, sim.now + sim_below(qp->work.think));
}

static void attach(struct sim_qp *qp)
{
	qp->state = SIM_QP_RUNNING;
	qp->life++;
	qp->posted = 0;
	qp->taken = 0;
	qp->completed = 0;
	qp->broken = false;
	qp->receiving = false;
	braid_flow_attach(sim_peer_enter(qp->peer), &qp->flow, qp->qpn, qp->far->qpn,
			  qp->slots, qp->work.reads, false);
	qp->flow.responder.rnr_delay = RNR_DELAY_US;
	braid_requester_start(&qp->flow, qp->work.timeout, RETRIES,
			      qp->work.rnr_retries, SIM_MAX_READS);
}

static void detach(struct sim_qp *qp)
{
	if (qp->flow.conn)
		braid_flow_leave(&qp->flow);
	/* The core must have no pointer left that would notice. */
	memset(&qp->flow, 0, sizeof(qp->flow));
	memset(qp->slots, 0, sizeof(qp->slots));
}

static void reset(struct sim_qp *qp)
{
	detach(qp);
	qp->state = SIM_QP_RESET;
	qp->excused = false;
	sim_cancel(&qp->abort);
	sim_at(&qp->wake, sim.now + sim_scale(2, BRAID_MS(5)));
}

static void recover(struct sim_qp *qp)
{
	struct sim_qp *far = qp->far;

	detach(qp);
	if (far->state == SIM_QP_STOPPED) {
		reset(qp);
		reset(far);
	} else if (far->state == SIM_QP_RUNNING && sim_chance(SIM_PERCENT(2))) {
		/* Comes back unannounced, and gives up on that before long. */
		reset(qp);
		qp->excused = true;
		far->excused = true;
		sim_at(&qp->abort, qp->wake.at + sim_scale(2, BRAID_MS(100)));
	} else {
		/* A peer with a timeout is left to find out for itself. */
		if (!far->work.timeout || far->posted == far->completed)
			sim_stop(far);
		sim_by(&qp->wake, sim.now + sim_scale(BRAID_MS(1), BRAID_MS(400)));
	}
}

static void wake(struct sim_event *event)
{
	struct sim_qp *qp = container_of(event, struct sim_qp, wake);

	if (sim.closing)
		return;
	if (qp->state == SIM_QP_RESET)
		attach(qp);
	if (qp->state == SIM_QP_RUNNING)
		fill_queue(qp);
	else if (qp->work.recovers)
		recover(qp);
}

void sim_stop(struct sim_qp *qp)
{
	if (qp->state != SIM_QP_RUNNING)
		return;
	qp->excused = true;
	qp->far->excused = true;
	sim_peer_enter(qp->peer);
	braid_flow_stop(&qp->flow);
}

/* As when the peer's address finds a holder. */
void sim_move(struct sim_qp *qp)
{
	if (qp->state != SIM_QP_RUNNING || !braid_flow_movable(&qp->flow))
		return;
	braid_flow_leave(&qp->flow);
	braid_flow_join(sim_peer_enter(qp->peer), &qp->flow);
}

static void give_up(struct sim_event *event)
{
	sim_stop(container_of(event, struct sim_qp, abort));
}

void sim_post(struct sim_qp *qp, u32 count)
{
	qp->quota += count;
	if (qp->state == SIM_QP_RUNNING)
		sim_by(&qp->wake, sim.now);
}

static struct sim_qp *make_qp(struct sim_peer *peer, const struct sim_workload *work)
{
	struct sim_qp *qp = sim_keep(sizeof(*qp));

	qp->work = *work;
	qp->peer = peer;
	qp->wake.fire = wake;
	qp->abort.fire = give_up;
	qp->requests = sim_keep(work->depth * sizeof(*qp->requests));
	if (sim.verify) {
		qp->region = sim_keep(SIM_REGION);
		qp->inbox = sim_keep(work->max_length);
	}
	qp->qpn = sim_nr_qps;
	sim_qps[sim_nr_qps++] = qp;
	return qp;
}

/* Returns the end at @a. Neither posts anything before sim_post(). */
struct sim_qp *sim_connect(struct sim_host *a, struct sim_host *b,
			   const struct sim_workload *work)
{
	struct sim_qp *qp = make_qp(sim_peer(a, b), work);

	qp->far = make_qp(qp->peer->far, work);
	qp->far->far = qp;
	attach(qp);
	attach(qp->far);
	return qp;
}

static bool busy(const struct sim_qp *qp)
{
	if (qp->state == SIM_QP_STOPPED)
		return qp->work.recovers;
	return qp->quota || qp->posted != qp->completed || qp->abort.slot ||
	       qp->state == SIM_QP_RESET || qp->flow.state != BRAID_FLOW_RUNNING;
}

/* Runs until all is done. It is a failure if nothing completes for @patience. */
bool sim_settle(u64 patience)
{
	u64 since = sim.now;
	struct sim_qp *qp;
	u32 i;

	while (!sim.failure[0]) {
		for (qp = NULL, i = 0; i < sim_nr_qps; i++) {
			since = max(since, sim_qps[i]->completed_at);
			if (busy(sim_qps[i]))
				qp = sim_qps[i];
		}
		if (!qp)
			return true;
		if (sim.now - since > patience)
			sim_fail("QP %u hangs at request %u of %u in life %u", qp->qpn,
				 qp->completed, qp->posted, qp->life);
		sim_run(SETTLE_STEP);
	}
	return false;
}

void sim_qps_begin(void)
{
	sim_qps = sim_keep(SIM_MAX_QPS * sizeof(struct sim_qp *));
	sim_nr_qps = 0;
	sim_transfers_begin();
}

/* No packet arrives any more, so this shows that stopping needs no peer. */
void sim_qps_end(void)
{
	u32 i;

	for (i = 0; i < sim_nr_qps; i++)
		sim_stop(sim_qps[i]);
	sim_drain();
	for (i = 0; i < sim_nr_qps; i++) {
		if (sim_qps[i]->state == SIM_QP_RUNNING)
			sim_fail("QP %u does not stop", i);
		detach(sim_qps[i]);
	}
}
