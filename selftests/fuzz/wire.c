// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A libFuzzer target for packets. Its input is a list of steps, which let the two ends talk
 * and which forge, alter, repeat and lose what they say. So forgeries meet every state.
 */
#include "input.h"
#include "wire.h"

#define TOKEN		1

static struct end ends[2];
static u64 now;

static struct end *far_from(const struct end *end)
{
	return &ends[end == ends];
}

static void run(struct end *end)
{
	braid_conn_set_time(&end->conn, now += BRAID_US(10));
	braid_conn_run(&end->conn);
}

/* The core takes the buffer unless it is @transient, so it gets a copy. */
static void receive(struct end *end, const struct packets *packets, bool transient)
{
	struct packets *copy = packets_alloc(packets->length);
	struct braid_arrival arrival = {
		.buf = &copy->buf, .end = packets->length, .segment = packets->segment,
		.rail = packets->rail,
	};

	memcpy(copy->bytes, packets->bytes, packets->length);
	copy->buf.transient = transient;
	braid_conn_set_time(&end->conn, now += BRAID_US(10));
	braid_conn_receive(&end->conn, &arrival, TOKEN);
	if (transient)
		free(copy);
}

static struct packets *oldest(struct end *end)
{
	return list_first_entry_or_null(&end->sent, struct packets, link);
}

static void lose(struct end *end)
{
	struct packets *packets = oldest(end);

	if (packets) {
		list_del(&packets->link);
		free(packets);
	}
}

static void lose_all(struct end *end)
{
	struct packets *packets, *next;

	list_for_each_entry_safe(packets, next, &end->sent, link)
		free(packets);
	INIT_LIST_HEAD(&end->sent);
}

static void pass_all(struct end *end)
{
	struct packets *packets;

	list_for_each_entry(packets, &end->sent, link)
		receive(far_from(end), packets, false);
	lose_all(end);
}

static void pass_and_keep(struct end *end)
{
	if (oldest(end))
		receive(far_from(end), oldest(end), next_byte() & 1);
}

static void delay(struct end *end)
{
	struct packets *packets = oldest(end);

	if (packets) {
		list_del(&packets->link);
		list_add_tail(&packets->link, &end->sent);
	}
}

static void alter(struct end *end)
{
	struct packets *packets = oldest(end);
	u32 at = next_short();

	if (packets)
		packets->bytes[at % packets->length] += next_byte();
}

/* Sequence numbers start at random, so a frame's is taken to count from there. */
static void forge(struct end *end)
{
	u32 choices = next_byte(), length = next_byte();
	const struct braid_flow *flow = &end->qps[choices & 1].flow;
	u32 first = choices & 8 ? flow->requester.first : flow->responder.first;
	struct packets *packets = packets_alloc(sizeof(struct braid_header) + length);
	struct braid_header header = far_from(end)->conn.header;
	u8 *frame = packets->bytes + sizeof(header);
	__be32 sequence;

	header.class = BRAID_CLASS_RELIABLE | (choices & 2 ? BRAID_NUMBERED : 0);
	header.number = cpu_to_be32(next_short());
	header.vpath = next_byte();
	header.echo = next_byte();
	memcpy(packets->bytes, &header, sizeof(header));
	for (u32 i = 0; i < length; i++)
		frame[i] = next_byte();
	if (length >= offsetofend(struct braid_wire_data, sequence) && choices & 4) {
		memcpy(&sequence, frame + offsetof(struct braid_wire_data, sequence), 4);
		sequence = cpu_to_be32(be32_to_cpu(sequence) + first);
		memcpy(frame + offsetof(struct braid_wire_data, sequence), &sequence, 4);
	}
	packets->segment = packets->length;
	receive(end, packets, choices & 16);
	free(packets);
}

static void post(struct end *end)
{
	u32 choices = next_byte(), length = next_short();
	struct qp *qp = &end->qps[choices & 1];
	struct braid_outgoing *request = &qp->requests[qp->posted % DEPTH];
	u8 opcodes = qp->flow.lossy ? BRAID_OP_READ : BRAID_OP_READ_RESPONSE;

	if (qp->posted - qp->completed == DEPTH)
		return;
	*request = (struct braid_outgoing) {
		.message = { .opcode = (choices >> 2) % opcodes, .length = length },
		.fence = choices & 2,
	};
	if (braid_message_is_atomic(&request->message))
		request->message.length = sizeof(u64);
	qp->posted++;
	braid_flow_kick(&qp->flow);
}

static void send_datagram(struct end *end)
{
	struct braid_datagram *datagram = calloc(1, sizeof(*datagram));

	assert(datagram);
	datagram->length = 1 + next_short() % BRAID_MAX_DATAGRAM;
	datagram->retries = datagram->length & 1;
	braid_datagram_queue(&end->conn, datagram);
}

static void end_transfer(struct transfer *transfer, bool ok)
{
	list_del(&transfer->link);
	braid_transfer_done(&transfer->core, ok);
	free(transfer);
}

static void finish_transfer(struct end *end)
{
	u32 choices = next_byte(), skip = choices >> 1;
	struct transfer *transfer;

	list_for_each_entry(transfer, &end->transfers, link) {
		if (!skip--) {
			end_transfer(transfer, !(choices & 1));
			return;
		}
	}
}

static void starve(struct end *end)
{
	end->qps[0].starved = !end->qps[0].starved;
}

static void idle(struct end *end)
{
	now += BRAID_US(1) << next_byte() % 22;
}

/* The second QP is UC's. */
static void attach_flows(struct end *end)
{
	for (u32 qpn = 0; qpn < QPS; qpn++) {
		struct qp *qp = memset(&end->qps[qpn], 0, sizeof(*qp));

		braid_flow_attach(&end->conn, &qp->flow, qpn, qpn, qp->responses,
				  ARRAY_SIZE(qp->responses), false);
		qp->flow.lossy = qpn;
		braid_requester_start(&qp->flow, BRAID_MS(50), 7, 6, ARRAY_SIZE(qp->responses));
	}
}

static void detach_flows(struct end *end)
{
	for (u32 qpn = 0; qpn < QPS; qpn++)
		braid_flow_stop(&end->qps[qpn].flow);
	while (!list_empty(&end->transfers))
		end_transfer(list_first_entry(&end->transfers, struct transfer, link), false);
	for (u32 qpn = 0; qpn < QPS; qpn++) {
		assert(end->qps[qpn].flow.state == BRAID_FLOW_STOPPED);
		braid_flow_leave(&end->qps[qpn].flow);
	}
}

static void reset(struct end *end)
{
	detach_flows(end);
	attach_flows(end);
}

static void round_trip(struct end *end)
{
	run(end);
	pass_all(end);
	run(far_from(end));
	pass_all(far_from(end));
}

/* With @lends, the second path does. */
static void begin(struct end *end, bool lends)
{
	static const u8 id[BRAID_ID_SIZE];

	INIT_LIST_HEAD(&end->sent);
	INIT_LIST_HEAD(&end->transfers);
	braid_conn_init(&end->conn, id, id, TOKEN, end - ends);
	braid_conn_set_time(&end->conn, now);
	for (u8 rail = 0; rail < PATHS; rail++) {
		struct braid_path *path = &end->paths[rail];

		braid_path_add(&end->conn, path, rail, rail);
		path->tier = BRAID_TIER_NETWORK;
		path->lending.min_loan = rail && lends ? 4096 : 0;
		path->lending.max_loan = 16384;
		braid_path_set_limit(path, rail ? 1472 : BRAID_MIN_PACKET, 16384);
	}
	attach_flows(end);
}

static void finish(struct end *end)
{
	detach_flows(end);
	for (u8 rail = 0; rail < PATHS; rail++)
		braid_path_remove(&end->paths[rail]);
	braid_conn_destroy(&end->conn);
	lose_all(end);
	assert(!end->charged);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const steps[])(struct end *end) = {
		round_trip, post, forge, alter, run, pass_all, pass_and_keep, lose, delay,
		send_datagram, finish_transfer, starve, idle, reset,
	};
	bool lends;

	input = data;
	input_end = data + size;
	now = BRAID_MS(10000);
	lends = next_byte() & 1;
	begin(&ends[0], lends);
	begin(&ends[1], lends);
	round_trip(&ends[0]);
	round_trip(&ends[0]);
	for (u32 i = 0; i < MAX_STEPS && input < input_end; i++) {
		u32 step = next_byte();

		steps[(step >> 1) % ARRAY_SIZE(steps)](&ends[step & 1]);
	}
	finish(&ends[0]);
	finish(&ends[1]);
	return 0;
}
