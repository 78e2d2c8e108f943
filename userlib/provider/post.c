// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting work requests.
 *
 * The kernel trusts nothing here and checks every entry again. These checks
 * give the caller the immediate errors that the verbs promise.
 */
#include <string.h>

#include <rdma/ib_user_ioctl_cmds.h>

#include "provider.h"

#define BRAID_SEND_FLAGS	(BRAID_SEND_FENCE | BRAID_SEND_SIGNALED | \
				 BRAID_SEND_SOLICITED | BRAID_SEND_INLINE)

/* Out of line, so that a post without it builds no command buffer. */
static __attribute__((noinline)) int braid_doorbell(struct braid_qp *qp)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_QP, BRAID_METHOD_DOORBELL, 1);

	fill_attr_in_obj(cmd, BRAID_ATTR_DOORBELL_QP, qp->ibv.handle);
	return execute_ioctl(qp->ibv.context, cmd);
}

/* Lists are short, and a loop of fixed copies beats a call to memcpy(). */
static void braid_copy_sges(struct braid_sge *to, const struct ibv_sge *from,
			    int count)
{
	for (int i = 0; i < count; i++) {
		to[i].addr = from[i].addr;
		to[i].length = from[i].length;
		to[i].lkey = from[i].lkey;
	}
}

static int braid_copy_inline(struct braid_send_wqe *wqe,
			     const struct ibv_send_wr *wr, uint32_t room)
{
	uint8_t *data = (uint8_t *)wqe->sge;
	uint32_t used = 0;

	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		if (unlikely(sge->length > room - used))
			return EINVAL;
		/* An empty entry's address may be NULL. */
		if (sge->length)
			memcpy(data + used, (void *)(uintptr_t)sge->addr,
			       sge->length);
		used += sge->length;
	}
	wqe->count = used;
	return 0;
}

static int braid_send_fill(const struct braid_qp *qp,
			   struct braid_send_wqe *wqe,
			   const struct ibv_send_wr *wr)
{
	uint32_t opcode = (uint32_t)wr->opcode < 32 ? 1U << wr->opcode : 0;

	if (unlikely(!(opcode & qp->opcodes) ||
		     (uint32_t)wr->num_sge > qp->cap.max_send_sge))
		return EINVAL;

	*wqe = (struct braid_send_wqe){
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = wr->send_flags & BRAID_SEND_FLAGS,
		.count = wr->num_sge,
		.imm_data = wr->imm_data,
		.rdma = {},
	};

	if (qp->ibv.qp_type == IBV_QPT_UD) {
		if (unlikely(!wr->wr.ud.ah))
			return EINVAL;
		wqe->ud.ah = to_braid_ah(wr->wr.ud.ah)->num;
		wqe->ud.remote_qpn = wr->wr.ud.remote_qpn;
		wqe->ud.remote_qkey = wr->wr.ud.remote_qkey;
	} else if (opcode & BRAID_OPCODES_ATOMIC) {
		wqe->rdma.remote_addr = wr->wr.atomic.remote_addr;
		wqe->rdma.compare_add = wr->wr.atomic.compare_add;
		wqe->rdma.swap = wr->wr.atomic.swap;
		wqe->rdma.rkey = wr->wr.atomic.rkey;
	} else if (!(opcode & BRAID_OPCODES_SEND)) {
		wqe->rdma.remote_addr = wr->wr.rdma.remote_addr;
		wqe->rdma.rkey = wr->wr.rdma.rkey;
	}

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		braid_copy_sges(wqe->sge, wr->sg_list, wr->num_sge);
		return 0;
	}
	if (unlikely(!(opcode & (BRAID_OPCODES_SEND | BRAID_OPCODES_WRITE))))
		return EINVAL;
	return braid_copy_inline(wqe, wr, qp->cap.max_inline_data);
}

static int braid_send_allowed(const struct braid_qp *qp)
{
	if (unlikely(braid_queue_flags(&qp->sq) & BRAID_RING_DEAD))
		return EIO;
	if (likely(qp->ibv.state >= IBV_QPS_RTS))
		return 0;
	/*
	 * libibverbs knows only the state last set or queried. If the QP has
	 * failed since, its receive queue shows it.
	 */
	return braid_queue_flags(&qp->rq) & BRAID_RING_DOORBELL ? 0 : EINVAL;
}

int braid_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
		    struct ibv_send_wr **bad_wr)
{
	struct braid_qp *qp = to_braid_qp(ibqp);
	struct braid_queue *sq = &qp->sq;
	int err = braid_send_allowed(qp);
	struct ibv_send_wr *first = wr;
	bool doorbell;

	pthread_spin_lock(&sq->lock);
	while (wr && !err) {
		if (unlikely(braid_queue_full(sq)))
			err = ENOMEM;
		else
			err = braid_send_fill(qp, braid_queue_entry(sq, sq->producer), wr);
		if (unlikely(err))
			break;
		sq->producer++;
		wr = wr->next;
	}
	doorbell = wr != first && braid_queue_publish(sq);
	pthread_spin_unlock(&sq->lock);

	/* It fails only once the device is gone, so none of the list will run. */
	if (doorbell && unlikely(braid_doorbell(qp))) {
		err = errno;
		wr = first;
	}
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static int braid_recv_fill(const struct braid_qp *qp,
			   struct braid_recv_wqe *wqe,
			   const struct ibv_recv_wr *wr)
{
	if (unlikely((uint32_t)wr->num_sge > qp->cap.max_recv_sge))
		return EINVAL;

	*wqe = (struct braid_recv_wqe){
		.wr_id = wr->wr_id,
		.count = wr->num_sge,
	};
	braid_copy_sges(wqe->sge, wr->sg_list, wr->num_sge);
	return 0;
}

static int braid_recv_allowed(const struct braid_qp *qp)
{
	if (unlikely(braid_queue_flags(&qp->rq) & BRAID_RING_DEAD))
		return EIO;
	return unlikely(qp->ibv.state == IBV_QPS_RESET) ? EINVAL : 0;
}

int braid_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
		    struct ibv_recv_wr **bad_wr)
{
	struct braid_qp *qp = to_braid_qp(ibqp);
	struct braid_queue *rq = &qp->rq;
	int err = braid_recv_allowed(qp);
	struct ibv_recv_wr *first = wr;
	bool doorbell;

	pthread_spin_lock(&rq->lock);
	while (wr && !err) {
		if (unlikely(braid_queue_full(rq)))
			err = ENOMEM;
		else
			err = braid_recv_fill(qp, braid_queue_entry(rq, rq->producer), wr);
		if (unlikely(err))
			break;
		rq->producer++;
		wr = wr->next;
	}
	doorbell = wr != first && braid_queue_publish(rq);
	pthread_spin_unlock(&rq->lock);

	/* Only a QP in error asks, so that these requests are flushed too. */
	if (unlikely(doorbell) && braid_doorbell(qp)) {
		err = errno;
		wr = first;
	}
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}
