/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The ordering layer: a flow is the transport's side of one connected QP.
 *
 * A flow has four streams of messages. As a requester it sends requests and
 * takes in responses; as a responder it does the reverse. A source feeds one
 * stream into packets, and a sink executes one strictly in order. Nothing here
 * depends on the number of paths.
 */
#ifndef BRAID_CORE_FLOW_H
#define BRAID_CORE_FLOW_H

#include "conn.h"

/* No more messages than this are under way in one stream. */
#define BRAID_FLOW_MESSAGES	4096

/* Nor more loans than this. */
#define BRAID_MAX_LOANS		64

/* Longer messages are lent, since they should not be copied under the locks. */
#define BRAID_MAX_SHORTCUT	(128 << 10)

#define BRAID_RNR_FOREVER	7

/*
 * A position in a stream: the message in the high half, the offset in the low.
 * A message ends where the next begins, so even an empty one takes up room.
 */
static inline u64 braid_position(u32 sequence, u32 offset)
{
	return (u64)sequence << 32 | offset;
}

static inline u32 braid_sequence(u64 position)
{
	return position >> 32;
}

static inline bool braid_before(u64 a, u64 b)
{
	return (s64)(a - b) < 0;
}

/**
 * struct braid_outgoing - a request, in a host object, or a response
 * @queued: the stream's bytes before this message, to measure the backlog by
 * @status: &enum braid_status; anything but BRAID_OK stops the stream here
 * @fence: wait for earlier READs and atomics
 * @answered: its response has been placed
 */
struct braid_outgoing {
	struct list_head link;
	struct braid_message message;
	u32 sequence;
	u32 queued;
	u8 status;
	bool fence;
	bool answered;
};

/**
 * struct braid_transfer - bytes that travel by reference; in a host object
 * @source: set for a loan
 * @sink: set for a fetch
 * @path: NULL once that is gone
 * @due: by when it should have ended
 * @handle: names a loan; the host sets this
 * @ready: the peer may be told of the loan
 * @recalled: the loan is cancelled because the peer has no more use for it
 */
struct braid_transfer {
	struct list_head link;
	struct list_head path_link;
	struct braid_source *source;
	struct braid_sink *sink;
	struct braid_path *path;
	u64 start;
	u64 end;
	u64 begun_at;
	u64 due;
	struct braid_handle handle;
	bool ready;
	bool cancelled;
	bool recalled;
};

/**
 * struct braid_source - the sending end of a stream
 * @messages: those that the peer may still need, oldest first
 * @ready_link: in the connection's list while there is something to send
 * @current_message: the message that @next is in, or NULL after the last
 * @next: what is sent next
 * @high: the furthest that @next has been
 * @placed: the peer has placed everything before this
 * @plain_until: nothing before this is lent
 * @end: the sequence number of the next message to be added
 * @spans: unsettled spans that point here
 */
struct braid_source {
	struct braid_flow *flow;
	struct list_head messages;
	struct list_head ready_link;
	struct list_head spill_link;
	struct list_head loans;
	struct braid_outgoing *current_message;
	u64 next;
	u64 high;
	u64 placed;
	u64 plain_until;
	u32 end;
	u32 queued;
	u32 spans;
	u16 nr_loans;
};

/**
 * struct braid_sink - the receiving end of a stream
 * @runs: early frames, as stretches without a gap, in order
 * @next: everything before this has been placed or is being fetched
 * @refetch: where the first fetch that failed starts, if @failed
 * @lacking: the peer must send again up to here
 * @message: the message that @next is in, if @begun
 * @borrows: the peer has lent it something, and so may await a RECEIPT
 */
struct braid_sink {
	struct braid_flow *flow;
	struct list_head runs;
	struct list_head fetches;
	u64 next;
	u64 refetch;
	u64 lacking;
	struct braid_message message;
	u16 nr_fetches;
	bool begun;
	bool failed;
	bool closed;
	bool borrows;
};

/**
 * struct braid_requester - the state for our own requests
 * @first: added to sequence numbers on the wire; chosen by the responder
 * @executed: the peer has executed all requests before this one
 * @reads: READs and atomics that are sent and not yet answered
 * @awaited: the first of those
 * @patience: how long the peer's QP may be silent, or BRAID_NEVER
 * @waited: how long it has been, not counting our own stalls
 * @interval: from when the timer was set, or the peer heard, to @deadline
 * @rnr_since: when the peer first had no receive for the request at @executed
 * @draining: no more are taken in, so that the short cut opens again
 * @fetched: requests came in since the send queue was last watched
 */
struct braid_requester {
	struct braid_source requests;
	struct braid_sink responses;
	struct list_head waiting_link;
	struct list_head watched_link;
	struct braid_outgoing *awaited;
	struct braid_spell spell;
	u64 instance;
	u64 patience;
	u64 waited;
	u64 interval;
	u64 deadline;
	u64 rnr_since;
	u64 rnr_delay;
	u32 first;
	u32 executed;
	u16 pokes;
	u8 backoff;
	u8 reads;
	u8 max_reads;
	u8 rnr_retries;
	bool started;
	bool open;
	bool not_ready;
	bool draining;
	bool fetched;
};

/**
 * struct braid_responder - the state for the peer's requests
 * @slots: room for @depth responses, kept to be sent again
 * @fault: why the request at @requests.next was refused
 * @rnr_delay: in microseconds
 */
struct braid_responder {
	struct braid_sink requests;
	struct braid_source responses;
	struct list_head resumable_link;
	struct braid_outgoing *slots;
	u64 instance;
	u32 first;
	u32 rnr_delay;
	u16 pokes;
	u8 depth;
	u8 next_slot;
	u8 fault;
	bool open;
	bool not_ready;
};

enum braid_owed {
	BRAID_OWE_OPEN,
	BRAID_OWE_POKE,
	BRAID_OWE_ACCEPT,
	BRAID_OWE_STATUS,
	BRAID_OWE_REQUEST_RECEIPT,
	BRAID_OWE_RESPONSE_RECEIPT,
};

enum braid_flow_state {
	BRAID_FLOW_RUNNING,
	/* Transfers may still touch its memory. */
	BRAID_FLOW_STOPPING,
	BRAID_FLOW_STOPPED,
};

/**
 * struct braid_flow - see above; part of a host object
 * @owed: control frames to send, a bit for each &enum braid_owed
 * @reserved: it belongs to a kernel user
 * @lossy: it is UC's. The host sets this, and has no READs or atomics for it.
 * @lane: of its packets; the host sets this too
 */
struct braid_flow {
	struct braid_conn *conn;
	struct list_head link;
	struct list_head owing_link;
	u32 qpn;
	u32 remote_qpn;
	u8 state;
	u8 owed;
	bool reserved;
	bool lossy;
	u8 lane;
	struct braid_requester requester;
	struct braid_responder responder;
};

static inline bool braid_source_is_requests(const struct braid_source *source)
{
	return source == &source->flow->requester.requests;
}

static inline bool braid_sink_is_requests(const struct braid_sink *sink)
{
	return sink == &sink->flow->responder.requests;
}

/* Whether the flow has yet to exchange anything with a particular peer. */
static inline bool braid_flow_movable(const struct braid_flow *flow)
{
	return !flow->requester.open && !flow->responder.open &&
	       flow->state == BRAID_FLOW_RUNNING;
}

/* flow.c, for the host */
void braid_flow_attach(struct braid_conn *conn, struct braid_flow *flow, u32 qpn,
		       u32 remote_qpn, struct braid_outgoing *slots, u8 depth,
		       bool reserved);
void braid_flow_kick(struct braid_flow *flow);
void braid_flow_stop(struct braid_flow *flow);
void braid_flow_leave(struct braid_flow *flow);
void braid_flow_join(struct braid_conn *conn, struct braid_flow *flow);
void braid_transfer_done(struct braid_transfer *transfer, bool ok);

/* flow.c, for the rest of the core */
struct braid_builder;

void braid_flow_owe(struct braid_flow *flow, enum braid_owed frame);
bool braid_flow_data(struct braid_conn *conn, struct braid_buf *buf,
		     struct braid_data *data);
void braid_flow_control(struct braid_path *path,
			const struct braid_control *control);
void braid_flows_run(struct braid_conn *conn);
bool braid_flows_ask(struct braid_conn *conn);
u32 braid_flows_owed(struct braid_conn *conn);
void braid_flows_build(struct braid_builder *builder);
void braid_transfer_cancel(struct braid_transfer *transfer);

/* shortcut.c, for the host */
enum braid_shortcut {
	BRAID_SHORTCUT_DONE,
	/* There may be more, after others have had their turn. */
	BRAID_SHORTCUT_TIRED,
	BRAID_SHORTCUT_CLOSED,
};

enum braid_shortcut braid_flow_shortcut(struct braid_flow *flow, struct braid_flow *far);

/* source.c */
void braid_source_init(struct braid_source *source, struct braid_flow *flow);
void braid_source_add(struct braid_source *source, struct braid_outgoing *out);
struct braid_outgoing *braid_source_take(struct braid_source *source);
void braid_source_wake(struct braid_source *source);
void braid_source_halt(struct braid_source *source);
u32 braid_source_backlog(const struct braid_source *source);
bool braid_source_build(struct braid_builder *builder,
			struct braid_source *source);
bool braid_source_rebuild(struct braid_builder *builder, struct braid_span *span);
void braid_source_settle(struct braid_span *span);
void braid_source_go_back(struct braid_source *source, u64 position);
void braid_source_receipt(struct braid_source *source, u64 position, bool again);

/* loan.c; the first is for the host */
void braid_loan_ready(struct braid_transfer *loan);
void braid_loans_survey(struct braid_conn *conn);
bool braid_loans_prepare(struct braid_source *source);
struct braid_transfer *braid_loan_from(struct braid_source *source, u64 position);
u64 braid_loans_time(struct braid_source *source);
bool braid_loans_recall(struct braid_source *source, u64 position);
void braid_loans_recall_all(struct braid_source *source);
bool braid_loans_stand(struct braid_source *source);

/* sink.c */
void braid_sink_init(struct braid_sink *sink, struct braid_flow *flow);
bool braid_sink_receive(struct braid_sink *sink, struct braid_buf *buf,
			const struct braid_data *data);
void braid_sink_resume(struct braid_sink *sink);
void braid_sink_fetched(struct braid_sink *sink, u64 start, bool ok);
void braid_sink_halt(struct braid_sink *sink);

/* requester.c */
void braid_requester_start(struct braid_flow *flow, u64 timeout, u8 retries,
			   u8 rnr_retries, u8 max_reads);
void braid_requester_add(struct braid_flow *flow, struct braid_outgoing *request);
void braid_requester_refill(struct braid_flow *flow);
void braid_requester_watch(struct braid_conn *conn);
void braid_requester_expire(struct braid_conn *conn);
void braid_requester_rearm(struct braid_flow *flow);
void braid_requester_heard(struct braid_flow *flow);
bool braid_requester_may_send(struct braid_flow *flow,
			      const struct braid_outgoing *request);
void braid_requester_sending(struct braid_flow *flow,
			     struct braid_outgoing *request);
void braid_requester_unreadable(struct braid_flow *flow,
				struct braid_outgoing *request);
void braid_requester_accepted(struct braid_flow *flow,
			      const struct braid_control *accept);
void braid_requester_status(struct braid_flow *flow,
			    const struct braid_control *status);
enum braid_status braid_requester_begin(struct braid_flow *flow,
					const struct braid_message *response);
void braid_requester_end(struct braid_flow *flow);
void braid_requester_fail(struct braid_flow *flow, enum braid_status status);
void braid_requester_complete(struct braid_flow *flow);
void braid_requester_flush(struct braid_flow *flow);

/* responder.c */
void braid_responder_opened(struct braid_flow *flow,
			    const struct braid_control *open);
bool braid_responder_poked(struct braid_flow *flow,
			   const struct braid_control *poke);
enum braid_status braid_responder_begin(struct braid_flow *flow,
					const struct braid_message *request);
void braid_responder_end(struct braid_flow *flow);
void braid_responder_fail(struct braid_flow *flow, enum braid_status status);
void braid_responder_drained(struct braid_flow *flow);
void braid_responder_resume(struct braid_conn *conn);

#endif
