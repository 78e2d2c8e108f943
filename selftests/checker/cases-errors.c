// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests with one thing wrong: what each end sees, and that no memory changes. */
#include "cases.h"

#define FETCH_ADD	IBV_WR_ATOMIC_FETCH_AND_ADD
#define REGION_SIZE	(BUFFER_SIZE / 2)

enum flaw {
	FLAW_KEY,
	FLAW_PD,
	FLAW_BEFORE_START,
	FLAW_PAST_END,
	FLAW_ACCESS,
	FLAW_SHORT,
	FLAW_MISALIGNED,
};

/**
 * struct bad_request - a case
 * @at_responder: The flaw is in the responder's memory, or in its receive.
 * @status: of the request
 * @receive_status: of the responder's receive, if the flaw is at that end
 */
struct bad_request {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum flaw flaw;
	bool at_responder;
	enum ibv_wc_status status, receive_status;
};

#define LOCAL(name, opcode, flaw) \
	{ name, opcode, flaw, false, IBV_WC_LOC_PROT_ERR, IBV_WC_SUCCESS }
#define REMOTE(name, opcode, flaw) \
	{ name, opcode, flaw, true, IBV_WC_REM_ACCESS_ERR, IBV_WC_WR_FLUSH_ERR }

static const struct bad_request bad_requests[] = {
	LOCAL("SEND with a bad lkey", IBV_WR_SEND, FLAW_KEY),
	LOCAL("WRITE with another PD's lkey", IBV_WR_RDMA_WRITE, FLAW_PD),
	LOCAL("WRITE from beyond its MR", IBV_WR_RDMA_WRITE, FLAW_PAST_END),
	LOCAL("READ into a read-only MR", IBV_WR_RDMA_READ, FLAW_ACCESS),
	REMOTE("WRITE with a bad rkey", IBV_WR_RDMA_WRITE, FLAW_KEY),
	REMOTE("READ with a bad rkey", IBV_WR_RDMA_READ, FLAW_KEY),
	REMOTE("atomic with a bad rkey", FETCH_ADD, FLAW_KEY),
	REMOTE("WRITE with another PD's rkey", IBV_WR_RDMA_WRITE, FLAW_PD),
	REMOTE("WRITE that starts before the MR", IBV_WR_RDMA_WRITE, FLAW_BEFORE_START),
	REMOTE("WRITE that ends beyond the MR", IBV_WR_RDMA_WRITE, FLAW_PAST_END),
	REMOTE("READ that ends beyond the MR", IBV_WR_RDMA_READ, FLAW_PAST_END),
	REMOTE("WRITE without the right to", IBV_WR_RDMA_WRITE, FLAW_ACCESS),
	REMOTE("READ without the right to", IBV_WR_RDMA_READ, FLAW_ACCESS),
	REMOTE("atomic without the right to", FETCH_ADD, FLAW_ACCESS),
	{ "misaligned atomic", FETCH_ADD, FLAW_MISALIGNED, true,
	  IBV_WC_REM_INV_REQ_ERR, IBV_WC_WR_FLUSH_ERR },
	{ "SEND longer than its receive", IBV_WR_SEND, FLAW_SHORT, true,
	  IBV_WC_REM_INV_REQ_ERR, IBV_WC_LOC_LEN_ERR },
	{ "SEND to a receive with a bad lkey", IBV_WR_SEND, FLAW_KEY, true,
	  IBV_WC_REM_OP_ERR, IBV_WC_LOC_PROT_ERR },
};

/* Every right but the one that the request needs */
static int lacking_access(const struct bad_request *bad)
{
	if (!bad->at_responder)
		return IBV_ACCESS_REMOTE_READ;
	if (bad->opcode == IBV_WR_RDMA_WRITE)
		return ACCESS_ALL & ~IBV_ACCESS_REMOTE_WRITE;
	if (bad->opcode == IBV_WR_RDMA_READ)
		return ACCESS_ALL & ~IBV_ACCESS_REMOTE_READ;
	return ACCESS_ALL & ~IBV_ACCESS_REMOTE_ATOMIC;
}

static void spoil(enum flaw flaw, struct ibv_sge *sge, uint32_t *rkey)
{
	switch (flaw) {
	case FLAW_KEY:
		sge->lkey ^= 0x55;
		*rkey ^= 0x55;
		break;
	case FLAW_BEFORE_START:
		sge->addr--;
		break;
	case FLAW_PAST_END:
		sge->addr += REGION_SIZE - sge->length + 1;
		break;
	case FLAW_SHORT:
		sge->length--;
		break;
	case FLAW_MISALIGNED:
		sge->addr += 4;
		break;
	default:
		break;
	}
}

static void send_bad_request(struct fixture *f, const void *argument)
{
	const struct bad_request *bad = argument;
	bool flawed = bad->at_responder != f->client;
	struct ibv_pd *other_pd = need(ibv_alloc_pd(f->ep->context), "allocating a PD");
	struct ibv_pd *pd = flawed && bad->flaw == FLAW_PD ? other_pd : f->ep->pd;
	int access = flawed && bad->flaw == FLAW_ACCESS ? lacking_access(bad) : ACCESS_ALL;
	/* In mid-buffer, so that an access beyond either end would show. */
	struct ibv_mr *mr = need(ibv_reg_mr(pd, f->buffer + REGION_SIZE / 2, REGION_SIZE, access),
				 "registering memory");
	uint32_t rkey = mr->rkey, length = is_atomic(bad->opcode) ? 8 : 1000;
	struct remote_memory target;

	f->sge = (struct ibv_sge){ (uintptr_t)mr->addr, length, mr->lkey };
	if (flawed)
		spoil(bad->flaw, &f->sge, &rkey);
	target = (struct remote_memory){ f->sge.addr, rkey };
	exchange(f->ep, &target, &f->remote, sizeof(target));
	connect_qp(f);
	if (!f->client)
		post_recv(f->qp, 1, &f->sge, 1);
	barrier(f->ep);

	if (f->client) {
		post_request(f, 1, bad->opcode);
		expect_completion(f, 1, bad->status);
		post_request(f, 2, IBV_WR_SEND);
		expect_completion(f, 2, IBV_WC_WR_FLUSH_ERR);
	} else if (flawed) {
		expect_completion(f, 1, bad->receive_status);
	}
	barrier(f->ep);
	expect_state(f, f->client || flawed ? IBV_QPS_ERR : IBV_QPS_RTS);
	/* A SEND may fill a receive before it proves too long. */
	expect_untouched(f, flawed && bad->flaw == FLAW_SHORT ? REGION_SIZE / 2 + length - 1 : 0);
	must(ibv_dereg_mr(mr), "deregistering memory");
	must(ibv_dealloc_pd(other_pd), "freeing a PD");
}

static void write_to_closed_qp(struct fixture *f, const void *argument)
{
	f->settings.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ;
	connect_qp(f);
	if (f->client) {
		enum ibv_wc_status status;

		post_request(f, 1, IBV_WR_RDMA_WRITE);
		status = next_completion(f).status;
		/* Adapters differ on which of these it is. */
		expect(f, status == IBV_WC_REM_ACCESS_ERR || status == IBV_WC_REM_INV_REQ_ERR,
		       "the WRITE to be refused");
	}
	barrier(f->ep);
	expect_untouched(f, 0);
}

void error_cases(struct endpoint *ep)
{
	for (size_t i = 0; i < ARRAY_SIZE(bad_requests); i++)
		run_case(ep, bad_requests[i].name, IBV_QPT_RC, send_bad_request, &bad_requests[i]);
	run_case(ep, "WRITE to a QP that allows none", IBV_QPT_RC, write_to_closed_qp, NULL);
}
