// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The short cut between two QPs of this kernel: the poster executes its own request
 * at the far QP, with one copy and no packet. mpath/core/shortcut.c says when.
 */
#include "qp.h"

/* The far device's peer for ours, if the two may touch each other's memory. */
static struct braid_peer *twin_of(struct braid_peer *peer)
{
	struct braid_peer *twin;

	if (peer->first == peer->node->self)
		return peer;
	/* A stale answer costs time at most: the core looks again under the lock. */
	if (data_race(peer->conn.tier) != BRAID_TIER_KERNEL)
		return NULL;
	twin = braid_peer_find(peer->conn.header.token);
	return twin && twin != peer && twin->conn.header.token == peer->token &&
	       braid_nodes_share_memory(peer->node, twin->node) ? twin : NULL;
}

/* This is the only place where two peers are locked at once. */
static void lock_both(struct braid_peer *one, struct braid_peer *other)
{
	u64 now;

	spin_lock_bh(&min(one, other)->lock);
	if (one != other) {
		spin_lock_nested(&max(one, other)->lock, SINGLE_DEPTH_NESTING);
		__release(&other->lock);
	}
	__release(&one->lock);
	now = ktime_get_ns();
	braid_conn_set_time(&one->conn, now);
	braid_conn_set_time(&other->conn, now);
}

/* Returns whether it has dealt with all that was posted. Interrupts must be on. */
bool braid_direct_run(struct braid_qp *qp)
{
	struct braid_flow *flow = &qp->endpoint.flow, *far = NULL;
	struct braid_peer *peer, *twin;
	enum braid_shortcut result;

	guard(rcu)();
	peer = rcu_dereference(qp->endpoint.peer);
	twin = twin_of(peer);
	if (!twin)
		return false;

	lock_both(peer, twin);
	if (peer == rcu_access_pointer(qp->endpoint.peer) && flow->conn && qp->state == IB_QPS_RTS)
		far = braid_verbs_find(&twin->conn, flow->remote_qpn);
	result = far ? braid_flow_shortcut(flow, far) : BRAID_SHORTCUT_CLOSED;
	if (result == BRAID_SHORTCUT_TIRED)
		braid_qp_kick(qp);
	if (twin != peer) {
		__acquire(&twin->lock);
		spin_unlock(&twin->lock);
	}
	__acquire(&peer->lock);
	spin_unlock_bh(&peer->lock);
	return result != BRAID_SHORTCUT_CLOSED;
}
