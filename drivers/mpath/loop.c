// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rail over which a device reaches itself. Users never see it.
 */
#include "node.h"

#define PACKET_SIZE	16384
#define BURST_SIZE	(4 * PACKET_SIZE)

struct braid_loop {
	struct braid_port port;
	struct braid_route route;
	struct sk_buff_head queue;
	struct work_struct work;
};

static struct braid_loop *loop_of(struct braid_port *port)
{
	return container_of(port, struct braid_loop, port);
}

static void receive(struct work_struct *work)
{
	struct braid_loop *loop = container_of(work, struct braid_loop, work);
	unsigned int budget = skb_queue_len_lockless(&loop->queue);
	struct braid_delivery delivery = {};
	struct sk_buff *skb;

	while (budget-- && (skb = skb_dequeue(&loop->queue))) {
		delivery.segment = skb_shinfo(skb)->gso_size;
		braid_port_receive(&loop->port, skb, &delivery);
	}
}

/* The sender holds the lock that the receiver needs. */
static void send(struct braid_route *route, struct sk_buff *skb, u32 segment,
		 u8 vpath)
{
	struct braid_loop *loop = loop_of(route->port);

	skb_shinfo(skb)->gso_size = segment;
	skb_queue_tail(&loop->queue, skb);
	queue_work(system_bh_wq, &loop->work);
}

static struct braid_route *route_open(struct braid_port *port,
				      const struct braid_rail_address *to,
				      const struct braid_rail_settings *settings)
{
	return &loop_of(port)->route;
}

static void route_query(struct braid_route *route, struct braid_route_state *state)
{
	state->limit = PACKET_SIZE;
	state->burst_limit = BURST_SIZE;
}

/* With its one route, the port goes. */
static void route_close(struct braid_route *route)
{
	struct braid_loop *loop = loop_of(route->port);

	disable_work_sync(&loop->work);
	skb_queue_purge(&loop->queue);
	kfree(loop);
}

static const struct braid_rail_ops loop_ops = {
	.name = "loop",
	.route_open = route_open,
	.route_close = route_close,
	.route_query = route_query,
	.send = send,
};

/* It lasts as long as the path of the node's own peer. */
int braid_loop_open(struct braid_node *node)
{
	struct braid_loop *loop = kzalloc(sizeof(*loop), GFP_KERNEL);
	const struct braid_described_rail remote = {};
	int err;

	if (!loop)
		return -ENOMEM;
	braid_port_init(&loop->port, &loop_ops);
	loop->route.port = &loop->port;
	skb_queue_head_init(&loop->queue);
	INIT_WORK(&loop->work, receive);
	node->loop.node = node;
	node->loop.port = &loop->port;
	err = braid_peer_add_path(node->self, &node->loop, &remote);
	if (err)
		kfree(loop);
	return err;
}
