// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of a shared receive queue. */
#include "provider.h"

struct ibv_srq *braid_srq_create(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct braid_srq *srq = calloc(1, sizeof(*srq));
	struct ibv_create_srq cmd = {};
	struct {
		struct ib_uverbs_create_srq_resp core;
		struct braid_create_srq_resp braid;
	} resp = {};
	int err;

	if (!srq)
		return NULL;
	err = ibv_cmd_create_srq(pd, &srq->verbs.srq, attr, &cmd, sizeof(cmd), &resp.core,
				 sizeof(resp));
	if (err)
		return braid_abandon(srq, err);
	srq->max_sge = attr->attr.max_sge;

	err = braid_queue_map(&srq->queue, pd->context, &resp.braid.ring);
	if (err) {
		ibv_cmd_destroy_srq(&srq->verbs.srq);
		return braid_abandon(srq, err);
	}
	return &srq->verbs.srq;
}

int braid_srq_modify(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr, int mask)
{
	struct braid_queue *queue = &to_braid_srq(ibsrq)->queue, old;
	struct braid_ring_info info = {};
	struct {
		struct ibv_modify_srq core;
		struct braid_modify_srq_cmd braid;
	} cmd = { .braid.ring_info = (uintptr_t)&info };
	int err;

	pthread_spin_lock(&queue->lock);
	err = braid_queue_may_grow(queue, mask & IBV_SRQ_MAX_WR ? attr->max_wr : 0) ?:
	      ibv_cmd_modify_srq(ibsrq, attr, mask, &cmd.core, sizeof(cmd));
	if (!err && info.size) {
		err = braid_queue_remap(queue, ibsrq->context, &info, &old);
		if (!err)
			braid_queue_unmap(&old);
	}
	pthread_spin_unlock(&queue->lock);
	return err;
}

int braid_srq_query(struct ibv_srq *ibsrq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd = {};

	return ibv_cmd_query_srq(ibsrq, attr, &cmd, sizeof(cmd));
}

int braid_srq_destroy(struct ibv_srq *ibsrq)
{
	struct braid_srq *srq = to_braid_srq(ibsrq);
	int err = ibv_cmd_destroy_srq(ibsrq);

	if (err)
		return err;
	braid_queue_unmap(&srq->queue);
	free(srq);
	return 0;
}
