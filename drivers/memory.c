// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_umem.h>

#include "memory.h"

/* The low byte of a key is the consumer's to change; the rest finds the MR. */
#define KEY_SHIFT	8

#define ACCESS_KNOWN	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE |	\
			 IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC |	\
			 IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

/**
 * struct braid_mr - a memory region; constant while its key can be found
 * @iova: the address of its first byte in work requests
 * @offset: of that byte in @pages
 */
struct braid_mr {
	struct rhash_head hash;
	u32 index;
	u32 key;
	const struct ib_pd *pd;
	int access;
	u64 iova;
	u64 length;
	u64 offset;
	struct braid_pages pages;
	struct ib_umem *umem;
	struct ib_mr ib;
	struct rcu_head rcu;
};

/* Indices are random, and not of the user's choosing. */
static u32 hash_index(const void *index, u32 length, u32 seed)
{
	return *(const u32 *)index;
}

static const struct rhashtable_params key_params = {
	.head_offset = offsetof(struct braid_mr, hash),
	.key_offset = offsetof(struct braid_mr, index),
	.key_len = sizeof(u32),
	.hashfn = hash_index,
	.max_size = BRAID_MAX_MR / 2,
	.automatic_shrinking = true,
};

int braid_keys_init(struct braid_device *device)
{
	return rhashtable_init(&device->keys, &key_params);
}

/* Finds the memory that @sge names, and takes a reference to its pages. */
bool braid_memory_get(const struct braid_scatter *scatter, const struct braid_sge *sge,
		      struct braid_extent *extent)
{
	u32 index = sge->lkey >> KEY_SHIFT;
	struct braid_mr *mr;

	guard(rcu)();
	mr = rhashtable_lookup(&scatter->device->keys, &index, key_params);
	if (!mr || mr->key != sge->lkey || mr->pd != scatter->pd ||
	    scatter->access & ~mr->access || sge->addr < mr->iova ||
	    sge->length > mr->length || sge->addr - mr->iova > mr->length - sge->length ||
	    !braid_pages_get(&mr->pages))
		return false;
	extent->pages = &mr->pages;
	extent->offset = sge->addr - mr->iova + mr->offset;
	extent->length = sge->length;
	return true;
}

static int publish(struct braid_mr *mr, struct ib_pd *pd, int access)
{
	struct braid_device *device = braid_device_of(pd->device);
	int err;

	mr->pd = pd;
	mr->access = access;
	do {
		mr->key = get_random_u32_above((1 << KEY_SHIFT) - 1);
		mr->index = mr->key >> KEY_SHIFT;
		err = rhashtable_lookup_insert_fast(&device->keys, &mr->hash, key_params);
	} while (err == -EEXIST);
	if (err)
		return -ENOMEM;
	mr->ib.lkey = mr->key;
	mr->ib.rkey = mr->key;
	atomic_inc(&braid_objects);
	return 0;
}

/* Only kernel consumers get one, and its PD keeps all others from using it. */
struct ib_mr *braid_get_dma_mr(struct ib_pd *pd, int access)
{
	struct braid_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->length = U64_MAX;
	braid_pages_init(&mr->pages, NULL, 0);
	if (publish(mr, pd, access)) {
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}
	return &mr->ib;
}

static int list_pages(struct braid_mr *mr)
{
	size_t count = ib_umem_num_pages(mr->umem), i = 0;
	struct sg_page_iter iter;
	struct page **list;

	list = kvmalloc_array(count, sizeof(*list), GFP_KERNEL_ACCOUNT);
	if (!list)
		return -ENOMEM;
	for_each_sgtable_page(&mr->umem->sgt_append.sgt, &iter, 0)
		list[i++] = sg_page_iter_page(&iter);
	braid_pages_init(&mr->pages, list, count);
	return 0;
}

struct ib_mr *braid_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, struct ib_udata *udata)
{
	struct braid_mr *mr;
	int err;

	if (access & ~ACCESS_KNOWN)
		return ERR_PTR(-EOPNOTSUPP);
	/* Atomics count on an aligned address being aligned in memory too. */
	if (offset_in_page(start) != offset_in_page(iova))
		return ERR_PTR(-EINVAL);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->umem = ib_umem_get(pd->device, start, length, access);
	if (IS_ERR(mr->umem)) {
		err = PTR_ERR(mr->umem);
		goto free_mr;
	}
	mr->iova = iova;
	mr->length = length;
	mr->offset = ib_umem_offset(mr->umem);
	err = list_pages(mr) ?: publish(mr, pd, access);
	if (!err)
		return &mr->ib;

	kvfree(mr->pages.list);
	ib_umem_release(mr->umem);
free_mr:
	kfree(mr);
	return ERR_PTR(err);
}

int braid_dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct braid_mr *mr = container_of(ib, struct braid_mr, ib);
	struct braid_device *device = braid_device_of(mr->pd->device);

	rhashtable_remove_fast(&device->keys, &mr->hash, key_params);
	braid_pages_revoke(&device->node, &mr->pages);
	kvfree(mr->pages.list);
	ib_umem_release(mr->umem);
	kfree_rcu(mr, rcu);
	atomic_dec(&braid_objects);
	return 0;
}
