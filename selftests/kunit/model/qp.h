/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Queue pairs: a program that posts requests (program.c), verbs that check what
 * the core does with them (verbs.c), and a rail that lends memory (transfer.c).
 *
 * A message describes itself, since it may outlive the request that sent it.
 * Its immediate is a serial number, which also names its bytes, and its key says
 * what is wrong with it.
 */
#ifndef BRAID_MODEL_QP_H
#define BRAID_MODEL_QP_H

#include "host.h"

#define SIM_REGION	(64 << 10)
#define SIM_MAX_READS	16
#define SIM_MAX_QPS	4096
#define SIM_STATUSES	(BRAID_FLUSHED + 1)

/* A serial number is the QP's life, and below it the place in that life. */
#define SIM_LIFE_SHIFT	22

#define SIM_OP(name)	BIT_OF(BRAID_OP_##name)
#define BIT_OF(n)	(1U << (n))
#define SIM_ALL_OPS	(BIT_OF(BRAID_OP_FLUSH) - 1)

enum sim_flaw {
	SIM_SOUND,
	SIM_BAD_KEY,
	SIM_BAD_LENGTH,
	/* The memory for its last byte is gone, at one end or the other. */
	SIM_UNREADABLE,
	SIM_UNWRITABLE,
	SIM_FLAWS
};

/**
 * struct sim_request - a posted request
 * @memory: where a READ's bytes go
 * @expected: what the responder had there when it ran the READ
 * @result: an atomic's, as it arrived
 * @original: an atomic's, as the responder found it
 * @transfers: those that may touch its memory
 * @overtaken: a later request has changed what this READ reads
 * @refused: the responder had no receive for it at some time
 */
struct sim_request {
	struct braid_outgoing core;
	u8 *memory;
	u8 *expected;
	u64 result;
	u64 original;
	u32 placed;
	u32 transfers;
	bool begun;
	bool executed;
	bool overtaken;
	bool refused;
};

/**
 * struct sim_workload - what a program does; the chances are for each request
 * @opcodes: a bit for each to choose from
 * @depth: requests that it keeps posted
 * @think: the most time that it takes to notice a completion
 * @timeout: for each of 8 tries, or 0 for none
 * @impatient: @timeout may be shorter than an outage
 * @starve: the chance that a SEND finds no receive for up to @starve_time
 * @recovers: it connects again after a failure
 */
struct sim_workload {
	u32 opcodes;
	u32 min_length;
	u32 max_length;
	u32 depth;
	u32 think;
	u32 fence;
	u32 flaw;
	u32 starve;
	u32 starve_time;
	u64 timeout;
	u8 rnr_retries;
	u8 reads;
	bool impatient;
	bool recovers;
};

/*
 * How a lending rail behaves. It takes up to @delay over anything, or else has a
 * pace, in bytes per millisecond. A fetch that sticks ends only when cancelled.
 */
struct sim_lending {
	u32 delay;
	u32 refusal;
	u32 failure;
	u32 sticking;
	u32 paces[BRAID_MAX_RAILS];
	u64 free_at[BRAID_MAX_RAILS];
	u64 bytes[BRAID_MAX_RAILS];
	u64 fetched;
	u64 failed;
	u64 withdrawn;
};

enum sim_qp_state {
	SIM_QP_RESET,
	SIM_QP_RUNNING,
	SIM_QP_STOPPED,
};

/**
 * struct sim_qp - one end of a connection
 * @quota: requests that the program has yet to post
 * @posted: counts requests in this life, as do @taken and @completed
 * @resting: the core wants a kick for the next request
 * @excused: something has happened that may fail its requests
 * @broken: a request has failed, so the rest must be flushed
 * @expected: the serial number of the peer's next request
 * @abandoned: one that the peer has given up on for want of a receive
 * @incoming: the peer's request that has begun, while @receiving
 * @fetches: transfers into that request's memory
 * @transfers: all that may touch the QP's memory
 * @longest_gap: between two successful completions
 */
struct sim_qp {
	struct braid_flow flow;
	struct braid_outgoing slots[SIM_MAX_READS];
	struct sim_workload work;
	struct sim_peer *peer;
	struct sim_qp *far;
	struct sim_event wake;
	struct sim_event abort;
	enum sim_qp_state state;
	u32 qpn;
	u32 life;

	struct sim_request *requests;
	u32 quota;
	u32 posted;
	u32 taken;
	u32 completed;
	bool resting;
	bool excused;
	bool broken;

	u8 *region;
	u8 *inbox;
	u32 expected;
	u32 abandoned;
	struct braid_message incoming;
	bool receiving;
	u64 starved_until;
	u32 fetches;
	u32 transfers;

	u64 bytes;
	u64 completed_at;
	u64 longest_gap;
	u32 statuses[SIM_STATUSES];
};

extern struct sim_qp **sim_qps;
extern u32 sim_nr_qps;
extern struct sim_lending sim_lending;

/* program.c */
void sim_qps_begin(void);
void sim_qps_end(void);
struct sim_qp *sim_connect(struct sim_host *a, struct sim_host *b,
			   const struct sim_workload *work);
void sim_post(struct sim_qp *qp, u32 count);
void sim_move(struct sim_qp *qp);
void sim_stop(struct sim_qp *qp);
bool sim_settle(u64 patience);
void sim_request_retire(struct sim_qp *qp, struct sim_request *request);

/* verbs.c */
const u8 *sim_source(struct sim_qp *qp, const struct braid_outgoing *out);
u8 *sim_target(struct sim_qp *qp, struct sim_request *request);
const u8 *sim_wanted(struct sim_qp *qp, struct sim_request *request);

/* transfer.c */
void sim_transfers_begin(void);

static inline struct sim_qp *sim_qp_of(struct braid_flow *flow)
{
	return container_of(flow, struct sim_qp, flow);
}

static inline struct sim_request *sim_request_of(struct braid_outgoing *out)
{
	return out ? container_of(out, struct sim_request, core) : NULL;
}

static inline struct sim_request *sim_request_at(struct sim_qp *qp, u32 index)
{
	return &qp->requests[index % qp->work.depth];
}

static inline u32 sim_serial(const struct braid_message *message)
{
	return be32_to_cpu(message->immediate);
}

#endif
