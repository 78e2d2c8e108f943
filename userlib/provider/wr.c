// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The ibv_wr_*() interface. Entries are built in the ring, and the first fault
 * is kept for ibv_wr_complete(), which then publishes none of them.
 */
#include <endian.h>

#include "provider.h"

static struct braid_qp *qp_of(struct ibv_qp_ex *ex)
{
	return to_braid_qp(&ex->qp_base);
}

static void braid_wr_fault(struct braid_qp *qp, int err)
{
	if (!qp->wr_error)
		qp->wr_error = err;
}

/* After a fault the rest goes to a spare entry, so that no caller has to check. */
static struct braid_send_wqe *braid_wr_begin(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode)
{
	struct braid_qp *qp = qp_of(ex);

	if (unlikely(braid_queue_full(&qp->sq)))
		braid_wr_fault(qp, ENOMEM);
	if (unlikely(!(qp->opcodes & 1U << opcode)))
		braid_wr_fault(qp, EINVAL);
	qp->wqe = qp->wr_error ? &qp->spare : braid_queue_entry(&qp->sq, qp->sq.producer++);
	*qp->wqe = (struct braid_send_wqe){
		.wr_id = ex->wr_id,
		.opcode = opcode,
		.flags = ex->wr_flags & BRAID_SEND_FLAGS & ~BRAID_SEND_INLINE,
		.rdma = {},
	};
	return qp->wqe;
}

static struct braid_send_wqe *braid_wr_rdma(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode,
					    uint32_t rkey, uint64_t address)
{
	struct braid_send_wqe *wqe = braid_wr_begin(ex, opcode);

	wqe->rdma.remote_addr = address;
	wqe->rdma.rkey = rkey;
	return wqe;
}

static void braid_wr_send(struct ibv_qp_ex *ex)
{
	braid_wr_begin(ex, IBV_WR_SEND);
}

static void braid_wr_send_imm(struct ibv_qp_ex *ex, __be32 immediate)
{
	braid_wr_begin(ex, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void braid_wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	braid_wr_begin(ex, IBV_WR_SEND_WITH_INV)->imm_data = htobe32(rkey);
}

static void braid_wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	braid_wr_begin(ex, IBV_WR_LOCAL_INV)->imm_data = htobe32(rkey);
}

static void braid_wr_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	braid_wr_rdma(ex, IBV_WR_RDMA_WRITE, rkey, address);
}

static void braid_wr_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			       __be32 immediate)
{
	braid_wr_rdma(ex, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm_data = immediate;
}

static void braid_wr_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	braid_wr_rdma(ex, IBV_WR_RDMA_READ, rkey, address);
}

static void braid_wr_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			       uint64_t add)
{
	braid_wr_rdma(ex, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address)->rdma.compare_add = add;
}

static void braid_wr_compare_swap(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
				  uint64_t compare, uint64_t swap)
{
	struct braid_send_wqe *wqe = braid_wr_rdma(ex, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address);

	wqe->rdma.compare_add = compare;
	wqe->rdma.swap = swap;
}

static void braid_wr_flush(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			   size_t length, uint8_t type, uint8_t level)
{
	struct braid_send_wqe *wqe = braid_wr_rdma(ex, IBV_WR_FLUSH, rkey, address);

	wqe->flush.length = length;
	wqe->flush.type = type;
	wqe->flush.level = level;
}

static void braid_wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
			     const struct ibv_mw_bind_info *info)
{
	braid_fill_bind(braid_wr_begin(ex, IBV_WR_BIND_MW), mw, rkey, info);
}

static void braid_wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn,
				 uint32_t qkey)
{
	struct braid_send_wqe *wqe = qp_of(ex)->wqe;

	wqe->ud.ah = to_braid_ah(ah)->num;
	wqe->ud.remote_qpn = qpn;
	wqe->ud.remote_qkey = qkey;
}

static void braid_wr_set_sge_list(struct ibv_qp_ex *ex, size_t count,
				  const struct ibv_sge *list)
{
	struct braid_qp *qp = qp_of(ex);

	if (unlikely(count > qp->cap.max_send_sge))
		braid_wr_fault(qp, EINVAL);
	if (likely(!qp->wr_error)) {
		braid_copy_sges(qp->wqe->sge, list, (int)count);
		qp->wqe->count = count;
	}
}

static void braid_wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address,
			     uint32_t length)
{
	braid_wr_set_sge_list(ex, 1, &(struct ibv_sge){ address, length, lkey });
}

static void braid_wr_set_inline_list(struct ibv_qp_ex *ex, size_t count,
				     const struct ibv_data_buf *list)
{
	struct braid_qp *qp = qp_of(ex);

	qp->wqe->flags |= BRAID_SEND_INLINE;
	for (size_t i = 0; i < count && !qp->wr_error; i++)
		qp->wr_error = braid_add_inline(qp, qp->wqe, list[i].addr, list[i].length);
}

static void braid_wr_set_inline(struct ibv_qp_ex *ex, void *address, size_t length)
{
	braid_wr_set_inline_list(ex, 1, &(struct ibv_data_buf){ address, length });
}

static void braid_wr_atomic_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
				  const void *value)
{
	braid_wr_rdma(ex, IBV_WR_ATOMIC_WRITE, rkey, address);
	braid_wr_set_inline(ex, (void *)value, sizeof(uint64_t));
}

static void braid_wr_start(struct ibv_qp_ex *ex)
{
	struct braid_qp *qp = qp_of(ex);

	pthread_spin_lock(&qp->sq.lock);
	qp->wr_error = braid_send_allowed(qp);
	qp->wqe = &qp->spare;
}

static void braid_wr_abort(struct ibv_qp_ex *ex)
{
	struct braid_queue *sq = &qp_of(ex)->sq;

	sq->producer = sq->ring->producer;
	pthread_spin_unlock(&sq->lock);
}

static int braid_wr_complete(struct ibv_qp_ex *ex)
{
	struct braid_qp *qp = qp_of(ex);
	int err = qp->wr_error;
	uint32_t flags;

	if (unlikely(err)) {
		braid_wr_abort(ex);
		return err;
	}
	flags = braid_queue_publish(&qp->sq);
	pthread_spin_unlock(&qp->sq.lock);
	return braid_send_announce(qp, flags);
}

void braid_wr_init(struct ibv_qp_ex *ex)
{
	ex->wr_start = braid_wr_start;
	ex->wr_complete = braid_wr_complete;
	ex->wr_abort = braid_wr_abort;
	ex->wr_send = braid_wr_send;
	ex->wr_send_imm = braid_wr_send_imm;
	ex->wr_send_inv = braid_wr_send_inv;
	ex->wr_local_inv = braid_wr_local_inv;
	ex->wr_rdma_write = braid_wr_write;
	ex->wr_rdma_write_imm = braid_wr_write_imm;
	ex->wr_rdma_read = braid_wr_read;
	ex->wr_atomic_fetch_add = braid_wr_fetch_add;
	ex->wr_atomic_cmp_swp = braid_wr_compare_swap;
	ex->wr_atomic_write = braid_wr_atomic_write;
	ex->wr_flush = braid_wr_flush;
	ex->wr_bind_mw = braid_wr_bind_mw;
	ex->wr_set_ud_addr = braid_wr_set_ud_addr;
	ex->wr_set_sge = braid_wr_set_sge;
	ex->wr_set_sge_list = braid_wr_set_sge_list;
	ex->wr_set_inline_data = braid_wr_set_inline;
	ex->wr_set_inline_data_list = braid_wr_set_inline_list;
}
