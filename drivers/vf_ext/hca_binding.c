// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A binding's life: what a port takes from its lower device, and gives back.
 */
#include <linux/sched/mm.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "hca.h"

#define MIN_MTU		IB_MTU_1024

static void release(struct kref *refs)
{
	kvfree(container_of(refs, struct braid_hca_binding, refs));
	atomic_dec(&braid_objects);
}

void braid_hca_binding_put(struct braid_hca_binding *binding)
{
	kref_put(&binding->refs, release);
}

/* From any context. */
void braid_hca_kick(struct braid_hca_binding *binding)
{
	mod_delayed_work(braid_hca_wq, &binding->work, 0);
}

static void tend(struct work_struct *work)
{
	struct braid_hca_binding *binding = from_work(binding, work, work.work);
	unsigned int flags = memalloc_noio_save();
	unsigned long delay, wanted;

	braid_hca_lookups_finish(binding);
	scoped_guard(braid_noio, &binding->port->mutex) {
		braid_hca_notes_run(binding);
		delay = braid_hca_neighbours_run(binding);
		wanted = braid_hca_groups_run(binding);
	}
	braid_hca_loans_refill(binding);
	memalloc_noio_restore(flags);
	delay = min(delay, wanted);
	if (delay != MAX_JIFFY_OFFSET)
		queue_delayed_work(braid_hca_wq, &binding->work, delay);
}

/* From any context. The reviewer makes a new binding if the device is still there. */
void braid_hca_fail(struct braid_hca_binding *binding)
{
	queue_work(braid_hca_wq, &binding->demise);
}

/* Does nothing the second time. What was never made is NULL or empty. */
static void die(struct work_struct *work)
{
	struct braid_hca_binding *binding = from_work(binding, work, demise);
	unsigned int flags;

	if (binding->dead)
		return;
	/* I/O may be waiting for its loans, and the lower driver allocates even to destroy. */
	flags = memalloc_noio_save();
	/* Whoever finds it under the mutex from now on leaves it alone. */
	scoped_guard(braid_noio, &binding->port->mutex) {
		spin_lock_bh(&binding->lock);
		spin_lock(&binding->packets.lock);
		WRITE_ONCE(binding->dead, true);
		spin_unlock(&binding->packets.lock);
		spin_unlock_bh(&binding->lock);
		/* The reviewer may be waiting for the RTNL, and peers must not. */
		if (binding->port->binding == binding) {
			WRITE_ONCE(binding->port->state.reason, BRAID_REASON_DEVICE_ERROR);
			braid_port_changed(&binding->port->port);
			braid_hca_review();
		}
	}
	disable_delayed_work_sync(&binding->work);

	/* First whatever can touch a user's memory, so that transfers end soon. */
	braid_hca_neighbours_stop(binding);
	braid_hca_loans_close(binding);

	/* Address handles stay until no QP has a request that names them. */
	braid_hca_groups_leave(binding);
	braid_hca_notes_close(binding);
	braid_hca_packets_close(binding);
	braid_hca_groups_free(binding);
	braid_hca_neighbours_free(binding);
	skb_queue_purge(&binding->notes);
	if (binding->pd)
		ib_dealloc_pd(binding->pd);
	rdma_put_gid_attr(binding->gid);
	memalloc_noio_restore(flags);
}

static void destroy(struct braid_hca_binding *binding)
{
	braid_hca_fail(binding);
	flush_work(&binding->demise);
	disable_work_sync(&binding->demise);
	braid_hca_binding_put(binding);
}

/* For the reviewer. The address stays, so that peers can say whose rail is down. */
void braid_hca_unbind(struct braid_hca_port *port, enum braid_reason reason)
{
	struct braid_hca_binding *binding = port->binding;

	scoped_guard(braid_noio, &port->mutex) {
		port->binding = NULL;
		port->state.reason = reason;
		if (reason == BRAID_REASON_ABSENT)
			port->state.device[0] = '\0';
	}
	if (!binding)
		return;
	braid_port_changed(&port->port);
	destroy(binding);
}

bool braid_hca_gid_is_in(const struct ib_gid_attr *gid, const struct net *net)
{
	struct net_device *dev;

	guard(rcu)();
	dev = rdma_read_gid_attr_ndev_rcu(gid);
	return !IS_ERR(dev) && dev_net(dev) == net;
}

/* 0 for a GID that is of no use. IPv4 comes first, and link-local addresses last. */
static unsigned int merit(struct braid_hca_port *port, const struct ib_gid_attr *gid)
{
	const struct in6_addr *ip = (const void *)&gid->gid;

	if (!ipv6_addr_any(&port->settings.gid) && !ipv6_addr_equal(ip, &port->settings.gid))
		return 0;
	if (rdma_protocol_ib(gid->device, gid->port_num))
		return 1;
	if (gid->gid_type != IB_GID_TYPE_ROCE_UDP_ENCAP ||
	    !braid_hca_gid_is_in(gid, READ_ONCE(port->net)))
		return 0;
	return ipv6_addr_v4mapped(ip) ? 3 : rdma_link_local_addr((struct in6_addr *)ip) ? 1 : 2;
}

/* The one in use wins a tie. */
static const struct ib_gid_attr *choose_gid(struct braid_hca_port *port, struct ib_device *ib,
					    int table_size)
{
	const struct ib_gid_attr *gid, *best = NULL;
	unsigned int best_merit = 0, value;
	int i;

	for (i = 0; i < table_size; i++) {
		gid = rdma_get_gid_attr(ib, port->number, i);
		if (IS_ERR(gid))
			continue;
		value = 2 * merit(port, gid);
		value += value && port->binding && port->binding->gid == gid;
		if (value > best_merit) {
			best_merit = value;
			swap(best, gid);
		}
		if (gid)
			rdma_put_gid_attr(gid);
	}
	return best;
}

/* What a binding is made from. It holds @gid. */
struct survey {
	struct ib_port_attr attr;
	const struct ib_gid_attr *gid;
	struct braid_hca_address address;
	u16 pkey_index;
};

static enum braid_reason survey(struct braid_hca_port *port, struct ib_device *ib,
				struct survey *found)
{
	struct braid_hca_address *address = &found->address;

	if (ib_query_port(ib, port->number, &found->attr))
		return BRAID_REASON_DEVICE_ERROR;
	if (found->attr.state != IB_PORT_ACTIVE)
		return BRAID_REASON_NO_CARRIER;
	if (found->attr.active_mtu < MIN_MTU)
		return BRAID_REASON_SMALL_ONLY;
	if (port->settings.pkey &&
	    ib_find_cached_pkey(ib, port->number, port->settings.pkey, &found->pkey_index))
		return BRAID_REASON_NO_PARTITION;
	found->gid = choose_gid(port, ib, found->attr.gid_tbl_len);
	if (!found->gid)
		return BRAID_REASON_NO_ADDRESS;

	address->kind = BRAID_HCA_KIND;
	address->mtu = found->attr.active_mtu;
	address->infiniband = rdma_protocol_ib(ib, port->number);
	memcpy(&address->gid, &found->gid->gid, sizeof(address->gid));
	if (address->infiniband)
		address->lid = cpu_to_be16(found->attr.lid);
	else
		rdma_read_gid_l2_fields(found->gid, NULL, address->mac);
	return BRAID_REASON_NONE;
}

static bool still_fits(const struct braid_hca_binding *binding, const struct survey *found)
{
	return binding->gid == found->gid && binding->pkey_index == found->pkey_index &&
	       !memcmp(&binding->address, &found->address,
		       offsetof(struct braid_hca_address, instance));
}

static int equip(struct braid_hca_binding *binding)
{
	struct ib_pd *pd = ib_alloc_pd(binding->ib, 0);

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	binding->pd = pd;
	return braid_hca_packets_open(binding) ?: braid_hca_loans_open(binding) ?:
	       braid_hca_notes_open(binding);
}

static struct braid_hca_binding *create(struct braid_hca_port *port, struct ib_device *ib,
					const struct survey *found)
{
	struct braid_hca_binding *binding = kvzalloc(sizeof(*binding), GFP_KERNEL);
	int err;

	if (!binding)
		return NULL;
	atomic_inc(&braid_objects);
	kref_init(&binding->refs);
	binding->port = port;
	binding->ib = ib;
	binding->number = port->number;
	binding->gid = found->gid;
	rdma_hold_gid_attr(found->gid);
	binding->pkey_index = found->pkey_index;
	binding->address = found->address;
	binding->address.instance = cpu_to_be16(get_random_u16());
	spin_lock_init(&binding->lock);
	spin_lock_init(&binding->packets.lock);
	INIT_LIST_HEAD(&binding->packets.bursts);
	INIT_LIST_HEAD(&binding->loans.free);
	INIT_LIST_HEAD(&binding->loans.busy);
	INIT_LIST_HEAD(&binding->groups);
	skb_queue_head_init(&binding->notes);
	INIT_DELAYED_WORK(&binding->work, tend);
	INIT_WORK(&binding->demise, die);

	/* Neither may see it half made. A failure meanwhile shows again afterwards. */
	disable_delayed_work(&binding->work);
	disable_work(&binding->demise);
	err = equip(binding);
	enable_work(&binding->demise);
	if (err) {
		ibdev_warn_ratelimited(ib, "port %u cannot serve as a rail: %pe\n", port->number,
				       ERR_PTR(err));
		destroy(binding);
		return NULL;
	}
	enable_and_queue_work(braid_hca_wq, &binding->work.work);
	return binding;
}

static u32 speed_of(const struct ib_port_attr *attr)
{
	static const u32 lane[] = { 2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000, 200000 };
	unsigned int index = fls(attr->active_speed) - 1;
	int width = ib_width_enum_to_int(attr->active_width);

	return index < ARRAY_SIZE(lane) && width > 0 ? lane[index] * width : 0;
}

/* For the reviewer. Gives @port a binding that fits what @ib is now, or none. */
void braid_hca_bind(struct braid_hca_port *port, struct ib_device *ib)
{
	struct braid_hca_binding *binding = port->binding;
	struct survey found = {};
	enum braid_reason reason;

	/* This leaves the next try to the reviewer's timer. */
	if (binding && READ_ONCE(binding->dead)) {
		braid_hca_unbind(port, BRAID_REASON_DEVICE_ERROR);
		return;
	}
	reason = survey(port, ib, &found);
	if (reason) {
		braid_hca_unbind(port, reason);
		return;
	}
	if (!binding || !still_fits(binding, &found)) {
		braid_hca_unbind(port, BRAID_REASON_DEVICE_ERROR);
		binding = create(port, ib, &found);
	}
	rdma_put_gid_attr(found.gid);
	if (!binding)
		return;

	guard(braid_noio)(&port->mutex);
	port->state.generation += binding != port->binding;
	port->binding = binding;
	memcpy(&port->state.address, &binding->address, sizeof(binding->address));
	/* One that died before it was the port's has asked for no review. */
	port->state.reason = binding->dead ? BRAID_REASON_DEVICE_ERROR : BRAID_REASON_NONE;
	port->state.mtu = ib_mtu_enum_to_int(binding->address.mtu);
	port->state.speed = speed_of(&found.attr);
}
