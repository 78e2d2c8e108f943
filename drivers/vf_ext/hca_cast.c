// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hca rail's side of multicast.
 *
 * On RoCE a group is an IP group. On InfiniBand a switch has one tree for a group,
 * whoever sends, so each source has a group of its own, which its listeners join.
 * All are also in a shared one, for a source that the subnet has no group left for.
 */
#include <rdma/ib_cache.h>

#include "hca.h"
#include "xy.h"

/* One source's group, as a listener has it. @named is for a round of name(). */
struct source {
	struct list_head link;
	struct braid_hca_group *group;
	u16 lid;
	bool named;
};

/* @own is a source's. @ifindex is the interface that has joined the IP group, or 0. */
struct cast_route {
	struct braid_route route;
	struct braid_hca_binding *binding;
	u32 key;
	bool listens;
	struct braid_hca_group *shared;
	struct braid_hca_group *own;
	struct list_head sources;
	int ifindex;
};

static struct cast_route *cast_of(struct braid_route *route)
{
	return container_of(route, struct cast_route, route);
}

static struct braid_hca_group *join(struct cast_route *cast, u16 lid)
{
	struct braid_xy_group name = { .number = cast->key, .source_lid = lid };
	struct braid_hca_binding *binding = cast->binding;
	struct in6_addr mgid;

	ib_get_cached_pkey(binding->ib, binding->number, binding->pkey_index, &name.pkey);
	if (binding->address.infiniband)
		braid_xy_mgid_make(&name, mgid.s6_addr);
	else
		braid_ip_group(cast->key, ipv6_addr_v4mapped(&binding->address.gid), &mgid);
	return braid_hca_group_join(binding, &mgid, cast->listens);
}

/* Switches learn of a RoCE group by IGMP or MLD, which no adapter speaks. */
static void set_membership(struct cast_route *cast, bool member)
{
	struct net *net = READ_ONCE(braid_hca_port(cast->route.port)->net);
	struct net_device *dev = net ? __dev_get_by_index(net, cast->ifindex) : NULL;

	if (dev)
		braid_ip_membership(dev, &cast->shared->mgid, member);
}

static bool start(struct cast_route *cast)
{
	struct braid_hca_port *port = braid_hca_port(cast->route.port);
	struct braid_hca_binding *binding;
	struct net_device *dev;

	guard(braid_noio)(&port->mutex);
	binding = port->binding;
	cast->binding = binding;
	cast->shared = binding && !binding->dead ? join(cast, BRAID_XY_SHARED) : NULL;
	if (!cast->shared)
		return false;
	kref_get(&binding->refs);
	if (binding->address.infiniband && !cast->listens)
		cast->own = join(cast, be16_to_cpu(binding->address.lid));
	guard(rcu)();
	dev = rdma_read_gid_attr_ndev_rcu(binding->gid);
	cast->ifindex = cast->listens && !IS_ERR(dev) ? dev->ifindex : 0;
	return true;
}

static struct braid_route *open_group(struct braid_port *port, u32 key, bool listen,
				      const struct braid_rail_settings *settings)
{
	struct cast_route *cast = kzalloc(sizeof(*cast), GFP_KERNEL);

	if (!cast)
		return NULL;
	cast->route.port = port;
	cast->key = key;
	cast->listens = listen;
	INIT_LIST_HEAD(&cast->sources);
	if (!start(cast)) {
		kfree(cast);
		return NULL;
	}
	set_membership(cast, true);
	return &cast->route;
}

static void drop_unnamed(struct cast_route *cast)
{
	struct source *source, *next;

	list_for_each_entry_safe(source, next, &cast->sources, link) {
		if (source->named) {
			source->named = false;
			continue;
		}
		braid_hca_group_leave(source->group, true);
		list_del(&source->link);
		kfree(source);
	}
}

static void close_group(struct braid_route *route)
{
	struct cast_route *cast = cast_of(route);

	set_membership(cast, false);
	scoped_guard(mutex, &braid_hca_port(route->port)->mutex) {
		drop_unnamed(cast);
		if (cast->own)
			braid_hca_group_leave(cast->own, false);
		braid_hca_group_leave(cast->shared, cast->listens);
	}
	braid_hca_binding_put(cast->binding);
	kfree(cast);
}

static void add_source(struct cast_route *cast, u16 lid)
{
	struct source *source;

	list_for_each_entry(source, &cast->sources, link) {
		if (source->lid == lid) {
			source->named = true;
			return;
		}
	}
	source = cast->binding->dead ? NULL : kzalloc(sizeof(*source), GFP_KERNEL);
	if (!source)
		return;
	*source = (struct source) { .group = join(cast, lid), .lid = lid, .named = true };
	if (source->group)
		list_add(&source->link, &cast->sources);
	else
		kfree(source);
}

static void name(struct braid_route *route, const struct braid_rail_address *other)
{
	struct cast_route *cast = cast_of(route);

	if (!cast->listens || !cast->binding->address.infiniband)
		return;
	guard(mutex)(&braid_hca_port(route->port)->mutex);
	if (!other)
		drop_unnamed(cast);
	else if (braid_hca_address(other)->infiniband)
		add_source(cast, be16_to_cpu(braid_hca_address(other)->lid));
}

static u32 limit(struct braid_route *route)
{
	struct braid_hca_binding *binding = cast_of(route)->binding;

	/* A subnet's groups may have a smaller MTU than this port, but hardly than this. */
	return READ_ONCE(binding->dead) ? 0 :
	       ib_mtu_enum_to_int(binding->address.infiniband ?
				  min_t(u8, binding->address.mtu, IB_MTU_2048) :
				  binding->address.mtu);
}

static void send(struct braid_route *route, struct sk_buff *skb, u32 segment)
{
	struct cast_route *cast = cast_of(route);
	/* A stale answer loses a packet at most. */
	bool own = cast->own && data_race(cast->own->target.ahs[0]);

	braid_hca_send(cast->binding, &(own ? cast->own : cast->shared)->target, skb, segment, 0);
}

const struct braid_group_ops braid_hca_group_ops = {
	.open = open_group,
	.close = close_group,
	.name = name,
	.limit = limit,
	.send = send,
};
