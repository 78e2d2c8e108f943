// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The rail "auto": a device takes every VF for a rail, and drops it when it goes.
 * A VF with an RDMA port is an hca rail, and any other a udp rail.
 */
#include "../device.h"
#include "vf_ext.h"

static bool has_function(const struct braid_candidate *list, unsigned int count,
			 const struct braid_function *function)
{
	while (count--)
		if (!strcmp(list++->function.name, function->name))
			return true;
	return false;
}

/* @list has room for BRAID_MAX_RAILS. Returns how many it found. */
static unsigned int list_candidates(struct net *net, struct braid_candidate *list)
{
	unsigned int count = braid_hca_list_virtual(net, list, BRAID_MAX_RAILS);
	struct net_device *dev;

	for_each_netdev(net, dev) {
		if (count == BRAID_MAX_RAILS)
			break;
		list[count].rdma = false;
		strscpy(list[count].name, dev->name);
		braid_function_of(dev->dev.parent, &list[count].function);
		count += list[count].function.virtual &&
			 !has_function(list, count, &list[count].function);
	}
	return count;
}

static bool has_name(const struct braid_candidate *list, unsigned int count, const char *name)
{
	while (count--)
		if (!strcmp(list++->name, name))
			return true;
	return false;
}

/* A VF that the user has named keeps the kind and the settings that it was given. */
static bool is_rail(struct braid_node *node, const struct braid_candidate *candidate)
{
	struct braid_rail *rail;

	guard(braid_noio)(&node->mutex);
	list_for_each_entry(rail, &node->rail_list, link)
		if (!strcmp(rail->name, candidate->name) ||
		    (rail->origin == BRAID_RAIL_NAMED &&
		     has_function(candidate, 1, &rail->state.function)))
			return true;
	return false;
}

static void adopt(struct braid_device *device, struct net *net,
		  const struct braid_candidate *candidate)
{
	struct braid_rail_settings settings = device->adoption.settings;
	struct braid_rail *rail;

	if (!candidate->rdma) {
		settings.sl = 0;
		settings.pkey = 0;
	}
	/* A VF in a bond, say, is refused, and is not meant for us. */
	rail = braid_rail_add(&device->node, net, candidate->name, &settings, NULL);
	if (!IS_ERR(rail))
		rail->origin = BRAID_RAIL_ADOPTED;
}

static void drop_others(struct braid_node *node, const struct braid_candidate *list,
			unsigned int count)
{
	struct braid_rail *rail, *next;

	list_for_each_entry_safe(rail, next, &node->rail_list, link) {
		if (rail->origin == BRAID_RAIL_ADOPTED && !has_name(list, count, rail->name)) {
			braid_rail_remove(rail);
			braid_node_changed(node);
		}
	}
}

/* The VFs are those of whoever asked: a container can move its netdev to any namespace. */
static void update(struct braid_device *device)
{
	u64 cookie = device->adoption.net_cookie;
	struct net *net = cookie == init_net.net_cookie ? &init_net : dev_net(device->node.netdev);
	static struct braid_candidate list[BRAID_MAX_RAILS];
	unsigned int count, i;

	ASSERT_RTNL();

	count = cookie == net->net_cookie ? list_candidates(net, list) : 0;
	drop_others(&device->node, list, count);
	for (i = 0; i < count; i++)
		if (!is_rail(&device->node, &list[i]))
			adopt(device, net, &list[i]);
}

int braid_adoption_start(struct braid_device *device, struct net *net,
			 const struct braid_rail_settings *settings,
			 struct netlink_ext_ack *extack)
{
	if (device->adoption.wanted) {
		NL_SET_ERR_MSG(extack, "auto is a rail of this device already");
		return -EEXIST;
	}
	if (!ipv6_addr_any(&settings->gateway) || !ipv6_addr_any(&settings->gid)) {
		NL_SET_ERR_MSG(extack, "auto stands for many rails, which share no gateway or GID");
		return -EINVAL;
	}
	device->adoption.settings = *settings;
	device->adoption.net_cookie = net->net_cookie;
	device->adoption.wanted = true;
	update(device);
	return 0;
}

int braid_adoption_stop(struct braid_device *device, struct netlink_ext_ack *extack)
{
	if (!device->adoption.wanted) {
		NL_SET_ERR_MSG(extack, "auto is not a rail of this device");
		return -ENOENT;
	}
	device->adoption.wanted = false;
	drop_others(&device->node, NULL, 0);
	return 0;
}

static void update_all(struct work_struct *work)
{
	struct braid_device *device;

	rtnl_lock();
	list_for_each_entry(device, &braid_devices, link)
		if (device->adoption.wanted)
			update(device);
	rtnl_unlock();
}

static DECLARE_WORK(update_work, update_all);

/* From any context. */
void braid_adoption_review(void)
{
	queue_work(system_dfl_wq, &update_work);
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct net_device *dev = netdev_notifier_info_to_dev(data);

	if ((dev->dev.parent || dev->rtnl_link_ops == &braid_link_ops) &&
	    (event == NETDEV_REGISTER || event == NETDEV_UNREGISTER || event == NETDEV_CHANGENAME))
		braid_adoption_review();
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_event };

int braid_adoption_init(void)
{
	return register_netdevice_notifier(&netdev_notifier);
}

void braid_adoption_exit(void)
{
	unregister_netdevice_notifier(&netdev_notifier);
	disable_work_sync(&update_work);
}
