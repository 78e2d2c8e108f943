// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Decides what is sent next, and over which path.
 */
#include "builder.h"
#include "flow.h"

/* Bursts in one run, after which others get the lock and the CPU. */
#define BURST_BUDGET	16

/* The scheduler looks no further ahead than this. */
#define MAX_BACKLOG	(4 << 20)

/* For the control frames that ride along. */
#define CONTROL_ROOM	128

#define NO_MEMORY_DELAY	BRAID_MS(1)

/* How many routes an ACK takes when the peer doubts that any works. */
#define SCOUT_ANSWERS	6

/*
 * Prompt replies that make a dialogue. As many again save what its end costs: the last
 * message completes late. That of a handshake must not: perftest's server listens again
 * only after it, while its client connects at once.
 */
#define DIALOGUE	32
#define MAX_REPLY_TIME	BRAID_US(500)

/* The prompt replies that a slow one cancels. A busy host has some in any dialogue. */
#define SLOW_REPLY	3

/* Long, since timers are dear. The peer's early resend ends the wait sooner. */
#define REPLY_WAIT	BRAID_MS(2)

static void end_dialogue(struct braid_conn *conn)
{
	if (conn->replies >= DIALOGUE)
		conn->curt = conn->replies < 2 * DIALOGUE;
	conn->replies = 0;
}

/*
 * A message has reached the program. In a dialogue its ACK and STATUS ride on the
 * reply, since a packet of their own would only hold that up at both ends.
 */
void braid_transmit_served(struct braid_conn *conn)
{
	if (conn->served_at)
		end_dialogue(conn);
	conn->served_at = conn->now;
	conn->reply_by = conn->replies >= DIALOGUE << conn->curt ? conn->now + REPLY_WAIT : 0;
}

static void note_reply(struct braid_conn *conn)
{
	u64 time = conn->now - conn->served_at;

	if (!conn->served_at)
		return;
	if (time >= REPLY_WAIT)
		end_dialogue(conn);
	else if (time > min(conn->quickest_rtt, MAX_REPLY_TIME))
		conn->replies -= min_t(u8, conn->replies, SLOW_REPLY);
	else if (conn->replies < 3 * DIALOGUE)
		conn->replies++;
	conn->served_at = 0;
	conn->reply_by = 0;
}

static u32 ack_room(const struct braid_path *path)
{
	return path->ack_owed ?
	       hweight32(path->unreported) * sizeof(struct braid_wire_ack) : 0;
}

/* Enough for @bytes of frames, however they fall into packets of @segment. */
static u32 with_headers(u32 bytes, u32 segment)
{
	u32 each = sizeof(struct braid_header) + sizeof(union braid_wire_frame);

	return bytes + (bytes / (segment - each) + 1) * each;
}

/* About how many bytes of frames the flows have waiting. */
static u64 flow_backlog(struct braid_conn *conn)
{
	struct braid_source *source;
	struct braid_burst *burst;
	unsigned int looked = 0;
	u64 backlog = 0;

	list_for_each_entry(burst, &conn->resends, resend_link) {
		backlog += hweight64(burst->resend) * burst->segment + 1;
		if (++looked == BRAID_BURST_PACKETS)
			return backlog;
	}
	list_for_each_entry(source, &conn->ready, ready_link) {
		backlog += braid_source_backlog(source);
		if (backlog >= MAX_BACKLOG || ++looked == BRAID_BURST_PACKETS)
			break;
	}
	return min_t(u64, backlog, MAX_BACKLOG);
}

/* How long until @bytes more would be acknowledged, at a full window. */
static u64 finish_time(const struct braid_path *path, u64 bytes)
{
	return path->srtt + div_u64(path->srtt * bytes, path->window.size);
}

/*
 * How long until one packet more would be. The window overstates the rate of a
 * path that does not fill it, so this goes by what has really been in flight.
 */
static u64 arrival_time(const struct braid_path *path)
{
	return path->window.base_rtt +
	       div_u64(path->srtt * (path->in_flight + path->mtu),
		       max(path->flight, path->mtu));
}

/*
 * Whether a lone packet had better take @path, whose ACK would otherwise go by itself.
 * Prompt replies may double its round trip. More than that is a queue, and both ends
 * would follow each other through it for ever.
 */
static bool saves_a_packet(const struct braid_path *path, const struct braid_path *best,
			   u64 backlog)
{
	return path->ack_owed && !path->in_flight && backlog < path->mtu &&
	       path->srtt <= 2 * best->srtt &&
	       path->window.base_rtt <= best->window.base_rtt + best->window.base_rtt / 8;
}

/*
 * Data goes where it will arrive first. So a slow path is left idle if a quick
 * one, though its window is full now, would be done with everything sooner.
 */
static struct braid_path *choose_path(struct braid_conn *conn, u64 backlog, bool spill,
				      u32 *room, u64 *deadline)
{
	u64 best_time = BRAID_NEVER, wait_time = BRAID_NEVER, time;
	struct braid_path *path, *best = NULL;
	u32 size, reply_room = 0;

	list_for_each_entry(path, &conn->paths, link) {
		if (!braid_path_carries(path) || (spill && path->lending.min_loan))
			continue;
		size = braid_window_room(path, backlog);
		if (!size) {
			wait_time = min(wait_time, finish_time(path, backlog));
			if (path->window.send_at > conn->now)
				*deadline = min(*deadline, path->window.send_at);
			continue;
		}
		if (path == conn->reply_path)
			reply_room = size;
		time = arrival_time(path);
		if (time < best_time) {
			best_time = time;
			best = path;
			*room = size;
		}
	}
	if (reply_room && saves_a_packet(conn->reply_path, best, backlog)) {
		*room = reply_room;
		return conn->reply_path;
	}
	return best && best->srtt <= wait_time ? best : NULL;
}

static bool build_resends(struct braid_builder *builder)
{
	struct braid_conn *conn = builder->path->conn;
	struct braid_burst *burst, *next;
	struct braid_span *span;

	list_for_each_entry_safe(burst, next, &conn->resends, resend_link) {
		for (span = burst->spans; span < burst->spans + burst->nr_spans; span++)
			if (span->source && burst->resend & 1ULL << span->packet &&
			    !braid_source_rebuild(builder, span))
				return false;
		braid_recovery_resent(burst);
	}
	return true;
}

static struct braid_source *next_source(struct braid_conn *conn)
{
	return list_first_entry_or_null(&conn->ready, struct braid_source, ready_link);
}

static struct braid_datagram *next_datagram(struct braid_conn *conn)
{
	return list_first_entry(&conn->datagrams, struct braid_datagram, link);
}

/* A burst's new data is all of one lane. */
static void build_flows(struct braid_builder *builder)
{
	struct braid_conn *conn = builder->path->conn;
	struct braid_source *source;

	if (!build_resends(builder))
		return;
	while ((source = next_source(conn)) && source->flow->lane == builder->header.lane &&
	       braid_source_build(builder, source))
		;
}

/* Returns false if there is no memory. */
static bool send_data(struct braid_path *path, u32 size, u64 backlog,
		      bool datagrams)
{
	u32 extra = ack_room(path) + CONTROL_ROOM;
	struct braid_conn *conn = path->conn;
	struct braid_builder builder;
	u8 strand = braid_spray_strand(path);

	size = min(size, with_headers(backlog + extra, path->mtu));
	if (datagrams) {
		conn->header.lane = next_datagram(conn)->lane;
		/* A datagram is never split between bursts. */
		size = max(size, with_headers(extra + next_datagram(conn)->length, path->mtu));
	} else if (next_source(conn)) {
		conn->header.lane = next_source(conn)->flow->lane;
	}
	if (!braid_builder_start(&builder, path, BRAID_NUMBERED |
				 (datagrams ? BRAID_CLASS_UNRELIABLE :
					      BRAID_CLASS_RELIABLE),
				 braid_spray_data(path, strand), size, path->mtu))
		return false;

	builder.burst->strand = strand;
	braid_builder_acks(&builder);
	if (datagrams) {
		braid_datagram_build(&builder);
	} else {
		braid_flows_build(&builder);
		build_flows(&builder);
	}
	braid_window_sent(path, braid_builder_send(&builder));
	if (braid_spray_explores(path))
		braid_transmit_scout(path, braid_spray_any(path), false);
	return true;
}

/*
 * A source that has lent all that it may sends bytes over a path that cannot lend,
 * if they arrive before their turn comes. Returns whether it did.
 */
static bool spill(struct braid_conn *conn, u64 *deadline)
{
	struct braid_source *source;
	struct braid_path *path;
	u32 room = 0;
	bool sent;

	if (list_empty(&conn->spills) || conn->lenders == conn->paths_up)
		return false;
	source = list_first_entry(&conn->spills, struct braid_source, spill_link);
	path = choose_path(conn, MAX_BACKLOG, true, &room, deadline);
	if (!path || arrival_time(path) > braid_loans_time(source))
		return false;

	list_del_init(&source->spill_link);
	conn->spilling = source;
	braid_source_wake(source);
	sent = send_data(path, room, MAX_BACKLOG, false);
	conn->spilling = NULL;
	list_del_init(&source->ready_link);
	braid_source_wake(source);
	return sent;
}

/* Sends ACKs and control frames by themselves, whatever the window says. */
static bool send_bare(struct braid_path *path, u8 vpath, bool control,
		      bool numbered)
{
	u32 size = ack_room(path), segment = max(path->mtu, BRAID_MIN_PACKET);
	struct braid_builder builder;

	if (control)
		size += braid_flows_owed(path->conn);
	if (!braid_builder_start(&builder, path, BRAID_CLASS_RELIABLE |
				 (numbered ? BRAID_NUMBERED : 0), vpath,
				 with_headers(size, segment), segment))
		return false;
	braid_builder_acks(&builder);
	if (control)
		braid_flows_build(&builder);
	braid_builder_send(&builder);
	return true;
}

static struct braid_path *quickest_path(struct braid_conn *conn)
{
	struct braid_path *path, *best = NULL;

	list_for_each_entry(path, &conn->paths, link)
		if (braid_path_carries(path) && (!best || path->srtt < best->srtt))
			best = path;
	return best;
}

/*
 * Answers go back the way that the peer's frames came, which works even before
 * we have proved a path. Questions want an ACK, so that a dead path shows.
 */
static u64 send_control(struct braid_conn *conn)
{
	struct braid_path *path = NULL;
	bool asks;

	if (list_empty(&conn->owing) && !conn->farewells_owed)
		return BRAID_NEVER;
	asks = braid_flows_ask(conn);
	if (asks || !conn->reply_path || !conn->reply_path->limit)
		path = quickest_path(conn);
	if (!path) {
		path = conn->reply_path;
		asks = false;
	}
	if (!path || !path->limit)
		return BRAID_NEVER;
	if (!send_bare(path, asks ? path->spray.leader : braid_spray_ack(path),
		       true, asks))
		return conn->now + NO_MEMORY_DELAY;
	return list_empty(&conn->owing) && !conn->farewells_owed ?
	       BRAID_NEVER : conn->now;
}

static void send_acks(struct braid_path *path)
{
	unsigned int i;

	if (path->ack_owed)
		send_bare(path, braid_spray_ack(path), false, false);
	for (i = 1; path->probe_heard && i < SCOUT_ANSWERS; i++) {
		path->ack_owed = true;
		send_bare(path, i == 1 ? path->spray.echoed : braid_spray_any(path),
			  false, false);
	}
	path->probe_heard = false;
}

/* Returns when to call again, unless an ACK or new data comes first. */
u64 braid_transmit(struct braid_conn *conn)
{
	u64 deadline = BRAID_NEVER, backlog, control, due;
	unsigned int budget = BURST_BUDGET;
	struct braid_path *path;
	bool datagrams;
	u32 room = 0;

	for (;;) {
		backlog = flow_backlog(conn);
		due = braid_datagram_due(conn);
		datagrams = due <= conn->now && (conn->datagrams_next || !backlog);
		if (due > conn->now)
			deadline = min(deadline, due);
		if (!backlog && !datagrams) {
			if (!budget)
				deadline = conn->now;
			if (!budget-- || !spill(conn, &deadline))
				break;
			continue;
		}
		if (backlog || !conn->paths_up || !next_datagram(conn)->casual)
			conn->active_until = conn->now + BRAID_ACTIVE_TIME;
		note_reply(conn);
		path = choose_path(conn, backlog + conn->datagram_bytes, false, &room,
				   &deadline);
		if (!path)
			break;
		if (!budget--) {
			deadline = conn->now;
			break;
		}
		if (!send_data(path, room, datagrams ? conn->datagram_bytes : backlog,
			       datagrams)) {
			deadline = conn->now + NO_MEMORY_DELAY;
			break;
		}
		conn->datagrams_next = !datagrams;
	}

	if (conn->now < conn->reply_by)
		return min(deadline, braid_conn_lax(conn, conn->reply_by));
	control = send_control(conn);
	list_for_each_entry(path, &conn->paths, link)
		if (path->limit)
			send_acks(path);
	return min(deadline, control);
}

static void send_probe(struct braid_path *path, u32 size, u8 vpath, bool urgent,
		       bool sounding)
{
	struct braid_conn *conn = path->conn;
	struct braid_control probe = {
		.type = BRAID_FRAME_PROBE,
		.code = urgent,
		.sequence = conn->description,
	};
	struct braid_builder builder;

	if (conn->pause_until > conn->now)
		probe.value = min_t(u64, div_u64(conn->pause_until - conn->now, NSEC_PER_MSEC),
				    conn->pause_ms);
	if (!size)
		size = sizeof(struct braid_header) + sizeof(struct braid_wire_control);
	if (!braid_builder_start(&builder, path,
				 BRAID_CLASS_UNRELIABLE | BRAID_NUMBERED, vpath,
				 size, size))
		return;
	/* One that should get through is missed like data if it does not. */
	builder.burst->probe = path->health != BRAID_UP || size != path->mtu;
	builder.burst->sounding = sounding;
	braid_builder_control(&builder, &probe);
	braid_builder_pad(&builder);
	braid_builder_send(&builder);
}

/* With a @size of 0 the probe is an urgent scout, and as small as can be. */
void braid_transmit_probe(struct braid_path *path, u32 size, u8 vpath)
{
	send_probe(path, size, vpath, !size, false);
}

void braid_transmit_scout(struct braid_path *path, u8 vpath, bool sounding)
{
	send_probe(path, 0, vpath, false, sounding);
}
