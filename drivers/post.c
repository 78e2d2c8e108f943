// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Kernel consumers post to the same rings as users do. They may be in any
 * context and hold any lock, so the rest is left to the QP's worker.
 */
#include "ah.h"
#include "qp.h"

/* Returns the next free entry, or NULL. */
static void *reserve(struct braid_queue *queue)
{
	u32 producer = queue->ring->producer;

	/* Pairs with braid_queue_consume(). */
	if (producer - smp_load_acquire(&queue->ring->consumer) >= queue->depth)
		return NULL;
	return braid_queue_entry(queue, producer);
}

static void publish(struct braid_queue *queue)
{
	/* Pairs with braid_queue_posted(). */
	smp_store_release(&queue->ring->producer, queue->ring->producer + 1);
}

static void ring_doorbell(struct braid_qp *qp, struct braid_queue *queue)
{
	/* Pairs with braid_queue_want_doorbell(). */
	smp_mb();
	if (!(READ_ONCE(queue->ring->flags) & BRAID_RING_DOORBELL))
		return;
	if (irqs_disabled() || in_hardirq()) {
		braid_qp_kick(qp);
		return;
	}
	/* The worker runs as this ends, and no thread has to be woken for it. */
	local_bh_disable();
	braid_qp_kick(qp);
	local_bh_enable();
}

static void copy_sges(struct braid_sge *to, const struct ib_sge *from, int count)
{
	for (; count; count--, from++)
		*to++ = (struct braid_sge) { from->addr, from->length, from->lkey };
}

static int fill_target(struct braid_qp *qp, struct braid_send_wqe *wqe,
		       const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
		if (braid_qp_connected(qp))
			return 0;
		wqe->ud.ah = braid_ah_of(ud_wr(wr)->ah)->number;
		wqe->ud.remote_qpn = ud_wr(wr)->remote_qpn;
		wqe->ud.remote_qkey = ud_wr(wr)->remote_qkey;
		return 0;
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
		wqe->rdma.remote_addr = rdma_wr(wr)->remote_addr;
		wqe->rdma.rkey = rdma_wr(wr)->rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		wqe->rdma.remote_addr = atomic_wr(wr)->remote_addr;
		wqe->rdma.compare_add = atomic_wr(wr)->compare_add;
		wqe->rdma.swap = atomic_wr(wr)->swap;
		wqe->rdma.rkey = atomic_wr(wr)->rkey;
		return 0;
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		wqe->imm_data = cpu_to_be32(wr->ex.invalidate_rkey);
		return 0;
	case IB_WR_REG_MR:
		wqe->bind.addr = reg_wr(wr)->mr->iova;
		wqe->bind.length = reg_wr(wr)->mr->length;
		wqe->bind.access = reg_wr(wr)->access;
		wqe->bind.rkey = reg_wr(wr)->key;
		return 0;
	default:
		return -EINVAL;
	}
}

static int fill_inline(struct braid_qp *qp, struct braid_send_wqe *wqe,
		       const struct ib_send_wr *wr)
{
	const struct ib_sge *sge;

	wqe->count = 0;
	for (sge = wr->sg_list; sge < wr->sg_list + wr->num_sge; sge++) {
		if (sge->length > qp->attr.cap.max_inline_data - wqe->count)
			return -EINVAL;
		memcpy((void *)wqe->sge + wqe->count, ib_virt_dma_to_ptr(sge->addr),
		       sge->length);
		wqe->count += sge->length;
	}
	return 0;
}

static int post_send(struct braid_qp *qp, const struct ib_send_wr *wr)
{
	/* These have no list, and consumers leave its length as they find it. */
	u32 count = wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV ? 0 : wr->num_sge;
	struct braid_send_wqe *wqe = reserve(&qp->sq);
	int err;

	if (READ_ONCE(qp->state) < IB_QPS_RTS || count > qp->attr.cap.max_send_sge)
		return -EINVAL;
	if (!wqe)
		return -ENOMEM;
	*wqe = (struct braid_send_wqe) {
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = wr->send_flags,
		.count = count,
		.imm_data = wr->ex.imm_data,
	};
	err = fill_target(qp, wqe, wr);
	if (!err && count && wr->send_flags & IB_SEND_INLINE)
		err = fill_inline(qp, wqe, wr);
	else
		copy_sges(wqe->sge, wr->sg_list, count);
	if (!err)
		publish(&qp->sq);
	return err;
}

int braid_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
		    const struct ib_send_wr **bad_wr)
{
	struct braid_qp *qp = braid_qp_of(ib);
	int err = 0;

	scoped_guard(spinlock_irqsave, &qp->post_lock)
		while (wr && !(err = post_send(qp, wr)))
			wr = wr->next;
	*bad_wr = wr;
	ring_doorbell(qp, &qp->sq);
	return err;
}

static int post_receives(struct braid_queue *queue, u32 max_sge,
			 const struct ib_recv_wr *wr, const struct ib_recv_wr **bad_wr)
{
	struct braid_recv_wqe *wqe;

	for (; wr; wr = wr->next) {
		wqe = reserve(queue);
		if (!wqe || (u32)wr->num_sge > max_sge) {
			*bad_wr = wr;
			return wqe ? -EINVAL : -ENOMEM;
		}
		wqe->wr_id = wr->wr_id;
		wqe->count = wr->num_sge;
		copy_sges(wqe->sge, wr->sg_list, wr->num_sge);
		publish(queue);
	}
	return 0;
}

int braid_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
		    const struct ib_recv_wr **bad_wr)
{
	struct braid_qp *qp = braid_qp_of(ib);
	unsigned long flags;
	int err;

	if (READ_ONCE(qp->state) == IB_QPS_RESET || qp->srq) {
		*bad_wr = wr;
		return -EINVAL;
	}
	spin_lock_irqsave(&qp->post_lock, flags);
	err = post_receives(&qp->rq, qp->attr.cap.max_recv_sge, wr, bad_wr);
	spin_unlock_irqrestore(&qp->post_lock, flags);
	ring_doorbell(qp, &qp->rq);
	return err;
}

int braid_post_srq_recv(struct ib_srq *ib, const struct ib_recv_wr *wr,
			const struct ib_recv_wr **bad_wr)
{
	struct braid_srq *srq = braid_srq_of(ib);
	unsigned long flags;
	int err;

	spin_lock_irqsave(&srq->post_lock, flags);
	err = post_receives(&srq->queue, srq->max_sge, wr, bad_wr);
	spin_unlock_irqrestore(&srq->post_lock, flags);
	return err;
}
