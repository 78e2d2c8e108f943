/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * What the module and the libibverbs provider share.
 *
 * Every structure is a multiple of 8 bytes and has no implicit padding.
 * Reserved fields are zero.
 */
#ifndef _UAPI_BRAID_ABI_H
#define _UAPI_BRAID_ABI_H

#include <linux/types.h>

#define BRAID_ABI_VERSION	1

/* "Brad": far from the ids that enum rdma_driver_id hands out. */
#define BRAID_DRIVER_ID		0x42726164

#define BRAID_MAX_SGE		32
#define BRAID_MAX_INLINE	512
#define BRAID_MAX_MESSAGE	0x80000000U

/*
 * The doorbell is an ioctl method of UVERBS_OBJECT_QP, since write() stops
 * working for a process that changes its credentials.
 */
enum braid_qp_methods {
	BRAID_METHOD_DOORBELL = 0x1000,
};

enum braid_doorbell_attrs {
	BRAID_ATTR_DOORBELL_QP = 0x1000,
};

enum braid_cq_methods {
	BRAID_METHOD_POLL = 0x1000,
};

enum braid_poll_attrs {
	BRAID_ATTR_POLL_CQ = 0x1000,
};

/**
 * enum braid_ring_flags - written by the kernel alone
 * @BRAID_RING_DOORBELL: The kernel is not watching this work queue. After
 *	storing the producer index, issue a full barrier, and ring the doorbell
 *	if this is set. A receive queue has it only while its QP is in error.
 * @BRAID_RING_DEAD: The object is gone, as when its device was removed. A
 *	CQ's last entries are in the ring before this is set.
 * @BRAID_RING_POLL: Shared memory is busy. Whoever finds this CQ empty gets its
 *	next entry sooner by calling BRAID_METHOD_POLL, which takes a moment.
 * @BRAID_RING_COLLECTING: The kernel lets posts to this send queue gather for a while.
 *	A poster that has no more, and waits, gets them sent sooner by the doorbell.
 */
enum braid_ring_flags {
	BRAID_RING_DOORBELL	= 1 << 0,
	BRAID_RING_DEAD		= 1 << 1,
	BRAID_RING_POLL		= 1 << 2,
	BRAID_RING_COLLECTING	= 1 << 3,
};

/**
 * enum braid_cq_arm - which completion raises the next event
 * @BRAID_ARM_SOLICITED: a solicited or a failed one
 * @BRAID_ARM_NEXT: any
 *
 * The consumer ORs these in atomically and then issues a full barrier. The
 * kernel clears the word when it raises the event.
 */
enum braid_cq_arm {
	BRAID_ARM_SOLICITED	= 1 << 0,
	BRAID_ARM_NEXT		= 1 << 1,
};

/**
 * struct braid_ring - a send, receive or completion queue
 * @producer: entries ever added; stored with release order
 * @consumer: entries ever removed; stored with release order. A send request
 *	leaves its queue when it completes, before its CQE appears.
 * @flags: &enum braid_ring_flags
 * @arm: &enum braid_cq_arm
 * @entries: entry n is at (n & (slots - 1)) * stride
 *
 * The indices wrap at 2^32 and are never reset. Each writer has its own cache
 * line.
 */
struct braid_ring {
	__u32 producer;
	__u32 reserved0[15];
	__u32 consumer;
	__u32 reserved1[15];
	__u32 flags;
	__u32 arm;
	__u32 reserved2[14];
	__u8 entries[];
};

/**
 * struct braid_ring_info - how to map and walk a ring
 * @offset: for mmap() on the device's file
 * @size: bytes to map
 * @slots: a power of two
 * @stride: bytes from one entry to the next
 * @depth: entries that may be queued at once; at most @slots, and may be 0
 */
struct braid_ring_info {
	__aligned_u64 offset;
	__u32 size;
	__u32 slots;
	__u32 stride;
	__u32 depth;
};

struct braid_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 lkey;
};

/* These equal IBV_SEND_* and IB_SEND_*. */
enum braid_send_flags {
	BRAID_SEND_FENCE	= 1 << 0,
	BRAID_SEND_SIGNALED	= 1 << 1,
	BRAID_SEND_SOLICITED	= 1 << 2,
	BRAID_SEND_INLINE	= 1 << 3,
};

/**
 * struct braid_send_wqe - an entry of a send queue
 * @opcode: enum ib_uverbs_wr_opcode
 * @flags: &enum braid_send_flags
 * @count: entries in @sge or, with BRAID_SEND_INLINE, bytes in their place
 * @imm_data: or, in network order, the key to invalidate
 * @flush.type: enum ib_placement_type
 * @flush.level: enum ib_selectivity_level
 * @bind.rkey: the window's new key, which also says which window
 * @bind.lkey: the MR's
 * @ud.ah: &braid_create_ah_resp.ah_num
 */
struct braid_send_wqe {
	__aligned_u64 wr_id;
	__u8 opcode;
	__u8 flags;
	__u16 count;
	__be32 imm_data;
	union {
		struct {
			__aligned_u64 remote_addr;
			__aligned_u64 compare_add;
			__aligned_u64 swap;
			__u32 rkey;
			__u32 reserved;
		} rdma;
		struct {
			__u32 ah;
			__u32 remote_qpn;
			__u32 remote_qkey;
		} ud;
		struct {
			__aligned_u64 remote_addr;
			__aligned_u64 length;
			__u32 type;
			__u32 level;
			__u32 rkey;
		} flush;
		struct {
			__aligned_u64 addr;
			__aligned_u64 length;
			__u32 access;
			__u32 lkey;
			__u32 rkey;
		} bind;
	};
	struct braid_sge sge[];
};

struct braid_recv_wqe {
	__aligned_u64 wr_id;
	__u32 count;
	__u32 reserved;
	struct braid_sge sge[];
};

/* These equal IBV_WC_*, and not all of them IB_WC_*. */
enum braid_wc_flags {
	BRAID_WC_GRH		= 1 << 0,
	BRAID_WC_WITH_IMM	= 1 << 1,
	BRAID_WC_WITH_INV	= 1 << 3,
};

/*
 * A completion queue's entries are struct ib_uverbs_wc. A resize answers the
 * same way, with a @ring.size of 0 if the old ring stays.
 */
struct braid_create_cq_resp {
	struct braid_ring_info ring;
};

struct braid_create_srq_resp {
	struct braid_ring_info ring;
};

/*
 * ib_core sends no response to this, so a resize writes a struct braid_ring_info
 * to @ring_info, with a size of 0 if the old ring stays.
 */
struct braid_modify_srq_cmd {
	__aligned_u64 ring_info;
};

/* @rq lies in the mapping of @sq: its offset counts from there, and its size is 0. */
struct braid_create_qp_resp {
	struct braid_ring_info sq;
	struct braid_ring_info rq;
};

struct braid_create_ah_resp {
	__u32 ah_num;
	__u32 reserved;
};

#endif
