// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Which UD QPs are attached to which multicast groups.
 */
#include <linux/jhash.h>

#include "qp.h"
#include "vf_ext/multicast.h"

/*
 * It names its QP by number, so it need not keep that alive. ib_core holds the QP for
 * each of the @attaches until it is undone, and takes another LID for another group.
 */
struct braid_member {
	struct hlist_node link;
	struct in6_addr group;
	u32 qpn;
	u32 attaches;
	struct rcu_head rcu;
};

static struct hlist_head *bucket(struct braid_device *device, const void *group)
{
	return &device->members[jhash(group, sizeof(struct in6_addr), 0) %
				ARRAY_SIZE(device->members)];
}

static struct braid_member *find(struct braid_device *device, const union ib_gid *gid,
				 u32 qpn)
{
	struct braid_member *member;

	lockdep_assert_held(&device->node.mutex);

	hlist_for_each_entry(member, bucket(device, gid), link)
		if (member->qpn == qpn && !memcmp(&member->group, gid, sizeof(*gid)))
			return member;
	return NULL;
}

static int attach(struct ib_qp *ib, const union ib_gid *gid)
{
	struct braid_device *device = braid_device_of(ib->device);
	struct braid_member *member;

	guard(braid_noio)(&device->node.mutex);
	if (!braid_within(ib->device, "number of attachments", device->nr_members + 1,
			  BRAID_MAX_MEMBERS))
		return -ENOMEM;
	member = find(device, gid, ib->qp_num);
	if (member)
		goto count;
	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		return -ENOMEM;
	memcpy(&member->group, gid, sizeof(*gid));
	if (braid_multicast_join(&device->node, &member->group)) {
		kfree(member);
		return -ENOMEM;
	}
	member->qpn = ib->qp_num;
	hlist_add_head_rcu(&member->link, bucket(device, gid));
count:
	member->attaches++;
	device->nr_members++;
	return 0;
}

int braid_attach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	int err = attach(ib, gid);

	if (!err)
		braid_multicast_await(&braid_device_of(ib->device)->node);
	return err;
}

int braid_detach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid)
{
	struct braid_device *device = braid_device_of(ib->device);
	struct braid_member *member;

	guard(braid_noio)(&device->node.mutex);
	member = find(device, gid, ib->qp_num);
	if (!member)
		return -EINVAL;
	device->nr_members--;
	if (--member->attaches)
		return 0;
	braid_multicast_leave(&device->node, &member->group);
	hlist_del_rcu(&member->link);
	kfree_rcu(member, rcu);
	return 0;
}

/* Under RCU. Returns whether @visit was true for any member's number. */
bool braid_group_visit(struct braid_device *device, const struct in6_addr *group,
		       bool (*visit)(u32 qpn, void *context), void *context)
{
	struct braid_member *member;
	bool any = false;

	hlist_for_each_entry_rcu(member, bucket(device, group), link)
		if (ipv6_addr_equal(&member->group, group))
			any |= visit(member->qpn, context);
	return any;
}
