// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The UD QP, which carries the transport's packets and the rail's own notes.
 */
#include "hca.h"

#define DEPTH		1024
#define GRH_SIZE	sizeof(struct ib_grh)

/* A posted receive. */
struct braid_hca_slot {
	struct ib_cqe cqe;
	struct sk_buff *skb;
	u64 dma;
};

/* Packets that were posted together. Only the last reports a completion. */
struct braid_hca_burst {
	struct ib_cqe cqe;
	struct list_head link;
	struct braid_hca_target *target;
	struct sk_buff *skb;
	u32 packets;
	int nr_parts;
	struct scatterlist parts[];
};

static u32 slot_size(const struct braid_hca_binding *binding)
{
	return GRH_SIZE + ib_mtu_enum_to_int(binding->address.mtu);
}

/* Leaves @slot as it was if there is no memory. */
static bool fill(struct braid_hca_binding *binding, struct braid_hca_slot *slot, gfp_t gfp)
{
	struct sk_buff *skb = __netdev_alloc_skb(NULL, slot_size(binding), gfp | __GFP_NOWARN);
	u64 dma;

	if (!skb)
		return false;
	dma = ib_dma_map_single(binding->ib, skb->data, slot_size(binding), DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(binding->ib, dma)) {
		kfree_skb(skb);
		return false;
	}
	slot->skb = skb;
	slot->dma = dma;
	return true;
}

static int post_receive(struct braid_hca_binding *binding, struct braid_hca_slot *slot)
{
	struct ib_sge sge = { slot->dma, slot_size(binding), binding->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .wr_cqe = &slot->cqe, .sg_list = &sge, .num_sge = 1 };
	struct braid_hca_packets *packets = &binding->packets;
	int err = 0;

	spin_lock_bh(&packets->lock);
	if (!binding->dead)
		err = ib_post_recv(packets->qp, &wr, NULL);
	spin_unlock_bh(&packets->lock);
	return err;
}

static void deliver(struct braid_hca_binding *binding, struct sk_buff *skb, const struct ib_wc *wc)
{
	struct braid_delivery delivery = { .segment = wc->byte_len - GRH_SIZE };
	const void *grh = skb_put(skb, wc->byte_len);

	if (*(u8 *)skb_pull(skb, GRH_SIZE))
		braid_port_receive(&binding->port->port, skb, &delivery);
	else
		braid_hca_note_receive(binding, skb, wc, grh);
}

static void received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct braid_hca_slot *slot = container_of(wc->wr_cqe, struct braid_hca_slot, cqe);
	struct braid_hca_binding *binding = cq->cq_context;
	struct braid_hca_slot full = *slot;
	bool taken;

	if (wc->status) {
		braid_hca_fail(binding);
		return;
	}
	/* Reclaim may be waiting for a storage target's answer. */
	taken = wc->byte_len > GRH_SIZE && wc->byte_len <= slot_size(binding) &&
		fill(binding, slot, GFP_ATOMIC | __GFP_MEMALLOC);
	if (post_receive(binding, slot))
		braid_hca_fail(binding);
	if (taken) {
		ib_dma_unmap_single(binding->ib, full.dma, slot_size(binding), DMA_FROM_DEVICE);
		deliver(binding, full.skb, wc);
	}
}

static void free_burst(struct braid_hca_binding *binding, struct braid_hca_burst *burst)
{
	ib_dma_unmap_sg(binding->ib, burst->parts, burst->nr_parts, DMA_TO_DEVICE);
	consume_skb(burst->skb);
	atomic_dec_return_release(&burst->target->sending);
	kfree(burst);
}

static void sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct braid_hca_burst *burst = container_of(wc->wr_cqe, struct braid_hca_burst, cqe);
	struct braid_hca_binding *binding = cq->cq_context;

	if (wc->status) {
		braid_hca_fail(binding);
		return;
	}
	spin_lock(&binding->packets.lock);
	list_del(&burst->link);
	binding->packets.room += burst->packets;
	spin_unlock(&binding->packets.lock);
	free_burst(binding, burst);
}

/* Returns false if the burst is still the caller's. */
static bool post_burst(struct braid_hca_binding *binding, struct braid_hca_burst *burst,
		       u32 segment, struct ib_ah *ah)
{
	struct braid_hca_packets *packets = &binding->packets;
	struct braid_hca_cursor cursor = { burst->parts };
	u32 left = burst->skb->len, length;
	struct ib_ud_wr *wr = packets->wrs;
	struct ib_sge *sges = packets->sges;

	lockdep_assert_held(&packets->lock);

	if (!ah || binding->dead || burst->packets > min(packets->room, BRAID_BURST_PACKETS) ||
	    !ib_dma_map_sg(binding->ib, burst->parts, burst->nr_parts, DMA_TO_DEVICE))
		return false;
	/* A burst's parts are no smaller than a page, so a packet lies in at most two. */
	for (; left; left -= min(left, segment), wr++) {
		length = min(left, segment);
		*wr = (struct ib_ud_wr) {
			.wr = { .next = &wr[1].wr, .sg_list = sges, .opcode = IB_WR_SEND },
			.ah = ah,
			.remote_qpn = burst->target->qpn,
			.remote_qkey = BRAID_HCA_QKEY,
		};
		wr->wr.num_sge = braid_hca_cut(&cursor, &length, sges, 2,
					       binding->pd->local_dma_lkey);
		sges += wr->wr.num_sge;
	}
	wr[-1].wr.next = NULL;
	wr[-1].wr.wr_cqe = &burst->cqe;
	wr[-1].wr.send_flags = IB_SEND_SIGNALED;

	packets->room -= burst->packets;
	list_add_tail(&burst->link, &packets->bursts);
	atomic_inc(&burst->target->sending);
	if (ib_post_send(packets->qp, &packets->wrs->wr, NULL))
		braid_hca_fail(binding);
	return true;
}

/* Takes @skb, which holds packets of @segment bytes. Without room, they are lost. */
void braid_hca_send(struct braid_hca_binding *binding, struct braid_hca_target *target,
		    struct sk_buff *skb, u32 segment, u8 way)
{
	unsigned int nr_parts = skb_shinfo(skb)->nr_frags + 1;
	struct braid_hca_burst *burst;
	bool posted = false;

	burst = braid_host_alloc(struct_size(burst, parts, nr_parts), true);
	if (burst) {
		burst->cqe.done = sent;
		burst->target = target;
		burst->skb = skb;
		burst->packets = DIV_ROUND_UP(skb->len, segment);
		sg_init_table(burst->parts, nr_parts);
		burst->nr_parts = skb_to_sgvec(skb, burst->parts, 0, skb->len);
		spin_lock_bh(&binding->packets.lock);
		posted = burst->nr_parts > 0 &&
			 post_burst(binding, burst, segment,
				    target->ahs[way % BRAID_HCA_WAYS] ?: target->ahs[0]);
		spin_unlock_bh(&binding->packets.lock);
	}
	if (!posted) {
		kfree(burst);
		kfree_skb(skb);
	}
}

static void swap_handles(struct braid_hca_binding *binding, struct braid_hca_target *target,
			 struct ib_ah **ahs)
{
	unsigned int i;

	spin_lock_bh(&binding->packets.lock);
	for (i = 0; i < BRAID_HCA_WAYS && !atomic_read_acquire(&target->sending); i++)
		swap(target->ahs[i], ahs[i]);
	spin_unlock_bh(&binding->packets.lock);
	for (i = 0; i < BRAID_HCA_WAYS; i++)
		if (ahs[i])
			rdma_destroy_ah(ahs[i], RDMA_DESTROY_AH_SLEEPABLE);
}

/* Gives a target that has no handles @ways of them, each with a flow label of its own. */
int braid_hca_target_aim(struct braid_hca_binding *binding, struct braid_hca_target *target,
			 struct rdma_ah_attr *av, unsigned int ways)
{
	struct ib_ah *ahs[BRAID_HCA_WAYS] = {}, *ah = NULL;
	unsigned int i;

	for (i = 0; i < ways && !IS_ERR(ah); i++) {
		if (ways > 1)
			av->grh.flow_label = get_random_u32_inclusive(1, IB_GRH_FLOWLABEL_MASK);
		ah = rdma_create_ah(binding->pd, av, RDMA_CREATE_AH_SLEEPABLE);
		ahs[i] = IS_ERR(ah) ? NULL : ah;
	}
	swap_handles(binding, target, ahs);
	return target->ahs[0] ? 0 : PTR_ERR(ah);
}

/* Takes its handles away, unless one is in use. Returns whether it has none. */
bool braid_hca_target_clear(struct braid_hca_binding *binding, struct braid_hca_target *target)
{
	struct ib_ah *ahs[BRAID_HCA_WAYS] = {};

	swap_handles(binding, target, ahs);
	return !target->ahs[0];
}

static int start(struct braid_hca_binding *binding)
{
	struct braid_hca_packets *packets = &binding->packets;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.pkey_index = binding->pkey_index,
		.port_num = binding->number,
		.qkey = BRAID_HCA_QKEY,
	};
	struct braid_hca_slot *slot;
	int err;

	err = ib_modify_qp(packets->qp, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY);
	for (slot = packets->slots; !err && slot < packets->slots + packets->nr_slots; slot++) {
		slot->cqe.done = received;
		err = fill(binding, slot, GFP_KERNEL) ? post_receive(binding, slot) : -ENOMEM;
	}
	attr.qp_state = IB_QPS_RTR;
	err = err ?: ib_modify_qp(packets->qp, &attr, IB_QP_STATE);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(packets->qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

int braid_hca_packets_open(struct braid_hca_binding *binding)
{
	const struct ib_device_attr *limits = &binding->ib->attrs;
	u32 depth = min3(DEPTH, limits->max_qp_wr, limits->max_cqe / 2);
	struct braid_hca_packets *packets = &binding->packets;
	struct ib_qp_init_attr init = {
		.cap = { .max_send_wr = depth, .max_send_sge = 2,
			 .max_recv_wr = depth, .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_UD,
	};
	struct ib_qp *qp;
	struct ib_cq *cq;

	packets->slots = kvcalloc(depth, sizeof(*packets->slots), GFP_KERNEL);
	if (!packets->slots)
		return -ENOMEM;
	packets->nr_slots = depth;
	packets->room = depth;
	cq = ib_alloc_cq_any(binding->ib, binding, 2 * depth, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	packets->cq = cq;
	init.send_cq = cq;
	init.recv_cq = cq;
	qp = ib_create_qp(binding->pd, &init);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	packets->qp = qp;
	binding->address.qpn = cpu_to_be32(qp->qp_num);
	return start(binding);
}

/* Destroying a QP is a fence even if its device has died, which draining it is not. */
void braid_hca_packets_close(struct braid_hca_binding *binding)
{
	struct braid_hca_packets *packets = &binding->packets;
	struct braid_hca_burst *burst, *next;
	struct braid_hca_slot *slot;

	/* A device in reset may refuse to leave a group. Better a leak than DMA to freed memory. */
	if (packets->qp && ib_destroy_qp(packets->qp)) {
		ibdev_warn(binding->ib, "a rail's QP could not be destroyed\n");
		/* Its completions would lead to what is freed next. */
		ib_modify_qp(packets->qp, &(struct ib_qp_attr) { .qp_state = IB_QPS_ERR },
			     IB_QP_STATE);
		irq_poll_disable(&packets->cq->iop);
		binding->pd = NULL;
		kref_get(&binding->refs);
		return;
	}
	if (packets->cq)
		ib_free_cq(packets->cq);
	list_for_each_entry_safe(burst, next, &packets->bursts, link)
		free_burst(binding, burst);
	for (slot = packets->slots; slot < packets->slots + packets->nr_slots && slot->skb;
	     slot++) {
		ib_dma_unmap_single(binding->ib, slot->dma, slot_size(binding), DMA_FROM_DEVICE);
		consume_skb(slot->skb);
	}
	kvfree(packets->slots);
}
