// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The netdev that gives a device its addresses, and carries IP between devices.
 *
 * It is Ethernet because ib_core makes GIDs for nothing else. Without ARP and
 * with a fixed MAC, resolving an address depends on no rail and cannot change.
 */
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "ah.h"
#include "key.h"
#include "vf_ext/multicast.h"

/* rdma_cm takes the path MTU from this, less RoCE's headers. */
#define DEFAULT_MTU	4200
#define MAX_MTU		9000

LIST_HEAD(braid_devices);

/* Returns the protocol, or 0 if @skb does not start with an IP header. */
static __be16 read_addresses(const struct sk_buff *skb, struct in6_addr *source,
			     struct in6_addr *destination)
{
	const struct ipv6hdr *ip6 = (void *)skb->data;
	const struct iphdr *ip = (void *)skb->data;

	if (skb_headlen(skb) >= sizeof(*ip) && ip->version == IPVERSION) {
		ipv6_addr_set_v4mapped(ip->saddr, source);
		ipv6_addr_set_v4mapped(ip->daddr, destination);
		return htons(ETH_P_IP);
	}
	if (skb_headlen(skb) >= sizeof(*ip6) && ip6->version == 6 &&
	    !ipv6_addr_v4mapped(&ip6->saddr)) {
		*source = ip6->saddr;
		*destination = ip6->daddr;
		return htons(ETH_P_IPV6);
	}
	return 0;
}

static netdev_tx_t start_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct braid_device *device = netdev_priv(netdev);
	struct in6_addr source, destination;
	__be16 protocol = 0;
	unsigned int length;

	if (!skb_linearize(skb) && skb_pull(skb, ETH_HLEN))
		protocol = read_addresses(skb, &source, &destination);
	length = skb->len;
	if (!protocol || protocol != skb->protocol || length > BRAID_MAX_DATAGRAM ||
	    rdma_is_multicast_addr(&destination) || braid_engine_sending()) {
		kfree_skb(skb);
		dev_core_stats_tx_dropped_inc(netdev);
		return NETDEV_TX_OK;
	}

	/* It may wait for seconds while its receiver is sought. */
	skb_dst_drop(skb);
	nf_reset_ct(skb);
	if (braid_mail_send(&device->node, &destination, skb, BRAID_MAIL_IP, 0))
		dev_sw_netstats_tx_add(netdev, 1, length);
	else
		dev_core_stats_tx_dropped_inc(netdev);
	return NETDEV_TX_OK;
}

/* Takes @skb if it is an IP packet from one of @peer's own addresses. */
static bool receive_ip(struct braid_peer *peer, struct sk_buff *skb)
{
	struct net_device *netdev = peer->node->netdev;
	struct in6_addr source, destination;
	__be16 protocol = read_addresses(skb, &source, &destination);
	struct ethhdr *eth;

	if (!protocol || !netif_running(netdev) ||
	    braid_claim_holder(peer->node, &source) != peer)
		return false;
	dev_sw_netstats_rx_add(netdev, skb->len);
	memset(skb->cb, 0, sizeof(skb->cb));
	eth = skb_push(skb, sizeof(*eth));
	ether_addr_copy(eth->h_dest, netdev->dev_addr);
	ether_addr_copy(eth->h_source, braid_peer_id(peer));
	eth->h_proto = protocol;
	skb->protocol = eth_type_trans(skb, netdev);
	gro_cells_receive(&braid_peer_device(peer)->gro, skb);
	return true;
}

void braid_device_deliver(struct braid_peer *peer, struct sk_buff *skb)
{
	guard(rcu)();
	if (receive_ip(peer, skb) || braid_cast_deliver(peer, skb))
		return;
	if (!braid_ud_receive(peer, skb, false))
		braid_count(peer->node, BRAID_COUNT_RX_DROPPED_DATAGRAMS, 1);
	consume_skb(skb);
}

static int init(struct net_device *netdev)
{
	struct braid_device *device = netdev_priv(netdev);
	int err = braid_keys_init(device);

	if (err)
		return err;
	xa_init_flags(&device->qps, XA_FLAGS_ALLOC);
	braid_ahs_init(device);
	/* So that a restarted host does not repeat its QP numbers. */
	device->next_qpn = get_random_u32_below(BRAID_MAX_QP);
	err = gro_cells_init(&device->gro, netdev) ?: braid_node_init(&device->node, netdev);
	if (err) {
		gro_cells_destroy(&device->gro);
		rhashtable_destroy(&device->keys);
	} else {
		list_add_tail(&device->link, &braid_devices);
	}
	return err;
}

static void uninit(struct net_device *netdev)
{
	struct braid_device *device = netdev_priv(netdev);

	list_del(&device->link);
	braid_node_stop(&device->node);
	/* It is down, and so has been given nothing for a grace period. */
	gro_cells_destroy(&device->gro);
}

static void destroy(struct net_device *netdev)
{
	struct braid_device *device = netdev_priv(netdev);

	WARN_ON(!xa_empty(&device->qps) || !xa_empty(&device->ahs));
	braid_node_destroy(&device->node);
	xa_destroy(&device->qps);
	xa_destroy(&device->ahs);
	rhashtable_destroy(&device->keys);
}

static const struct net_device_ops netdev_ops = {
	.ndo_init = init,
	.ndo_uninit = uninit,
	.ndo_start_xmit = start_xmit,
};

static int get_sset_count(struct net_device *netdev, int set)
{
	return set == ETH_SS_STATS ? BRAID_COUNTS : -EOPNOTSUPP;
}

static void get_strings(struct net_device *netdev, u32 set, u8 *data)
{
	unsigned int i;

	for (i = 0; i < BRAID_COUNTS; i++)
		ethtool_puts(&data, braid_counters[i].name);
}

static void get_stats(struct net_device *netdev, struct ethtool_stats *stats, u64 *data)
{
	braid_counters_read(netdev_priv(netdev), data);
}

static int get_link_ksettings(struct net_device *netdev, struct ethtool_link_ksettings *link)
{
	struct braid_device *device = netdev_priv(netdev);

	link->base.speed = READ_ONCE(device->node.speed) ?: SPEED_UNKNOWN;
	link->base.duplex = DUPLEX_FULL;
	link->base.port = PORT_OTHER;
	return 0;
}

static const struct ethtool_ops ethtool_ops = {
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = get_link_ksettings,
	.get_sset_count = get_sset_count,
	.get_strings = get_strings,
	.get_ethtool_stats = get_stats,
};

static void setup(struct net_device *netdev)
{
	struct braid_device *device = netdev_priv(netdev);

	device->by_host = net_eq(current->nsproxy->net_ns, &init_net) &&
			  ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
	ether_setup(netdev);
	eth_hw_addr_random(netdev);
	netdev->netdev_ops = &netdev_ops;
	netdev->ethtool_ops = &ethtool_ops;
	netdev->needs_free_netdev = true;
	netdev->priv_destructor = destroy;
	netdev->pcpu_stat_type = NETDEV_PCPU_STAT_TSTATS;
	netdev->flags = IFF_NOARP;
	netdev->priv_flags &= ~IFF_TX_SKB_SHARING;
	netdev->priv_flags |= IFF_NO_QUEUE;
	netdev->lltx = true;
	netdev->mtu = DEFAULT_MTU;
	netdev->min_mtu = IPV6_MIN_MTU;
	netdev->max_mtu = MAX_MTU;
}

static int validate(struct nlattr *tb[], struct nlattr *data[],
		    struct netlink_ext_ack *extack)
{
	struct braid_device *device;

	/* An RDMA device is the whole host's, whichever namespace it is in. */
	if (!capable(CAP_NET_ADMIN))
		return -EPERM;
	if (tb[IFLA_ADDRESS] && (nla_len(tb[IFLA_ADDRESS]) != ETH_ALEN ||
				 !is_valid_ether_addr(nla_data(tb[IFLA_ADDRESS])))) {
		NL_SET_ERR_MSG_ATTR(extack, tb[IFLA_ADDRESS], "not a unicast MAC address");
		return -EADDRNOTAVAIL;
	}
	list_for_each_entry(device, &braid_devices, link) {
		if (tb[IFLA_IFNAME] && !nla_strcmp(tb[IFLA_IFNAME], device->node.netdev->name)) {
			NL_SET_ERR_MSG(extack, "a Braid device of that name already exists");
			return -EEXIST;
		}
	}
	return 0;
}

struct rtnl_link_ops braid_link_ops = {
	.kind = BRAID_LINK_KIND,
	.priv_size = sizeof(struct braid_device),
	.setup = setup,
	.validate = validate,
};

static int address_event(struct net_device *netdev)
{
	if (netdev->netdev_ops == &netdev_ops)
		braid_node_changed(&((struct braid_device *)netdev_priv(netdev))->node);
	return NOTIFY_DONE;
}

static int inet_event(struct notifier_block *block, unsigned long event, void *data)
{
	return address_event(((struct in_ifaddr *)data)->ifa_dev->dev);
}

static int inet6_event(struct notifier_block *block, unsigned long event, void *data)
{
	return address_event(((struct inet6_ifaddr *)data)->idev->dev);
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(data);

	if (netdev->netdev_ops != &netdev_ops)
		return NOTIFY_DONE;
	braid_rdma_netdev_event(netdev, event);
	if (event == NETDEV_REGISTER)
		braid_locality_update(netdev_priv(netdev));
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_event };
static struct notifier_block inet_notifier = { .notifier_call = inet_event };
static struct notifier_block inet6_notifier = { .notifier_call = inet6_event };

static void unregister_notifiers(void)
{
	unregister_inet6addr_notifier(&inet6_notifier);
	unregister_inetaddr_notifier(&inet_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
}

int braid_netdevs_init(void)
{
	int err = register_netdevice_notifier(&netdev_notifier);

	if (err)
		return err;
	register_inetaddr_notifier(&inet_notifier);
	register_inet6addr_notifier(&inet6_notifier);
	err = rtnl_link_register(&braid_link_ops);
	if (err)
		unregister_notifiers();
	return err;
}

void braid_netdevs_exit(void)
{
	rtnl_link_unregister(&braid_link_ops);
	unregister_notifiers();
}
