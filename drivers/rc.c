// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What RC's and UC's verbs mean, for the protocol core to call; see mpath/core/host.h.
 * All of it runs under the lock of the flow's peer.
 */
#include "qp.h"

static struct braid_qp *qp_of(struct braid_flow *flow)
{
	return container_of(flow, struct braid_qp, endpoint.flow);
}

struct braid_flow *braid_verbs_find(struct braid_conn *conn, u32 qpn)
{
	struct braid_peer *peer = braid_peer_of(conn);
	struct braid_qp *qp;

	lockdep_assert_held(&peer->lock);

	/* Once it is known to be with this peer, our lock keeps it there. */
	guard(rcu)();
	qp = xa_load(&braid_peer_device(peer)->qps, qpn);
	if (!qp || rcu_access_pointer(qp->endpoint.peer) != peer || !qp->endpoint.flow.conn)
		return NULL;
	return &qp->endpoint.flow;
}

struct braid_outgoing *braid_verbs_next(struct braid_flow *flow, bool rest)
{
	struct braid_request *request = braid_request_take(qp_of(flow), rest);

	braid_queue_flag(&qp_of(flow)->sq, BRAID_RING_COLLECTING,
			 !request && !rest && !flow->requester.requests.current_message);
	return request ? &request->out : NULL;
}

void braid_verbs_kick(struct braid_flow *flow)
{
	braid_qp_kick(qp_of(flow));
}

void braid_verbs_complete(struct braid_flow *flow, struct braid_outgoing *request)
{
	braid_request_complete(qp_of(flow), braid_request_of(request));
}

/* The memory that a request from the peer names. @sge must outlast the result. */
static struct braid_scatter remote_scatter(struct braid_qp *qp,
					   const struct braid_message *message,
					   int access, struct braid_sge *sge)
{
	*sge = (struct braid_sge) { message->address, message->length, message->rkey };
	return (struct braid_scatter) { qp->device, qp->pd, sge, 1, sge->length, access,
					qp->ib->qp_num };
}

static bool is_response(const struct braid_outgoing *out)
{
	return out->message.opcode == BRAID_OP_READ_RESPONSE;
}

bool braid_verbs_gather(struct braid_flow *flow, struct braid_outgoing *out,
			u32 offset, struct braid_buf *buf, u32 at, u32 length)
{
	struct braid_qp *qp = qp_of(flow);
	struct braid_scatter scatter;
	struct braid_sge sge;

	if (!is_response(out))
		return braid_request_gather(qp, braid_request_of(out), offset, buf, at, length);
	scatter = remote_scatter(qp, &out->message, IB_ACCESS_REMOTE_READ, &sge);
	return braid_scatter_gather(&scatter, offset, buf, at, length);
}

static enum braid_status invalidate(struct braid_qp *qp, const struct braid_message *message,
				    bool only_prepare)
{
	return braid_key_invalidate(qp->pd, qp->ib->qp_num, be32_to_cpu(message->immediate),
				    only_prepare);
}

/* After BRAID_BUSY the QP is kicked again. */
static enum braid_status prepare_invalidation(struct braid_qp *qp,
					      const struct braid_message *message)
{
	enum braid_status status = invalidate(qp, message, true);

	if (status == BRAID_BUSY) {
		braid_qp_await(qp);
		status = invalidate(qp, message, true);
	}
	return status == BRAID_BAD_KEY_CHANGE ? BRAID_ACCESS_ERROR : status;
}

static enum braid_status begin_send(struct braid_qp *qp,
				    const struct braid_message *message)
{
	enum braid_status refusal = BRAID_OK;
	enum ib_wc_status status;

	if (!braid_receive_take(qp))
		return BRAID_NOT_READY;
	if (message->flags & BRAID_MESSAGE_INVALIDATE)
		refusal = prepare_invalidation(qp, message);
	if (refusal)
		return refusal;
	status = braid_receive_aim(qp, message->length);
	if (!status)
		return BRAID_OK;
	qp->receive_status = status;
	return status == IB_WC_LOC_LEN_ERR ? BRAID_INVALID_REQUEST : BRAID_OPERATION_ERROR;
}

static enum braid_status begin_rdma(struct braid_qp *qp,
				    const struct braid_message *message, int access)
{
	qp->target = remote_scatter(qp, message, access, &qp->remote);
	if (access & ~qp->attr.qp_access_flags || !braid_scatter_check(&qp->target))
		return BRAID_ACCESS_ERROR;
	if (message->flags & BRAID_MESSAGE_IMMEDIATE && !braid_receive_take(qp))
		return BRAID_NOT_READY;
	return BRAID_OK;
}

static enum braid_status do_atomic(struct braid_qp *qp,
				   const struct braid_message *message, u64 *result)
{
	if (message->length != sizeof(u64) || !IS_ALIGNED(message->address, sizeof(u64)))
		return BRAID_INVALID_REQUEST;
	return begin_rdma(qp, message, IB_ACCESS_REMOTE_ATOMIC) ?:
	       braid_scatter_atomic(&qp->target, message, result);
}

/* All earlier requests are visible by now. No MR is persistent. */
static enum braid_status do_flush(struct braid_qp *qp, const struct braid_message *message)
{
	if (message->immediate != cpu_to_be32(IB_FLUSH_GLOBAL) ||
	    begin_rdma(qp, message, IB_ACCESS_FLUSH_GLOBAL) ||
	    !braid_scatter_check_key(&qp->target))
		return BRAID_ACCESS_ERROR;
	return BRAID_OK;
}

static enum braid_status begin(struct braid_qp *qp, const struct braid_message *message,
			       u64 *result)
{
	if (message->opcode == BRAID_OP_SEND)
		return begin_send(qp, message);
	if (message->opcode == BRAID_OP_WRITE)
		return begin_rdma(qp, message, IB_ACCESS_REMOTE_WRITE);
	if (qp->type != IB_QPT_RC)
		return BRAID_INVALID_REQUEST;
	if (message->opcode == BRAID_OP_READ)
		return begin_rdma(qp, message, IB_ACCESS_REMOTE_READ);
	return message->opcode == BRAID_OP_FLUSH ? do_flush(qp, message) :
						   do_atomic(qp, message, result);
}

/* UC drops what it cannot take, and stops only for a fault of its own program's. */
static enum braid_status forgive(struct braid_qp *qp, enum braid_status status)
{
	qp->discarding = status && qp->type == IB_QPT_UC && status != BRAID_OPERATION_ERROR &&
			 status != BRAID_BUSY;
	if (!qp->discarding)
		return status;
	if (qp->receiving && qp->receive_status == IB_WC_LOC_LEN_ERR)
		braid_receive_fail(qp);
	return BRAID_OK;
}

enum braid_status braid_verbs_begin(struct braid_flow *flow,
				    const struct braid_message *message, u64 *result)
{
	struct braid_qp *qp = qp_of(flow);

	if (qp->state == IB_QPS_RTR && !qp->established) {
		qp->established = true;
		braid_qp_raise(qp, IB_EVENT_COMM_EST);
	}
	return forgive(qp, begin(qp, message, result));
}

static struct braid_scatter destination(struct braid_qp *qp, struct braid_outgoing *request)
{
	return request ? braid_request_scatter(qp, braid_request_of(request)) : qp->target;
}

/* The memory was good when the message began, and has been deregistered since. */
static enum braid_status lost_memory(struct braid_qp *qp, struct braid_outgoing *request)
{
	if (request)
		return BRAID_LOCAL_PROTECTION;
	if (qp->target.sges == &qp->remote)
		return BRAID_ACCESS_ERROR;
	qp->receive_status = IB_WC_LOC_PROT_ERR;
	return BRAID_OPERATION_ERROR;
}

enum braid_status braid_verbs_place(struct braid_flow *flow,
				    struct braid_outgoing *request, u32 offset,
				    struct braid_buf *buf, u32 at, u32 length)
{
	struct braid_qp *qp = qp_of(flow);
	struct braid_scatter scatter = destination(qp, request);

	if (qp->discarding || braid_scatter_place(&scatter, offset, buf, at, length))
		return BRAID_OK;
	return forgive(qp, lost_memory(qp, request));
}

bool braid_verbs_carry(struct braid_flow *flow, struct braid_outgoing *out, struct braid_flow *far)
{
	struct braid_request *request = braid_request_of(out);
	struct braid_scatter own = braid_request_scatter(qp_of(flow), request);
	struct braid_buf data = { .bytes = (u8 *)request->wqe.sge };
	struct braid_scatter *target = &qp_of(far)->target;

	if (qp_of(far)->discarding)
		return true;
	if (out->message.opcode == BRAID_OP_READ)
		return braid_scatter_copy(&own, target);
	if (request->wqe.flags & BRAID_SEND_INLINE)
		return braid_scatter_place(target, 0, &data, 0, own.length);
	return braid_scatter_copy(target, &own);
}

enum braid_status braid_verbs_place_result(struct braid_flow *flow,
					   struct braid_outgoing *request, u64 result)
{
	struct braid_scatter scatter = destination(qp_of(flow), request);

	return braid_scatter_store(&scatter, result) ? BRAID_OK : BRAID_LOCAL_PROTECTION;
}

void braid_verbs_end(struct braid_flow *flow, const struct braid_message *message)
{
	struct braid_qp *qp = qp_of(flow);
	struct ib_wc wc;

	if (qp->discarding ||
	    (message->opcode != BRAID_OP_SEND && !(message->flags & BRAID_MESSAGE_IMMEDIATE)))
		return;
	wc = (struct ib_wc) {
		.opcode = message->opcode == BRAID_OP_SEND ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM,
		.byte_len = message->length,
		.src_qp = flow->remote_qpn,
	};
	if (message->flags & BRAID_MESSAGE_IMMEDIATE) {
		wc.wc_flags = IB_WC_WITH_IMM;
		wc.ex.imm_data = message->immediate;
	} else if (message->flags & BRAID_MESSAGE_INVALIDATE && !invalidate(qp, message, false)) {
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = be32_to_cpu(message->immediate);
	}
	braid_receive_complete(qp, &wc, message->flags & BRAID_MESSAGE_SOLICITED);
}

void braid_verbs_stopped(struct braid_flow *flow, enum braid_status fault)
{
	struct braid_qp *qp = qp_of(flow);

	/* A fault that no completion tells of gets an event. */
	if (fault && !qp->silent &&
	    !(qp->receiving && qp->receive_status != IB_WC_WR_FLUSH_ERR))
		braid_qp_raise(qp, fault == BRAID_ACCESS_ERROR ? IB_EVENT_QP_ACCESS_ERR :
								 IB_EVENT_QP_REQ_ERR);
	WRITE_ONCE(qp->state, IB_QPS_ERR);
	braid_qp_flush(qp);
}

struct braid_transfer *braid_verbs_lend(struct braid_flow *flow, struct braid_path *path,
					struct braid_outgoing *out, u32 offset, u32 *length)
{
	struct braid_qp *qp = qp_of(flow);
	struct braid_rail_transfer *loan;
	struct braid_scatter scatter;
	struct braid_sge sge;

	if (!is_response(out) && braid_request_of(out)->wqe.flags & BRAID_SEND_INLINE)
		return NULL;
	loan = braid_transfer_alloc(path, 1, flow->reserved);
	if (!loan)
		return NULL;
	scatter = is_response(out) ?
		  remote_scatter(qp, &out->message, IB_ACCESS_REMOTE_READ, &sge) :
		  braid_request_scatter(qp, braid_request_of(out));
	if (!braid_scatter_hold(&scatter, offset, *length, loan, 1)) {
		braid_transfer_free(loan);
		return NULL;
	}
	if (!braid_transfer_start(loan, true))
		return NULL;
	*length = loan->extents[0].length;
	return &loan->core;
}

enum braid_status braid_verbs_fetch(struct braid_flow *flow, struct braid_path *path,
				    struct braid_outgoing *request,
				    const struct braid_data *data,
				    struct braid_transfer **transfer)
{
	struct braid_scatter scatter = destination(qp_of(flow), request);
	struct braid_rail_transfer *fetch;

	fetch = braid_transfer_alloc(path, scatter.count, flow->reserved);
	if (!fetch)
		return BRAID_OK;
	if (!braid_scatter_hold(&scatter, data->offset, data->length, fetch, scatter.count)) {
		braid_transfer_free(fetch);
		return BRAID_OK;
	}
	fetch->core.handle = data->handle;
	if (braid_transfer_start(fetch, false))
		*transfer = &fetch->core;
	return BRAID_OK;
}
