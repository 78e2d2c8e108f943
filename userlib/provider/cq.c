// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Completion queues. Polling and arming touch only the shared ring, unless that is slower. */
#include <assert.h>
#include <string.h>

#include <rdma/ib_user_ioctl_cmds.h>

#include "provider.h"

#define NO_QP	UINT32_MAX

static_assert(sizeof(struct ibv_wc) == sizeof(struct ib_uverbs_wc) &&
	      offsetof(struct ibv_wc, dlid_path_bits) ==
	      offsetof(struct ib_uverbs_wc, dlid_path_bits),
	      "completions are copied whole");

struct ibv_cq *braid_cq_create(struct ibv_context *context, int cqe,
			       struct ibv_comp_channel *channel, int vector)
{
	struct braid_cq *cq = calloc(1, sizeof(*cq));
	struct ibv_create_cq cmd = {};
	struct {
		struct ib_uverbs_create_cq_resp core;
		struct braid_create_cq_resp braid;
	} resp = {};
	int err;

	if (!cq)
		return NULL;
	err = ibv_cmd_create_cq(context, cqe, channel, vector, &cq->ibv, &cmd,
				sizeof(cmd), &resp.core, sizeof(resp));
	if (err)
		return braid_abandon(cq, err);

	err = braid_queue_map(&cq->queue, context, &resp.braid.ring);
	if (err) {
		ibv_cmd_destroy_cq(&cq->ibv);
		return braid_abandon(cq, err);
	}
	cq->unrung = NO_QP;
	pthread_spin_init(&cq->arm_lock, PTHREAD_PROCESS_PRIVATE);
	return &cq->ibv;
}

int braid_cq_resize(struct ibv_cq *ibcq, int cqe)
{
	struct braid_cq *cq = to_braid_cq(ibcq);
	struct ibv_resize_cq cmd = {};
	struct {
		struct ib_uverbs_resize_cq_resp core;
		struct braid_create_cq_resp braid;
	} resp = {};
	int err;

	pthread_spin_lock(&cq->queue.lock);
	pthread_spin_lock(&cq->arm_lock);
	err = braid_queue_may_grow(&cq->queue, cqe) ?:
	      ibv_cmd_resize_cq(ibcq, cqe, &cmd, sizeof(cmd), &resp.core, sizeof(resp));
	if (!err && resp.braid.ring.size) {
		err = braid_queue_remap(&cq->queue, ibcq->context, &resp.braid.ring,
					&cq->retired[cq->retired_count]);
		cq->retired_count += !err;
	}
	pthread_spin_unlock(&cq->arm_lock);
	pthread_spin_unlock(&cq->queue.lock);
	return err;
}

int braid_cq_destroy(struct ibv_cq *ibcq)
{
	struct braid_cq *cq = to_braid_cq(ibcq);
	int err = ibv_cmd_destroy_cq(ibcq);

	if (err)
		return err;
	while (cq->retired_count)
		braid_queue_unmap(&cq->retired[--cq->retired_count]);
	braid_queue_unmap(&cq->queue);
	free(cq);
	return 0;
}

/* Out of line, so that a poll without it builds no command buffer. */
__attribute__((noinline)) static void braid_cq_assist(struct braid_cq *cq)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_CQ, BRAID_METHOD_POLL, 1);

	fill_attr_in_obj(cmd, BRAID_ATTR_POLL_CQ, cq->ibv.handle);
	/* It fails only once the device is gone, which the ring shows too. */
	execute_ioctl(cq->ibv.context, cmd);
}

static bool braid_ring_empty(const struct braid_ring *ring)
{
	return __atomic_load_n(&ring->consumer, __ATOMIC_ACQUIRE) ==
	       __atomic_load_n(&ring->producer, __ATOMIC_RELAXED);
}

/* The program has found nothing to do, or with @now is about to sleep. */
static void braid_cq_hurry(struct braid_cq *cq, bool now)
{
	uint32_t patience = __atomic_load_n(&cq->patience, __ATOMIC_RELAXED), handle;

	if (!patience)
		return;
	patience = now ? 0 : patience - 1;
	__atomic_store_n(&cq->patience, patience, __ATOMIC_RELAXED);
	if (patience || pthread_spin_trylock(&cq->arm_lock))
		return;
	handle = __atomic_load_n(&cq->unrung, __ATOMIC_RELAXED);
	if (handle != NO_QP)
		braid_doorbell(cq->ibv.context, handle);
	pthread_spin_unlock(&cq->arm_lock);
}

/* A QP cannot be destroyed while another thread rings its doorbell. */
void braid_cq_spare(struct ibv_cq *ibcq, uint32_t handle)
{
	struct braid_cq *cq = to_braid_cq(ibcq);

	pthread_spin_lock(&cq->arm_lock);
	__atomic_compare_exchange_n(&cq->unrung, &handle, NO_QP, false, __ATOMIC_RELAXED,
				    __ATOMIC_RELAXED);
	pthread_spin_unlock(&cq->arm_lock);
}

/* Most polls find nothing, and need no lock to learn it. */
static bool braid_cq_idle(struct braid_cq *cq)
{
	struct braid_ring *ring = __atomic_load_n(&cq->queue.ring, __ATOMIC_ACQUIRE);
	uint32_t flags = __atomic_load_n(&ring->flags, __ATOMIC_RELAXED);

	if (!braid_ring_empty(ring))
		return false;
	braid_cq_hurry(cq, false);
	if (flags & BRAID_RING_POLL)
		braid_cq_assist(cq);
	return braid_ring_empty(ring) && !(flags & BRAID_RING_DEAD);
}

/* Under the queue's lock. */
static int braid_cq_take(struct braid_queue *queue, int max, struct ibv_wc *wc)
{
	/* Read first: once the CQ is dead, its producer index is final. */
	uint32_t flags = braid_queue_flags(queue);
	struct braid_ring *ring = queue->ring;
	uint32_t producer = __atomic_load_n(&ring->producer, __ATOMIC_ACQUIRE);
	uint32_t consumer = ring->consumer;
	int count;

	if (consumer == producer)
		return flags & BRAID_RING_DEAD ? -EIO : 0;
	for (count = 0; count < max && consumer != producer; count++)
		memcpy(&wc[count], braid_queue_entry(queue, consumer++),
		       sizeof(*wc));
	__atomic_store_n(&ring->consumer, consumer, __ATOMIC_RELEASE);
	return count;
}

int braid_cq_poll(struct ibv_cq *ibcq, int max, struct ibv_wc *wc)
{
	struct braid_queue *queue = &to_braid_cq(ibcq)->queue;
	int count;

	if (braid_cq_idle(to_braid_cq(ibcq)))
		return 0;
	pthread_spin_lock(&queue->lock);
	count = braid_cq_take(queue, max, wc);
	pthread_spin_unlock(&queue->lock);
	return count;
}

/* Programs count on a QP's completions going with it, as on adapters. */
void braid_cq_forget(struct ibv_cq *ibcq, uint32_t qpn)
{
	struct braid_queue *queue = &to_braid_cq(ibcq)->queue;
	uint32_t index, kept, left;

	/* The kernel owns only what lies beyond the producer, so close up towards it. */
	pthread_spin_lock(&queue->lock);
	index = __atomic_load_n(&queue->ring->producer, __ATOMIC_ACQUIRE);
	left = index - queue->ring->consumer;
	for (kept = index; left && left <= queue->depth; left--) {
		const struct ibv_wc *wc = braid_queue_entry(queue, --index);

		if (wc->qp_num != qpn && --kept != index)
			memcpy(braid_queue_entry(queue, kept), wc, sizeof(*wc));
	}
	__atomic_store_n(&queue->ring->consumer, kept, __ATOMIC_RELEASE);
	pthread_spin_unlock(&queue->lock);
}

int braid_cq_arm(struct ibv_cq *ibcq, int solicited_only)
{
	struct braid_cq *cq = to_braid_cq(ibcq);

	pthread_spin_lock(&cq->arm_lock);
	__atomic_fetch_or(&cq->queue.ring->arm,
			  solicited_only ? BRAID_ARM_SOLICITED : BRAID_ARM_NEXT,
			  __ATOMIC_RELAXED);
	pthread_spin_unlock(&cq->arm_lock);
	/* A completion that misses the request is seen by the next poll. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	braid_cq_hurry(cq, true);
	return 0;
}

/* The extended interface. The lock is held from a successful start to the end. */

static struct braid_cq *cq_of(struct ibv_cq_ex *ex)
{
	return container_of(ex, struct braid_cq, ex);
}

static int braid_next_poll(struct ibv_cq_ex *ex)
{
	struct braid_cq *cq = cq_of(ex);
	int count = braid_cq_take(&cq->queue, 1, &cq->current);

	if (count <= 0)
		return count ? -count : ENOENT;
	ex->wr_id = cq->current.wr_id;
	ex->status = cq->current.status;
	return 0;
}

static void braid_end_poll(struct ibv_cq_ex *ex)
{
	if (!cq_of(ex)->unshared)
		pthread_spin_unlock(&cq_of(ex)->queue.lock);
}

static int braid_start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	int err;

	if (attr && attr->comp_mask)
		return EINVAL;
	if (braid_cq_idle(cq_of(ex)))
		return ENOENT;
	if (!cq_of(ex)->unshared)
		pthread_spin_lock(&cq_of(ex)->queue.lock);
	err = braid_next_poll(ex);
	if (err)
		braid_end_poll(ex);
	return err;
}

static enum ibv_wc_opcode braid_read_opcode(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.opcode;
}

static uint32_t braid_read_vendor_err(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.vendor_err;
}

static uint32_t braid_read_byte_len(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.byte_len;
}

static __be32 braid_read_imm_data(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.imm_data;
}

static uint32_t braid_read_qp_num(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.qp_num;
}

static uint32_t braid_read_src_qp(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.src_qp;
}

static unsigned int braid_read_wc_flags(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.wc_flags;
}

static uint32_t braid_read_slid(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.slid;
}

static uint8_t braid_read_sl(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.sl;
}

static uint8_t braid_read_dlid_path_bits(struct ibv_cq_ex *ex)
{
	return cq_of(ex)->current.dlid_path_bits;
}

struct ibv_cq_ex *braid_cq_create_ex(struct ibv_context *context,
				     struct ibv_cq_init_attr_ex *attr)
{
	struct ibv_cq_ex *ex;

	if (attr->wc_flags & ~IBV_WC_STANDARD_FLAGS ||
	    attr->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS ||
	    (attr->comp_mask && attr->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return braid_abandon(NULL, EOPNOTSUPP);
	ex = (struct ibv_cq_ex *)braid_cq_create(context, (int)attr->cqe, attr->channel,
						 (int)attr->comp_vector);
	if (!ex)
		return NULL;
	cq_of(ex)->unshared = attr->comp_mask && attr->flags;
	ex->start_poll = braid_start_poll;
	ex->next_poll = braid_next_poll;
	ex->end_poll = braid_end_poll;
	ex->read_opcode = braid_read_opcode;
	ex->read_vendor_err = braid_read_vendor_err;
	ex->read_byte_len = braid_read_byte_len;
	ex->read_imm_data = braid_read_imm_data;
	ex->read_qp_num = braid_read_qp_num;
	ex->read_src_qp = braid_read_src_qp;
	ex->read_wc_flags = braid_read_wc_flags;
	ex->read_slid = braid_read_slid;
	ex->read_sl = braid_read_sl;
	ex->read_dlid_path_bits = braid_read_dlid_path_bits;
	return ex;
}
