// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Ties an RC QP to the peer that holds its destination address.
 *
 * An endpoint is always with some peer, whose lock guards it. Until its address
 * has a holder that is the node's limbo, where its timer runs all the same. It
 * follows the address for as long as it has exchanged nothing. After that it
 * stays, so that a restarted peer is never taken for its former self.
 */
#include "node.h"

void braid_endpoint_init(struct braid_node *node, struct braid_endpoint *endpoint)
{
	RCU_INIT_POINTER(endpoint->peer, node->limbo);
}

/* Returns the peer, whose lock is now held. */
struct braid_peer *braid_endpoint_lock(struct braid_endpoint *endpoint)
{
	struct braid_peer *peer;

	guard(rcu)();
	for (;;) {
		peer = rcu_dereference(endpoint->peer);
		braid_peer_lock(peer);
		if (peer == rcu_access_pointer(endpoint->peer))
			return peer;
		braid_peer_unlock(peer);
	}
}

/* Releases the lock of @from, which the caller holds. */
static void hand_over(struct braid_endpoint *endpoint, struct braid_peer *from,
		      struct braid_peer *to)
{
	lockdep_assert_held(&from->node->mutex);

	rcu_assign_pointer(endpoint->peer, to);
	braid_peer_run_unlock(from);
}

/* Where it belongs now. Returns NULL without memory. */
static struct braid_peer *destination(struct braid_node *node, struct braid_endpoint *endpoint)
{
	struct braid_peer *peer;

	scoped_guard(rcu)
		peer = braid_claim_holder(node, &endpoint->address);
	return peer ? braid_shard_get(peer, endpoint->key) : node->limbo;
}

/*
 * Takes a disconnected endpoint to its peer. The caller holds the node's mutex,
 * and must attach the flow before releasing it.
 */
int braid_endpoint_connect(struct braid_node *node, struct braid_endpoint *endpoint,
			   const struct in6_addr *address, u32 key)
{
	struct braid_peer *peer;

	endpoint->address = *address;
	endpoint->key = key;
	peer = destination(node, endpoint);
	if (!peer)
		return -ENOMEM;
	if (peer == node->limbo) {
		braid_search_start(node, address, NULL);
		return 0;
	}
	braid_peer_lock(node->limbo);
	hand_over(endpoint, node->limbo, peer);
	return 0;
}

/* The flow, if it is attached, has stopped. */
void braid_endpoint_disconnect(struct braid_node *node,
			       struct braid_endpoint *endpoint)
{
	struct braid_peer *peer;

	guard(braid_noio)(&node->mutex);
	peer = rcu_dereference_protected(endpoint->peer,
					 lockdep_is_held(&node->mutex));
	braid_peer_lock(peer);
	if (endpoint->flow.conn)
		braid_flow_leave(&endpoint->flow);
	hand_over(endpoint, peer, node->limbo);
	if (list_empty(&peer->first->claims) && peer != node->limbo)
		braid_node_kick(node);
}

static void move(struct braid_peer *from)
{
	struct braid_endpoint *endpoint, *next;
	struct braid_node *node = from->node;
	struct braid_peer *to;

	/* The list of flows changes only under both locks. */
	lockdep_assert_held(&node->mutex);

	list_for_each_entry_safe(endpoint, next, &from->conn.flows, flow.link) {
		to = destination(node, endpoint) ?: node->limbo;
		if (to == from)
			continue;
		braid_peer_lock(from);
		if (!braid_flow_movable(&endpoint->flow)) {
			braid_peer_unlock(from);
			continue;
		}
		braid_flow_leave(&endpoint->flow);
		hand_over(endpoint, from, to);
		braid_peer_lock(to);
		braid_flow_join(&to->conn, &endpoint->flow);
		/* Its QP may have failed meanwhile, and found no flow to stop. */
		braid_verbs_kick(&endpoint->flow);
		braid_peer_run_unlock(to);
	}
}

/* Sends the movable endpoints of @peer to whoever holds their address now. */
void braid_endpoints_move(struct braid_peer *peer)
{
	struct braid_peer *shard;

	braid_for_each_shard(peer, shard)
		move(shard);
}
