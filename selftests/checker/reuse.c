// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * WRITEs and READs, after which both ends put their memory to another use.
 *
 * SIGTERM ends the traffic, and the client prints "reused". It then waits for
 * SIGINT, so that whatever was held up on the way has time to arrive.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "checker.h"

#define DEPTH	4

static void reap(struct endpoint *ep, struct ibv_cq *cq)
{
	double start = now();
	struct ibv_wc wc;

	for (; !poll_one(cq, &wc); usleep(500))
		if (now() - start > ep->options.patience)
			errx(1, "hang: a request did not complete");
	if (wc.status != IBV_WC_SUCCESS)
		errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
}

/* One QP for each, so that both have data in flight at any time. */
static void transfer(struct endpoint *ep, struct ibv_qp **qps, const struct ibv_mr *mr,
		     struct remote_memory remote)
{
	unsigned int size = ep->options.max_size, posted;
	double start = now();

	for (posted = 0; posted < DEPTH || !out_of_time(ep, start); posted++) {
		size_t turn = posted % 2;
		struct ibv_sge sge = { (uintptr_t)mr->addr + turn * size, size, mr->lkey };
		struct ibv_send_wr wr = {
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = turn ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
			.send_flags = IBV_SEND_SIGNALED,
		};

		if (posted >= DEPTH)
			reap(ep, qps[0]->send_cq);
		aim(&wr, remote.addr + turn * size, remote.rkey);
		post_send(qps[turn], &wr);
	}
	for (posted = 0; posted < DEPTH; posted++)
		reap(ep, qps[0]->send_cq);
}

int run_reuse(struct endpoint *ep)
{
	struct ibv_cq *cq = need(ibv_create_cq(ep->context, QUEUE_DEPTH, NULL, NULL, 0),
				 "creating a CQ");
	struct ibv_qp *qps[] = { qp_create(ep, IBV_QPT_RC, cq), qp_create(ep, IBV_QPT_RC, cq) };
	struct ibv_mr *mr = memory_create(ep, 2UL * ep->options.max_size);
	struct remote_memory remote = exchange_memory(ep, mr);
	struct rc_settings settings = rc_defaults(ep);
	uint8_t reused = ep->client ? 0x77 : 0x88;
	bool untouched;

	rc_connect(ep, qps[0], &settings);
	rc_connect(ep, qps[1], &settings);
	puts("running");
	if (ep->client)
		transfer(ep, qps, mr, remote);
	barrier(ep);
	memset(mr->addr, reused, mr->length);
	barrier(ep);
	puts("reused");
	while (ep->client && !mark_requested)
		usleep(10000);
	barrier(ep);
	untouched = both(ep, filled_with(mr->addr, reused, mr->length));
	puts(untouched ? "untouched" : "FAULT: something landed late");

	must(ibv_destroy_qp(qps[0]), "destroying a QP");
	must(ibv_destroy_qp(qps[1]), "destroying a QP");
	must(ibv_destroy_cq(cq), "destroying the CQ");
	memory_destroy(mr);
	return !untouched;
}
