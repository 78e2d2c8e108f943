// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes requests off a send queue, and completes them. All of it runs under the
 * QP's lock.
 */
#include <linux/nospec.h>

#include "qp.h"

#define RC	BIT(IB_QPT_RC)
#define UC	BIT(IB_QPT_UC)
#define ANY	(RC | UC | BIT(IB_QPT_UD) | BIT(IB_QPT_GSI))

/* It is done here, and the transport never sees it. */
#define LOCAL	BRAID_OPCODES

#define IMM	BRAID_MESSAGE_IMMEDIATE
#define INV	BRAID_MESSAGE_INVALIDATE

struct verb {
	u8 qp_types;
	u8 opcode;
	u8 completion;
	u8 flags;
};

static const struct verb verbs[] = {
	[IB_WR_RDMA_WRITE]	     = { RC | UC, BRAID_OP_WRITE, IB_WC_RDMA_WRITE },
	[IB_WR_RDMA_WRITE_WITH_IMM]  = { RC | UC, BRAID_OP_WRITE, IB_WC_RDMA_WRITE, IMM },
	[IB_WR_SEND]		     = { ANY, BRAID_OP_SEND, IB_WC_SEND },
	[IB_WR_SEND_WITH_IMM]	     = { ANY, BRAID_OP_SEND, IB_WC_SEND, IMM },
	[IB_WR_SEND_WITH_INV]	     = { RC | UC, BRAID_OP_SEND, IB_WC_SEND, INV },
	[IB_WR_RDMA_READ]	     = { RC, BRAID_OP_READ, IB_WC_RDMA_READ },
	[IB_WR_ATOMIC_CMP_AND_SWP]   = { RC, BRAID_OP_COMPARE_SWAP, IB_WC_COMP_SWAP },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { RC, BRAID_OP_FETCH_ADD, IB_WC_FETCH_ADD },
	[IB_WR_FLUSH]		     = { RC, BRAID_OP_FLUSH, IB_WC_FLUSH },
	/* Any aligned WRITE of eight bytes is one store. */
	[IB_WR_ATOMIC_WRITE]	     = { RC, BRAID_OP_WRITE, IB_WC_ATOMIC_WRITE },
	[IB_WR_LOCAL_INV]	     = { RC | UC, LOCAL, IB_WC_LOCAL_INV },
	[IB_WR_BIND_MW]		     = { RC | UC, LOCAL, IB_WC_BIND_MW },
	[IB_WR_REG_MR]		     = { RC | UC, LOCAL, IB_WC_REG_MR },
};

static const u8 statuses[] = {
	[BRAID_OK]		 = IB_WC_SUCCESS,
	[BRAID_INVALID_REQUEST]	 = IB_WC_REM_INV_REQ_ERR,
	[BRAID_ACCESS_ERROR]	 = IB_WC_REM_ACCESS_ERR,
	[BRAID_OPERATION_ERROR]	 = IB_WC_REM_OP_ERR,
	[BRAID_LOCAL_LENGTH]	 = IB_WC_LOC_LEN_ERR,
	[BRAID_LOCAL_PROTECTION] = IB_WC_LOC_PROT_ERR,
	[BRAID_LOCAL_OPERATION]	 = IB_WC_LOC_QP_OP_ERR,
	[BRAID_BAD_KEY_CHANGE]	 = IB_WC_MW_BIND_ERR,
	[BRAID_BAD_RESPONSE]	 = IB_WC_BAD_RESP_ERR,
	[BRAID_TIMED_OUT]	 = IB_WC_RETRY_EXC_ERR,
	[BRAID_NEVER_READY]	 = IB_WC_RNR_RETRY_EXC_ERR,
	[BRAID_FLUSHED]		 = IB_WC_WR_FLUSH_ERR,
};

static const struct verb *verb_of(const struct braid_send_wqe *wqe)
{
	return &verbs[array_index_nospec(wqe->opcode, ARRAY_SIZE(verbs))];
}

/* @n counts from the oldest request that has not completed. */
static struct braid_request *nth(struct braid_qp *qp, u32 n)
{
	return qp->requests + ((qp->sq.index + n) & qp->sq.mask) * braid_request_size(qp);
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
		.flags = verb->flags,
		.immediate = verb->flags ? wqe->imm_data : 0,
		.rkey = wqe->rdma.rkey,
		.address = wqe->rdma.remote_addr,
		.compare_add = wqe->rdma.compare_add,
		.swap = wqe->rdma.swap,
	};
	if (wqe->flags & BRAID_SEND_SOLICITED && (verb->flags || verb->opcode == BRAID_OP_SEND))
		out->message.flags |= BRAID_MESSAGE_SOLICITED;
}

static enum braid_status describe_flush(const struct braid_send_wqe *wqe,
					struct braid_message *message)
{
	if (wqe->flush.level == IB_FLUSH_RANGE && wqe->flush.length > BRAID_MAX_MESSAGE)
		return BRAID_LOCAL_LENGTH;
	message->length = wqe->flush.level == IB_FLUSH_RANGE ? wqe->flush.length : 0;
	message->immediate = cpu_to_be32(wqe->flush.type);
	return BRAID_OK;
}

static enum braid_status check_data(struct braid_qp *qp, struct braid_request *request)
{
	struct braid_message *message = &request->out.message;
	const struct braid_send_wqe *wqe = &request->wqe;
	bool is_inline = wqe->flags & BRAID_SEND_INLINE;
	u64 length = is_inline ? wqe->count : braid_sges_length(wqe->sge, wqe->count);
	struct braid_scatter scatter;

	if (is_inline && braid_message_is_answered(message))
		return BRAID_LOCAL_OPERATION;
	if (length > (braid_qp_connected(qp) ? BRAID_MAX_MESSAGE : BRAID_MTU) ||
	    (braid_message_is_atomic(message) && length < sizeof(u64)) ||
	    (wqe->opcode == IB_WR_ATOMIC_WRITE && length != sizeof(u64)))
		return BRAID_LOCAL_LENGTH;
	if (wqe->opcode == IB_WR_ATOMIC_WRITE && !IS_ALIGNED(message->address, sizeof(u64)))
		return BRAID_INVALID_REQUEST;
	message->length = braid_message_is_atomic(message) ? sizeof(u64) : length;
	scatter = braid_request_scatter(qp, request);
	return is_inline || braid_scatter_check(&scatter) ? BRAID_OK :
							    BRAID_LOCAL_PROTECTION;
}

/* Copies @posted once, and checks the copy. */
static enum braid_status read_request(struct braid_qp *qp, struct braid_request *request,
				      const struct braid_send_wqe *posted)
{
	struct braid_send_wqe *wqe = &request->wqe;
	u32 size;

	*wqe = *posted;
	barrier();
	request->out.message = (struct braid_message) {};
	size = wqe->count * (wqe->flags & BRAID_SEND_INLINE ? 1 : sizeof(*wqe->sge));
	if (wqe->opcode >= ARRAY_SIZE(verbs) || !(verb_of(wqe)->qp_types & BIT(qp->type)) ||
	    size > qp->sq.stride - sizeof(*wqe)) {
		wqe->count = 0;
		return BRAID_LOCAL_OPERATION;
	}
	memcpy(wqe->sge, posted->sge, size);
	barrier();

	describe(wqe, &request->out);
	if (request->out.message.opcode == LOCAL)
		return BRAID_OK;
	if (request->out.message.opcode == BRAID_OP_FLUSH)
		return describe_flush(wqe, &request->out.message);
	return check_data(qp, request);
}

/*
 * A request reads its memory for as long as it may have to be sent again. Users
 * have no lkey that can be invalidated, and must not make us search.
 */
static bool key_in_use(struct braid_qp *qp, u32 value)
{
	const struct braid_send_wqe *wqe;
	u32 i, j;

	for (i = 0; !qp->sq.entry && i < qp->taken; i++) {
		wqe = &nth(qp, i)->wqe;
		for (j = 0; !(wqe->flags & BRAID_SEND_INLINE) && j < wqe->count; j++)
			if (wqe->sge[j].lkey == value)
				return true;
	}
	return false;
}

/* If so, a completion brings the caller back. Nothing may follow a failure. */
static bool local_must_wait(struct braid_qp *qp, struct braid_request *request)
{
	return qp->taken &&
	       (request->out.fence || qp->doomed ||
		(request->wqe.opcode == IB_WR_LOCAL_INV &&
		 key_in_use(qp, be32_to_cpu(request->wqe.imm_data))));
}

static enum braid_status try_local(struct braid_qp *qp, const struct braid_send_wqe *wqe)
{
	if (wqe->opcode == IB_WR_REG_MR)
		return braid_mr_register(qp->pd, wqe) ? BRAID_OK : BRAID_BAD_KEY_CHANGE;
	if (wqe->opcode == IB_WR_BIND_MW)
		return braid_mw_bind(qp->pd, qp->ib->qp_num, wqe);
	return braid_key_invalidate(qp->pd, qp->ib->qp_num, be32_to_cpu(wqe->imm_data), false);
}

/* After BRAID_BUSY the QP is kicked again. */
static enum braid_status do_local(struct braid_qp *qp, const struct braid_send_wqe *wqe)
{
	enum braid_status status = try_local(qp, wqe);

	if (status != BRAID_BUSY)
		return status;
	braid_qp_await(qp);
	return try_local(qp, wqe);
}

/**
 * braid_request_take() - the next posted request that is to be sent, or to fail
 * @qp: the QP
 * @rest: the caller will not come back by itself if there is none, so the next
 *	post must ring the doorbell
 *
 * Local requests are done on the way, and complete with the one before them.
 *
 * Return: the request, or NULL.
 */
struct braid_request *braid_request_take(struct braid_qp *qp, bool rest)
{
	struct braid_queue *sq = &qp->sq;
	struct braid_request *request;
	u32 budget = sq->depth + 1;

	braid_qp_assert_locked(qp);

	while (qp->state != IB_QPS_SQD && budget--) {
		while (braid_queue_posted(sq) <= qp->taken)
			if (!braid_queue_want_doorbell(sq, rest))
				return NULL;
		braid_queue_want_doorbell(sq, false);
		request = nth(qp, qp->taken);
		request->out.status = read_request(qp, request,
						   braid_queue_entry(sq, sq->index + qp->taken));
		request->done = false;
		if (request->out.message.opcode == LOCAL && qp->state == IB_QPS_RTS) {
			if (local_must_wait(qp, request))
				return NULL;
			request->out.status = do_local(qp, &request->wqe);
			if (request->out.status == BRAID_BUSY)
				return NULL;
			request->done = !request->out.status;
		}
		qp->doomed |= request->out.status;
		qp->taken++;
		if (!request->done)
			return request;
		if (qp->taken == 1)
			braid_request_complete(qp, request);
	}
	if (qp->state != IB_QPS_SQD)
		braid_qp_kick(qp);
	return NULL;
}

bool braid_request_gather(struct braid_qp *qp, struct braid_request *request,
			  u32 offset, struct braid_buf *buf, u32 at, u32 length)
{
	struct braid_scatter scatter = braid_request_scatter(qp, request);

	if (!(request->wqe.flags & BRAID_SEND_INLINE))
		return braid_scatter_gather(&scatter, offset, buf, at, length);
	braid_buf_write(buf, at, (void *)request->wqe.sge + offset, length);
	return true;
}

static void complete_one(struct braid_qp *qp, struct braid_request *request, u8 status)
{
	const struct braid_send_wqe *wqe = &request->wqe;

	qp->taken--;
	braid_queue_consume(&qp->sq, 1);
	if (status || qp->signal_all || wqe->flags & BRAID_SEND_SIGNALED)
		braid_qp_report(qp, qp->ib->send_cq, &(struct ib_wc) {
			.wr_id = wqe->wr_id,
			.status = statuses[status],
			.opcode = verb_of(wqe)->completion,
			.byte_len = request->out.message.length,
			.qp = qp->ib,
		}, false);
}

/* @request is the oldest that has been taken. */
void braid_request_complete(struct braid_qp *qp, struct braid_request *request)
{
	u8 status = request->out.status;

	complete_one(qp, request, status);
	while (qp->taken && nth(qp, 0)->done)
		complete_one(qp, nth(qp, 0), status ? BRAID_FLUSHED : BRAID_OK);
	if (qp->state == IB_QPS_SQD && !status)
		braid_qp_check_drained(qp);
}

void braid_requests_flush(struct braid_qp *qp)
{
	struct braid_request *request;
	u32 budget = qp->sq.depth;

	while (budget-- && (request = braid_request_take(qp, true)))
		complete_one(qp, request, BRAID_FLUSHED);
	qp->doomed = false;
	if (braid_queue_want_doorbell(&qp->sq, true) && braid_queue_posted(&qp->sq))
		braid_qp_kick(qp);
}
