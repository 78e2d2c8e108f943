/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory regions, and reaching them through keys. Every access looks its key up
 * afresh, so that none can follow a deregistration.
 */
#ifndef BRAID_MEMORY_H
#define BRAID_MEMORY_H

#include "device.h"

/**
 * struct braid_scatter - a message's place in memory
 * @access: the rights needed. With a remote right, the keys are rkeys.
 * @length: of the message, which may be less than that of @sges
 */
struct braid_scatter {
	struct braid_device *device;
	const struct ib_pd *pd;
	const struct braid_sge *sges;
	u32 count;
	u32 length;
	int access;
};

/* memory.c */
int braid_keys_init(struct braid_device *device);
struct ib_mr *braid_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *braid_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				int access, struct ib_udata *udata);
int braid_dereg_mr(struct ib_mr *ib, struct ib_udata *udata);
bool braid_memory_get(const struct braid_scatter *scatter, const struct braid_sge *sge,
		      struct braid_extent *extent);

/* scatter.c */
u64 braid_sges_length(const struct braid_sge *sges, u32 count);
bool braid_scatter_check(const struct braid_scatter *scatter);
bool braid_scatter_gather(const struct braid_scatter *scatter, u32 offset,
			  struct sk_buff *skb, u32 at, u32 length);
bool braid_scatter_place(const struct braid_scatter *scatter, u32 offset,
			 const struct sk_buff *skb, u32 at, u32 length);
bool braid_scatter_store(const struct braid_scatter *scatter, u64 value);
bool braid_scatter_hold(const struct braid_scatter *scatter, u32 offset, u32 length,
			struct braid_rail_transfer *transfer, u32 max_extents);

#endif
