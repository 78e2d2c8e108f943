/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A device: a netdev, and the RDMA device that may stand on it.
 *
 * The netdev owns all state. The RDMA device holds the netdev, so that state
 * outlasts every verbs object.
 */
#ifndef BRAID_DEVICE_H
#define BRAID_DEVICE_H

#include <linux/xarray.h>
#include <net/gro_cells.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_netlink.h>

#include "../uapi/braid-abi.h"
#include "mpath/node.h"

#define BRAID_PORT		1
#define BRAID_MTU		4096
#define BRAID_MAX_QP		SZ_1M
#define BRAID_MAX_AH		SZ_1M
#define BRAID_MAX_MR		SZ_4M
#define BRAID_MAX_WR		SZ_32K
#define BRAID_MAX_CQE		SZ_4M
#define BRAID_MAX_MEMBERS	SZ_8K
#define BRAID_MAX_READS		128

/**
 * struct braid_device - the netdev's private part
 * @link: in braid_devices
 * @adoption: whether it takes every VF for a rail, how, and whose; under the RTNL
 * @by_host: the host's administrator made it
 * @opened: a program has had it; under the node's mutex
 * @cgroup: the id of the one from which alone it opens, or 0; likewise
 * @qps: by number; RCU
 * @ahs: by number; its lock guards what they hold too
 * @keys: of MRs and windows; RCU
 * @members: of multicast groups; RCU, written under the node's mutex
 */
struct braid_device {
	struct braid_node node;
	struct list_head link;
	struct gro_cells gro;
	int has_rdma;
	struct {
		struct braid_rail_settings settings;
		bool wanted;
		u64 net_cookie;
	} adoption;
	bool by_host;
	bool opened;
	u64 cgroup;
	struct xarray qps;
	atomic_t nr_qps;
	u32 next_qpn;
	struct xarray ahs;
	u32 next_ah;
	struct rhashtable keys;
	struct hlist_head members[256];
	u32 nr_members;
};

struct braid_rdma {
	struct ib_device ib;
	struct braid_device *device;
	netdevice_tracker tracker;
};

static inline struct braid_device *braid_device_of(struct ib_device *ib)
{
	return container_of(ib, struct braid_rdma, ib)->device;
}

static inline struct braid_device *braid_peer_device(struct braid_peer *peer)
{
	return container_of(peer->node, struct braid_device, node);
}

/* A verb can only say EINVAL or ENOMEM, so the log says which limit it was. */
static inline bool braid_within(struct ib_device *ib, const char *name, u32 value, u32 limit)
{
	if (value > limit)
		ibdev_info_ratelimited(ib, "%s asked for a %s of %u; the limit is %u\n",
				       current->comm, name, value, limit);
	return value <= limit;
}

/* vf_ext/adoption.c, under the RTNL */
int braid_adoption_start(struct braid_device *device, struct net *net,
			 const struct braid_rail_settings *settings,
			 struct netlink_ext_ack *extack);
int braid_adoption_stop(struct braid_device *device, struct netlink_ext_ack *extack);

/* vf_ext/locality.c, under the RTNL */
void braid_locality_update(struct braid_device *device);
int braid_locality_join(struct braid_device *device, const char *domain, u64 cgroup,
			struct netlink_ext_ack *extack);

/* The same file, under the node's mutex */
bool braid_locality_may_open(struct braid_device *device);

/* counters.c */
extern const struct rdma_stat_desc braid_counters[BRAID_COUNTS];
void braid_counters_read(struct braid_device *device, u64 *counts);

/* netdev.c; the list is under the RTNL. */
extern struct list_head braid_devices;
extern struct rtnl_link_ops braid_link_ops;
int braid_netdevs_init(void);
void braid_netdevs_exit(void);

/* rdma.c */
int braid_rdma_init(void);
void braid_rdma_exit(void);
void braid_rdma_netdev_event(struct net_device *netdev, unsigned long event);

/* netlink.c */
extern struct genl_family braid_family;
bool braid_device_matches(struct braid_device *device, struct net *net,
			  const struct nlattr *name);

/* report.c */
int braid_report(struct sk_buff *skb, struct netlink_callback *cb);

/* ud.c */
bool braid_ud_receive(struct braid_peer *peer, struct sk_buff *skb, bool to_group);

#endif
