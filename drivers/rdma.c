// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The RDMA device: what it says of itself, and its coming and going.
 */
#include <net/addrconf.h>
#include <rdma/ib_mad.h>

#include "ah.h"
#include "qp.h"
#include "vf_ext/multicast.h"

#define UVERBS_MODULE_NAME	braid
#include <rdma/uverbs_named_ioctl.h>

#define GID_TABLE_SIZE		(2 * BRAID_MAX_ADDRESSES)

/* No maker has this OUI, and programs know no adapter by this number. */
#define VENDOR_ID		0xffffff
#define PART_ID			0x4272

/* ib_core wants a wrapper of the driver's around each object. */
struct braid_ucontext {
	struct ib_ucontext ib;
};

struct braid_pd {
	struct ib_pd ib;
};

static int UVERBS_HANDLER(BRAID_METHOD_DOORBELL)(struct uverbs_attr_bundle *attrs)
{
	struct braid_qp *qp = braid_qp_of(uverbs_attr_get_obj(attrs, BRAID_ATTR_DOORBELL_QP));

	braid_count(&qp->device->node, BRAID_COUNT_DOORBELLS, 1);
	braid_qp_run(qp);

	guard(rcu)();
	/* A stale answer costs an interrupt, or a moment's polling. */
	if (data_race(rcu_dereference(qp->endpoint.peer)->conn.tier) == BRAID_TIER_HOST) {
		braid_cq_invite(qp->ib->send_cq, true);
		braid_cq_invite(qp->ib->recv_cq, true);
	}
	return 0;
}

static int UVERBS_HANDLER(BRAID_METHOD_POLL)(struct uverbs_attr_bundle *attrs)
{
	braid_cq_assist(uverbs_attr_get_obj(attrs, BRAID_ATTR_POLL_CQ));
	return 0;
}

DECLARE_UVERBS_NAMED_METHOD(BRAID_METHOD_DOORBELL,
			    UVERBS_ATTR_IDR(BRAID_ATTR_DOORBELL_QP, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY));
ADD_UVERBS_METHODS(qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(BRAID_METHOD_DOORBELL));

DECLARE_UVERBS_NAMED_METHOD(BRAID_METHOD_POLL,
			    UVERBS_ATTR_IDR(BRAID_ATTR_POLL_CQ, UVERBS_OBJECT_CQ,
					    UVERBS_ACCESS_READ, UA_MANDATORY));
ADD_UVERBS_METHODS(cq_methods, UVERBS_OBJECT_CQ, &UVERBS_METHOD(BRAID_METHOD_POLL));

static const struct uapi_definition driver_methods[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &cq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &qp_methods),
	{}
};

static int query_device(struct ib_device *ib, struct ib_device_attr *attr,
			struct ib_udata *udata)
{
	*attr = (struct ib_device_attr) {
		.sys_image_guid = ib->node_guid,
		.vendor_id = VENDOR_ID,
		.vendor_part_id = PART_ID,
		.max_mr_size = U64_MAX,
		.page_size_cap = GENMASK(30, 12),
		.device_cap_flags = IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B |
				    IB_DEVICE_FLUSH_GLOBAL | IB_DEVICE_ATOMIC_WRITE |
				    IB_DEVICE_SRQ_RESIZE,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.max_qp = min_t(u32, braid_max_qps, IB_MULTICAST_QPN),
		.max_qp_wr = BRAID_MAX_WR,
		.max_send_sge = BRAID_MAX_SGE,
		.max_recv_sge = BRAID_MAX_SGE,
		.max_sge_rd = BRAID_MAX_SGE,
		.max_cq = BRAID_MAX_QP,
		.max_cqe = BRAID_MAX_CQE,
		.max_mr = BRAID_MAX_MR,
		.max_pd = BRAID_MAX_QP,
		.max_qp_rd_atom = BRAID_MAX_READS,
		.max_qp_init_rd_atom = BRAID_MAX_READS,
		.max_res_rd_atom = BRAID_MAX_READS * BRAID_MAX_QP,
		.atomic_cap = IB_ATOMIC_GLOB,
		.max_ah = BRAID_MAX_AH,
		.max_mcast_grp = BRAID_MAX_GROUPS,
		.max_mcast_qp_attach = BRAID_MAX_MEMBERS,
		.max_total_mcast_qp_attach = BRAID_MAX_MEMBERS,
		.max_mw = BRAID_MAX_MR,
		.max_srq = BRAID_MAX_QP,
		.max_srq_wr = BRAID_MAX_WR,
		.max_srq_sge = BRAID_MAX_SGE,
		.max_fast_reg_page_list_len = BRAID_MAX_FAST_PAGES,
		.max_pkeys = 1,
		/* About 0.13 s, as this is software on a host that may be busy. */
		.local_ca_ack_delay = 15,
	};
	return 0;
}

/* The nearest that verbs can say. Of equals, the fewest lanes suggest the least delay. */
static void express_speed(u32 mbps, struct ib_port_attr *attr)
{
	static const u8 widths[] = { IB_WIDTH_1X, IB_WIDTH_2X, IB_WIDTH_4X, IB_WIDTH_8X,
				     IB_WIDTH_12X };
	static const struct {
		u16 code;
		u32 mbps;
	} speeds[] = {
		{ IB_SPEED_SDR, 2500 }, { IB_SPEED_DDR, 5000 }, { IB_SPEED_FDR10, 10000 },
		{ IB_SPEED_EDR, 25000 }, { IB_SPEED_HDR, 50000 }, { IB_SPEED_NDR, 100000 },
	};
	u32 best = U32_MAX, error, i, j;

	for (i = 0; i < ARRAY_SIZE(widths); i++) {
		for (j = 0; j < ARRAY_SIZE(speeds); j++) {
			error = abs_diff(mbps, ib_width_enum_to_int(widths[i]) * speeds[j].mbps);
			if (error < best) {
				best = error;
				attr->active_width = widths[i];
				attr->active_speed = speeds[j].code;
			}
		}
	}
}

static int query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	bool up = netif_running(braid_device_of(ib)->node.netdev);

	attr->state = up ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attr->phys_state = up ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED;
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_4096;
	attr->gid_tbl_len = GID_TABLE_SIZE;
	attr->pkey_tbl_len = 1;
	attr->ip_gids = true;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->max_msg_sz = BRAID_MAX_MESSAGE;
	attr->max_vl_num = 1;
	express_speed(READ_ONCE(braid_device_of(ib)->node.speed), attr);
	return 0;
}

static int get_port_immutable(struct ib_device *ib, u32 port,
			      struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->gid_tbl_len = GID_TABLE_SIZE;
	immutable->pkey_tbl_len = 1;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	*pkey = IB_DEFAULT_PKEY_FULL;
	return index ? -EINVAL : 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *ib, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static struct rdma_hw_stats *alloc_stats(struct ib_device *ib, u32 port)
{
	return rdma_alloc_hw_stats_struct(braid_counters, BRAID_COUNTS,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int get_stats(struct ib_device *ib, struct rdma_hw_stats *stats, u32 port, int index)
{
	braid_counters_read(braid_device_of(ib), stats->value);
	return BRAID_COUNTS;
}

static int alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	struct braid_device *device = braid_device_of(context->device);

	guard(braid_noio)(&device->node.mutex);
	if (!braid_locality_may_open(device)) {
		/* The ioctl that brought us here would leak the task that it has noted. */
		put_task_struct(context->res.task);
		context->res.task = NULL;
		return -EACCES;
	}
	device->opened = true;
	return 0;
}

/* Contexts and PDs hold nothing of ours. */
static void release_ucontext(struct ib_ucontext *context)
{
}

static int accept_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static void dealloc_driver(struct ib_device *ib)
{
	struct braid_rdma *rdma = container_of(ib, struct braid_rdma, ib);

	WRITE_ONCE(rdma->device->has_rdma, false);
	netdev_put(rdma->device->node.netdev, &rdma->tracker);
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.driver_id = BRAID_DRIVER_ID,
	.uverbs_abi_ver = BRAID_ABI_VERSION,

	.alloc_hw_port_stats = alloc_stats,
	.alloc_mr = braid_alloc_mr,
	.alloc_mw = braid_alloc_mw,
	.alloc_pd = accept_pd,
	.alloc_ucontext = alloc_ucontext,
	.attach_mcast = braid_attach_mcast,
	.create_ah = braid_create_ah,
	.create_cq = braid_create_cq,
	.create_qp = braid_create_qp,
	.create_srq = braid_create_srq,
	.create_user_ah = braid_create_ah,
	.dealloc_driver = dealloc_driver,
	.dealloc_mw = braid_dealloc_mw,
	.dealloc_pd = accept_pd,
	.dealloc_ucontext = release_ucontext,
	.dereg_mr = braid_dereg_mr,
	.destroy_ah = braid_destroy_ah,
	.destroy_cq = braid_destroy_cq,
	.destroy_qp = braid_destroy_qp,
	.destroy_srq = braid_destroy_srq,
	.detach_mcast = braid_detach_mcast,
	/* Without this, removal would wait for every process to close. */
	.disassociate_ucontext = release_ucontext,
	.get_dma_mr = braid_get_dma_mr,
	.get_hw_stats = get_stats,
	.get_link_layer = get_link_layer,
	.get_port_immutable = get_port_immutable,
	.map_mr_sg = braid_map_mr_sg,
	.mmap = braid_mmap,
	.mmap_free = braid_mmap_free,
	.modify_qp = braid_modify_qp,
	.modify_srq = braid_modify_srq,
	.poll_cq = braid_poll_cq,
	.post_recv = braid_post_recv,
	.post_send = braid_post_send,
	.post_srq_recv = braid_post_srq_recv,
	.query_ah = braid_query_ah,
	.query_device = query_device,
	.query_pkey = query_pkey,
	.query_port = query_port,
	.query_qp = braid_query_qp,
	.query_srq = braid_query_srq,
	.reg_user_mr = braid_reg_user_mr,
	.req_notify_cq = braid_req_notify_cq,
	.rereg_user_mr = braid_rereg_user_mr,
	.resize_user_cq = braid_resize_cq,

	INIT_RDMA_OBJ_SIZE(ib_ah, braid_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, braid_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_mw, braid_mw, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, braid_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, braid_ib_qp, ib),
	INIT_RDMA_OBJ_SIZE(ib_srq, braid_srq, ib),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, braid_ucontext, ib),
};

static int newlink(const char *name, struct net_device *netdev)
{
	struct braid_device *device = netdev_priv(netdev);
	struct braid_rdma *rdma;
	int err;

	if (netdev->rtnl_link_ops != &braid_link_ops)
		return -EINVAL;
	if (xchg(&device->has_rdma, true))
		return -EEXIST;
	rdma = ib_alloc_device(braid_rdma, ib);
	if (!rdma) {
		WRITE_ONCE(device->has_rdma, false);
		return -ENOMEM;
	}
	rdma->device = device;
	netdev_hold(netdev, &rdma->tracker, GFP_KERNEL);
	ib_set_device_ops(&rdma->ib, &device_ops);
	strscpy(rdma->ib.node_desc, BRAID_LINK_KIND);
	addrconf_addr_eui48((u8 *)&rdma->ib.node_guid, netdev->dev_addr);
	rdma->ib.node_type = RDMA_NODE_IB_CA;
	rdma->ib.phys_port_cnt = 1;
	rdma->ib.num_comp_vectors = num_possible_cpus();
	rdma->ib.driver_def = driver_methods;

	err = ib_device_set_netdev(&rdma->ib, netdev, BRAID_PORT) ?:
	      ib_register_device(&rdma->ib, name, NULL);
	if (err)
		ib_dealloc_device(&rdma->ib);
	return err;
}

/* Under the RTNL. */
void braid_rdma_netdev_event(struct net_device *netdev, unsigned long event)
{
	struct ib_device *ib = ib_device_get_by_netdev(netdev, BRAID_DRIVER_ID);
	struct ib_event port = { .device = ib, .element.port_num = BRAID_PORT };

	if (!ib)
		return;
	if (event == NETDEV_UP || event == NETDEV_DOWN) {
		port.event = event == NETDEV_UP ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR;
		ib_dispatch_event(&port);
	}
	/* A move to another namespace looks the same, but for the state. */
	if (event == NETDEV_UNREGISTER && netdev->reg_state != NETREG_REGISTERED)
		ib_unregister_device_queued(ib);
	ib_device_put(ib);
}

/*
 * Clients lose a device in the reverse order of their registration. So as one
 * we hear of it before uverbs destroys its users' objects.
 */
static int client_add(struct ib_device *ib)
{
	return ib->ops.driver_id == BRAID_DRIVER_ID ? 0 : -EOPNOTSUPP;
}

static void client_remove(struct ib_device *ib, void *data)
{
	braid_qps_evict(braid_device_of(ib));
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = client_add,
	.remove = client_remove,
};

static struct rdma_link_ops link_ops = {
	.type = BRAID_LINK_KIND,
	.newlink = newlink,
};

int braid_rdma_init(void)
{
	int err = ib_register_client(&client);

	if (!err)
		rdma_link_register(&link_ops);
	return err;
}

void braid_rdma_exit(void)
{
	rdma_link_unregister(&link_ops);
	ib_unregister_driver(BRAID_DRIVER_ID);
	ib_unregister_client(&client);
}
