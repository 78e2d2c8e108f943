// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "srq.h"

static void limit_reached(struct work_struct *work)
{
	struct braid_srq *srq = from_work(srq, work, work);
	struct ib_event event = {
		.device = srq->ib.device,
		.element.srq = &srq->ib,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	if (srq->ib.event_handler)
		srq->ib.event_handler(&event, srq->ib.srq_context);
}

int braid_create_srq(struct ib_srq *ib, struct ib_srq_init_attr *init,
		     struct ib_udata *udata)
{
	struct braid_srq *srq = braid_srq_of(ib);
	struct braid_create_srq_resp resp;
	int err;

	if (init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!braid_within(ib->device, "max_wr", init->attr.max_wr, BRAID_MAX_WR) ||
	    !braid_within(ib->device, "max_sge", init->attr.max_sge, BRAID_MAX_SGE) ||
	    !init->attr.max_wr || (udata && udata->outlen < sizeof(resp)))
		return -EINVAL;
	srq->max_sge = init->attr.max_sge;
	spin_lock_init(&srq->lock);
	spin_lock_init(&srq->post_lock);
	mutex_init(&srq->resize_mutex);
	INIT_WORK(&srq->work, limit_reached);
	err = braid_queue_init(&srq->queue, init->attr.max_wr,
			       struct_size_t(struct braid_recv_wqe, sge, srq->max_sge), udata,
			       &resp.ring);
	if (!err && udata)
		err = ib_copy_to_udata(udata, &resp, sizeof(resp));
	if (err)
		braid_queue_destroy(&srq->queue);
	return err;
}

/* A ring only ever grows. A user's provider holds still meanwhile. */
static int resize(struct braid_srq *srq, u32 depth, struct ib_udata *udata)
{
	struct braid_queue *queue = &srq->queue, larger = {};
	struct braid_ring_info info = {};
	struct braid_modify_srq_cmd cmd;
	int err = 0;

	if (!braid_within(srq->ib.device, "max_wr", depth, BRAID_MAX_WR) ||
	    !udata != !queue->entry ||
	    (udata && (udata->inlen < sizeof(cmd) || ib_copy_from_udata(&cmd, udata, sizeof(cmd)))))
		return -EINVAL;
	guard(mutex)(&srq->resize_mutex);
	if (depth > queue->depth)
		err = braid_queue_init(&larger, depth, queue->stride, udata, &info);
	if (!err && udata && copy_to_user(u64_to_user_ptr(cmd.ring_info), &info, sizeof(info)))
		err = -EFAULT;
	spin_lock_bh(&srq->lock);
	spin_lock_irq(&srq->post_lock);
	if (!err && larger.ring)
		braid_queue_replace(queue, &larger, queue->index,
				    queue->index + braid_queue_posted(queue));
	spin_unlock_irq(&srq->post_lock);
	spin_unlock_bh(&srq->lock);
	braid_queue_destroy(&larger);
	return err;
}

int braid_modify_srq(struct ib_srq *ib, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	u32 depth = mask & IB_SRQ_MAX_WR ? attr->max_wr : 0;
	struct braid_srq *srq = braid_srq_of(ib);
	int err;

	if (mask & ~(IB_SRQ_LIMIT | IB_SRQ_MAX_WR))
		return -EOPNOTSUPP;
	if (mask & IB_SRQ_LIMIT && attr->srq_limit > max(depth, READ_ONCE(srq->queue.depth)))
		return -EINVAL;
	err = depth ? resize(srq, depth, udata) : 0;
	spin_lock_bh(&srq->lock);
	if (!err && mask & IB_SRQ_LIMIT)
		srq->limit = attr->srq_limit;
	spin_unlock_bh(&srq->lock);
	return err;
}

int braid_query_srq(struct ib_srq *ib, struct ib_srq_attr *attr)
{
	struct braid_srq *srq = braid_srq_of(ib);

	*attr = (struct ib_srq_attr) { srq->queue.depth, srq->max_sge, READ_ONCE(srq->limit) };
	return 0;
}

int braid_destroy_srq(struct ib_srq *ib, struct ib_udata *udata)
{
	struct braid_srq *srq = braid_srq_of(ib);

	disable_work_sync(&srq->work);
	braid_queue_destroy(&srq->queue);
	return 0;
}

/* Moves the oldest receive to @wqe. Returns false if there is none. */
bool braid_srq_take(struct braid_srq *srq, struct braid_recv_wqe *wqe)
{
	struct braid_queue *queue = &srq->queue;
	u32 posted;

	lockdep_assert_in_softirq();

	spin_lock(&srq->lock);
	posted = braid_queue_peek(queue, wqe);
	if (posted)
		braid_queue_consume(queue, 1);
	if (posted && posted <= srq->limit) {
		WRITE_ONCE(srq->limit, 0);
		queue_work(system_bh_wq, &srq->work);
	}
	spin_unlock(&srq->lock);
	return posted;
}
