/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The hca rail: a port of a lower RDMA device, RoCE v2 or InfiniBand.
 *
 * Packets travel on one UD QP for the whole port, since the transport is reliable
 * by itself and must see a loss to avoid its route. So a peer costs a few address
 * handles until it lends something. Then its loans are read over RC QPs, which
 * are called links.
 *
 * A port lasts as long as a rail names it. All that it has of a lower device is
 * in a binding, which is thrown away whole when that device leaves, changes or
 * fails. Nothing that ends a transfer or a binding waits for the RTNL or a peer.
 *
 * Locks, in the order in which they nest:
 *
 * braid_hca_mutex	the lists of ports and lower devices; inside the RTNL
 * port->mutex		its binding, and that one's neighbours and groups; inside
 *			a node's mutex
 * binding->lock	loans, fetches and links; inside the transport's spinlocks
 * packets->lock	the UD QP's send queue, and the targets' address handles
 */
#ifndef BRAID_HCA_H
#define BRAID_HCA_H

#include <linux/hashtable.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_sa.h>

#include "../mpath/node.h"

#define BRAID_HCA_KIND		2

/* The flow labels that a neighbour's packets have, and the links that read from it. */
#define BRAID_HCA_WAYS		4

/* Only a privileged QP can send with a Q_Key whose top bit is set. */
#define BRAID_HCA_QKEY		0x80425244

/* Below this, a loan's round trip costs more than two copies. */
#define BRAID_HCA_MIN_LOAN	SZ_16K
#define BRAID_HCA_MAX_LOAN	SZ_1M
#define BRAID_HCA_MAX_RUNS	(BRAID_HCA_MAX_LOAN / PAGE_SIZE + 1)

/**
 * struct braid_hca_address - a &struct braid_rail_address of our kind
 * @mtu: &enum ib_mtu
 * @instance: random for each binding, whose QP may have the number of a former one
 * @qpn: of the UD QP, or zero if only @gid is known
 */
struct braid_hca_address {
	u8 kind;
	u8 mtu;
	u8 infiniband;
	u8 reserved;
	struct in6_addr gid;
	union {
		u8 mac[ETH_ALEN];
		__be16 lid;
	};
	__be16 instance;
	__be32 qpn;
};

/* Names a loan: a &struct braid_handle. */
struct braid_hca_handle {
	__be32 rkey;
	__be32 reserved;
	__be64 address;
} __packed;

enum braid_hca_note_type {
	BRAID_HCA_GREETING,
	BRAID_HCA_CONNECT,	/* from the end that reads */
	BRAID_HCA_ACCEPT,
};

/* Starts what is no packet of the transport's, whose first byte is never 0. */
struct braid_hca_note {
	u8 zero;
	u8 type;
	__be16 reserved;
	struct braid_hca_address from;
};

/* One end of a link, as it follows a note. @serial counts the reader's attempts. */
struct braid_hca_end {
	u8 way;
	u8 depth;
	__be16 reserved;
	__be32 serial;
	__be32 qpn;
	__be32 psn;
	__be32 flow_label;
};

/* Where UD packets can go. Its handles stay while any burst is @sending. */
struct braid_hca_target {
	struct ib_ah *ahs[BRAID_HCA_WAYS];
	u32 qpn;
	atomic_t sending;
};

/**
 * struct braid_hca_neighbour - a remote port, shared by the routes that lead to it
 * @refs: one for each route, and one while it is in its binding's table
 * @reason: why @target has no handles
 * @looking: @lookup has begun, and its result, @found, has not been taken
 * @answer: in the binding's @answers, once it has one
 * @doubted: a route has heard nothing, so the way is to be looked up again
 * @fetches: that wait for a link; under the binding's lock, as are the links and @av
 */
struct braid_hca_neighbour {
	struct hlist_node hash;
	struct kref refs;
	struct braid_hca_binding *binding;
	struct braid_hca_address address;
	unsigned long used_at;

	struct braid_hca_target target;
	enum braid_reason reason;
	struct rdma_dev_addr lookup;
	struct llist_node answer;
	bool looking;
	bool found;
	int doubted;

	struct rdma_ah_attr av;
	struct list_head fetches;
	struct braid_hca_link *readers[BRAID_HCA_WAYS];
	struct braid_hca_link *responders[BRAID_HCA_WAYS];
};

enum braid_hca_link_state {
	BRAID_HCA_LINK_IDLE,
	BRAID_HCA_LINK_OPENING,
	BRAID_HCA_LINK_READY,
	BRAID_HCA_LINK_BROKEN,
};

/**
 * struct braid_hca_link - an RC QP that reads from a neighbour, or is read through
 * @remote: the far end, once that has spoken; its QP number is 0 until then
 * @fetch: a reader works on one at a time, so that cancelling it harms no other
 * @done: the bytes of that which have been asked for
 * @reads: posted and not completed
 * @closing: it will not open again
 *
 * Its work alone makes, moves and destroys the QP.
 */
struct braid_hca_link {
	struct braid_hca_neighbour *neighbour;
	struct delayed_work work;
	enum braid_hca_link_state state;
	bool reader;
	bool closing;
	u8 attempts;
	struct braid_hca_end local;
	struct braid_hca_end remote;
	struct ib_cq *cq;
	struct ib_qp *qp;

	struct braid_rail_transfer *fetch;
	struct ib_cqe cqe;
	u32 done;
	u32 reads;
	int nr_runs;
	struct scatterlist *runs;
};

/**
 * struct braid_hca_group - a multicast group of the lower device
 * @refs: one for each that has joined it, and one while it is in its binding's list
 * @listeners: of those that have joined
 * @attached: the UD QP receives from it, under @mlid
 * @join: on InfiniBand, the membership that the subnet's administrator granted
 * @verdict: on @join: 1 for yes, a negative errno for no, and 0 until then
 */
struct braid_hca_group {
	struct list_head link;
	struct kref refs;
	u32 listeners;
	struct braid_hca_binding *binding;
	struct in6_addr mgid;
	struct braid_hca_target target;
	bool attached;
	u16 mlid;
	struct ib_sa_multicast *join;
	int verdict;
	unsigned long retry_at;
};

/**
 * struct braid_hca_packets - the UD QP
 * @room: in its send queue
 * @bursts: that are in there, oldest first
 * @wrs: for building a burst, as are @sges
 */
struct braid_hca_packets {
	spinlock_t lock; /* see the top of this file */
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 room;
	struct list_head bursts;
	u32 nr_slots;
	struct braid_hca_slot *slots;
	struct ib_ud_wr wrs[BRAID_BURST_PACKETS];
	struct ib_sge sges[2 * BRAID_BURST_PACKETS];
};

/**
 * struct braid_hca_loans - the keys under which memory is lent
 * @qp: registers and invalidates them. It sends nothing, so no peer can hold it up.
 * @limit: on @count; 0 if the device has no fast registration
 * @pages: that each covers
 */
struct braid_hca_loans {
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct list_head free;
	struct list_head busy;
	u32 nr_free;
	u32 count;
	u32 limit;
	u32 pages;
};

/**
 * struct braid_hca_binding - see the top of this file
 * @refs: for its memory: one for the port, and one for each neighbour
 * @dead: Nothing more may be posted. Set under both spinlocks.
 * @work: does what may sleep for its neighbours, groups, notes and loans
 * @demise: gives everything back to the lower device
 * @socket: for greetings on RoCE, as @everyone is on InfiniBand
 * @notes: CONNECTs and ACCEPTs on their way to @work
 */
struct braid_hca_binding {
	struct kref refs;
	struct braid_hca_port *port;
	struct ib_device *ib;
	u32 number;
	const struct ib_gid_attr *gid;
	u16 pkey_index;
	struct braid_hca_address address;
	struct ib_pd *pd;

	spinlock_t lock; /* see the top of this file */
	bool dead;
	struct delayed_work work;
	struct work_struct demise;
	struct sk_buff_head notes;
	struct socket *socket;
	struct braid_hca_packets packets;
	struct braid_hca_loans loans;
	DECLARE_HASHTABLE(neighbours, 8);
	u32 nr_neighbours;
	struct llist_head answers;
	u32 serial;
	struct list_head groups;
	struct braid_hca_group *everyone;
};

/**
 * struct braid_hca_port - see the top of this file
 * @lower: serves it at present, if anything does
 * @name: of the last that did. With @guid and @state.function it tells the next.
 * @closed: no rail uses it any more
 * @state: under @mutex
 */
struct braid_hca_port {
	struct braid_port port;
	struct list_head link;
	struct braid_rail_settings settings;
	struct net *net;
	struct braid_hca_lower *lower;
	char name[IB_DEVICE_NAME_MAX];
	__be64 guid;
	u32 number;
	bool closed;

	struct mutex mutex; /* see the top of this file */
	struct braid_hca_binding *binding;
	struct braid_port_state state;
};

/* @neighbour is NULL if the port had no binding, or cannot reach that address. */
struct braid_hca_route {
	struct braid_route route;
	struct braid_hca_neighbour *neighbour;
};

/* How far a mapped scatter list has been cut into work requests. */
struct braid_hca_cursor {
	struct scatterlist *sg;
	u32 offset;
};

static inline struct braid_hca_port *braid_hca_port(struct braid_port *port)
{
	return container_of(port, struct braid_hca_port, port);
}

static inline struct braid_hca_neighbour *braid_hca_neighbour_of(struct braid_route *route)
{
	return container_of(route, struct braid_hca_route, route)->neighbour;
}

static inline const struct braid_hca_address *
braid_hca_address(const struct braid_rail_address *address)
{
	BUILD_BUG_ON(sizeof(struct braid_hca_address) != sizeof(*address));
	return (const void *)address;
}

/* hca.c */
extern struct workqueue_struct *braid_hca_wq;
void braid_hca_review(void);

/* hca_binding.c */
void braid_hca_bind(struct braid_hca_port *port, struct ib_device *ib);
bool braid_hca_gid_is_in(const struct ib_gid_attr *gid, const struct net *net);
void braid_hca_unbind(struct braid_hca_port *port, enum braid_reason reason);
void braid_hca_binding_put(struct braid_hca_binding *binding);
void braid_hca_kick(struct braid_hca_binding *binding);
void braid_hca_fail(struct braid_hca_binding *binding);

/* hca_verbs.c */
void braid_hca_aim(struct braid_hca_binding *binding, const struct braid_hca_address *to,
		   struct rdma_ah_attr *av);
struct ib_qp *braid_hca_make_rc(struct braid_hca_binding *binding, struct ib_cq **cq,
				u32 depth, u32 sges, int access);
int braid_hca_start_rc(struct ib_qp *qp, const struct rdma_ah_attr *av, u8 mtu,
		       const struct braid_hca_end *local, const struct braid_hca_end *remote);
int braid_hca_list_runs(struct scatterlist *runs, int max_runs,
			const struct braid_rail_transfer *transfer, u32 skip);
int braid_hca_cut(struct braid_hca_cursor *cursor, u32 *length, struct ib_sge *sges,
		  int max_sges, u32 lkey);

/* hca_packet.c */
int braid_hca_packets_open(struct braid_hca_binding *binding);
void braid_hca_packets_close(struct braid_hca_binding *binding);
void braid_hca_send(struct braid_hca_binding *binding, struct braid_hca_target *target,
		    struct sk_buff *skb, u32 segment, u8 way);
int braid_hca_target_aim(struct braid_hca_binding *binding, struct braid_hca_target *target,
			 struct rdma_ah_attr *av, unsigned int ways);
bool braid_hca_target_clear(struct braid_hca_binding *binding, struct braid_hca_target *target);

/* hca_note.c */
int braid_hca_notes_open(struct braid_hca_binding *binding);
void braid_hca_notes_close(struct braid_hca_binding *binding);
void braid_hca_note_wrap(struct braid_hca_binding *binding, struct sk_buff *skb, u8 type);
void braid_hca_note_receive(struct braid_hca_binding *binding, struct sk_buff *skb,
			    const struct ib_wc *wc, const void *grh);
void braid_hca_notes_run(struct braid_hca_binding *binding);
void braid_hca_greet(struct braid_port *port, const struct braid_rail_address *to,
		     const struct braid_rail_settings *settings, struct sk_buff *skb);

/* hca_group.c */
struct braid_hca_group *braid_hca_group_join(struct braid_hca_binding *binding,
					     const struct in6_addr *mgid, bool listens);
void braid_hca_group_leave(struct braid_hca_group *group, bool listened);
unsigned long braid_hca_groups_run(struct braid_hca_binding *binding);
void braid_hca_groups_leave(struct braid_hca_binding *binding);
void braid_hca_groups_free(struct braid_hca_binding *binding);
void braid_hca_groups_init(void);
void braid_hca_groups_exit(void);

/* hca_cast.c */
extern const struct braid_group_ops braid_hca_group_ops;

/* hca_neighbour.c */
struct braid_hca_neighbour *braid_hca_neighbour_find(struct braid_hca_binding *binding,
						     const struct braid_hca_address *address,
						     bool create);
void braid_hca_lookups_finish(struct braid_hca_binding *binding);
unsigned long braid_hca_neighbours_run(struct braid_hca_binding *binding);
void braid_hca_neighbours_stop(struct braid_hca_binding *binding);
void braid_hca_neighbours_free(struct braid_hca_binding *binding);
bool braid_hca_on_link(struct braid_port *port, const struct braid_rail_address *address);
struct braid_route *braid_hca_route_open(struct braid_port *port,
					 const struct braid_rail_address *to,
					 const struct braid_rail_settings *settings);
void braid_hca_route_close(struct braid_route *route);
void braid_hca_route_query(struct braid_route *route, struct braid_route_state *state);
void braid_hca_route_heard(struct braid_route *route, const struct sk_buff *skb);
void braid_hca_route_send(struct braid_route *route, struct sk_buff *skb, u32 segment,
			  u8 vpath);

/* hca_link.c */
void braid_hca_link_open(struct braid_hca_neighbour *neighbour);
void braid_hca_link_break(struct braid_hca_link *link);
void braid_hca_link_hear(struct braid_hca_neighbour *neighbour, u8 type,
			 const struct braid_hca_end *end);
void braid_hca_links_close(struct braid_hca_neighbour *neighbour);
bool braid_hca_links_free(struct braid_hca_neighbour *neighbour, bool wait);

/* hca_fetch.c */
u32 braid_hca_read_sges(const struct braid_hca_binding *binding);
u32 braid_hca_read_depth(const struct braid_hca_binding *binding);
void braid_hca_fetch_next(struct braid_hca_link *link);
void braid_hca_fetch_abandon(struct braid_hca_link *link);
void braid_hca_fetches_fail(struct braid_hca_neighbour *neighbour);
int braid_hca_fetch(struct braid_route *route, struct braid_rail_transfer *fetch);
void braid_hca_fetch_cancel(struct braid_rail_transfer *fetch);

/* hca_loan.c */
int braid_hca_loans_open(struct braid_hca_binding *binding);
void braid_hca_loans_refill(struct braid_hca_binding *binding);
void braid_hca_loans_close(struct braid_hca_binding *binding);
int braid_hca_lend(struct braid_route *route, struct braid_rail_transfer *transfer);
void braid_hca_loan_cancel(struct braid_rail_transfer *transfer);

#endif
