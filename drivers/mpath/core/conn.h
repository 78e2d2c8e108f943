/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The delivery layer: a connection carries the frames of all flows, and all
 * datagrams, to one peer over all paths.
 */
#ifndef BRAID_CORE_CONN_H
#define BRAID_CORE_CONN_H

#include "host.h"
#include "path.h"

#define BRAID_FAREWELLS		64
#define BRAID_LONG_SPELL	3
#define BRAID_MAX_GAP		BRAID_MS(1)
#define BRAID_MAX_PAUSE_MS	(10 * 60 * 1000)

/* A host that is this late for a deadline has stood still, or its clock has jumped. */
#define BRAID_STANDSTILL	BRAID_MS(100)

/* A connection counts as under traffic for this long after the last data. */
#define BRAID_ACTIVE_TIME	BRAID_MS(2000)

/**
 * struct braid_datagram - an unreliable message; part of a host object
 * @retries: how often it may be sent again if it seems lost
 * @casual: it is no reason to keep the other paths ready
 */
struct braid_datagram {
	struct list_head link;
	u64 queued_at;
	u32 length;
	u8 retries;
	u8 lane;
	bool casual;
};

/**
 * struct braid_spell - things that are sent in quick succession
 * @at: when the last was
 * @length: how many there have been, up to a few
 * @streams: this spell or the last was long, so the next things had better wait for company
 */
struct braid_spell {
	u64 at;
	u8 length;
	bool streams;
};

/* The last STATUS of a flow that has stopped. */
struct braid_farewell {
	u32 qpn;
	u32 remote_qpn;
	u32 sequence;
	u8 status;
};

/* A datagram's fragments travel in one burst, so they arrive in order. */
struct braid_reassembly {
	struct braid_buf *buf;
	u32 id;
	u32 total;
	u32 filled;
};

#define BRAID_REASSEMBLIES	8

/**
 * struct braid_conn - see above; part of a host object
 * @header: the part of each packet's header that never changes
 * @description: the version of what this device tells its peers about itself
 * @clock_offset: added to the time, gives one that the whole cluster shares
 * @sharers: connections to this peer whose windows are to add up to one; the host sets it
 * @full_at: when a window last held data back
 * @tier: the nearest that has a working path
 * @lenders: the paths that lend at present, none less than @min_loan
 * @near_pace: what the host's shared memory would carry, in bytes per millisecond
 * @spills: sources that wait for loans to come back, and could send bytes meanwhile
 * @spilling: the one that is doing so
 * @found: the flow that the last frame was for, if it is still here
 * @ready: sources with something to send, served in turn
 * @owing: flows that owe the peer a control frame
 * @waiting: flows with a timer, none due before @waiting_at
 * @watched: flows whose send queue is looked at again at @watch_at
 * @resumable: flows that held requests back for a response that has now left
 * @resends: bursts with lost packets, oldest first
 * @reply_path: where the last data came in
 * @witness_at: a stale path awaits an ACK for anything sent from then on
 * @timeout: the longest of the paths that are up, or last were
 * @served_at: when a message came that we have sent nothing after; or 0
 * @reply_by: until when its ACK and STATUS wait for a ride; or 0
 * @replies: in this dialogue, how far our program's prompt ones outweigh its slow ones
 * @curt: the last dialogue ended before waiting for replies had paid
 * @held: memory that early frames tie up
 * @granted: how much of the device's budget is set aside for that
 * @deadline: what the last run returned
 * @lost_at: when a packet last was
 * @slack: how late a deadline may be that matters only if something is lost
 * @resumed_at: when we last found that this host had stood still
 * @pause_ms: the pause that our probes announce, which ends by @pause_until
 * @paused_until: the end of the pause that the peer announced
 */
struct braid_conn {
	struct braid_header header;
	u32 description;
	u64 clock_offset;
	u64 now;
	u64 random;

	struct list_head paths;
	struct braid_path *reply_path;
	u32 paths_up;
	u8 sharers;
	u8 tier;
	u32 lenders;
	u32 min_loan;
	u64 near_pace;
	u64 full_at;
	u64 active_until;
	u64 newest_acked;
	u64 witness_at;
	u64 timeout;
	u64 quickest_rtt;
	u64 served_at;
	u64 reply_by;
	u8 replies;
	bool curt;
	bool datagrams_next;

	struct list_head flows;
	struct braid_flow *found;
	u32 nr_flows;
	u32 nr_reserved;
	struct list_head ready;
	struct list_head spills;
	struct braid_source *spilling;
	struct list_head owing;
	struct list_head waiting;
	struct list_head watched;
	struct list_head resumable;
	struct list_head resends;
	u64 waiting_at;
	u64 watch_at;

	struct list_head datagrams;
	u32 datagram_bytes;
	u32 next_datagram;
	struct braid_spell datagram_spell;
	struct braid_reassembly reassemblies[BRAID_REASSEMBLIES];

	u32 held;
	u32 granted;

	u64 deadline;
	u64 lost_at;
	u64 slack;
	u64 resumed_at;
	u32 pause_ms;
	u64 pause_until;
	u64 pause_heard_at;
	u64 paused_until;

	u64 farewells_owed;
	u32 next_farewell;
	struct braid_farewell farewells[BRAID_FAREWELLS];
};

/**
 * struct braid_arrival - packets from one sender, as a rail hands them over
 * @at: where the next packet starts in @buf
 * @end: where the last one ends
 * @segment: the size of each packet but the last, which may be shorter
 * @rail: the local rail
 * @marked: the network saw congestion
 */
struct braid_arrival {
	struct braid_buf *buf;
	u32 at;
	u32 end;
	u32 segment;
	u8 rail;
	bool marked;
};

void braid_conn_resume(struct braid_conn *conn);

/*
 * The host sets the time before it calls anything else, and afterwards calls
 * braid_conn_run(), at once or at the end of its batch. After braid_conn_receive(),
 * braid_conn_respite() may allow it longer.
 */
static inline void braid_conn_set_time(struct braid_conn *conn, u64 now)
{
	conn->now = now;
	if (now > conn->deadline && now - conn->deadline > BRAID_STANDSTILL)
		braid_conn_resume(conn);
}

static inline bool braid_conn_active(const struct braid_conn *conn)
{
	return conn->now < conn->active_until;
}

/* The gap that ends a spell. It is less than a dialogue's turn. */
static inline u64 braid_spell_gap(const struct braid_conn *conn)
{
	return min(conn->quickest_rtt / 2, BRAID_MAX_GAP);
}

static inline u64 braid_spell_wait(const struct braid_conn *conn)
{
	return braid_spell_gap(conn) * 3 / 4;
}

static inline void braid_spell_add(struct braid_spell *spell, const struct braid_conn *conn)
{
	if (conn->now - spell->at > braid_spell_gap(conn)) {
		spell->streams = spell->length == BRAID_LONG_SPELL;
		spell->length = 0;
	}
	spell->at = conn->now;
	spell->length += spell->length < BRAID_LONG_SPELL;
	spell->streams |= spell->length == BRAID_LONG_SPELL;
}

static inline u64 braid_conn_lax(const struct braid_conn *conn, u64 deadline)
{
	return deadline == BRAID_NEVER || deadline <= conn->now ? deadline : deadline + conn->slack;
}

static inline bool braid_path_carries(const struct braid_path *path)
{
	return path->health == BRAID_UP && path->tier <= path->conn->tier;
}

/* conn.c */
void braid_conn_init(struct braid_conn *conn, const u8 *local_id,
		     const u8 *remote_id, __be64 remote_token, u64 seed);
void braid_conn_destroy(struct braid_conn *conn);
u64 braid_conn_run(struct braid_conn *conn);
u64 braid_conn_respite(const struct braid_conn *conn);
void braid_conn_ping(struct braid_conn *conn);
void braid_conn_announce_pause(struct braid_conn *conn, u32 ms, u64 until);
struct braid_path *braid_conn_find_path(struct braid_conn *conn, u8 local_rail,
					u8 remote_rail);
u32 braid_conn_random(struct braid_conn *conn);

/* receive.c */
bool braid_conn_receive(struct braid_conn *conn, struct braid_arrival *arrival,
			__be64 token);
bool braid_buf_hold(struct braid_conn *conn, struct braid_buf *buf, u32 extra,
		    bool reserve);
void braid_buf_release(struct braid_conn *conn, struct braid_buf *buf,
		       u32 extra);

/* transmit.c */
void braid_transmit_served(struct braid_conn *conn);
u64 braid_transmit(struct braid_conn *conn);
void braid_transmit_probe(struct braid_path *path, u32 size, u8 vpath);
void braid_transmit_scout(struct braid_path *path, u8 vpath, bool sounding);

/* datagram.c */
struct braid_builder;

void braid_datagram_queue(struct braid_conn *conn,
			  struct braid_datagram *datagram);
u64 braid_datagram_due(const struct braid_conn *conn);
void braid_datagram_build(struct braid_builder *builder);
void braid_datagram_settle(struct braid_conn *conn, struct list_head *datagrams,
			   bool lost);
void braid_datagram_receive(struct braid_conn *conn, struct braid_buf *buf,
			    const struct braid_fragment *fragment);
u64 braid_datagram_expire(struct braid_conn *conn);
void braid_datagram_purge(struct braid_conn *conn);

#endif
