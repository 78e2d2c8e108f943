// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Making, changing and destroying objects. Any call may fail. */
#include "monkey.h"

static int some_access(void)
{
	return below(4) ? 0x1f : below(0x40);
}

static struct ibv_ah_attr way_to(const union ibv_gid *gid)
{
	return (struct ibv_ah_attr) {
		.grh = { .dgid = *gid, .sgid_index = mostly(1), .hop_limit = 64 },
		.sl = below(16), .is_global = 1, .port_num = mostly(1),
	};
}

static union ibv_gid some_group(void)
{
	return (union ibv_gid) { .raw = { [10] = 0xff, 0xff, 239, 1, 0, below(3) } };
}

static struct ibv_qp *make_qp(struct side *side)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct ibv_qp_init_attr init = {
		.send_cq = use(side, CQ), .recv_cq = use(side, CQ),
		.srq = below(3) ? NULL : use(side, SRQ),
		.cap = { mostly(16), mostly(16), mostly(3), mostly(3), mostly(64) },
		.qp_type = PICK(types), .sq_sig_all = below(2),
	};

	return init.send_cq && init.recv_cq ? ibv_create_qp(side->pd, &init) : NULL;
}

static void *make(struct side *side, enum kind kind)
{
	union ibv_gid gid = below(2) ? PICK(sides).gid : some_group();
	struct ibv_srq_init_attr srq = { .attr = { mostly(16), mostly(3), below(8) } };
	struct ibv_ah_attr way = way_to(&gid);
	unsigned int start = below(SPAN / 2);

	switch (kind) {
	case CQ:
		return ibv_create_cq(side->pd->context, mostly(100) % 0x10000, NULL,
				     below(2) ? side->channel : NULL, mostly(0));
	case SRQ:
		return ibv_create_srq(side->pd, &srq);
	case QP:
		return make_qp(side);
	case MR:
		return ibv_reg_mr(side->pd, side->memory + SPAN + start, below(SPAN - start),
				  some_access());
	case MW:
		return ibv_alloc_mw(side->pd, IBV_MW_TYPE_1 + below(2));
	default:
		return ibv_create_ah(side->pd, &way);
	}
}

/* The provider still uses a QP's CQs after the kernel would let them go. */
static bool use_cqs(struct side *side)
{
	for (int i = 0; i < SLOTS; i++) {
		if (pthread_rwlock_tryrdlock(&side->slots[CQ][i].lock))
			return false;
		use_slot(&side->slots[CQ][i]);
		pthread_rwlock_unlock(&side->slots[CQ][i].lock);
	}
	return true;
}

static int destroy(struct side *side, enum kind kind, void *object)
{
	switch (kind) {
	case CQ:
		return ibv_destroy_cq(object);
	case SRQ:
		return ibv_destroy_srq(object);
	case QP:
		return use_cqs(side) ? ibv_destroy_qp(object) : EBUSY;
	case MR:
		return ibv_dereg_mr(object);
	case MW:
		return ibv_dealloc_mw(object);
	default:
		return ibv_destroy_ah(object);
	}
}

void make_or_destroy(struct side *side)
{
	enum kind kind = below(KINDS);
	struct slot *slot = &PICK(side->slots[kind]);

	if (pthread_rwlock_trywrlock(&slot->lock))
		return;
	if (slot->object && !destroy(side, kind, slot->object))
		slot->object = NULL;
	if (!slot->object)
		slot->object = make(side, kind);
	pthread_rwlock_unlock(&slot->lock);
}

static void register_again(struct side *side)
{
	struct slot *slot = &PICK(side->slots[MR]);

	if (pthread_rwlock_trywrlock(&slot->lock))
		return;
	if (slot->object)
		ibv_rereg_mr(slot->object, below(8), side->pd, side->memory + SPAN, below(SPAN),
			     below(2) ? some_access() : 0);
	pthread_rwlock_unlock(&slot->lock);
}

void alter(struct side *side)
{
	struct ibv_qp_attr attr = { .qp_state = below(IBV_QPS_UNKNOWN), .en_sqd_async_notify = 1 };
	struct ibv_srq_attr limits = { .max_wr = mostly(below(64)), .srq_limit = below(8) };
	enum kind kind = below(MR + 1);
	void *object = kind == MR ? NULL : use(side, kind);
	struct ibv_qp_init_attr init;

	if (kind == MR)
		register_again(side);
	else if (object && kind == CQ)
		ibv_resize_cq(object, 1 + below(300));
	else if (object && kind == SRQ)
		ibv_modify_srq(object, &limits, below(4));
	else if (object && below(2))
		ibv_modify_qp(object, &attr, mostly(IBV_QP_STATE));
	else if (object)
		ibv_query_qp(object, &attr, mostly(IBV_QP_STATE), &init);
}

static void bring_up(struct ibv_qp *qp, struct side *far, uint32_t qpn)
{
	int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	bool rc = qp->qp_type == IBV_QPT_RC, ud = qp->qp_type == IBV_QPT_UD;
	const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				 (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS),
		[IBV_QPS_RTR] = (ud ? 0 : path) |
				(rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0),
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN |
				(rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				      IBV_QP_MAX_QP_RD_ATOMIC : 0),
	};
	struct ibv_qp_attr attr = {
		.path_mtu = IBV_MTU_4096, .qkey = mostly(QKEY), .dest_qp_num = mostly(qpn),
		.qp_access_flags = some_access() & 0xf, .ah_attr = way_to(&far->gid),
		.max_rd_atomic = mostly(4), .max_dest_rd_atomic = mostly(4),
		.min_rnr_timer = below(16), .port_num = 1, .timeout = below(20),
		.retry_cnt = below(8), .rnr_retry = below(8),
	};

	__atomic_store_n(&qp->qp_context, far, __ATOMIC_RELAXED);
	for (attr.qp_state = IBV_QPS_RESET; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]);
}

static bool ready(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	return !ibv_query_qp(qp, &attr, IBV_QP_STATE, &init) && attr.qp_state == IBV_QPS_RTS;
}

void connect_two(struct side *side)
{
	struct side *far = &PICK(sides);
	struct ibv_qp *one = use(side, QP), *other = use(far, QP);

	if (!one || !other || (below(16) && (one->qp_type != other->qp_type || ready(one))))
		return;
	bring_up(one, far, other->qp_num);
	bring_up(other, side, one->qp_num);
}

/* A QP that is attached cannot be destroyed, so it leaves more often. */
void join_or_leave(struct side *side)
{
	struct ibv_qp *qp = use(side, QP);
	union ibv_gid group = some_group();

	if (qp)
		(below(4) ? ibv_detach_mcast : ibv_attach_mcast)(qp, &group, 0);
}
