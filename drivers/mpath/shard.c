// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A peer's shards: further connections to the same device, each with its own lock,
 * paths and engine, so that QPs to one peer can run on several CPUs at once.
 *
 * A shard is a &struct braid_peer that serves QPs alone, and the peer is its own
 * first. Both ends pick a QP's shard by the two QP numbers, and make it when the
 * first QP needs it. It lasts as long as its peer.
 */
#include "../vf_ext/vf_ext.h"
#include "node.h"

/* Two to the 32nd over the golden ratio, which spreads numbers of any stride. */
#define GOLDEN	0x9e3779b9

/* The same at both ends. Numbers that count up at both add two to the sum. */
u32 braid_shard_key(u32 qpn, u32 remote_qpn)
{
	return (qpn + remote_qpn) / 2 * GOLDEN;
}

static struct braid_peer *find(struct braid_peer *peer, __be64 variant)
{
	struct braid_peer *shard;

	braid_for_each_shard(peer, shard)
		if (shard->token == (peer->token ^ variant))
			return shard;
	return NULL;
}

static struct braid_peer *create(struct braid_peer *peer, __be64 variant)
{
	struct braid_peer *shard;

	shard = braid_peer_create(peer->node, braid_peer_id(peer), peer->token ^ variant,
				  peer->conn.header.token ^ variant);
	if (!shard)
		return NULL;
	shard->first = peer;
	if (braid_peer_publish(shard)) {
		braid_peer_free(shard);
		return NULL;
	}
	list_add_tail_rcu(&shard->shard_link, &peer->shards);
	return shard;
}

/* A peer renews its pause only where it has QPs, and not at all once it stands still. */
static void share_pause(struct braid_peer *shard)
{
	struct braid_peer *other;
	u64 until = 0;

	braid_for_each_shard(shard->first, other) {
		braid_peer_lock(other);
		until = max(until, other->conn.paused_until);
		braid_peer_unlock(other);
	}
	braid_peer_lock(shard);
	shard->conn.paused_until = max(shard->conn.paused_until, until);
	braid_peer_unlock(shard);
}

/* Returns NULL without memory. */
struct braid_peer *braid_shard_get(struct braid_peer *peer, u32 key)
{
	__be64 variant = cpu_to_be64(reciprocal_scale(key, peer->nr_shards));
	struct braid_peer *shard;

	lockdep_assert_held(&peer->node->mutex);
	shard = find(peer, variant) ?: create(peer, variant);
	if (shard && !shard->conn.nr_flows)
		share_pause(shard);
	if (!shard || !list_empty(&shard->conn.paths))
		return shard;
	if (peer == peer->node->self)
		return braid_local_add_path(shard) ? NULL : shard;
	braid_shard_update_paths(shard);
	return shard;
}

/* The one that has had traffic last knows best which paths work. */
struct braid_peer *braid_shard_busiest(struct braid_peer *peer)
{
	struct braid_peer *shard, *best = peer;

	braid_for_each_shard(peer, shard)
		/* Any of them will do. */
		if (data_race(shard->conn.active_until > best->conn.active_until))
			best = shard;
	return best;
}

/* How many of a peer's shards have of late had more to send than their windows allowed. */
u8 braid_shards_pressing(struct braid_peer *shard, u64 since)
{
	struct braid_peer *other;
	u8 count = 1;

	braid_for_each_shard(shard->first, other)
		/* A stale answer is put right by the next. */
		count += other != shard && data_race(other->conn.full_at) > since;
	return count;
}

u32 braid_peer_flows(struct braid_peer *peer)
{
	struct braid_peer *shard;
	u32 flows = 0;

	/* Flows come and go only under it. */
	lockdep_assert_held(&peer->node->mutex);
	braid_for_each_shard(peer, shard)
		flows += shard->conn.nr_flows;
	return flows;
}
