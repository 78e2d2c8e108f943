// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a queue pair. */
#include "provider.h"

static uint32_t braid_qp_opcodes(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return BRAID_OPCODES_SEND | BRAID_OPCODES_WRITE | BRAID_OPCODES_KEYS |
		       BRAID_OPCODE(RDMA_READ) | BRAID_OPCODES_ATOMIC |
		       BRAID_OPCODE(ATOMIC_WRITE) | BRAID_OPCODE(FLUSH);
	case IBV_QPT_UC:
		return BRAID_OPCODES_SEND | BRAID_OPCODES_WRITE | BRAID_OPCODES_KEYS;
	case IBV_QPT_UD:
		return BRAID_OPCODES_SEND;
	default:
		return 0;
	}
}

struct ibv_qp *braid_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct braid_qp *qp = calloc(1, sizeof(*qp));
	struct ibv_create_qp cmd = {};
	struct {
		struct ib_uverbs_create_qp_resp core;
		struct braid_create_qp_resp braid;
	} resp = {};
	int err;

	if (!qp)
		return NULL;
	qp->opcodes = braid_qp_opcodes(attr->qp_type);
	if (!qp->opcodes)
		return braid_abandon(qp, EOPNOTSUPP);

	err = ibv_cmd_create_qp(pd, &qp->ibv, attr, &cmd, sizeof(cmd),
				&resp.core, sizeof(resp));
	if (err)
		return braid_abandon(qp, err);
	qp->cap = attr->cap;

	err = braid_queue_map(&qp->sq, pd->context, &resp.braid.sq);
	if (err) {
		ibv_cmd_destroy_qp(&qp->ibv);
		return braid_abandon(qp, err);
	}
	braid_queue_init(&qp->rq, (void *)((char *)qp->sq.ring + resp.braid.rq.offset),
			 &resp.braid.rq);
	return &qp->ibv;
}

/* The flags have their opcodes' bits, but for these two. */
static uint64_t braid_qp_send_ops(uint32_t opcodes)
{
	return (opcodes & ~(BRAID_OPCODE(FLUSH) | BRAID_OPCODE(ATOMIC_WRITE))) |
	       (opcodes & BRAID_OPCODE(FLUSH) ? IBV_QP_EX_WITH_FLUSH : 0) |
	       (opcodes & BRAID_OPCODE(ATOMIC_WRITE) ? IBV_QP_EX_WITH_ATOMIC_WRITE : 0);
}

struct ibv_qp *braid_qp_create_ex(struct ibv_context *context,
				  struct ibv_qp_init_attr_ex *attr)
{
	bool with_ops = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct ibv_qp *ibqp;

	if ((attr->comp_mask & ~(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS |
				 IBV_QP_INIT_ATTR_CREATE_FLAGS)) != IBV_QP_INIT_ATTR_PD ||
	    (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags) ||
	    (with_ops &&
	     attr->send_ops_flags & ~braid_qp_send_ops(braid_qp_opcodes(attr->qp_type))))
		return braid_abandon(NULL, EOPNOTSUPP);

	/* The extended attributes begin with the plain ones. */
	ibqp = braid_qp_create(attr->pd, (struct ibv_qp_init_attr *)attr);
	if (ibqp && with_ops) {
		to_braid_qp(ibqp)->verbs.comp_mask |= VERBS_QP_EX;
		braid_wr_init(&to_braid_qp(ibqp)->verbs.qp_ex);
	}
	return ibqp;
}

static void braid_qp_forget(struct ibv_qp *ibqp)
{
	braid_cq_forget(ibqp->send_cq, ibqp->qp_num);
	if (ibqp->recv_cq != ibqp->send_cq)
		braid_cq_forget(ibqp->recv_cq, ibqp->qp_num);
}

int braid_qp_modify(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};
	int err = ibv_cmd_modify_qp(ibqp, attr, mask, &cmd, sizeof(cmd));

	if (!err && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET)
		braid_qp_forget(ibqp);
	return err;
}

int braid_qp_query(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd = {};

	return ibv_cmd_query_qp(ibqp, attr, mask, init_attr, &cmd, sizeof(cmd));
}

int braid_qp_destroy(struct ibv_qp *ibqp)
{
	struct braid_qp *qp = to_braid_qp(ibqp);
	int err;

	braid_cq_spare(ibqp->send_cq, ibqp->handle);
	braid_cq_spare(ibqp->recv_cq, ibqp->handle);
	err = ibv_cmd_destroy_qp(ibqp);
	if (err)
		return err;
	braid_qp_forget(ibqp);
	braid_queue_unmap(&qp->sq);
	free(qp);
	return 0;
}
