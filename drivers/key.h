/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Keys, which MRs and memory windows have alike. Every access looks its key up
 * afresh and holds its lock, so that none can follow an invalidation.
 */
#ifndef BRAID_KEY_H
#define BRAID_KEY_H

#include "device.h"

/* The low byte of a key is the consumer's to change; the rest finds its owner. */
#define BRAID_KEY_SHIFT		8

#define BRAID_ACCESS_REMOTE	(IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |	\
				 IB_ACCESS_REMOTE_ATOMIC)

enum braid_key_kind {
	BRAID_KEY_REGION,
	BRAID_KEY_FAST,
	BRAID_KEY_WINDOW_1,
	BRAID_KEY_WINDOW_2,
};

/**
 * struct braid_grant - what a key gives access to
 * @iova: the address of the first byte in work requests
 * @offset: of that byte in @pages
 * @pages: NULL while the key is invalid
 * @region: for a window, the key of the MR that it is bound to
 * @qpn: the only QP that may use it, or 0
 */
struct braid_grant {
	u32 value;
	int access;
	u64 iova;
	u64 length;
	u64 offset;
	struct braid_pages *pages;
	struct braid_key *region;
	u32 qpn;
};

/**
 * struct braid_key - freed a grace period after it is withdrawn
 * @lease: rises only under @lock, and is recalled under it for writing
 * @windows: those bound to it; raised only under @lock
 */
struct braid_key {
	struct rhash_head hash;
	u32 index;
	enum braid_key_kind kind;
	rwlock_t lock; /* @pd and @grant; with bottom halves off */
	const struct ib_pd *pd;
	struct braid_grant grant;
	struct braid_lease lease;
	atomic_t windows;
	struct rcu_head rcu;
};

/**
 * struct braid_scatter - a message's place in memory, and who wants it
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
	u32 qpn;
};

static inline bool braid_grant_covers(const struct braid_grant *grant, u64 address,
				      u64 length)
{
	return address >= grant->iova && length <= grant->length &&
	       address - grant->iova <= grant->length - length;
}

static inline bool braid_key_permits(const struct braid_key *key,
				     const struct braid_scatter *scatter, u32 value)
{
	const struct braid_grant *grant = &key->grant;

	lockdep_assert_held(&key->lock);
	return grant->pages && grant->value == value && key->pd == scatter->pd &&
	       !(scatter->access & ~grant->access) &&
	       /* A window has no lkey. */
	       (!grant->region || scatter->access & BRAID_ACCESS_REMOTE) &&
	       (!grant->qpn || grant->qpn == scatter->qpn);
}

/* key.c. All but the first four run with bottom halves off, and so under RCU. */
int braid_keys_init(struct braid_device *device);
int braid_key_publish(struct braid_key *key, enum braid_key_kind kind, struct ib_pd *pd);
int braid_key_withdraw(struct braid_key *key);
void braid_key_drain(struct braid_device *device, struct braid_key *key);
struct braid_key *braid_key_find(struct braid_device *device, u32 value);
void braid_key_regrant(struct braid_key *key, const struct braid_grant *grant);
enum braid_status braid_key_invalidate(struct ib_pd *pd, u32 qpn, u32 value, bool only_prepare);

/* scatter.c, with bottom halves off */
u64 braid_sges_length(const struct braid_sge *sges, u32 count);
bool braid_scatter_check(const struct braid_scatter *scatter);
bool braid_scatter_check_key(const struct braid_scatter *scatter);
bool braid_scatter_gather(const struct braid_scatter *scatter, u32 offset,
			  struct braid_buf *buf, u32 at, u32 length);
bool braid_scatter_place(const struct braid_scatter *scatter, u32 offset,
			 struct braid_buf *buf, u32 at, u32 length);
bool braid_scatter_copy(const struct braid_scatter *to, const struct braid_scatter *from);
bool braid_scatter_store(const struct braid_scatter *scatter, u64 value);
enum braid_status braid_scatter_atomic(const struct braid_scatter *scatter,
				       const struct braid_message *message, u64 *result);
bool braid_scatter_hold(const struct braid_scatter *scatter, u32 offset, u32 length,
			struct braid_rail_transfer *transfer, u32 max_extents);

#endif
