/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_AH_H
#define BRAID_AH_H

#include "device.h"

/* What a datagram takes from its address handle. */
struct braid_destination {
	struct in6_addr sgid;
	struct in6_addr dgid;
	u32 flow_label;
	u8 traffic_class;
	u8 hop_limit;
	u8 sl;
};

struct braid_ah {
	struct ib_ah ib;
	struct braid_destination destination;
	u32 number;
};

static inline struct braid_ah *braid_ah_of(struct ib_ah *ib)
{
	return container_of(ib, struct braid_ah, ib);
}

void braid_ahs_init(struct braid_device *device);
int braid_create_ah(struct ib_ah *ib, struct rdma_ah_init_attr *attr,
		    struct ib_udata *udata);
int braid_query_ah(struct ib_ah *ib, struct rdma_ah_attr *attr);
int braid_destroy_ah(struct ib_ah *ib, u32 flags);
bool braid_ah_read(struct ib_pd *pd, u32 number, struct braid_destination *destination);

#endif
