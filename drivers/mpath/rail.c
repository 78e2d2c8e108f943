// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kinds of rail, and adding and removing a device's rails.
 */
#include <linux/module.h>
#include <net/ipv6.h>

#include "../vf_ext/vf_ext.h"
#include "node.h"

/* Under the RTNL. */
static LIST_HEAD(drivers);

void braid_rail_register(struct braid_rail_ops *ops)
{
	rtnl_lock();
	list_add_tail(&ops->link, &drivers);
	rtnl_unlock();
}
EXPORT_SYMBOL_GPL(braid_rail_register);

/* Each rail holds its driver's module, so none is left by now. */
void braid_rail_unregister(struct braid_rail_ops *ops)
{
	rtnl_lock();
	list_del(&ops->link);
	rtnl_unlock();
}
EXPORT_SYMBOL_GPL(braid_rail_unregister);

void braid_port_init(struct braid_port *port, const struct braid_rail_ops *ops)
{
	port->ops = ops;
	INIT_LIST_HEAD(&port->rails);
}
EXPORT_SYMBOL_GPL(braid_port_init);

/* From any context. */
void braid_port_changed(struct braid_port *port)
{
	struct braid_rail *rail;

	guard(rcu)();
	list_for_each_entry_rcu(rail, &port->rails, port_link)
		braid_node_changed(rail->node);
}
EXPORT_SYMBOL_GPL(braid_port_changed);

static struct braid_port *open_port(struct net *net, const char *name,
				    const struct braid_rail_settings *settings,
				    struct netlink_ext_ack *extack)
{
	struct braid_rail_ops *ops;
	struct braid_port *port;

	list_for_each_entry(ops, &drivers, link) {
		if (!try_module_get(ops->owner))
			continue;
		port = ops->open(net, name, settings, extack);
		if (!IS_ERR(port))
			return port;
		module_put(ops->owner);
		if (PTR_ERR(port) != -ENODEV)
			return port;
	}
	return ERR_PTR(-ENODEV);
}

static void put_port(struct braid_port *port)
{
	const struct braid_rail_ops *ops = port->ops;

	if (list_empty(&port->rails) && ops->close)
		ops->close(port);
	module_put(ops->owner);
}

static int insert(struct braid_node *node, struct braid_rail *rail,
		  struct netlink_ext_ack *extack)
{
	struct list_head *after = &node->rail_list;
	struct braid_rail *other;

	guard(braid_noio)(&node->mutex);
	list_for_each_entry(other, &node->rail_list, link) {
		if (other->port == rail->port || !strcmp(other->name, rail->name)) {
			NL_SET_ERR_MSG_FMT(extack, "%.40s is a rail of this device already",
					   rail->name);
			return -EEXIST;
		}
		if (other->id == rail->id) {
			rail->id++;
			after = &other->link;
		}
	}
	if (rail->id == BRAID_MAX_RAILS) {
		NL_SET_ERR_MSG_FMT(extack, "a device has at most %d rails",
				   BRAID_MAX_RAILS);
		return -ENOSPC;
	}
	if (rail->cable)
		braid_cable_plug(rail->cable);
	list_add(&rail->link, after);
	list_add_rcu(&rail->port_link, &rail->port->rails);
	rcu_assign_pointer(node->rails[rail->id], rail);
	braid_rail_event(rail, BRAID_EVENT_RAIL_ADDED);
	braid_node_refresh(node);
	return 0;
}

/* The caller keeps @port open. @settings may be NULL. */
struct braid_rail *braid_rail_attach(struct braid_node *node, struct braid_port *port,
				     const char *name, const struct braid_rail_settings *settings,
				     struct netlink_ext_ack *extack)
{
	struct braid_rail *rail = kzalloc(sizeof(*rail), GFP_KERNEL);
	int err;

	ASSERT_RTNL();

	if (!rail)
		return ERR_PTR(-ENOMEM);
	rail->node = node;
	rail->port = port;
	if (settings)
		rail->settings = *settings;
	strscpy(rail->name, name);
	err = node->mesh && port->ops->tier == BRAID_TIER_NETWORK && !rail->settings.standby ?
	      braid_cable_create(rail, extack) : 0;
	err = err ?: insert(node, rail, extack);
	if (!err)
		return rail;
	kfree(rail->cable);
	kfree(rail);
	return ERR_PTR(err);
}

/* @name is sought in @net, and then in the device's own namespace. */
struct braid_rail *braid_rail_add(struct braid_node *node, struct net *net, const char *name,
				  const struct braid_rail_settings *settings,
				  struct netlink_ext_ack *extack)
{
	struct braid_port *port = open_port(net, name, settings, extack);
	struct braid_rail *rail;

	if (PTR_ERR(port) == -ENODEV)
		port = open_port(dev_net(node->netdev), name, settings, extack);
	if (PTR_ERR(port) == -ENODEV)
		NL_SET_ERR_MSG_FMT(extack, "there is no interface or RDMA port named %.36s", name);
	if (IS_ERR(port))
		return ERR_CAST(port);
	rail = braid_rail_attach(node, port, name, settings, extack);
	if (IS_ERR(rail))
		put_port(port);
	return rail;
}

void braid_rail_remove(struct braid_rail *rail)
{
	struct braid_node *node = rail->node;
	struct braid_peer *peer;

	ASSERT_RTNL();

	/* Unlink it, so that nothing new is sent or started on it. */
	scoped_guard(braid_noio, &node->mutex) {
		RCU_INIT_POINTER(node->rails[rail->id], NULL);
		list_del(&rail->link);
		list_del_rcu(&rail->port_link);
		list_for_each_entry(peer, &node->peers, link)
			braid_peer_update_paths(peer);
		braid_multicast_leave_rail(rail);
		if (rail->cable)
			braid_cable_unplug(rail->cable);
		braid_rail_event(rail, BRAID_EVENT_RAIL_DELETED);
	}

	/* Then wait for receivers that found it. */
	synchronize_net();
	put_port(rail->port);
	kfree(rail->cable);
	kfree(rail);
}

int braid_rail_del(struct braid_node *node, const char *name,
		   struct netlink_ext_ack *extack)
{
	struct braid_rail *rail;

	ASSERT_RTNL();

	list_for_each_entry(rail, &node->rail_list, link)
		if (!strcmp(rail->name, name))
			break;
	if (list_entry_is_head(rail, &node->rail_list, link)) {
		NL_SET_ERR_MSG_FMT(extack, "%.40s is not a rail of this device", name);
		return -ENOENT;
	}
	if (rail->origin == BRAID_RAIL_NEARBY) {
		NL_SET_ERR_MSG_FMT(extack, "%.30s comes and goes with its domain", name);
		return -EBUSY;
	}
	if (rail->origin == BRAID_RAIL_MESH) {
		NL_SET_ERR_MSG(extack, "a device keeps its place in a mesh");
		return -EBUSY;
	}
	if (rail->origin == BRAID_RAIL_ADOPTED) {
		NL_SET_ERR_MSG_FMT(extack, "%.30s was adopted: delete the rail auto instead", name);
		return -EBUSY;
	}
	braid_rail_remove(rail);
	scoped_guard(braid_noio, &node->mutex)
		braid_node_refresh(node);
	return 0;
}
