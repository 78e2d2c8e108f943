/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* This process's end of a queue that it shares with the kernel. */
#ifndef BRAID_PROVIDER_RING_H
#define BRAID_PROVIDER_RING_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#include "uapi/braid-abi.h"

/**
 * struct braid_queue - a mapped ring
 * @ring: the shared memory
 * @lock: orders this process's threads; the kernel never takes it
 * @mask: slots - 1
 * @stride: bytes from one entry to the next
 * @depth: entries that may be queued at once
 * @producer: work queues: counts entries that are not yet published too
 * @limit: work queues: how far @producer may go, as last seen. It saves reading
 *	the kernel's cache line until the queue looks full.
 * @size: bytes mapped
 */
struct braid_queue {
	struct braid_ring *ring;
	pthread_spinlock_t lock;
	uint32_t mask;
	uint32_t stride;
	uint32_t depth;
	uint32_t producer;
	uint32_t limit;
	uint32_t size;
};

void braid_queue_init(struct braid_queue *queue, struct braid_ring *ring,
		      const struct braid_ring_info *info);
int braid_queue_map(struct braid_queue *queue, struct ibv_context *context,
		    const struct braid_ring_info *info);
int braid_queue_may_grow(const struct braid_queue *queue, uint32_t depth);
int braid_queue_remap(struct braid_queue *queue, struct ibv_context *context,
		      const struct braid_ring_info *info, struct braid_queue *old);
void braid_queue_unmap(struct braid_queue *queue);

static inline void *braid_queue_entry(const struct braid_queue *queue,
				      uint32_t index)
{
	return queue->ring->entries +
	       (size_t)(index & queue->mask) * queue->stride;
}

static inline uint32_t braid_queue_flags(const struct braid_queue *queue)
{
	return __atomic_load_n(&queue->ring->flags, __ATOMIC_ACQUIRE);
}

static inline bool braid_queue_full(struct braid_queue *queue)
{
	if (queue->producer != queue->limit)
		return false;
	queue->limit = queue->depth +
		       __atomic_load_n(&queue->ring->consumer, __ATOMIC_ACQUIRE);
	return queue->producer == queue->limit;
}

/* Return: the flags, which say how the kernel will notice the new entries. */
static inline uint32_t braid_queue_publish(struct braid_queue *queue)
{
	__atomic_store_n(&queue->ring->producer, queue->producer,
			 __ATOMIC_RELEASE);
	/*
	 * The kernel sets the flag and then reads the index. With a full
	 * barrier on each side, at least one of us sees the other's store.
	 */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return braid_queue_flags(queue);
}

#endif
