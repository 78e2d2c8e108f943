// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. Polling and arming touch only the shared ring. */
#include <assert.h>
#include <string.h>

#include "provider.h"

static_assert(sizeof(struct ibv_wc) == sizeof(struct ib_uverbs_wc) &&
	      offsetof(struct ibv_wc, dlid_path_bits) ==
	      offsetof(struct ib_uverbs_wc, dlid_path_bits),
	      "completions are copied whole");

struct ibv_cq *braid_cq_create(struct ibv_context *context, int cqe,
			       struct ibv_comp_channel *channel, int vector)
{
	struct braid_cq *cq = calloc(1, sizeof(*cq));
	struct ibv_create_cq cmd = {};
	struct {
		struct ib_uverbs_create_cq_resp core;
		struct braid_create_cq_resp braid;
	} resp = {};
	int err;

	if (!cq)
		return NULL;
	err = ibv_cmd_create_cq(context, cqe, channel, vector, &cq->ibv, &cmd,
				sizeof(cmd), &resp.core, sizeof(resp));
	if (err)
		return braid_abandon(cq, err);

	err = braid_queue_map(&cq->queue, context, &resp.braid.ring);
	if (err) {
		ibv_cmd_destroy_cq(&cq->ibv);
		return braid_abandon(cq, err);
	}
	return &cq->ibv;
}

int braid_cq_destroy(struct ibv_cq *ibcq)
{
	struct braid_cq *cq = to_braid_cq(ibcq);
	int err = ibv_cmd_destroy_cq(ibcq);

	if (err)
		return err;
	braid_queue_unmap(&cq->queue);
	free(cq);
	return 0;
}

int braid_cq_poll(struct ibv_cq *ibcq, int max, struct ibv_wc *wc)
{
	struct braid_queue *queue = &to_braid_cq(ibcq)->queue;
	/* Read first: once the CQ is dead, its producer index is final. */
	uint32_t flags = braid_queue_flags(queue);
	struct braid_ring *ring = queue->ring;
	uint32_t consumer, producer;
	int count;

	/* Most polls find nothing, and need no lock to learn it. */
	consumer = __atomic_load_n(&ring->consumer, __ATOMIC_ACQUIRE);
	if (consumer == __atomic_load_n(&ring->producer, __ATOMIC_RELAXED))
		return flags & BRAID_RING_DEAD ? -EIO : 0;

	pthread_spin_lock(&queue->lock);
	consumer = ring->consumer;
	producer = __atomic_load_n(&ring->producer, __ATOMIC_ACQUIRE);
	for (count = 0; count < max && consumer != producer; count++)
		memcpy(&wc[count], braid_queue_entry(queue, consumer++),
		       sizeof(*wc));
	__atomic_store_n(&ring->consumer, consumer, __ATOMIC_RELEASE);
	pthread_spin_unlock(&queue->lock);
	return count;
}

int braid_cq_arm(struct ibv_cq *ibcq, int solicited_only)
{
	struct braid_queue *queue = &to_braid_cq(ibcq)->queue;

	__atomic_fetch_or(&queue->ring->arm,
			  solicited_only ? BRAID_ARM_SOLICITED : BRAID_ARM_NEXT,
			  __ATOMIC_RELAXED);
	/* A completion that misses the request is seen by the next poll. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return 0;
}
