/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_CQ_H
#define BRAID_CQ_H

#include "ring.h"

/**
 * struct braid_cq - a completion queue
 * @queue: holds struct ib_uverbs_wc for a user, and else struct ib_wc
 * @events: for @work to raise, since no kernel consumer may be called under our locks
 */
struct braid_cq {
	struct ib_cq ib;
	struct braid_queue queue;
	spinlock_t lock; /* adding entries; with bottom halves off */
	spinlock_t poll_lock; /* a kernel consumer's taking them */
	struct mutex mutex; /* outside both: standing in for @work; with both, replacing @queue */
	bool overflowed;
	unsigned long events;
	struct work_struct work;
};

int braid_create_cq(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		    struct uverbs_attr_bundle *attrs);
int braid_destroy_cq(struct ib_cq *ib, struct ib_udata *udata);
int braid_resize_cq(struct ib_cq *ib, BRAID_CQE_TYPE cqe, struct ib_udata *udata);
int braid_poll_cq(struct ib_cq *ib, int max, struct ib_wc *wc);
int braid_req_notify_cq(struct ib_cq *ib, enum ib_cq_notify_flags flags);
bool braid_cq_add(struct ib_cq *ib, const struct ib_wc *wc, bool solicited);
void braid_cq_invite(struct ib_cq *ib, bool wanted);
void braid_cq_assist(struct ib_cq *ib);
void braid_cq_settle(struct ib_cq *ib);

#endif
