// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes each rxe device whose name starts with "strict" behave like a small
 * adapter. It gets low limits and holds kernel consumers to them, takes real DMA
 * addresses, wants the right MAC, and sleeps where hardware drivers do. With
 * swiotlb=force, a buffer that is not mapped or synced right has the wrong bytes.
 *
 * Load it before its consumers, so that it hears of a device first and of its
 * removal last. QP1 is older than that, and must carry nothing.
 */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

#include "../../drivers/compat.h"

#define MAX_WR		16
#define MAX_SGE		2
#define MAX_SGE_RD	1
#define MAX_PAGES	7
#define MAX_READS	2

static char peer_mac[3 * ETH_ALEN];
module_param_string(peer_mac, peer_mac, sizeof(peer_mac), 0644);
MODULE_PARM_DESC(peer_mac, "The only foreign unicast MAC that an address may have");

static int valid_keys;
module_param(valid_keys, int, 0444);
MODULE_PARM_DESC(valid_keys, "Keys that have been registered and not invalidated");

static DEFINE_SPINLOCK(keys_lock);
static struct platform_device *engine;
/* What the device did before we stepped in. */
static typeof_member(struct ib_device, ops) rxe;

static void count_keys(int change)
{
	unsigned long flags;

	spin_lock_irqsave(&keys_lock, flags);
	valid_keys += change;
	spin_unlock_irqrestore(&keys_lock, flags);
}

static u64 seen_by_rxe(u64 dma)
{
	WARN_ONCE(!pfn_valid(PHYS_PFN(dma)), "%#llx is no DMA address\n", dma);
	return (uintptr_t)phys_to_virt(dma);
}

static struct ib_sge *translate(struct ib_sge *to, const struct ib_sge *from, int count)
{
	int i;

	for (i = 0; i < count; i++) {
		to[i] = from[i];
		to[i].addr = seen_by_rxe(from[i].addr);
	}
	return to;
}

static int post_one(struct ib_qp *qp, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad;
	struct ib_sge sges[MAX_SGE];
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_reg_wr reg;
		struct ib_ud_wr ud;
	} copy = { .wr = *wr };

	if (WARN_ON_ONCE(wr->num_sge > (wr->opcode == IB_WR_RDMA_READ ? MAX_SGE_RD : MAX_SGE)))
		return -EINVAL;
	if (qp->qp_type == IB_QPT_UD)
		copy.ud = *ud_wr(wr);
	else if (wr->opcode == IB_WR_RDMA_READ)
		copy.rdma = *rdma_wr(wr);
	else if (wr->opcode == IB_WR_REG_MR)
		copy.reg = *reg_wr(wr);
	WARN_ON_ONCE(wr->opcode == IB_WR_REG_MR && copy.reg.access != IB_ACCESS_REMOTE_READ);
	count_keys((wr->opcode == IB_WR_REG_MR) - (wr->opcode == IB_WR_LOCAL_INV));
	copy.wr.next = NULL;
	copy.wr.sg_list = translate(sges, wr->sg_list, wr->num_sge);
	return rxe.post_send(qp, &copy.wr, &bad);
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	int err = 0;

	for (; wr && !err; wr = wr->next) {
		*bad = wr;
		err = post_one(qp, wr);
	}
	WARN_ON_ONCE(err == -ENOMEM);
	return err;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct ib_recv_wr copy = *wr;
	struct ib_sge sges[MAX_SGE];

	if (WARN_ON_ONCE(wr->next || wr->num_sge > MAX_SGE))
		return -EINVAL;
	copy.sg_list = translate(sges, wr->sg_list, wr->num_sge);
	return rxe.post_recv(qp, &copy, bad);
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *list, int count, unsigned int *offset)
{
	struct scatterlist *sg;
	int i, mapped;

	for_each_sg(list, sg, count, i)
		sg_dma_address(sg) = seen_by_rxe(sg_dma_address(sg));
	mapped = rxe.map_mr_sg(mr, list, count, offset);
	for_each_sg(list, sg, count, i)
		sg_dma_address(sg) = virt_to_phys((void *)(uintptr_t)sg_dma_address(sg));
	return mapped;
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	might_sleep();
	return WARN_ON_ONCE(pages > MAX_PAGES) ? ERR_PTR(-EINVAL) : rxe.alloc_mr(pd, type, pages);
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	const struct ib_qp_cap *cap = &init->cap;

	might_sleep();
	if (WARN_ON_ONCE(max(cap->max_send_wr, cap->max_recv_wr) > MAX_WR ||
			 max(cap->max_send_sge, cap->max_recv_sge) > MAX_SGE))
		return -EINVAL;
	return rxe.create_qp(qp, init, udata);
}

static void check_address(const struct rdma_ah_attr *av)
{
	u8 own[ETH_ALEN], peer[ETH_ALEN] = {};
	const u8 *mac = av->roce.dmac;

	rdma_read_gid_l2_fields(av->grh.sgid_attr, NULL, own);
	mac_pton(peer_mac, peer);
	WARN_ONCE(!av->grh.hop_limit, "an address has no hop limit\n");
	WARN_ONCE(rdma_is_multicast_addr((void *)&av->grh.dgid) ? !is_multicast_ether_addr(mac) :
		  !ether_addr_equal(mac, memcmp(&av->grh.dgid, &av->grh.sgid_attr->gid,
						sizeof(av->grh.dgid)) ? peer : own),
		  "%pI6c is not at %pM\n", &av->grh.dgid, mac);
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	might_sleep();
	if (mask & IB_QP_AV)
		check_address(&attr->ah_attr);
	WARN_ON_ONCE(mask & IB_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > MAX_READS);
	WARN_ON_ONCE(mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic > MAX_READS);
	return rxe.modify_qp(qp, attr, mask, udata);
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	/* Otherwise some drivers spin until their firmware answers. */
	WARN_ON_ONCE(!(init->flags & RDMA_CREATE_AH_SLEEPABLE));
	check_address(init->ah_attr);
	return rxe.create_ah(ah, init, udata);
}

static int strict_add(struct ib_device *ib)
{
	if (ib->ops.driver_id != RDMA_DRIVER_RXE || !str_has_prefix(dev_name(&ib->dev), "strict"))
		return -EOPNOTSUPP;
	rxe = ib->ops;
	ib->ops.post_send = post_send;
	ib->ops.post_recv = post_recv;
	ib->ops.map_mr_sg = map_mr_sg;
	ib->ops.alloc_mr = alloc_mr;
	ib->ops.create_qp = create_qp;
	ib->ops.modify_qp = modify_qp;
	ib->ops.create_ah = create_ah;
	ib->attrs.max_qp_wr = MAX_WR;
	ib->attrs.max_send_sge = MAX_SGE;
	ib->attrs.max_recv_sge = MAX_SGE;
	ib->attrs.max_sge_rd = MAX_SGE_RD;
	ib->attrs.max_fast_reg_page_list_len = MAX_PAGES;
	ib->attrs.max_qp_rd_atom = MAX_READS;
	ib->attrs.max_qp_init_rd_atom = MAX_READS;
	ib->dma_device = &engine->dev;
	return 0;
}

static void strict_remove(struct ib_device *ib, void *data)
{
	ib->dma_device = NULL;
	ib->ops = rxe;
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = strict_add,
	.remove = strict_remove,
};

static int __init strict_init(void)
{
	const struct platform_device_info info = {
		.name = KBUILD_MODNAME,
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(64),
	};
	int err;

	engine = platform_device_register_full(&info);
	if (IS_ERR(engine))
		return PTR_ERR(engine);
	err = ib_register_client(&client);
	if (err)
		platform_device_unregister(engine);
	return err;
}

static void __exit strict_exit(void)
{
	ib_unregister_client(&client);
	platform_device_unregister(engine);
}

module_init(strict_init);
module_exit(strict_exit);
MODULE_DESCRIPTION("Makes rxe as strict as a small adapter, for Braid's tests");
MODULE_LICENSE("Dual BSD/GPL");
