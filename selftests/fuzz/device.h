/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The part of kernel.h that stands in for ib_core and drivers/device.h. */
#ifndef BRAID_DEVICE_H
#define BRAID_DEVICE_H

#include <errno.h>
#include <infiniband/verbs.h>

#include "../../drivers/mpath/pages.h"
#include "../../uapi/braid-abi.h"

/* The kernel's numbers for these are user space's. */
enum {
	IB_ACCESS_LOCAL_WRITE = IBV_ACCESS_LOCAL_WRITE,
	IB_ACCESS_MW_BIND = IBV_ACCESS_MW_BIND,
	IB_ACCESS_REMOTE_ATOMIC = IBV_ACCESS_REMOTE_ATOMIC,
	IB_ACCESS_REMOTE_READ = IBV_ACCESS_REMOTE_READ,
	IB_ACCESS_REMOTE_WRITE = IBV_ACCESS_REMOTE_WRITE,
	IB_EVENT_QP_LAST_WQE_REACHED = IBV_EVENT_QP_LAST_WQE_REACHED,
	IB_MW_TYPE_1 = IBV_MW_TYPE_1,
	IB_QPS_RTS = IBV_QPS_RTS,
	IB_QPS_SQD = IBV_QPS_SQD,
	IB_QPT_GSI = 1,
	IB_QPT_RC = IBV_QPT_RC,
	IB_QPT_UC = IBV_QPT_UC,
	IB_QPT_UD = IBV_QPT_UD,
	IB_WC_ATOMIC_WRITE = IBV_WC_ATOMIC_WRITE,
	IB_WC_BAD_RESP_ERR = IBV_WC_BAD_RESP_ERR,
	IB_WC_BIND_MW = IBV_WC_BIND_MW,
	IB_WC_COMP_SWAP = IBV_WC_COMP_SWAP,
	IB_WC_FETCH_ADD = IBV_WC_FETCH_ADD,
	IB_WC_FLUSH = IBV_WC_FLUSH,
	IB_WC_LOCAL_INV = IBV_WC_LOCAL_INV,
	IB_WC_LOC_LEN_ERR = IBV_WC_LOC_LEN_ERR,
	IB_WC_LOC_PROT_ERR = IBV_WC_LOC_PROT_ERR,
	IB_WC_LOC_QP_OP_ERR = IBV_WC_LOC_QP_OP_ERR,
	IB_WC_MW_BIND_ERR = IBV_WC_MW_BIND_ERR,
	IB_WC_RDMA_READ = IBV_WC_RDMA_READ,
	IB_WC_RDMA_WRITE = IBV_WC_RDMA_WRITE,
	IB_WC_RECV = IBV_WC_RECV,
	IB_WC_REG_MR = 0x20,
	IB_WC_REM_ACCESS_ERR = IBV_WC_REM_ACCESS_ERR,
	IB_WC_REM_INV_REQ_ERR = IBV_WC_REM_INV_REQ_ERR,
	IB_WC_REM_OP_ERR = IBV_WC_REM_OP_ERR,
	IB_WC_RETRY_EXC_ERR = IBV_WC_RETRY_EXC_ERR,
	IB_WC_RNR_RETRY_EXC_ERR = IBV_WC_RNR_RETRY_EXC_ERR,
	IB_WC_SEND = IBV_WC_SEND,
	IB_WC_SUCCESS = IBV_WC_SUCCESS,
	IB_WC_WR_FLUSH_ERR = IBV_WC_WR_FLUSH_ERR,
	IB_WR_ATOMIC_CMP_AND_SWP = IBV_WR_ATOMIC_CMP_AND_SWP,
	IB_WR_ATOMIC_FETCH_AND_ADD = IBV_WR_ATOMIC_FETCH_AND_ADD,
	IB_WR_ATOMIC_WRITE = IBV_WR_ATOMIC_WRITE,
	IB_WR_BIND_MW = IBV_WR_BIND_MW,
	IB_WR_FLUSH = IBV_WR_FLUSH,
	IB_WR_LOCAL_INV = IBV_WR_LOCAL_INV,
	IB_WR_RDMA_READ = IBV_WR_RDMA_READ,
	IB_WR_RDMA_WRITE = IBV_WR_RDMA_WRITE,
	IB_WR_RDMA_WRITE_WITH_IMM = IBV_WR_RDMA_WRITE_WITH_IMM,
	IB_WR_REG_MR = 0x20,
	IB_WR_SEND = IBV_WR_SEND,
	IB_WR_SEND_WITH_IMM = IBV_WR_SEND_WITH_IMM,
	IB_WR_SEND_WITH_INV = IBV_WR_SEND_WITH_INV,
	IB_ZERO_BASED = IBV_ACCESS_ZERO_BASED,
};

#define ib_qp_type		ibv_qp_type
#define ib_qp_state		ibv_qp_state
#define ib_wc_status		ibv_wc_status
#define ib_event_type		ibv_event_type
enum ib_mr_type { IB_MR_TYPE_UNUSED };
enum ib_cq_notify_flags { IB_CQ_UNUSED };
enum ib_srq_attr_mask { IB_SRQ_UNUSED };

#define BRAID_PORT		1
#define BRAID_MTU		4096
#define BRAID_MAX_MR		0
#define BRAID_CQE_TYPE		int
#define BRAID_DMAH_PARAMETER

#define ib_qp_cap		ibv_qp_cap
#define ib_qp_attr		ibv_qp_attr
#define ib_qp			ibv_qp
#define ib_cq			ibv_cq

struct ib_pd {
	struct braid_device *device;
};

struct ib_srq {
	struct ib_pd *pd;
};

struct ib_mw {
	struct ib_pd *pd;
	u32 rkey;
	u8 type;
};

struct ib_wc {
	u64 wr_id;
	u32 status;
	u32 opcode;
	u32 byte_len;
	u8 port_num;
	struct ib_qp *qp;
};

/* The parsers look inside none of these. */
struct mutex {};
struct rcu_head {};
struct wait_queue_entry {};
struct ib_udata;

/* A key's index is its place here, plus one, so that a fuzzer can guess it. */
#define MAX_KEYS		8

struct rhash_head {};

struct rhashtable {
	void *objects[MAX_KEYS];
	u32 count;
};

struct rhashtable_compare_arg {
	const void *key;
};

struct rhashtable_params {
	size_t head_offset, key_offset, key_len, max_size;
	u32 (*hashfn)(const void *key, u32 length, u32 seed);
	int (*obj_cmpfn)(struct rhashtable_compare_arg *arg, const void *object);
	bool automatic_shrinking;
};

#define get_random_u32_above(floor) ((device->keys.count + 1) << BRAID_KEY_SHIFT)
#define rhashtable_init(table, params) ((*(table) = (struct rhashtable) {}).count)
#define rhashtable_lookup_insert_fast(table, head, params) \
	!((table)->objects[(table)->count++] = (head))
#define rhashtable_lookup_fast(table, index, params) \
	(*(index) - 1 < MAX_KEYS ? (table)->objects[*(index) - 1] : NULL)
#define rhashtable_remove_fast(table, head, params) ((table)->objects[key->index - 1] = NULL)

#define kzalloc(size, flags)	calloc(1, size)
#define kfree			free
#define kfree_rcu(object, field) free(object)
#define rcu_dereference_raw(x)	(x)
#define wait_event(queue, condition) assert(condition)

struct braid_node {};

struct braid_device {
	struct braid_node node;
	struct rhashtable keys;
};

struct braid_peer {
	spinlock_t lock; /* a connected QP's */
};

struct braid_endpoint {
	struct braid_peer *peer;
};

struct braid_rail_transfer {
	u32 nr_extents;
	struct braid_extent extents[2];
};

#define braid_device_of(ib)	(ib)
#define braid_buf_read(buf, at, to, length) memcpy(to, (buf)->bytes + (at), length)
#define braid_buf_write(buf, at, from, length) memcpy((buf)->bytes + (at), from, length)

extern atomic_t braid_objects;

bool braid_lease_recall(struct braid_node *node, struct braid_lease *lease);

#endif
