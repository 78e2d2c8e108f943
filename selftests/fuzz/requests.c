// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A libFuzzer target for work requests. A program posts what it likes and overwrites its
 * queues, while the transport does with each entry what its checks allow.
 */
#include "input.h"
#include "requests.h"

#define MAX_MOVE	(4 * LENGTH)

/* Requests that the transport has, oldest first. */
static struct braid_request *running[8];
static u32 nr_running;

static u32 next_key(void)
{
	u32 choice = next_byte();

	return (choice % MAX_KEYS + 1) << BRAID_KEY_SHIFT | choice >> 6;
}

/* Near the MRs, or where sums wrap. */
static u64 next_number(u64 near)
{
	u32 choice = next_short();

	return choice >> 14 == 3 ? (1ULL << choice % 64) - next_byte() : near + choice % 512 - 64;
}

static void fill_sges(struct braid_sge *sge, void *end)
{
	for (; (void *)(sge + 1) <= end; sge++) {
		sge->lkey = next_key();
		sge->addr = next_number(IOVA);
		sge->length = next_number(64);
	}
}

static void post_send(void)
{
	struct braid_send_wqe *wqe = braid_queue_entry(&qp.sq, qp.sq.ring->producer++);

	wqe->opcode = next_byte();
	wqe->flags = next_byte();
	wqe->count = next_byte();
	wqe->imm_data = cpu_to_be32(next_key());
	wqe->bind.addr = next_number(IOVA);
	wqe->bind.length = next_number(64);
	wqe->bind.access = next_byte();
	wqe->bind.lkey = next_key();
	wqe->bind.rkey = next_key();
	fill_sges(wqe->sge, (void *)wqe + qp.sq.stride);
}

static void post_receive(void)
{
	struct braid_recv_wqe *wqe = braid_queue_entry(&qp.rq, qp.rq.ring->producer++);

	wqe->count = next_byte();
	fill_sges(wqe->sge, (void *)wqe + qp.rq.stride);
}

static void scribble(void)
{
	struct braid_queue *queue = next_byte() & 1 ? &qp.rq : &qp.sq;
	u32 at = next_short() % (sizeof(*queue->ring) + (queue->mask + 1) * queue->stride);

	((u8 *)queue->ring)[at] = next_byte();
}

/* Exactly as long as it has to be. */
static struct braid_buf packet(u32 length)
{
	return (struct braid_buf) { .bytes = memset(malloc(length ?: 1), 0xff, length) };
}

static void hold(const struct braid_scatter *scatter, u32 offset, u32 length)
{
	struct braid_rail_transfer transfer = {};

	braid_scatter_hold(scatter, offset, length, &transfer, ARRAY_SIZE(transfer.extents));
	for (struct braid_extent *extent = transfer.extents; transfer.nr_extents--; extent++) {
		for (u32 done = 0, run; done < extent->length; done += run) {
			void *memory;

			run = extent->length - done;
			memory = braid_pages_address(extent->pages, extent->offset + done, &run);
			assert(!__asan_region_is_poisoned(memory, run));
		}
	}
}

static void place(const struct braid_scatter *scatter)
{
	u32 offset = next_byte() % (scatter->length + 1);
	u32 length = min(scatter->length - offset, MAX_MOVE);
	struct braid_buf buf = packet(length);

	braid_scatter_place(scatter, offset, &buf, 0, length);
	hold(scatter, offset, length);
	free(buf.bytes);
}

static void take(void)
{
	struct braid_request *request = braid_request_take(&qp, next_byte() & 1);

	if (request)
		running[nr_running++] = request;
}

static void move_data(void)
{
	struct braid_request *request = nr_running ? running[next_byte() % nr_running] : NULL;
	const struct braid_message *message;
	struct braid_scatter scatter;
	struct braid_buf buf;
	u32 offset, length;

	if (!request || request->out.status)
		return;
	message = &request->out.message;
	scatter = braid_request_scatter(&qp, request);
	if (braid_message_is_atomic(message)) {
		braid_scatter_store(&scatter, U64_MAX);
	} else if (message->opcode == BRAID_OP_READ) {
		place(&scatter);
	} else if (braid_message_payload(message)) {
		offset = next_byte() % message->length;
		length = min(message->length - offset, MAX_MOVE);
		buf = packet(length);
		braid_request_gather(&qp, request, offset, &buf, 0, length);
		free(buf.bytes);
	}
}

static void complete(void)
{
	if (!nr_running)
		return;
	braid_request_complete(&qp, running[0]);
	memmove((void *)running, (void *)(running + 1), --nr_running * sizeof(void *));
}

static void receive(void)
{
	if (!braid_receive_take(&qp))
		return;
	if (!braid_receive_aim(&qp, next_number(64)))
		place(&qp.target);
	if (next_byte() & 1)
		braid_receive_complete(&qp, &(struct ib_wc) {}, false);
}

/* What a peer's request does, through whatever the program has made of its windows. */
static void access_remotely(void)
{
	static const struct braid_message add = { .opcode = BRAID_OP_FETCH_ADD, .compare_add = 1 };
	struct braid_sge sge;
	struct braid_scatter scatter = { qp.device, qp.pd, &sge, 1, .qpn = qp.ib->qp_num };
	u64 result;

	fill_sges(&sge, &sge + 1);
	if (next_byte() & 1) {
		scatter.length = sge.length;
		scatter.access = IB_ACCESS_REMOTE_WRITE;
		if (sge.length <= BRAID_MAX_LENGTH)
			place(&scatter);
	} else {
		scatter.length = sizeof(result);
		sge.length = sizeof(result);
		scatter.access = IB_ACCESS_REMOTE_ATOMIC;
		braid_scatter_atomic(&scatter, &add, &result);
	}
}

static void flush(void)
{
	qp.state = IBV_QPS_ERR;
	while (nr_running)
		complete();
	braid_requests_flush(&qp);
	braid_receives_flush(&qp);
	assert(!qp.taken);
	qp.state = IBV_QPS_RTS;
}

static void drain(void)
{
	qp.state = qp.state == IBV_QPS_SQD ? IBV_QPS_RTS : IBV_QPS_SQD;
}

static void delay_keys(void)
{
	lease_busy = !lease_busy;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const steps[])(void) = {
		post_send, take, move_data, complete, post_receive, receive, scribble,
		access_remotely, flush, drain, delay_keys,
	};
	u32 shape;

	input = data;
	input_end = data + size;
	shape = next_byte();
	world_begin(IBV_QPT_RC + shape % 3, 1 + (shape >> 2) % ARRAY_SIZE(running),
		    1 + (shape >> 6));
	for (u32 i = 0; i < MAX_STEPS && input < input_end; i++)
		steps[next_byte() % ARRAY_SIZE(steps)]();
	flush();
	world_end();
	return 0;
}
