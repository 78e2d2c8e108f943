// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A device's groups, and the worker that keeps their routes and listeners in step
 * with its rails and peers. Joining on a rail takes the RTNL, so this is not the
 * control worker's job.
 */
#include "multicast.h"

/* How long a group is kept that nothing is sent to. */
#define IDLE_TIME	(60 * HZ)

/* How long an attach waits for the peers to have heard of it. */
#define JOIN_TIME	(HZ / 2)

/* Under RCU or the table's lock. */
struct braid_group *braid_group_find(struct braid_node *node, u32 key)
{
	struct braid_group *group;

	hash_for_each_possible_rcu(node->multicast.groups, group, hash, key,
				   lockdep_is_held(&node->multicast.lock))
		if (group->key == key)
			return group;
	return NULL;
}

/* Under RCU or the node's mutex. Returns NULL without memory or room. */
struct braid_group *braid_group_get(struct braid_node *node, u32 key, gfp_t gfp)
{
	struct braid_group *group, *fresh = kzalloc(sizeof(*fresh), gfp);
	struct braid_multicast *multicast = &node->multicast;
	u32 *count = &multicast->counts[key & BRAID_KEY_SENDS];

	spin_lock_bh(&multicast->lock);
	group = braid_group_find(node, key);
	if (!group && fresh && *count < BRAID_MAX_GROUPS) {
		group = no_free_ptr(fresh);
		group->node = node;
		group->key = key;
		braid_cast_init(group);
		hash_add_rcu(multicast->groups, &group->hash, key);
		++*count;
		WRITE_ONCE(multicast->version, multicast->version + 1);
		braid_multicast_kick(node);
	}
	spin_unlock_bh(&multicast->lock);
	kfree(fresh);
	return group;
}

int braid_multicast_join(struct braid_node *node, const struct in6_addr *gid)
{
	struct braid_group *group = braid_group_get(node, braid_group_key(gid), GFP_KERNEL_ACCOUNT);

	lockdep_assert_held(&node->mutex);

	if (!group) {
		net_info_ratelimited("%s: %s cannot join another group; the limit is %d\n",
				     node->netdev->name, current->comm, BRAID_MAX_GROUPS);
		return -ENOMEM;
	}
	group->attached++;
	return 0;
}

void braid_multicast_leave(struct braid_node *node, const struct in6_addr *gid)
{
	lockdep_assert_held(&node->mutex);

	guard(rcu)();
	if (!--braid_group_find(node, braid_group_key(gid))->attached)
		braid_multicast_kick(node);
}

/* Programs send as soon as they are told that the other end has attached. */
void braid_multicast_await(struct braid_node *node)
{
	struct braid_multicast *multicast = &node->multicast;
	u32 version = READ_ONCE(multicast->version);

	wait_event_killable_timeout(multicast->heard,
				    (s32)(READ_ONCE(multicast->told) - version) >= 0, JOIN_TIME);
}

static void replace_route(struct braid_group *group, u8 id, struct braid_group_rail rail)
{
	ASSERT_RTNL();

	spin_lock_bh(&group->lock);
	swap(group->rails[id], rail);
	group->planned = false;
	spin_unlock_bh(&group->lock);
	if (rail.route)
		rail.route->port->ops->groups->close(rail.route);
}

static void update_route(struct braid_group *group, struct braid_rail *rail)
{
	const struct braid_group_ops *ops = rail->port->ops->groups;
	struct braid_group_rail fresh = {
		.generation = rail->state.generation,
		.tier = rail->settings.standby ? BRAID_TIER_STANDBY : rail->port->ops->tier,
	};
	const struct braid_group_rail *old = &group->rails[rail->id];

	if (!ops || rail->cable)
		return;
	if (old->route && (rail->state.reason || old->generation != fresh.generation))
		replace_route(group, rail->id, (struct braid_group_rail) {});
	if (old->route || rail->state.reason)
		return;
	/* Without it, listeners get their copies another way. */
	fresh.route = ops->open(rail->port, group->key & ~BRAID_KEY_SENDS,
				!(group->key & BRAID_KEY_SENDS), &rail->settings);
	if (fresh.route)
		replace_route(group, rail->id, fresh);
}

/* Tells the rail who sends to a group that we listen to, or listens to one that we send to. */
static void name_others(struct braid_group *group, struct braid_rail *rail)
{
	struct braid_route *route = group->rails[rail->id].route;
	const struct braid_group_ops *ops = rail->port->ops->groups;
	struct braid_peer_path *path;
	struct braid_peer *peer;

	if (!route || !ops->name)
		return;
	list_for_each_entry(peer, &group->node->peers, link) {
		if (!braid_roster_has(peer, group->key ^ BRAID_KEY_SENDS))
			continue;
		list_for_each_entry(path, &peer->conn.paths, core.link)
			if (path->rail == rail)
				ops->name(route, &path->remote);
	}
	ops->name(route, NULL);
}

/* Frees a group that is out of use, or with @force any. Returns whether it did. */
static bool retire(struct braid_group *group, bool force)
{
	struct braid_multicast *multicast = &group->node->multicast;
	bool sends = group->key & BRAID_KEY_SENDS;
	u8 id;

	spin_lock_bh(&group->lock);
	group->dead = force || (!group->attached && !group->queued &&
				(!sends || time_after(jiffies, group->sent_at + IDLE_TIME)));
	spin_unlock_bh(&group->lock);
	if (!group->dead)
		return false;

	spin_lock_bh(&multicast->lock);
	hash_del_rcu(&group->hash);
	multicast->counts[sends]--;
	WRITE_ONCE(multicast->version, multicast->version + 1);
	spin_unlock_bh(&multicast->lock);
	braid_cast_stop(group);
	for (id = 0; id < BRAID_MAX_RAILS; id++)
		if (group->rails[id].route)
			replace_route(group, id, (struct braid_group_rail) {});
	kfree_rcu(group, rcu);
	return true;
}

static void tend(struct braid_group *group)
{
	struct braid_rail *rail;

	list_for_each_entry(rail, &group->node->rail_list, link) {
		update_route(group, rail);
		name_others(group, rail);
	}
	if (group->key & BRAID_KEY_SENDS)
		braid_listeners_update(group);
	if (group->ready)
		return;
	braid_search_everyone(group->node);
	braid_cast_start(group);
}

/* Groups leave the table only under the node's mutex, and enter it at a chain's head. */
#define for_each_group(node, bucket, next, group) \
	hash_for_each_safe((node)->multicast.groups, bucket, next, group, hash)

static void work(struct work_struct *work)
{
	struct braid_node *node = container_of(work, struct braid_node, multicast.work.work);
	struct braid_group *group;
	struct hlist_node *next;
	unsigned long delay;
	unsigned int bucket;

	rtnl_lock();
	scoped_guard(braid_noio, &node->mutex) {
		braid_rosters_take(node);
		for_each_group(node, bucket, next, group) {
			if (!retire(group, false))
				tend(group);
			cond_resched();
		}
		delay = braid_rosters_tell(node);
	}
	rtnl_unlock();

	if (READ_ONCE(node->multicast.counts[BRAID_KEY_SENDS]))
		delay = min(delay, IDLE_TIME);
	if (delay != MAX_JIFFY_OFFSET)
		queue_delayed_work(system_dfl_wq, &node->multicast.work, delay);
}

/* From any context. A device that has never had a group has nothing to do. */
void braid_multicast_kick(struct braid_node *node)
{
	if (READ_ONCE(node->multicast.version) ||
	    !skb_queue_empty_lockless(&node->multicast.rosters))
		mod_delayed_work(system_dfl_wq, &node->multicast.work, 0);
}

/* @rail is on its way out. */
void braid_multicast_leave_rail(struct braid_rail *rail)
{
	struct braid_group *group;
	struct hlist_node *next;
	unsigned int bucket;

	lockdep_assert_held(&rail->node->mutex);

	for_each_group(rail->node, bucket, next, group)
		replace_route(group, rail->id, (struct braid_group_rail) {});
}

void braid_multicast_init(struct braid_node *node)
{
	struct braid_multicast *multicast = &node->multicast;

	spin_lock_init(&multicast->lock);
	get_random_bytes(&multicast->token, sizeof(multicast->token));
	skb_queue_head_init(&multicast->rosters);
	__skb_queue_head_init(&multicast->answers);
	init_waitqueue_head(&multicast->heard);
	INIT_DELAYED_WORK(&multicast->work, work);
}

/* The node has no rails or QPs left. */
void braid_multicast_stop(struct braid_node *node)
{
	struct braid_group *group;
	struct hlist_node *next;
	unsigned int bucket;

	disable_delayed_work_sync(&node->multicast.work);
	guard(braid_noio)(&node->mutex);
	for_each_group(node, bucket, next, group)
		retire(group, true);
}
