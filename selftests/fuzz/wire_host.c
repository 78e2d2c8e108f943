// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "wire.h"

#define BUDGET	(256 << 10)

bool sim_turned_off[BRAID_MECHANISMS];

static u8 memory[MAX_MESSAGE];

static struct end *end_of(struct braid_conn *conn)
{
	return container_of(conn, struct end, conn);
}

static struct qp *qp_of(struct braid_flow *flow)
{
	return container_of(flow, struct qp, flow);
}

struct packets *packets_alloc(u32 size)
{
	struct packets *packets = calloc(1, offsetof(struct packets, bytes) + max(size, 8U));

	assert(packets);
	packets->buf = (struct braid_buf) { .bytes = packets->bytes, .cost = size };
	packets->length = size;
	return packets;
}

void braid_host_count(struct braid_conn *conn, enum braid_core_counter counter, u32 amount)
{
	assert(counter < BRAID_CORE_COUNTS);
}

void *braid_host_alloc(size_t size, bool reserve)
{
	return malloc(size);
}

void braid_host_free(void *object)
{
	free(object);
}

bool braid_host_charge(struct braid_conn *conn, u32 bytes, bool reserve)
{
	if (end_of(conn)->charged + bytes > BUDGET)
		return false;
	end_of(conn)->charged += bytes;
	return true;
}

void braid_host_uncharge(struct braid_conn *conn, u32 bytes)
{
	assert(end_of(conn)->charged >= bytes);
	end_of(conn)->charged -= bytes;
}

struct braid_buf *braid_host_buf_alloc(struct braid_path *path, u32 size, bool reserve)
{
	return &packets_alloc(size)->buf;
}

void braid_host_buf_free(struct braid_buf *buf)
{
	free(container_of(buf, struct packets, buf));
}

static u8 *within(struct braid_buf *buf, u32 at, u32 length)
{
	assert((u64)at + length <= container_of(buf, struct packets, buf)->length);
	return buf->bytes + at;
}

void braid_host_buf_read(struct braid_buf *buf, u32 at, void *to, u32 length)
{
	memcpy(to, within(buf, at, length), length);
}

void braid_host_buf_write(struct braid_buf *buf, u32 at, const void *from, u32 length)
{
	memcpy(within(buf, at, length), from, length);
}

void braid_host_buf_copy(struct braid_buf *to, u32 to_at, struct braid_buf *from, u32 from_at,
			 u32 length)
{
	braid_host_buf_read(from, from_at, within(to, to_at, length), length);
}

void braid_host_transmit(struct braid_path *path, struct braid_buf *buf, u32 length, u32 segment,
			 u8 vpath)
{
	struct packets *packets = container_of(buf, struct packets, buf);

	assert(length <= packets->length && segment && vpath < BRAID_VPATHS);
	packets->length = length;
	packets->segment = segment;
	packets->rail = path->remote_rail;
	list_add_tail(&packets->link, &end_of(path->conn)->sent);
}

void braid_host_health_changed(struct braid_path *path)
{
	assert(path->conn->paths_up <= PATHS);
}

void braid_host_probed(struct braid_path *path, struct braid_buf *buf, u32 description)
{
	assert(buf->receiving);
}

void braid_host_datagram_read(struct braid_datagram *datagram, u32 offset, struct braid_buf *buf,
			      u32 at, u32 length)
{
	assert(offset + length <= datagram->length);
	braid_host_buf_write(buf, at, memory, length);
}

void braid_host_datagram_free(struct braid_datagram *datagram)
{
	free(datagram);
}

void braid_host_datagram_deliver(struct braid_conn *conn, struct braid_buf *buf, u32 length)
{
	assert(length <= BRAID_MAX_DATAGRAM && within(buf, 0, length));
	braid_host_buf_free(buf);
}

struct braid_flow *braid_verbs_find(struct braid_conn *conn, u32 qpn)
{
	return qpn < QPS ? &end_of(conn)->qps[qpn].flow : NULL;
}

struct braid_outgoing *braid_verbs_next(struct braid_flow *flow, bool rest)
{
	struct qp *qp = qp_of(flow);

	return qp->taken == qp->posted ? NULL : &qp->requests[qp->taken++ % DEPTH];
}

void braid_verbs_complete(struct braid_flow *flow, struct braid_outgoing *request)
{
	struct qp *qp = qp_of(flow);

	assert(qp->completed != qp->taken && request == &qp->requests[qp->completed % DEPTH]);
	/* The module has no completion for these, and would report success. */
	assert(request->status != BRAID_NOT_READY && request->status != BRAID_GONE &&
	       request->status != BRAID_BUSY && request->status <= BRAID_FLUSHED);
	qp->completed++;
}

/* No path is within one kernel, so the short cut is never asked for. */
void braid_verbs_kick(struct braid_flow *flow)
{
	abort();
}

bool braid_verbs_carry(struct braid_flow *flow, struct braid_outgoing *request,
		       struct braid_flow *far)
{
	abort();
}

bool braid_verbs_gather(struct braid_flow *flow, struct braid_outgoing *out, u32 offset,
			struct braid_buf *buf, u32 at, u32 length)
{
	assert((u64)offset + length <= out->message.length);
	braid_host_buf_write(buf, at, memory + offset, length);
	return true;
}

enum braid_status braid_verbs_begin(struct braid_flow *flow, const struct braid_message *message,
				    u64 *result)
{
	struct qp *qp = qp_of(flow);

	assert(message->opcode < BRAID_OP_READ_RESPONSE);
	if (message->length > MAX_MESSAGE)
		return BRAID_ACCESS_ERROR;
	if (flow->lossy && braid_message_is_answered(message))
		return BRAID_INVALID_REQUEST;
	if (qp->starved && message->opcode == BRAID_OP_SEND)
		return BRAID_NOT_READY;
	qp->incoming = braid_message_payload(message);
	return BRAID_OK;
}

static void check_target(struct braid_flow *flow, struct braid_outgoing *request, u64 end)
{
	assert(flow->state == BRAID_FLOW_RUNNING);
	assert(!request || request->message.opcode == BRAID_OP_READ);
	assert(end <= (request ? request->message.length : qp_of(flow)->incoming));
}

enum braid_status braid_verbs_place(struct braid_flow *flow, struct braid_outgoing *request,
				    u32 offset, struct braid_buf *buf, u32 at, u32 length)
{
	check_target(flow, request, (u64)offset + length);
	braid_host_buf_read(buf, at, memory + offset, length);
	return BRAID_OK;
}

enum braid_status braid_verbs_place_result(struct braid_flow *flow, struct braid_outgoing *request,
					   u64 result)
{
	assert(braid_message_is_atomic(&request->message));
	return BRAID_OK;
}

void braid_verbs_end(struct braid_flow *flow, const struct braid_message *message)
{
	qp_of(flow)->incoming = 0;
}

void braid_verbs_stopped(struct braid_flow *flow, enum braid_status fault)
{
	assert(qp_of(flow)->completed == qp_of(flow)->taken);
}

static struct braid_transfer *start_transfer(struct braid_flow *flow)
{
	struct transfer *transfer = calloc(1, sizeof(*transfer));

	assert(transfer);
	transfer->core.ready = true;
	list_add_tail(&transfer->link, &end_of(flow->conn)->transfers);
	return &transfer->core;
}

struct braid_transfer *braid_verbs_lend(struct braid_flow *flow, struct braid_path *path,
					struct braid_outgoing *out, u32 offset, u32 *length)
{
	assert(*length && (u64)offset + *length <= out->message.length);
	return start_transfer(flow);
}

enum braid_status braid_verbs_fetch(struct braid_flow *flow, struct braid_path *path,
				    struct braid_outgoing *request, const struct braid_data *data,
				    struct braid_transfer **transfer)
{
	check_target(flow, request, (u64)data->offset + data->length + BRAID_TAIL);
	*transfer = start_transfer(flow);
	return BRAID_OK;
}

void braid_verbs_cancel(struct braid_transfer *transfer)
{
	assert(transfer->cancelled);
}
