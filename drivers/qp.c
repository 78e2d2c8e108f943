// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's life, its lock, and its deferred work.
 */
#include "qp.h"
#include "trace.h"

#define GSI_QPN		1

/* Low numbers have meanings elsewhere, and the highest is multicast's. */
#define QPN_LIMIT	XA_LIMIT(16, IB_MULTICAST_QPN - 1)

/* Free of charge, since entries fill whole cache lines. */
#define MIN_INLINE	16

unsigned int braid_max_qps __ro_after_init = BRAID_MAX_QP;
module_param_named(max_qps, braid_max_qps, uint, 0444);
MODULE_PARM_DESC(max_qps, "Queue pairs for each device, besides QP 1");

void braid_qp_lock(struct braid_qp *qp)
	__acquires(&qp->lock)
{
	if (braid_qp_connected(qp)) {
		braid_endpoint_lock(&qp->endpoint);
		__acquire(&qp->lock);
	} else {
		spin_lock_bh(&qp->lock);
	}
}

/* The transport acts on what has changed. */
void braid_qp_unlock(struct braid_qp *qp)
	__releases(&qp->lock)
{
	if (braid_qp_connected(qp)) {
		__release(&qp->lock);
		braid_peer_run_unlock(braid_qp_peer(qp));
	} else {
		spin_unlock_bh(&qp->lock);
	}
}

/* Acts on what has been posted. Interrupts must be on. */
void braid_qp_run(struct braid_qp *qp)
{
	if (braid_qp_connected(qp) && !xchg(&qp->awakened, false) && braid_direct_run(qp))
		return;
	braid_qp_lock(qp);
	if (qp->state == IB_QPS_ERR)
		braid_qp_fail(qp);
	else if (qp->state == IB_QPS_SQE)
		braid_qp_flush(qp);
	else if (!braid_qp_connected(qp))
		braid_ud_run(qp);
	else if (qp->endpoint.flow.conn)
		braid_flow_kick(&qp->endpoint.flow);
	braid_qp_unlock(qp);
}

/* The same from any context, a little later. */
void braid_qp_kick(struct braid_qp *qp)
{
	queue_work(system_bh_wq, &qp->work);
}

static int woken(struct wait_queue_entry *wait, unsigned int mode, int flags, void *key)
{
	struct braid_qp *qp = container_of(wait, struct braid_qp, wait);

	WRITE_ONCE(qp->awakened, true);
	braid_qp_kick(qp);
	/* The QP may be freed once it is off the list. */
	list_del_init_careful(&wait->entry);
	return 1;
}

static wait_queue_head_t *awaited(struct braid_qp *qp)
{
	struct braid_node *node = &qp->device->node;

	return braid_qp_connected(qp) ? &node->transfer_ended : &node->room;
}

/*
 * Has a connected QP kicked when a transfer ends, and any other when a crowded peer
 * has room. The caller must then look once more.
 */
void braid_qp_await(struct braid_qp *qp)
{
	wait_queue_head_t *queue = awaited(qp);
	unsigned long flags;

	spin_lock_irqsave(&queue->lock, flags);
	if (list_empty(&qp->wait.entry))
		__add_wait_queue_entry_tail(queue, &qp->wait);
	spin_unlock_irqrestore(&queue->lock, flags);
	smp_mb(); /* Pairs with wq_has_sleeper(). */
}

void braid_qp_await_nothing(struct braid_qp *qp)
{
	finish_wait(awaited(qp), &qp->wait);
}

void braid_qp_raise(struct braid_qp *qp, enum ib_event_type event)
{
	set_bit(event, &qp->events);
	braid_qp_kick(qp);
}

/* A QP that cannot report what it does must stop doing it. */
void braid_qp_report(struct braid_qp *qp, struct ib_cq *cq, const struct ib_wc *wc,
		     bool solicited)
{
	trace_braid_complete(qp->ib, wc);
	if (!qp->silent && !braid_cq_add(cq, wc, solicited) && qp->state != IB_QPS_ERR)
		braid_qp_raise(qp, IB_EVENT_QP_FATAL);
}

static void deferred(struct work_struct *work)
{
	struct braid_qp *qp = from_work(qp, work, work);
	struct ib_event event = { .device = qp->ib->device, .element.qp = qp->ib };
	unsigned long events = xchg(&qp->events, 0);
	unsigned int bit;

	/* The transport cannot be stopped from inside a completion. */
	if (test_bit(IB_EVENT_QP_FATAL, &events)) {
		braid_qp_lock(qp);
		if (qp->state >= IB_QPS_RTR)
			braid_qp_fail(qp);
		braid_qp_unlock(qp);
	}
	for_each_set_bit(bit, &events, BITS_PER_LONG) {
		event.event = bit;
		if (qp->ib->event_handler)
			qp->ib->event_handler(&event, qp->ib->qp_context);
	}
	braid_qp_run(qp);
}

static int check_request(struct ib_device *ib, const struct ib_qp_init_attr *init,
			 struct ib_udata *udata)
{
	const struct ib_qp_cap *cap = &init->cap;

	if (init->create_flags ||
	    (init->qp_type != IB_QPT_RC && init->qp_type != IB_QPT_UC &&
	     init->qp_type != IB_QPT_UD && (init->qp_type != IB_QPT_GSI || udata)))
		return -EOPNOTSUPP;
	if (!init->send_cq || !init->recv_cq ||
	    (udata && udata->outlen < sizeof(struct braid_create_qp_resp)) ||
	    !braid_within(ib, "max_send_wr", cap->max_send_wr, BRAID_MAX_WR) ||
	    !braid_within(ib, "max_send_sge", cap->max_send_sge, BRAID_MAX_SGE) ||
	    !braid_within(ib, "max_inline_data", cap->max_inline_data, BRAID_MAX_INLINE))
		return -EINVAL;
	if (!init->srq &&
	    (!braid_within(ib, "max_recv_wr", cap->max_recv_wr, BRAID_MAX_WR) ||
	     !braid_within(ib, "max_recv_sge", cap->max_recv_sge, BRAID_MAX_SGE)))
		return -EINVAL;
	return 0;
}

static int make_queues(struct braid_qp *qp, struct ib_qp_cap *cap, struct ib_udata *udata)
{
	u32 room = max3(cap->max_inline_data, MIN_INLINE,
			cap->max_send_sge * (u32)sizeof(struct braid_sge));
	u32 send_stride = ALIGN(sizeof(struct braid_send_wqe) + room, 64);
	u32 receive_stride = struct_size(qp->receive, sge, cap->max_recv_sge);
	struct braid_create_qp_resp resp;
	int err;

	cap->max_inline_data = min_t(u32, send_stride - sizeof(struct braid_send_wqe),
				     BRAID_MAX_INLINE);
	qp->attr.cap = *cap;
	err = braid_queue_init_pair(&qp->sq, send_stride, &qp->rq, receive_stride, cap, udata,
				    &resp);
	if (err)
		return err;
	braid_queue_want_doorbell(&qp->sq, true);

	qp->requests = kvmalloc_array(resp.sq.slots, braid_request_size(qp),
				      GFP_KERNEL_ACCOUNT);
	qp->receive = kmalloc(qp->srq ? qp->srq->queue.stride : receive_stride,
			      GFP_KERNEL_ACCOUNT);
	if (!qp->requests || !qp->receive)
		return -ENOMEM;
	return udata ? ib_copy_to_udata(udata, &resp, sizeof(resp)) : 0;
}

/* Numbers go round, so that a late packet finds no new QP under an old one. */
static int publish(struct braid_qp *qp)
{
	struct braid_device *device = qp->device;
	int err = -ENOMEM;

	if (qp->type == IB_QPT_GSI) {
		qp->ib->qp_num = GSI_QPN;
		return xa_insert(&device->qps, GSI_QPN, qp, GFP_KERNEL);
	}
	if (braid_within(qp->ib->device, "number of QPs", atomic_inc_return(&device->nr_qps),
			 braid_max_qps))
		err = xa_alloc_cyclic(&device->qps, &qp->ib->qp_num, qp, QPN_LIMIT,
				      &device->next_qpn, GFP_KERNEL);
	if (err < 0)
		atomic_dec(&device->nr_qps);
	return min(err, 0);
}

static void free_qp(struct braid_qp *qp)
{
	braid_queue_abandon(&qp->rq);
	braid_queue_destroy(&qp->sq);
	kvfree(qp->requests);
	kfree(qp->receive);
	mutex_destroy(&qp->modify_mutex);
	kfree_rcu(qp, rcu);
}

int braid_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init,
		    struct ib_udata *udata)
{
	int err = check_request(ib->device, init, udata);
	struct braid_qp *qp;

	if (err)
		return err;
	qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);
	if (!qp)
		return -ENOMEM;
	container_of(ib, struct braid_ib_qp, ib)->qp = qp;
	qp->device = braid_device_of(ib->device);
	qp->ib = ib;
	qp->pd = ib->pd;
	qp->type = init->qp_type;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	spin_lock_init(&qp->lock);
	spin_lock_init(&qp->post_lock);
	mutex_init(&qp->modify_mutex);
	INIT_WORK(&qp->work, deferred);
	braid_endpoint_init(&qp->device->node, &qp->endpoint);
	init_waitqueue_func_entry(&qp->wait, woken);
	INIT_LIST_HEAD(&qp->wait.entry);

	if (init->srq) {
		qp->srq = braid_srq_of(init->srq);
		init->cap.max_recv_wr = 0;
		init->cap.max_recv_sge = 0;
	}
	err = make_queues(qp, &init->cap, udata) ?: publish(qp);
	if (err)
		free_qp(qp);
	return err;
}

int braid_destroy_qp(struct ib_qp *ib, struct ib_udata *udata)
{
	struct braid_qp *qp = braid_qp_of(ib);

	braid_qp_reset(qp);
	xa_erase(&qp->device->qps, ib->qp_num);
	if (qp->type != IB_QPT_GSI)
		atomic_dec(&qp->device->nr_qps);
	disable_work_sync(&qp->work);
	braid_cq_settle(ib->send_cq);
	braid_cq_settle(ib->recv_cq);
	free_qp(qp);
	return 0;
}
