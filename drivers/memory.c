// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory regions: a user's, the kernel's whole, and fast-registered ones.
 */
#include <rdma/ib_umem.h>

#include "memory.h"

#define ACCESS_KNOWN	(IB_ACCESS_LOCAL_WRITE | BRAID_ACCESS_REMOTE |		\
			 IB_ACCESS_MW_BIND | IB_ACCESS_FLUSH_GLOBAL |		\
			 IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

/* @capacity is that of a fast-registered MR's page list. */
struct braid_mr {
	struct braid_key key;
	struct braid_pages pages;
	struct ib_umem *umem;
	u32 capacity;
	struct ib_mr ib;
};

static struct braid_mr *mr_of(struct ib_mr *ib)
{
	return container_of(ib, struct braid_mr, ib);
}

static struct braid_mr *alloc_mr(size_t count)
{
	struct braid_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	void **list = count ? kvmalloc_array(count, sizeof(*list), GFP_KERNEL_ACCOUNT) : NULL;

	if (mr && (list || !count)) {
		mr->pages = (struct braid_pages) { .list = list, .shift = PAGE_SHIFT };
		return mr;
	}
	kvfree(list);
	kfree(mr);
	return NULL;
}

static void free_mr(struct braid_mr *mr)
{
	kvfree(mr->pages.list);
	ib_umem_release(mr->umem);
	kfree_rcu(mr, key.rcu);
}

static struct ib_mr *publish(struct braid_mr *mr, enum braid_key_kind kind,
			     struct ib_pd *pd)
{
	if (braid_key_publish(&mr->key, kind, pd)) {
		free_mr(mr);
		return ERR_PTR(-ENOMEM);
	}
	mr->ib.lkey = mr->key.grant.value;
	mr->ib.rkey = mr->key.grant.value;
	return &mr->ib;
}

/* Only kernel consumers get one, and its PD keeps all others from using it. */
struct ib_mr *braid_get_dma_mr(struct ib_pd *pd, int access)
{
	struct braid_mr *mr = alloc_mr(0);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key.grant = (struct braid_grant) {
		.access = access,
		.length = U64_MAX,
		.pages = &mr->pages,
	};
	return publish(mr, BRAID_KEY_REGION, pd);
}

static struct ib_mr *pin(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access)
{
	struct sg_page_iter iter;
	struct ib_umem *umem;
	struct braid_mr *mr;

	if (access & ~ACCESS_KNOWN)
		return ERR_PTR(-EOPNOTSUPP);
	umem = ib_umem_get_va(pd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);
	mr = alloc_mr(ib_umem_num_pages(umem));
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}
	mr->umem = umem;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0)
		mr->pages.list[mr->pages.count++] = page_address(sg_page_iter_page(&iter));
	mr->key.grant = (struct braid_grant) {
		.access = access,
		.iova = iova,
		.length = length,
		.offset = ib_umem_offset(umem),
		.pages = &mr->pages,
	};
	return publish(mr, BRAID_KEY_REGION, pd);
}

struct ib_mr *braid_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				BRAID_DMAH_PARAMETER struct ib_udata *udata)
{
	return pin(pd, start, length, iova, access);
}

/* Returns NULL if the MR stays, or else the one for ib_core to put in its place. */
struct ib_mr *braid_rereg_user_mr(struct ib_mr *ib, int flags, u64 start, u64 length,
				  u64 iova, int access, struct ib_pd *pd,
				  struct ib_udata *udata)
{
	struct braid_mr *mr = mr_of(ib);
	struct braid_grant *grant = &mr->key.grant;
	struct ib_mr *result = NULL;

	if (!(flags & IB_MR_REREG_ACCESS))
		access = grant->access;
	if (access & ~ACCESS_KNOWN)
		return ERR_PTR(-EOPNOTSUPP);
	if (flags & IB_MR_REREG_TRANS)
		result = pin(pd, start, length, iova, access);
	else if (ib_access_writable(access) && !mr->umem->writable)
		result = pin(pd, mr->umem->address, grant->length, grant->iova, access);
	if (IS_ERR(result))
		return result;

	/* An MR that is replaced must take no window now, or it could not go. */
	write_lock_bh(&mr->key.lock);
	if (!atomic_read(&mr->key.windows)) {
		grant->access = result ? 0 : access;
		mr->key.pd = result ? mr->key.pd : pd;
		write_unlock_bh(&mr->key.lock);
		braid_key_drain(braid_device_of(ib->device), &mr->key);
		return result;
	}
	write_unlock_bh(&mr->key.lock);
	if (result)
		braid_dereg_mr(result, udata);
	return ERR_PTR(-EBUSY);
}

struct ib_mr *braid_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct braid_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!max_pages || max_pages > BRAID_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);
	mr = alloc_mr(max_pages);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->capacity = max_pages;
	return publish(mr, BRAID_KEY_FAST, pd);
}

static int add_page(struct ib_mr *ib, u64 address)
{
	struct braid_mr *mr = mr_of(ib);

	if (mr->pages.count == mr->capacity)
		return -ENOMEM;
	mr->pages.list[mr->pages.count++] = ib_virt_dma_to_ptr(address);
	return 0;
}

/* The consumer sees to it that the MR is invalid, or is about to be. */
int braid_map_mr_sg(struct ib_mr *ib, struct scatterlist *sg, int count,
		    unsigned int *offset)
{
	struct braid_mr *mr = mr_of(ib);

	mr->pages.count = 0;
	mr->pages.shift = ilog2(ib->page_size);
	return ib_sg_to_pages(ib, sg, count, offset, add_page);
}

/* Does IB_WR_REG_MR. Only a kernel consumer's PD has an MR that it would work on. */
bool braid_mr_register(struct ib_pd *pd, const struct braid_send_wqe *wqe)
{
	struct braid_key *key = braid_key_find(braid_device_of(pd->device), wqe->bind.rkey);
	struct braid_pages *pages;
	bool allowed;

	if (!key || key->kind != BRAID_KEY_FAST)
		return false;
	pages = &container_of(key, struct braid_mr, key)->pages;
	write_lock(&key->lock);
	allowed = key->pd == pd && !key->grant.pages;
	if (allowed)
		braid_key_regrant(key, &(struct braid_grant) {
			.value = wqe->bind.rkey,
			.access = wqe->bind.access,
			.iova = wqe->bind.addr,
			.length = wqe->bind.length,
			.offset = wqe->bind.addr & (BIT(pages->shift) - 1),
			.pages = pages,
		});
	write_unlock(&key->lock);
	return allowed;
}

int braid_dereg_mr(struct ib_mr *ib, struct ib_udata *udata)
{
	struct braid_mr *mr = mr_of(ib);
	int err = braid_key_withdraw(&mr->key);

	if (err)
		return err;
	free_mr(mr);
	return 0;
}
