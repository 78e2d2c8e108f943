// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A QP's state and attributes.
 */
#include "qp.h"

#define QPN_MASK	0xffffff
#define MAX_TIMEOUT	31
#define MAX_RETRIES	7

#define SUPPORTED	(IB_QP_STATE | IB_QP_CUR_STATE | IB_QP_ACCESS_FLAGS |	\
			 IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY | IB_QP_AV |	\
			 IB_QP_PATH_MTU | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |		\
			 IB_QP_RNR_RETRY | IB_QP_RQ_PSN | IB_QP_MAX_QP_RD_ATOMIC |	\
			 IB_QP_MIN_RNR_TIMER | IB_QP_SQ_PSN |				\
			 IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_DEST_QPN |			\
			 IB_QP_PATH_MIG_STATE | IB_QP_EN_SQD_ASYNC_NOTIFY)

/* How long a UC message is tried for before it counts as lost: about 0.5 s. */
#define UC_TIMEOUT	14

/* The codes count 10, 20, 30, 40, 60, 80, 120 us and so on, with 0 the last. */
static u32 rnr_microseconds(u8 code)
{
	if (code == 1)
		return 10;
	code = code ?: 32;
	return code & 1 ? 15 << code / 2 : 10 << code / 2;
}

static bool values_valid(const struct ib_qp_attr *attr, int mask)
{
	return !((mask & IB_QP_PORT && attr->port_num != BRAID_PORT) ||
		 (mask & IB_QP_PKEY_INDEX && attr->pkey_index) ||
		 (mask & IB_QP_AV && !(attr->ah_attr.ah_flags & IB_AH_GRH)) ||
		 (mask & IB_QP_PATH_MTU && ib_mtu_enum_to_int(attr->path_mtu) < 0) ||
		 (mask & IB_QP_TIMEOUT && attr->timeout > MAX_TIMEOUT) ||
		 (mask & IB_QP_MIN_RNR_TIMER && attr->min_rnr_timer > MAX_TIMEOUT) ||
		 (mask & IB_QP_RETRY_CNT && attr->retry_cnt > MAX_RETRIES) ||
		 (mask & IB_QP_RNR_RETRY && attr->rnr_retry > MAX_RETRIES) ||
		 (mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > BRAID_MAX_READS) ||
		 (mask & IB_QP_MAX_DEST_RD_ATOMIC &&
		  attr->max_dest_rd_atomic > BRAID_MAX_READS) ||
		 (mask & IB_QP_DEST_QPN && attr->dest_qp_num > QPN_MASK));
}

/* PSNs and the path MTU are only kept: the transport has its own. */
static void keep_values(struct braid_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		qp->attr.qp_access_flags = attr->qp_access_flags;
	if (mask & IB_QP_PORT)
		qp->attr.port_num = attr->port_num;
	if (mask & IB_QP_QKEY)
		qp->attr.qkey = attr->qkey;
	if (mask & IB_QP_AV)
		qp->attr.ah_attr = attr->ah_attr;
	if (mask & IB_QP_PATH_MTU)
		qp->attr.path_mtu = attr->path_mtu;
	if (mask & IB_QP_TIMEOUT)
		qp->attr.timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		qp->attr.retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		qp->attr.rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_RQ_PSN)
		qp->attr.rq_psn = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		qp->attr.sq_psn = attr->sq_psn;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		qp->attr.max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->attr.max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & IB_QP_MIN_RNR_TIMER)
		qp->attr.min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_DEST_QPN)
		qp->attr.dest_qp_num = attr->dest_qp_num;
	if (mask & IB_QP_EN_SQD_ASYNC_NOTIFY)
		qp->attr.en_sqd_async_notify = attr->en_sqd_async_notify;
	/* ib_core holds the reference, and not for as long as we keep this. */
	qp->attr.ah_attr.grh.sgid_attr = NULL;
}

/* For a QP in error. While its flow may still touch memory, nothing completes. */
void braid_qp_flush(struct braid_qp *qp)
{
	const struct braid_flow *flow = &qp->endpoint.flow;

	braid_qp_assert_locked(qp);

	/* Requests that are under way without a connection are between two peers. */
	if (flow->conn ? flow->state != BRAID_FLOW_STOPPED : qp->taken)
		return;
	braid_requests_flush(qp);
	if (qp->state == IB_QPS_ERR)
		braid_receives_flush(qp);
}

void braid_qp_check_drained(struct braid_qp *qp)
{
	if (!qp->taken && qp->attr.en_sqd_async_notify) {
		qp->attr.en_sqd_async_notify = false;
		braid_qp_raise(qp, IB_EVENT_SQ_DRAINED);
	}
}

/* Under the QP's lock. */
void braid_qp_fail(struct braid_qp *qp)
{
	qp->state = IB_QPS_ERR;
	if (qp->endpoint.flow.conn)
		braid_flow_stop(&qp->endpoint.flow);
	braid_qp_flush(qp);
}

/* A program that loses its device learns of it from its completions. */
void braid_qps_evict(struct braid_device *device)
{
	struct braid_qp *qp;
	unsigned long qpn;

	guard(braid_noio)(&device->node.mutex);
	guard(rcu)();
	xa_for_each(&device->qps, qpn, qp) {
		braid_qp_lock(qp);
		if (qp->state != IB_QPS_RESET && qp->sq.entry)
			braid_qp_fail(qp);
		braid_qp_unlock(qp);
	}
}

static bool stopped(struct braid_qp *qp)
{
	bool stopped;

	braid_qp_lock(qp);
	stopped = qp->endpoint.flow.state == BRAID_FLOW_STOPPED;
	braid_qp_unlock(qp);
	return stopped;
}

/* Returns once nothing can touch the QP's memory. Its requests vanish. */
void braid_qp_reset(struct braid_qp *qp)
{
	struct braid_node *node = &qp->device->node;
	bool connected;

	/* The mutex keeps the endpoint from being between two peers. */
	scoped_guard(braid_noio, &node->mutex) {
		braid_qp_lock(qp);
		qp->silent = true;
		connected = qp->endpoint.flow.conn;
		braid_qp_fail(qp);
		braid_qp_unlock(qp);
	}
	if (connected) {
		wait_event(node->transfer_ended, stopped(qp));
		braid_endpoint_disconnect(node, &qp->endpoint);
	}

	braid_qp_lock(qp);
	braid_qp_flush(qp);
	qp->state = IB_QPS_RESET;
	qp->silent = false;
	qp->established = false;
	qp->events = 0;
	qp->attr = (struct ib_qp_attr) { .cap = qp->attr.cap };
	braid_queue_want_doorbell(&qp->rq, false);
	braid_qp_unlock(qp);

	braid_qp_await_nothing(qp);
	kfree(qp->responses);
	qp->responses = NULL;
}

/* A QP in INIT changes state only under the node's mutex. */
static int prepare_connection(struct braid_qp *qp, const struct ib_qp_attr *attr)
{
	struct in6_addr address;
	int err;

	memcpy(&address, &attr->ah_attr.grh.dgid, sizeof(address));
	if (ipv6_addr_any(&address) || rdma_is_multicast_addr(&address))
		return -EINVAL;
	qp->responses = kcalloc(qp->type == IB_QPT_RC ? attr->max_dest_rd_atomic : 0,
				sizeof(*qp->responses), GFP_KERNEL_ACCOUNT);
	if (!qp->responses)
		return -ENOMEM;
	err = braid_endpoint_connect(&qp->device->node, &qp->endpoint, &address,
				     braid_shard_key(qp->ib->qp_num, attr->dest_qp_num));
	if (err)
		kfree(no_free_ptr(qp->responses));
	return err;
}

static void advance_flow(struct braid_qp *qp, enum ib_qp_state from)
{
	struct braid_peer *peer = braid_qp_peer(qp);
	struct braid_flow *flow = &qp->endpoint.flow;
	const struct ib_qp_attr *attr = &qp->attr;
	u8 timeout = qp->type == IB_QPT_UC ? UC_TIMEOUT : attr->timeout;

	if (qp->state == IB_QPS_RTR)
		braid_flow_attach(&peer->conn, flow, qp->ib->qp_num, attr->dest_qp_num,
				  qp->responses, attr->max_dest_rd_atomic, !qp->sq.entry);
	flow->lossy = qp->type == IB_QPT_UC;
	flow->lane = rdma_ah_get_sl(&attr->ah_attr) % BRAID_LANES;
	flow->responder.rnr_delay = rnr_microseconds(attr->min_rnr_timer);
	if (qp->state == IB_QPS_RTS && from != IB_QPS_RTS)
		braid_requester_start(flow, timeout ? 4096ULL << timeout : 0,
				      flow->lossy ? MAX_RETRIES : attr->retry_cnt, attr->rnr_retry,
				      flow->requester.max_reads ?: attr->max_rd_atomic);
}

static int move(struct braid_qp *qp, enum ib_qp_state from, enum ib_qp_state to,
		const struct ib_qp_attr *attr, int mask)
{
	int err = 0;

	guard(braid_noio)(&qp->device->node.mutex);
	if (braid_qp_connected(qp) && to == IB_QPS_RTR && READ_ONCE(qp->state) == from)
		err = prepare_connection(qp, attr);
	if (err)
		return err;

	braid_qp_lock(qp);
	if (to == IB_QPS_ERR) {
		braid_qp_fail(qp);
	} else if (qp->state != from) {
		/* It has failed since we looked. */
		err = -EINVAL;
	} else {
		keep_values(qp, attr, mask);
		qp->state = to;
		if (to == IB_QPS_SQD)
			braid_qp_check_drained(qp);
		if (braid_qp_connected(qp) && to != IB_QPS_INIT)
			advance_flow(qp, from);
		else if (!braid_qp_connected(qp))
			braid_ud_run(qp);
	}
	braid_qp_unlock(qp);
	return err;
}

/* The peer knows these, and has no way to hear of a change. */
static bool changes_connection(struct braid_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	return (mask & IB_QP_AV && memcmp(&attr->ah_attr.grh.dgid, &qp->attr.ah_attr.grh.dgid,
					  sizeof(union ib_gid))) ||
	       (mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic != qp->attr.max_rd_atomic) ||
	       (mask & IB_QP_MAX_DEST_RD_ATOMIC &&
		attr->max_dest_rd_atomic != qp->attr.max_dest_rd_atomic);
}

int braid_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata)
{
	struct braid_qp *qp = braid_qp_of(ib);
	enum ib_qp_state from, to;

	if (mask & ~SUPPORTED)
		return -EOPNOTSUPP;

	guard(mutex)(&qp->modify_mutex);
	from = READ_ONCE(qp->state);
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if (to > IB_QPS_ERR || !ib_modify_qp_is_ok(from, to, qp->type, mask) ||
	    !values_valid(attr, mask))
		return -EINVAL;
	if (from == IB_QPS_SQD && changes_connection(qp, attr, mask))
		return -EOPNOTSUPP;
	if (to != IB_QPS_RESET)
		return move(qp, from, to, attr, mask);
	braid_qp_reset(qp);
	return 0;
}

int braid_query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init)
{
	struct braid_qp *qp = braid_qp_of(ib);

	braid_qp_lock(qp);
	*attr = qp->attr;
	attr->qp_state = qp->state;
	attr->cur_qp_state = qp->state;
	attr->sq_draining = qp->state == IB_QPS_SQD && qp->taken;
	braid_qp_unlock(qp);
	*init = (struct ib_qp_init_attr) {
		.event_handler = ib->registered_event_handler,
		.qp_context = ib->qp_context,
		.send_cq = ib->send_cq,
		.recv_cq = ib->recv_cq,
		.srq = ib->srq,
		.cap = attr->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = qp->type,
		.port_num = BRAID_PORT,
	};
	return 0;
}
