/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The provider's objects and verbs.
 *
 * A verb that destroys an object frees it exactly when libibverbs reports
 * success. For a removed device that is the application's choice, made with
 * RDMAV_ALLOW_DISASSOC_DESTROY, since it may still be handling the object's
 * events.
 */
#ifndef BRAID_PROVIDER_H
#define BRAID_PROVIDER_H

#include <errno.h>
#include <stdlib.h>

#include <infiniband/driver.h>

#include "ring.h"

struct braid_cq {
	struct ibv_cq ibv;
	struct braid_queue queue;
};

struct braid_qp {
	struct ibv_qp ibv;
	struct ibv_qp_cap cap;
	uint32_t opcodes;	/* a bit for each that the QP's type has */
	struct braid_queue sq;
	struct braid_queue rq;
};

struct braid_ah {
	struct ibv_ah ibv;
	uint32_t num;
};

static inline struct braid_cq *to_braid_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct braid_cq, ibv);
}

static inline struct braid_qp *to_braid_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct braid_qp, ibv);
}

static inline struct braid_ah *to_braid_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct braid_ah, ibv);
}

/* The way out of a verb that could not create @object. */
static inline void *braid_abandon(void *object, int err)
{
	free(object);
	errno = err;
	return NULL;
}

#define BRAID_OPCODE(name)	(1U << IBV_WR_##name)
#define BRAID_OPCODES_SEND	(BRAID_OPCODE(SEND) | BRAID_OPCODE(SEND_WITH_IMM))
#define BRAID_OPCODES_WRITE \
	(BRAID_OPCODE(RDMA_WRITE) | BRAID_OPCODE(RDMA_WRITE_WITH_IMM))
#define BRAID_OPCODES_ATOMIC \
	(BRAID_OPCODE(ATOMIC_CMP_AND_SWP) | BRAID_OPCODE(ATOMIC_FETCH_AND_ADD))

struct ibv_pd *braid_pd_alloc(struct ibv_context *context);
int braid_pd_dealloc(struct ibv_pd *pd);
struct ibv_mr *braid_mr_reg(struct ibv_pd *pd, void *addr, size_t length,
			    uint64_t iova, int access);
int braid_mr_dereg(struct verbs_mr *mr);

struct ibv_ah *braid_ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int braid_ah_destroy(struct ibv_ah *ibah);

struct ibv_cq *braid_cq_create(struct ibv_context *context, int cqe,
			       struct ibv_comp_channel *channel, int vector);
int braid_cq_destroy(struct ibv_cq *ibcq);
int braid_cq_poll(struct ibv_cq *ibcq, int max, struct ibv_wc *wc);
int braid_cq_arm(struct ibv_cq *ibcq, int solicited_only);

struct ibv_qp *braid_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int braid_qp_modify(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask);
int braid_qp_query(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init_attr);
int braid_qp_destroy(struct ibv_qp *ibqp);

int braid_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
		    struct ibv_send_wr **bad_wr);
int braid_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
		    struct ibv_recv_wr **bad_wr);

#endif
