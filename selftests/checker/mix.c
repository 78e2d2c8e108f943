// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Rounds of random requests in both directions, checked against their plans.
 *
 * A buffer is poisoned as soon as its owner may use it again, and rounds take
 * turns between two banks of memory. So a device that reads a buffer late
 * delivers poison, and one that writes late is caught when the bank is reused.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plan.h"

/**
 * struct side - a QP's requester or its responder
 * @memory: the bank in use
 * @completed: requests that completions have accounted for
 * @checked: requests whose effects the responder has seen
 */
struct side {
	struct plan plan;
	struct ibv_mr *mr;
	uint8_t *memory;
	int completed, checked;
};

struct lane {
	struct ibv_qp *qp;
	struct side out, in;
	struct remote_memory remote;
	int posted;
};

struct mix {
	struct endpoint *ep;
	struct ibv_cq *cq;
	struct lane *lanes;
	unsigned int count;
	unsigned long round, requests, atomics, bytes, flags_seen;
	uint64_t random;
	double progress_at, longest_stall;
};

static const struct {
	const char *name;
	enum ibv_wc_opcode completion;
} opcodes[] = {
	[IBV_WR_SEND] = { "SEND", IBV_WC_SEND },
	[IBV_WR_SEND_WITH_IMM] = { "SEND with immediate", IBV_WC_SEND },
	[IBV_WR_RDMA_WRITE] = { "WRITE", IBV_WC_RDMA_WRITE },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { "WRITE with immediate", IBV_WC_RDMA_WRITE },
	[IBV_WR_RDMA_READ] = { "READ", IBV_WC_RDMA_READ },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { "fetch-and-add", IBV_WC_FETCH_ADD },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { "compare-and-swap", IBV_WC_COMP_SWAP },
};

/* A wr_id holds the lane, the direction and the request's index. */
#define ID_RECEIVE	0x8000
#define ID_INDEX	0x7fff
#define ID_LANE_SHIFT	16

static uint64_t wr_id(const struct mix *mix, const struct lane *lane, int index)
{
	return (uint64_t)(lane - mix->lanes) << ID_LANE_SHIFT | index;
}

static _Noreturn void fault(const struct mix *mix, const struct side *side, int index,
			    const char *what)
{
	const struct request *request = &side->plan.requests[index];

	errx(1, "FAULT: %s (seed %u, round %lu, request %d of %d: %s, %u bytes, flags %#x)", what,
	     mix->ep->options.seed, mix->round, index, side->plan.count,
	     opcodes[request->opcode].name, request->length, request->send_flags);
}

static bool differs(const uint8_t *got, const uint8_t *wanted, size_t offset, size_t length)
{
	size_t at = offset;

	if (!memcmp(got + offset, wanted + offset, length))
		return false;
	while (at < offset + length - 1 && got[at] == wanted[at])
		at++;
	warnx("byte %zu of %zu is %#x and should be %#x", at - offset, length, got[at], wanted[at]);
	return true;
}

static bool consumes_receive(const struct request *request)
{
	return is_send(request) || has_immediate(request);
}

static void check_poison(const struct mix *mix, const uint8_t *memory, size_t size)
{
	if (!filled_with(memory, POISON, size))
		errx(1, "FAULT: memory changed after its request completed (seed %u, round %lu)",
		     mix->ep->options.seed, mix->round);
}

static void begin_side(const struct mix *mix, struct side *side)
{
	side->memory = (uint8_t *)side->mr->addr + mix->round % 2 * side->plan.size;
	side->completed = 0;
	side->checked = 0;
	check_poison(mix, side->memory, side->plan.size);
	plan_round(&side->plan);
}

static void begin_round(const struct mix *mix, struct lane *lane)
{
	begin_side(mix, &lane->out);
	begin_side(mix, &lane->in);
	memcpy(lane->in.memory, lane->in.plan.initial, lane->in.plan.remote_used);
	lane->posted = 0;
}

static void post_receives(const struct mix *mix, struct lane *lane)
{
	for (int i = 0; i < lane->in.plan.count; i++) {
		const struct request *request = &lane->in.plan.requests[i];
		struct ibv_sge sges[MAX_SGE];

		if (!consumes_receive(request))
			continue;
		pieces_to_sges(&request->remote_pieces, lane->in.memory + request->remote,
			       request->length, lane->in.mr->lkey, sges);
		post_recv(lane->qp, wr_id(mix, lane, i) | ID_RECEIVE, sges,
			  is_send(request) ? request->remote_pieces.count : 0);
	}
}

static void build(const struct mix *mix, struct lane *lane, int index, struct ibv_send_wr *wr,
		  struct ibv_sge *sges)
{
	const struct plan *plan = &lane->out.plan;
	const struct request *request = &plan->requests[index];
	uint8_t *buffer = lane->out.memory + request->local;

	if (!is_fetch(request))
		memcpy(buffer, plan->local + request->local, request->length);
	pieces_to_sges(&request->local_pieces, buffer, request->length, lane->out.mr->lkey, sges);
	*wr = (struct ibv_send_wr){
		.wr_id = wr_id(mix, lane, index),
		.sg_list = sges,
		.num_sge = request->local_pieces.count,
		.opcode = request->opcode,
		.send_flags = request->send_flags,
		.imm_data = request->immediate,
		.wr.atomic = { .compare_add = request->compare_add, .swap = request->swap },
	};
	aim(wr, lane->remote.addr + mix->round % 2 * plan->size + request->remote,
	    lane->remote.rkey);
}

static bool post_some(struct mix *mix, struct lane *lane)
{
	int first = lane->posted, left = lane->out.plan.count - first, count;
	struct ibv_sge sges[QUEUE_DEPTH][MAX_SGE];
	struct ibv_send_wr wrs[QUEUE_DEPTH];

	if (!left)
		return false;
	count = 1 + (int)(next_random(&mix->random) % left);
	for (int i = 0; i < count; i++) {
		build(mix, lane, first + i, &wrs[i], sges[i]);
		wrs[i].next = i + 1 < count ? &wrs[i + 1] : NULL;
	}
	post_send(lane->qp, wrs);
	for (; lane->posted < first + count; lane->posted++) {
		const struct request *request = &lane->out.plan.requests[lane->posted];

		if (request->send_flags & IBV_SEND_INLINE)
			memset(lane->out.memory + request->local, POISON, request->length);
	}
	return true;
}

/* A completion also stands for the unsignalled requests before it. */
static void request_completed(struct mix *mix, struct side *out, int index, const struct ibv_wc *wc)
{
	if (wc->opcode != opcodes[out->plan.requests[index].opcode].completion)
		fault(mix, out, index, "the completion has the wrong opcode");
	for (; out->completed <= index; out->completed++) {
		const struct request *request = &out->plan.requests[out->completed];
		bool signalled = request->send_flags & IBV_SEND_SIGNALED;

		if (out->completed == index ? !signalled : signalled)
			fault(mix, out, out->completed, "a completion is missing or unasked for");
		if (is_fetch(request) &&
		    differs(out->memory, out->plan.local, request->local, request->length))
			fault(mix, out, out->completed, "the wrong value was fetched");
		memset(out->memory + request->local, POISON, request->length);
		mix->requests++;
		mix->atomics += is_atomic(request->opcode);
		mix->bytes += request->length;
	}
}

static void check_placed(const struct mix *mix, struct side *in, int last, const char *what)
{
	for (; in->checked <= last; in->checked++) {
		const struct request *request = &in->plan.requests[in->checked];

		if (request->final &&
		    differs(in->memory, in->plan.remote, request->remote, request->length))
			fault(mix, in, in->checked, what);
	}
}

/* Look from the end, where a flag that came too early is most likely. */
static bool watch_flags(struct mix *mix, struct side *in)
{
	for (int i = in->plan.count - 1; i >= in->checked; i--) {
		const struct request *request = &in->plan.requests[i];

		if (!request->flag || !request->final ||
		    __atomic_load_n(&in->memory[request->last_byte], __ATOMIC_ACQUIRE) !=
		    in->plan.remote[request->last_byte])
			continue;
		check_placed(mix, in, i, "not in place when its own or a later last byte was");
		mix->flags_seen++;
		return true;
	}
	return false;
}

static void receive_completed(struct mix *mix, struct side *in, int index, const struct ibv_wc *wc)
{
	const struct request *request = &in->plan.requests[index];

	for (; in->completed < index; in->completed++)
		if (consumes_receive(&in->plan.requests[in->completed]))
			fault(mix, in, in->completed, "its receive was overtaken");
	in->completed++;
	if (wc->opcode != (is_send(request) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM) ||
	    wc->byte_len != request->length)
		fault(mix, in, index, "the receive has the wrong opcode or length");
	if (!!(wc->wc_flags & IBV_WC_WITH_IMM) != has_immediate(request) ||
	    (has_immediate(request) && wc->imm_data != request->immediate))
		fault(mix, in, index, "the immediate data is wrong");
	check_placed(mix, in, index, "not in place when its own or a later receive completed");
	if (is_send(request)) {
		memset(in->memory + request->remote, POISON, request->length);
		memset(in->plan.remote + request->remote, POISON, request->length);
	}
	if (in->completed < in->plan.count)
		return;
	if (differs(in->memory, in->plan.remote, 0, in->plan.remote_used))
		fault(mix, in, index, "memory is wrong at the end of the round");
	memset(in->memory, POISON, in->plan.remote_used);
}

static bool reap(struct mix *mix)
{
	struct lane *lane;
	struct side *side;
	struct ibv_wc wc;
	int index;

	if (!poll_one(mix->cq, &wc))
		return false;
	if (wc.wr_id >> ID_LANE_SHIFT >= mix->count)
		errx(1, "FAULT: a completion has the unknown id %#lx", wc.wr_id);
	lane = &mix->lanes[wc.wr_id >> ID_LANE_SHIFT];
	side = wc.wr_id & ID_RECEIVE ? &lane->in : &lane->out;
	index = (int)(wc.wr_id & ID_INDEX);
	if (index < side->completed || index >= side->plan.count || wc.qp_num != lane->qp->qp_num)
		errx(1, "FAULT: completion %#lx (%s) is repeated, late or on the wrong QP",
		     wc.wr_id, ibv_wc_status_str(wc.status));
	if (wc.status != IBV_WC_SUCCESS)
		fault(mix, side, index, ibv_wc_status_str(wc.status));
	if (side == &lane->in)
		receive_completed(mix, side, index, &wc);
	else
		request_completed(mix, side, index, &wc);
	return true;
}

static const struct side *unfinished_side(const struct mix *mix)
{
	for (const struct lane *lane = mix->lanes; lane < mix->lanes + mix->count; lane++) {
		if (lane->out.completed < lane->out.plan.count)
			return &lane->out;
		if (lane->in.completed < lane->in.plan.count)
			return &lane->in;
	}
	return NULL;
}

static void note_progress(struct mix *mix)
{
	double stall = now() - mix->progress_at;

	mix->progress_at += stall;
	if (stall > mix->longest_stall)
		mix->longest_stall = stall;
}

static void play_round(struct mix *mix)
{
	/* Spinning sees more of the order of writes; sleeping spares the host. */
	bool spin = next_random(&mix->random) % 4 == 0;
	const struct side *waiting;

	while ((waiting = unfinished_side(mix))) {
		bool progress = false;

		for (unsigned int i = 0; i < mix->count; i++) {
			progress |= watch_flags(mix, &mix->lanes[i].in);
			progress |= post_some(mix, &mix->lanes[i]);
		}
		if (reap(mix) || progress)
			note_progress(mix);
		else if (now() - mix->progress_at > mix->ep->options.patience)
			fault(mix, waiting, waiting->completed, "hang: this did not complete");
		else if (spin)
			sched_yield();
		else
			usleep(300);
	}
}

static void post_all_receives(struct mix *mix)
{
	for (unsigned int i = 0; i < mix->count; i++)
		post_receives(mix, &mix->lanes[i]);
}

static bool run_round(struct mix *mix, bool wanted)
{
	/* Now and then, make the other end wait for its receives. */
	bool late = next_random(&mix->random) % 8 == 0;

	for (unsigned int i = 0; i < mix->count; i++)
		begin_round(mix, &mix->lanes[i]);
	if (!late)
		post_all_receives(mix);
	mix->progress_at = now();
	wanted = both(mix->ep, wanted);
	note_progress(mix);
	if (late) {
		usleep(20000);
		post_all_receives(mix);
	}
	play_round(mix);
	mix->round++;
	return wanted;
}

static void side_init(struct endpoint *ep, struct side *side, unsigned int stream)
{
	plan_init(&side->plan, &ep->options, stream);
	side->mr = memory_create(ep, 2 * side->plan.size);
}

static void side_free(const struct mix *mix, struct side *side)
{
	check_poison(mix, side->mr->addr, side->mr->length);
	memory_destroy(side->mr);
	plan_free(&side->plan);
}

int run_mix(struct endpoint *ep)
{
	struct rc_settings settings = rc_defaults(ep);
	unsigned int count = ep->options.qps;
	struct mix mix = {
		.ep = ep,
		.count = count,
		.lanes = need(calloc(count, sizeof(struct lane)), "allocating"),
		.cq = need(ibv_create_cq(ep->context, (int)count * 2 * QUEUE_DEPTH, NULL, NULL, 0),
			   "creating a CQ"),
		.random = 2ULL * ep->options.seed + ep->client,
	};
	struct ibv_wc wc;
	double start;

	for (unsigned int i = 0; i < count; i++) {
		struct lane *lane = &mix.lanes[i];

		side_init(ep, &lane->out, 2 * i + ep->client);
		side_init(ep, &lane->in, 2 * i + !ep->client);
		lane->qp = qp_create(ep, IBV_QPT_RC, mix.cq);
		lane->remote = exchange_memory(ep, lane->in.mr);
		rc_connect(ep, lane->qp, &settings);
	}
	puts("running");
	start = now();
	while (run_round(&mix, !out_of_time(ep, start)))
		continue;
	barrier(ep);
	if (poll_one(mix.cq, &wc))
		errx(1, "FAULT: completion %#lx came after the last one", wc.wr_id);
	for (unsigned int i = 0; i < count; i++) {
		must(ibv_destroy_qp(mix.lanes[i].qp), "destroying a QP");
		side_free(&mix, &mix.lanes[i].out);
		side_free(&mix, &mix.lanes[i].in);
	}
	must(ibv_destroy_cq(mix.cq), "destroying the CQ");
	free(mix.lanes);
	printf("no fault in %lu rounds: %lu requests, %lu atomics, %lu bytes, %lu flags seen\n",
	       mix.round, mix.requests, mix.atomics, mix.bytes, mix.flags_seen);
	printf("longest stall %.1f ms\n", mix.longest_stall * 1000);
	return 0;
}
