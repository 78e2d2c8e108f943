// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/uverbs_ioctl.h>

#include "cq.h"
#include "device.h"

enum {
	EVENT_COMPLETION,
	EVENT_OVERFLOW,
};

static struct braid_cq *cq_of(struct ib_cq *ib)
{
	return container_of(ib, struct braid_cq, ib);
}

static void notify(struct work_struct *work)
{
	struct braid_cq *cq = from_work(cq, work, work);
	struct ib_event overflow = {
		.device = cq->ib.device,
		.element.cq = &cq->ib,
		.event = IB_EVENT_CQ_ERR,
	};

	if (test_and_clear_bit(EVENT_COMPLETION, &cq->events) && cq->ib.comp_handler)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	if (test_and_clear_bit(EVENT_OVERFLOW, &cq->events) && cq->ib.event_handler)
		cq->ib.event_handler(&overflow, cq->ib.cq_context);
}

static void raise(struct braid_cq *cq, unsigned int event)
{
	set_bit(event, &cq->events);
	queue_work(system_bh_wq, &cq->work);
}

int braid_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct braid_create_cq_resp resp;
	struct braid_cq *cq = cq_of(ib);
	int err;

	if (attr->flags)
		return -EOPNOTSUPP;
	if (!attr->cqe || !braid_within(ib->device, "cqe", attr->cqe, BRAID_MAX_CQE) ||
	    (udata && udata->outlen < sizeof(resp)))
		return -EINVAL;
	spin_lock_init(&cq->lock);
	spin_lock_init(&cq->poll_lock);
	mutex_init(&cq->mutex);
	INIT_WORK(&cq->work, notify);
	ib->cqe = roundup_pow_of_two(attr->cqe);
	err = braid_queue_init(&cq->queue, ib->cqe, udata ? sizeof(struct ib_uverbs_wc) :
							    sizeof(struct ib_wc),
			       udata, &resp.ring);
	if (!err && udata)
		err = ib_copy_to_udata(udata, &resp, sizeof(resp));
	if (err)
		braid_queue_destroy(&cq->queue);
	return err;
}

/*
 * Waits for the callbacks that are due. Each QP does so as it goes, since ib_core
 * takes its own part of a CQ apart before it tells the driver.
 *
 * NVMe calls from workqueues that serve reclaim, which may cancel this work but not
 * flush it. So we take its place, for as long as it is disabled.
 */
void braid_cq_settle(struct ib_cq *ib)
{
	struct braid_cq *cq = cq_of(ib);

	guard(mutex)(&cq->mutex);
	disable_work_sync(&cq->work);
	local_bh_disable();
	notify(&cq->work);
	local_bh_enable();
	enable_work(&cq->work);
	/* Pairs with queue_work() in raise(): it finds the work enabled, or we find its event. */
	smp_mb();
	if (READ_ONCE(cq->events))
		queue_work(system_bh_wq, &cq->work);
}

int braid_destroy_cq(struct ib_cq *ib, struct ib_udata *udata)
{
	braid_queue_destroy(&cq_of(ib)->queue);
	return 0;
}

/* Returns false if the entries do not fit in @cqe. A user's provider holds still. */
static bool move_entries(struct braid_cq *cq, struct braid_queue *to, u32 cqe)
{
	struct braid_queue *from = &cq->queue;
	u32 index;

	lockdep_assert_held(&cq->lock);
	lockdep_assert_held(&cq->poll_lock);

	index = READ_ONCE(from->ring->consumer);
	if (from->index - index > min(cqe, from->depth))
		return false;
	if (to->ring)
		braid_queue_replace(from, to, index, from->index);
	return true;
}

/* A ring only ever grows. */
int braid_resize_cq(struct ib_cq *ib, BRAID_CQE_TYPE cqe, struct ib_udata *udata)
{
	struct braid_create_cq_resp resp = {};
	struct braid_cq *cq = cq_of(ib);
	struct braid_queue queue = {};
	int err = 0;

	if (!cqe || !braid_within(ib->device, "cqe", cqe, BRAID_MAX_CQE) ||
	    (udata && udata->outlen < sizeof(resp)))
		return -EINVAL;
	guard(mutex)(&cq->mutex);
	if (cqe > cq->queue.depth)
		err = braid_queue_init(&queue, roundup_pow_of_two(cqe), cq->queue.stride, udata,
				       &resp.ring);
	if (!err && udata)
		err = ib_copy_to_udata(udata, &resp, sizeof(resp));
	spin_lock_bh(&cq->lock);
	spin_lock_irq(&cq->poll_lock);
	if (!err && !move_entries(cq, &queue, cqe))
		err = -EINVAL;
	spin_unlock_irq(&cq->poll_lock);
	spin_unlock_bh(&cq->lock);
	ib->cqe = cq->queue.depth;
	braid_queue_destroy(&queue);
	return err;
}

static void write_user_wc(struct ib_uverbs_wc *to, const struct ib_wc *wc)
{
	*to = (struct ib_uverbs_wc) {
		.wr_id = wc->wr_id,
		.status = wc->status,
		.opcode = wc->opcode,
		.byte_len = wc->byte_len,
		.ex.imm_data = wc->ex.imm_data,
		.qp_num = wc->qp->qp_num,
		.src_qp = wc->src_qp,
		.wc_flags = (wc->wc_flags & IB_WC_GRH ? BRAID_WC_GRH : 0) |
			    (wc->wc_flags & IB_WC_WITH_IMM ? BRAID_WC_WITH_IMM : 0) |
			    (wc->wc_flags & IB_WC_WITH_INVALIDATE ? BRAID_WC_WITH_INV : 0),
		.sl = wc->sl,
	};
}

static bool add(struct braid_cq *cq, const struct ib_wc *wc, bool solicited)
{
	u32 wanted = BRAID_ARM_NEXT | (solicited || wc->status ? BRAID_ARM_SOLICITED : 0);
	struct braid_queue *queue = &cq->queue;
	struct braid_ring *ring = queue->ring;

	if (cq->overflowed)
		return false;
	/* Pairs with the consumer's release, which follows its reads. */
	if (queue->index - smp_load_acquire(&ring->consumer) >= queue->depth) {
		cq->overflowed = true;
		raise(cq, EVENT_OVERFLOW);
		return false;
	}
	if (queue->entry)
		write_user_wc(braid_queue_entry(queue, queue->index), wc);
	else
		memcpy(braid_queue_entry(queue, queue->index), wc, sizeof(*wc));
	/* The entry, and the data that it stands for, come first. */
	smp_store_release(&ring->producer, ++queue->index);

	/* The consumer arms, and then reads the index. */
	smp_mb();
	if (READ_ONCE(ring->arm) & wanted) {
		xchg(&ring->arm, 0);
		/* A user's handler is ib_core's, which only wakes the process. */
		if (queue->entry)
			cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
		else
			raise(cq, EVENT_COMPLETION);
	}
	return true;
}

/* Returns false if the CQ has overflowed, which is final. */
bool braid_cq_add(struct ib_cq *ib, const struct ib_wc *wc, bool solicited)
{
	struct braid_cq *cq = cq_of(ib);
	bool added;

	lockdep_assert_in_softirq();

	spin_lock(&cq->lock);
	added = add(cq, wc, solicited);
	spin_unlock(&cq->lock);
	return added;
}

/* Says whether a user who finds the CQ empty should call braid_cq_assist(). */
void braid_cq_invite(struct ib_cq *ib, bool wanted)
{
	struct braid_cq *cq = cq_of(ib);

	if (wanted == !!(READ_ONCE(cq->queue.flags) & BRAID_RING_POLL))
		return;
	spin_lock_bh(&cq->lock);
	WRITE_ONCE(cq->queue.flags, wanted ? BRAID_RING_POLL : 0);
	WRITE_ONCE(cq->queue.ring->flags, cq->queue.flags);
	spin_unlock_bh(&cq->lock);
}

struct vigil {
	struct braid_cq *cq;
	u32 consumer;
};

static bool has_entry(void *context)
{
	struct vigil *vigil = context;

	return READ_ONCE(vigil->cq->queue.index) != vigil->consumer;
}

/* Lends the rails the time that a program would spend spinning. */
void braid_cq_assist(struct ib_cq *ib)
{
	struct vigil vigil = { cq_of(ib) };

	spin_lock_bh(&vigil.cq->lock);
	vigil.consumer = READ_ONCE(vigil.cq->queue.ring->consumer);
	spin_unlock_bh(&vigil.cq->lock);
	if (!braid_node_poll(&braid_device_of(ib->device)->node, has_entry, &vigil))
		braid_cq_invite(ib, false);
}

int braid_poll_cq(struct ib_cq *ib, int max, struct ib_wc *wc)
{
	struct braid_cq *cq = cq_of(ib);
	struct braid_ring *ring;
	unsigned long flags;
	int i, count;

	spin_lock_irqsave(&cq->poll_lock, flags);
	ring = cq->queue.ring;
	/* Pairs with the release in braid_cq_add(). */
	count = min_t(int, max, smp_load_acquire(&ring->producer) - ring->consumer);
	for (i = 0; i < count; i++)
		memcpy(&wc[i], braid_queue_entry(&cq->queue, ring->consumer + i), sizeof(*wc));
	/* Pairs with the acquire there. */
	smp_store_release(&ring->consumer, ring->consumer + i);
	spin_unlock_irqrestore(&cq->poll_lock, flags);
	return i;
}

int braid_req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	u32 arm = flags & IB_CQ_NEXT_COMP ? BRAID_ARM_NEXT : BRAID_ARM_SOLICITED;
	struct braid_cq *cq = cq_of(ib);
	struct braid_ring *ring;
	unsigned long irq;
	u32 old = 0;
	bool missed;

	spin_lock_irqsave(&cq->poll_lock, irq);
	ring = cq->queue.ring;
	/* Success is a full barrier, which pairs with that in braid_cq_add(). */
	while (!try_cmpxchg(&ring->arm, &old, old | arm))
		;
	missed = READ_ONCE(ring->producer) != ring->consumer;
	spin_unlock_irqrestore(&cq->poll_lock, irq);
	return flags & IB_CQ_REPORT_MISSED_EVENTS && missed;
}
