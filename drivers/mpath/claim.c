// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which peer an address leads to.
 *
 * The first to claim an address holds it. When another claims it too, the
 * holder is challenged. If it stays silent, as the former self of a restarted
 * peer does, it loses all of its addresses. If it answers, that is a conflict:
 * it keeps the address, and the two are introduced so that both can report it.
 */
#include <linux/inet.h>
#include <net/ipv6.h>

#include "node.h"

#define CHALLENGES		5
#define CHALLENGE_INTERVAL	(HZ / 20)

static const struct rhashtable_params claim_params = {
	.head_offset = offsetof(struct braid_claim, hash),
	.key_offset = offsetof(struct braid_claim, address),
	.key_len = sizeof(struct in6_addr),
	.automatic_shrinking = true,
};

int braid_claims_init(struct braid_node *node)
{
	return rhashtable_init(&node->claims, &claim_params);
}

/* Under RCU. With the node's mutex too, the result outlasts the RCU section. */
struct braid_peer *braid_claim_holder(struct braid_node *node,
				      const struct in6_addr *address)
{
	struct braid_claim *claim = rhashtable_lookup(&node->claims, address,
						      claim_params);

	return claim ? claim->peer : NULL;
}

static struct braid_claim *holding_claim(struct braid_node *node,
					 const struct in6_addr *address)
{
	lockdep_assert_held(&node->mutex);

	return rhashtable_lookup_fast(&node->claims, address, claim_params);
}

static struct braid_claim *find(struct braid_peer *peer,
				const struct in6_addr *address)
{
	struct braid_claim *claim;

	list_for_each_entry(claim, &peer->claims, link)
		if (ipv6_addr_equal(&claim->address, address))
			return claim;
	return NULL;
}

void braid_claims_challenge(struct braid_peer *peer)
{
	if (peer->challenges || peer == peer->node->self)
		return;
	peer->challenges = CHALLENGES + 1;
	peer->challenged_at = ktime_get_ns();
	peer->answered = false;
	peer->asked_at = jiffies - CHALLENGE_INTERVAL;
	braid_node_kick(peer->node);
}

static void report(struct braid_claim *claim, struct braid_peer *holder)
{
	struct braid_node *node = holder->node;
	char text[INET6_ADDRSTRLEN];

	if (claim->contested)
		return;
	claim->contested = true;
	braid_count(node, BRAID_COUNT_ADDRESS_CONFLICTS, 1);
	braid_claim_event(claim, BRAID_EVENT_CONFLICT);
	if (ipv6_addr_v4mapped(&claim->address))
		snprintf(text, sizeof(text), "%pI4", &claim->address.s6_addr32[3]);
	else
		snprintf(text, sizeof(text), "%pI6c", &claim->address);
	net_warn_ratelimited("%s: address conflict: both %pM and %pM claim %s\n",
			     node->netdev->name, braid_peer_id(holder),
			     braid_peer_id(claim->peer), text);
	if (holder != node->self)
		braid_hello_introduce(holder, claim->peer);
}

static void let_go(struct braid_claim *claim)
{
	if (claim->holds)
		braid_claim_event(claim, BRAID_EVENT_ADDRESS_LOST);
	rhashtable_remove_fast(&claim->peer->node->claims, &claim->hash,
			       claim_params);
	list_del(&claim->link);
	kfree_rcu(claim, rcu);
}

static struct braid_claim *add(struct braid_peer *peer,
			       const struct in6_addr *address)
{
	struct braid_claim *claim = kzalloc(sizeof(*claim), GFP_KERNEL);

	if (claim) {
		claim->address = *address;
		claim->peer = peer;
		list_add_tail(&claim->link, &peer->claims);
	}
	return claim;
}

static void press(struct braid_claim *claim)
{
	struct braid_node *node = claim->peer->node;
	struct braid_claim *held = holding_claim(node, &claim->address);
	struct braid_peer *rival = held ? held->peer : NULL;

	if (rival && claim->peer == node->self) {
		/* Our own address always leads to us. The other may be long dead. */
		let_go(held);
		add(rival, &claim->address);
		braid_claims_challenge(rival);
	} else if (rival == node->self) {
		report(claim, rival);
		return;
	} else if (rival) {
		if (!claim->contested)
			braid_claims_challenge(rival);
		return;
	}
	claim->contested = false;
	claim->holds = !rhashtable_insert_fast(&node->claims, &claim->hash,
					       claim_params);
	if (!claim->holds)
		return;
	braid_claim_event(claim, BRAID_EVENT_ADDRESS_FOUND);
	braid_search_found(node, &claim->address);
	braid_endpoints_move(node->limbo);
	if (rival)
		braid_endpoints_move(rival);
}

static void pass_on(struct braid_peer *from, const struct in6_addr *address)
{
	struct braid_claim *claim;
	struct braid_peer *peer;

	list_for_each_entry_reverse(peer, &from->node->peers, link) {
		claim = find(peer, address);
		if (!claim)
			continue;
		claim->contested = false;
		press(claim);
		braid_count(from->node, BRAID_COUNT_ADDRESS_TAKEOVERS, claim->holds);
	}
}

static bool lists(const struct braid_description *description,
		  const struct in6_addr *address)
{
	unsigned int i;

	for (i = 0; i < description->nr_addresses; i++)
		if (ipv6_addr_equal(&description->addresses[i], address))
			return true;
	return false;
}

/* Brings the peer's claims in line with its description. */
void braid_claims_update(struct braid_peer *peer)
{
	const struct braid_description *description = &peer->description;
	struct braid_claim *claim, *next;
	struct in6_addr address;
	unsigned int i;
	bool held;

	lockdep_assert_held(&peer->node->mutex);

	list_for_each_entry_safe(claim, next, &peer->claims, link) {
		if (lists(description, &claim->address))
			continue;
		address = claim->address;
		held = claim->holds;
		let_go(claim);
		if (held) {
			pass_on(peer, &address);
			braid_endpoints_move(peer);
		}
	}
	for (i = 0; i < description->nr_addresses; i++) {
		claim = find(peer, &description->addresses[i]) ?:
			add(peer, &description->addresses[i]);
		if (claim && !claim->holds)
			press(claim);
		else if (claim)
			braid_search_found(peer->node, &claim->address);
	}
}

/*
 * Returns whether others claim what @holder holds. With @alive it has just
 * proved to be, so each such claim is a conflict.
 */
static bool rivals(struct braid_peer *holder, bool alive)
{
	struct braid_claim *claim, *held;
	struct braid_peer *peer;
	bool any = false;

	list_for_each_entry(peer, &holder->node->peers, link) {
		list_for_each_entry(claim, &peer->claims, link) {
			held = claim->holds ? NULL :
			       holding_claim(holder->node, &claim->address);
			if (!held || held->peer != holder)
				continue;
			any = true;
			if (alive)
				report(claim, holder);
		}
	}
	return any;
}

bool braid_claims_contested(struct braid_peer *peer)
{
	return rivals(peer, false);
}

/* Checks that both parties to each conflict are still there. */
void braid_claims_review(struct braid_node *node)
{
	struct braid_claim *claim, *held;
	struct braid_peer *peer;

	list_for_each_entry(peer, &node->peers, link) {
		list_for_each_entry(claim, &peer->claims, link) {
			held = claim->contested ?
			       holding_claim(node, &claim->address) : NULL;
			if (held) {
				braid_claims_challenge(peer);
				braid_claims_challenge(held->peer);
			}
		}
	}
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
unsigned long braid_claims_run(struct braid_peer *peer)
{
	unsigned long due = peer->asked_at + CHALLENGE_INTERVAL, now = jiffies;

	if (!peer->challenges)
		return MAX_JIFFY_OFFSET;
	if (peer->answered || braid_peer_heard_at(peer) > peer->challenged_at) {
		peer->challenges = 0;
		rivals(peer, true);
		return MAX_JIFFY_OFFSET;
	}
	if (time_before(now, due))
		return due - now;

	/* Counting tries, not time, keeps a stall of our own from deposing it. */
	if (--peer->challenges) {
		braid_hello_describe(peer, true);
		return CHALLENGE_INTERVAL;
	}
	peer->description.nr_addresses = 0;
	/* If it does come back, its first probe makes us ask again. */
	WRITE_ONCE(peer->known_version, peer->description.version - 1);
	braid_claims_update(peer);
	return MAX_JIFFY_OFFSET;
}
