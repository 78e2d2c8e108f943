// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends to a group. Nothing is sent again, but messages leave at the pace of the
 * slowest listener, so that a program that floods loses nothing to its own queues.
 * They wait here and not in their QPs, which a program may destroy once it has posted.
 */
#include <linux/etherdevice.h>

#include "multicast.h"

/*
 * The bytes that may be unreported. More listeners report less often, since the ACKs
 * for their reports take from the link that the messages leave by.
 */
#define MIN_WINDOW		SZ_128K
#define WINDOW_PER_LISTENER	SZ_8K
#define POLLS_A_WINDOW		3

/* What a message counts beyond its bytes, so that queues hold a window of small ones. */
#define MESSAGE_COST		256

/* Above these, in memory for one group and for all, senders wait. */
#define CROWDED			SZ_1M
#define ALL_CROWDED		SZ_16M

/* Every way is probed once a period, for this long after the last message. */
#define PERIOD			(HZ / 10)
#define LISTENERS_A_PERIOD	256
#define BUSY_TIME		(2 * HZ)

/* No cast is longer, so no way needs to prove more. */
#define MAX_PROBE		(SZ_4K + 128)

u32 braid_group_window(const struct braid_group *group)
{
	return MIN_WINDOW + group->nr_listeners * WINDOW_PER_LISTENER;
}

/* Cuts @cast into packets for one rail. */
static void send_by_rail(struct braid_group *group, u8 id, const struct sk_buff *cast, u8 lane)
{
	const struct braid_group_rail *rail = &group->rails[id];
	struct braid_node *node = group->node;
	struct braid_wire_part part = {
		.version = BRAID_WIRE_VERSION,
		.class = BRAID_CLASS_GROUP,
		.src_rail = id,
		.lane = lane,
		.number = cpu_to_be16(atomic_inc_return(&node->multicast.number)),
		.token = node->multicast.token,
		.incarnation = cpu_to_be64(node->incarnation),
		.total = cpu_to_be16(cast->len),
	};
	u32 room = rail->limit - sizeof(part), offset;
	struct sk_buff *skb;

	lockdep_assert_held(&group->lock);

	skb = alloc_skb(BRAID_HEADROOM + cast->len + DIV_ROUND_UP(cast->len, room) * sizeof(part),
			GFP_ATOMIC | __GFP_NOWARN);
	if (!skb) {
		braid_count(node, BRAID_COUNT_NO_MEMORY, 1);
		return;
	}
	skb_reserve(skb, BRAID_HEADROOM);
	ether_addr_copy(part.src, node->netdev->dev_addr);
	for (offset = 0; offset < cast->len; offset += room) {
		part.offset = cpu_to_be16(offset);
		skb_put_data(skb, &part, sizeof(part));
		skb_put_data(skb, cast->data + offset, min(room, cast->len - offset));
	}
	braid_count(node, BRAID_COUNT_TX_BYTES, skb->len);
	rail->route->port->ops->groups->send(rail->route, skb, rail->limit);
}

/* A poll goes as far as it can, to find who could be served through memory. */
static void send_directly(struct braid_group *group, struct sk_buff *cast, u8 lane, bool probe)
{
	struct braid_listener *listener;
	struct sk_buff *shared = NULL;
	bool shares;

	guard(rcu)();
	list_for_each_entry(listener, &group->direct, direct_link) {
		shares = probe ? braid_peer_is_far(listener->peer) : listener->shares;
		if (shares && !shared) {
			shared = skb_copy(cast, GFP_ATOMIC | __GFP_NOWARN);
			if (shared)
				((struct braid_wire_cast *)shared->data)->flags |= BRAID_CAST_SHARE;
		}
		braid_mail_send_to(listener->peer,
				   skb_clone(shares && shared ? shared : cast,
					     GFP_ATOMIC | __GFP_NOWARN), BRAID_MAIL_UD, lane);
		braid_count(group->node, BRAID_COUNT_TX_GROUP_COPIES, !probe);
	}
	consume_skb(shared);
}

static void push_header(struct braid_group *group, struct sk_buff *skb, u8 flags, u32 sequence)
{
	const struct braid_wire_cast header = {
		.type = BRAID_MAIL_CAST,
		.flags = flags,
		.key = cpu_to_be32(group->key & ~BRAID_KEY_SENDS),
		.sequence = cpu_to_be32(sequence),
		.position = cpu_to_be32(group->position),
	};

	memcpy(skb_push(skb, sizeof(header)), &header, sizeof(header));
}

/*
 * A rail's probe is a whole packet, since smaller ones might pass where that does not.
 * On a rail that has just carried messages, a poll among those serves instead.
 */
static void probe(struct braid_group *group)
{
	struct sk_buff *skb = alloc_skb(MAX_PROBE, GFP_ATOMIC | __GFP_NOWARN);
	struct braid_group_rail *rail;
	u32 size;
	u8 id;

	if (!skb)
		return;
	skb_reserve(skb, sizeof(struct braid_wire_cast));
	push_header(group, skb, BRAID_CAST_POLL | BRAID_CAST_EMPTY, 0);
	for (id = 0; id < BRAID_MAX_RAILS; id++) {
		rail = &group->rails[id];
		rail->limit = rail->route ? rail->route->port->ops->groups->limit(rail->route) : 0;
		if (rail->limit < BRAID_MIN_PACKET)
			rail->limit = 0;
		if (!rail->limit || !group->nr_listeners ||
		    (group->used & BIT(id) && group->position != group->probed))
			continue;
		size = min_t(u32, rail->limit - sizeof(struct braid_wire_part), MAX_PROBE);
		skb_put_zero(skb, size - skb->len);
		send_by_rail(group, id, skb, group->lane);
		skb_trim(skb, sizeof(struct braid_wire_cast));
	}
	if ((s32)(group->polled - group->probed) <= 0)
		group->polled = group->position - braid_group_window(group);
	group->probed = group->position;
	braid_listeners_plan(group);
	send_directly(group, skb, group->lane, true);
	consume_skb(skb);
}

static void emit(struct braid_group *group, struct sk_buff *skb)
{
	struct braid_node *node = group->node;
	unsigned long used;
	unsigned int id;
	bool poll;

	group->lane = skb->priority;
	group->position += skb->len + MESSAGE_COST;
	poll = group->position - group->polled >= braid_group_window(group) / POLLS_A_WINDOW;
	if (poll)
		group->polled = group->position;
	push_header(group, skb, poll ? BRAID_CAST_POLL : 0,
		    atomic_inc_return(&node->multicast.sequence));
	braid_listeners_plan(group);
	used = group->used;
	for_each_set_bit(id, &used, BRAID_MAX_RAILS)
		send_by_rail(group, id, skb, group->lane);
	braid_count(node, BRAID_COUNT_TX_GROUP_CASTS, hweight_long(used));
	send_directly(group, skb, group->lane, false);
}

static struct sk_buff *dequeue(struct braid_group *group)
{
	struct sk_buff *skb = __skb_dequeue(&group->queue);

	group->queued -= skb->truesize;
	atomic_sub(skb->truesize, &group->node->multicast.queued);
	return skb;
}

/* Sends what may go. A new group's messages wait for the answers to its first probes. */
void braid_cast_pump(struct braid_group *group)
{
	struct sk_buff *skb;

	lockdep_assert_held(&group->lock);

	if (!group->ready || (group->periods < 2 && braid_listeners_in_doubt(group)))
		return;
	group->periods = 2;
	while (!skb_queue_empty(&group->queue) && !braid_listeners_lag(group) &&
	       !braid_listeners_crowded(group)) {
		skb = dequeue(group);
		emit(group, skb);
		consume_skb(skb);
		group->sent_at = jiffies;
	}
	if (group->crowded && group->queued < CROWDED / 2) {
		group->crowded = false;
		wake_up_all(&group->node->room);
	}
}

static void keep_busy(struct braid_group *group)
{
	group->sent_at = jiffies;
	if (group->ready && !group->busy) {
		group->busy = true;
		queue_delayed_work(system_dfl_wq, &group->period, 0);
	}
}

static void period(struct work_struct *work)
{
	struct braid_group *group = from_work(group, work, period.work);

	spin_lock_bh(&group->lock);
	group->busy = !group->dead &&
		      (group->queued || time_before(jiffies, group->sent_at + BUSY_TIME));
	if (group->busy) {
		braid_listeners_age(group);
		probe(group);
		group->periods += group->periods < 2;
		braid_cast_pump(group);
		queue_delayed_work(system_dfl_wq, &group->period,
				   PERIOD * (1 + group->nr_listeners / LISTENERS_A_PERIOD));
	}
	spin_unlock_bh(&group->lock);
}

void braid_cast_init(struct braid_group *group)
{
	spin_lock_init(&group->lock);
	INIT_LIST_HEAD(&group->listeners);
	INIT_LIST_HEAD(&group->direct);
	__skb_queue_head_init(&group->queue);
	INIT_DELAYED_WORK(&group->period, period);
	group->sent_at = jiffies;
}

/* The group has its routes and listeners. */
void braid_cast_start(struct braid_group *group)
{
	spin_lock_bh(&group->lock);
	group->ready = true;
	if (group->queued)
		keep_busy(group);
	spin_unlock_bh(&group->lock);
}

/* The group is dead. */
void braid_cast_stop(struct braid_group *group)
{
	disable_delayed_work_sync(&group->period);
	braid_listeners_purge(group);
	while (group->queued)
		braid_mail_drop(group->node, dequeue(group));
}

static u32 key_of(const struct in6_addr *gid)
{
	return braid_group_key(gid) | BRAID_KEY_SENDS;
}

/* With bottom halves off. If this is true, the node's @room is woken once it may not be. */
bool braid_cast_must_wait(struct braid_node *node, const struct in6_addr *gid)
{
	struct braid_group *group;
	bool wait;

	guard(rcu)();
	group = braid_group_find(node, key_of(gid));
	if (!group)
		return false;
	spin_lock(&group->lock);
	wait = group->queued >= (atomic_read(&node->multicast.queued) < ALL_CROWDED ? CROWDED : 1);
	group->crowded |= wait;
	spin_unlock(&group->lock);
	return wait;
}

static bool enqueue(struct braid_group *group, struct sk_buff *skb)
{
	bool taken;

	spin_lock(&group->lock);
	taken = !group->dead && group->queued < 2 * CROWDED;
	if (taken) {
		__skb_queue_tail(&group->queue, skb);
		group->queued += skb->truesize;
		atomic_add(skb->truesize, &group->node->multicast.queued);
		keep_busy(group);
		braid_cast_pump(group);
	}
	spin_unlock(&group->lock);
	return taken;
}

/* With bottom halves off. Takes @skb: a linear UD message with room for our header. */
void braid_cast_send(struct braid_node *node, const struct in6_addr *gid, struct sk_buff *skb,
		     u8 lane)
{
	struct braid_group *group;

	guard(rcu)();
	group = braid_group_find(node, key_of(gid)) ?:
		braid_group_get(node, key_of(gid), GFP_ATOMIC | __GFP_NOWARN);
	skb->priority = lane;
	if (!group || !enqueue(group, skb))
		braid_mail_flood(node, skb, lane);
}
