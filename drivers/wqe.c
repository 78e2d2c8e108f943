// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes work requests off their queues, and completes them. All of it runs
 * under the QP's lock.
 */
#include <linux/nospec.h>

#include "qp.h"

struct verb {
	u8 opcode;
	u8 completion;
	bool immediate;
};

static const struct verb verbs[] = {
	[IB_WR_RDMA_WRITE]	     = { BRAID_OP_WRITE, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_WRITE_WITH_IMM]  = { BRAID_OP_WRITE, IB_WC_RDMA_WRITE, true },
	[IB_WR_SEND]		     = { BRAID_OP_SEND, IB_WC_SEND },
	[IB_WR_SEND_WITH_IMM]	     = { BRAID_OP_SEND, IB_WC_SEND, true },
	[IB_WR_RDMA_READ]	     = { BRAID_OP_READ, IB_WC_RDMA_READ },
	[IB_WR_ATOMIC_CMP_AND_SWP]   = { BRAID_OP_COMPARE_SWAP, IB_WC_COMP_SWAP },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { BRAID_OP_FETCH_ADD, IB_WC_FETCH_ADD },
};

static const u8 statuses[] = {
	[BRAID_OK]		 = IB_WC_SUCCESS,
	[BRAID_INVALID_REQUEST]	 = IB_WC_REM_INV_REQ_ERR,
	[BRAID_ACCESS_ERROR]	 = IB_WC_REM_ACCESS_ERR,
	[BRAID_OPERATION_ERROR]	 = IB_WC_REM_OP_ERR,
	[BRAID_LOCAL_LENGTH]	 = IB_WC_LOC_LEN_ERR,
	[BRAID_LOCAL_PROTECTION] = IB_WC_LOC_PROT_ERR,
	[BRAID_LOCAL_OPERATION]	 = IB_WC_LOC_QP_OP_ERR,
	[BRAID_BAD_RESPONSE]	 = IB_WC_BAD_RESP_ERR,
	[BRAID_TIMED_OUT]	 = IB_WC_RETRY_EXC_ERR,
	[BRAID_NEVER_READY]	 = IB_WC_RNR_RETRY_EXC_ERR,
	[BRAID_FLUSHED]		 = IB_WC_WR_FLUSH_ERR,
};

static const struct verb *verb_of(const struct braid_send_wqe *wqe)
{
	return &verbs[array_index_nospec(wqe->opcode, ARRAY_SIZE(verbs))];
}

struct braid_scatter braid_request_scatter(struct braid_qp *qp,
					   struct braid_request *request)
{
	const struct braid_message *message = &request->out.message;

	return (struct braid_scatter) {
		.device = qp->device,
		.pd = qp->pd,
		.sges = request->wqe.sge,
		.count = request->wqe.count,
		.length = message->length,
		.access = braid_message_is_answered(message) ? IB_ACCESS_LOCAL_WRITE : 0,
	};
}

static void describe(const struct braid_send_wqe *wqe, struct braid_outgoing *out)
{
	const struct verb *verb = verb_of(wqe);

	out->fence = wqe->flags & BRAID_SEND_FENCE;
	out->message = (struct braid_message) {
		.opcode = verb->opcode,
		.rkey = wqe->rdma.rkey,
		.address = wqe->rdma.remote_addr,
		.compare_add = wqe->rdma.compare_add,
		.swap = wqe->rdma.swap,
	};
	if (verb->immediate) {
		out->message.flags = BRAID_MESSAGE_IMMEDIATE;
		out->message.immediate = wqe->imm_data;
	}
	if (wqe->flags & BRAID_SEND_SOLICITED &&
	    (verb->immediate || verb->opcode == BRAID_OP_SEND))
		out->message.flags |= BRAID_MESSAGE_SOLICITED;
}

/* Copies @posted once, and checks the copy. */
static enum braid_status read_request(struct braid_qp *qp, struct braid_request *request,
				      const struct braid_send_wqe *posted)
{
	struct braid_message *message = &request->out.message;
	struct braid_send_wqe *wqe = &request->wqe;
	struct braid_scatter scatter;
	bool is_inline;
	u64 length;
	u32 size;

	*wqe = *posted;
	barrier();
	*message = (struct braid_message) {};
	is_inline = wqe->flags & BRAID_SEND_INLINE;
	size = wqe->count * (is_inline ? 1 : sizeof(*wqe->sge));
	if (wqe->opcode >= ARRAY_SIZE(verbs) || size > qp->sq.stride - sizeof(*wqe))
		return BRAID_LOCAL_OPERATION;
	memcpy(wqe->sge, posted->sge, size);
	barrier();

	describe(wqe, &request->out);
	if ((is_inline && braid_message_is_answered(message)) ||
	    (qp->type != IB_QPT_RC && message->opcode != BRAID_OP_SEND))
		return BRAID_LOCAL_OPERATION;
	length = is_inline ? size : braid_sges_length(wqe->sge, wqe->count);
	if (length > (qp->type == IB_QPT_RC ? BRAID_MAX_MESSAGE : BRAID_MTU) ||
	    (braid_message_is_atomic(message) && length < sizeof(u64)))
		return BRAID_LOCAL_LENGTH;
	message->length = braid_message_is_atomic(message) ? sizeof(u64) : length;
	scatter = braid_request_scatter(qp, request);
	return is_inline || braid_scatter_check(&scatter) ? BRAID_OK :
							    BRAID_LOCAL_PROTECTION;
}

/*
 * Returns the next posted request, or NULL. With @rest the caller will not come
 * back by itself if there is none, so the next post must ring the doorbell.
 */
struct braid_request *braid_request_take(struct braid_qp *qp, bool rest)
{
	struct braid_queue *sq = &qp->sq;
	u32 index = sq->index + qp->taken;
	struct braid_request *request;

	braid_qp_assert_locked(qp);

	while (braid_queue_posted(sq) <= qp->taken)
		if (!braid_queue_want_doorbell(sq, rest))
			return NULL;
	braid_queue_want_doorbell(sq, false);
	request = qp->requests + (index & sq->mask) * braid_request_size(qp);
	request->out.status = read_request(qp, request, braid_queue_entry(sq, index));
	qp->taken++;
	return request;
}

bool braid_request_gather(struct braid_qp *qp, struct braid_request *request,
			  u32 offset, struct sk_buff *skb, u32 at, u32 length)
{
	struct braid_scatter scatter = braid_request_scatter(qp, request);

	if (request->wqe.flags & BRAID_SEND_INLINE)
		return !skb_store_bits(skb, at, (void *)request->wqe.sge + offset, length);
	return braid_scatter_gather(&scatter, offset, skb, at, length);
}

/* A QP that cannot report what it does must stop doing it. */
static void report(struct braid_qp *qp, struct ib_cq *cq, const struct ib_wc *wc,
		   bool solicited)
{
	if (!qp->silent && !braid_cq_add(cq, wc, solicited) && qp->state != IB_QPS_ERR)
		braid_qp_raise(qp, IB_EVENT_QP_FATAL);
}

/* @request is the oldest that has been taken. */
void braid_request_complete(struct braid_qp *qp, struct braid_request *request)
{
	const struct braid_send_wqe *wqe = &request->wqe;
	u8 status = request->out.status;

	qp->taken--;
	braid_queue_consume(&qp->sq, 1);
	if (status || qp->signal_all || wqe->flags & BRAID_SEND_SIGNALED)
		report(qp, qp->ib->send_cq, &(struct ib_wc) {
			.wr_id = wqe->wr_id,
			.status = statuses[status],
			.opcode = verb_of(wqe)->completion,
			.byte_len = request->out.message.length,
			.qp = qp->ib,
		}, false);
}

/* Makes the oldest receive the current one. Returns false if there is none. */
bool braid_receive_take(struct braid_qp *qp)
{
	braid_qp_assert_locked(qp);

	if (!braid_queue_posted(&qp->rq))
		return false;
	memcpy(qp->receive, braid_queue_entry(&qp->rq, qp->rq.index), qp->rq.stride);
	barrier();
	qp->receiving = true;
	qp->receive_status = IB_WC_WR_FLUSH_ERR;
	return true;
}

/* Makes the current receive the target of a message of @length. */
enum ib_wc_status braid_receive_aim(struct braid_qp *qp, u32 length)
{
	struct braid_recv_wqe *wqe = qp->receive;

	if (wqe->count > qp->attr.cap.max_recv_sge)
		return IB_WC_LOC_QP_OP_ERR;
	if (length > braid_sges_length(wqe->sge, wqe->count))
		return IB_WC_LOC_LEN_ERR;
	qp->target.sges = wqe->sge;
	qp->target.count = wqe->count;
	qp->target.length = length;
	qp->target.access = IB_ACCESS_LOCAL_WRITE;
	return braid_scatter_check(&qp->target) ? IB_WC_SUCCESS : IB_WC_LOC_PROT_ERR;
}

/* Fills in what @wc says about the request and the QP. */
void braid_receive_complete(struct braid_qp *qp, struct ib_wc *wc, bool solicited)
{
	wc->wr_id = qp->receive->wr_id;
	wc->qp = qp->ib;
	wc->port_num = BRAID_PORT;
	qp->receiving = false;
	braid_queue_consume(&qp->rq, 1);
	report(qp, qp->ib->recv_cq, wc, solicited);
}

static void flush_sends(struct braid_qp *qp)
{
	struct braid_request *request;
	u32 budget = qp->sq.depth;

	while (budget-- && (request = braid_request_take(qp, true))) {
		request->out.status = BRAID_FLUSHED;
		braid_request_complete(qp, request);
	}
	if (braid_queue_want_doorbell(&qp->sq, true) && braid_queue_posted(&qp->sq))
		braid_qp_kick(qp);
}

static void flush_receives(struct braid_qp *qp)
{
	u32 budget = qp->rq.depth;

	braid_queue_want_doorbell(&qp->rq, true);
	while (budget-- && (qp->receiving || braid_receive_take(qp)))
		braid_receive_complete(qp, &(struct ib_wc) {
			.status = qp->receive_status,
			.opcode = IB_WC_RECV,
		}, false);
}

/* For a QP in error. While its flow may still touch memory, nothing completes. */
void braid_qp_flush(struct braid_qp *qp)
{
	const struct braid_flow *flow = &qp->endpoint.flow;

	braid_qp_assert_locked(qp);

	if (flow->conn && flow->state != BRAID_FLOW_STOPPED)
		return;
	flush_sends(qp);
	if (qp->state == IB_QPS_ERR)
		flush_receives(qp);
}
