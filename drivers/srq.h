/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_SRQ_H
#define BRAID_SRQ_H

#include "ring.h"

/**
 * struct braid_srq - a shared receive queue
 * @limit: @work raises an event when fewer receives than this are left
 */
struct braid_srq {
	struct ib_srq ib;
	struct braid_queue queue;
	u32 max_sge;
	u32 limit;
	spinlock_t lock; /* our end of @queue, and @limit */
	spinlock_t post_lock; /* a kernel consumer's end */
	struct mutex resize_mutex; /* outside both; replacing @queue takes all three */
	struct work_struct work;
};

static inline struct braid_srq *braid_srq_of(struct ib_srq *ib)
{
	return container_of(ib, struct braid_srq, ib);
}

int braid_create_srq(struct ib_srq *ib, struct ib_srq_init_attr *init,
		     struct ib_udata *udata);
int braid_modify_srq(struct ib_srq *ib, struct ib_srq_attr *attr,
		     enum ib_srq_attr_mask mask, struct ib_udata *udata);
int braid_query_srq(struct ib_srq *ib, struct ib_srq_attr *attr);
int braid_destroy_srq(struct ib_srq *ib, struct ib_udata *udata);
bool braid_srq_take(struct braid_srq *srq, struct braid_recv_wqe *wqe);

#endif
