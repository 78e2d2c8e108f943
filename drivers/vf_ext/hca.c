// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hca rail's ports, and how they follow their lower devices.
 */
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "../../uapi/braid-abi.h"
#include "hca.h"
#include "vf_ext.h"

/* A binding that has failed is not tried again any sooner. */
#define RETRY_DELAY	(HZ / 10)

struct braid_hca_lower {
	struct list_head link;
	struct ib_device *ib;
	struct ib_event_handler handler;
};

struct workqueue_struct *braid_hca_wq;

static struct braid_rail_ops hca_ops;
static DEFINE_MUTEX(braid_hca_mutex);
static LIST_HEAD(lowers);

/* Only the reviewer takes a port off this list. */
static LIST_HEAD(ports);

static bool usable(struct ib_device *ib, u32 number)
{
	return rdma_is_port_valid(ib, number) &&
	       (rdma_protocol_roce_udp_encap(ib, number) ||
		(rdma_protocol_ib(ib, number) && !rdma_cap_opa_ah(ib, number)));
}

/* A software device has only its netdev to go by. */
static void function_of(struct ib_device *ib, u32 number, struct braid_function *function)
{
	struct net_device *dev = ib->dev.parent ? NULL : ib_device_get_netdev(ib, number);

	braid_function_of(dev ? dev->dev.parent : ib->dev.parent, function);
	dev_put(dev);
}

/* ib_core shows every device in every namespace, but a RoCE port goes with its interface. */
static bool lives_in(struct ib_device *ib, u32 number, struct net *net)
{
	struct net_device *dev = ib_device_get_netdev(ib, number);
	bool here = rdma_dev_access_netns(ib, net) &&
		    (!dev || !rdma_protocol_roce(ib, number) || net_eq(dev_net(dev), net));

	dev_put(dev);
	return here;
}

/* As when a VLAN or macvlan on its interface has been given to a container. */
static bool has_gid_in(struct ib_device *ib, u32 number, struct net *net)
{
	const struct ib_gid_attr *gid;
	bool found = false;
	int i;

	for (i = 0; !found && i < ib->port_data[number].immutable.gid_tbl_len; i++) {
		gid = rdma_get_gid_attr(ib, number, i);
		if (IS_ERR(gid))
			continue;
		found = braid_hca_gid_is_in(gid, net);
		rdma_put_gid_attr(gid);
	}
	return found && rdma_dev_access_netns(ib, net);
}

static struct braid_hca_port *port_on(struct braid_hca_lower *lower, u32 number, struct net *net)
{
	struct braid_hca_port *port;

	lockdep_assert_held(&braid_hca_mutex);

	list_for_each_entry(port, &ports, link)
		if (port->lower == lower && port->number == number && port->net == net &&
		    !port->closed)
			return port;
	return NULL;
}

/* How sure it is that @lower is what @port had. Names are the first to be reused. */
static unsigned int likeness(struct braid_hca_port *port, struct braid_hca_lower *lower)
{
	struct braid_function function;

	if (port->lower || port->closed || !port->net || !usable(lower->ib, port->number) ||
	    !rdma_dev_access_netns(lower->ib, port->net) || port_on(lower, port->number, port->net))
		return 0;
	function_of(lower->ib, port->number, &function);
	guard(braid_noio)(&port->mutex);
	if (*function.name && !strcmp(function.name, port->state.function.name))
		return 3;
	if (port->guid && port->guid == lower->ib->node_guid)
		return 2;
	return !strcmp(port->name, dev_name(&lower->ib->dev));
}

static void find_lowers(void)
{
	struct braid_hca_lower *lower;
	struct braid_hca_port *port;
	unsigned int wanted;

	lockdep_assert_held(&braid_hca_mutex);

	for (wanted = 3; wanted; wanted--)
		list_for_each_entry(port, &ports, link)
			list_for_each_entry(lower, &lowers, link)
				if (likeness(port, lower) == wanted)
					port->lower = lower;
}

static void note_identity(struct braid_hca_port *port, struct ib_device *ib)
{
	guard(braid_noio)(&port->mutex);
	strscpy(port->name, dev_name(&ib->dev));
	port->guid = ib->node_guid;
	function_of(ib, port->number, &port->state.function);
	snprintf(port->state.device, sizeof(port->state.device), "%s/%u", port->name,
		 port->number);
}

static void review(struct work_struct *work);
static DECLARE_WORK(reviewer, review);

/* From any context. */
void braid_hca_review(void)
{
	queue_work(system_dfl_wq, &reviewer);
}

static void review_again(struct work_struct *work)
{
	braid_hca_review();
}

/* The reviewer has no timer of its own, since moving that would cut a flush short. */
static DECLARE_DELAYED_WORK(retrier, review_again);

/* A device that is leaving waits for this, so it stays while the mutex is dropped. */
static void review(struct work_struct *work)
{
	struct braid_hca_port *port, *next;
	struct braid_hca_lower *lower;
	bool closed;

	mutex_lock(&braid_hca_mutex);
	find_lowers();
	list_for_each_entry_safe(port, next, &ports, link) {
		closed = port->closed;
		lower = closed ? NULL : port->lower;
		if (closed)
			list_del(&port->link);
		mutex_unlock(&braid_hca_mutex);

		if (lower) {
			note_identity(port, lower->ib);
			braid_hca_bind(port, lower->ib);
		} else {
			braid_hca_unbind(port, BRAID_REASON_ABSENT);
		}
		braid_port_changed(&port->port);
		if (READ_ONCE(port->state.reason) == BRAID_REASON_DEVICE_ERROR)
			queue_delayed_work(system_dfl_wq, &retrier, RETRY_DELAY);
		if (closed)
			kfree(port);
		mutex_lock(&braid_hca_mutex);
	}
	mutex_unlock(&braid_hca_mutex);
}

/* @name is DEVICE/PORT, or DEVICE alone for one with a single port. */
static struct braid_hca_lower *find_named(struct net *net, const char *name, u32 *number)
{
	const char *slash = strchrnul(name, '/');
	struct braid_hca_lower *lower;

	*number = 1;
	if (*slash && kstrtou32(slash + 1, 10, number))
		return NULL;
	list_for_each_entry(lower, &lowers, link)
		if (!strncmp(dev_name(&lower->ib->dev), name, slash - name) &&
		    !dev_name(&lower->ib->dev)[slash - name] &&
		    (*slash ? rdma_is_port_valid(lower->ib, *number) :
			      lower->ib->phys_port_cnt == 1) &&
		    (lives_in(lower->ib, *number, net) || has_gid_in(lower->ib, *number, net)))
			return lower;
	return NULL;
}

static bool same_settings(const struct braid_rail_settings *a, const struct braid_rail_settings *b)
{
	return a->dscp == b->dscp && a->sl == b->sl && a->pkey == b->pkey &&
	       ipv6_addr_equal(&a->gid, &b->gid);
}

static struct braid_port *open_port(struct net *net, const char *name,
				    const struct braid_rail_settings *settings,
				    struct netlink_ext_ack *extack)
{
	struct braid_hca_lower *lower;
	struct braid_hca_port *port;
	u32 number;

	guard(mutex)(&braid_hca_mutex);
	lower = find_named(net, name, &number);
	if (!lower)
		return ERR_PTR(-ENODEV);
	if (!usable(lower->ib, number)) {
		NL_SET_ERR_MSG(extack, "not RoCE v2 or InfiniBand: name its interface instead");
		return ERR_PTR(-EPROTONOSUPPORT);
	}
	if (!ipv6_addr_any(&settings->gateway)) {
		NL_SET_ERR_MSG(extack,
			       "an RDMA port takes no gateway: it follows the host's routes");
		return ERR_PTR(-EINVAL);
	}
	/* InfiniBand uses nothing of a namespace, and must not end with its first user's. */
	if (rdma_protocol_ib(lower->ib, number) && rdma_dev_access_netns(lower->ib, &init_net))
		net = &init_net;
	/* The device may have just come back to a port, and the reviewer be on its way. */
	find_lowers();
	port = port_on(lower, number, net);
	if (port && !same_settings(&port->settings, settings)) {
		NL_SET_ERR_MSG(extack, "that port is in use with another DSCP, SL, P_Key or GID");
		return ERR_PTR(-EBUSY);
	}
	if (port)
		return &port->port;

	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return ERR_PTR(-ENOMEM);
	braid_port_init(&port->port, &hca_ops);
	mutex_init(&port->mutex);
	port->settings = *settings;
	port->net = net;
	port->lower = lower;
	port->number = number;
	port->state.address.kind = BRAID_HCA_KIND;
	port->state.reason = BRAID_REASON_NO_CARRIER;
	note_identity(port, lower->ib);
	list_add_tail(&port->link, &ports);
	braid_hca_review();
	return &port->port;
}

/* The rest is left to the reviewer, which may be waiting for the caller's RTNL. */
static void close_port(struct braid_port *port)
{
	guard(mutex)(&braid_hca_mutex);
	braid_hca_port(port)->closed = true;
	braid_hca_review();
}

static void query(struct braid_port *base, struct braid_port_state *state)
{
	struct braid_hca_port *port = braid_hca_port(base);

	guard(braid_noio)(&port->mutex);
	*state = port->state;
}

static void format(const struct braid_rail_address *base, const struct braid_rail_address *local,
		   char text[BRAID_ADDRESS_TEXT])
{
	const struct in6_addr *gid = &braid_hca_address(base)->gid;

	if (ipv6_addr_any(gid))
		text[0] = '\0';
	else if (ipv6_addr_v4mapped(gid))
		snprintf(text, BRAID_ADDRESS_TEXT, "%pI4", &gid->s6_addr32[3]);
	else
		snprintf(text, BRAID_ADDRESS_TEXT, "%pI6c", gid);
}

static bool to_ip(const struct braid_rail_address *address, unsigned int index,
		  struct in6_addr *ip)
{
	*ip = braid_hca_address(address)->gid;
	return !index && !ipv6_addr_any(ip);
}

static void from_ip(struct braid_rail_address *base, const struct in6_addr *ip)
{
	const struct braid_hca_address address = { .kind = BRAID_HCA_KIND, .gid = *ip };

	memcpy(base, &address, sizeof(address));
}

static void cancel(struct braid_rail_transfer *transfer)
{
	if (transfer->is_loan)
		braid_hca_loan_cancel(transfer);
	else
		braid_hca_fetch_cancel(transfer);
}

static struct braid_rail_ops hca_ops = {
	.name = "hca",
	.kind = BRAID_HCA_KIND,
	.tier = BRAID_TIER_NETWORK,
	.open = open_port,
	.close = close_port,
	.query = query,
	.format = format,
	.greet = braid_hca_greet,
	.on_link = braid_hca_on_link,
	.to_ip = to_ip,
	.from_ip = from_ip,
	.route_open = braid_hca_route_open,
	.route_close = braid_hca_route_close,
	.route_query = braid_hca_route_query,
	.route_heard = braid_hca_route_heard,
	.send = braid_hca_route_send,
	.lend = braid_hca_lend,
	.fetch = braid_hca_fetch,
	.cancel = cancel,
	.groups = &braid_hca_group_ops,
};

/* Lists the ports of VFs. Returns how many. */
unsigned int braid_hca_list_virtual(struct net *net, struct braid_candidate *list,
				    unsigned int room)
{
	struct braid_hca_lower *lower;
	unsigned int count = 0;
	u32 number;

	guard(mutex)(&braid_hca_mutex);
	list_for_each_entry(lower, &lowers, link) {
		rdma_for_each_port(lower->ib, number) {
			if (count == room || !usable(lower->ib, number) ||
			    !lives_in(lower->ib, number, net))
				continue;
			list[count].rdma = true;
			snprintf(list[count].name, sizeof(list->name), "%s/%u",
				 dev_name(&lower->ib->dev), number);
			function_of(lower->ib, number, &list[count].function);
			count += list[count].function.virtual;
		}
	}
	return count;
}

static void lower_event(struct ib_event_handler *handler, struct ib_event *event)
{
	braid_hca_review();
}

static struct ib_client client;

static int lower_add(struct ib_device *ib)
{
	struct braid_hca_lower *lower;

	if (ib->ops.driver_id == BRAID_DRIVER_ID)
		return -EOPNOTSUPP;
	lower = kzalloc(sizeof(*lower), GFP_KERNEL);
	if (!lower)
		return -ENOMEM;
	lower->ib = ib;
	ib_set_client_data(ib, &client, lower);
	INIT_IB_EVENT_HANDLER(&lower->handler, ib, lower_event);
	ib_register_event_handler(&lower->handler);
	scoped_guard(mutex, &braid_hca_mutex)
		list_add_tail(&lower->link, &lowers);
	braid_hca_review();
	braid_adoption_review();
	return 0;
}

static void lower_remove(struct ib_device *ib, void *data)
{
	struct braid_hca_lower *lower = data;
	struct braid_hca_port *port;

	ib_unregister_event_handler(&lower->handler);
	scoped_guard(mutex, &braid_hca_mutex) {
		list_del(&lower->link);
		list_for_each_entry(port, &ports, link)
			if (port->lower == lower)
				port->lower = NULL;
	}
	braid_hca_review();
	flush_work(&reviewer);
	kfree(lower);
	braid_adoption_review();
}

static void lower_rename(struct ib_device *ib, void *data)
{
	braid_hca_review();
	braid_adoption_review();
}

static struct ib_client client = {
	.name = KBUILD_MODNAME "_hca",
	.add = lower_add,
	.remove = lower_remove,
	.rename = lower_rename,
};

/*
 * An interface stops long before its RDMA port says so, and asking that port takes
 * the RTNL, which the unplugging holds. Peers should hear of it now.
 */
static void abandon(const struct net_device *dev)
{
	struct braid_hca_binding *binding;
	struct braid_hca_port *port;

	guard(mutex)(&braid_hca_mutex);
	list_for_each_entry(port, &ports, link) {
		guard(braid_noio)(&port->mutex);
		guard(rcu)();
		binding = port->binding;
		if (binding && !binding->dead && rdma_read_gid_attr_ndev_rcu(binding->gid) == dev)
			braid_hca_fail(binding);
	}
}

/* Not every RoCE driver has an event for these. */
static int netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	if (event == NETDEV_GOING_DOWN)
		abandon(netdev_notifier_info_to_dev(data));
	if (event == NETDEV_CHANGEMTU || event == NETDEV_CHANGE || event == NETDEV_UP)
		braid_hca_review();
	return NOTIFY_DONE;
}

/* Its ports find no GID any more, and so give up their sockets. */
static void __net_exit forget_net(struct net *net)
{
	struct braid_hca_port *port;

	scoped_guard(mutex, &braid_hca_mutex)
		list_for_each_entry(port, &ports, link)
			if (port->net == net)
				WRITE_ONCE(port->net, NULL);
	braid_hca_review();
	flush_work(&reviewer);
}

static struct pernet_operations net_ops = { .exit = forget_net };
static struct notifier_block netdev_notifier = { .notifier_call = netdev_event };

int braid_hca_init(void)
{
	int err;

	/* A storage consumer's failover may be what reclaim is waiting for. */
	braid_hca_wq = alloc_workqueue("braid_hca", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0);
	if (!braid_hca_wq)
		return -ENOMEM;
	braid_hca_groups_init();
	err = register_pernet_device(&net_ops);
	if (err)
		goto free_queue;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		goto forget_nets;
	err = ib_register_client(&client);
	if (!err) {
		braid_rail_register(&hca_ops);
		return 0;
	}

	unregister_netdevice_notifier(&netdev_notifier);
forget_nets:
	unregister_pernet_device(&net_ops);
free_queue:
	disable_work_sync(&reviewer);
	braid_hca_groups_exit();
	destroy_workqueue(braid_hca_wq);
	return err;
}

/* No device is left, so every port is closed. */
void braid_hca_exit(void)
{
	braid_rail_unregister(&hca_ops);
	ib_unregister_client(&client);
	unregister_netdevice_notifier(&netdev_notifier);
	unregister_pernet_device(&net_ops);
	braid_hca_review();
	flush_work(&reviewer);
	disable_work_sync(&reviewer);
	disable_delayed_work_sync(&retrier);
	WARN_ON(!list_empty(&ports));
	braid_hca_groups_exit();
	destroy_workqueue(braid_hca_wq);
}
