/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the protocol core asks of its host, which is the module or a test.
 * None of these may sleep or call back into the core.
 */
#ifndef BRAID_CORE_HOST_H
#define BRAID_CORE_HOST_H

#include "wire.h"

struct braid_conn;
struct braid_data;
struct braid_datagram;
struct braid_flow;
struct braid_outgoing;
struct braid_path;
struct braid_transfer;

/**
 * struct braid_buf - one or more packets, back to back; part of a host object
 * @bytes: the host's: where they are, if in one piece
 * @holds: frames that wait in it
 * @cost: the memory that it ties up
 * @emergency: that memory is the host's last, and only for kernel users to keep
 * @transient: it is a rail's. One that is received is never held or freed.
 */
struct braid_buf {
	u8 *bytes;
	u32 holds;
	u32 cost;
	bool receiving;
	bool emergency;
	bool transient;
};

enum braid_core_counter {
	BRAID_COUNT_TX_PACKETS,
	BRAID_COUNT_TX_BURSTS,
	BRAID_COUNT_TX_LOST_PACKETS,
	BRAID_COUNT_TX_LATE_PACKETS,
	BRAID_COUNT_TX_MARKED_PACKETS,
	BRAID_COUNT_TX_RESENT_BYTES,
	BRAID_COUNT_TX_EARLY_RESENDS,
	BRAID_COUNT_TX_DROPPED_DATAGRAMS,
	BRAID_COUNT_RX_PACKETS,
	BRAID_COUNT_RX_DUPLICATE_PACKETS,
	BRAID_COUNT_RX_MALFORMED_PACKETS,
	BRAID_COUNT_RX_HELD_FRAMES,
	BRAID_COUNT_RX_REFUSED_FRAMES,
	BRAID_COUNT_RX_STRAY_FRAMES,
	BRAID_COUNT_RX_DIRECT_BYTES,
	BRAID_COUNT_PATH_STALLS,
	BRAID_COUNT_PATH_FAILURES,
	BRAID_COUNT_RNR_WAITS,
	BRAID_COUNT_QP_TIMEOUTS,
	BRAID_COUNT_NO_MEMORY,
	BRAID_CORE_COUNTS
};

void braid_host_count(struct braid_conn *conn, enum braid_core_counter counter,
		      u32 amount);

/* With @reserve, the memory serves a kernel user that reclaim may wait for. */
void *braid_host_alloc(size_t size, bool reserve);
void braid_host_free(void *memory);

/* The device's budget for held frames, shared by its connections. */
bool braid_host_charge(struct braid_conn *conn, u32 bytes, bool reserve);
void braid_host_uncharge(struct braid_conn *conn, u32 bytes);

struct braid_buf *braid_host_buf_alloc(struct braid_path *path, u32 size,
				       bool reserve);
void braid_host_buf_free(struct braid_buf *buf);
void braid_host_buf_read(struct braid_buf *buf, u32 at, void *to, u32 length);
void braid_host_buf_write(struct braid_buf *buf, u32 at, const void *from,
			  u32 length);

/* @to came from braid_host_buf_alloc() without a path. */
void braid_host_buf_copy(struct braid_buf *to, u32 to_at, struct braid_buf *from,
			 u32 from_at, u32 length);

/* Sends and frees @buf: @length bytes, cut into packets of @segment. */
void braid_host_transmit(struct braid_path *path, struct braid_buf *buf,
			 u32 length, u32 segment, u8 vpath);

void braid_host_health_changed(struct braid_path *path);

/* A probe came in on @path, in @buf, from a peer with this description. */
void braid_host_probed(struct braid_path *path, struct braid_buf *buf,
		       u32 description);

void braid_host_datagram_read(struct braid_datagram *datagram, u32 offset,
			      struct braid_buf *buf, u32 at, u32 length);
void braid_host_datagram_free(struct braid_datagram *datagram);

/* Takes @buf, which came from braid_host_buf_alloc() without a path. */
void braid_host_datagram_deliver(struct braid_conn *conn, struct braid_buf *buf,
				 u32 length);

/*
 * The meaning of the verbs. Where a function takes a @request, it works on that
 * request's own memory, for a response. With NULL it works on the message that
 * braid_verbs_begin() accepted last.
 */

/* The running flow with this number on @conn, if there is one. */
struct braid_flow *braid_verbs_find(struct braid_conn *conn, u32 qpn);

/*
 * The next posted request, if any. One that cannot be sent has its status set.
 * With @rest, the core will not ask again until it is kicked.
 */
struct braid_outgoing *braid_verbs_next(struct braid_flow *flow, bool rest);
void braid_verbs_complete(struct braid_flow *flow,
			  struct braid_outgoing *request);

/* Asks for braid_flow_shortcut() soon, and failing that for braid_flow_kick(). */
void braid_verbs_kick(struct braid_flow *flow);

/* Copies from a request, or for a READ response from the memory it names. */
bool braid_verbs_gather(struct braid_flow *flow, struct braid_outgoing *out,
			u32 offset, struct braid_buf *buf, u32 at, u32 length);

/*
 * Checks a request from the peer. An atomic takes effect and sets @result. After
 * BRAID_BUSY, the host calls braid_flow_kick() for another try.
 */
enum braid_status braid_verbs_begin(struct braid_flow *flow,
				    const struct braid_message *message,
				    u64 *result);
enum braid_status braid_verbs_place(struct braid_flow *flow,
				    struct braid_outgoing *request, u32 offset,
				    struct braid_buf *buf, u32 at, u32 length);
enum braid_status braid_verbs_place_result(struct braid_flow *flow,
					   struct braid_outgoing *request,
					   u64 result);
void braid_verbs_end(struct braid_flow *flow,
		     const struct braid_message *message);

/* Copies between @request and what braid_verbs_begin() accepted last at @far. */
bool braid_verbs_carry(struct braid_flow *flow, struct braid_outgoing *request,
		       struct braid_flow *far);

/*
 * The flow has stopped, has completed its requests and touches no memory any
 * more. @fault is what it refused the peer with, if that was the cause.
 */
void braid_verbs_stopped(struct braid_flow *flow, enum braid_status fault);

/*
 * Transfers by reference. Each one ends with a call of braid_transfer_done().
 *
 * Both come zeroed, but for a loan's handle and whether it is ready at once. If
 * not, the host calls braid_loan_ready() when it is.
 *
 * braid_verbs_lend() lets the peer fetch @length bytes of @out from @offset on,
 * or fewer, and then lowers @length. It returns NULL where they had better
 * travel by value.
 *
 * braid_verbs_fetch() starts to place them. If it can neither do so nor find
 * fault with the memory, it returns BRAID_OK and leaves @transfer NULL.
 */
struct braid_transfer *braid_verbs_lend(struct braid_flow *flow,
					struct braid_path *path,
					struct braid_outgoing *out, u32 offset,
					u32 *length);
enum braid_status braid_verbs_fetch(struct braid_flow *flow,
				    struct braid_path *path,
				    struct braid_outgoing *request,
				    const struct braid_data *data,
				    struct braid_transfer **transfer);

/* Ends a transfer as soon as may be, without waiting for the peer. */
void braid_verbs_cancel(struct braid_transfer *transfer);

#endif
