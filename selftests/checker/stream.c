// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A steady stream of 4 KiB WRITEs, to see what a fault does to an application.
 *
 * The client prints "rate SECONDS MBPS" four times a second. SIGINT ends one
 * phase and begins the next; for each it prints
 * "phase NUMBER SECONDS MBPS LONGEST-GAP-MS". Times count from the phase's start.
 */
#include <stdio.h>
#include <unistd.h>

#include "checker.h"

#define MESSAGE_SIZE	4096UL
#define TICK_SECONDS	0.25

struct interval {
	double start;
	double longest_gap;
	uint64_t completed_before;
};

struct stream {
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct remote_memory remote;
	uint64_t posted, completed;
	double last_completion;
	struct interval phase, tick;
	unsigned int phases;
};

static void fill_queue(struct stream *stream)
{
	struct ibv_send_wr wrs[QUEUE_DEPTH];
	struct ibv_sge sges[QUEUE_DEPTH];
	size_t count = QUEUE_DEPTH - (stream->posted - stream->completed);

	for (size_t i = 0; i < count; i++) {
		size_t offset = stream->posted % QUEUE_DEPTH * MESSAGE_SIZE;

		sges[i] = (struct ibv_sge){
			(uintptr_t)stream->mr->addr + offset, MESSAGE_SIZE, stream->mr->lkey
		};
		wrs[i] = (struct ibv_send_wr){
			.wr_id = stream->posted++,
			.next = i + 1 < count ? &wrs[i + 1] : NULL,
			.sg_list = &sges[i],
			.num_sge = 1,
			.opcode = IBV_WR_RDMA_WRITE,
			.send_flags = IBV_SEND_SIGNALED,
		};
		aim(&wrs[i], stream->remote.addr + offset, stream->remote.rkey);
	}
	if (count)
		post_send(stream->qp, wrs);
}

/* After a failure, whatever is outstanding must be flushed. */
static void report_failure(struct endpoint *ep, struct stream *stream, struct ibv_wc *wc)
{
	double failed = now();

	warnx("a WRITE failed after %.0f ms without progress: %s",
	      (failed - stream->last_completion) * 1000, ibv_wc_status_str(wc->status));
	while (++stream->completed < stream->posted) {
		while (!poll_one(stream->qp->send_cq, wc))
			if (now() - failed > ep->options.patience)
				errx(1, "hang: the rest were not flushed");
		if (wc->status != IBV_WC_WR_FLUSH_ERR || wc->wr_id != stream->completed)
			errx(1, "the rest were not flushed in order");
	}
	errx(1, "the rest were flushed");
}

static void reap(struct endpoint *ep, struct stream *stream)
{
	uint64_t before = stream->completed;
	struct ibv_wc wc;
	double gap;

	for (; poll_one(stream->qp->send_cq, &wc); stream->completed++) {
		if (wc.wr_id != stream->completed)
			errx(1, "WRITE %lu completed in place of %lu", wc.wr_id, stream->completed);
		if (wc.status != IBV_WC_SUCCESS)
			report_failure(ep, stream, &wc);
	}
	gap = now() - stream->last_completion;
	if (gap > stream->phase.longest_gap)
		stream->phase.longest_gap = gap;
	if (stream->completed != before) {
		stream->last_completion += gap;
		return;
	}
	if (gap > ep->options.patience)
		errx(1, "hang: nothing completed for %.0f s", gap);
	usleep(500);
}

static struct interval begin_interval(const struct stream *stream)
{
	return (struct interval){ .start = now(), .completed_before = stream->completed };
}

static double mbps(const struct stream *stream, const struct interval *interval)
{
	uint64_t bytes = (stream->completed - interval->completed_before) * MESSAGE_SIZE;

	return (double)bytes * 8 / 1e6 / (now() - interval->start);
}

static void end_phase(struct stream *stream)
{
	stream->phases++;
	printf("phase %u %.2f %.2f %.1f\n", stream->phases, now() - stream->phase.start,
	       mbps(stream, &stream->phase), stream->phase.longest_gap * 1000);
	stream->phase = begin_interval(stream);
	stream->tick = stream->phase;
}

static void send_stream(struct endpoint *ep, struct stream *stream)
{
	double start = now();

	stream->last_completion = start;
	stream->phase = begin_interval(stream);
	stream->tick = stream->phase;
	while (!out_of_time(ep, start)) {
		fill_queue(stream);
		reap(ep, stream);
		if (now() - stream->tick.start >= TICK_SECONDS) {
			printf("rate %.2f %.2f\n", now() - stream->phase.start,
			       mbps(stream, &stream->tick));
			stream->tick = begin_interval(stream);
		}
		if (mark_requested) {
			mark_requested = 0;
			end_phase(stream);
		}
	}
	end_phase(stream);
	while (stream->completed < stream->posted)
		reap(ep, stream);
}

int run_stream(struct endpoint *ep)
{
	struct ibv_cq *cq = need(ibv_create_cq(ep->context, QUEUE_DEPTH, NULL, NULL, 0),
				 "creating a CQ");
	struct rc_settings settings = rc_defaults(ep);
	struct stream stream = {
		.qp = qp_create(ep, IBV_QPT_RC, cq),
		.mr = memory_create(ep, QUEUE_DEPTH * MESSAGE_SIZE),
	};

	stream.remote = exchange_memory(ep, stream.mr);
	rc_connect(ep, stream.qp, &settings);
	puts("running");
	if (ep->client)
		send_stream(ep, &stream);
	barrier(ep);
	must(ibv_destroy_qp(stream.qp), "destroying the QP");
	must(ibv_destroy_cq(cq), "destroying the CQ");
	memory_destroy(stream.mr);
	return 0;
}
