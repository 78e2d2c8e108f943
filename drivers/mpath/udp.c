// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The udp rail's ports, and how they follow their interfaces.
 */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/if_arp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "node.h"
#include "udp.h"

static struct braid_rail_ops udp_ops;

/* RCU, written under the RTNL. */
static LIST_HEAD(ports);

static int is_braid(struct net_device *dev, struct netdev_nested_priv *unused)
{
	return dev->rtnl_link_ops && !strcmp(dev->rtnl_link_ops->kind, BRAID_LINK_KIND);
}

static int check_interface(struct net_device *dev, struct netlink_ext_ack *extack)
{
	if (is_braid(dev, NULL) || netdev_walk_all_lower_dev(dev, is_braid, NULL)) {
		NL_SET_ERR_MSG_FMT(extack, "%s leads through a Braid netdev", dev->name);
		return -ELOOP;
	}
	if (dev->flags & IFF_LOOPBACK) {
		NL_SET_ERR_MSG(extack, "a device needs no loopback rail to reach itself");
		return -EINVAL;
	}
	if (netif_is_any_bridge_port(dev) || netif_is_lag_port(dev)) {
		NL_SET_ERR_MSG_FMT(extack, "%s is part of a bridge or bond: name that instead",
				   dev->name);
		return -EBUSY;
	}
	return 0;
}

/* Asking takes the RTNL, which a device's worker never does. */
static void read_speed(struct braid_udp_binding *binding)
{
	struct ethtool_link_ksettings link;
	bool known = !__ethtool_get_link_ksettings(binding->dev, &link) &&
		     link.base.speed != (u32)SPEED_UNKNOWN;

	WRITE_ONCE(binding->speed, known ? link.base.speed : 0);
}

static int attach(struct braid_udp_port *port, struct net_device *dev,
		  struct netlink_ext_ack *extack)
{
	struct braid_udp_binding *binding;
	int err = check_interface(dev, extack);

	if (err)
		return err;
	binding = kzalloc(sizeof(*binding), GFP_KERNEL);
	if (!binding)
		return -ENOMEM;
	binding->port = port;
	binding->dev = dev;
	err = braid_udp_listen(binding);
	if (err == -EADDRINUSE)
		NL_SET_ERR_MSG_FMT(extack, "UDP port %d is in use on %s", BRAID_UDP_PORT,
				   dev->name);
	if (err) {
		kfree(binding);
		return err;
	}
	read_speed(binding);
	netdev_hold(dev, &binding->tracker, GFP_KERNEL);
	rcu_assign_pointer(port->binding, binding);
	braid_udp_groups_move(binding, true);
	return 0;
}

static void detach(struct braid_udp_port *port)
{
	struct braid_udp_binding *binding = rtnl_dereference(port->binding);

	if (!binding)
		return;
	braid_udp_groups_move(binding, false);
	RCU_INIT_POINTER(port->binding, NULL);
	synchronize_net();
	braid_udp_routes_forget(port);
	braid_udp_unlisten(binding);
	netdev_put(binding->dev, &binding->tracker);
	kfree(binding);
}

/* Under RCU or the RTNL. */
static struct braid_udp_port *port_on(const struct net_device *dev)
{
	struct braid_udp_binding *binding;
	struct braid_udp_port *port;

	list_for_each_entry_rcu(port, &ports, link, lockdep_rtnl_is_held()) {
		binding = rcu_dereference_rtnl(port->binding);
		if (binding && binding->dev == dev)
			return port;
	}
	return NULL;
}

static struct braid_port *open_port(struct net *net, const char *name,
				    const struct braid_rail_settings *settings,
				    struct netlink_ext_ack *extack)
{
	struct net_device *dev = __dev_get_by_name(net, name);
	struct braid_udp_port *port;
	int err;

	if (!dev)
		return ERR_PTR(-ENODEV);
	if (settings->sl || settings->pkey || !ipv6_addr_any(&settings->gid)) {
		NL_SET_ERR_MSG(extack, "only an RDMA port has a service level, P_Key or GID");
		return ERR_PTR(-EINVAL);
	}
	port = port_on(dev);
	if (port)
		return &port->port;

	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return ERR_PTR(-ENOMEM);
	braid_port_init(&port->port, &udp_ops);
	port->net = net;
	strscpy(port->name, dev->name);
	seqlock_init(&port->address_lock);
	mutex_init(&port->routes_mutex);
	INIT_LIST_HEAD(&port->routes);
	INIT_LIST_HEAD(&port->groups);
	err = attach(port, dev, extack);
	if (err) {
		kfree(port);
		return ERR_PTR(err);
	}
	list_add_rcu(&port->link, &ports);
	return &port->port;
}

static void close_port(struct braid_port *base)
{
	struct braid_udp_port *port = braid_udp_port(base);

	list_del_rcu(&port->link);
	detach(port);
	kfree_rcu_mightsleep(port);
}

/*
 * Nothing announces the end of duplicate address detection, so a tentative
 * address counts. Probes show when it starts to work.
 */
static void read_ipv6(struct inet6_dev *in6, struct in6_addr *best)
{
	struct inet6_ifaddr *ifa;

	read_lock_bh(&in6->lock);
	list_for_each_entry_reverse(ifa, &in6->addr_list, if_list)
		if (!(ifa->flags & (IFA_F_TEMPORARY | IFA_F_DADFAILED)) &&
		    (ipv6_addr_any(best) ||
		     ipv6_addr_src_scope(&ifa->addr) > ipv6_addr_src_scope(best)))
			*best = ifa->addr;
	read_unlock_bh(&in6->lock);
}

static enum braid_reason read_interface(struct net_device *dev,
					struct braid_udp_address *address)
{
	struct in_device *in = __in_dev_get_rcu(dev);
	struct in_ifaddr *ifa = in ? rcu_dereference(in->ifa_list) : NULL;
	struct inet6_dev *in6 = __in6_dev_get(dev);

	if (ifa)
		address->ip4 = ifa->ifa_local;
	if (in6)
		read_ipv6(in6, &address->ip6);
	if (dev->type == ARPHRD_ETHER)
		ether_addr_copy(address->mac, dev->dev_addr);

	if (!netif_running(dev))
		return BRAID_REASON_ADMIN_DOWN;
	if (!netif_carrier_ok(dev))
		return BRAID_REASON_NO_CARRIER;
	if (!address->ip4 && ipv6_addr_any(&address->ip6))
		return BRAID_REASON_NO_ADDRESS;
	return BRAID_REASON_NONE;
}

static void query(struct braid_port *base, struct braid_port_state *state)
{
	struct braid_udp_address address = { .kind = BRAID_UDP_KIND };
	struct braid_udp_port *port = braid_udp_port(base);
	struct braid_udp_binding *binding;

	/* Of two devices that ask at once, the later answer must stay. */
	guard(mutex)(&port->routes_mutex);
	scoped_guard(rcu) {
		binding = rcu_dereference(port->binding);
		state->reason = binding ? read_interface(binding->dev, &address) :
					  BRAID_REASON_ABSENT;
		state->mtu = binding ? READ_ONCE(binding->dev->mtu) : 0;
		state->speed = binding ? READ_ONCE(binding->speed) : 0;
		braid_function_of(binding ? binding->dev->dev.parent : NULL, &state->function);
		strscpy(state->device, binding ? binding->dev->name : "");
	}
	memcpy(&state->address, &address, sizeof(address));
	write_seqlock_bh(&port->address_lock);
	port->address = address;
	write_sequnlock_bh(&port->address_lock);
}

static void format(const struct braid_rail_address *base,
		   const struct braid_rail_address *local,
		   char text[BRAID_ADDRESS_TEXT])
{
	const struct braid_udp_address *address = braid_udp_address(base);
	bool has_ipv6 = !ipv6_addr_any(&address->ip6);

	if (address->ip4 && (braid_udp_address(local)->ip4 || !has_ipv6 ||
			     ipv6_addr_any(&braid_udp_address(local)->ip6)))
		snprintf(text, BRAID_ADDRESS_TEXT, "%pI4", &address->ip4);
	else if (has_ipv6)
		snprintf(text, BRAID_ADDRESS_TEXT, "%pI6c", &address->ip6);
	else
		text[0] = '\0';
}

static bool to_ip(const struct braid_rail_address *base, unsigned int index,
		  struct in6_addr *ip)
{
	const struct braid_udp_address *address = braid_udp_address(base);

	if (address->ip4 && !index--) {
		ipv6_addr_set_v4mapped(address->ip4, ip);
		return true;
	}
	*ip = address->ip6;
	return !index && !ipv6_addr_any(ip);
}

static void from_ip(struct braid_rail_address *base, const struct in6_addr *ip)
{
	struct braid_udp_address address = { .kind = BRAID_UDP_KIND };

	if (ipv6_addr_v4mapped(ip))
		address.ip4 = ip->s6_addr32[3];
	else
		address.ip6 = *ip;
	memcpy(base, &address, sizeof(address));
}

static struct braid_rail_ops udp_ops = {
	.name = "udp",
	.kind = BRAID_UDP_KIND,
	.tier = BRAID_TIER_NETWORK,
	.open = open_port,
	.close = close_port,
	.query = query,
	.format = format,
	.greet = braid_udp_greet,
	.on_link = braid_udp_on_link,
	.to_ip = to_ip,
	.from_ip = from_ip,
	.route_open = braid_udp_route_open,
	.route_close = braid_udp_route_close,
	.route_query = braid_udp_route_query,
	.route_heard = braid_udp_route_heard,
	.send = braid_udp_send,
	.groups = &braid_udp_group_ops,
};

static void changed(const struct net_device *dev)
{
	struct braid_udp_port *port;

	guard(rcu)();
	port = port_on(dev);
	if (port)
		braid_port_changed(&port->port);
}

/* A NIC that is plugged in again serves the rails that named it. */
static void adopt(struct net_device *dev)
{
	struct braid_udp_port *port;

	list_for_each_entry(port, &ports, link)
		if (!rcu_access_pointer(port->binding) && port->net == dev_net(dev) &&
		    !strcmp(port->name, dev->name) && !port_on(dev))
			attach(port, dev, NULL);
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct net_device *dev = netdev_notifier_info_to_dev(data);
	struct braid_udp_port *port = port_on(dev);

	if (event == NETDEV_UNREGISTER && port) {
		detach(port);
		braid_port_changed(&port->port);
	} else if (event == NETDEV_REGISTER || event == NETDEV_CHANGENAME) {
		adopt(dev);
	} else if ((event == NETDEV_UP || event == NETDEV_CHANGE) && port) {
		read_speed(rtnl_dereference(port->binding));
	}
	changed(dev);
	return NOTIFY_DONE;
}

static int inet_event(struct notifier_block *block, unsigned long event, void *data)
{
	changed(((struct in_ifaddr *)data)->ifa_dev->dev);
	return NOTIFY_DONE;
}

static int inet6_event(struct notifier_block *block, unsigned long event, void *data)
{
	changed(((struct inet6_ifaddr *)data)->idev->dev);
	return NOTIFY_DONE;
}

/* Another namespace may come to have the same address in memory. */
static void __net_exit forget_net(struct net *net)
{
	struct braid_udp_port *port;

	rtnl_lock();
	list_for_each_entry(port, &ports, link)
		if (port->net == net)
			port->net = NULL;
	rtnl_unlock();
}

static struct pernet_operations net_ops = { .exit = forget_net };
static struct notifier_block netdev_notifier = { .notifier_call = netdev_event };
static struct notifier_block inet_notifier = { .notifier_call = inet_event };
static struct notifier_block inet6_notifier = { .notifier_call = inet6_event };

int braid_udp_init(void)
{
	int err = register_pernet_subsys(&net_ops);

	if (err)
		return err;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err) {
		unregister_pernet_subsys(&net_ops);
		return err;
	}
	register_inetaddr_notifier(&inet_notifier);
	register_inet6addr_notifier(&inet6_notifier);
	braid_rail_register(&udp_ops);
	return 0;
}

void braid_udp_exit(void)
{
	braid_rail_unregister(&udp_ops);
	unregister_inet6addr_notifier(&inet6_notifier);
	unregister_inetaddr_notifier(&inet_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
	unregister_pernet_subsys(&net_ops);
}
