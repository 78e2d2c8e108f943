// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The parts of the lower device's verbs that packets, loans and links share.
 */
#include "hca.h"

#define HOP_LIMIT	64

/*
 * About half a second, for each of seven tries. A shorter time would have a slow
 * link repeat whole READs, and the transport's own timer is the one that counts.
 */
#define TIMEOUT		17
#define RETRIES		6

/* What every DMA engine takes in one piece, a bounce buffer too. */
#define MAX_RUN		SZ_64K

/* Nothing looks the MAC up for a kernel consumer, and hardware cannot do without. */
void braid_hca_aim(struct braid_hca_binding *binding, const struct braid_hca_address *to,
		   struct rdma_ah_attr *av)
{
	const struct braid_rail_settings *settings = &binding->port->settings;
	bool near = binding->address.infiniband || rdma_is_multicast_addr((void *)&to->gid);
	union ib_gid gid;

	memcpy(&gid, &to->gid, sizeof(gid));
	*av = (struct rdma_ah_attr) { .type = rdma_ah_find_type(binding->ib, binding->number) };
	rdma_ah_set_port_num(av, binding->number);
	rdma_ah_set_sl(av, settings->sl);
	/* An InfiniBand VF needs a GRH as RoCE does, and it names the sender to us. */
	rdma_ah_set_grh(av, &gid, 0, binding->gid->index, near ? 1 : HOP_LIMIT,
			settings->dscp << 2);
	av->grh.sgid_attr = binding->gid;
	if (binding->address.infiniband)
		rdma_ah_set_dlid(av, be16_to_cpu(to->lid));
	else
		ether_addr_copy(av->roce.dmac, to->mac);
}

/* An RC QP in INIT with a CQ of its own, or an error and neither. */
struct ib_qp *braid_hca_make_rc(struct braid_hca_binding *binding, struct ib_cq **cq,
				u32 depth, u32 sges, int access)
{
	struct ib_qp_init_attr init = {
		.cap = { .max_send_wr = depth, .max_send_sge = sges,
			 .max_recv_wr = 1, .max_recv_sge = 1 },
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.pkey_index = binding->pkey_index,
		.port_num = binding->number,
		.qp_access_flags = access,
	};
	struct ib_qp *qp;
	int err;

	*cq = ib_alloc_cq_any(binding->ib, binding, depth, IB_POLL_SOFTIRQ);
	if (IS_ERR(*cq))
		return ERR_CAST(*cq);
	init.send_cq = *cq;
	init.recv_cq = *cq;
	qp = ib_create_qp(binding->pd, &init);
	err = PTR_ERR_OR_ZERO(qp) ?:
	      ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				      IB_QP_ACCESS_FLAGS);
	if (!err)
		return qp;
	if (!IS_ERR(qp))
		ib_destroy_qp(qp);
	ib_free_cq(*cq);
	return ERR_PTR(err);
}

int braid_hca_start_rc(struct ib_qp *qp, const struct rdma_ah_attr *av, u8 mtu,
		       const struct braid_hca_end *local, const struct braid_hca_end *remote)
{
	u8 depth = clamp_t(u8, remote->depth, 1, local->depth);
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTR,
		.ah_attr = *av,
		.path_mtu = mtu,
		.dest_qp_num = be32_to_cpu(remote->qpn) & IB_MULTICAST_QPN,
		.rq_psn = be32_to_cpu(remote->psn) & IB_MULTICAST_QPN,
		.sq_psn = be32_to_cpu(local->psn),
		.max_dest_rd_atomic = depth,
		.max_rd_atomic = depth,
		.timeout = TIMEOUT,
		.retry_cnt = RETRIES,
	};
	int err;

	attr.ah_attr.grh.flow_label = be32_to_cpu(local->flow_label) & IB_GRH_FLOWLABEL_MASK;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
				      IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
				      IB_QP_MIN_RNR_TIMER);
	attr.qp_state = IB_QPS_RTS;
	return err ?: ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
					      IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
					      IB_QP_MAX_QP_RD_ATOMIC);
}

/*
 * Lists the memory of @transfer after its first @skip bytes, as far as there is
 * room. It is mapped afresh for each transfer, which is right for any DMA engine,
 * and for memory that was registered before the device came.
 */
int braid_hca_list_runs(struct scatterlist *runs, int max_runs,
			const struct braid_rail_transfer *transfer, u32 skip)
{
	const struct braid_extent *extent = transfer->extents;
	int count = 0;
	void *memory;
	u32 run;

	sg_init_table(runs, max_runs);
	while (extent < transfer->extents + transfer->nr_extents && count < max_runs) {
		if (skip >= extent->length) {
			skip -= extent++->length;
			continue;
		}
		run = extent->length - skip;
		memory = braid_pages_address(extent->pages, extent->offset + skip, &run);
		/* A key's pages must have no gaps, so a run is cut only between two. */
		run = min_t(u32, run, MAX_RUN - offset_in_page(memory));
		sg_set_buf(&runs[count++], memory, run);
		skip += run;
	}
	if (count)
		sg_mark_end(&runs[count - 1]);
	return count;
}

/* Takes up to @length bytes, which the list must have, and says how many it took. */
int braid_hca_cut(struct braid_hca_cursor *cursor, u32 *length, struct ib_sge *sges,
		  int max_sges, u32 lkey)
{
	u32 left = *length, part;
	int count = 0;

	for (; left && count < max_sges; left -= part, cursor->offset += part) {
		if (cursor->offset == sg_dma_len(cursor->sg))
			*cursor = (struct braid_hca_cursor) { sg_next(cursor->sg) };
		part = min(left, sg_dma_len(cursor->sg) - cursor->offset);
		sges[count++] = (struct ib_sge) { sg_dma_address(cursor->sg) + cursor->offset,
						  part, lkey };
	}
	*length -= left;
	return count;
}
