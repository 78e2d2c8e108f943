/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One QP, and the memory that its requests may and may not reach. */
#ifndef BRAID_FUZZ_REQUESTS_H
#define BRAID_FUZZ_REQUESTS_H

#include "../../drivers/qp.h"

/* Every MR has these addresses. */
#define IOVA		0x100
#define LENGTH		300

extern struct braid_qp qp;
extern bool lease_busy;

void world_begin(enum ib_qp_type type, u32 depth, u32 sges);
void world_end(void);

#endif
