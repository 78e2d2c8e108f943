/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The kernel's end of a ring. User space may write anything to one at any time,
 * so our own index is kept here, and theirs is checked at each use.
 */
#ifndef BRAID_RING_H
#define BRAID_RING_H

#include "device.h"

/**
 * struct braid_queue - see above; under its owner's lock
 * @index: ours: the consumer of a work queue, the producer of a CQ
 * @flags: what we last wrote to the ring's
 * @entry: lets a user map it, and then owns the memory
 */
struct braid_queue {
	struct braid_ring *ring;
	u32 mask;
	u32 stride;
	u32 depth;
	u32 index;
	u32 flags;
	struct rdma_user_mmap_entry *entry;
};

int braid_queue_init(struct braid_queue *queue, u32 depth, u32 stride,
		     struct ib_udata *udata, struct braid_ring_info *info);
int braid_queue_init_pair(struct braid_queue *sq, u32 send_stride, struct braid_queue *rq,
			  u32 receive_stride, const struct ib_qp_cap *cap,
			  struct ib_udata *udata, struct braid_create_qp_resp *resp);
void braid_queue_abandon(struct braid_queue *queue);
void braid_queue_replace(struct braid_queue *queue, struct braid_queue *larger, u32 consumer,
			 u32 producer);
void braid_queue_destroy(struct braid_queue *queue);
int braid_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void braid_mmap_free(struct rdma_user_mmap_entry *entry);

static inline void *braid_queue_entry(const struct braid_queue *queue, u32 index)
{
	return queue->ring->entries + (size_t)(index & queue->mask) * queue->stride;
}

/* The entries of a work queue that are posted and not yet consumed. */
static inline u32 braid_queue_posted(const struct braid_queue *queue)
{
	/* Pairs with the poster's release, which follows its entries. */
	u32 posted = smp_load_acquire(&queue->ring->producer) - queue->index;

	return posted <= queue->depth ? posted : 0;
}

/* Copies the oldest entry out of the user's reach. Returns braid_queue_posted(). */
static inline u32 braid_queue_peek(const struct braid_queue *queue, void *to)
{
	u32 posted = braid_queue_posted(queue);

	if (posted)
		memcpy(to, braid_queue_entry(queue, queue->index), queue->stride);
	barrier();
	return posted;
}

static inline void braid_queue_consume(struct braid_queue *queue, u32 count)
{
	queue->index += count;
	/* The poster may reuse the entries once it sees this. */
	smp_store_release(&queue->ring->consumer, queue->index);
}

/* Returns whether that was a change. */
static inline bool braid_queue_flag(struct braid_queue *queue, u32 flag, bool set)
{
	if (set == !!(queue->flags & flag))
		return false;
	queue->flags ^= flag;
	WRITE_ONCE(queue->ring->flags, queue->flags);
	return true;
}

/* Returns whether the flag has just been set, so that the caller must look again. */
static inline bool braid_queue_want_doorbell(struct braid_queue *queue, bool want)
{
	if (!braid_queue_flag(queue, BRAID_RING_DOORBELL, want) || !want)
		return false;
	smp_mb(); /* The poster stores its index, and then reads the flag. */
	return true;
}

#endif
