// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The lower device's multicast groups. On InfiniBand the subnet's administrator
 * has to grant each, and may take it back; on RoCE a group simply is.
 */
#include <net/ip.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "hca.h"

#define RETRY_DELAY	HZ

#define FULL_MEMBER	1

/* These are enough to create the group, if we are its first member. */
#define JOIN_FIELDS	(IB_SA_MCMEMBER_REC_MGID | IB_SA_MCMEMBER_REC_PORT_GID |	\
			 IB_SA_MCMEMBER_REC_PKEY | IB_SA_MCMEMBER_REC_JOIN_STATE |	\
			 IB_SA_MCMEMBER_REC_QKEY | IB_SA_MCMEMBER_REC_SL |		\
			 IB_SA_MCMEMBER_REC_FLOW_LABEL | IB_SA_MCMEMBER_REC_TRAFFIC_CLASS)

static struct ib_sa_client sa_client;

void braid_hca_groups_init(void)
{
	ib_sa_register_client(&sa_client);
}

void braid_hca_groups_exit(void)
{
	ib_sa_unregister_client(&sa_client);
}

static void enter(struct braid_hca_group *group, u16 mlid)
{
	struct braid_hca_binding *binding = group->binding;
	struct braid_hca_address address = { .gid = group->mgid };
	struct rdma_ah_attr av;

	if (binding->address.infiniband)
		address.lid = cpu_to_be16(mlid);
	else if (ipv6_addr_v4mapped(&group->mgid))
		ip_eth_mc_map(group->mgid.s6_addr32[3], address.mac);
	else
		ipv6_eth_mc_map(&group->mgid, address.mac);
	braid_hca_aim(binding, &address, &av);
	braid_hca_target_aim(binding, &group->target, &av, 1);
	group->mlid = mlid;
}

/* Some adapters cannot receive from a group. They can still send to it. */
static void listen(struct braid_hca_group *group, bool wanted)
{
	struct ib_qp *qp = group->binding->packets.qp;
	union ib_gid mgid;

	memcpy(&mgid, &group->mgid, sizeof(mgid));
	if (group->attached && !wanted)
		ib_detach_mcast(qp, &mgid, group->mlid);
	group->attached = wanted && (group->attached || !ib_attach_mcast(qp, &mgid, group->mlid));
}

static void leave(struct braid_hca_group *group)
{
	listen(group, false);
	if (group->join)
		ib_sa_free_multicast(group->join);
	group->join = NULL;
	group->verdict = 0;
}

/* This comes again, with an error, when the subnet gets another manager. */
static int judged(int status, struct ib_sa_multicast *join)
{
	struct braid_hca_group *group = join->context;

	/* Pairs with the acquire in tend_membership(), which then reads the record. */
	smp_store_release(&group->verdict, status ?: 1);
	braid_hca_kick(group->binding);
	return 0;
}

static void apply(struct braid_hca_group *group)
{
	struct braid_hca_binding *binding = group->binding;
	struct ib_sa_mcmember_rec record = {
		.port_gid = binding->gid->gid,
		.qkey = cpu_to_be32(BRAID_HCA_QKEY),
		.pkey = group->mgid.s6_addr16[2],
		.sl = binding->port->settings.sl,
		.traffic_class = binding->port->settings.dscp << 2,
		.join_state = FULL_MEMBER,
	};
	struct ib_sa_multicast *join;

	memcpy(&record.mgid, &group->mgid, sizeof(record.mgid));
	join = ib_sa_join_multicast(&sa_client, binding->ib, binding->number, &record, JOIN_FIELDS,
				    GFP_KERNEL, judged, group);
	group->join = IS_ERR(join) ? NULL : join;
	group->retry_at = jiffies + RETRY_DELAY;
}

/* Returns whether we are a member. */
static bool tend_membership(struct braid_hca_group *group)
{
	/* Pairs with the release in judged(). */
	int verdict = smp_load_acquire(&group->verdict);

	if (verdict < 0)
		leave(group);
	else if (verdict && !group->target.ahs[0])
		enter(group, be16_to_cpu(group->join->rec.mlid));
	if (!group->join && braid_hca_target_clear(group->binding, &group->target) &&
	    time_after_eq(jiffies, group->retry_at))
		apply(group);
	return verdict > 0;
}

static void release(struct kref *refs)
{
	kfree(container_of(refs, struct braid_hca_group, refs));
}

/* It has no handle any more. */
static void forget(struct braid_hca_group *group)
{
	list_del(&group->link);
	kref_put(&group->refs, release);
}

/* Returns whether it has to come back by itself. */
static bool tend(struct braid_hca_group *group)
{
	struct braid_hca_binding *binding = group->binding;
	bool member = true;

	if (kref_read(&group->refs) == 1) {
		leave(group);
		if (!braid_hca_target_clear(binding, &group->target))
			return true;
		forget(group);
		return false;
	}
	if (binding->address.infiniband)
		member = tend_membership(group);
	else if (!group->target.ahs[0])
		enter(group, 0);
	listen(group, member && group->listeners);
	return binding->address.infiniband && !group->join;
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
unsigned long braid_hca_groups_run(struct braid_hca_binding *binding)
{
	struct braid_hca_group *group, *next;
	bool again = false;

	lockdep_assert_held(&binding->port->mutex);

	list_for_each_entry_safe(group, next, &binding->groups, link)
		again |= tend(group);
	return again ? RETRY_DELAY : MAX_JIFFY_OFFSET;
}

static struct braid_hca_group *find(struct braid_hca_binding *binding, const struct in6_addr *mgid)
{
	struct braid_hca_group *group;

	list_for_each_entry(group, &binding->groups, link)
		if (ipv6_addr_equal(&group->mgid, mgid))
			return group;
	group = kzalloc(sizeof(*group), GFP_KERNEL);
	if (!group)
		return NULL;
	kref_init(&group->refs);
	group->binding = binding;
	group->mgid = *mgid;
	group->target.qpn = IB_MULTICAST_QPN;
	group->retry_at = jiffies;
	list_add_tail(&group->link, &binding->groups);
	return group;
}

/* For a binding that is alive. Returns NULL without memory. */
struct braid_hca_group *braid_hca_group_join(struct braid_hca_binding *binding,
					     const struct in6_addr *mgid, bool listens)
{
	struct braid_hca_group *group = find(binding, mgid);

	lockdep_assert_held(&binding->port->mutex);

	if (!group)
		return NULL;
	kref_get(&group->refs);
	group->listeners += listens;
	if (tend(group))
		braid_hca_kick(binding);
	return group;
}

/* Under the port's mutex, unless the binding is dead. */
void braid_hca_group_leave(struct braid_hca_group *group, bool listened)
{
	if (!group->binding->dead) {
		group->listeners -= listened;
		braid_hca_kick(group->binding);
	}
	kref_put(&group->refs, release);
}

/* For a dead binding, before its UD QP goes. */
void braid_hca_groups_leave(struct braid_hca_binding *binding)
{
	struct braid_hca_group *group;

	list_for_each_entry(group, &binding->groups, link)
		leave(group);
}

/* And after. */
void braid_hca_groups_free(struct braid_hca_binding *binding)
{
	struct braid_hca_group *group, *next;

	list_for_each_entry_safe(group, next, &binding->groups, link) {
		braid_hca_target_clear(binding, &group->target);
		forget(group);
	}
}
