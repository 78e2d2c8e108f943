// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tells tracers, and listeners to the netlink group, what has changed.
 */
#include <net/genetlink.h>

#include "device.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define EVENT_SIZE	512

static int put_event(struct sk_buff *skb, const struct braid_change *event)
{
	struct nlattr *nest = NULL;

	if (!nla_put_string(skb, BRAID_A_NAME, event->node->netdev->name))
		nest = nla_nest_start(skb, BRAID_A_EVENT);
	if (!nest || nla_put_uint(skb, BRAID_A_EVENT_TYPE, event->type) ||
	    nla_put_uint(skb, BRAID_A_EVENT_REASON, event->reason) ||
	    (event->peer && nla_put(skb, BRAID_A_EVENT_PEER, BRAID_ID_SIZE, event->peer)) ||
	    (event->rail && nla_put_string(skb, BRAID_A_EVENT_RAIL, event->rail)) ||
	    (event->remote && nla_put_string(skb, BRAID_A_EVENT_REMOTE, event->remote)) ||
	    (event->address && nla_put_in6_addr(skb, BRAID_A_EVENT_ADDRESS, event->address)))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static void notify(const struct braid_change *event, struct net *net)
{
	struct sk_buff *skb;
	void *header;

	if (!genl_has_listeners(&braid_family, net, 0))
		return;
	skb = genlmsg_new(EVENT_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	header = skb ? genlmsg_put(skb, 0, 0, &braid_family, 0, BRAID_CMD_EVENT) : NULL;
	if (!header || put_event(skb, event)) {
		nlmsg_free(skb);
		genl_set_err(&braid_family, net, 0, 0, -ENOBUFS);
		return;
	}
	genlmsg_end(skb, header);
	genlmsg_multicast_netns(&braid_family, net, skb, 0, 0, GFP_ATOMIC);
}

/* Interrupts must be on. As in a dump, the first namespace hears of every device. */
void braid_event(const struct braid_change *event)
{
	struct net_device *netdev = event->node->netdev;
	struct net *net = NULL;

	trace_braid_change(event);
	notify(event, &init_net);
	/*
	 * One that is being dismantled may have lost its netlink socket, and does not wait
	 * for a netdev that has left it.
	 */
	scoped_guard(rcu)
		if (READ_ONCE(netdev->reg_state) == NETREG_REGISTERED)
			net = maybe_get_net(dev_net(netdev));
	if (!net)
		return;
	if (!net_eq(net, &init_net))
		notify(event, net);
	put_net(net);
}

void braid_rail_event(struct braid_rail *rail, enum braid_event type)
{
	const struct braid_change change = { rail->node, type, .rail = rail->name,
					     .reason = rail->state.reason };

	lockdep_assert_held(&rail->node->mutex);
	braid_event(&change);
}

void braid_claim_event(struct braid_claim *claim, enum braid_event type)
{
	struct braid_peer *peer = claim->peer;
	const struct braid_change change = { peer->node, type, braid_peer_id(peer),
					     .address = &claim->address };

	if (peer != peer->node->self)
		braid_event(&change);
}

void braid_host_health_changed(struct braid_path *core)
{
	static const u8 types[] = {
		[BRAID_DOWN] = BRAID_EVENT_PATH_DOWN,
		[BRAID_STALE] = BRAID_EVENT_PATH_STALE,
		[BRAID_UP] = BRAID_EVENT_PATH_UP,
	};
	struct braid_peer_path *path = braid_peer_path(core);
	struct braid_peer *peer = braid_peer_of(core->conn);
	char remote[BRAID_ADDRESS_TEXT];
	const struct braid_change change = { peer->node, types[core->health], braid_peer_id(peer),
					     path->rail->name, remote,
					     .reason = braid_peer_path_reason(path) };

	/* As in a dump, one shard speaks for all. */
	if (peer->first == peer->node->self || peer != braid_shard_busiest(peer->first))
		return;
	path->route->port->ops->format(&path->remote, &path->remote, remote);
	braid_event(&change);
}
