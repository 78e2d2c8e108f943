// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Address handles. A work request names one by the kernel's number for it. */
#include "provider.h"

struct ibv_ah *braid_ah_create(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct braid_ah *ah = calloc(1, sizeof(*ah));
	struct {
		struct ib_uverbs_create_ah_resp core;
		struct braid_create_ah_resp braid;
	} resp = {};
	int err;

	if (!ah)
		return NULL;
	err = ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp.core, sizeof(resp));
	if (err)
		return braid_abandon(ah, err);
	ah->num = resp.braid.ah_num;
	return &ah->ibv;
}

int braid_ah_destroy(struct ibv_ah *ibah)
{
	int err = ibv_cmd_destroy_ah(ibah);

	if (!err)
		free(to_braid_ah(ibah));
	return err;
}
