// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes receives off a QP's own queue or its shared one, and completes them.
 * All of it runs under the QP's lock.
 */
#include "qp.h"

/* Makes the oldest receive the current one. Returns false if there is none. */
bool braid_receive_take(struct braid_qp *qp)
{
	braid_qp_assert_locked(qp);

	/* A message that was given up halfway leaves its receive to the next. */
	if (qp->receiving)
		return true;
	if (qp->srq ? !braid_srq_take(qp->srq, qp->receive) :
	    !braid_queue_peek(&qp->rq, qp->receive))
		return false;
	qp->receiving = true;
	qp->receive_status = IB_WC_WR_FLUSH_ERR;
	return true;
}

/* Makes the current receive the target of a message of @length. */
enum ib_wc_status braid_receive_aim(struct braid_qp *qp, u32 length)
{
	struct braid_recv_wqe *wqe = qp->receive;

	if (wqe->count > (qp->srq ? qp->srq->max_sge : qp->attr.cap.max_recv_sge))
		return IB_WC_LOC_QP_OP_ERR;
	if (length > braid_sges_length(wqe->sge, wqe->count))
		return IB_WC_LOC_LEN_ERR;
	qp->target = (struct braid_scatter) {
		.device = qp->device,
		.pd = qp->srq ? qp->srq->ib.pd : qp->pd,
		.sges = wqe->sge,
		.count = wqe->count,
		.length = length,
		.access = IB_ACCESS_LOCAL_WRITE,
	};
	return braid_scatter_check(&qp->target) ? IB_WC_SUCCESS : IB_WC_LOC_PROT_ERR;
}

/* Fills in what @wc says about the request and the QP. */
void braid_receive_complete(struct braid_qp *qp, struct ib_wc *wc, bool solicited)
{
	wc->wr_id = qp->receive->wr_id;
	wc->qp = qp->ib;
	wc->port_num = BRAID_PORT;
	qp->receiving = false;
	if (!qp->srq)
		braid_queue_consume(&qp->rq, 1);
	braid_qp_report(qp, qp->ib->recv_cq, wc, solicited);
}

/* The current receive fails as its status says. */
void braid_receive_fail(struct braid_qp *qp)
{
	braid_receive_complete(qp, &(struct ib_wc) {
		.status = qp->receive_status,
		.opcode = IB_WC_RECV,
	}, false);
}

void braid_receives_flush(struct braid_qp *qp)
{
	bool first = braid_queue_want_doorbell(&qp->rq, true);
	u32 budget = qp->rq.depth;

	if (qp->receiving)
		braid_receive_fail(qp);
	while (budget-- && braid_receive_take(qp))
		braid_receive_fail(qp);
	if (first && qp->srq && !qp->silent)
		braid_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
}
