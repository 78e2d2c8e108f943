// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "key.h"

/* Indices are random, and not of the user's choosing. */
static u32 hash_index(const void *index, u32 length, u32 seed)
{
	return *(const u32 *)index;
}

static int compare_index(struct rhashtable_compare_arg *arg, const void *object)
{
	return *(const u32 *)arg->key != ((const struct braid_key *)object)->index;
}

static const struct rhashtable_params key_params = {
	.head_offset = offsetof(struct braid_key, hash),
	.key_offset = offsetof(struct braid_key, index),
	.key_len = sizeof(u32),
	.hashfn = hash_index,
	.obj_cmpfn = compare_index,
	.max_size = BRAID_MAX_MR / 2,
	.automatic_shrinking = true,
};

int braid_keys_init(struct braid_device *device)
{
	return rhashtable_init(&device->keys, &key_params);
}

/* Picks the value of @key->grant, which is otherwise complete or empty. */
int braid_key_publish(struct braid_key *key, enum braid_key_kind kind, struct ib_pd *pd)
{
	struct braid_device *device = braid_device_of(pd->device);
	int err;

	rwlock_init(&key->lock);
	key->kind = kind;
	key->pd = pd;
	do {
		key->grant.value = get_random_u32_above(BIT(BRAID_KEY_SHIFT) - 1);
		key->index = key->grant.value >> BRAID_KEY_SHIFT;
		err = rhashtable_lookup_insert_fast(&device->keys, &key->hash, key_params);
	} while (err == -EEXIST);
	if (err)
		return -ENOMEM;
	atomic_inc(&braid_objects);
	return 0;
}

static bool recall(struct braid_device *device, struct braid_key *key)
{
	bool idle;

	write_lock_bh(&key->lock);
	idle = braid_lease_recall(&device->node, &key->lease);
	if (idle)
		WRITE_ONCE(key->lease.recalled, false);
	write_unlock_bh(&key->lock);
	return idle;
}

/* Ends the transfers that the key has allowed. It waits for rails, never for a peer. */
void braid_key_drain(struct braid_device *device, struct braid_key *key)
{
	wait_event(device->node.transfer_ended, recall(device, key));
}

/* Returns once no copy or transfer uses the key, nor ever can. */
int braid_key_withdraw(struct braid_key *key)
{
	struct braid_device *device = braid_device_of(key->pd->device);
	bool busy;

	write_lock_bh(&key->lock);
	busy = atomic_read(&key->windows);
	if (!busy)
		key->pd = NULL;
	write_unlock_bh(&key->lock);
	if (busy)
		return -EBUSY;

	/* A window keeps its MR until then. */
	braid_key_drain(device, key);
	write_lock_bh(&key->lock);
	braid_key_regrant(key, &(struct braid_grant) {});
	write_unlock_bh(&key->lock);
	rhashtable_remove_fast(&device->keys, &key->hash, key_params);
	atomic_dec(&braid_objects);
	return 0;
}

/* The key that @value belongs to, whatever its low byte. */
struct braid_key *braid_key_find(struct braid_device *device, u32 value)
{
	u32 index = value >> BRAID_KEY_SHIFT;

	lockdep_assert_in_softirq();

	return rhashtable_lookup_fast(&device->keys, &index, key_params);
}

void braid_key_regrant(struct braid_key *key, const struct braid_grant *grant)
{
	lockdep_assert_held_write(&key->lock);

	if (key->grant.region)
		atomic_dec(&key->grant.region->windows);
	key->grant = *grant;
	WRITE_ONCE(key->lease.recalled, false);
}

/**
 * braid_key_invalidate() - invalidate a fast-registered key or a type 2 window
 * @pd: of the QP that asks
 * @qpn: its number
 * @value: the key
 * @only_prepare: just see to it that the next call will not have to wait
 *
 * Return: BRAID_BUSY while transfers are ending, as for braid_lease_recall().
 */
enum braid_status braid_key_invalidate(struct ib_pd *pd, u32 qpn, u32 value, bool only_prepare)
{
	struct braid_device *device = braid_device_of(pd->device);
	struct braid_key *key = braid_key_find(device, value);
	enum braid_status status = BRAID_OK;

	if (!key || (key->kind != BRAID_KEY_FAST && key->kind != BRAID_KEY_WINDOW_2))
		return BRAID_BAD_KEY_CHANGE;
	write_lock(&key->lock);
	if (key->pd != pd ||
	    (key->grant.pages && (key->grant.value != value ||
				  (key->grant.qpn && key->grant.qpn != qpn))))
		status = BRAID_BAD_KEY_CHANGE;
	else if (!braid_lease_recall(&device->node, &key->lease))
		status = BRAID_BUSY;
	else if (!only_prepare)
		braid_key_regrant(key, &(struct braid_grant) {});
	write_unlock(&key->lock);
	return status;
}
