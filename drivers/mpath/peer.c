// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A peer's life, and the paths that follow from its rails and ours.
 */
#include "../vf_ext/vf_ext.h"
#include "node.h"

/* A path that has been quiet for this long no longer counts as heard. */
#define HEARD_TIME	BRAID_MS(1000)

static const struct rhashtable_params token_params = {
	.head_offset = offsetof(struct braid_peer, hash),
	.key_offset = offsetof(struct braid_peer, token),
	.key_len = sizeof(__be64),
	.automatic_shrinking = true,
};

/* The peers of all nodes, since nodes share ports. */
static struct rhashtable tokens;
static struct workqueue_struct *burials;

int braid_peers_init(void)
{
	int err = rhashtable_init(&tokens, &token_params);

	if (err)
		return err;
	burials = alloc_workqueue("braid_peers", WQ_UNBOUND, 0);
	if (burials)
		return 0;
	rhashtable_destroy(&tokens);
	return -ENOMEM;
}

void braid_peers_exit(void)
{
	destroy_workqueue(burials);
	rhashtable_destroy(&tokens);
}

/* Waits until every destroyed peer has been freed. */
void braid_peers_flush(void)
{
	rcu_barrier();
	flush_workqueue(burials);
}

/* Under RCU. */
struct braid_peer *braid_peer_find(__be64 token)
{
	return rhashtable_lookup(&tokens, &token, token_params);
}

/* For one that nothing can reach, and whose engine does not run. */
void braid_peer_free(struct braid_peer *peer)
{
	braid_peer_lock(peer);
	braid_mail_collect(peer);
	braid_conn_destroy(&peer->conn);
	braid_peer_unlock(peer);
	braid_talker_free(peer);
	kfree(peer);
	atomic_dec(&braid_objects);
}

static void bury(struct work_struct *work)
{
	struct braid_peer *peer = container_of(to_rcu_work(work), struct braid_peer,
					       burial);
	struct braid_peer *shard, *next;

	/* Each engine looks at the other shards. */
	braid_for_each_shard(peer, shard)
		braid_engine_stop(shard);
	list_del(&peer->shard_link);
	list_for_each_entry_safe(shard, next, &peer->shards, shard_link)
		braid_peer_free(shard);
	braid_peer_free(peer);
}

struct braid_peer *braid_peer_create(struct braid_node *node, const u8 *id,
				     __be64 token, __be64 remote_token)
{
	struct braid_peer *peer = kzalloc(sizeof(*peer), GFP_KERNEL);

	if (!peer)
		return NULL;
	atomic_inc(&braid_objects);
	peer->node = node;
	peer->first = peer;
	peer->token = token;
	peer->nr_shards = 1;
	peer->asked_at = jiffies - HZ;
	skb_queue_head_init(&peer->inbox);
	INIT_LIST_HEAD(&peer->shards);
	list_add(&peer->shard_link, &peer->shards);
	INIT_LIST_HEAD(&peer->link);
	INIT_LIST_HEAD(&peer->claims);
	INIT_LIST_HEAD(&peer->multicast.listeners);
	INIT_RCU_WORK(&peer->burial, bury);
	braid_engine_init(peer);
	braid_conn_init(&peer->conn, node->netdev->dev_addr, id, remote_token,
			get_random_u64());
	peer->conn.description = node->description.version;
	braid_conn_announce_pause(&peer->conn, node->pause_ms, node->pause_until);
	peer->conn.clock_offset = ktime_get_real_ns() - ktime_get_ns();
	return peer;
}

/* Lets packets find it. */
int braid_peer_publish(struct braid_peer *peer)
{
	int err = rhashtable_lookup_insert_fast(&tokens, &peer->hash, token_params);

	if (!err && peer == peer->first)
		list_add_tail_rcu(&peer->published_link, &peer->node->published);
	return err;
}

static void remove_path(struct braid_peer *peer, struct braid_peer_path *path)
{
	braid_peer_lock(peer);
	path->reason = BRAID_REASON_ABSENT;
	braid_path_remove(&path->core);
	braid_peer_run_unlock(peer);
	braid_transfers_revoke_route(peer->node, path->route);
	path->route->port->ops->route_close(path->route);
	kfree(path);
	atomic_dec(&braid_objects);
}

/* It has no endpoints. Receivers and senders may use it for a grace period. */
void braid_peer_destroy(struct braid_peer *peer)
{
	struct braid_peer_path *path, *next;
	struct braid_peer *shard;

	lockdep_assert_held(&peer->node->mutex);
	WARN_ON(braid_peer_flows(peer));

	/* First, since endpoints move as each address goes, and may yet give it a shard. */
	peer->description.nr_addresses = 0;
	braid_claims_update(peer);
	braid_for_each_shard(peer, shard)
		if (!rhashtable_remove_fast(&tokens, &shard->hash, token_params) && shard == peer)
			list_del_rcu(&peer->published_link);
	if (!list_empty(&peer->link))
		peer->node->nr_peers--;
	list_del_init(&peer->link);
	braid_listeners_forget(peer);
	braid_for_each_shard(peer, shard)
		list_for_each_entry_safe(path, next, &shard->conn.paths, core.link)
			remove_path(shard, path);
	queue_rcu_work(burials, &peer->burial);
}

static void review_path(struct braid_peer_path *path)
{
	const struct braid_rail_ops *ops = path->route->port->ops;
	struct braid_route_state state = { .reason = path->blocked };

	if (!path->blocked)
		ops->route_query(path->route, &state);
	if (ops->route_heard && path->core.health == BRAID_DOWN &&
	    path->core.conn->now - path->core.heard_at > HEARD_TIME)
		ops->route_heard(path->route, NULL);
	path->reason = state.reason;
	path->core.fixed_window = state.window;
	path->core.relays = state.relays;
	path->core.lending.min_loan = state.min_loan;
	path->core.lending.max_loan = state.max_loan;
	braid_path_set_limit(&path->core, state.limit, state.burst_limit);
}

/* Routes and MTUs change without notice. */
void braid_peer_review(struct braid_peer *peer)
{
	struct braid_peer_path *path;

	lockdep_assert_held(&peer->lock);

	list_for_each_entry(path, &peer->conn.paths, core.link)
		review_path(path);
}

static void take_state(struct braid_peer_path *path,
		       const struct braid_described_rail *remote)
{
	path->blocked = path->rail->state.reason ?:
			remote->down ? BRAID_REASON_REMOTE_DOWN : BRAID_REASON_NONE;
	path->core.tier = path->rail->settings.standby || remote->standby ?
			  BRAID_TIER_STANDBY : path->route->port->ops->tier;
	review_path(path);
	if (path->core.health != BRAID_UP)
		braid_path_retry(&path->core);
}

int braid_peer_add_path(struct braid_peer *peer, struct braid_rail *rail,
			const struct braid_described_rail *remote)
{
	struct braid_peer_path *path = kzalloc(sizeof(*path), GFP_KERNEL);
	int err;

	if (!path)
		return -ENOMEM;
	path->rail = rail;
	path->remote = remote->address;
	path->generation = rail->state.generation;
	path->route = rail->port->ops->route_open(rail->port, &remote->address,
						  &rail->settings);
	err = PTR_ERR_OR_ZERO(path->route);
	if (err) {
		kfree(path);
		return err;
	}
	atomic_inc(&braid_objects);

	braid_peer_lock(peer);
	braid_path_add(&peer->conn, &path->core, rail->id, remote->id);
	take_state(path, remote);
	braid_peer_run_unlock(peer);
	return 0;
}

static const struct braid_described_rail *described(struct braid_peer *peer, u8 id)
{
	unsigned int i;

	for (i = 0; i < peer->description.nr_rails; i++)
		if (peer->description.rails[i].id == id)
			return &peer->description.rails[i];
	return NULL;
}

/* Returns false if one of its ends is no more. What it has proved goes with it. */
static bool update_path(struct braid_peer *peer, struct braid_peer_path *path)
{
	const struct braid_described_rail *remote = described(peer->first, path->core.remote_rail);

	if (braid_node_rail(peer->node, path->core.local_rail) != path->rail || !remote ||
	    path->generation != path->rail->state.generation ||
	    memcmp(&remote->address, &path->remote, sizeof(path->remote)))
		return false;
	braid_peer_lock(peer);
	take_state(path, remote);
	braid_peer_run_unlock(peer);
	return true;
}

/* Pairs each of our rails with each of the peer's that is of its kind. */
void braid_shard_update_paths(struct braid_peer *shard)
{
	const struct braid_description *description = &shard->first->description;
	const struct braid_described_rail *remote;
	struct braid_peer_path *path, *next;
	struct braid_rail *rail;
	unsigned int i;

	/* The list of paths changes only under both locks. */
	lockdep_assert_held(&shard->node->mutex);
	list_for_each_entry_safe(path, next, &shard->conn.paths, core.link)
		if (!update_path(shard, path))
			remove_path(shard, path);

	list_for_each_entry(rail, &shard->node->rail_list, link) {
		for (i = 0; i < description->nr_rails && !rail->cable; i++) {
			remote = &description->rails[i];
			if (remote->address.kind == rail->port->ops->kind &&
			    !braid_conn_find_path(&shard->conn, rail->id, remote->id))
				/* Without memory, its first probe brings us back. */
				braid_peer_add_path(shard, rail, remote);
		}
	}
}

void braid_peer_update_paths(struct braid_peer *peer)
{
	struct braid_peer *shard;

	braid_for_each_shard(peer, shard)
		braid_shard_update_paths(shard);
}

u64 braid_peer_heard_at(struct braid_peer *peer)
{
	struct braid_peer *shard;
	struct braid_path *path;
	u64 heard_at = 0;

	braid_for_each_shard(peer, shard) {
		braid_peer_lock(shard);
		list_for_each_entry(path, &shard->conn.paths, link)
			heard_at = max(heard_at, path->heard_at);
		braid_peer_unlock(shard);
	}
	return heard_at;
}

enum braid_reason braid_peer_path_reason(const struct braid_peer_path *path)
{
	const struct braid_path *core = &path->core;

	lockdep_assert_held(&braid_peer_of(core->conn)->lock);

	if (core->health != BRAID_DOWN)
		return BRAID_REASON_NONE;
	if (path->reason)
		return path->reason;
	if (core->answered)
		return BRAID_REASON_SMALL_ONLY;
	if (core->heard_at && core->heard_at + HEARD_TIME > core->probed_at)
		return BRAID_REASON_ONE_WAY;
	return BRAID_REASON_NO_ANSWER;
}
