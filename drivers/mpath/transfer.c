// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Transfers by reference, between the protocol core and the rail drivers.
 *
 * A transfer holds its pages until its driver reports it done, which may be
 * from any context. The node lists its transfers, so that those of a key or a
 * route that is going away can be called off.
 */
#include "node.h"

/* The caller fills in the extents, and counts each in its lease. */
struct braid_rail_transfer *braid_transfer_alloc(struct braid_path *path, u32 max_extents,
						 bool reserve)
{
	struct braid_rail_transfer *transfer;

	transfer = braid_host_alloc(struct_size(transfer, extents, max_extents),
				    reserve);
	if (!transfer)
		return NULL;
	memset(transfer, 0, sizeof(*transfer));
	transfer->peer = braid_peer_of(path->conn);
	transfer->route = braid_peer_path(path)->route;
	INIT_LIST_HEAD(&transfer->queue_link);
	return transfer;
}

void braid_transfer_free(struct braid_rail_transfer *transfer)
{
	wait_queue_head_t *ended = &transfer->peer->node->transfer_ended;
	unsigned int i;

	for (i = 0; i < transfer->nr_extents; i++)
		atomic_dec_return_release(&transfer->extents[i].lease->transfers);
	braid_host_free(transfer);
	if (wq_has_sleeper(ended))
		wake_up_all(ended);
}

static bool recalled(const struct braid_rail_transfer *transfer)
{
	unsigned int i;

	for (i = 0; i < transfer->nr_extents; i++)
		if (READ_ONCE(transfer->extents[i].lease->recalled))
			return true;
	return false;
}

/* Frees the transfer if it cannot start. */
bool braid_transfer_start(struct braid_rail_transfer *transfer, bool lend)
{
	struct braid_node *node = transfer->peer->node;
	struct braid_route *route = transfer->route;
	const struct braid_rail_ops *ops = route->port->ops;
	int result = -EFAULT;

	lockdep_assert_held(&transfer->peer->lock);

	transfer->is_loan = lend;
	spin_lock(&node->transfer_lock);
	if (!recalled(transfer))
		result = lend ? ops->lend(route, transfer) : ops->fetch(route, transfer);
	if (result >= 0)
		list_add_tail(&transfer->link, &node->transfers);
	spin_unlock(&node->transfer_lock);
	if (result < 0) {
		braid_transfer_free(transfer);
		return false;
	}
	transfer->core.ready = result != BRAID_LOAN_PENDING;
	return true;
}

/* For a rail within one kernel. Returns false unless the two are equally long. */
bool braid_transfer_copy(const struct braid_rail_transfer *fetch,
			 const struct braid_rail_transfer *loan)
{
	struct braid_extent from = loan->extents[0], to;
	void *source, *target;
	unsigned int i;
	u32 length;

	for (i = 0; i < fetch->nr_extents; i++) {
		to = fetch->extents[i];
		if (to.length > from.length)
			return false;
		from.length -= to.length;
		for (; to.length; to.length -= length) {
			length = to.length;
			source = braid_pages_address(from.pages, from.offset, &length);
			target = braid_pages_address(to.pages, to.offset, &length);
			memcpy(target, source, length);
			from.offset += length;
			to.offset += length;
		}
	}
	return !from.length;
}
EXPORT_SYMBOL_GPL(braid_transfer_copy);

/* From any context, at most once, and never after braid_rail_transfer_done(). */
void braid_rail_loan_ready(struct braid_rail_transfer *loan)
{
	struct braid_peer *peer = loan->peer;

	llist_add(&loan->ready_link, &peer->prepared);
	braid_engine_kick(peer);
}
EXPORT_SYMBOL_GPL(braid_rail_loan_ready);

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
	struct llist_node *finished, *prepared;

	lockdep_assert_held(&peer->lock);

	if (llist_empty(&peer->finished) && llist_empty(&peer->prepared))
		return;
	/* In this order, none is freed that is still on the other list. */
	finished = llist_reverse_order(llist_del_all(&peer->finished));
	prepared = llist_del_all(&peer->prepared);
	llist_for_each_entry(transfer, prepared, ready_link)
		braid_loan_ready(&transfer->core);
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
}

void braid_verbs_cancel(struct braid_transfer *core)
{
	struct braid_rail_transfer *transfer =
		container_of(core, struct braid_rail_transfer, core);

	spin_lock(&transfer->peer->node->transfer_lock);
	transfer->route->port->ops->cancel(transfer);
	spin_unlock(&transfer->peer->node->transfer_lock);
}

/*
 * Under the key's lock, for writing. Returns whether the memory is out of every
 * rail's reach. If not, the node's @transfer_ended is woken once it is.
 */
bool braid_lease_recall(struct braid_node *node, struct braid_lease *lease)
{
	struct braid_rail_transfer *transfer;

	WRITE_ONCE(lease->recalled, true);
	if (!atomic_read_acquire(&lease->transfers))
		return true;
	spin_lock(&node->transfer_lock);
	list_for_each_entry(transfer, &node->transfers, link)
		if (recalled(transfer))
			transfer->route->port->ops->cancel(transfer);
	spin_unlock(&node->transfer_lock);
	return false;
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
