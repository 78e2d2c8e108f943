// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Looks for the holder of an address: on each rail's link, where the rules say,
 * and by asking configured peers.
 */
#include <net/ipv6.h>

#include "node.h"

#define MAX_SEARCHES	BRAID_MAX_PEERS

/* Any user can send to any address, and must not crowd out QPs that connect. */
#define MAX_CASUAL	(MAX_SEARCHES / 16)

/* The datagrams that wait for one address, and their memory for all. */
#define MAX_WAITING	32
#define MAX_BYTES	(4 << 20)

/* The gap doubles, so a search lasts about 2.5 s. */
#define FIRST_GAP	(HZ / 50)
#define ATTEMPTS	7

/* How many configured peers one attempt asks. */
#define MAX_ASKED	4

/* A sweep for everyone takes about 5 s, and leaves this long before the next. */
#define SWEEP_ROUNDS	(BRAID_MAX_PEERS / BRAID_SWEEP_STEP)
#define SWEEP_GAP	(HZ / 25)
#define SWEEP_REST	(30 * HZ)

/* Made under the search lock, and removed under the node's mutex too. */
struct braid_search {
	struct list_head link;
	struct in6_addr address;
	struct sk_buff_head waiting;
	unsigned long due;
	u8 attempts;
};

static struct braid_search *find(struct braid_node *node,
				 const struct in6_addr *address)
{
	struct braid_search *search;

	lockdep_assert_held(&node->search_lock);

	list_for_each_entry(search, &node->searches, link)
		if (ipv6_addr_equal(&search->address, address))
			return search;
	return NULL;
}

/* Takes @skb, if there is one, and sends it once the holder is found. */
void braid_search_start(struct braid_node *node, const struct in6_addr *address,
			struct sk_buff *skb)
{
	bool casual = skb && braid_cb(skb)->kind != BRAID_MAIL_URGENT;
	struct braid_search *search;

	spin_lock_bh(&node->search_lock);
	search = find(node, address);
	if (!search && node->nr_searches < (casual ? MAX_CASUAL : MAX_SEARCHES)) {
		search = kzalloc(sizeof(*search), GFP_ATOMIC | __GFP_NOWARN);
		if (search) {
			search->address = *address;
			search->due = jiffies;
			__skb_queue_head_init(&search->waiting);
			list_add_tail(&search->link, &node->searches);
			node->nr_searches++;
			braid_node_kick(node);
		}
	}
	if (skb && search && skb_queue_len(&search->waiting) < MAX_WAITING &&
	    node->search_bytes < (casual ? MAX_BYTES : 2 * MAX_BYTES)) {
		node->search_bytes += skb->truesize;
		__skb_queue_tail(&search->waiting, skb);
	} else if (skb) {
		braid_mail_drop(node, skb);
	}
	spin_unlock_bh(&node->search_lock);
}

/* Its datagrams go to the holder, if there is one. */
static void end(struct braid_node *node, struct braid_search *search)
{
	struct braid_peer *peer;
	struct sk_buff *skb;

	lockdep_assert_held(&node->search_lock);

	guard(rcu)();
	peer = braid_claim_holder(node, &search->address);
	while ((skb = __skb_dequeue(&search->waiting))) {
		node->search_bytes -= skb->truesize;
		if (peer)
			braid_mail_post(peer, skb);
		else
			braid_mail_drop(node, skb);
	}
	list_del(&search->link);
	node->nr_searches--;
	kfree(search);
}

void braid_search_found(struct braid_node *node, const struct in6_addr *address)
{
	struct braid_search *search;

	spin_lock_bh(&node->search_lock);
	search = find(node, address);
	if (search)
		end(node, search);
	spin_unlock_bh(&node->search_lock);
}

bool braid_search_under_way(struct braid_node *node, const struct in6_addr *address)
{
	bool found;

	spin_lock_bh(&node->search_lock);
	found = find(node, address);
	spin_unlock_bh(&node->search_lock);
	return found;
}

void braid_search_purge(struct braid_node *node)
{
	struct braid_search *search, *next;

	spin_lock_bh(&node->search_lock);
	list_for_each_entry_safe(search, next, &node->searches, link)
		end(node, search);
	spin_unlock_bh(&node->search_lock);
}

static void ask_peers(struct braid_node *node, const struct in6_addr *wanted)
{
	unsigned int asked = 0;
	struct braid_peer *peer;

	list_for_each_entry_reverse(peer, &node->peers, link)
		if (braid_peer_configured(peer) && asked++ < MAX_ASKED)
			braid_hello_lookup(peer, wanted);
}

static void seek(struct braid_node *node, const struct in6_addr *wanted)
{
	struct braid_rail *rail;

	list_for_each_entry(rail, &node->rail_list, link)
		braid_hello_seek(rail, NULL, wanted);
	if (!wanted || !node->nr_rules)
		return;
	braid_rules_seek(node, wanted);
	ask_peers(node, wanted);
}

/* A group's members may be devices that no link announces, and that nobody has sought. */
void braid_search_everyone(struct braid_node *node)
{
	lockdep_assert_held(&node->mutex);

	if (!node->nr_rules || (node->swept_at && time_in_range(jiffies, node->swept_at,
								node->swept_at + SWEEP_REST)))
		return;
	node->swept_at = jiffies ?: 1;
	node->sweep = SWEEP_ROUNDS;
	braid_node_kick(node);
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
static unsigned long sweep(struct braid_node *node)
{
	u32 round = SWEEP_ROUNDS - node->sweep;
	struct in6_addr everyone;

	if (node->sweep && time_after_eq(jiffies, node->swept_at + (round + 1) * SWEEP_GAP)) {
		ipv6_addr_set(&everyone, htonl(0xff000000), 0, 0, htonl(round * BRAID_SWEEP_STEP));
		braid_rules_sweep(node, round * BRAID_SWEEP_STEP, BRAID_SWEEP_STEP);
		ask_peers(node, &everyone);
		node->sweep--;
	}
	return node->sweep ? SWEEP_GAP : MAX_JIFFY_OFFSET;
}

/* Meets everyone on the link, and whoever else is said to have our address. */
void braid_search_announce(struct braid_node *node)
{
	unsigned int i;

	seek(node, NULL);
	for (i = 0; i < node->description.nr_addresses; i++)
		braid_rules_seek(node, &node->description.addresses[i]);
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
unsigned long braid_search_run(struct braid_node *node)
{
	unsigned long delay = sweep(node), now = jiffies;
	struct braid_search *search, *next;

	lockdep_assert_held(&node->mutex);

	spin_lock_bh(&node->search_lock);
	list_for_each_entry_safe(search, next, &node->searches, link) {
		if (time_after_eq(now, search->due)) {
			if (search->attempts == ATTEMPTS) {
				end(node, search);
				continue;
			}
			search->due = now + (FIRST_GAP << search->attempts++);
			spin_unlock_bh(&node->search_lock);
			seek(node, &search->address);
			spin_lock_bh(&node->search_lock);
		}
		delay = min(delay, search->due - now);
	}
	spin_unlock_bh(&node->search_lock);
	return delay;
}
