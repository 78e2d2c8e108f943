// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Memory windows. A type 2 window serves only the QP that bound it.
 */
#include "memory.h"

static struct braid_mw *mw_of(struct ib_mw *ib)
{
	return container_of(ib, struct braid_mw, ib);
}

int braid_alloc_mw(struct ib_mw *ib, struct ib_udata *udata)
{
	struct braid_key *key = kzalloc(sizeof(*key), GFP_KERNEL_ACCOUNT);

	if (!key || braid_key_publish(key, ib->type == IB_MW_TYPE_1 ? BRAID_KEY_WINDOW_1 :
								     BRAID_KEY_WINDOW_2,
				      ib->pd)) {
		kfree(key);
		return -ENOMEM;
	}
	mw_of(ib)->key = key;
	ib->rkey = key->grant.value;
	return 0;
}

int braid_dealloc_mw(struct ib_mw *ib)
{
	struct braid_key *key = mw_of(ib)->key;

	braid_key_withdraw(key);
	kfree_rcu(key, rcu);
	return 0;
}

/* Points @grant into the MR, which it then keeps from going. */
static bool take_region(struct ib_pd *pd, const struct braid_send_wqe *wqe,
			struct braid_grant *grant)
{
	struct braid_key *region = braid_key_find(braid_device_of(pd->device), wqe->bind.lkey);
	struct braid_scatter wanted = { .pd = pd, .access = IB_ACCESS_MW_BIND };

	if (!region || region->kind != BRAID_KEY_REGION)
		return false;
	if (grant->access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		wanted.access |= IB_ACCESS_LOCAL_WRITE;

	read_lock(&region->lock);
	if (braid_key_permits(region, &wanted, wqe->bind.lkey) &&
	    braid_grant_covers(&region->grant, wqe->bind.addr, grant->length)) {
		atomic_inc(&region->windows);
		grant->region = region;
		grant->pages = region->grant.pages;
		grant->offset = region->grant.offset + wqe->bind.addr - region->grant.iova;
	}
	read_unlock(&region->lock);
	return grant->region;
}

/* Does IB_WR_BIND_MW. A length of 0 unbinds a type 1 window. */
enum braid_status braid_mw_bind(struct ib_pd *pd, u32 qpn, const struct braid_send_wqe *wqe)
{
	struct braid_device *device = braid_device_of(pd->device);
	struct braid_key *key = braid_key_find(device, wqe->bind.rkey);
	bool zero_based = wqe->bind.access & IB_ZERO_BASED;
	enum braid_status status = BRAID_OK;
	struct braid_grant grant = {
		.value = wqe->bind.rkey,
		.access = wqe->bind.access & BRAID_ACCESS_REMOTE,
		.iova = zero_based ? 0 : wqe->bind.addr,
		.length = wqe->bind.length,
	};

	if (key && key->kind == BRAID_KEY_WINDOW_2 && grant.length)
		grant.qpn = qpn;
	else if (!key || key->kind != BRAID_KEY_WINDOW_1 || zero_based)
		return BRAID_BAD_KEY_CHANGE;
	if (grant.length && !take_region(pd, wqe, &grant))
		return BRAID_BAD_KEY_CHANGE;

	write_lock(&key->lock);
	if (key->pd != pd || key->grant.qpn)
		status = BRAID_BAD_KEY_CHANGE;
	else if (!braid_lease_recall(&device->node, &key->lease))
		status = BRAID_BUSY;
	if (!status)
		braid_key_regrant(key, &grant);
	else if (grant.region)
		atomic_dec(&grant.region->windows);
	write_unlock(&key->lock);
	return status;
}
