// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Running directed cases, and the expectations that they share. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cases.h"

static unsigned int cases_run, cases_failed;

void settle(void)
{
	usleep(200000);
}

void expect(struct fixture *f, bool truth, const char *what)
{
	if (truth)
		return;
	printf("# the %s expected %s\n", f->client ? "requester" : "responder", what);
	f->failed = true;
}

struct ibv_wc next_completion(struct fixture *f)
{
	double start = now();
	struct ibv_wc wc;

	while (!poll_one(f->cq, &wc)) {
		if (now() - start > f->ep->options.patience) {
			expect(f, false, "a completion");
			return (struct ibv_wc){ .wr_id = UINT64_MAX, .status = IBV_WC_GENERAL_ERR };
		}
		usleep(1000);
	}
	return wc;
}

struct ibv_wc expect_completion(struct fixture *f, uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_wc wc = next_completion(f);
	char what[160];

	snprintf(what, sizeof(what), "%lu to end in \"%s\", not %lu in \"%s\"", wr_id,
		 ibv_wc_status_str(status), wc.wr_id, ibv_wc_status_str(wc.status));
	expect(f, wc.wr_id == wr_id && wc.status == status, what);
	return wc;
}

void expect_no_completion(struct fixture *f)
{
	struct ibv_wc wc;

	expect(f, !poll_one(f->cq, &wc), "no completion");
}

void expect_state(struct fixture *f, enum ibv_qp_state state)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	must(ibv_query_qp(f->qp, &attr, IBV_QP_STATE, &init_attr), "querying the QP");
	expect(f, attr.qp_state == state,
	       state == IBV_QPS_ERR ? "its QP to be in error" : "its QP to be unharmed");
}

void expect_untouched(struct fixture *f, size_t from)
{
	expect(f, filled_with(f->buffer + from, f->client ? CLIENT_BYTE : POISON,
			      BUFFER_SIZE - from), "its memory to be untouched");
}

void connect_qp(struct fixture *f)
{
	rc_connect(f->ep, f->qp, &f->settings);
}

void set_state(struct fixture *f, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	must(ibv_modify_qp(f->qp, &attr, IBV_QP_STATE), "changing the QP's state");
}

struct ibv_send_wr request(struct fixture *f, uint64_t wr_id, enum ibv_wr_opcode opcode)
{
	struct ibv_send_wr wr = {
		.wr_id = wr_id,
		.sg_list = &f->sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.atomic.compare_add = 1,
	};

	aim(&wr, f->remote.addr, f->remote.rkey);
	return wr;
}

void post_request(struct fixture *f, uint64_t wr_id, enum ibv_wr_opcode opcode)
{
	struct ibv_send_wr wr = request(f, wr_id, opcode), *bad;

	expect(f, !ibv_post_send(f->qp, &wr, &bad), "its request to be accepted");
}

void run_case(struct endpoint *ep, const char *name, enum ibv_qp_type type,
	      void (*body)(struct fixture *f, const void *argument), const void *argument)
{
	struct fixture f = { .ep = ep, .client = ep->client, .settings = rc_defaults(ep) };
	bool passed;

	if (!strstr(name, ep->options.only))
		return;
	f.channel = need(ibv_create_comp_channel(ep->context), "creating a channel");
	f.cq = need(ibv_create_cq(ep->context, 2 * QUEUE_DEPTH, &f, f.channel, 0), "creating a CQ");
	f.qp = qp_create(ep, type, f.cq);
	f.mr = memory_create(ep, BUFFER_SIZE);
	f.buffer = f.mr->addr;
	if (f.client)
		memset(f.buffer, CLIENT_BYTE, BUFFER_SIZE);
	f.sge = (struct ibv_sge){ (uintptr_t)f.buffer, 1000, f.mr->lkey };
	f.remote = exchange_memory(ep, f.mr);

	body(&f, argument);

	barrier(ep);
	expect_no_completion(&f);
	passed = both(ep, !f.failed);
	printf("%s - %s\n", passed ? "ok" : "not ok", name);
	cases_run++;
	cases_failed += !passed;
	must(ibv_destroy_qp(f.qp), "destroying the QP");
	must(ibv_destroy_cq(f.cq), "destroying the CQ");
	must(ibv_destroy_comp_channel(f.channel), "destroying the channel");
	memory_destroy(f.mr);
}

int run_cases(struct endpoint *ep)
{
	rc_cases(ep);
	error_cases(ep);
	ud_cases(ep);
	extended_cases(ep);
	if (!cases_run)
		errx(2, "no case has \"%s\" in its name", ep->options.only);
	return !!cases_failed;
}
