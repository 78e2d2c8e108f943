// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Directed cases for UC, SRQs, windows, draining, resizing and fork(). */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

#define WINDOW_SIZE	1000

/* Earlier cases leave events behind, so others are passed over. */
static void expect_async_event(struct fixture *f, enum ibv_event_type type)
{
	struct pollfd fd = { .fd = f->ep->context->async_fd, .events = POLLIN };
	struct ibv_async_event event;
	bool found = false;

	while (!found && poll(&fd, 1, (int)f->ep->options.patience * 1000) > 0) {
		must(ibv_get_async_event(f->ep->context, &event), "reading an event");
		found = event.event_type == type;
		ibv_ack_async_event(&event);
	}
	expect(f, found, ibv_event_type_str(type));
}

static void client_does(struct fixture *f, enum ibv_wr_opcode opcode, enum ibv_wc_status status)
{
	barrier(f->ep);
	if (f->client) {
		post_request(f, 1, opcode);
		expect_completion(f, 1, status);
	}
	barrier(f->ep);
}

static void uc_delivers(struct fixture *f)
{
	if (!f->client)
		post_recv(f->qp, 2, &f->sge, 1);
	client_does(f, IBV_WR_SEND, IBV_WC_SUCCESS);
	if (!f->client) {
		expect_completion(f, 2, IBV_WC_SUCCESS);
		expect(f, filled_with(f->buffer, CLIENT_BYTE, f->sge.length), "the message");
	}
}

static void uc_drops(struct fixture *f, const void *argument)
{
	connect_qp(f);
	client_does(f, IBV_WR_SEND, IBV_WC_SUCCESS);
	f->remote.rkey ^= 0x55;
	client_does(f, IBV_WR_RDMA_WRITE, IBV_WC_SUCCESS);
	settle();
	expect_untouched(f, 0);
	uc_delivers(f);
}

static void uc_outlives_its_peer(struct fixture *f, const void *argument)
{
	connect_qp(f);
	uc_delivers(f);
	if (!f->client)
		set_state(f, IBV_QPS_ERR);
	client_does(f, IBV_WR_SEND, IBV_WC_SUCCESS);
	client_does(f, IBV_WR_SEND, IBV_WC_SUCCESS);
	expect_state(f, f->client ? IBV_QPS_RTS : IBV_QPS_ERR);
}

static void drains(struct fixture *f, const void *argument)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	connect_qp(f);
	if (!f->client)
		return;
	post_request(f, 1, IBV_WR_RDMA_WRITE);
	must(ibv_modify_qp(f->qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), "draining");
	post_request(f, 2, IBV_WR_RDMA_WRITE);
	expect_async_event(f, IBV_EVENT_SQ_DRAINED);
	expect_completion(f, 1, IBV_WC_SUCCESS);
	settle();
	expect_no_completion(f);
	set_state(f, IBV_QPS_RTS);
	expect_completion(f, 2, IBV_WC_SUCCESS);
}

static void shared_queue(struct fixture *f, const void *argument)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 2, .max_sge = 1 } };
	struct ibv_srq *srq = need(ibv_create_srq(f->ep->pd, &init), "creating an SRQ");
	struct ibv_qp_init_attr qp_init = { .send_cq = f->cq, .recv_cq = f->cq, .srq = srq,
					    .cap = { 1, 0, 1 }, .qp_type = IBV_QPT_RC };
	struct ibv_srq_attr larger = { .max_wr = 5, .srq_limit = 2 };
	struct ibv_recv_wr *bad, wr = { .sg_list = &f->sge, .num_sge = 1 };
	struct ibv_qp *plain = f->qp;

	f->qp = need(ibv_create_qp(f->ep->pd, &qp_init), "creating a QP");
	connect_qp(f);
	for (; wr.wr_id < larger.max_wr; wr.wr_id++) {
		if (wr.wr_id == init.attr.max_wr)
			must(ibv_modify_srq(srq, &larger, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT),
			     "resizing the SRQ");
		must(ibv_post_srq_recv(srq, &wr, &bad), "posting a receive");
	}
	for (uint64_t id = 0; id < larger.max_wr - 1; id++) {
		client_does(f, IBV_WR_SEND, IBV_WC_SUCCESS);
		if (!f->client)
			expect_completion(f, id, IBV_WC_SUCCESS);
	}
	if (!f->client)
		expect_async_event(f, IBV_EVENT_SRQ_LIMIT_REACHED);
	/* The receive that is left stays with the SRQ. */
	set_state(f, IBV_QPS_ERR);
	expect_async_event(f, IBV_EVENT_QP_LAST_WQE_REACHED);
	expect_no_completion(f);
	must(ibv_destroy_qp(f->qp), "destroying the QP");
	must(ibv_destroy_srq(srq), "destroying the SRQ");
	f->qp = plain;
}

static void resize_without_room(struct fixture *f)
{
	struct rlimit limit;
	int status;

	must(getrlimit(RLIMIT_AS, &limit), "reading a limit");
	must(setrlimit(RLIMIT_AS, &(struct rlimit){ 0, limit.rlim_max }), "lowering it");
	status = ibv_resize_cq(f->cq, 2 * f->cq->cqe);
	must(setrlimit(RLIMIT_AS, &limit), "restoring it");
	expect(f, status == ENOMEM, "a resize without address space to fail");
}

static void resize_with_entries(struct fixture *f, const void *argument)
{
	connect_qp(f);
	if (!f->client)
		return;
	for (int id = 0; id < 6; id++) {
		post_request(f, id, IBV_WR_RDMA_WRITE);
		if (id == 2) {
			settle();
			must(ibv_resize_cq(f->cq, 4 * f->cq->cqe), "resizing the CQ");
			resize_without_room(f);
		}
	}
	for (int id = 0; id < 6; id++)
		expect_completion(f, id, IBV_WC_SUCCESS);
}

enum window_flaw {
	WINDOW_BOUNDS,
	WINDOW_INVALIDATED,
	WINDOW_RIGHTS,
	WINDOW_INVALIDATED_REMOTELY,
};

static void invalidate_remotely(struct fixture *f, uint32_t ours)
{
	struct ibv_send_wr wr = request(f, 4, IBV_WR_SEND_WITH_INV);
	struct ibv_wc wc;

	wr.invalidate_rkey = f->remote.rkey;
	if (f->client)
		post_send(f->qp, &wr);
	else
		post_recv(f->qp, 4, &f->sge, 1);
	wc = expect_completion(f, 4, IBV_WC_SUCCESS);
	expect(f, f->client || (wc.wc_flags == IBV_WC_WITH_INV && wc.invalidated_rkey == ours),
	       "the completion to name the key");
}

static void use_window(struct fixture *f, const void *argument)
{
	enum window_flaw flaw = *(const enum window_flaw *)argument;
	struct ibv_mr *mr = need(ibv_reg_mr(f->ep->pd, f->buffer, BUFFER_SIZE,
					    IBV_ACCESS_LOCAL_WRITE |
					    (flaw == WINDOW_RIGHTS ? 0 : IBV_ACCESS_MW_BIND)),
				 "registering memory");
	struct ibv_mw *mw = need(ibv_alloc_mw(f->ep->pd, IBV_MW_TYPE_2), "allocating a window");
	struct ibv_send_wr wr = {
		.wr_id = 3,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey),
			     { mr, (uintptr_t)f->buffer, WINDOW_SIZE, IBV_ACCESS_REMOTE_WRITE } },
	};
	struct remote_memory ours = { (uintptr_t)f->buffer, wr.bind_mw.rkey };

	connect_qp(f);
	post_send(f->qp, &wr);
	expect_completion(f, 3, flaw == WINDOW_RIGHTS ? IBV_WC_MW_BIND_ERR : IBV_WC_SUCCESS);
	if (flaw != WINDOW_RIGHTS) {
		expect(f, ibv_dereg_mr(mr), "a bound MR to stay");
		exchange(f->ep, &ours, &f->remote, sizeof(ours));
		f->sge.length = WINDOW_SIZE;
		client_does(f, IBV_WR_RDMA_WRITE, IBV_WC_SUCCESS);
		expect(f, filled_with(f->buffer, CLIENT_BYTE, WINDOW_SIZE), "the window filled");
		if (flaw == WINDOW_INVALIDATED) {
			wr.opcode = IBV_WR_LOCAL_INV;
			wr.invalidate_rkey = ours.rkey;
			post_send(f->qp, &wr);
			expect_completion(f, 3, IBV_WC_SUCCESS);
		} else if (flaw == WINDOW_INVALIDATED_REMOTELY) {
			invalidate_remotely(f, ours.rkey);
		} else {
			f->remote.addr++;
		}
		client_does(f, IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR);
		expect_untouched(f, WINDOW_SIZE);
	}
	must(ibv_dealloc_mw(mw), "freeing the window");
	must(ibv_dereg_mr(mr), "deregistering memory");
}

/* Were the pages shared until written, the parent would lose them to the child. */
static void forks(struct fixture *f, const void *argument)
{
	pid_t child;

	connect_qp(f);
	child = fork();
	if (!child) {
		pause();
		_exit(0);
	}
	must(child < 0 ? errno : 0, "forking");
	memset(f->buffer, f->client ? 0x22 : 0x33, f->sge.length);
	client_does(f, IBV_WR_RDMA_WRITE, IBV_WC_SUCCESS);
	expect(f, filled_with(f->buffer, 0x22, f->sge.length), "what was written after the fork");
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

void extended_cases(struct endpoint *ep)
{
	static const enum window_flaw flaws[] = { WINDOW_BOUNDS, WINDOW_INVALIDATED,
						  WINDOW_RIGHTS, WINDOW_INVALIDATED_REMOTELY };

	run_case(ep, "UC drops what it cannot take, and carries on", IBV_QPT_UC, uc_drops, NULL);
	run_case(ep, "UC succeeds with nobody listening", IBV_QPT_UC, uc_outlives_its_peer, NULL);
	run_case(ep, "a send queue drains, and resumes", IBV_QPT_RC, drains, NULL);
	run_case(ep, "an SRQ grows, and raises both its events", IBV_QPT_RC, shared_queue, NULL);
	run_case(ep, "a CQ keeps its entries when resized", IBV_QPT_RC, resize_with_entries, NULL);
	run_case(ep, "a window keeps to its bounds", IBV_QPT_RC, use_window, &flaws[0]);
	run_case(ep, "an invalidated window is closed", IBV_QPT_RC, use_window, &flaws[1]);
	run_case(ep, "a window needs its MR's leave", IBV_QPT_RC, use_window, &flaws[2]);
	run_case(ep, "a SEND invalidates a window", IBV_QPT_RC, use_window, &flaws[3]);
	run_case(ep, "memory stays registered across fork()", IBV_QPT_RC, forks, NULL);
}
