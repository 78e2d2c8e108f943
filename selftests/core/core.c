// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Times the protocol core alone: both ends of a connection on one CPU, with no copy of
 * the payload and no rail. Each thread has a connection, as each shard of a peer does.
 *
 *   core THREADS BYTES DEPTH      prints millions of packets, and of WRITEs, a second
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../drivers/mpath/core/flow.h"
#include "../clock.h"

#define MAX_THREADS	8
#define MAX_DEPTH	256
#define QPS		4
#define PACKET		1472
#define BURST		65000
#define SECONDS		0.5
#define TOKEN		1

struct burst {
	struct braid_buf buf;
	struct list_head link;
	u32 length;
	u32 segment;
	u8 bytes[BURST + PACKET];
};

struct qp {
	struct braid_flow flow;
	u32 posted;
	u32 completed;
	struct braid_outgoing requests[MAX_DEPTH];
};

struct end {
	struct braid_conn conn;
	struct braid_path path;
	struct list_head sent;
	struct qp qps[QPS];
	u64 counts[BRAID_CORE_COUNTS];
};

/* The first end sends. */
struct shard {
	pthread_t thread;
	struct end ends[2];
	double seconds;
} __attribute__((aligned(128)));

bool sim_turned_off[BRAID_MECHANISMS];

static __thread struct list_head spares;
static u32 threads, message_size, depth;

static struct end *end_of(struct braid_conn *conn)
{
	return container_of(conn, struct end, conn);
}

static struct qp *qp_of(struct braid_flow *flow)
{
	return container_of(flow, struct qp, flow);
}

void braid_host_count(struct braid_conn *conn, enum braid_core_counter counter, u32 amount)
{
	end_of(conn)->counts[counter] += amount;
}

void *braid_host_alloc(size_t size, bool reserve)
{
	return malloc(size);
}

void braid_host_free(void *memory)
{
	free(memory);
}

struct braid_buf *braid_host_buf_alloc(struct braid_path *path, u32 size, bool reserve)
{
	struct burst *burst = list_first_entry_or_null(&spares, struct burst, link);

	if (burst)
		list_del(&burst->link);
	burst = burst ?: malloc(sizeof(*burst));
	if (!burst || size > sizeof(burst->bytes))
		errx(1, "no buffer of %u bytes", size);
	burst->buf = (struct braid_buf) { .bytes = burst->bytes };
	return &burst->buf;
}

void braid_host_buf_free(struct braid_buf *buf)
{
	list_add(&container_of(buf, struct burst, buf)->link, &spares);
}

void braid_host_buf_read(struct braid_buf *buf, u32 at, void *to, u32 length)
{
	memcpy(to, buf->bytes + at, length);
}

void braid_host_buf_write(struct braid_buf *buf, u32 at, const void *from, u32 length)
{
	memcpy(buf->bytes + at, from, length);
}

void braid_host_transmit(struct braid_path *path, struct braid_buf *buf, u32 length, u32 segment,
			 u8 vpath)
{
	struct burst *burst = container_of(buf, struct burst, buf);

	burst->length = length;
	burst->segment = segment;
	list_add_tail(&burst->link, &end_of(path->conn)->sent);
}

void braid_host_health_changed(struct braid_path *path)
{
}

void braid_host_probed(struct braid_path *path, struct braid_buf *buf, u32 description)
{
}

struct braid_flow *braid_verbs_find(struct braid_conn *conn, u32 qpn)
{
	return &end_of(conn)->qps[qpn].flow;
}

struct braid_outgoing *braid_verbs_next(struct braid_flow *flow, bool rest)
{
	struct qp *qp = qp_of(flow);
	struct braid_outgoing *request = &qp->requests[qp->posted % MAX_DEPTH];

	if (qp->posted - qp->completed == depth)
		return NULL;
	qp->posted++;
	*request = (struct braid_outgoing) {
		.message = { .opcode = BRAID_OP_WRITE, .length = message_size },
	};
	return request;
}

void braid_verbs_complete(struct braid_flow *flow, struct braid_outgoing *request)
{
	if (request->status)
		errx(1, "a WRITE failed with status %u", request->status);
	qp_of(flow)->completed++;
}

bool braid_verbs_gather(struct braid_flow *flow, struct braid_outgoing *out, u32 offset,
			struct braid_buf *buf, u32 at, u32 length)
{
	return true;
}

enum braid_status braid_verbs_begin(struct braid_flow *flow, const struct braid_message *message,
				    u64 *result)
{
	return BRAID_OK;
}

enum braid_status braid_verbs_place(struct braid_flow *flow, struct braid_outgoing *request,
				    u32 offset, struct braid_buf *buf, u32 at, u32 length)
{
	return BRAID_OK;
}

void braid_verbs_end(struct braid_flow *flow, const struct braid_message *message)
{
}

static void start(struct end *end, bool sends)
{
	static const u8 id[BRAID_ID_SIZE];

	INIT_LIST_HEAD(&end->sent);
	braid_conn_init(&end->conn, id, id, TOKEN, sends);
	end->conn.sharers = threads;
	braid_conn_set_time(&end->conn, (u64)(now() * NSEC_PER_SEC));
	braid_path_add(&end->conn, &end->path, 0, 0);
	end->path.tier = BRAID_TIER_NETWORK;
	braid_path_set_limit(&end->path, PACKET, BURST);
	for (u32 qpn = 0; qpn < (depth == 1 ? 1 : QPS); qpn++) {
		braid_flow_attach(&end->conn, &end->qps[qpn].flow, qpn, qpn, NULL, 0, false);
		if (sends)
			braid_requester_start(&end->qps[qpn].flow, 0, 0, 0, 1);
	}
}

/* As the module does, it reads the clock for each batch that comes in, and for each run. */
static void take_turn(struct end *end, struct end *far)
{
	struct burst *burst, *next;

	list_for_each_entry_safe(burst, next, &far->sent, link) {
		list_del(&burst->link);
		braid_conn_set_time(&end->conn, (u64)(now() * NSEC_PER_SEC));
		braid_conn_receive(&end->conn, &(struct braid_arrival) {
			.buf = &burst->buf, .end = burst->length, .segment = burst->segment,
		}, TOKEN);
	}
	braid_conn_set_time(&end->conn, (u64)(now() * NSEC_PER_SEC));
	braid_conn_run(&end->conn);
}

static void *run(void *context)
{
	struct shard *shard = context;
	struct end *ends = shard->ends;
	double begun = now();

	INIT_LIST_HEAD(&spares);
	start(&ends[0], true);
	start(&ends[1], false);
	while ((double)ends[0].conn.now / NSEC_PER_SEC < begun + SECONDS) {
		take_turn(&ends[0], &ends[1]);
		take_turn(&ends[1], &ends[0]);
	}
	shard->seconds = now() - begun;
	return NULL;
}

int main(int argc, char **argv)
{
	static struct shard shards[MAX_THREADS];
	double packets = 0, messages = 0;

	if (argc == 4) {
		threads = strtoul(argv[1], NULL, 0);
		message_size = strtoul(argv[2], NULL, 0);
		depth = strtoul(argv[3], NULL, 0);
	}
	if (!threads || threads > MAX_THREADS || !depth || depth > MAX_DEPTH)
		errx(2, "usage: core THREADS BYTES DEPTH");
	for (struct shard *shard = shards; shard < shards + threads; shard++)
		if (pthread_create(&shard->thread, NULL, run, shard))
			errx(1, "no thread");
	for (struct shard *shard = shards; shard < shards + threads; shard++) {
		pthread_join(shard->thread, NULL);
		packets += (double)shard->ends[1].counts[BRAID_COUNT_RX_PACKETS] / shard->seconds;
		for (u32 qpn = 0; qpn < QPS; qpn++)
			messages += shard->ends[0].qps[qpn].completed / shard->seconds;
	}
	printf("%.3f %.3f\n", packets / 1e6, messages / 1e6);
	return 0;
}
