// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The local rail: how a device reaches itself, and the devices of its domain in
 * this kernel. Each device has one port. A fetch is the only copy of its bytes.
 */
#include <linux/unaligned.h>

#include "../mpath/node.h"
#include "vf_ext.h"

#define LOCAL_KIND	3

#define PACKET_SIZE	SZ_16K
#define BURST_SIZE	SZ_64K
#define WINDOW		SZ_1M
#define MIN_LOAN	SZ_4K
#define MAX_LOAN	SZ_1M

/*
 * @refs: one for its device, and one for each route that leads to it
 * @id: random, since peers anywhere hear of it
 * @node: NULL once that has gone
 * @loans: by the number in their handles; its lock guards their @users too
 */
struct local_port {
	struct braid_port port;
	struct list_head link;
	struct kref refs;
	u64 id;
	struct braid_node *node;
	struct sk_buff_head queue;
	struct work_struct work;
	struct xarray loans;
	u32 next_loan;
};

struct local_route {
	struct braid_route route;
	struct local_port *to;
};

/* @users are the fetches that read it, and the lender until it cancels. */
struct local_loan {
	struct braid_rail_transfer *transfer;
	u32 number;
	u32 users;
};

struct local_fetch {
	struct work_struct work;
	struct braid_rail_transfer *transfer;
};

struct local_cb {
	u64 greeter;
	u32 segment;
};

/* Guards the list, and each port's @node. It nests inside a node's mutex. */
static DEFINE_MUTEX(ports_mutex);
static LIST_HEAD(ports);

static struct local_port *port_of(struct braid_port *port)
{
	return container_of(port, struct local_port, port);
}

static struct local_port *far_end(struct braid_route *route)
{
	return container_of(route, struct local_route, route)->to;
}

static struct local_cb *local_cb(struct sk_buff *skb)
{
	return (struct local_cb *)skb->cb;
}

static struct braid_rail_address address_of(u64 id)
{
	struct braid_rail_address address = { .kind = LOCAL_KIND };

	put_unaligned_be64(id, address.opaque);
	return address;
}

static bool meets(const struct local_port *port, const struct local_port *other)
{
	lockdep_assert_held(&ports_mutex);

	return port->node && braid_nodes_share_memory(port->node, other->node);
}

static struct local_port *find(struct local_port *port, const struct braid_rail_address *address)
{
	struct local_port *other;

	list_for_each_entry(other, &ports, link)
		if (other->id == get_unaligned_be64(address->opaque) && meets(port, other))
			return other;
	return NULL;
}

static void receive(struct work_struct *work)
{
	struct local_port *port = from_work(port, work, work);
	unsigned int budget = skb_queue_len_lockless(&port->queue);
	struct sk_buff *skb;

	/* Any that come meanwhile queue the work again. */
	while (budget-- && (skb = skb_dequeue(&port->queue))) {
		struct braid_rail_address from = address_of(local_cb(skb)->greeter);
		struct braid_delivery delivery = {
			.segment = local_cb(skb)->segment,
			.greeter = local_cb(skb)->greeter ? &from : NULL,
		};

		braid_port_receive(&port->port, skb, &delivery);
	}
}

/* The sender holds the lock that the receiver may need. */
static void deliver(struct local_port *to, struct sk_buff *skb, u64 greeter, u32 segment)
{
	if (!skb || !data_race(to->node)) { /* What slips by goes with the port. */
		kfree_skb(skb);
		return;
	}
	*local_cb(skb) = (struct local_cb) { greeter, segment };
	skb_queue_tail(&to->queue, skb);
	queue_work(system_bh_wq, &to->work);
}

static void send(struct braid_route *route, struct sk_buff *skb, u32 segment, u8 vpath)
{
	deliver(far_end(route), skb, 0, segment);
}

static void greet(struct braid_port *base, const struct braid_rail_address *to,
		  const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	struct local_port *port = port_of(base), *other;

	guard(mutex)(&ports_mutex);
	list_for_each_entry(other, &ports, link)
		if (other != port && meets(port, other) &&
		    (!to || other->id == get_unaligned_be64(to->opaque)))
			deliver(other, skb_clone(skb, GFP_KERNEL), port->id, skb->len);
	consume_skb(skb);
}

static bool on_link(struct braid_port *port, const struct braid_rail_address *address)
{
	guard(mutex)(&ports_mutex);
	return find(port_of(port), address);
}

static void query(struct braid_port *port, struct braid_port_state *state)
{
	*state = (struct braid_port_state) {
		.address = address_of(port_of(port)->id),
		.mtu = PACKET_SIZE,
		.speed = BRAID_MEMORY_SPEED,
	};
}

static void format(const struct braid_rail_address *address,
		   const struct braid_rail_address *local, char text[BRAID_ADDRESS_TEXT])
{
	strscpy(text, "this kernel", BRAID_ADDRESS_TEXT);
}

static void release(struct kref *refs)
{
	struct local_port *port = container_of(refs, struct local_port, refs);

	skb_queue_purge(&port->queue);
	xa_destroy(&port->loans);
	kfree(port);
	atomic_dec(&braid_objects);
}

static struct braid_route *route_open(struct braid_port *port, const struct braid_rail_address *to,
				      const struct braid_rail_settings *settings)
{
	struct local_route *route;
	struct local_port *other;

	guard(mutex)(&ports_mutex);
	other = find(port_of(port), to);
	if (!other)
		return ERR_PTR(-EHOSTUNREACH);
	route = kzalloc(sizeof(*route), GFP_KERNEL);
	if (!route)
		return ERR_PTR(-ENOMEM);
	route->route.port = port;
	route->to = other;
	kref_get(&other->refs);
	return &route->route;
}

static void route_close(struct braid_route *route)
{
	kref_put(&far_end(route)->refs, release);
	kfree(container_of(route, struct local_route, route));
}

static void route_query(struct braid_route *route, struct braid_route_state *state)
{
	state->limit = PACKET_SIZE;
	state->burst_limit = BURST_SIZE;
	state->window = WINDOW;
	state->min_loan = MIN_LOAN;
	state->max_loan = MAX_LOAN;
}

static int lend(struct braid_route *route, struct braid_rail_transfer *transfer)
{
	struct local_loan *loan = kmalloc(sizeof(*loan), GFP_ATOMIC | __GFP_NOWARN);
	struct local_port *port = port_of(route->port);

	if (!loan)
		return -ENOMEM;
	loan->transfer = transfer;
	loan->users = 1;
	transfer->private = loan;
	/* Numbers go round, so that a late reference finds no new loan. */
	if (xa_alloc_cyclic_bh(&port->loans, &loan->number, loan, xa_limit_31b, &port->next_loan,
			       GFP_ATOMIC | __GFP_NOWARN) < 0) {
		kfree(loan);
		return -ENOMEM;
	}
	put_unaligned_be32(loan->number, transfer->core.handle.bytes);
	return 0;
}

static void put_loan(struct local_port *lender, struct local_loan *loan)
{
	lockdep_assert_held(&lender->loans.xa_lock);

	if (--loan->users)
		return;
	braid_rail_transfer_done(loan->transfer, true);
	kfree(loan);
}

/* A fetch soon ends by itself. */
static void cancel(struct braid_rail_transfer *transfer)
{
	struct local_port *port = port_of(transfer->route->port);
	struct local_loan *loan = transfer->private;

	if (!loan)
		return;
	transfer->private = NULL;
	xa_lock(&port->loans);
	__xa_erase(&port->loans, loan->number);
	put_loan(port, loan);
	xa_unlock(&port->loans);
}

static void run_fetch(struct work_struct *work)
{
	struct local_fetch *fetch = from_work(fetch, work, work);
	struct braid_rail_transfer *transfer = fetch->transfer;
	struct local_port *lender = far_end(transfer->route);
	struct local_loan *loan;
	bool ok = false;

	xa_lock(&lender->loans);
	loan = xa_load(&lender->loans, get_unaligned_be32(transfer->core.handle.bytes));
	if (loan && &far_end(loan->transfer->route)->port == transfer->route->port)
		loan->users++;
	else
		loan = NULL;
	xa_unlock(&lender->loans);

	if (loan) {
		ok = braid_transfer_copy(transfer, loan->transfer);
		xa_lock(&lender->loans);
		put_loan(lender, loan);
		xa_unlock(&lender->loans);
	}
	braid_rail_transfer_done(transfer, ok);
	kfree(fetch);
}

/* The copy is made without the peer's lock, so that QPs make theirs side by side. */
static int fetch(struct braid_route *route, struct braid_rail_transfer *transfer)
{
	struct local_fetch *fetch = kmalloc(sizeof(*fetch), GFP_ATOMIC | __GFP_NOWARN);

	if (!fetch)
		return -ENOMEM;
	fetch->transfer = transfer;
	INIT_WORK(&fetch->work, run_fetch);
	queue_work(system_bh_wq, &fetch->work);
	return 0;
}

static const struct braid_rail_ops local_ops = {
	.name = "local",
	.kind = LOCAL_KIND,
	.tier = BRAID_TIER_KERNEL,
	.query = query,
	.format = format,
	.greet = greet,
	.on_link = on_link,
	.route_open = route_open,
	.route_close = route_close,
	.route_query = route_query,
	.send = send,
	.lend = lend,
	.fetch = fetch,
	.cancel = cancel,
};

/* For a shard of the peer that stands for the device itself. */
int braid_local_add_path(struct braid_peer *shard)
{
	struct braid_rail *loop = &shard->node->loop;
	const struct braid_described_rail self = { address_of(port_of(loop->port)->id) };

	return braid_peer_add_path(shard, loop, &self);
}

/* Gives @node its port, and its own peer a path through that. */
int braid_local_open(struct braid_node *node)
{
	struct local_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	int err;

	if (!port)
		return -ENOMEM;
	atomic_inc(&braid_objects);
	braid_port_init(&port->port, &local_ops);
	kref_init(&port->refs);
	port->id = get_random_u64() | 1;
	port->node = node;
	skb_queue_head_init(&port->queue);
	INIT_WORK(&port->work, receive);
	xa_init_flags(&port->loans, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH);
	scoped_guard(mutex, &ports_mutex)
		list_add(&port->link, &ports);

	node->loop.node = node;
	node->loop.port = &port->port;
	err = braid_local_add_path(node->self);
	if (err)
		braid_local_close(node);
	return err;
}

/* @node has no path left. */
void braid_local_close(struct braid_node *node)
{
	struct local_port *port = port_of(node->loop.port);

	scoped_guard(mutex, &ports_mutex) {
		list_del(&port->link);
		WRITE_ONCE(port->node, NULL);
	}
	disable_work_sync(&port->work);
	kref_put(&port->refs, release);
}
