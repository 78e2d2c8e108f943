// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Notes: greetings, and the rail's own words about links.
 *
 * A configured peer is known only by its GID. So the first greeting goes to QP1,
 * which every port has, as a management datagram of a vendor's class.
 */
#include <net/ipv6.h>

#include "hca.h"

#define MAX_NOTES	1024
#define MAX_WAITING	8

#define MAD_CLASS	0x4b
#define MAD_VERSION	1

/* Locally administered, so no maker's. */
static const u8 mad_oui[] = { 0x02, 0x42, 0x52 };

/* @skb has BRAID_HEADROOM. */
void braid_hca_note_wrap(struct braid_hca_binding *binding, struct sk_buff *skb, u8 type)
{
	const struct braid_hca_note note = {
		.type = type,
		.length = cpu_to_be16(skb->len),
		.from = binding->address,
	};

	memcpy(skb_push(skb, sizeof(note)), &note, sizeof(note));
}

static void send_mad(struct braid_hca_neighbour *neighbour, const struct sk_buff *skb)
{
	struct braid_hca_binding *binding = neighbour->binding;
	struct ib_mad_send_buf *buffer;
	struct ib_vendor_mad *mad;

	if (!binding->agent || skb->len > IB_MGMT_VENDOR_DATA)
		return;
	buffer = ib_create_send_mad(binding->agent, 1, binding->pkey_index, 0, IB_MGMT_VENDOR_HDR,
				    IB_MGMT_VENDOR_DATA, GFP_KERNEL, IB_MGMT_BASE_VERSION);
	if (IS_ERR(buffer))
		return;
	mad = buffer->mad;
	mad->mad_hdr.base_version = IB_MGMT_BASE_VERSION;
	mad->mad_hdr.mgmt_class = MAD_CLASS;
	mad->mad_hdr.class_version = MAD_VERSION;
	mad->mad_hdr.method = IB_MGMT_METHOD_SEND;
	memcpy(mad->oui, mad_oui, sizeof(mad_oui));
	memcpy(mad->data, skb->data, skb->len);
	buffer->ah = neighbour->target.ahs[0];
	buffer->context[0] = &neighbour->target;
	atomic_inc(&neighbour->target.sending);
	if (ib_post_send_mad(buffer, NULL)) {
		atomic_dec(&neighbour->target.sending);
		ib_free_send_mad(buffer);
	}
}

static void mad_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	struct braid_hca_target *target = wc->send_buf->context[0];

	ib_free_send_mad(wc->send_buf);
	atomic_dec_return_release(&target->sending);
}

/* Takes a note that has been wrapped. */
void braid_hca_note_send(struct braid_hca_neighbour *neighbour, struct sk_buff *skb)
{
	lockdep_assert_held(&neighbour->binding->port->mutex);

	if (neighbour->target.ahs[0] && neighbour->target.qpn) {
		braid_hca_send(neighbour->binding, &neighbour->target, skb, skb->len,
			       get_random_u8());
		return;
	}
	if (!neighbour->target.ahs[0] && skb_queue_len(&neighbour->waiting) < MAX_WAITING) {
		__skb_queue_tail(&neighbour->waiting, skb);
		return;
	}
	if (neighbour->target.ahs[0])
		send_mad(neighbour, skb);
	consume_skb(skb);
}

void braid_hca_greet(struct braid_port *base, const struct braid_rail_address *to,
		     const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	struct braid_hca_port *port = braid_hca_port(base);
	struct braid_hca_neighbour *neighbour;
	struct braid_hca_binding *binding;

	guard(mutex)(&port->mutex);
	binding = port->binding;
	if (!binding || binding->dead) {
		kfree_skb(skb);
		return;
	}
	braid_hca_note_wrap(binding, skb, BRAID_HCA_GREETING);
	if (!to) {
		braid_hca_send(binding, &binding->everyone->target, skb, skb->len, 0);
		return;
	}
	neighbour = braid_hca_neighbour_find(binding, braid_hca_address(to), true);
	if (neighbour)
		braid_hca_note_send(neighbour, skb);
	else
		kfree_skb(skb);
}

/* Not every driver says which header a packet had, but ours are all of one kind. */
static bool sent_by(const struct braid_hca_binding *binding, const struct braid_hca_address *from,
		    const struct ib_wc *wc, const void *grh)
{
	bool ipv4 = ipv6_addr_v4mapped(&binding->address.gid);
	union ib_gid source, destination;

	ib_get_gids_from_rdma_hdr(grh, ipv4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6, &source,
				  &destination);
	return wc->wc_flags & IB_WC_GRH && from->kind == BRAID_HCA_KIND &&
	       !memcmp(&source, &from->gid, sizeof(source));
}

/* In a bottom half. Takes @skb; @grh stays valid while that does. */
void braid_hca_note_receive(struct braid_hca_binding *binding, struct sk_buff *skb,
			    const struct ib_wc *wc, const void *grh)
{
	struct braid_hca_note note;
	struct braid_delivery delivery = { .astray = true, .greeter = (void *)&note.from };

	if (skb_copy_bits(skb, 0, &note, sizeof(note)) || !sent_by(binding, &note.from, wc, grh)) {
		kfree_skb(skb);
	} else if (note.type == BRAID_HCA_GREETING) {
		skb_pull(skb, sizeof(note));
		skb_trim(skb, be16_to_cpu(note.length));
		delivery.segment = skb->len;
		braid_port_receive(&binding->port->port, skb, &delivery);
	} else if (skb->len >= sizeof(note) + sizeof(struct braid_hca_end) &&
		   skb_queue_len_lockless(&binding->notes) < MAX_NOTES) {
		skb_queue_tail(&binding->notes, skb);
		braid_hca_kick(binding);
	} else {
		kfree_skb(skb);
	}
}

static void mad_received(struct ib_mad_agent *agent, struct ib_mad_send_buf *request,
			 struct ib_mad_recv_wc *wc)
{
	const struct ib_vendor_mad *mad = (void *)wc->recv_buf.mad;
	struct sk_buff *skb = alloc_skb(sizeof(mad->data), GFP_KERNEL);

	/* Any user can send to QP1, but only an administrator from it. */
	if (skb && wc->wc->src_qp == 1) {
		skb_put_data(skb, mad->data, sizeof(mad->data));
		local_bh_disable();
		braid_hca_note_receive(agent->context, skb, wc->wc, wc->recv_buf.grh);
		local_bh_enable();
	} else {
		kfree_skb(skb);
	}
	ib_free_recv_mad(wc);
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

/* An InfiniBand subnet is one link, where the group reaches everyone. */
int braid_hca_notes_open(struct braid_hca_binding *binding)
{
	struct ib_mad_reg_req request = {
		.mgmt_class = MAD_CLASS,
		.mgmt_class_version = MAD_VERSION,
	};
	struct ib_mad_agent *agent;

	if (binding->address.infiniband)
		return 0;
	memcpy(request.oui, mad_oui, sizeof(mad_oui));
	__set_bit(IB_MGMT_METHOD_SEND, request.method_mask);
	agent = ib_register_mad_agent(binding->ib, binding->number, IB_QPT_GSI, &request, 0,
				      mad_sent, mad_received, binding, 0);
	if (IS_ERR(agent))
		return PTR_ERR(agent);
	binding->agent = agent;
	return 0;
}

void braid_hca_notes_close(struct braid_hca_binding *binding)
{
	if (binding->agent)
		ib_unregister_mad_agent(binding->agent);
}
