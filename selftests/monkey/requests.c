// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Posting and polling, and writing on the queues behind the provider's back. */
#include <sys/mman.h>
#include <unistd.h>

#include "monkey.h"

#define BATCH	4

static struct ibv_mr *some_mr(struct side *side)
{
	struct ibv_mr *mr = below(16) ? NULL : use(side, MR);

	return mr ?: below(32) ? side->open : side->read_only;
}

static uint64_t place_in(const struct ibv_mr *mr, uint32_t length)
{
	uint32_t offset = length < mr->length ? below(mr->length - length) : 0;

	return (uintptr_t)mr->addr + mostly(offset & ~7);
}

static struct ibv_sge some_bytes(struct side *side, uint32_t length)
{
	struct ibv_mr *mr = some_mr(side);

	return (struct ibv_sge) { place_in(mr, length), mostly(length), mostly(mr->lkey) };
}

static void aim(struct ibv_send_wr *wr, struct side *far)
{
	struct ibv_mw *mw = below(16) ? NULL : use(far, MW);
	struct ibv_mr *mr = some_mr(far);
	uint32_t rkey = mostly(mw ? mw->rkey : mr->rkey);

	if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->num_sge = 1;
		wr->sg_list->length = mostly(8);
		wr->wr.atomic.remote_addr = place_in(mr, 8);
		wr->wr.atomic.compare_add = 1;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = place_in(mr, SPAN / 2);
		wr->wr.rdma.rkey = rkey;
		wr->invalidate_rkey = rkey;
	}
}

static void bind_window(struct side *side, struct ibv_qp *qp)
{
	struct ibv_mr *mr = below(4) ? some_mr(side) : side->read_only;
	struct ibv_mw_bind bind = { .bind_info = { mr, (uintptr_t)mr->addr, mostly(mr->length),
						   below(16) & ~1 } };
	struct ibv_send_wr *bad, wr = { .opcode = below(2) ? IBV_WR_BIND_MW : IBV_WR_LOCAL_INV };
	struct ibv_mw *mw = use(side, MW);

	if (!mw)
		return;
	wr.invalidate_rkey = mw->rkey;
	wr.bind_mw.mw = mw;
	wr.bind_mw.rkey = mostly(mw->rkey);
	wr.bind_mw.bind_info = bind.bind_info;
	if (mw->type == IBV_MW_TYPE_1)
		ibv_bind_mw(qp, mw, &bind);
	else
		ibv_post_send(qp, &wr, &bad);
}

void post_sends(struct side *side)
{
	struct ibv_qp *qp = use(side, QP);

	for (int left = below(BATCH); qp && left >= 0; left--) {
		struct side *far = __atomic_load_n(&qp->qp_context, __ATOMIC_RELAXED) ?: side;
		struct ibv_qp *target = use(far, QP);
		struct ibv_sge sges[] = { some_bytes(side, below(1 << below(17))),
					  some_bytes(side, below(64)) };
		struct ibv_send_wr *bad, wr = {
			.sg_list = sges, .num_sge = below(3), .send_flags = below(8),
			.opcode = below(32) ? below(IBV_WR_LOCAL_INV) : IBV_WR_SEND_WITH_INV,
		};

		aim(&wr, far);
		if (qp->qp_type == IBV_QPT_UD) {
			wr.opcode = IBV_WR_SEND + below(2);
			wr.wr.ud.ah = use(side, AH);
			wr.wr.ud.remote_qpn = target && below(2) ? target->qp_num : 0xffffff;
			wr.wr.ud.remote_qkey = mostly(QKEY);
			if (!wr.wr.ud.ah)
				return;
		}
		if (!below(8)) {
			wr.send_flags |= IBV_SEND_INLINE;
			wr.num_sge = 1;
			sges[0] = (struct ibv_sge) { (uintptr_t)side->memory, below(80) };
		}
		if (below(16))
			ibv_post_send(qp, &wr, &bad);
		else
			bind_window(side, qp);
	}
}

void post_receives(struct side *side)
{
	struct ibv_qp *qp = use(side, QP);

	for (int left = 2 * BATCH; qp && left; left--) {
		struct ibv_sge sges[] = { some_bytes(side, below(64)), some_bytes(side, SPAN / 2) };
		struct ibv_recv_wr *bad, wr = { .sg_list = sges, .num_sge = mostly(2) % 3 };

		if (qp->srq)
			ibv_post_srq_recv(qp->srq, &wr, &bad);
		else
			ibv_post_recv(qp, &wr, &bad);
	}
}

void poll_some(struct side *side)
{
	struct ibv_cq *cq = use(side, CQ);
	struct ibv_wc wc[64];

	if (!cq)
		return;
	for (int i = ibv_poll_cq(cq, ARRAY_SIZE(wc), wc); i > 0; i--)
		++*(wc[i - 1].status ? &failures : &successes);
	if (!below(8))
		ibv_req_notify_cq(cq, below(2));
}

/* Rings are few and small, so their places can be guessed. A mapping may outlive its ring. */
void scribble(struct side *side)
{
	static struct {
		uint32_t *words;
		size_t size;
	} maps[4];
	size_t size = (1 + below(2)) * getpagesize();
	uint32_t *word = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			      side->pd->context->cmd_fd, (off_t)below(24) * getpagesize());
	typeof(*maps) *map = &PICK(maps);

	if (word != MAP_FAILED) {
		if (map->words)
			munmap(map->words, map->size);
		map->words = word;
		map->size = size;
	}
	for (int left = below(BATCH); map->words && left >= 0; left--) {
		/* The indices, the flags and the request for an event; or else any word. */
		word = &map->words[below(2) ? below(3) * 16 + below(2) : below(map->size / 4)];
		*word = below(2) ? *word + below(9) - 4 : below(RAND_MAX) << below(2);
		scribbles++;
	}
}
