// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The requests of the generic netlink family; see uapi/braid-netlink.h.
 */
#include <net/genetlink.h>

#include "device.h"
#include "vf_ext/vf_ext.h"

#define ADDRESS_POLICY	NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr))

static const struct nla_policy rail_policy[__BRAID_A_RAIL_MAX] = {
	[BRAID_A_RAIL_NAME]	= { NLA_NUL_STRING, .len = BRAID_RAIL_NAME_SIZE - 1 },
	[BRAID_A_RAIL_GATEWAY]	= ADDRESS_POLICY,
	[BRAID_A_RAIL_STANDBY]	= { NLA_FLAG },
	[BRAID_A_RAIL_DSCP]	= NLA_POLICY_MAX(NLA_U8, 63),
	[BRAID_A_RAIL_SL]	= NLA_POLICY_MAX(NLA_U8, 15),
	[BRAID_A_RAIL_PKEY]	= { NLA_U16 },
	[BRAID_A_RAIL_GID]	= ADDRESS_POLICY,
};

static const struct nla_policy rule_policy[__BRAID_A_RULE_MAX] = {
	[BRAID_A_RULE_PREFIX]		= ADDRESS_POLICY,
	[BRAID_A_RULE_PREFIX_LEN]	= NLA_POLICY_MAX(NLA_U8, 128),
	[BRAID_A_RULE_VIA]		= ADDRESS_POLICY,
	[BRAID_A_RULE_VIA_LEN]		= NLA_POLICY_MAX(NLA_U8, 128),
};

static const struct netlink_range_validation pause_range = { .max = BRAID_MAX_PAUSE_MS };

static const struct nla_policy policy[__BRAID_A_MAX] = {
	[BRAID_A_NAME]	= { NLA_NUL_STRING, .len = IFNAMSIZ - 1 },
	[BRAID_A_RAIL]	= NLA_POLICY_NESTED(rail_policy),
	[BRAID_A_RULE]	= NLA_POLICY_NESTED(rule_policy),
	[BRAID_A_DOMAIN] = { NLA_NUL_STRING, .len = BRAID_DOMAIN_SIZE - 1 },
	[BRAID_A_PAUSE]	= NLA_POLICY_FULL_RANGE(NLA_U32, &pause_range),
	[BRAID_A_MESH_X] = NLA_POLICY_MAX(NLA_U8, BRAID_MESH_SIDE - 1),
	[BRAID_A_MESH_Y] = NLA_POLICY_MAX(NLA_U8, BRAID_MESH_SIDE - 1),
	[BRAID_A_KEY]	= NLA_POLICY_EXACT_LEN(BRAID_KEY_SIZE),
	[BRAID_A_ADDRESS] = ADDRESS_POLICY,
	[BRAID_A_CGROUP] = { .type = NLA_U64 },
};

bool braid_device_matches(struct braid_device *device, struct net *net,
			  const struct nlattr *name)
{
	struct net_device *netdev = device->node.netdev;

	return (net_eq(net, &init_net) || net_eq(net, dev_net(netdev))) &&
	       (!name || !nla_strcmp(name, netdev->name));
}

/* Namespaces may rename their netdevs alike. The caller's own comes first. */
static struct braid_device *named(struct net *net, const struct nlattr *name)
{
	struct braid_device *device, *found = ERR_PTR(-ENODEV);
	unsigned int matches = 0;

	list_for_each_entry(device, &braid_devices, link) {
		if (!braid_device_matches(device, net, name))
			continue;
		if (net_eq(net, dev_net(device->node.netdev)))
			return device;
		found = matches++ ? ERR_PTR(-ENOTUNIQ) : device;
	}
	return found;
}

/* Every request but the dump names a device, and runs under the RTNL. */
static int find_device(const struct genl_split_ops *ops, struct sk_buff *skb,
		       struct genl_info *info)
{
	struct nlattr *name = info->attrs[BRAID_A_NAME];
	int err;

	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_NAME))
		return -EINVAL;
	rtnl_lock();
	info->user_ptr[0] = named(genl_info_net(info), name);
	err = PTR_ERR_OR_ZERO(info->user_ptr[0]);
	if (!err)
		return 0;
	rtnl_unlock();
	if (err == -ENODEV)
		GENL_SET_ERR_MSG_FMT(info, "there is no Braid device named %s",
				     (char *)nla_data(name));
	else
		GENL_SET_ERR_MSG(info, "several namespaces have a Braid device of that name");
	return err;
}

static void release_device(const struct genl_split_ops *ops, struct sk_buff *skb,
			   struct genl_info *info)
{
	rtnl_unlock();
}

static struct braid_rail_settings read_settings(struct nlattr **tb)
{
	struct braid_rail_settings settings = { .standby = nla_get_flag(tb[BRAID_A_RAIL_STANDBY]) };

	if (tb[BRAID_A_RAIL_GATEWAY])
		settings.gateway = nla_get_in6_addr(tb[BRAID_A_RAIL_GATEWAY]);
	if (tb[BRAID_A_RAIL_GID])
		settings.gid = nla_get_in6_addr(tb[BRAID_A_RAIL_GID]);
	if (tb[BRAID_A_RAIL_PKEY])
		settings.pkey = nla_get_u16(tb[BRAID_A_RAIL_PKEY]);
	if (tb[BRAID_A_RAIL_DSCP])
		settings.dscp = nla_get_u8(tb[BRAID_A_RAIL_DSCP]);
	if (tb[BRAID_A_RAIL_SL])
		settings.sl = nla_get_u8(tb[BRAID_A_RAIL_SL]);
	return settings;
}

static int change_rail(struct sk_buff *skb, struct genl_info *info)
{
	struct nlattr *nest = info->attrs[BRAID_A_RAIL], *tb[__BRAID_A_RAIL_MAX];
	struct braid_device *device = info->user_ptr[0];
	bool adding = info->genlhdr->cmd == BRAID_CMD_RAIL_ADD;
	struct braid_rail_settings settings;
	struct net *net = genl_info_net(info);
	const char *name;

	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_RAIL) ||
	    nla_parse_nested(tb, __BRAID_A_RAIL_MAX - 1, nest, NULL, info->extack) ||
	    NL_REQ_ATTR_CHECK(info->extack, nest, tb, BRAID_A_RAIL_NAME))
		return -EINVAL;
	name = nla_data(tb[BRAID_A_RAIL_NAME]);
	settings = read_settings(tb);
	if (!strcmp(name, BRAID_RAIL_AUTO))
		return adding ? braid_adoption_start(device, net, &settings, info->extack) :
				braid_adoption_stop(device, info->extack);
	if (adding)
		return PTR_ERR_OR_ZERO(braid_rail_add(&device->node, net, name, &settings,
						      info->extack));
	return braid_rail_del(&device->node, name, info->extack);
}

static int change_rule(struct sk_buff *skb, struct genl_info *info)
{
	struct nlattr *nest = info->attrs[BRAID_A_RULE], *tb[__BRAID_A_RULE_MAX];
	bool adding = info->genlhdr->cmd == BRAID_CMD_RULE_ADD;
	struct braid_device *device = info->user_ptr[0];
	struct netlink_ext_ack *extack = info->extack;
	struct in6_addr prefix, via;
	u8 length;

	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_RULE) ||
	    nla_parse_nested(tb, __BRAID_A_RULE_MAX - 1, nest, NULL, extack) ||
	    NL_REQ_ATTR_CHECK(extack, nest, tb, BRAID_A_RULE_PREFIX) ||
	    NL_REQ_ATTR_CHECK(extack, nest, tb, BRAID_A_RULE_PREFIX_LEN))
		return -EINVAL;
	prefix = nla_get_in6_addr(tb[BRAID_A_RULE_PREFIX]);
	length = nla_get_u8(tb[BRAID_A_RULE_PREFIX_LEN]);
	if (!adding && !tb[BRAID_A_RULE_VIA])
		return braid_rule_del(&device->node, &prefix, NULL, 128 - length, extack);

	if (NL_REQ_ATTR_CHECK(extack, nest, tb, BRAID_A_RULE_VIA) ||
	    NL_REQ_ATTR_CHECK(extack, nest, tb, BRAID_A_RULE_VIA_LEN))
		return -EINVAL;
	via = nla_get_in6_addr(tb[BRAID_A_RULE_VIA]);
	if (nla_get_u8(tb[BRAID_A_RULE_VIA_LEN]) != length) {
		NL_SET_ERR_MSG(extack, "the two prefixes need the same number of host bits");
		return -EINVAL;
	}
	return adding ? braid_rule_add(&device->node, &prefix, &via, 128 - length, extack) :
			braid_rule_del(&device->node, &prefix, &via, 128 - length, extack);
}

/* A container may have been given CAP_NET_ADMIN, and names are easy to guess. */
static int join_domain(struct sk_buff *skb, struct genl_info *info)
{
	const struct nlattr *cgroup = info->attrs[BRAID_A_CGROUP];

	if (!net_eq(genl_info_net(info), &init_net) || !netlink_capable(skb, CAP_SYS_ADMIN)) {
		GENL_SET_ERR_MSG(info, "only the host's administrator can join a domain");
		return -EPERM;
	}
	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_DOMAIN))
		return -EINVAL;
	return braid_locality_join(info->user_ptr[0], nla_data(info->attrs[BRAID_A_DOMAIN]),
				   cgroup ? nla_get_u64(cgroup) : 0, info->extack);
}

static int announce_pause(struct sk_buff *skb, struct genl_info *info)
{
	struct braid_device *device = info->user_ptr[0];
	u32 ms;

	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_PAUSE))
		return -EINVAL;
	ms = nla_get_u32(info->attrs[BRAID_A_PAUSE]);
	braid_node_pause(&device->node, ms, ms);
	return 0;
}

static int join_mesh(struct sk_buff *skb, struct genl_info *info)
{
	struct braid_device *device = info->user_ptr[0];

	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_MESH_X) || GENL_REQ_ATTR_CHECK(info, BRAID_A_MESH_Y))
		return -EINVAL;
	return braid_mesh_join(&device->node, nla_get_u8(info->attrs[BRAID_A_MESH_X]),
			       nla_get_u8(info->attrs[BRAID_A_MESH_Y]), info->extack);
}

static int set_key(struct sk_buff *skb, struct genl_info *info)
{
	struct braid_device *device = info->user_ptr[0];
	struct nlattr *key = info->attrs[BRAID_A_KEY];
	int err;

	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_KEY))
		return -EINVAL;
	err = braid_node_set_key(&device->node, nla_data(key), info->extack);
	memzero_explicit(nla_data(key), nla_len(key));
	return err;
}

static int ping(struct sk_buff *skb, struct genl_info *info)
{
	struct braid_device *device = info->user_ptr[0];
	struct in6_addr address;

	if (GENL_REQ_ATTR_CHECK(info, BRAID_A_ADDRESS))
		return -EINVAL;
	address = nla_get_in6_addr(info->attrs[BRAID_A_ADDRESS]);
	braid_node_ping(&device->node, &address);
	return 0;
}

/* The RDMA device goes first, while its connections can still say goodbye. */
static int delete_device(struct sk_buff *skb, struct genl_info *info)
{
	struct braid_device *device = info->user_ptr[0];
	struct net_device *netdev = device->node.netdev;
	netdevice_tracker tracker;
	struct ib_device *ib;

	netdev_hold(netdev, &tracker, GFP_KERNEL);
	rtnl_unlock();
	ib = ib_device_get_by_netdev(netdev, BRAID_DRIVER_ID);
	if (ib)
		ib_unregister_device_and_put(ib);
	rtnl_lock();
	if (netdev->reg_state == NETREG_REGISTERED)
		unregister_netdevice(netdev);
	netdev_put(netdev, &tracker);
	return 0;
}

static const struct genl_small_ops requests[] = {
	{ .cmd = BRAID_CMD_GET, .dumpit = braid_report },
	{ .cmd = BRAID_CMD_RAIL_ADD, .doit = change_rail, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_RAIL_DEL, .doit = change_rail, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_RULE_ADD, .doit = change_rule, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_RULE_DEL, .doit = change_rule, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_DELETE, .doit = delete_device, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_JOIN, .doit = join_domain, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_PAUSE, .doit = announce_pause, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_MESH, .doit = join_mesh, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_KEY, .doit = set_key, .flags = GENL_ADMIN_PERM },
	{ .cmd = BRAID_CMD_PING, .doit = ping, .flags = GENL_ADMIN_PERM },
};

static const struct genl_multicast_group groups[] = { { BRAID_GENL_EVENTS } };

struct genl_family braid_family __ro_after_init = {
	.name = BRAID_GENL_NAME,
	.version = BRAID_GENL_VERSION,
	.maxattr = __BRAID_A_MAX - 1,
	.policy = policy,
	.netnsok = true,
	.parallel_ops = true,
	.pre_doit = find_device,
	.post_doit = release_device,
	.small_ops = requests,
	.n_small_ops = ARRAY_SIZE(requests),
	.mcgrps = groups,
	.n_mcgrps = ARRAY_SIZE(groups),
	.module = THIS_MODULE,
};
