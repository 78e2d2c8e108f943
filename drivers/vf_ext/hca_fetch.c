// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reads a neighbour's loans into place.
 *
 * The end that is written to asks for every byte, so it can also stop them: once
 * its QP has been flushed, nothing lands, whatever is still on its way.
 */
#include "hca.h"

#define MAX_SGES	16
#define MAX_READS	32

u32 braid_hca_read_sges(const struct braid_hca_binding *binding)
{
	const struct ib_device_attr *limits = &binding->ib->attrs;

	return max(min3(MAX_SGES, limits->max_sge_rd, limits->max_send_sge), 1);
}

u32 braid_hca_read_depth(const struct braid_hca_binding *binding)
{
	return min3(MAX_READS, binding->ib->attrs.max_qp_wr, binding->ib->attrs.max_cqe);
}

/*
 * A user's buffers may share a cache line, and the DMA API allows that only of mappings
 * that their owner syncs.
 */
static bool map(struct braid_hca_link *link, unsigned int count)
{
	struct ib_device *ib = link->neighbour->binding->ib;

	if (!ib_dma_map_sg_attrs(ib, link->runs, count, DMA_FROM_DEVICE, DMA_ATTR_SKIP_CPU_SYNC))
		return false;
	if (!ib_uses_virt_dma(ib))
		dma_sync_sg_for_device(ib->dma_device, link->runs, count, DMA_FROM_DEVICE);
	link->nr_runs = count;
	return true;
}

static void unmap(struct braid_hca_link *link)
{
	struct ib_device *ib = link->neighbour->binding->ib;

	if (!link->nr_runs)
		return;
	if (!ib_uses_virt_dma(ib))
		dma_sync_sg_for_cpu(ib->dma_device, link->runs, link->nr_runs, DMA_FROM_DEVICE);
	ib_dma_unmap_sg_attrs(ib, link->runs, link->nr_runs, DMA_FROM_DEVICE,
			      DMA_ATTR_SKIP_CPU_SYNC);
	link->nr_runs = 0;
}

static void finish(struct braid_hca_link *link, bool ok)
{
	struct braid_rail_transfer *fetch = link->fetch;

	unmap(link);
	link->fetch = NULL;
	fetch->private = NULL;
	braid_rail_transfer_done(fetch, ok);
}

static int post_reads(struct braid_hca_link *link, u32 left)
{
	const struct braid_hca_handle *handle = (void *)&link->fetch->core.handle;
	struct braid_hca_binding *binding = link->neighbour->binding;
	struct braid_hca_cursor cursor = { link->runs };
	struct ib_sge sges[MAX_SGES];
	struct ib_rdma_wr wr = {
		.wr = { .wr_cqe = &link->cqe, .sg_list = sges, .opcode = IB_WR_RDMA_READ },
		.rkey = be32_to_cpu(handle->rkey),
	};
	u32 length;
	int err;

	for (; left; left -= length, link->done += length, link->reads++) {
		length = left;
		wr.wr.num_sge = braid_hca_cut(&cursor, &length, sges, braid_hca_read_sges(binding),
					      binding->pd->local_dma_lkey);
		wr.remote_addr = be64_to_cpu(handle->address) + link->done;
		err = ib_post_send(link->qp, &wr.wr, NULL);
		if (err)
			return err;
	}
	return 0;
}

/* Asks for as much more as the send queue holds, or ends the fetch. Nothing is posted. */
static void go_on(struct braid_hca_link *link)
{
	struct braid_hca_binding *binding = link->neighbour->binding;
	u32 room = braid_hca_read_depth(binding) * braid_hca_read_sges(binding), length = 0;
	struct scatterlist *run;
	int count, i;

	unmap(link);
	count = braid_hca_list_runs(link->runs, min_t(u32, room, BRAID_HCA_MAX_RUNS), link->fetch,
				    link->done);
	if (!count || !map(link, count)) {
		finish(link, !count);
		return;
	}
	for_each_sg(link->runs, run, count, i)
		length += run->length;
	if (post_reads(link, length))
		braid_hca_link_break(link);
}

static void read_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct braid_hca_link *link = container_of(wc->wr_cqe, struct braid_hca_link, cqe);
	struct braid_hca_binding *binding = cq->cq_context;

	spin_lock(&binding->lock);
	WRITE_ONCE(link->reads, link->reads - 1);
	if (link->state == BRAID_HCA_LINK_READY && (wc->status || binding->dead))
		braid_hca_link_break(link);
	if (!link->reads && link->state == BRAID_HCA_LINK_READY) {
		go_on(link);
		braid_hca_fetch_next(link);
	} else if (!link->reads) {
		smp_mb(); /* As wake_up_var() requires. */
		wake_up_var(&link->reads);
	}
	spin_unlock(&binding->lock);
}

/* Gives a reader that is ready and idle the fetch that has waited longest. */
void braid_hca_fetch_next(struct braid_hca_link *link)
{
	struct list_head *fetches = &link->neighbour->fetches;

	lockdep_assert_held(&link->neighbour->binding->lock);

	while (link->reader && link->state == BRAID_HCA_LINK_READY && !link->fetch &&
	       !list_empty(fetches)) {
		link->fetch = list_first_entry(fetches, struct braid_rail_transfer, queue_link);
		list_del_init(&link->fetch->queue_link);
		link->fetch->private = link;
		link->cqe.done = read_done;
		link->done = 0;
		go_on(link);
	}
}

/* The link's QP is in error and has been flushed, or is gone with its CQ. */
void braid_hca_fetch_abandon(struct braid_hca_link *link)
{
	spin_lock_bh(&link->neighbour->binding->lock);
	link->reads = 0;
	if (link->fetch)
		finish(link, false);
	spin_unlock_bh(&link->neighbour->binding->lock);
}

void braid_hca_fetches_fail(struct braid_hca_neighbour *neighbour)
{
	struct braid_rail_transfer *fetch, *next;

	lockdep_assert_held(&neighbour->binding->lock);

	list_for_each_entry_safe(fetch, next, &neighbour->fetches, queue_link) {
		list_del_init(&fetch->queue_link);
		braid_rail_transfer_done(fetch, false);
	}
}

int braid_hca_fetch(struct braid_route *route, struct braid_rail_transfer *fetch)
{
	struct braid_hca_neighbour *neighbour = braid_hca_neighbour_of(route);
	struct braid_hca_binding *binding = neighbour->binding;
	unsigned int way;
	bool dead;

	BUILD_BUG_ON(sizeof(struct braid_hca_handle) != sizeof(struct braid_handle));

	spin_lock(&binding->lock);
	dead = binding->dead;
	if (!dead) {
		list_add_tail(&fetch->queue_link, &neighbour->fetches);
		for (way = 0; way < BRAID_HCA_WAYS && neighbour->readers[way]; way++)
			braid_hca_fetch_next(neighbour->readers[way]);
		if (!list_empty(&neighbour->fetches))
			braid_hca_link_open(neighbour);
	}
	spin_unlock(&binding->lock);
	return dead ? -ENODEV : 0;
}

void braid_hca_fetch_cancel(struct braid_rail_transfer *fetch)
{
	struct braid_hca_binding *binding = braid_hca_neighbour_of(fetch->route)->binding;

	spin_lock(&binding->lock);
	if (fetch->private) {
		braid_hca_link_break(fetch->private);
	} else if (!list_empty(&fetch->queue_link)) {
		list_del_init(&fetch->queue_link);
		braid_rail_transfer_done(fetch, false);
	}
	spin_unlock(&binding->lock);
}
