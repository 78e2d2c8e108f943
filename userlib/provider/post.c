// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting work requests.
 *
 * The kernel trusts nothing here and checks every entry again. These checks
 * give the caller the immediate errors that the verbs promise.
 */
#include <endian.h>
#include <string.h>

#include <rdma/ib_user_ioctl_cmds.h>

#include "provider.h"

/* A program that has polled in vain this often since its last post is waiting. */
#define PATIENCE	8

/* Out of line, so that a post without it builds no command buffer. */
__attribute__((noinline)) int braid_doorbell(struct ibv_context *context, uint32_t handle)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_QP, BRAID_METHOD_DOORBELL, 1);

	fill_attr_in_obj(cmd, BRAID_ATTR_DOORBELL_QP, handle);
	return execute_ioctl(context, cmd);
}

static void braid_owe_doorbell(struct braid_cq *cq, uint32_t handle)
{
	__atomic_store_n(&cq->unrung, handle, __ATOMIC_RELAXED);
	__atomic_store_n(&cq->patience, PATIENCE, __ATOMIC_RELAXED);
}

/* @flags are what publishing returned. It fails only once the device is gone. */
int braid_send_announce(struct braid_qp *qp, uint32_t flags)
{
	if (flags & BRAID_RING_DOORBELL)
		return braid_doorbell(qp->ibv.context, qp->ibv.handle) ? errno : 0;
	if (flags & BRAID_RING_COLLECTING) {
		braid_owe_doorbell(to_braid_cq(qp->ibv.send_cq), qp->ibv.handle);
		braid_owe_doorbell(to_braid_cq(qp->ibv.recv_cq), qp->ibv.handle);
	}
	return 0;
}

int braid_add_inline(const struct braid_qp *qp, struct braid_send_wqe *wqe,
		     const void *data, size_t length)
{
	if (unlikely(length > qp->cap.max_inline_data - wqe->count))
		return EINVAL;
	/* An empty entry's address may be NULL. */
	if (length)
		memcpy((uint8_t *)wqe->sge + wqe->count, data, length);
	wqe->count += length;
	return 0;
}

static int braid_copy_inline(const struct braid_qp *qp, struct braid_send_wqe *wqe,
			     const struct ibv_send_wr *wr)
{
	int err = 0;

	wqe->count = 0;
	for (int i = 0; i < wr->num_sge && !err; i++)
		err = braid_add_inline(qp, wqe, (void *)(uintptr_t)wr->sg_list[i].addr,
				       wr->sg_list[i].length);
	return err;
}

/* Only the low byte of a key is the caller's to choose. */
void braid_fill_bind(struct braid_send_wqe *wqe, const struct ibv_mw *mw, uint32_t rkey,
		     const struct ibv_mw_bind_info *info)
{
	wqe->bind.addr = info->addr;
	wqe->bind.length = info->length;
	wqe->bind.access = info->mw_access_flags;
	wqe->bind.lkey = info->mr ? info->mr->lkey : 0;
	wqe->bind.rkey = (mw->rkey & ~UINT8_MAX) | (rkey & UINT8_MAX);
}

static int braid_send_fill(const struct braid_qp *qp,
			   struct braid_send_wqe *wqe,
			   const struct ibv_send_wr *wr)
{
	uint32_t opcode = (uint32_t)wr->opcode < 32 ? 1U << wr->opcode : 0;

	/* Only ibv_wr_flush() can say what to flush. */
	if (unlikely(!(opcode & qp->opcodes & ~BRAID_OPCODE(FLUSH)) ||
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
	} else if (wr->opcode == IBV_WR_BIND_MW) {
		braid_fill_bind(wqe, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	} else if (opcode & BRAID_OPCODES_KEYS) {
		wqe->imm_data = htobe32(wr->invalidate_rkey);
	} else if (!(opcode & BRAID_OPCODES_SEND)) {
		wqe->rdma.remote_addr = wr->wr.rdma.remote_addr;
		wqe->rdma.rkey = wr->wr.rdma.rkey;
	}

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		braid_copy_sges(wqe->sge, wr->sg_list, wr->num_sge);
		return 0;
	}
	if (unlikely(opcode & (BRAID_OPCODE(RDMA_READ) | BRAID_OPCODES_ATOMIC)))
		return EINVAL;
	return braid_copy_inline(qp, wqe, wr);
}

int braid_send_allowed(const struct braid_qp *qp)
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
	uint32_t flags;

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
	flags = wr != first ? braid_queue_publish(sq) : 0;
	pthread_spin_unlock(&sq->lock);

	/* None of the list will run then. */
	if (unlikely(braid_send_announce(qp, flags))) {
		err = errno;
		wr = first;
	}
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

/* Returns whether the kernel wants to be told. */
static bool braid_post_receives(struct braid_queue *queue, uint32_t max_sge,
				struct ibv_recv_wr **wr, int *err)
{
	struct braid_recv_wqe *wqe;
	bool doorbell;

	pthread_spin_lock(&queue->lock);
	*err = braid_queue_flags(queue) & BRAID_RING_DEAD ? EIO : 0;
	for (; *wr && !*err; *wr = (*wr)->next) {
		if (unlikely(braid_queue_full(queue) || (uint32_t)(*wr)->num_sge > max_sge)) {
			*err = braid_queue_full(queue) ? ENOMEM : EINVAL;
			break;
		}
		wqe = braid_queue_entry(queue, queue->producer++);
		*wqe = (struct braid_recv_wqe){ .wr_id = (*wr)->wr_id, .count = (*wr)->num_sge };
		braid_copy_sges(wqe->sge, (*wr)->sg_list, (*wr)->num_sge);
	}
	doorbell = braid_queue_publish(queue) & BRAID_RING_DOORBELL;
	pthread_spin_unlock(&queue->lock);
	return doorbell;
}

int braid_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
		    struct ibv_recv_wr **bad_wr)
{
	struct braid_qp *qp = to_braid_qp(ibqp);
	struct ibv_recv_wr *first = wr;
	int err = 0;

	if (unlikely(ibqp->state == IBV_QPS_RESET || ibqp->srq)) {
		err = EINVAL;
	} else if (braid_post_receives(&qp->rq, qp->cap.max_recv_sge, &wr, &err) &&
		   braid_doorbell(ibqp->context, ibqp->handle)) {
		/* Only a QP in error asks, so that these requests are flushed too. */
		err = errno;
		wr = first;
	}
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

int braid_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			struct ibv_recv_wr **bad_wr)
{
	struct braid_srq *srq = to_braid_srq(ibsrq);
	int err;

	braid_post_receives(&srq->queue, srq->max_sge, &wr, &err);
	if (unlikely(err))
		*bad_wr = wr;
	return err;
}
