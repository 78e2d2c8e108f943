// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Transfers by reference, between the protocol core and the rail drivers.
 *
 * A transfer holds its pages until its driver reports it done, which may be
 * from any context. The node lists its transfers, so that those of a page list
 * or a route that is going away can be called off.
 */
#include "node.h"

/* The caller fills in the extents, each with a reference to its pages. */
struct braid_rail_transfer *braid_transfer_alloc(u32 max_extents, bool reserve)
{
	struct braid_rail_transfer *transfer;

	transfer = braid_host_alloc(struct_size(transfer, extents, max_extents),
				    reserve);
	if (transfer)
		memset(transfer, 0, sizeof(*transfer));
	return transfer;
}

void braid_transfer_free(struct braid_rail_transfer *transfer)
{
	unsigned int i;

	for (i = 0; i < transfer->nr_extents; i++)
		braid_pages_put(transfer->extents[i].pages);
	braid_host_free(transfer);
}

static bool revoked(const struct braid_rail_transfer *transfer)
{
	unsigned int i;

	for (i = 0; i < transfer->nr_extents; i++)
		if (transfer->extents[i].pages->revoked)
			return true;
	return false;
}

/* Frees the transfer if it cannot start. */
bool braid_transfer_start(struct braid_rail_transfer *transfer,
			  struct braid_path *path, bool lend)
{
	struct braid_route *route = braid_peer_path(path)->route;
	const struct braid_rail_ops *ops = route->port->ops;
	struct braid_peer *peer = braid_peer_of(path->conn);
	int err = -EFAULT;

	lockdep_assert_held(&peer->lock);

	transfer->peer = peer;
	transfer->route = route;
	spin_lock(&peer->node->transfer_lock);
	if (!revoked(transfer))
		err = lend ? ops->lend(route, transfer) : ops->fetch(route, transfer);
	if (!err)
		list_add_tail(&transfer->link, &peer->node->transfers);
	spin_unlock(&peer->node->transfer_lock);
	if (err)
		braid_transfer_free(transfer);
	return !err;
}

/* From any context, once for each transfer. For a loan, @ok means nothing. */
void braid_rail_transfer_done(struct braid_rail_transfer *transfer, bool ok)
{
	struct braid_peer *peer = transfer->peer;

	/* From here on the transfer may be freed, and its peer destroyed. */
	guard(rcu)();
	transfer->ok = ok;
	llist_add(&transfer->done_link, &peer->finished);
	braid_engine_kick(peer);
}
EXPORT_SYMBOL_GPL(braid_rail_transfer_done);

void braid_transfers_collect(struct braid_peer *peer)
{
	struct braid_rail_transfer *transfer, *next;
	struct braid_node *node = peer->node;
	struct llist_node *finished;

	lockdep_assert_held(&peer->lock);

	if (llist_empty(&peer->finished))
		return;
	finished = llist_del_all(&peer->finished);
	llist_for_each_entry_safe(transfer, next, finished, done_link) {
		if (transfer->core.sink && transfer->ok)
			braid_count(node, BRAID_COUNT_RX_FETCHED_BYTES,
				    transfer->core.end - transfer->core.start);
		else if (transfer->core.sink)
			braid_count(node, BRAID_COUNT_RX_FAILED_FETCHES, 1);
		braid_transfer_done(&transfer->core, transfer->ok);
		spin_lock(&node->transfer_lock);
		list_del(&transfer->link);
		spin_unlock(&node->transfer_lock);
		braid_transfer_free(transfer);
	}
	wake_up_all(&node->transfer_ended);
}

void braid_verbs_cancel(struct braid_transfer *core)
{
	struct braid_rail_transfer *transfer =
		container_of(core, struct braid_rail_transfer, core);

	spin_lock(&transfer->peer->node->transfer_lock);
	transfer->route->port->ops->cancel(transfer);
	spin_unlock(&transfer->peer->node->transfer_lock);
}

void braid_transfers_revoke_pages(struct braid_node *node,
				  struct braid_pages *pages)
{
	struct braid_rail_transfer *transfer;

	spin_lock_bh(&node->transfer_lock);
	pages->revoked = true;
	list_for_each_entry(transfer, &node->transfers, link)
		if (revoked(transfer))
			transfer->route->port->ops->cancel(transfer);
	spin_unlock_bh(&node->transfer_lock);
}

static bool cancel_on(struct braid_node *node, struct braid_route *route)
{
	struct braid_rail_transfer *transfer;
	bool any = false;

	spin_lock_bh(&node->transfer_lock);
	list_for_each_entry(transfer, &node->transfers, link) {
		if (transfer->route == route) {
			route->port->ops->cancel(transfer);
			any = true;
		}
	}
	spin_unlock_bh(&node->transfer_lock);
	return any;
}

/* No path uses @route any more. */
void braid_transfers_revoke_route(struct braid_node *node, struct braid_route *route)
{
	wait_event(node->transfer_ended, !cancel_on(node, route));
}
