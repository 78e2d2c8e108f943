// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A rail that carries references. Like DMA, a fetch lands when it likes, in any
 * order and even after it was cancelled, and one that fails leaves rubbish.
 */
#include "qp.h"

/* A loan has @bytes. A fetch names its loan by @id. */
struct sim_transfer {
	struct braid_transfer core;
	struct sim_event event;
	struct sim_event readiness;
	struct list_head link;
	struct sim_qp *qp;
	struct sim_request *request;
	const u8 *bytes;
	u8 *target;
	u32 length;
	u32 id;
	bool stuck;
};

struct sim_lending sim_lending;

static LIST_HEAD(loans);
static u32 next_id;

void sim_transfers_begin(void)
{
	sim_lending = (struct sim_lending) { .delay = BRAID_US(100) };
	INIT_LIST_HEAD(&loans);
}

static void end_soon(struct sim_transfer *transfer)
{
	sim_by(&transfer->event, sim.now + sim_scale(1, sim_lending.delay));
}

/* A rail with a pace serves its fetches in turn. */
static void end_at_pace(struct sim_transfer *fetch, u8 rail)
{
	u64 *free_at = &sim_lending.free_at[rail];

	*free_at = max(*free_at, sim.now) +
		   braid_pace_time(sim_lending.paces[rail], fetch->length);
	sim_lending.bytes[rail] += fetch->length;
	sim_by(&fetch->event, *free_at);
}

static void finish(struct sim_transfer *transfer, bool ok)
{
	transfer->qp->transfers--;
	if (transfer->request)
		transfer->request->transfers--;
	sim_peer_enter(transfer->qp->peer);
	braid_transfer_done(&transfer->core, ok);
	sim_free(transfer);
}

static void make_ready(struct sim_event *event)
{
	struct sim_transfer *loan = container_of(event, struct sim_transfer, readiness);

	sim_peer_enter(loan->qp->peer);
	braid_loan_ready(&loan->core);
}

static void end_loan(struct sim_event *event)
{
	struct sim_transfer *loan = container_of(event, struct sim_transfer, event);

	list_del(&loan->link);
	sim_cancel(&loan->readiness);
	sim_lending.withdrawn += !loan->core.recalled;
	finish(loan, true);
}

static const u8 *borrow(const struct sim_transfer *fetch)
{
	struct sim_transfer *loan;

	list_for_each_entry(loan, &loans, link)
		if (loan->id == fetch->id &&
		    sim_check(loan->core.ready, "a loan was fetched before it was ready") &&
		    sim_check(loan->length == fetch->length, "a reference has changed"))
			return loan->bytes;
	return NULL;
}

static void end_fetch(struct sim_event *event)
{
	struct sim_transfer *fetch = container_of(event, struct sim_transfer, event);
	const u8 *bytes = sim_chance(sim_lending.failure) || fetch->stuck ? NULL : borrow(fetch);

	/* After a failed check the memory may be gone. */
	if (!sim.failure[0])
		memcpy(fetch->target, bytes ?: sim_pattern(fetch->id), fetch->length);
	if (bytes)
		sim_lending.fetched++;
	else
		sim_lending.failed++;
	if (!fetch->request)
		fetch->qp->fetches--;
	finish(fetch, bytes);
}

static struct sim_transfer *start(struct sim_qp *qp, struct sim_request *request,
				  u32 length, void (*end)(struct sim_event *event))
{
	struct sim_transfer *transfer = sim_alloc(sizeof(*transfer));

	*transfer = (struct sim_transfer) {
		.event.fire = end,
		.qp = qp,
		.request = request,
		.length = length,
	};
	qp->transfers++;
	if (request)
		request->transfers++;
	return transfer;
}

struct braid_transfer *braid_verbs_lend(struct braid_flow *flow,
					struct braid_path *path,
					struct braid_outgoing *out, u32 offset,
					u32 *length)
{
	bool response = out->message.opcode == BRAID_OP_READ_RESPONSE;
	struct sim_qp *qp = sim_qp_of(flow);
	struct sim_transfer *loan;

	if (!sim.verify || sim_chance(sim_lending.refusal))
		return NULL;
	if (!sim_lending.paces[path->local_rail])
		*length = sim_scale(min(*length, 2048U), *length);
	loan = start(qp, response ? NULL : sim_request_of(out), *length, end_loan);
	loan->bytes = sim_source(qp, out) + offset;
	loan->id = next_id++;
	list_add(&loan->link, &loans);
	memcpy(&loan->core.handle, &loan->id, sizeof(loan->id));
	loan->readiness.fire = make_ready;
	loan->core.ready = sim_chance(SIM_PERCENT(50));
	if (!loan->core.ready)
		sim_by(&loan->readiness, sim.now + sim_scale(1, BRAID_US(20)));

	/* A rail that fails takes its loans with it. */
	if (sim_chance(sim_lending.failure / 2))
		end_soon(loan);
	return &loan->core;
}

enum braid_status braid_verbs_fetch(struct braid_flow *flow,
				    struct braid_path *path,
				    struct braid_outgoing *out,
				    const struct braid_data *data,
				    struct braid_transfer **transfer)
{
	struct sim_request *request = sim_request_of(out);
	struct sim_qp *qp = sim_qp_of(flow);
	u32 length = out ? out->message.length : qp->incoming.length;
	struct sim_transfer *fetch;

	if (!sim_check((out || qp->receiving) &&
		       data->offset + data->length + BRAID_TAIL <= length,
		       "QP %u: a fetch is outside a message's body", qp->qpn) ||
	    sim_chance(sim_lending.refusal))
		return BRAID_OK;
	fetch = start(qp, request, data->length, end_fetch);
	fetch->target = sim_target(qp, request) + data->offset;
	memcpy(&fetch->id, &data->handle, sizeof(fetch->id));
	qp->fetches += !request;
	fetch->stuck = sim_chance(sim_lending.sticking);
	if (sim_lending.paces[path->local_rail])
		end_at_pace(fetch, path->local_rail);
	else if (!fetch->stuck)
		end_soon(fetch);
	*transfer = &fetch->core;
	return BRAID_OK;
}

void braid_verbs_cancel(struct braid_transfer *transfer)
{
	end_soon(container_of(transfer, struct sim_transfer, core));
}
