// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The udp rail's routes. Each is looked up for one interface and its address,
 * so that no host needs policy routing.
 */
#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>
#include <net/xfrm.h>

#include "node.h"
#include "udp.h"

#define MAX_PACKET	16384

/* A batch's IP length must fit in 16 bits. */
#define MAX_BURST	(SZ_64K - BRAID_HEADROOM)

static struct flowi4 flow4(const struct braid_udp_route *route, int ifindex)
{
	return (struct flowi4) {
		.flowi4_oif = ifindex,
		.flowi4_iif = LOOPBACK_IFINDEX,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = route->from.ip4,
		.daddr = route->to.ip4,
		.fl4_sport = htons(BRAID_UDP_PORT),
		.fl4_dport = htons(BRAID_UDP_PORT),
	};
}

static struct dst_entry *find4(struct braid_udp_route *route,
			       struct braid_udp_binding *binding)
{
	struct flowi4 flow = flow4(route, binding->dev->ifindex), copy = flow;
	struct net *net = dev_net(binding->dev);
	struct fib_result result = {};
	struct rtable *rt;
	bool routed;

	if (!flow.saddr || !flow.daddr)
		return NULL;

	/* Given an interface, the output lookup would take anything for on-link. */
	routed = !fib_lookup(net, &copy, &result, 0);
	if (!route->to_all && (ipv4_is_multicast(flow.daddr) || ipv4_is_lbcast(flow.daddr) ||
			       (routed && result.type != RTN_UNICAST)))
		return NULL;
	route->adjacent = routed && !route->to_all && !result.nhc->nhc_gw_family;
	if (ipv6_addr_v4mapped(&route->gateway) && !route->adjacent && !route->to_all) {
		flow.daddr = route->gateway.s6_addr32[3];
		flow.flowi4_flags = FLOWI_FLAG_KNOWN_NH;
	} else if (!routed && !route->to_all) {
		return NULL;
	}
	rt = ip_route_output_key(net, &flow);
	route->cookie = 0;
	return IS_ERR(rt) ? NULL : &rt->dst;
}

static struct dst_entry *lookup6(struct braid_udp_route *route,
				 struct braid_udp_binding *binding, bool by_gateway)
{
	struct flowi6 flow = {
		.flowi6_oif = binding->dev->ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.flowi6_flags = by_gateway ? FLOWI_FLAG_KNOWN_NH : 0,
		.saddr = route->from.ip6,
		.daddr = by_gateway ? route->gateway : route->to.ip6,
		.fl6_sport = htons(BRAID_UDP_PORT),
		.fl6_dport = htons(BRAID_UDP_PORT),
	};
	struct dst_entry *dst;

	/* Only a bound socket makes the interface more than a wish. */
	dst = ip6_dst_lookup_flow(dev_net(binding->dev), binding->sock6->sk, &flow, NULL);
	return IS_ERR(dst) ? NULL : dst;
}

static struct dst_entry *find6(struct braid_udp_route *route,
			       struct braid_udp_binding *binding)
{
	struct dst_entry *dst;

	if (!binding->sock6 || ipv6_addr_any(&route->from.ip6) ||
	    ipv6_addr_any(&route->to.ip6) ||
	    ipv6_addr_is_multicast(&route->to.ip6) != route->to_all ||
	    ipv6_addr_equal(&route->from.ip6, &route->to.ip6))
		return NULL;
	dst = lookup6(route, binding, false);
	route->adjacent = dst && !route->to_all &&
			  !(dst_rt6_info(dst)->rt6i_flags & RTF_GATEWAY);
	if (!ipv6_addr_any(&route->gateway) && !ipv6_addr_v4mapped(&route->gateway) &&
	    !route->adjacent && !route->to_all) {
		dst_release(dst);
		dst = lookup6(route, binding, true);
	}
	if (dst)
		route->cookie = rt6_get_cookie(dst_rt6_info(dst));
	return dst;
}

static bool link_local(const struct in6_addr *ip)
{
	return ipv6_addr_type(ip) & IPV6_ADDR_LINKLOCAL;
}

/*
 * Nearly every interface has a link-local address. Where both ends have IPv4
 * too, that says which are meant to talk, and saves probing all the others.
 */
static bool may_use_ipv6(const struct braid_udp_route *route)
{
	return !route->from.ip4 || !route->to.ip4 ||
	       !(link_local(&route->from.ip6) || link_local(&route->to.ip6));
}

/* Looks the route up afresh, under RCU. Returns whether there is one. */
bool braid_udp_route_find(struct braid_udp_route *route,
			  struct braid_udp_binding *binding)
{
	struct dst_entry *dst;

	route->from = braid_udp_own(binding->port);
	dst = find4(route, binding);
	route->ipv6 = !dst;
	if (!dst && may_use_ipv6(route))
		dst = find6(route, binding);
	/* An address of this host's own leads to the loopback interface. */
	if (dst && xfrm_dst_path(dst)->dev != binding->dev) {
		dst_release(dst);
		dst = NULL;
	}
	route->adjacent = dst && route->adjacent && !dst_xfrm(dst) && !dst->lwtstate &&
			  binding->dev->type == ARPHRD_ETHER;
	dst_release(route->dst);
	route->dst = dst;
	return dst;
}

/* What the reverse path filter will do with the peer's packets. */
static enum braid_reason filtered(struct braid_udp_route *route,
				  struct net_device *dev)
{
	struct in_device *in = __in_dev_get_rcu(dev);
	int mode = in ? IN_DEV_RPFILTER(in) : 0;
	struct flowi4 flow = flow4(route, 0);
	struct fib_result result = {};

	if (route->ipv6 || !mode)
		return BRAID_REASON_NONE;
	if (fib_lookup(dev_net(dev), &flow, &result, 0) || !result.fi)
		return BRAID_REASON_RP_FILTER_LOOSE;
	if (mode == 1 && !fib_info_nh_uses_dev(result.fi, dev))
		return BRAID_REASON_RP_FILTER;
	return BRAID_REASON_NONE;
}

void braid_udp_route_query(struct braid_route *base, struct braid_route_state *state)
{
	struct braid_udp_route *route = braid_udp_route(base);
	struct braid_udp_binding *binding;
	u32 headers;

	guard(rcu)();
	binding = rcu_dereference(braid_udp_port(base->port)->binding);
	if (!binding || !braid_udp_route_find(route, binding)) {
		state->reason = binding ? BRAID_REASON_NO_ROUTE : BRAID_REASON_ABSENT;
		return;
	}
	headers = sizeof(struct udphdr) +
		  (route->ipv6 ? sizeof(struct ipv6hdr) : sizeof(struct iphdr));
	state->limit = clamp(dst_mtu(route->dst), headers, MAX_PACKET + headers) - headers;
	state->burst_limit = MAX_BURST;
	state->reason = filtered(route, binding->dev);
}

void braid_udp_route_heard(struct braid_route *base, const struct sk_buff *skb)
{
	struct braid_udp_route *route = braid_udp_route(base);

	route->heard = skb && route->adjacent && skb_mac_header_was_set(skb) &&
		       skb_mac_header_len(skb) >= ETH_HLEN;
	ether_addr_copy(route->mac, route->heard ? eth_hdr(skb)->h_source : route->to.mac);
}

struct braid_route *braid_udp_route_open(struct braid_port *base,
					 const struct braid_rail_address *to,
					 const struct braid_rail_settings *settings)
{
	struct braid_udp_route *route = kzalloc(sizeof(*route), GFP_KERNEL);
	struct braid_udp_port *port = braid_udp_port(base);

	if (!route)
		return ERR_PTR(-ENOMEM);
	route->route.port = base;
	route->to = *braid_udp_address(to);
	route->gateway = settings->gateway;
	route->dscp = settings->dscp;
	ether_addr_copy(route->mac, route->to.mac);

	guard(mutex)(&port->routes_mutex);
	list_add(&route->link, &port->routes);
	return &route->route;
}

void braid_udp_route_close(struct braid_route *base)
{
	struct braid_udp_route *route = braid_udp_route(base);

	guard(mutex)(&braid_udp_port(base->port)->routes_mutex);
	list_del(&route->link);
	dst_release(route->dst);
	kfree(route);
}

/* The port has had no binding for a grace period, and its namespace may go. */
void braid_udp_routes_forget(struct braid_udp_port *port)
{
	struct braid_udp_route *route;

	guard(mutex)(&port->routes_mutex);
	list_for_each_entry(route, &port->routes, link) {
		dst_release(route->dst);
		route->dst = NULL;
	}
}

/* Under RCU. */
bool braid_ip_on_link(struct net_device *dev, const struct in6_addr *ip)
{
	struct in_device *in = __in_dev_get_rcu(dev);
	const struct in_ifaddr *ifa;

	if (!ipv6_addr_v4mapped(ip))
		return link_local(ip) || ipv6_chk_prefix(ip, dev);
	if (!in)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in)
		if (inet_ifa_match(ip->s6_addr32[3], ifa))
			return true;
	return false;
}

bool braid_udp_on_link(struct braid_port *port, const struct braid_rail_address *address)
{
	struct braid_udp_binding *binding;
	struct in6_addr ip;

	guard(rcu)();
	binding = rcu_dereference(braid_udp_port(port)->binding);
	return binding && port->ops->to_ip(address, 0, &ip) && braid_ip_on_link(binding->dev, &ip);
}
