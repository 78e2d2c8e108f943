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

/* A ring at least doubles each time that it is replaced. */
#define BRAID_MAX_RESIZES	32

/**
 * struct braid_cq - a completion queue
 * @arm_lock: keeps arming from a resize, and a doorbell for @unrung from that QP's end.
 *	Programs arm in the middle of a poll.
 * @unshared: one thread polls, and may destroy a QP in the middle of that
 * @patience: empty polls to go before @unrung gets its doorbell; 0 if none is owed
 * @unrung: the handle of the last QP whose posts the kernel is collecting. Threads may
 *	race for these two, which costs a hint or a system call.
 * @current: the completion that the extended interface is reading
 * @retired: rings from before a resize. A thread may still be peeking at one.
 */
struct braid_cq {
	union {
		struct ibv_cq ibv;
		struct ibv_cq_ex ex;
	};
	struct braid_queue queue;
	pthread_spinlock_t arm_lock;
	bool unshared;
	uint32_t patience;
	uint32_t unrung;
	struct ibv_wc current;
	unsigned int retired_count;
	struct braid_queue retired[BRAID_MAX_RESIZES];
};

/**
 * struct braid_qp - a queue pair
 * @opcodes: a bit for each that the QP's type has
 * @wr_error: the first fault since ibv_wr_start()
 * @wqe: the entry that ibv_wr_*() is building, which is @spare after a fault
 */
struct braid_qp {
	union {
		struct ibv_qp ibv;
		struct verbs_qp verbs;
	};
	struct ibv_qp_cap cap;
	uint32_t opcodes;
	struct braid_queue sq;
	struct braid_queue rq;
	int wr_error;
	struct braid_send_wqe *wqe;
	struct braid_send_wqe spare;
};

struct braid_srq {
	struct verbs_srq verbs;
	uint32_t max_sge;
	struct braid_queue queue;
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

static inline struct braid_srq *to_braid_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct braid_srq, verbs.srq);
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
#define BRAID_OPCODES_KEYS \
	(BRAID_OPCODE(LOCAL_INV) | BRAID_OPCODE(BIND_MW) | BRAID_OPCODE(SEND_WITH_INV))

#define BRAID_SEND_FLAGS	(BRAID_SEND_FENCE | BRAID_SEND_SIGNALED | \
				 BRAID_SEND_SOLICITED | BRAID_SEND_INLINE)

/* Lists are short, and a loop of fixed copies beats a call to memcpy(). */
static inline void braid_copy_sges(struct braid_sge *to, const struct ibv_sge *from,
				   int count)
{
	for (int i = 0; i < count; i++) {
		to[i].addr = from[i].addr;
		to[i].length = from[i].length;
		to[i].lkey = from[i].lkey;
	}
}

struct ibv_pd *braid_pd_alloc(struct ibv_context *context);
int braid_pd_dealloc(struct ibv_pd *pd);
struct ibv_mr *braid_mr_reg(struct ibv_pd *pd, void *addr, size_t length,
			    uint64_t iova, int access);
int braid_mr_rereg(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *addr,
		   size_t length, int access);
int braid_mr_dereg(struct verbs_mr *mr);
struct ibv_mw *braid_mw_alloc(struct ibv_pd *pd, enum ibv_mw_type type);
int braid_mw_bind(struct ibv_qp *ibqp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
int braid_mw_dealloc(struct ibv_mw *mw);

struct ibv_ah *braid_ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int braid_ah_destroy(struct ibv_ah *ibah);

struct ibv_cq *braid_cq_create(struct ibv_context *context, int cqe,
			       struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *braid_cq_create_ex(struct ibv_context *context,
				     struct ibv_cq_init_attr_ex *attr);
int braid_cq_resize(struct ibv_cq *ibcq, int cqe);
int braid_cq_destroy(struct ibv_cq *ibcq);
int braid_cq_poll(struct ibv_cq *ibcq, int max, struct ibv_wc *wc);
void braid_cq_spare(struct ibv_cq *ibcq, uint32_t handle);
void braid_cq_forget(struct ibv_cq *ibcq, uint32_t qpn);
int braid_cq_arm(struct ibv_cq *ibcq, int solicited_only);

struct ibv_srq *braid_srq_create(struct ibv_pd *pd, struct ibv_srq_init_attr *attr);
int braid_srq_modify(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask);
int braid_srq_query(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr);
int braid_srq_destroy(struct ibv_srq *ibsrq);

struct ibv_qp *braid_qp_create_ex(struct ibv_context *context,
				  struct ibv_qp_init_attr_ex *attr);
struct ibv_qp *braid_qp_create(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
int braid_qp_modify(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask);
int braid_qp_query(struct ibv_qp *ibqp, struct ibv_qp_attr *attr, int mask,
		   struct ibv_qp_init_attr *init_attr);
int braid_qp_destroy(struct ibv_qp *ibqp);

int braid_post_send(struct ibv_qp *ibqp, struct ibv_send_wr *wr,
		    struct ibv_send_wr **bad_wr);
int braid_post_recv(struct ibv_qp *ibqp, struct ibv_recv_wr *wr,
		    struct ibv_recv_wr **bad_wr);
int braid_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *wr,
			struct ibv_recv_wr **bad_wr);

/* What the two ways of posting share. */
int braid_doorbell(struct ibv_context *context, uint32_t handle);
int braid_send_announce(struct braid_qp *qp, uint32_t flags);
int braid_send_allowed(const struct braid_qp *qp);
int braid_add_inline(const struct braid_qp *qp, struct braid_send_wqe *wqe,
		     const void *data, size_t length);
void braid_fill_bind(struct braid_send_wqe *wqe, const struct ibv_mw *mw, uint32_t rkey,
		     const struct ibv_mw_bind_info *info);
void braid_wr_init(struct ibv_qp_ex *ex);

#endif
