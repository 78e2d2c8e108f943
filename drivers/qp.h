/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Queue pairs.
 *
 * "The QP's lock" is its peer's for RC and UC, and its own for UD. braid_qp_lock()
 * takes either. It guards the state, the attributes and both work queues.
 */
#ifndef BRAID_QP_H
#define BRAID_QP_H

#include "cq.h"
#include "memory.h"
#include "srq.h"

/*
 * A send queue entry, copied out of the user's reach and checked. One that is
 * @done was local, and only waits for its turn to complete.
 */
struct braid_request {
	struct braid_outgoing out;
	bool done;
	struct braid_send_wqe wqe;
};

/**
 * struct braid_qp - outlasts its &struct ib_qp by a grace period
 * @silent: it is being reset or destroyed, so nothing completes
 * @established: IB_EVENT_COMM_EST has had its turn
 * @doomed: a request that has been taken will fail
 * @discarding: a UC QP drops the rest of the current message
 * @requests: one for each slot of @sq
 * @taken: the requests after @sq.index that are under way
 * @receive: the copy of the oldest receive, if @receiving
 * @receive_status: how that one fails when the QP stops
 * @target: where the peer's current request goes, which may be @remote
 * @responses: for @endpoint's flow
 * @events: for @work to raise, a bit for each &enum ib_event_type
 * @wait: see braid_qp_await()
 * @awakened: by that, so it has more to do than serve its send queue
 */
struct braid_qp {
	struct braid_device *device;
	struct ib_qp *ib;
	struct ib_pd *pd;
	enum ib_qp_type type;
	enum ib_qp_state state;
	bool signal_all;
	bool silent;
	bool established;
	bool doomed;
	bool discarding;

	struct braid_queue sq;
	void *requests;
	u32 taken;
	struct braid_queue rq;
	struct braid_srq *srq;
	struct braid_recv_wqe *receive;
	bool receiving;
	enum ib_wc_status receive_status;
	struct braid_scatter target;
	struct braid_sge remote;

	struct braid_endpoint endpoint;
	struct braid_outgoing *responses;
	spinlock_t lock; /* see the top of this file */
	struct wait_queue_entry wait;
	int awakened;

	struct ib_qp_attr attr;
	struct mutex modify_mutex; /* outside the node's */
	spinlock_t post_lock; /* a kernel consumer's end of both queues */
	unsigned long events;
	struct work_struct work;
	struct rcu_head rcu;
};

struct braid_ib_qp {
	struct ib_qp ib;
	struct braid_qp *qp;
};

static inline struct braid_qp *braid_qp_of(struct ib_qp *ib)
{
	return container_of(ib, struct braid_ib_qp, ib)->qp;
}

static inline bool braid_qp_connected(const struct braid_qp *qp)
{
	return qp->type == IB_QPT_RC || qp->type == IB_QPT_UC;
}

/* The peer of a connected QP whose lock is held. */
static inline struct braid_peer *braid_qp_peer(struct braid_qp *qp)
{
	struct braid_peer *peer = rcu_dereference_raw(qp->endpoint.peer);

	lockdep_assert_held(&peer->lock);
	return peer;
}

static inline void braid_qp_assert_locked(struct braid_qp *qp)
{
	lockdep_assert_held(braid_qp_connected(qp) ? &braid_qp_peer(qp)->lock : &qp->lock);
}

static inline struct braid_request *braid_request_of(struct braid_outgoing *out)
{
	return container_of(out, struct braid_request, out);
}

static inline size_t braid_request_size(const struct braid_qp *qp)
{
	return offsetof(struct braid_request, wqe) + qp->sq.stride;
}

/* qp.c */
extern unsigned int braid_max_qps;
int braid_create_qp(struct ib_qp *ib, struct ib_qp_init_attr *init,
		    struct ib_udata *udata);
int braid_destroy_qp(struct ib_qp *ib, struct ib_udata *udata);
void braid_qp_lock(struct braid_qp *qp);
void braid_qp_unlock(struct braid_qp *qp);
void braid_qp_run(struct braid_qp *qp);
void braid_qp_kick(struct braid_qp *qp);
void braid_qp_await(struct braid_qp *qp);
void braid_qp_await_nothing(struct braid_qp *qp);
void braid_qp_raise(struct braid_qp *qp, enum ib_event_type event);
void braid_qp_report(struct braid_qp *qp, struct ib_cq *cq, const struct ib_wc *wc,
		     bool solicited);

/* state.c */
int braid_modify_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		    struct ib_udata *udata);
int braid_query_qp(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		   struct ib_qp_init_attr *init);
void braid_qp_flush(struct braid_qp *qp);
void braid_qp_check_drained(struct braid_qp *qp);
void braid_qp_fail(struct braid_qp *qp);
void braid_qp_reset(struct braid_qp *qp);
void braid_qps_evict(struct braid_device *device);

/* post.c */
int braid_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
		    const struct ib_send_wr **bad_wr);
int braid_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
		    const struct ib_recv_wr **bad_wr);
int braid_post_srq_recv(struct ib_srq *ib, const struct ib_recv_wr *wr,
			const struct ib_recv_wr **bad_wr);

/* request.c */
struct braid_request *braid_request_take(struct braid_qp *qp, bool rest);
struct braid_scatter braid_request_scatter(struct braid_qp *qp,
					   struct braid_request *request);
bool braid_request_gather(struct braid_qp *qp, struct braid_request *request,
			  u32 offset, struct braid_buf *buf, u32 at, u32 length);
void braid_request_complete(struct braid_qp *qp, struct braid_request *request);
void braid_requests_flush(struct braid_qp *qp);

/* receive.c */
bool braid_receive_take(struct braid_qp *qp);
enum ib_wc_status braid_receive_aim(struct braid_qp *qp, u32 length);
void braid_receive_complete(struct braid_qp *qp, struct ib_wc *wc, bool solicited);
void braid_receive_fail(struct braid_qp *qp);
void braid_receives_flush(struct braid_qp *qp);

/* direct.c */
bool braid_direct_run(struct braid_qp *qp);

/* group.c */
int braid_attach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid);
int braid_detach_mcast(struct ib_qp *ib, union ib_gid *gid, u16 lid);
bool braid_group_visit(struct braid_device *device, const struct in6_addr *group,
		       bool (*visit)(u32 qpn, void *context), void *context);

/* ud.c */
void braid_ud_run(struct braid_qp *qp);

#endif
