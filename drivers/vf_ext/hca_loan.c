// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lends memory under a fast-registered key that covers those bytes alone, allows
 * only reading, and is invalid by the time that the transport hears of its end.
 */
#include "hca.h"

#define MAX_LOANS	1024

/* More are made once fewer than half of this many are free. */
#define SPARES		32

struct braid_hca_loan {
	struct list_head link;
	struct ib_mr *mr;
	struct ib_cqe registered;
	struct ib_cqe invalidated;
	struct braid_rail_transfer *transfer;
	bool recalled;
	int nr_runs;
	struct scatterlist runs[];
};

static void registered(struct ib_cq *cq, struct ib_wc *wc)
{
	struct braid_hca_loan *loan = container_of(wc->wr_cqe, struct braid_hca_loan, registered);

	if (wc->status)
		braid_hca_fail(cq->cq_context);
	else
		braid_rail_loan_ready(loan->transfer);
}

/* Its key is invalid, or gone. */
static void finish(struct braid_hca_binding *binding, struct braid_hca_loan *loan)
{
	struct braid_rail_transfer *transfer = loan->transfer;

	ib_dma_unmap_sg(binding->ib, loan->runs, loan->nr_runs, DMA_TO_DEVICE);
	spin_lock_bh(&binding->lock);
	transfer->private = NULL;
	list_move_tail(&loan->link, &binding->loans.free);
	binding->loans.nr_free++;
	spin_unlock_bh(&binding->lock);
	braid_rail_transfer_done(transfer, true);
}

static void invalidated(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status)
		braid_hca_fail(cq->cq_context);
	else
		finish(cq->cq_context,
		       container_of(wc->wr_cqe, struct braid_hca_loan, invalidated));
}

/* A key covers only so many pages, and none after a gap, so it may fall short. */
static int map(struct braid_hca_binding *binding, struct braid_hca_loan *loan,
	       struct braid_rail_transfer *transfer)
{
	struct braid_extent *extent = transfer->extents;
	u32 pages = binding->loans.pages, first = 1;
	struct ib_mr *mr = loan->mr;
	int mapped;

	extent->length = min_t(u32, extent->length, pages * PAGE_SIZE -
			       offset_in_page(braid_pages_address(extent->pages, extent->offset,
								  &first)));
	loan->nr_runs = braid_hca_list_runs(loan->runs, pages, transfer, 0);
	mapped = ib_dma_map_sg(binding->ib, loan->runs, loan->nr_runs, DMA_TO_DEVICE);
	if (!mapped)
		return -ENOMEM;
	if (ib_map_mr_sg(mr, loan->runs, mapped, NULL, PAGE_SIZE) < 0 || !mr->length) {
		ib_dma_unmap_sg(binding->ib, loan->runs, loan->nr_runs, DMA_TO_DEVICE);
		return -EINVAL;
	}
	extent->length = mr->length;

	/*
	 * A key comes round again after 256 loans, and a late READ must not match it.
	 * Nor is a DMA address for a peer to see.
	 */
	mr->iova = (u64)(get_random_u32() >> 1) << 32 | offset_in_page(mr->iova);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	return 0;
}

static int lend(struct braid_hca_binding *binding, struct braid_rail_transfer *transfer)
{
	struct braid_hca_handle *handle = (void *)&transfer->core.handle;
	struct braid_hca_loans *loans = &binding->loans;
	struct braid_hca_loan *loan;
	struct ib_reg_wr wr;
	int err;

	if (binding->dead)
		return -ENODEV;
	if (loans->nr_free < SPARES / 2 && loans->count < loans->limit)
		braid_hca_kick(binding);
	loan = list_first_entry_or_null(&loans->free, struct braid_hca_loan, link);
	err = loan ? map(binding, loan, transfer) : -ENOBUFS;
	if (err)
		return err;

	list_move_tail(&loan->link, &loans->busy);
	loans->nr_free--;
	loan->transfer = transfer;
	loan->recalled = false;
	transfer->private = loan;
	handle->rkey = cpu_to_be32(loan->mr->rkey);
	handle->address = cpu_to_be64(loan->mr->iova);
	wr = (struct ib_reg_wr) {
		.wr = { .wr_cqe = &loan->registered, .opcode = IB_WR_REG_MR,
			.send_flags = IB_SEND_SIGNALED },
		.mr = loan->mr,
		.key = loan->mr->rkey,
		.access = IB_ACCESS_REMOTE_READ,
	};
	if (ib_post_send(loans->qp, &wr.wr, NULL))
		braid_hca_fail(binding);
	return BRAID_LOAN_PENDING;
}

int braid_hca_lend(struct braid_route *route, struct braid_rail_transfer *transfer)
{
	struct braid_hca_binding *binding = braid_hca_neighbour_of(route)->binding;
	int result;

	spin_lock(&binding->lock);
	result = lend(binding, transfer);
	spin_unlock(&binding->lock);
	return result;
}

/* A dead binding's loans end with it. */
void braid_hca_loan_cancel(struct braid_rail_transfer *transfer)
{
	struct braid_hca_binding *binding = braid_hca_neighbour_of(transfer->route)->binding;
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .send_flags = IB_SEND_SIGNALED };
	struct braid_hca_loan *loan;

	spin_lock(&binding->lock);
	loan = transfer->private;
	if (loan && !loan->recalled && !binding->dead) {
		loan->recalled = true;
		wr.wr_cqe = &loan->invalidated;
		wr.ex.invalidate_rkey = loan->mr->rkey;
		if (ib_post_send(binding->loans.qp, &wr, NULL))
			braid_hca_fail(binding);
	}
	spin_unlock(&binding->lock);
}

/* While none is free, bytes travel by value. */
void braid_hca_loans_refill(struct braid_hca_binding *binding)
{
	struct braid_hca_loans *loans = &binding->loans;
	struct braid_hca_loan *loan;

	while (READ_ONCE(loans->nr_free) < SPARES && loans->count < loans->limit) {
		loan = kvzalloc(struct_size(loan, runs, loans->pages), GFP_KERNEL);
		if (!loan)
			return;
		loan->mr = ib_alloc_mr(binding->pd, IB_MR_TYPE_MEM_REG, loans->pages);
		if (IS_ERR(loan->mr)) {
			kvfree(loan);
			return;
		}
		loan->registered.done = registered;
		loan->invalidated.done = invalidated;
		spin_lock_bh(&binding->lock);
		list_add(&loan->link, &loans->free);
		loans->nr_free++;
		loans->count++;
		spin_unlock_bh(&binding->lock);
	}
}

int braid_hca_loans_open(struct braid_hca_binding *binding)
{
	const struct ib_device_attr *limits = &binding->ib->attrs;
	struct braid_hca_loans *loans = &binding->loans;
	struct braid_hca_end self = { .depth = 1 };
	struct rdma_ah_attr av;
	struct ib_qp *qp;

	if (!(limits->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return 0;
	loans->pages = min_t(u32, BRAID_HCA_MAX_RUNS, limits->max_fast_reg_page_list_len);
	/* Each may have both of its requests posted. */
	loans->limit = min3(MAX_LOANS, limits->max_qp_wr / 2, limits->max_cqe / 2);
	qp = braid_hca_make_rc(binding, &loans->cq, 2 * loans->limit, 1, 0);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	loans->qp = qp;
	self.qpn = cpu_to_be32(qp->qp_num);
	braid_hca_aim(binding, &binding->address, &av);
	return braid_hca_start_rc(qp, &av, binding->address.mtu, &self, &self);
}

/* For a dead binding, which cannot be trusted to invalidate. */
void braid_hca_loans_close(struct braid_hca_binding *binding)
{
	struct braid_hca_loans *loans = &binding->loans;
	struct braid_hca_loan *loan, *next;

	if (!loans->qp)
		return;
	ib_destroy_qp(loans->qp);
	ib_free_cq(loans->cq);
	list_for_each_entry_safe(loan, next, &loans->busy, link) {
		ib_dereg_mr(loan->mr);
		loan->mr = NULL;
		finish(binding, loan);
	}
	list_for_each_entry_safe(loan, next, &loans->free, link) {
		if (loan->mr)
			ib_dereg_mr(loan->mr);
		kvfree(loan);
	}
}
