// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Address handles. They may be made and destroyed in any context.
 */
#include "ah.h"

/* Here, because lockdep takes all xarrays that one file makes for one class. */
void braid_ahs_init(struct braid_device *device)
{
	xa_init_flags(&device->ahs, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_IRQ);
}

int braid_create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *attr,
		    struct ib_udata *udata)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr->ah_attr);
	struct braid_device *device = braid_device_of(ib->device);
	struct braid_create_ah_resp resp = {};
	struct braid_ah *ah = braid_ah_of(ib);
	unsigned long flags;
	int err;

	if (!grh->sgid_attr || (udata && udata->outlen < sizeof(resp)))
		return -EINVAL;
	memcpy(&ah->destination.sgid, &grh->sgid_attr->gid, sizeof(struct in6_addr));
	memcpy(&ah->destination.dgid, &grh->dgid, sizeof(struct in6_addr));
	ah->destination.flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;
	ah->destination.traffic_class = grh->traffic_class;
	ah->destination.hop_limit = grh->hop_limit;
	ah->destination.sl = rdma_ah_get_sl(attr->ah_attr);

	xa_lock_irqsave(&device->ahs, flags);
	err = __xa_alloc_cyclic(&device->ahs, &ah->number, ah, XA_LIMIT(1, BRAID_MAX_AH),
				&device->next_ah,
				attr->flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL : GFP_ATOMIC);
	xa_unlock_irqrestore(&device->ahs, flags);
	if (err < 0)
		return -ENOMEM;

	resp.ah_num = ah->number;
	err = udata ? ib_copy_to_udata(udata, &resp, sizeof(resp)) : 0;
	if (err)
		braid_destroy_ah(ib, 0);
	return err;
}

int braid_query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr)
{
	struct braid_destination *to = &braid_ah_of(ib)->destination;

	*attr = (struct rdma_ah_attr) { .type = ib->type, .port_num = BRAID_PORT };
	rdma_ah_set_grh(attr, NULL, to->flow_label, ib->sgid_attr->index, to->hop_limit,
			to->traffic_class);
	rdma_ah_set_dgid_raw(attr, &to->dgid);
	rdma_ah_set_sl(attr, to->sl);
	return 0;
}

int braid_destroy_ah(struct ib_ah *ib, u32 unused)
{
	struct braid_device *device = braid_device_of(ib->device);
	unsigned long flags;

	xa_lock_irqsave(&device->ahs, flags);
	__xa_erase(&device->ahs, braid_ah_of(ib)->number);
	xa_unlock_irqrestore(&device->ahs, flags);
	return 0;
}

/* Returns false unless @number names a handle of @pd. */
bool braid_ah_read(struct ib_pd *pd, u32 number, struct braid_destination *destination)
{
	struct braid_device *device = braid_device_of(pd->device);
	unsigned long flags;
	struct braid_ah *ah;
	bool found;

	xa_lock_irqsave(&device->ahs, flags);
	ah = xa_load(&device->ahs, number);
	found = ah && ah->ib.pd == pd;
	if (found)
		*destination = ah->destination;
	xa_unlock_irqrestore(&device->ahs, flags);
	return found;
}
