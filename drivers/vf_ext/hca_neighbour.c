// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Remote ports, and the routes that lead to them.
 *
 * One on our own link states its MAC, which is safer than asking: Linux answers
 * ARP for any of its addresses on any interface. The way to others is looked up.
 */
#include <linux/jhash.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "hca.h"

#define MAX_NEIGHBOURS	(4 * BRAID_MAX_PEERS)
#define MAX_BURST	SZ_32K

/* How long one is kept that no route leads to. */
#define LINGER		(2 * HZ)

#define LOOKUP_MS	1000

static bool adjacent(struct braid_hca_binding *binding, const struct in6_addr *gid)
{
	struct net_device *dev;

	if (binding->address.infiniband)
		return ipv6_prefix_equal(gid, &binding->address.gid, 64);
	guard(rcu)();
	dev = rdma_read_gid_attr_ndev_rcu(binding->gid);
	return !IS_ERR(dev) && braid_ip_on_link(dev, gid);
}

bool braid_hca_on_link(struct braid_port *base, const struct braid_rail_address *address)
{
	struct braid_hca_port *port = braid_hca_port(base);

	guard(braid_noio)(&port->mutex);
	return port->binding && !port->binding->dead &&
	       adjacent(port->binding, &braid_hca_address(address)->gid);
}

/* No peer may have us send to many, nor to ourselves past the host's firewall. */
static bool reachable(struct braid_hca_binding *binding, const struct braid_hca_address *to)
{
	const struct braid_hca_address *own = &binding->address;

	if (to->infiniband != own->infiniband || ipv6_addr_any(&to->gid) ||
	    ipv6_addr_v4mapped(&to->gid) != ipv6_addr_v4mapped(&own->gid) ||
	    ipv6_addr_equal(&to->gid, &own->gid) || rdma_is_multicast_addr((void *)&to->gid) ||
	    !to->qpn || be32_to_cpu(to->qpn) >= IB_MULTICAST_QPN || to->mtu < IB_MTU_1024)
		return false;
	if (own->infiniband)
		return to->lid && be16_to_cpu(to->lid) < be16_to_cpu(IB_MULTICAST_LID_BASE);
	return is_valid_ether_addr(to->mac);
}

static void aim(struct braid_hca_neighbour *neighbour, const struct braid_hca_address *to)
{
	struct braid_hca_binding *binding = neighbour->binding;
	struct rdma_ah_attr av;

	braid_hca_aim(binding, to, &av);
	spin_lock_bh(&binding->lock);
	neighbour->av = av;
	spin_unlock_bh(&binding->lock);
	WRITE_ONCE(neighbour->reason,
		   braid_hca_target_aim(binding, &neighbour->target, &av, BRAID_HCA_WAYS) ?
		   BRAID_REASON_DEVICE_ERROR : BRAID_REASON_NONE);
}

static void looked_up(int status, struct sockaddr *source, struct rdma_dev_addr *lookup,
		      void *context)
{
	struct braid_hca_neighbour *neighbour = context;

	neighbour->found = !status;
	llist_add(&neighbour->answer, &neighbour->binding->answers);
	braid_hca_kick(neighbour->binding);
}

static void resolve(struct braid_hca_neighbour *neighbour)
{
	struct braid_hca_binding *binding = neighbour->binding;
	const struct braid_hca_address *to = &neighbour->address;
	union {
		struct sockaddr any;
		struct sockaddr_in6 ip6;
	} source, destination;
	union ib_gid gid;

	if (binding->address.infiniband || adjacent(binding, &to->gid)) {
		if (!neighbour->target.ahs[0])
			aim(neighbour, to);
		return;
	}
	memcpy(&gid, &to->gid, sizeof(gid));
	rdma_gid2ip(&source.any, &binding->gid->gid);
	rdma_gid2ip(&destination.any, &gid);
	neighbour->lookup = (struct rdma_dev_addr) { .net = &init_net, .sgid_attr = binding->gid };
	neighbour->looking = true;
	if (rdma_resolve_ip(&source.any, &destination.any, &neighbour->lookup, LOOKUP_MS,
			    looked_up, true, neighbour))
		looked_up(-ENETUNREACH, NULL, NULL, neighbour);
}

/* Given an interface, the lookup takes anything without a route for on-link. */
static void take_result(struct braid_hca_neighbour *neighbour)
{
	struct braid_hca_binding *binding = neighbour->binding;
	struct braid_hca_address to = neighbour->address;
	enum braid_reason before = neighbour->reason;

	lockdep_assert_held(&binding->port->mutex);

	neighbour->looking = false;
	WRITE_ONCE(neighbour->doubted, false);
	ether_addr_copy(to.mac, neighbour->lookup.dst_dev_addr);
	if (!neighbour->found || neighbour->lookup.network == RDMA_NETWORK_IB) {
		WRITE_ONCE(neighbour->reason, BRAID_REASON_NO_ROUTE);
		braid_hca_target_clear(binding, &neighbour->target);
	} else if (neighbour->target.ahs[0] && ether_addr_equal(to.mac, neighbour->av.roce.dmac)) {
		WRITE_ONCE(neighbour->reason, BRAID_REASON_NONE);
	} else if (braid_hca_target_clear(binding, &neighbour->target)) {
		aim(neighbour, &to);
	}
	if (neighbour->reason != before)
		braid_port_changed(&binding->port->port);
}

/*
 * A lookup's callback may not have returned yet. We wait for it without the mutex,
 * since rdma_cm's callbacks run as the same work, and may come to modify our QPs.
 */
void braid_hca_lookups_finish(struct braid_hca_binding *binding)
{
	struct braid_hca_neighbour *neighbour, *next;

	llist_for_each_entry_safe(neighbour, next, llist_del_all(&binding->answers), answer) {
		rdma_addr_cancel(&neighbour->lookup);
		scoped_guard(braid_noio, &binding->port->mutex)
			take_result(neighbour);
	}
}

struct braid_hca_neighbour *braid_hca_neighbour_find(struct braid_hca_binding *binding,
						     const struct braid_hca_address *address,
						     bool create)
{
	u32 key = jhash(address, sizeof(*address), be16_to_cpu(binding->address.instance));
	struct braid_hca_neighbour *neighbour;

	lockdep_assert_held(&binding->port->mutex);

	hash_for_each_possible(binding->neighbours, neighbour, hash, key) {
		if (!memcmp(&neighbour->address, address, sizeof(*address))) {
			neighbour->used_at = jiffies;
			return neighbour;
		}
	}
	if (!create || !reachable(binding, address) || binding->nr_neighbours == MAX_NEIGHBOURS)
		return NULL;
	neighbour = kzalloc(sizeof(*neighbour), GFP_KERNEL);
	if (!neighbour)
		return NULL;
	kref_init(&neighbour->refs);
	kref_get(&binding->refs);
	neighbour->binding = binding;
	neighbour->address = *address;
	neighbour->used_at = jiffies;
	neighbour->target.qpn = be32_to_cpu(address->qpn);
	neighbour->reason = BRAID_REASON_NO_ROUTE;
	INIT_LIST_HEAD(&neighbour->fetches);
	hash_add(binding->neighbours, &neighbour->hash, key);
	binding->nr_neighbours++;
	resolve(neighbour);
	queue_delayed_work(braid_hca_wq, &binding->work, LINGER);
	return neighbour;
}

static void release(struct kref *refs)
{
	struct braid_hca_neighbour *neighbour = container_of(refs, struct braid_hca_neighbour,
							     refs);

	braid_hca_binding_put(neighbour->binding);
	kfree(neighbour);
}

/* It has no links, handles or lookup any more. */
static void forget(struct braid_hca_neighbour *neighbour)
{
	hash_del(&neighbour->hash);
	neighbour->binding->nr_neighbours--;
	kref_put(&neighbour->refs, release);
}

/* Returns whether it has to come back by itself. */
static bool tend(struct braid_hca_neighbour *neighbour)
{
	if (!neighbour->looking && xchg(&neighbour->doubted, false))
		resolve(neighbour);
	if (kref_read(&neighbour->refs) > 1)
		return false;

	braid_hca_links_close(neighbour);
	if (neighbour->looking || time_before(jiffies, neighbour->used_at + LINGER) ||
	    !braid_hca_links_free(neighbour, false) ||
	    !braid_hca_target_clear(neighbour->binding, &neighbour->target))
		return true;
	forget(neighbour);
	return false;
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
unsigned long braid_hca_neighbours_run(struct braid_hca_binding *binding)
{
	struct braid_hca_neighbour *neighbour;
	struct hlist_node *next;
	unsigned int bucket;
	bool again = false;

	lockdep_assert_held(&binding->port->mutex);

	hash_for_each_safe(binding->neighbours, bucket, next, neighbour, hash)
		again |= tend(neighbour);
	return again ? LINGER : MAX_JIFFY_OFFSET;
}

/* For a dead binding, whose table nothing else touches. Ends every fetch. */
void braid_hca_neighbours_stop(struct braid_hca_binding *binding)
{
	struct braid_hca_neighbour *neighbour;
	unsigned int bucket;

	hash_for_each(binding->neighbours, bucket, neighbour, hash)
		braid_hca_links_close(neighbour);
}

void braid_hca_neighbours_free(struct braid_hca_binding *binding)
{
	struct braid_hca_neighbour *neighbour;
	struct hlist_node *next;
	unsigned int bucket;

	hash_for_each_safe(binding->neighbours, bucket, next, neighbour, hash) {
		braid_hca_links_free(neighbour, true);
		braid_hca_target_clear(binding, &neighbour->target);
		rdma_addr_cancel(&neighbour->lookup);
		forget(neighbour);
	}
}

struct braid_route *braid_hca_route_open(struct braid_port *base,
					 const struct braid_rail_address *to,
					 const struct braid_rail_settings *settings)
{
	struct braid_hca_route *route = kzalloc(sizeof(*route), GFP_KERNEL);
	struct braid_hca_port *port = braid_hca_port(base);
	const struct braid_hca_address *address = braid_hca_address(to);

	if (!route)
		return ERR_PTR(-ENOMEM);
	route->route.port = base;

	guard(braid_noio)(&port->mutex);
	if (!port->binding || port->binding->dead || !reachable(port->binding, address))
		return &route->route;
	route->neighbour = braid_hca_neighbour_find(port->binding, address, true);
	if (!route->neighbour) {
		kfree(route);
		return ERR_PTR(-ENOMEM);
	}
	kref_get(&route->neighbour->refs);
	return &route->route;
}

void braid_hca_route_close(struct braid_route *route)
{
	struct braid_hca_neighbour *neighbour = braid_hca_neighbour_of(route);

	if (neighbour) {
		guard(mutex)(&braid_hca_port(route->port)->mutex);
		if (!neighbour->binding->dead)
			braid_hca_kick(neighbour->binding);
		kref_put(&neighbour->refs, release);
	}
	kfree(container_of(route, struct braid_hca_route, route));
}

void braid_hca_route_query(struct braid_route *route, struct braid_route_state *state)
{
	struct braid_hca_neighbour *neighbour = braid_hca_neighbour_of(route);
	struct braid_hca_binding *binding = neighbour ? neighbour->binding : NULL;

	if (!neighbour)
		state->reason = BRAID_REASON_NO_ROUTE;
	else if (READ_ONCE(binding->dead))
		state->reason = BRAID_REASON_DEVICE_ERROR;
	else
		state->reason = READ_ONCE(neighbour->reason);
	if (state->reason)
		return;
	state->limit = ib_mtu_enum_to_int(min(binding->address.mtu, neighbour->address.mtu));
	state->burst_limit = min(MAX_BURST, binding->packets.nr_slots / 2 * state->limit);
	state->min_loan = BRAID_HCA_MIN_LOAN;
	state->max_loan = BRAID_HCA_MAX_LOAN;
}

/* Routes and gateways change without notice. */
void braid_hca_route_heard(struct braid_route *route, const struct sk_buff *skb)
{
	struct braid_hca_neighbour *neighbour = braid_hca_neighbour_of(route);

	if (!neighbour || skb)
		return;
	spin_lock(&neighbour->binding->lock);
	if (!neighbour->binding->dead && !xchg(&neighbour->doubted, true))
		queue_delayed_work(braid_hca_wq, &neighbour->binding->work, HZ / 2);
	spin_unlock(&neighbour->binding->lock);
}

/* Only a route that has stated a limit gets packets, and that one has a neighbour. */
void braid_hca_route_send(struct braid_route *route, struct sk_buff *skb, u32 segment,
			  u8 vpath)
{
	struct braid_hca_neighbour *neighbour = braid_hca_neighbour_of(route);

	braid_hca_send(neighbour->binding, &neighbour->target, skb, segment, vpath);
}
