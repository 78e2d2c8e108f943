// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Mapping the kernel's rings. */
#include <errno.h>
#include <sys/mman.h>

#include "ring.h"

void braid_queue_init(struct braid_queue *queue, struct braid_ring *ring,
		      const struct braid_ring_info *info)
{
	*queue = (struct braid_queue){
		.ring = ring,
		.mask = info->slots - 1,
		.stride = info->stride,
		.depth = info->depth,
		.producer = ring->producer,
		.limit = ring->consumer + info->depth,
		.size = info->size,
	};
	pthread_spin_init(&queue->lock, PTHREAD_PROCESS_PRIVATE);
}

int braid_queue_map(struct braid_queue *queue, struct ibv_context *context,
		    const struct braid_ring_info *info)
{
	struct braid_ring *ring = mmap(NULL, info->size, PROT_READ | PROT_WRITE, MAP_SHARED,
				       context->cmd_fd, (off_t)info->offset);

	if (ring == MAP_FAILED)
		return errno;
	braid_queue_init(queue, ring, info);
	return 0;
}

/* Asked before a resize, which cannot be undone if the new ring then finds no room. */
int braid_queue_may_grow(const struct braid_queue *queue, uint32_t depth)
{
	size_t size = sizeof(struct braid_ring) + 2 * (size_t)depth * queue->stride;
	void *room;

	if (depth <= queue->depth)
		return 0;
	room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (room == MAP_FAILED)
		return errno;
	munmap(room, size);
	return 0;
}

/* The kernel has moved the entries to a larger ring. Under the queue's lock. */
int braid_queue_remap(struct braid_queue *queue, struct ibv_context *context,
		      const struct braid_ring_info *info, struct braid_queue *old)
{
	int err = braid_queue_map(old, context, info);

	if (err)
		return err;
	queue->mask = old->mask;
	queue->depth = old->depth;
	old->size = queue->size;
	queue->size = info->size;
	old->ring = __atomic_exchange_n(&queue->ring, old->ring, __ATOMIC_RELEASE);
	return 0;
}

void braid_queue_unmap(struct braid_queue *queue)
{
	pthread_spin_destroy(&queue->lock);
	munmap(queue->ring, queue->size);
}
