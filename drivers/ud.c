// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Unreliable datagrams, for UD QPs and QP1.
 */
#include <net/ip.h>

#include "ah.h"
#include "qp.h"
#include "vf_ext/multicast.h"

/* Datagrams in one run, after which the engine gets to send them. */
#define BUDGET		64

#define OWN_QKEY	0x80000000

/* What libibverbs expects in the SL of a RoCE v2 completion. */
#define SL_IPV6		1
#define SL_IPV4		2

/* @flags are &enum braid_message_flags. */
struct braid_ud_header {
	u8 type;
	u8 flags;
	u8 traffic_class;
	u8 hop_limit;
	__be32 flow_label;
	__be32 qpn;
	__be32 source_qpn;
	__be32 qkey;
	__be32 immediate;
	struct in6_addr sgid;
	struct in6_addr dgid;
};

static bool crowded(struct braid_node *node, struct in6_addr *to)
{
	return rdma_is_multicast_addr(to) ? braid_cast_must_wait(node, to) :
					    braid_mail_must_wait(node, to);
}

/* If this is true, the QP is kicked again. */
static bool must_wait(struct braid_qp *qp, struct in6_addr *to, bool served)
{
	struct braid_node *node = &qp->device->node;

	if (qp->type == IB_QPT_GSI || !crowded(node, to))
		return false;
	/* Those that were woken with it, and got nothing, line up first. */
	if (served) {
		braid_qp_kick(qp);
		return true;
	}
	braid_qp_await(qp);
	return crowded(node, to);
}

static enum braid_status send(struct braid_qp *qp, struct braid_request *request,
			      const struct braid_destination *to)
{
	const struct braid_message *message = &request->out.message;
	u32 qkey = request->wqe.ud.remote_qkey;
	struct braid_ud_header *header;
	u8 lane = to->sl % BRAID_LANES;
	struct braid_buf buf = {};
	struct sk_buff *skb;

	skb = alloc_skb(sizeof(struct braid_wire_cast) + sizeof(*header) + message->length,
			GFP_ATOMIC | __GFP_NOWARN);
	if (!skb) {
		braid_count(&qp->device->node, BRAID_COUNT_NO_MEMORY, 1);
		return BRAID_OK;
	}
	skb_reserve(skb, sizeof(struct braid_wire_cast));
	header = skb_put(skb, sizeof(*header) + message->length);
	*header = (struct braid_ud_header) {
		.type = BRAID_MAIL_MESSAGE,
		.flags = message->flags,
		.traffic_class = to->traffic_class,
		.hop_limit = to->hop_limit,
		.flow_label = cpu_to_be32(to->flow_label),
		.qpn = cpu_to_be32(request->wqe.ud.remote_qpn),
		.source_qpn = cpu_to_be32(qp->ib->qp_num),
		.qkey = cpu_to_be32(qkey & OWN_QKEY ? qp->attr.qkey : qkey),
		.immediate = message->immediate,
		.sgid = to->sgid,
		.dgid = to->dgid,
	};
	buf.bytes = skb->data;
	if (!braid_request_gather(qp, request, 0, &buf, sizeof(*header), message->length)) {
		kfree_skb(skb);
		return BRAID_LOCAL_PROTECTION;
	}
	if (rdma_is_multicast_addr(&header->dgid))
		braid_cast_send(&qp->device->node, &to->dgid, skb, lane);
	else
		braid_mail_send(&qp->device->node, &to->dgid, skb,
				qp->type == IB_QPT_GSI ? BRAID_MAIL_URGENT : BRAID_MAIL_UD, lane);
	return BRAID_OK;
}

void braid_ud_run(struct braid_qp *qp)
{
	struct braid_destination to;
	struct braid_request *request;
	unsigned int budget = BUDGET;

	lockdep_assert_held(&qp->lock);

	while (qp->state == IB_QPS_RTS && (request = braid_request_take(qp, true))) {
		if (!request->out.status && !braid_ah_read(qp->pd, request->wqe.ud.ah, &to))
			request->out.status = BRAID_LOCAL_OPERATION;
		if (!request->out.status && must_wait(qp, &to.dgid, budget != BUDGET)) {
			/* It stays in the queue, to be taken again. */
			qp->taken--;
			return;
		}
		request->out.status = request->out.status ?: send(qp, request, &to);
		braid_request_complete(qp, request);
		if (request->out.status) {
			WRITE_ONCE(qp->state, IB_QPS_SQE);
			braid_qp_flush(qp);
		} else if (!--budget) {
			braid_qp_kick(qp);
			return;
		}
	}
}

static bool is_ipv4(const struct braid_ud_header *header)
{
	return ipv6_addr_v4mapped(&header->sgid) && ipv6_addr_v4mapped(&header->dgid);
}

/* Consumers expect the IP header that a RoCE v2 packet would have had. */
static void write_grh(union rdma_network_hdr *grh, const struct braid_ud_header *header,
		      u32 length)
{
	memset(grh, 0, sizeof(*grh));
	if (is_ipv4(header)) {
		grh->roce4grh = (struct iphdr) {
			.version = IPVERSION,
			.ihl = sizeof(struct iphdr) / 4,
			.tos = header->traffic_class,
			.tot_len = htons(sizeof(struct iphdr) + length),
			.ttl = header->hop_limit,
			.protocol = IPPROTO_UDP,
			.saddr = header->sgid.s6_addr32[3],
			.daddr = header->dgid.s6_addr32[3],
		};
		ip_send_check(&grh->roce4grh);
		return;
	}
	ip6_flow_hdr((struct ipv6hdr *)grh, header->traffic_class,
		     header->flow_label & IPV6_FLOWLABEL_MASK);
	grh->ibgrh.paylen = htons(length);
	grh->ibgrh.next_hdr = IPPROTO_UDP;
	grh->ibgrh.hop_limit = header->hop_limit;
	memcpy(&grh->ibgrh.sgid, &header->sgid, sizeof(header->sgid));
	memcpy(&grh->ibgrh.dgid, &header->dgid, sizeof(header->dgid));
}

/* @skb starts with the GRH. */
static bool deliver(struct braid_qp *qp, const struct braid_ud_header *header,
		    struct sk_buff *skb)
{
	bool immediate = header->flags & BRAID_MESSAGE_IMMEDIATE;
	bool ipv4 = is_ipv4(header);
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = skb->len,
		.ex.imm_data = immediate ? header->immediate : 0,
		.src_qp = be32_to_cpu(header->source_qpn) & IB_MULTICAST_QPN,
		.wc_flags = IB_WC_GRH | IB_WC_WITH_NETWORK_HDR_TYPE |
			    (immediate ? IB_WC_WITH_IMM : 0),
		.sl = !qp->sq.entry ? 0 : ipv4 ? SL_IPV4 : SL_IPV6,
		.network_hdr_type = ipv4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6,
	};

	lockdep_assert_held(&qp->lock);

	if (qp->state < IB_QPS_RTR || qp->state == IB_QPS_ERR ||
	    be32_to_cpu(header->qkey) != qp->attr.qkey || !braid_receive_take(qp))
		return false;
	wc.status = braid_receive_aim(qp, skb->len);
	if (!wc.status && !braid_scatter_place(&qp->target, 0, braid_buf_wrap(skb), 0, skb->len))
		wc.status = IB_WC_LOC_PROT_ERR;
	braid_receive_complete(qp, &wc, header->flags & BRAID_MESSAGE_SOLICITED);

	/* A length is the sender's doing, and no sender may stop the QP. */
	if (wc.status && wc.status != IB_WC_LOC_LEN_ERR)
		braid_qp_fail(qp);
	return true;
}

struct arrival {
	struct braid_device *device;
	struct braid_ud_header header;
	struct sk_buff *skb;
};

static bool offer(u32 qpn, void *context)
{
	struct arrival *arrival = context;
	struct braid_qp *qp = xa_load(&arrival->device->qps, qpn);
	bool taken;

	if (!qp || braid_qp_connected(qp))
		return false;
	spin_lock(&qp->lock);
	taken = deliver(qp, &arrival->header, arrival->skb);
	spin_unlock(&qp->lock);
	return taken;
}

/* Under RCU. Returns whether a QP took it; @skb stays the caller's. */
bool braid_ud_receive(struct braid_peer *peer, struct sk_buff *skb, bool to_group)
{
	struct arrival arrival = { .device = braid_peer_device(peer), .skb = skb };
	struct braid_ud_header *header = &arrival.header;
	u32 length = skb->len - sizeof(*header);
	struct braid_node *node = peer->node;

	if (skb_copy_bits(skb, 0, header, sizeof(*header)) || header->type != BRAID_MAIL_MESSAGE ||
	    length > BRAID_MTU || braid_claim_holder(node, &header->sgid) != peer)
		return false;
	write_grh(skb_pull(skb, sizeof(*header) - sizeof(union rdma_network_hdr)), header,
		  length);
	if (rdma_is_multicast_addr(&header->dgid))
		return header->qpn == cpu_to_be32(IB_MULTICAST_QPN) &&
		       braid_group_visit(arrival.device, &header->dgid, offer, &arrival);
	/* A group's token is known to more devices than its source. */
	return !to_group && braid_claim_holder(node, &header->dgid) == node->self &&
	       offer(be32_to_cpu(header->qpn), &arrival);
}
