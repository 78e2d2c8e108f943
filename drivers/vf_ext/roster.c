// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rosters: each device's list of its groups, which it repeats to a peer until that
 * one has seen it.
 */
#include <linux/bsearch.h>
#include <linux/sort.h>

#include "multicast.h"

#define MAX_QUEUED	BRAID_MAX_PEERS

/* The gap doubles, to about half a minute. */
#define FIRST_GAP	(HZ / 16)
#define MAX_SHIFT	9

/* An attach no longer waits for a peer that has let this many go unanswered. */
#define PATIENCE	3

static int compare(const void *a, const void *b)
{
	return (*(const u32 *)a > *(const u32 *)b) - (*(const u32 *)a < *(const u32 *)b);
}

bool braid_roster_has(struct braid_peer *peer, u32 key)
{
	struct braid_talker *talker;
	struct braid_roster *roster;

	guard(rcu)();
	if (peer == peer->node->self)
		return braid_group_find(peer->node, key);
	talker = rcu_dereference(peer->multicast.talker);
	roster = talker ? rcu_dereference(talker->roster) : NULL;
	return roster && bsearch(&key, roster->keys, roster->nr_keys, sizeof(key), compare);
}

bool braid_roster_empty(struct braid_peer *peer)
{
	struct braid_talker *talker;
	struct braid_roster *roster;

	guard(rcu)();
	talker = rcu_dereference(peer->multicast.talker);
	roster = talker ? rcu_dereference(talker->roster) : NULL;
	return !roster || !roster->nr_keys;
}

/* The peer may be gone by the time that it is read, so it is noted by its token. */
void braid_roster_queue(struct braid_peer *peer, struct sk_buff *skb)
{
	struct sk_buff_head *rosters = &peer->node->multicast.rosters;

	if (skb_queue_len_lockless(rosters) >= MAX_QUEUED) {
		kfree_skb(skb);
		return;
	}
	memcpy(skb->cb, &peer->token, sizeof(peer->token));
	skb_queue_tail(rosters, skb);
	braid_multicast_kick(peer->node);
}

static struct sk_buff *compose(struct braid_node *node, u32 room)
{
	struct sk_buff *skb = alloc_skb(struct_size_t(struct braid_wire_roster, keys, room),
					GFP_KERNEL);
	struct braid_wire_roster *wire;

	if (!skb)
		return NULL;
	wire = skb_put_zero(skb, sizeof(*wire));
	wire->type = BRAID_MAIL_ROSTER;
	wire->incarnation = cpu_to_be64(node->incarnation);
	wire->token = node->multicast.token;
	return skb;
}

static void post(struct braid_peer *peer, struct sk_buff *skb)
{
	guard(rcu)();
	braid_mail_send_to(peer, skb, BRAID_MAIL_CONTROL, 0);
}

static struct braid_talker *get_talker(struct braid_peer *peer,
				       const struct braid_wire_roster *wire)
{
	struct braid_talker *talker;

	talker = rcu_dereference_protected(peer->multicast.talker,
					   lockdep_is_held(&peer->node->mutex));
	if (talker)
		return talker;
	talker = kzalloc(sizeof(*talker), GFP_KERNEL);
	if (!talker)
		return NULL;
	spin_lock_init(&talker->lock);
	talker->incarnation = wire->incarnation;
	talker->token = wire->token;
	rcu_assign_pointer(peer->multicast.talker, talker);
	return talker;
}

/* Returns whether we have that version now, or a later one. */
static bool take_keys(struct braid_peer *peer, struct braid_talker *talker,
		      const struct braid_wire_roster *wire)
{
	u32 version = be32_to_cpu(wire->version), count = be32_to_cpu(wire->nr_keys), i;
	struct braid_roster *old, *roster;

	old = rcu_dereference_protected(talker->roster, lockdep_is_held(&peer->node->mutex));
	if (old && (s32)(version - old->version) <= 0)
		return true;
	roster = kmalloc(struct_size(roster, keys, count), GFP_KERNEL);
	if (!roster)
		return false;
	roster->version = version;
	roster->nr_keys = count;
	for (i = 0; i < count; i++)
		roster->keys[i] = be32_to_cpu(wire->keys[i]);
	sort(roster->keys, count, sizeof(roster->keys[0]), compare, NULL);
	rcu_assign_pointer(talker->roster, roster);
	peer->multicast.stale = 1;
	if (old)
		kfree_rcu(old, rcu);
	return true;
}

static void take(struct braid_peer *peer, const struct sk_buff *skb)
{
	const struct braid_wire_roster *wire = (void *)skb->data;
	struct braid_talker *talker;
	struct sk_buff *answer;

	if (skb_headlen(skb) < sizeof(*wire) || be32_to_cpu(wire->nr_keys) > 2 * BRAID_MAX_GROUPS ||
	    skb_headlen(skb) < struct_size(wire, keys, be32_to_cpu(wire->nr_keys)))
		return;
	talker = get_talker(peer, wire);
	if (!talker)
		return;
	if (!wire->version && be32_to_cpu(wire->seen) == peer->multicast.sent) {
		peer->multicast.seen = be32_to_cpu(wire->seen);
		peer->multicast.tries = 0;
		/* If we have forgotten its roster, only a greeting makes it tell us again. */
		if (!rcu_access_pointer(talker->roster))
			braid_hello_describe(peer, false);
	}
	answer = wire->version && take_keys(peer, talker, wire) ? compose(peer->node, 0) : NULL;
	if (answer) {
		((struct braid_wire_roster *)answer->data)->seen = wire->version;
		*(struct braid_peer **)answer->cb = peer;
		__skb_queue_tail(&peer->node->multicast.answers, answer);
	}
}

void braid_rosters_take(struct braid_node *node)
{
	unsigned int budget = skb_queue_len_lockless(&node->multicast.rosters);
	struct braid_peer *peer;
	struct sk_buff *skb;

	lockdep_assert_held(&node->mutex);

	/* Any that come meanwhile bring their own kick. */
	while (budget-- && (skb = skb_dequeue(&node->multicast.rosters))) {
		scoped_guard(rcu) {
			peer = braid_peer_find(*(__be64 *)skb->cb);
			if (peer && peer->node != node)
				peer = NULL;
		}
		if (peer)
			take(peer, skb);
		consume_skb(skb);
	}
}

static struct sk_buff *list_groups(struct braid_node *node)
{
	struct sk_buff *skb = compose(node, 2 * BRAID_MAX_GROUPS);
	struct braid_wire_roster *wire;
	struct braid_group *group;
	unsigned int bucket;

	if (!skb)
		return NULL;
	wire = (void *)skb->data;
	spin_lock_bh(&node->multicast.lock);
	wire->version = cpu_to_be32(node->multicast.version);
	hash_for_each(node->multicast.groups, bucket, group, hash) {
		*(__be32 *)skb_put(skb, sizeof(__be32)) = cpu_to_be32(group->key);
		be32_add_cpu(&wire->nr_keys, 1);
	}
	spin_unlock_bh(&node->multicast.lock);
	return skb;
}

/* Returns how long it can wait. */
static unsigned long tell(struct braid_peer *peer, u32 version, struct sk_buff **list)
{
	struct braid_peer_multicast *state = &peer->multicast;
	unsigned long now = jiffies;
	bool due = !state->tries || !time_before(now, state->tell_at);

	/* Its next greeting brings us back. */
	if (state->tries == MAX_SHIFT && hash_empty(peer->node->multicast.groups))
		return MAX_JIFFY_OFFSET;
	/* A live peer hears of each change at once. */
	if (!due && (state->sent == version || state->tries > PATIENCE))
		return state->tell_at - now;
	*list = *list ?: list_groups(peer->node);
	if (*list) {
		/* It may be a later one by now. */
		state->sent = be32_to_cpu(((struct braid_wire_roster *)(*list)->data)->version);
		post(peer, skb_clone(*list, GFP_KERNEL));
	}
	/* Changes in quick succession must not make it pass for dead. */
	if (due) {
		state->tell_at = now + (FIRST_GAP << state->tries);
		state->tries += state->tries < MAX_SHIFT;
	}
	return state->tell_at - now;
}

/**
 * braid_rosters_tell() - answer the rosters that were taken, and send our own
 * @node: whose groups have been brought up to date, as its answers promise
 *
 * Return: how long it can wait, or MAX_JIFFY_OFFSET.
 */
unsigned long braid_rosters_tell(struct braid_node *node)
{
	struct braid_multicast *multicast = &node->multicast;
	unsigned long delay = MAX_JIFFY_OFFSET, wanted;
	u32 version = READ_ONCE(multicast->version);
	struct sk_buff *list = NULL, *answer;
	struct braid_peer *peer;
	bool told = true;

	lockdep_assert_held(&node->mutex);

	while ((answer = __skb_dequeue(&multicast->answers)))
		post(*(struct braid_peer **)answer->cb, answer);
	list_for_each_entry(peer, &node->peers, link) {
		peer->multicast.stale -= !!peer->multicast.stale;
		if (peer->multicast.seen == version)
			continue;
		wanted = tell(peer, version, &list);
		delay = min(delay, wanted);
		told &= peer->multicast.tries > PATIENCE;
	}
	consume_skb(list);
	if (told) {
		WRITE_ONCE(multicast->told, version);
		wake_up_all(&multicast->heard);
	}
	return delay;
}

/* Nothing can reach the peer any more. */
void braid_talker_free(struct braid_peer *peer)
{
	struct braid_talker *talker = rcu_dereference_protected(peer->multicast.talker, true);
	unsigned int i;

	if (!talker)
		return;
	for (i = 0; i < ARRAY_SIZE(talker->parts); i++)
		kfree_skb(talker->parts[i].skb);
	kfree(rcu_dereference_protected(talker->roster, true));
	kfree(talker);
}
