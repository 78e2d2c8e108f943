/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory regions and windows.
 */
#ifndef BRAID_MEMORY_H
#define BRAID_MEMORY_H

#include "key.h"

#define BRAID_MAX_FAST_PAGES	4096

struct braid_mw {
	struct ib_mw ib;
	struct braid_key *key;
};

/* memory.c */
struct ib_mr *braid_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *braid_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				BRAID_DMAH_PARAMETER struct ib_udata *udata);
struct ib_mr *braid_rereg_user_mr(struct ib_mr *ib, int flags, u64 start, u64 length,
				  u64 iova, int access, struct ib_pd *pd,
				  struct ib_udata *udata);
struct ib_mr *braid_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int braid_map_mr_sg(struct ib_mr *ib, struct scatterlist *sg, int count,
		    unsigned int *offset);
int braid_dereg_mr(struct ib_mr *ib, struct ib_udata *udata);
bool braid_mr_register(struct ib_pd *pd, const struct braid_send_wqe *wqe);

/* window.c */
int braid_alloc_mw(struct ib_mw *ib, struct ib_udata *udata);
int braid_dealloc_mw(struct ib_mw *ib);
enum braid_status braid_mw_bind(struct ib_pd *pd, u32 qpn, const struct braid_send_wqe *wqe);

#endif
