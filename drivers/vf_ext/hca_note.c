// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Notes: greetings, and the rail's own words about links.
 *
 * On InfiniBand a greeting is a UD packet, whose Q_Key only an administrator can
 * use, and a group reaches the whole partition. On RoCE anyone with a UDP socket
 * can make such a packet. So greetings go between privileged UDP ports there, which
 * also reach a peer that is known only by its address.
 */
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/udp_tunnel.h>
#include <rdma/ib_cache.h>

#include "hca.h"

#define MAX_NOTES	1024

/* Ours among the signatures of InfiniBand's groups. */
#define MGID_SIGNATURE	0x4252

/* @skb has BRAID_HEADROOM. */
void braid_hca_note_wrap(struct braid_hca_binding *binding, struct sk_buff *skb, u8 type)
{
	const struct braid_hca_note note = { .type = type, .from = binding->address };

	memcpy(skb_push(skb, sizeof(note)), &note, sizeof(note));
}

static bool over_ipv4(const struct braid_hca_binding *binding)
{
	return ipv6_addr_v4mapped(&binding->address.gid);
}

static void greet_by_udp(struct braid_hca_binding *binding, const struct in6_addr *to,
			 struct sk_buff *skb)
{
	struct sockaddr_in6 ip6 = { AF_INET6, htons(BRAID_ROCE_PORT), 0,
				    IN6ADDR_LINKLOCAL_ALLNODES_INIT };
	struct sockaddr_in ip4 = { AF_INET, htons(BRAID_ROCE_PORT),
				   { to ? to->s6_addr32[3] : htonl(INADDR_ALLHOSTS_GROUP) } };
	struct kvec data = { skb->data, skb->len };
	bool ipv4 = over_ipv4(binding);
	struct {
		struct cmsghdr header;
		union {
			struct in_pktinfo ip4;
			struct in6_pktinfo ip6;
		};
	} source = {};
	struct msghdr message = {
		.msg_name = ipv4 ? (void *)&ip4 : &ip6,
		.msg_namelen = ipv4 ? sizeof(ip4) : sizeof(ip6),
		.msg_control = &source,
		.msg_controllen = ipv4 ? CMSG_LEN(sizeof(source.ip4)) :
				  CMSG_LEN(sizeof(source.ip6)),
		.msg_flags = MSG_DONTWAIT,
	};

	/* The interface may have other addresses than the GID. */
	source.header = (struct cmsghdr) { message.msg_controllen, ipv4 ? SOL_IP : SOL_IPV6,
					   ipv4 ? IP_PKTINFO : IPV6_PKTINFO };
	if (ipv4)
		source.ip4.ipi_spec_dst.s_addr = binding->address.gid.s6_addr32[3];
	else
		source.ip6.ipi6_addr = binding->address.gid;
	if (to)
		ip6.sin6_addr = *to;
	/* No peer may have us send to many. */
	if (!to || (ipv6_addr_v4mapped(to) == ipv4 && !rdma_is_multicast_addr(&ip6.sin6_addr)))
		kernel_sendmsg(binding->socket, &message, &data, 1, data.iov_len);
	consume_skb(skb);
}

static void greet_by_ud(struct braid_hca_binding *binding, const struct braid_hca_address *to,
			struct sk_buff *skb)
{
	struct braid_hca_neighbour *neighbour = to ? braid_hca_neighbour_find(binding, to, true) :
						     NULL;

	if (to && !neighbour)
		kfree_skb(skb);
	else
		braid_hca_send(binding, to ? &neighbour->target : &binding->everyone->target, skb,
			       skb->len, get_random_u8());
}

void braid_hca_greet(struct braid_port *base, const struct braid_rail_address *address,
		     const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	const struct braid_hca_address *to = address ? braid_hca_address(address) : NULL;
	struct braid_hca_port *port = braid_hca_port(base);
	struct braid_hca_binding *binding;

	guard(braid_noio)(&port->mutex);
	binding = port->binding;
	if (!binding || binding->dead) {
		kfree_skb(skb);
		return;
	}
	braid_hca_note_wrap(binding, skb, BRAID_HCA_GREETING);
	if (binding->socket)
		greet_by_udp(binding, to ? &to->gid : NULL, skb);
	else
		greet_by_ud(binding, to, skb);
}

/* In a bottom half. Takes @skb, which came from @source. */
static void receive(struct braid_hca_binding *binding, struct sk_buff *skb,
		    const struct in6_addr *source, bool may_greet)
{
	struct braid_hca_note note;
	struct braid_delivery delivery = { .astray = true, .greeter = (void *)&note.from };
	bool valid = pskb_may_pull(skb, sizeof(note) + sizeof(struct braid_hca_end));

	if (valid)
		memcpy(&note, skb->data, sizeof(note));
	valid = valid && note.from.kind == BRAID_HCA_KIND &&
		ipv6_addr_equal(source, &note.from.gid);
	if (valid && note.type == BRAID_HCA_GREETING && may_greet) {
		skb_pull(skb, sizeof(note));
		delivery.segment = skb->len;
		braid_port_receive(&binding->port->port, skb, &delivery);
	} else if (valid && !skb->dev && skb_queue_len_lockless(&binding->notes) < MAX_NOTES) {
		skb_queue_tail(&binding->notes, skb);
		braid_hca_kick(binding);
	} else {
		kfree_skb(skb);
	}
}

/* RoCE always has the header, though not every driver says so, or says which kind. */
void braid_hca_note_receive(struct braid_hca_binding *binding, struct sk_buff *skb,
			    const struct ib_wc *wc, const void *grh)
{
	bool infiniband = binding->address.infiniband;
	union ib_gid gid, destination;
	struct in6_addr source = {};

	ib_get_gids_from_rdma_hdr(grh, over_ipv4(binding) ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6,
				  &gid, &destination);
	if (!infiniband || wc->wc_flags & IB_WC_GRH)
		memcpy(&source, &gid, sizeof(source));
	receive(binding, skb, &source, infiniband);
}

static int receive_udp(struct sock *sk, struct sk_buff *skb)
{
	struct braid_hca_binding *binding = rcu_dereference_sk_user_data(sk);
	struct in6_addr source;

	if (!binding || udp_hdr(skb)->source != htons(BRAID_ROCE_PORT)) {
		kfree_skb(skb);
		return 0;
	}
	if (sk->sk_family == AF_INET)
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &source);
	else
		source = ipv6_hdr(skb)->saddr;
	__skb_pull(skb, sizeof(struct udphdr));
	receive(binding, skb, &source, true);
	return 0;
}

/* Only a neighbour that a route leads to gets a link. */
void braid_hca_notes_run(struct braid_hca_binding *binding)
{
	unsigned int budget = skb_queue_len_lockless(&binding->notes);
	struct braid_hca_neighbour *neighbour;
	const struct braid_hca_note *note;
	struct sk_buff *skb;

	/* Any that come meanwhile bring their own kick. */
	while (budget-- && (skb = skb_dequeue(&binding->notes))) {
		note = (void *)skb->data;
		neighbour = braid_hca_neighbour_find(binding, &note->from, false);
		if (neighbour && kref_read(&neighbour->refs) > 1)
			braid_hca_link_hear(neighbour, note->type, (void *)(note + 1));
		consume_skb(skb);
	}
}

/* A namespace that is dying waits for the reviewer, which is the caller. */
static int open_socket(struct braid_hca_binding *binding)
{
	struct udp_tunnel_sock_cfg tunnel = {
		.sk_user_data = binding,
		.encap_type = 1,
		.encap_rcv = receive_udp,
	};
	struct udp_port_cfg config = {
		.family = over_ipv4(binding) ? AF_INET : AF_INET6,
		.local_udp_port = htons(BRAID_ROCE_PORT),
		.use_udp_checksums = true,
		.use_udp6_tx_checksums = true,
		.use_udp6_rx_checksums = true,
		.ipv6_v6only = true,
	};
	struct net *net = READ_ONCE(binding->port->net);
	int class = binding->port->settings.dscp << 2, err;
	struct net_device *dev;
	struct socket *socket;

	scoped_guard(rcu) {
		dev = rdma_read_gid_attr_ndev_rcu(binding->gid);
		config.bind_ifindex = IS_ERR(dev) ? 0 : dev->ifindex;
	}
	err = net && config.bind_ifindex ? udp_sock_create(net, &config, &socket) : -ENODEV;
	if (err)
		return err;
	socket->ops->setsockopt(socket, over_ipv4(binding) ? SOL_IP : SOL_IPV6,
				over_ipv4(binding) ? IP_TOS : IPV6_TCLASS, KERNEL_SOCKPTR(&class),
				sizeof(class));
	setup_udp_tunnel_sock(net, braid_tunnel(socket), &tunnel);
	binding->socket = socket;
	return 0;
}

static int join_everyone(struct braid_hca_binding *binding)
{
	struct in6_addr mgid = {};
	u16 pkey = 0;

	ib_get_cached_pkey(binding->ib, binding->number, binding->pkey_index, &pkey);
	mgid.s6_addr32[0] = htonl(0xff120000 | MGID_SIGNATURE);
	mgid.s6_addr16[2] = htons(pkey | 0x8000);
	mgid.s6_addr[15] = 1;

	guard(braid_noio)(&binding->port->mutex);
	binding->everyone = braid_hca_group_join(binding, &mgid, true);
	return binding->everyone ? 0 : -ENOMEM;
}

int braid_hca_notes_open(struct braid_hca_binding *binding)
{
	return binding->address.infiniband ? join_everyone(binding) : open_socket(binding);
}

void braid_hca_notes_close(struct braid_hca_binding *binding)
{
	if (binding->socket)
		udp_tunnel_sock_release(braid_tunnel(binding->socket));
	if (binding->everyone)
		braid_hca_group_leave(binding->everyone, true);
}
