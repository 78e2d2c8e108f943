// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The udp rail's way out. A burst leaves as one segmentation offload packet.
 */
#include <linux/etherdevice.h>
#include <linux/netfilter.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/udp.h>

#include "udp.h"

/* Until the peer is heard, one burst in this many goes by the neighbour table. */
#define NEIGHBOUR_TURN	3

static struct udphdr *push_udp(struct sk_buff *skb, u32 segment, u16 port)
{
	struct udphdr *udp;

	if (skb->len > segment) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = segment;
		skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(skb->len, segment);
	}
	udp = skb_push(skb, sizeof(*udp));
	skb_reset_transport_header(skb);
	udp->source = htons(port);
	udp->dest = htons(BRAID_UDP_PORT);
	udp->len = htons(skb->len);
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
	return udp;
}

static void push_ipv4(struct braid_udp_route *route, struct sk_buff *skb,
		      struct udphdr *udp, u8 ecn)
{
	struct iphdr *ip;

	udp->check = ~udp_v4_check(skb->len, route->from.ip4, route->to.ip4, 0);
	ip = skb_push(skb, sizeof(*ip));
	*ip = (struct iphdr) {
		.version = IPVERSION,
		.ihl = sizeof(*ip) / 4,
		.tos = route->dscp << 2 | ecn,
		.tot_len = htons(skb->len),
		.id = htons(route->ip_id),
		.frag_off = htons(IP_DF),
		.ttl = route->to_all ? 1 : ip4_dst_hoplimit(route->dst),
		.protocol = IPPROTO_UDP,
		.saddr = route->from.ip4,
		.daddr = route->to.ip4,
	};
	ip_send_check(ip);
	/* The receiver joins packets only if these count up. */
	route->ip_id += skb_shinfo(skb)->gso_segs ?: 1;
	skb->protocol = htons(ETH_P_IP);
}

static void push_ipv6(struct braid_udp_route *route, struct sk_buff *skb,
		      struct udphdr *udp, u8 ecn)
{
	struct ipv6hdr *ip;

	udp->check = ~udp_v6_check(skb->len, &route->from.ip6, &route->to.ip6, 0);
	ip = skb_push(skb, sizeof(*ip));
	/* Some routers hash the flow label in place of the ports. */
	ip6_flow_hdr(ip, route->dscp << 2 | ecn, htonl(ntohs(udp->source)));
	ip->payload_len = udp->len;
	ip->nexthdr = IPPROTO_UDP;
	ip->hop_limit = ip6_dst_hoplimit(route->dst);
	ip->saddr = route->from.ip6;
	ip->daddr = route->to.ip6;
	skb->protocol = htons(ETH_P_IPV6);
}

/* Returns whether the packet is still ours, and still goes where we meant it to. */
static bool pass_hook(struct braid_udp_route *route, struct sk_buff *skb,
		      unsigned int hook)
{
	struct dst_entry *dst = route->dst;
	struct net *net = dev_net(skb->dev);

	if (nf_hook(route->ipv6 ? NFPROTO_IPV6 : NFPROTO_IPV4, hook, net, NULL, skb,
		    NULL, skb->dev, dst->output) != 1)
		return false;
	if (skb_dst(skb) == dst)
		return true;
	dst_output(net, NULL, skb);
	return false;
}

/*
 * Linux answers ARP for any of its addresses on any interface, so where rails
 * share a subnet the neighbour table may lead them all to one NIC. Frames go to
 * the MAC of the peer's rail instead, past the same firewall. Some clouds take
 * only what their own ARP answers gave, hence the occasional turn for that.
 */
static void output(struct braid_udp_route *route, struct sk_buff *skb)
{
	struct net_device *dev = skb->dev;

	if (!route->adjacent || !is_valid_ether_addr(route->mac) ||
	    (!route->heard && !(++route->tries % NEIGHBOUR_TURN))) {
		if (route->ipv6)
			ip6_local_out(dev_net(dev), NULL, skb);
		else
			ip_local_out(dev_net(dev), NULL, skb);
		return;
	}
	if (!pass_hook(route, skb, NF_INET_LOCAL_OUT) ||
	    !pass_hook(route, skb, NF_INET_POST_ROUTING))
		return;
	if (skb_cow_head(skb, LL_RESERVED_SPACE(dev)) ||
	    dev_hard_header(skb, dev, ntohs(skb->protocol), route->mac, NULL,
			    skb->len) < 0)
		kfree_skb(skb);
	else
		dev_queue_xmit(skb);
}

static void transmit(struct braid_udp_route *route, struct sk_buff *skb, u32 segment,
		     u16 port, u8 ecn)
{
	struct braid_udp_binding *binding;
	struct udphdr *udp;

	guard(rcu)();
	binding = rcu_dereference(braid_udp_port(route->route.port)->binding);
	if (!binding || (!(route->dst && dst_check(route->dst, route->cookie)) &&
			 !braid_udp_route_find(route, binding))) {
		kfree_skb_reason(skb, SKB_DROP_REASON_IP_OUTNOROUTES);
		return;
	}
	memset(skb->cb, 0, sizeof(skb->cb));
	udp = push_udp(skb, segment, port);
	if (route->ipv6)
		push_ipv6(route, skb, udp, ecn);
	else
		push_ipv4(route, skb, udp, ecn);
	skb_reset_network_header(skb);
	skb->dev = binding->dev;
	/* The queue and the VLAN's priority follow from this, as for a socket. */
	skb->priority = skb->priority ?: rt_tos2priority(route->dscp << 2);
	skb_dst_set_noref(skb, route->dst);
	output(route, skb);
}

void braid_udp_send(struct braid_route *route, struct sk_buff *skb, u32 segment,
		    u8 vpath)
{
	/* A queue for each flow, which most NICs have by default, then parts the lanes. */
	transmit(braid_udp_route(route), skb, segment,
		 BRAID_UDP_SOURCE_PORT + skb->priority * BRAID_VPATHS + vpath, INET_ECN_ECT_0);
}

/* Only an administrator can send from our own port. */
static void greet(struct braid_port *port, const struct braid_udp_address *to,
		  bool to_all, const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	struct braid_udp_route route = {
		.route.port = port,
		.to = *to,
		.gateway = settings->gateway,
		.dscp = settings->dscp,
		.to_all = to_all,
		.tries = get_random_u32_below(NEIGHBOUR_TURN),
	};

	if (!skb)
		return;
	ether_addr_copy(route.mac, to->mac);
	local_bh_disable();
	scoped_guard(rcu) {
		transmit(&route, skb, skb->len, BRAID_UDP_PORT, INET_ECN_NOT_ECT);
		dst_release(route.dst);
	}
	local_bh_enable();
}

void braid_udp_greet(struct braid_port *port, const struct braid_rail_address *to,
		     const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	const struct braid_udp_address all4 = { .ip4 = htonl(INADDR_ALLHOSTS_GROUP) };
	const struct braid_udp_address all6 = { .ip6 = IN6ADDR_LINKLOCAL_ALLNODES_INIT };

	if (!to)
		greet(port, &all4, true, settings, skb_copy(skb, GFP_KERNEL));
	greet(port, to ? braid_udp_address(to) : &all6, !to, settings, skb);
}
