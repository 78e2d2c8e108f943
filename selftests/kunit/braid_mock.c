// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A rail for tests, which joins the devices of one kernel that name the same
 * "mock..." link. It takes every liberty that the interface allows a rail that
 * lends: it cuts loans short, places them late and out of order, and lets a
 * cancelled fetch land before it reports it done. What is sent to a group goes to
 * the whole link, twice.
 */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/unaligned.h>
#include <linux/workqueue.h>

#include "../../drivers/mpath/rail.h"

#define MOCK_KIND	255
#define PACKET_SIZE	SZ_4K
#define BURST_SIZE	SZ_32K
#define MIN_LOAN	SZ_8K
#define MAX_LOAN	SZ_128K
#define MAX_DELAY_US	3000

static unsigned int fail_every;
module_param(fail_every, uint, 0644);
MODULE_PARM_DESC(fail_every, "Fail every Nth fetch (0: none)");

struct mock_port {
	struct braid_port port;
	struct list_head link;
	struct sk_buff_head queue;
	struct work_struct work;
	u64 id;
	char name[];
};

struct mock_route {
	struct braid_route route;
	u64 to;
};

struct mock_loan {
	struct list_head link;
	struct braid_rail_transfer *transfer;
	u64 id;
	u64 borrower;
};

struct mock_fetch {
	struct work_struct work;
	struct braid_rail_transfer *transfer;
	u64 lender;
};

struct mock_cb {
	u64 from;
	u32 segment;
	bool greeting;
};

/*
 * Guards what follows it, and is held while a loan is read, so that cancelling
 * one fences its readers. It nests inside the transport's peer and transfer
 * locks.
 */
static DEFINE_SPINLOCK(mock_lock);
static LIST_HEAD(ports);
static LIST_HEAD(loans);
static u64 last_id;
static unsigned int nr_fetches;

static struct workqueue_struct *fetchers;
static struct braid_rail_ops mock_ops;

static struct mock_port *port_of(struct braid_port *port)
{
	return container_of(port, struct mock_port, port);
}

static u64 far_end(struct braid_route *route)
{
	return container_of(route, struct mock_route, route)->to;
}

static struct mock_cb *mock_cb(struct sk_buff *skb)
{
	return (struct mock_cb *)skb->cb;
}

static u64 id_of(const struct braid_rail_address *address)
{
	return get_unaligned_be64(address->opaque);
}

static struct braid_rail_address address_of(u64 id)
{
	struct braid_rail_address address = { .kind = MOCK_KIND };

	put_unaligned_be64(id, address.opaque);
	return address;
}

static bool linked(const struct mock_port *port, const struct mock_port *other)
{
	return other != port && !strcmp(other->name, port->name);
}

static struct mock_port *neighbour(struct mock_port *port, u64 id)
{
	struct mock_port *other;

	lockdep_assert_held(&mock_lock);

	list_for_each_entry(other, &ports, link)
		if (other->id == id && linked(port, other))
			return other;
	return NULL;
}

static void receive(struct work_struct *work)
{
	struct mock_port *port = container_of(work, struct mock_port, work);
	unsigned int budget = skb_queue_len_lockless(&port->queue);
	struct sk_buff *skb;

	/* Any that come meanwhile queue the work again. */
	while (budget-- && (skb = skb_dequeue(&port->queue))) {
		struct braid_rail_address from = address_of(mock_cb(skb)->from);
		struct braid_delivery delivery = {
			.segment = mock_cb(skb)->segment,
			.greeter = mock_cb(skb)->greeting ? &from : NULL,
		};

		braid_port_receive(&port->port, skb, &delivery);
	}
}

/* The lock keeps @to from closing. */
static void deliver(struct mock_port *to, struct sk_buff *skb)
{
	lockdep_assert_held(&mock_lock);

	if (!to || !skb) {
		kfree_skb(skb);
		return;
	}
	skb_queue_tail(&to->queue, skb);
	queue_work(system_bh_wq, &to->work);
}

static struct braid_port *mock_open(struct net *net, const char *name,
				    const struct braid_rail_settings *settings,
				    struct netlink_ext_ack *extack)
{
	size_t size = strlen(name) + 1;
	struct mock_port *port;

	if (!str_has_prefix(name, "mock"))
		return ERR_PTR(-ENODEV);
	port = kzalloc(struct_size(port, name, size), GFP_KERNEL);
	if (!port)
		return ERR_PTR(-ENOMEM);
	braid_port_init(&port->port, &mock_ops);
	skb_queue_head_init(&port->queue);
	INIT_WORK(&port->work, receive);
	memcpy(port->name, name, size);

	spin_lock_bh(&mock_lock);
	port->id = ++last_id;
	list_add_tail(&port->link, &ports);
	spin_unlock_bh(&mock_lock);
	return &port->port;
}

static void mock_close(struct braid_port *base)
{
	struct mock_port *port = port_of(base);

	spin_lock_bh(&mock_lock);
	list_del(&port->link);
	spin_unlock_bh(&mock_lock);
	cancel_work_sync(&port->work);
	skb_queue_purge(&port->queue);
	kfree(port);
}

static void mock_query(struct braid_port *port, struct braid_port_state *state)
{
	*state = (struct braid_port_state) {
		.address = address_of(port_of(port)->id),
		.mtu = PACKET_SIZE,
	};
}

static void mock_format(const struct braid_rail_address *address,
			const struct braid_rail_address *local,
			char text[BRAID_ADDRESS_TEXT])
{
	snprintf(text, BRAID_ADDRESS_TEXT, "mock:%llu", id_of(address));
}

/* To one neighbour, or with NULL to all. */
static void copy_to(struct mock_port *port, const struct braid_rail_address *to,
		    struct sk_buff *skb)
{
	struct mock_port *other;

	spin_lock_bh(&mock_lock);
	list_for_each_entry(other, &ports, link)
		if (linked(port, other) && (!to || other->id == id_of(to)))
			deliver(other, skb_clone(skb, GFP_ATOMIC));
	spin_unlock_bh(&mock_lock);
}

static void mock_greet(struct braid_port *port, const struct braid_rail_address *to,
		       const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	*mock_cb(skb) = (struct mock_cb) { port_of(port)->id, skb->len, true };
	copy_to(port_of(port), to, skb);
	consume_skb(skb);
}

static bool mock_on_link(struct braid_port *port,
			 const struct braid_rail_address *address)
{
	bool found;

	spin_lock_bh(&mock_lock);
	found = neighbour(port_of(port), id_of(address));
	spin_unlock_bh(&mock_lock);
	return found;
}

static struct braid_route *mock_route_open(struct braid_port *port,
					   const struct braid_rail_address *to,
					   const struct braid_rail_settings *settings)
{
	struct mock_route *route = kzalloc(sizeof(*route), GFP_KERNEL);

	if (!route)
		return ERR_PTR(-ENOMEM);
	route->route.port = port;
	route->to = id_of(to);
	return &route->route;
}

static void mock_route_close(struct braid_route *route)
{
	kfree(container_of(route, struct mock_route, route));
}

static void mock_route_query(struct braid_route *route,
			     struct braid_route_state *state)
{
	state->limit = PACKET_SIZE;
	state->burst_limit = BURST_SIZE;
	state->min_loan = MIN_LOAN;
	state->max_loan = MAX_LOAN;
}

static void mock_send(struct braid_route *route, struct sk_buff *skb, u32 segment,
		      u8 vpath)
{
	struct mock_port *port = port_of(route->port);

	*mock_cb(skb) = (struct mock_cb) { port->id, segment, false };

	spin_lock_bh(&mock_lock);
	deliver(neighbour(port, far_end(route)), skb);
	spin_unlock_bh(&mock_lock);
}

static struct braid_route *mock_group_open(struct braid_port *port, u32 key, bool listen,
					   const struct braid_rail_settings *settings)
{
	const struct braid_rail_address nobody = {};
	struct braid_route *route = mock_route_open(port, &nobody, settings);

	return IS_ERR(route) ? NULL : route;
}

static u32 mock_group_limit(struct braid_route *route)
{
	return PACKET_SIZE;
}

static void mock_group_send(struct braid_route *route, struct sk_buff *skb, u32 segment)
{
	struct mock_port *port = port_of(route->port);

	*mock_cb(skb) = (struct mock_cb) { port->id, segment, false };
	copy_to(port, NULL, skb);
	copy_to(port, NULL, skb);
	consume_skb(skb);
}

static const struct braid_group_ops mock_group_ops = {
	.open = mock_group_open,
	.close = mock_route_close,
	.limit = mock_group_limit,
	.send = mock_group_send,
};

static int mock_lend(struct braid_route *route, struct braid_rail_transfer *transfer)
{
	struct braid_extent *extent = transfer->extents;
	struct mock_loan *loan;

	loan = kzalloc(sizeof(*loan), GFP_ATOMIC | __GFP_NOWARN);
	if (!loan)
		return -ENOMEM;
	loan->transfer = transfer;
	loan->borrower = far_end(route);
	/* Only the pieces of one message can overtake each other. */
	extent->length = min(extent->length, get_random_u32_inclusive(1, MAX_LOAN));

	spin_lock_bh(&mock_lock);
	loan->id = ++last_id;
	put_unaligned_be64(loan->id, transfer->core.handle.bytes);
	transfer->private = loan;
	list_add_tail(&loan->link, &loans);
	spin_unlock_bh(&mock_lock);
	braid_rail_loan_ready(transfer);
	return BRAID_LOAN_PENDING;
}

static bool place(const struct mock_fetch *fetch)
{
	u64 id = get_unaligned_be64(fetch->transfer->core.handle.bytes);
	unsigned int every = READ_ONCE(fail_every);
	struct mock_loan *loan;

	lockdep_assert_held(&mock_lock);

	if (every && ++nr_fetches % every == 0)
		return false;
	list_for_each_entry(loan, &loans, link)
		if (loan->id == id)
			return loan->borrower == port_of(fetch->transfer->route->port)->id &&
			       fetch->lender == port_of(loan->transfer->route->port)->id &&
			       braid_transfer_copy(fetch->transfer, loan->transfer);
	return false;
}

static void run_fetch(struct work_struct *work)
{
	struct mock_fetch *fetch = container_of(work, struct mock_fetch, work);
	bool ok;

	fsleep(get_random_u32_below(MAX_DELAY_US));
	spin_lock_bh(&mock_lock);
	ok = place(fetch);
	spin_unlock_bh(&mock_lock);
	braid_rail_transfer_done(fetch->transfer, ok);
	kfree(fetch);
}

static int mock_fetch(struct braid_route *route, struct braid_rail_transfer *transfer)
{
	struct mock_fetch *fetch;

	fetch = kzalloc(sizeof(*fetch), GFP_ATOMIC | __GFP_NOWARN);
	if (!fetch)
		return -ENOMEM;
	fetch->transfer = transfer;
	fetch->lender = far_end(route);
	INIT_WORK(&fetch->work, run_fetch);
	queue_work(fetchers, &fetch->work);
	return 0;
}

/* A fetch cannot be stopped, like a DMA under way, but soon ends by itself. */
static void mock_cancel(struct braid_rail_transfer *transfer)
{
	struct mock_loan *loan;

	spin_lock_bh(&mock_lock);
	loan = transfer->private;
	if (loan) {
		transfer->private = NULL;
		list_del(&loan->link);
		kfree(loan);
		braid_rail_transfer_done(transfer, true);
	}
	spin_unlock_bh(&mock_lock);
}

static struct braid_rail_ops mock_ops = {
	.owner = THIS_MODULE,
	.name = "mock",
	.kind = MOCK_KIND,
	.tier = BRAID_TIER_NETWORK,
	.groups = &mock_group_ops,
	.open = mock_open,
	.close = mock_close,
	.query = mock_query,
	.format = mock_format,
	.greet = mock_greet,
	.on_link = mock_on_link,
	.route_open = mock_route_open,
	.route_close = mock_route_close,
	.route_query = mock_route_query,
	.send = mock_send,
	.lend = mock_lend,
	.fetch = mock_fetch,
	.cancel = mock_cancel,
};

static int __init mock_init(void)
{
	/* Unbound, so that fetches sleep side by side. */
	fetchers = alloc_workqueue("braid_mock", WQ_UNBOUND, 0);
	if (!fetchers)
		return -ENOMEM;
	braid_rail_register(&mock_ops);
	return 0;
}

static void __exit mock_exit(void)
{
	braid_rail_unregister(&mock_ops);
	destroy_workqueue(fetchers);
	WARN_ON(!list_empty(&ports) || !list_empty(&loans));
}

module_init(mock_init);
module_exit(mock_exit);
MODULE_DESCRIPTION("A Braid rail for tests, which places data late and out of order");
MODULE_LICENSE("Dual BSD/GPL");
