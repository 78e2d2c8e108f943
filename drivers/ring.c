// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/sched/mm.h>
#include <linux/vmalloc.h>
#include <rdma/uverbs_ioctl.h>

#include "ring.h"

struct braid_mmap {
	struct rdma_user_mmap_entry entry;
	struct braid_ring *ring;
	struct mm_struct *mm;
};

/* A ring cannot be swapped, so it counts as locked, as an adapter's queues do. */
static bool charge(size_t size)
{
	u64 pinned = atomic64_add_return(size >> PAGE_SHIFT, &current->mm->pinned_vm);

	if (pinned <= rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT || capable(CAP_IPC_LOCK))
		return true;
	pr_info_ratelimited(KBUILD_MODNAME ": %s has no room for a queue: raise its ulimit -l\n",
			    current->comm);
	return false;
}

static void uncharge(struct mm_struct *mm, size_t size)
{
	atomic64_sub(size >> PAGE_SHIFT, &mm->pinned_vm);
}

static int offer(struct braid_queue *queue, size_t size, struct ib_udata *udata)
{
	struct uverbs_attr_bundle *attrs = rdma_udata_to_uverbs_attr_bundle(udata);
	struct braid_mmap *map = kzalloc(sizeof(*map), GFP_KERNEL);
	int err;

	if (!map)
		return -ENOMEM;
	map->ring = queue->ring;
	err = rdma_user_mmap_entry_insert(attrs->context, &map->entry, size);
	if (err) {
		kfree(map);
		return err;
	}
	map->mm = current->mm;
	mmgrab(map->mm);
	queue->entry = &map->entry;
	return 0;
}

static size_t lay_out(struct braid_queue *queue, u32 depth, u32 stride,
		      struct braid_ring_info *info)
{
	u32 slots = roundup_pow_of_two(depth ?: 1);

	*queue = (struct braid_queue) { .mask = slots - 1, .stride = stride, .depth = depth };
	*info = (struct braid_ring_info) { .slots = slots, .stride = stride, .depth = depth };
	return L1_CACHE_ALIGN(sizeof(*queue->ring) + (size_t)slots * stride);
}

static int allocate(struct braid_queue *queue, size_t size, struct ib_udata *udata,
		    struct braid_ring_info *info)
{
	info->size = PAGE_ALIGN(size);
	if (!udata || charge(info->size))
		queue->ring = __vmalloc(info->size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!queue->ring || (udata && offer(queue, info->size, udata))) {
		if (udata)
			uncharge(current->mm, info->size);
		vfree(queue->ring);
		queue->ring = NULL;
		return -ENOMEM;
	}
	atomic_inc(&braid_objects);
	info->offset = udata ? rdma_user_mmap_get_offset(queue->entry) : 0;
	return 0;
}

/* With @udata the ring is a user's, and @info says how to map it. */
int braid_queue_init(struct braid_queue *queue, u32 depth, u32 stride,
		     struct ib_udata *udata, struct braid_ring_info *info)
{
	return allocate(queue, lay_out(queue, depth, stride, info), udata, info);
}

/* A QP's rings are often small, so they share pages. @sq owns those. */
int braid_queue_init_pair(struct braid_queue *sq, u32 send_stride, struct braid_queue *rq,
			  u32 receive_stride, const struct ib_qp_cap *cap,
			  struct ib_udata *udata, struct braid_create_qp_resp *resp)
{
	size_t first = lay_out(sq, cap->max_send_wr, send_stride, &resp->sq);
	size_t second = lay_out(rq, cap->max_recv_wr, receive_stride, &resp->rq);
	int err = allocate(sq, first + second, udata, &resp->sq);

	if (!err)
		rq->ring = (void *)sq->ring + first;
	resp->rq.offset = first;
	return err;
}

/* A user's mapping keeps the pages, so leave word that nobody serves them. */
void braid_queue_abandon(struct braid_queue *queue)
{
	if (queue->ring)
		/* The last entries come first. */
		smp_store_release(&queue->ring->flags, queue->flags | BRAID_RING_DEAD);
}

/* Carries the entries between two indices over, and leaves the old ring in @larger. */
void braid_queue_replace(struct braid_queue *queue, struct braid_queue *larger, u32 consumer,
			 u32 producer)
{
	larger->index = queue->index;
	larger->ring->producer = producer;
	larger->ring->consumer = consumer;
	larger->ring->arm = READ_ONCE(queue->ring->arm);
	for (; consumer != producer; consumer++)
		memcpy(braid_queue_entry(larger, consumer), braid_queue_entry(queue, consumer),
		       queue->stride);
	swap(*queue, *larger);
}

void braid_queue_destroy(struct braid_queue *queue)
{
	if (!queue->ring)
		return;
	braid_queue_abandon(queue);
	if (queue->entry)
		rdma_user_mmap_entry_remove(queue->entry);
	else
		vfree(queue->ring);
	atomic_dec(&braid_objects);
}

int braid_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	unsigned long offset;
	void *ring;
	int err = 0;

	if (!entry)
		return -EINVAL;
	ring = container_of(entry, struct braid_mmap, entry)->ring;

	/* remap_vmalloc_range() takes only memory that is charged to nobody. */
	vm_flags_set(vma, VM_DONTEXPAND);
	for (offset = 0; !err && offset < vma->vm_end - vma->vm_start; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset, vmalloc_to_page(ring + offset));
	rdma_user_mmap_entry_put(entry);
	return err;
}

void braid_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct braid_mmap *map = container_of(entry, struct braid_mmap, entry);

	uncharge(map->mm, entry->npages << PAGE_SHIFT);
	mmdrop(map->mm);
	vfree(map->ring);
	kfree(map);
}
