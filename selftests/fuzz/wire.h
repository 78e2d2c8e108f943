/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Two ends of a connection, whose host believes whatever the core tells it, and aborts
 * where the module would touch memory that it must not.
 */
#ifndef BRAID_FUZZ_WIRE_H
#define BRAID_FUZZ_WIRE_H

#include <assert.h>
#include <stdlib.h>

#include "../../drivers/mpath/core/flow.h"

#define QPS		2
#define PATHS		2
#define DEPTH		8
#define MAX_MESSAGE	(64 << 10)

/* Exactly as long as was asked for, so that the sanitizer sees an overrun. */
struct packets {
	struct braid_buf buf;
	struct list_head link;
	u32 length;
	u32 segment;
	u8 rail;
	u8 bytes[];
};

struct transfer {
	struct braid_transfer core;
	struct list_head link;
};

/* @incoming is the length of the peer's request that has begun. */
struct qp {
	struct braid_flow flow;
	struct braid_outgoing responses[DEPTH / 2];
	struct braid_outgoing requests[DEPTH];
	u32 posted;
	u32 taken;
	u32 completed;
	u32 incoming;
	bool starved;
};

struct end {
	struct braid_conn conn;
	struct braid_path paths[PATHS];
	struct qp qps[QPS];
	struct list_head sent;
	struct list_head transfers;
	u32 charged;
};

struct packets *packets_alloc(u32 size);

#endif
