// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The listeners of a group that we send to: what they report, and how each is served.
 */
#include <linux/etherdevice.h>

#include "multicast.h"

/* After this many periods without a report, nobody waits for a listener. */
#define MAX_SILENCE	10

static struct braid_listener *find(struct braid_peer *peer, u32 key)
{
	struct braid_listener *listener;

	list_for_each_entry(listener, &peer->multicast.listeners, peer_link)
		if (listener->group->key == key)
			return listener;
	return NULL;
}

static void add(struct braid_group *group, struct braid_peer *peer)
{
	struct braid_listener *listener = kzalloc(sizeof(*listener), GFP_KERNEL);

	if (!listener) {
		peer->multicast.stale = 2;
		queue_delayed_work(system_dfl_wq, &peer->node->multicast.work, HZ);
		return;
	}
	listener->group = group;
	listener->peer = peer;
	listener->way = BRAID_WAY_DIRECT;
	spin_lock_bh(&peer->lock);
	list_add(&listener->peer_link, &peer->multicast.listeners);
	spin_lock(&group->lock);
	listener->position = group->position;
	list_add_tail(&listener->link, &group->listeners);
	group->nr_listeners++;
	group->planned = false;
	spin_unlock(&group->lock);
	spin_unlock_bh(&peer->lock);
}

static void remove(struct braid_listener *listener)
{
	struct braid_group *group = listener->group;
	struct braid_listener *other;

	lockdep_assert_held(&group->node->mutex);

	spin_lock_bh(&listener->peer->lock);
	list_del(&listener->peer_link);
	spin_lock(&group->lock);
	list_del(&listener->link);
	list_for_each_entry(other, &group->listeners, link)
		if (other->sharer == listener)
			other->sharer = NULL;
	group->nr_listeners--;
	group->slowest = NULL;
	group->planned = false;
	spin_unlock(&group->lock);
	spin_unlock_bh(&listener->peer->lock);
	kfree(listener);
}

/* Both lists of listeners change only under the node's mutex. */
void braid_listeners_update(struct braid_group *group)
{
	struct braid_listener *listener;
	struct braid_peer *peer;
	bool listens;

	lockdep_assert_held(&group->node->mutex);

	list_for_each_entry(peer, &group->node->published, published_link) {
		if (group->ready && !peer->multicast.stale && peer != group->node->self)
			continue;
		listens = braid_roster_has(peer, group->key & ~BRAID_KEY_SENDS);
		listener = find(peer, group->key);
		if (listens && !listener)
			add(group, peer);
		else if (listener && !listens)
			remove(listener);
	}
}

void braid_listeners_purge(struct braid_group *group)
{
	struct braid_listener *listener, *next;

	list_for_each_entry_safe(listener, next, &group->listeners, link)
		remove(listener);
}

void braid_listeners_forget(struct braid_peer *peer)
{
	struct braid_listener *listener, *next;

	list_for_each_entry_safe(listener, next, &peer->multicast.listeners, peer_link)
		remove(listener);
	braid_multicast_kick(peer->node);
}

static u32 proven(const struct braid_listener *listener)
{
	return listener->heard[0] | listener->heard[1] | listener->heard[2];
}

/* The rails that could serve one that has none yet. They are no farther than its paths. */
static unsigned long candidates(const struct braid_listener *listener)
{
	unsigned long rails = proven(listener) & GENMASK(BRAID_MAX_RAILS - 1, 0);
	const struct braid_group *group = listener->group;
	/* A stale answer costs a copy at most. */
	u8 tier = data_race(listener->peer->conn.tier);
	unsigned int id;

	if (listener->way != BRAID_WAY_DIRECT)
		return 0;
	for_each_set_bit(id, &rails, BRAID_MAX_RAILS)
		if (!group->rails[id].limit || group->rails[id].tier > tier)
			__clear_bit(id, &rails);
	return rails;
}

/* Takes the rail that serves the most of those that are left. Returns false if none does. */
static bool use_best_rail(struct braid_group *group)
{
	unsigned int counts[BRAID_MAX_RAILS] = {}, id, best = 0;
	struct braid_listener *listener;
	unsigned long rails;

	list_for_each_entry(listener, &group->listeners, link) {
		rails = candidates(listener);
		for_each_set_bit(id, &rails, BRAID_MAX_RAILS)
			counts[id]++;
	}
	for (id = 1; id < BRAID_MAX_RAILS; id++)
		if (counts[id] > counts[best])
			best = id;
	if (!counts[best])
		return false;
	list_for_each_entry(listener, &group->listeners, link)
		if (candidates(listener) & BIT(best))
			listener->way = best;
	group->used |= BIT(best);
	return true;
}

static bool could_follow(const struct braid_listener *listener)
{
	return listener->sharer && proven(listener) & BIT(BRAID_WAY_SHARED);
}

void braid_listeners_plan(struct braid_group *group)
{
	struct braid_listener *listener;

	lockdep_assert_held(&group->lock);

	if (group->planned)
		return;
	group->planned = true;
	group->used = 0;
	INIT_LIST_HEAD(&group->direct);
	list_for_each_entry(listener, &group->listeners, link) {
		listener->way = BRAID_WAY_DIRECT;
		listener->shares = false;
	}
	while (use_best_rail(group))
		;
	list_for_each_entry(listener, &group->listeners, link) {
		if (listener->way != BRAID_WAY_DIRECT)
			continue;
		if (could_follow(listener) && !could_follow(listener->sharer) &&
		    listener->sharer->way == BRAID_WAY_DIRECT) {
			listener->way = BRAID_WAY_SHARED;
			listener->sharer->shares = true;
		} else {
			list_add_tail(&listener->direct_link, &group->direct);
		}
	}
}

/* A period has passed. */
void braid_listeners_age(struct braid_group *group)
{
	struct braid_listener *listener;

	lockdep_assert_held(&group->lock);

	list_for_each_entry(listener, &group->listeners, link) {
		memmove(listener->heard + 1, listener->heard, 2 * sizeof(listener->heard[0]));
		listener->heard[0] = 0;
		listener->silence += listener->silence < MAX_SILENCE;
	}
	group->planned = false;
}

/* Whether some live listener is a window behind. Its next report then sends more. */
bool braid_listeners_lag(struct braid_group *group)
{
	u32 window = braid_group_window(group);
	struct braid_listener *listener, *slowest = NULL;

	lockdep_assert_held(&group->lock);

	if (group->position - group->floor < window)
		return false;
	group->floor = group->position;
	list_for_each_entry(listener, &group->listeners, link) {
		if (listener->silence < MAX_SILENCE &&
		    (s32)(listener->position - group->floor) < 0) {
			group->floor = listener->position;
			slowest = listener;
		}
	}
	group->slowest = group->position - group->floor < window ? NULL : slowest;
	return group->slowest;
}

/* Whether a live listener has no room for its own copy, since other groups share its queue. */
bool braid_listeners_crowded(struct braid_group *group)
{
	struct braid_listener *listener;

	braid_listeners_plan(group);
	list_for_each_entry(listener, &group->direct, direct_link)
		if (listener->silence < MAX_SILENCE && braid_mail_nearly_full(listener->peer))
			return true;
	return false;
}

/* Whether further reports might show a cheaper plan. */
bool braid_listeners_in_doubt(struct braid_group *group)
{
	struct braid_listener *listener;

	braid_listeners_plan(group);
	list_for_each_entry(listener, &group->direct, direct_link)
		if (braid_peer_is_far(listener->peer))
			return true;
	return hweight16(group->used) > 1;
}

/* Of those that share memory, the one with the lowest id serves the rest. */
static bool take_sharer(struct braid_listener *listener, const u8 *id)
{
	const u8 *best = braid_peer_id(could_follow(listener) ? listener->sharer->peer :
								listener->peer);
	struct braid_listener *other;

	if (memcmp(id, best, BRAID_ID_SIZE) >= 0)
		return could_follow(listener) && ether_addr_equal_unaligned(id, best);
	list_for_each_entry(other, &listener->group->listeners, link) {
		if (ether_addr_equal_unaligned(id, braid_peer_id(other->peer))) {
			listener->sharer = other;
			listener->group->planned = false;
			return true;
		}
	}
	return false;
}

/* One that only repeats itself is as good as silent, or it could hold up all the rest. */
static void take_position(struct braid_listener *listener, u32 position)
{
	u32 behind = listener->group->position - position;
	u32 before = listener->group->position - listener->position;

	if (listener->silence == MAX_SILENCE ? behind > 2 * braid_group_window(listener->group) :
					       behind && behind >= before)
		return;
	listener->position = position;
	listener->silence = 0;
}

void braid_listener_report(struct braid_peer *peer, const struct sk_buff *skb)
{
	struct braid_wire_report report;
	struct braid_listener *listener;
	struct braid_group *group;

	lockdep_assert_held(&peer->lock);

	if (skb_copy_bits(skb, 0, &report, sizeof(report)) || report.way > BRAID_WAY_SHARED)
		return;
	listener = find(peer, be32_to_cpu(report.key) | BRAID_KEY_SENDS);
	if (!listener)
		return;
	group = listener->group;

	spin_lock(&group->lock);
	if (report.way != BRAID_WAY_SHARED || take_sharer(listener, report.sharer)) {
		group->planned &= !!(proven(listener) & BIT(report.way));
		listener->heard[0] |= BIT(report.way);
	}
	/* A poll by another way has not stood in the messages' queue. */
	if (report.way == listener->way)
		take_position(listener, be32_to_cpu(report.position));
	if (group->periods < 2 ? !group->planned : !group->slowest || group->slowest == listener)
		braid_cast_pump(group);
	spin_unlock(&group->lock);
}
