// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The udp rail's sockets. They are ordinary ones, because the stack cuts a batch up
 * again before it reaches a tunnel socket. Each CPU takes at once what it has queued.
 */
#include <linux/etherdevice.h>
#include <linux/if_arp.h>
#include <net/inet_ecn.h>
#include <net/udp_tunnel.h>

#include "udp.h"

#define RECEIVE_BUFFER	(32 << 20)

/* More than one is there only if it came before the socket was ready. */
#define BUDGET		4

static DEFINE_PER_CPU(struct sk_buff *, dequeued);

static void take(struct braid_udp_binding *binding, struct sock *sk, struct sk_buff *skb)
{
	struct braid_udp_address own = braid_udp_own(binding->port);
	struct braid_udp_address from = { .kind = BRAID_UDP_KIND };
	struct braid_delivery delivery = {
		.segment = skb_shinfo(skb)->gso_size ?: skb->len,
	};

	/* Nothing else guards the payload. */
	if (!udp_hdr(skb)->check) {
		kfree_skb_reason(skb, SKB_DROP_REASON_UDP_CSUM);
		return;
	}
	if (sk->sk_family == AF_INET) {
		from.ip4 = ip_hdr(skb)->saddr;
		delivery.astray = ip_hdr(skb)->daddr != own.ip4;
		delivery.marked = INET_ECN_is_ce(ip_hdr(skb)->tos);
	} else {
		from.ip6 = ipv6_hdr(skb)->saddr;
		delivery.astray = !ipv6_addr_equal(&ipv6_hdr(skb)->daddr, &own.ip6);
		delivery.marked = INET_ECN_is_ce(ipv6_get_dsfield(ipv6_hdr(skb)));
	}
	if (udp_hdr(skb)->source == htons(BRAID_UDP_PORT)) {
		if (binding->dev->type == ARPHRD_ETHER)
			ether_addr_copy(from.mac, eth_hdr(skb)->h_source);
		delivery.greeter = (const void *)&from;
	}

	/* The transport may keep it for longer than either lasts. */
	skb_orphan(skb);
	skb->dev = NULL;
	braid_port_receive(&binding->port->port, skb, &delivery);
}

static int note(struct sock *sk, struct sk_buff *skb)
{
	this_cpu_write(dequeued, skb);
	return 0;
}

/*
 * A CPU may get a packet that another has queued. The fragments of a datagram must keep
 * their order all the same, so it has its turn among those from that port before the
 * next can be dequeued.
 */
static void take_next(struct braid_udp_binding *binding, struct sock *sk)
{
	struct sk_buff *skb;
	unsigned int turn;

	spin_lock(&binding->reading);
	sk->sk_socket->ops->read_skb(sk, note);
	skb = __this_cpu_xchg(dequeued, NULL);
	if (!skb) {
		spin_unlock(&binding->reading);
		return;
	}
	turn = ntohs(udp_hdr(skb)->source) % ARRAY_SIZE(binding->turns);
	spin_lock(&binding->turns[turn]);
	spin_unlock(&binding->reading);
	take(binding, sk, skb);
	spin_unlock(&binding->turns[turn]);
}

/* As for TCP, no transmit leads here without a pass through the backlog. */
static void data_ready(struct sock *sk)
{
	struct braid_udp_binding *binding = READ_ONCE(sk->sk_user_data);
	unsigned int budget = BUDGET;

	while (binding && budget-- && !(skb_queue_empty_lockless(&sk->sk_receive_queue) &&
					skb_queue_empty_lockless(&udp_sk(sk)->reader_queue)))
		take_next(binding, sk);
}

static int open_socket(struct braid_udp_binding *binding, u8 family,
		       struct socket **result)
{
	struct udp_port_cfg config = {
		.family = family,
		.local_udp_port = htons(BRAID_UDP_PORT),
		.bind_ifindex = binding->dev->ifindex,
		.use_udp_checksums = true,
		.use_udp6_tx_checksums = true,
		.use_udp6_rx_checksums = true,
		.ipv6_v6only = true,
	};
	struct socket *sock;
	int on = 1, off = 0;
	int err;

	err = udp_sock_create(dev_net(binding->dev), &config, &sock);
	if (err)
		return err;
	sock->ops->setsockopt(sock, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
	/* The host's default must not make a bottom half spin. */
	sock_setsockopt(sock, SOL_SOCKET, SO_BUSY_POLL, KERNEL_SOCKPTR(&off),
			sizeof(off));
	/* Reclaim may be waiting for a storage target's answer. */
	sk_set_memalloc(sock->sk);
	sock_set_rcvbuf(sock->sk, RECEIVE_BUFFER);
	/* A receiver that finds the binding finds it whole. */
	smp_store_release(&sock->sk->sk_user_data, binding);
	WRITE_ONCE(sock->sk->sk_data_ready, data_ready);
	*result = sock;
	return 0;
}

int braid_udp_listen(struct braid_udp_binding *binding)
{
	unsigned int i;
	int err;

	spin_lock_init(&binding->reading);
	for (i = 0; i < ARRAY_SIZE(binding->turns); i++)
		spin_lock_init(&binding->turns[i]);
	err = open_socket(binding, AF_INET, &binding->sock4);
	if (!err && ipv6_mod_enabled())
		err = open_socket(binding, AF_INET6, &binding->sock6);
	if (err)
		braid_udp_unlisten(binding);
	return err;
}

static void close_socket(struct socket *sock)
{
	if (sock) {
		sk_clear_memalloc(sock->sk);
		sock_release(sock);
	}
}

/* Giving up the reserve changes the socket's accounts, without the lock that arrivals take. */
static void hide_socket(struct socket *sock)
{
	if (sock)
		sock->sk->sk_prot->unhash(sock->sk);
}

void braid_udp_unlisten(struct braid_udp_binding *binding)
{
	hide_socket(binding->sock4);
	hide_socket(binding->sock6);
	/* For receivers that have found either already. */
	synchronize_net();
	close_socket(binding->sock4);
	close_socket(binding->sock6);
}
