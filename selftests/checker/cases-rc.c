// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Directed cases for a reliable connection's life: waits, flushes and events. */
#include <poll.h>
#include <string.h>

#include "cases.h"

static void expect_message(struct fixture *f, uint64_t wr_id)
{
	struct ibv_wc wc = expect_completion(f, wr_id, IBV_WC_SUCCESS);

	if (f->client)
		return;
	expect(f, wc.byte_len == f->sge.length && filled_with(f->buffer, CLIENT_BYTE, wc.byte_len),
	       "the whole message");
	expect_untouched(f, f->sge.length);
}

static void send_or_receive(struct fixture *f, uint64_t wr_id)
{
	if (f->client)
		post_request(f, wr_id, IBV_WR_SEND);
	else
		post_recv(f->qp, wr_id, &f->sge, 1);
}

static void rnr_wait(struct fixture *f, const void *argument)
{
	connect_qp(f);
	if (f->client)
		send_or_receive(f, 1);
	/* With the default timeout, this outlasts every transport retry. */
	for (int i = 0; i < 4; i++)
		settle();
	expect_no_completion(f);
	barrier(f->ep);
	if (!f->client)
		send_or_receive(f, 1);
	expect_message(f, 1);
}

static void expect_given_up(struct fixture *f, enum ibv_wc_status status)
{
	if (f->client) {
		post_request(f, 1, IBV_WR_SEND);
		post_request(f, 2, IBV_WR_RDMA_WRITE);
		expect_completion(f, 1, status);
		expect_completion(f, 2, IBV_WC_WR_FLUSH_ERR);
		expect_state(f, IBV_QPS_ERR);
	}
	barrier(f->ep);
	expect_untouched(f, 0);
}

static void rnr_exhausted(struct fixture *f, const void *retries)
{
	f->settings.rnr_retry = *(const unsigned int *)retries;
	connect_qp(f);
	expect_given_up(f, IBV_WC_RNR_RETRY_EXC_ERR);
	if (f->client)
		return;
	expect_state(f, IBV_QPS_RTS);
	/* The SEND has failed, so it must not turn up now. */
	send_or_receive(f, 1);
	settle();
	expect_untouched(f, 0);
}

static void responder_gone(struct fixture *f, const void *argument)
{
	f->settings.timeout = 14;
	connect_qp(f);
	if (!f->client)
		set_state(f, IBV_QPS_RESET);
	barrier(f->ep);
	expect_given_up(f, IBV_WC_RETRY_EXC_ERR);
}

static void flush(struct fixture *f, const void *argument)
{
	connect_qp(f);
	if (!f->client)
		return;
	for (int id = 1; id <= 8; id++) {
		struct ibv_send_wr wr = request(f, id, IBV_WR_SEND);

		/* A flush completes even what was not signalled. */
		wr.send_flags = id % 2 ? IBV_SEND_SIGNALED : 0;
		post_send(f->qp, &wr);
	}
	for (int id = 101; id <= 108; id++)
		post_recv(f->qp, id, &f->sge, 1);
	set_state(f, IBV_QPS_ERR);
	for (uint64_t next[] = { 1, 101 }; next[0] + next[1] < 9 + 109 && !f->failed;) {
		struct ibv_wc wc = next_completion(f);

		expect(f, wc.status == IBV_WC_WR_FLUSH_ERR && wc.wr_id == next[wc.wr_id > 100]++,
		       "each queue to be flushed in order");
	}
	post_request(f, 9, IBV_WR_RDMA_WRITE);
	expect_completion(f, 9, IBV_WC_WR_FLUSH_ERR);
	post_recv(f->qp, 109, &f->sge, 1);
	expect_completion(f, 109, IBV_WC_WR_FLUSH_ERR);
}

static void reset_and_reuse(struct fixture *f, const void *argument)
{
	for (int id = 1; id <= 3; id++) {
		connect_qp(f);
		send_or_receive(f, id);
		expect_message(f, id);
		barrier(f->ep);
		/* Leave behind a SEND that waits, and a receive that nothing uses. */
		if (f->client) {
			f->sge.length++;
			post_request(f, 100, IBV_WR_SEND);
			f->sge.length--;
			post_recv(f->qp, 101, &f->sge, 1);
		} else {
			memset(f->buffer, POISON, BUFFER_SIZE);
		}
		settle();
		set_state(f, IBV_QPS_RESET);
		/* A device may flush these or drop them. */
		for (struct ibv_wc wc; poll_one(f->cq, &wc);)
			expect(f, wc.status != IBV_WC_SUCCESS, "no success after a reset");
		barrier(f->ep);
	}
}

/* Keep the queue full until a request fails, and return how. */
static enum ibv_wc_status repeat_until_error(struct fixture *f, enum ibv_wr_opcode opcode)
{
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	uint64_t posted = 0, completed = 0;
	double start = now();

	f->sge.length = BUFFER_SIZE;
	while (status == IBV_WC_SUCCESS && now() - start < f->ep->options.patience) {
		while (posted < completed + 8)
			post_request(f, posted++, opcode);
		status = next_completion(f).status;
		if (!completed++)
			barrier(f->ep);
	}
	while (completed < posted && !f->failed)
		expect_completion(f, completed++, IBV_WC_WR_FLUSH_ERR);
	return status;
}

static void deregister_under_traffic(struct fixture *f, const void *opcode)
{
	struct ibv_mr *mr = need(ibv_reg_mr(f->ep->pd, f->buffer, BUFFER_SIZE, ACCESS_ALL),
				 "registering memory");
	uint8_t reused = 0x77;

	f->remote = exchange_memory(f->ep, mr);
	connect_qp(f);
	if (f->client) {
		expect(f, repeat_until_error(f, *(const enum ibv_wr_opcode *)opcode) ==
		       IBV_WC_REM_ACCESS_ERR, "a remote access error");
		expect(f, !memchr(f->buffer, reused, BUFFER_SIZE), "not to read reused memory");
	} else {
		barrier(f->ep);
	}
	must(ibv_dereg_mr(mr), "deregistering memory");
	memset(f->buffer, reused, BUFFER_SIZE);
	barrier(f->ep);
	settle();
	expect(f, filled_with(f->buffer, reused, BUFFER_SIZE), "nothing to land afterwards");
}

static void expect_event(struct fixture *f, bool wanted)
{
	struct pollfd fd = { .fd = f->channel->fd, .events = POLLIN };
	bool raised = poll(&fd, 1, wanted ? (int)f->ep->options.patience * 1000 : 200) > 0;
	struct ibv_cq *cq;
	void *context;

	expect(f, raised == wanted, wanted ? "an event" : "no event");
	if (!raised)
		return;
	must(ibv_get_cq_event(f->channel, &cq, &context), "reading an event");
	expect(f, cq == f->cq && context == f, "the event to name its CQ");
	ibv_ack_cq_events(cq, 1);
}

static void message_raises(struct fixture *f, unsigned int flags, bool at_client, bool at_server)
{
	struct ibv_send_wr wr = request(f, 1, IBV_WR_SEND);

	wr.send_flags |= flags;
	barrier(f->ep);
	if (f->client)
		post_send(f->qp, &wr);
	else
		post_recv(f->qp, 1, &f->sge, 1);
	expect_message(f, 1);
	expect_event(f, f->client ? at_client : at_server);
}

static void events(struct fixture *f, const void *argument)
{
	connect_qp(f);
	message_raises(f, 0, false, false);
	must(ibv_req_notify_cq(f->cq, 0), "arming the CQ");
	message_raises(f, 0, true, true);
	message_raises(f, 0, false, false);
}

static void solicited_events(struct fixture *f, const void *argument)
{
	connect_qp(f);
	must(ibv_req_notify_cq(f->cq, 1), "arming the CQ");
	message_raises(f, 0, false, false);
	message_raises(f, IBV_SEND_SOLICITED, false, true);
	must(ibv_req_notify_cq(f->cq, 1), "arming the CQ");
	barrier(f->ep);
	post_recv(f->qp, 2, &f->sge, 1);
	set_state(f, IBV_QPS_ERR);
	expect_event(f, true);
	expect_completion(f, 2, IBV_WC_WR_FLUSH_ERR);
}

static void empty_write(struct fixture *f, const void *argument)
{
	struct ibv_send_wr wr = request(f, 1, IBV_WR_RDMA_WRITE);

	connect_qp(f);
	if (!f->client)
		return;
	wr.num_sge = 0;
	aim(&wr, 0, 0);
	post_send(f->qp, &wr);
	expect_completion(f, 1, IBV_WC_SUCCESS);
}

/* The responder never polls, so it must stop taking messages that it cannot report. */
static void overflow(struct fixture *f, const void *argument)
{
	int rounds = f->cq->cqe / QUEUE_DEPTH + 2, succeeded = 0;

	f->settings.timeout = 14;
	f->sge.length = 1;
	connect_qp(f);
	for (int round = 0; round < rounds; round++) {
		for (int i = 0; i < QUEUE_DEPTH; i++)
			send_or_receive(f, i);
		for (int i = 0; f->client && i < QUEUE_DEPTH; i++)
			succeeded += next_completion(f).status == IBV_WC_SUCCESS;
		barrier(f->ep);
	}
	expect(f, succeeded < rounds * QUEUE_DEPTH, "its last SENDs to fail");
	expect_state(f, IBV_QPS_ERR);
	for (struct ibv_wc wc; poll_one(f->cq, &wc);)
		;
}

void rc_cases(struct endpoint *ep)
{
	static const enum ibv_wr_opcode write = IBV_WR_RDMA_WRITE, read = IBV_WR_RDMA_READ;
	static const unsigned int none, two = 2;
	static const struct {
		const char *name;
		void (*body)(struct fixture *f, const void *argument);
		const void *argument;
	} cases[] = {
		{ "a SEND waits for its receive", rnr_wait, NULL },
		{ "RNR retries run out", rnr_exhausted, &two },
		{ "RNR without retries fails at once", rnr_exhausted, &none },
		{ "retries run out when the responder's QP is gone", responder_gone, NULL },
		{ "an error flushes everything, later requests too", flush, NULL },
		{ "a QP is reset and used again", reset_and_reuse, NULL },
		{ "an MR is deregistered under WRITEs", deregister_under_traffic, &write },
		{ "an MR is deregistered under READs", deregister_under_traffic, &read },
		{ "an armed CQ raises one event", events, NULL },
		{ "solicited and failed completions raise events", solicited_events, NULL },
		{ "a QP fails when its CQ overflows", overflow, NULL },
		{ "an empty WRITE needs no key", empty_write, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		run_case(ep, cases[i].name, IBV_QPT_RC, cases[i].body, cases[i].argument);
}
