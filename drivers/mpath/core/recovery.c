// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The scoreboard: which packets have arrived, and which are lost.
 *
 * Reordering is normal, so a gap alone means nothing. A packet is lost when one
 * sent after it has been acknowledged and it has had its time. Silence alone
 * never declares a loss, since a host that stalls silences all paths at once.
 *
 * A lost packet's spans stay in its burst until they have gone out again, so
 * recovery allocates nothing, and an ACK that is merely late calls it off.
 */
#include "flow.h"

/* No ACK is awaited for longer than this. */
#define MAX_RTT		BRAID_MS(4000)
#define MAX_HICCUP	BRAID_MS(2)

static u32 last_size(const struct braid_burst *burst)
{
	return burst->length - (burst->packets - 1) * burst->segment;
}

static u64 last_bit(const struct braid_burst *burst)
{
	return 1ULL << (burst->packets - 1);
}

static u32 bytes_of(const struct braid_burst *burst, u64 packets)
{
	return hweight64(packets) * burst->segment -
	       (packets & last_bit(burst) ? burst->segment - last_size(burst) : 0);
}

static void free_if_unused(struct braid_burst *burst)
{
	if (list_empty(&burst->link) && list_empty(&burst->resend_link))
		braid_host_free(burst);
}

static void retire(struct braid_burst *burst)
{
	list_del_init(&burst->link);
	free_if_unused(burst);
}

static u64 early_delay(const struct braid_path *path)
{
	return path->srtt + max3(2 * path->rttvar, path->srtt / 4, path->hiccup);
}

void braid_recovery_sent(struct braid_path *path, struct braid_burst *burst)
{
	u64 now = path->conn->now;

	burst->first = path->next_number;
	burst->sent_at = now;
	burst->flight = path->in_flight + burst->length;
	burst->open = last_bit(burst) | (last_bit(burst) - 1);
	path->next_number += burst->packets;
	list_add_tail(&burst->link, &path->bursts);
	if (burst->probe)
		return;
	if (!path->in_flight)
		path->waiting_since = now;
	path->in_flight += burst->length;
	path->spray.flight[burst->strand] += burst->length;
	burst->loaded = braid_window_loaded(path);
	path->tx_packets += burst->packets;
	path->sent_at = now;
	if (!path->resent_early && !path->fixed_window)
		path->loss_at = min(path->loss_at, now + early_delay(path));
}

/* All that was to be sent again has been. */
void braid_recovery_resent(struct braid_burst *burst)
{
	burst->resend = 0;
	list_del_init(&burst->resend_link);
	free_if_unused(burst);
}

static void resend(struct braid_conn *conn, struct braid_burst *burst,
		   u64 packets)
{
	if (!burst->nr_spans)
		return;
	burst->resend |= packets;
	if (list_empty(&burst->resend_link))
		list_add_tail(&burst->resend_link, &conn->resends);
}

static void land(struct braid_path *path, const struct braid_burst *burst, u32 bytes)
{
	path->in_flight -= bytes;
	path->spray.flight[burst->strand] -= bytes;
}

/* Returns the bytes that this takes out of flight. */
static u32 give_up(struct braid_path *path, struct braid_burst *burst)
{
	u32 bytes = burst->probe ? 0 : bytes_of(burst, burst->open);

	if (bytes) {
		land(path, burst, bytes);
		path->lost_packets += hweight64(burst->open);
		braid_host_count(path->conn, BRAID_COUNT_TX_LOST_PACKETS,
				 hweight64(burst->open));
	}
	resend(path->conn, burst, burst->open);
	braid_datagram_settle(path->conn, &burst->datagrams, true);
	burst->lost |= burst->open;
	burst->open = 0;
	return bytes;
}

/* A peer that is not ready for a QP may refuse its frames, which is no congestion. */
static bool maybe_refused(const struct braid_burst *burst)
{
	const struct braid_span *span;

	for (span = burst->spans; span < burst->spans + burst->nr_spans; span++)
		if (span->source && burst->open & 1ULL << span->packet &&
		    braid_source_is_requests(span->source) &&
		    span->source->flow->requester.not_ready)
			return true;
	return false;
}

static void lose(struct braid_path *path, struct braid_burst *burst)
{
	u64 large = burst->open;
	bool refused = maybe_refused(burst);
	u32 bytes = give_up(path, burst);

	if (!bytes || refused)
		return;
	path->conn->lost_at = path->conn->now;
	braid_spray_lost(path, burst);
	braid_window_lost(path, burst, bytes);
	if (last_size(burst) <= BRAID_MIN_PACKET)
		large &= ~last_bit(burst);
	if (large && burst->segment > BRAID_MIN_PACKET)
		braid_path_doubt(path, burst, hweight64(large));
}

/* The path is down or going away: nothing on it will be acknowledged. */
void braid_recovery_abandon(struct braid_path *path)
{
	struct braid_burst *burst, *next;

	list_for_each_entry_safe(burst, next, &path->bursts, link) {
		if (burst->open)
			give_up(path, burst);
		retire(burst);
	}
	path->loss_at = BRAID_NEVER;
}

static void sample_rtt(struct braid_path *path, u64 rtt, u32 flight)
{
	u64 error = rtt > path->srtt ? rtt - path->srtt : path->srtt - rtt;
	unsigned int shift;

	if (path->health == BRAID_DOWN) {
		path->srtt = rtt;
		path->rttvar = rtt / 2;
		path->flight = flight;
		return;
	}
	/* Hosts stall rarely but for long, which the mean deviation soon forgets. */
	path->hiccup -= path->hiccup / 128;
	if (rtt > path->srtt)
		path->hiccup = max(path->hiccup, min(error, MAX_HICCUP));
	path->rttvar = (7 * path->rttvar + error) / 8;
	/* A path that carries only probes gets few samples. */
	shift = path->in_flight ? 3 : 1;
	path->srtt += (rtt >> shift) - (path->srtt >> shift);
	path->flight += (flight >> shift) - (path->flight >> shift);
	path->reorder -= path->reorder / 128;
}

static void settle_spans(struct braid_burst *burst, u64 packets)
{
	struct braid_span *span;

	for (span = burst->spans; span < burst->spans + burst->nr_spans; span++)
		if (span->source && packets & 1ULL << span->packet)
			braid_source_settle(span);
}

static void note_order(struct braid_path *path, const struct braid_burst *burst,
		       u64 rtt, u64 late)
{
	struct braid_conn *conn = path->conn;

	if (burst->sent_at >= path->newest_acked) {
		path->newest_acked = burst->sent_at;
		path->newest_rtt = rtt;
		conn->newest_acked = max(conn->newest_acked, burst->sent_at);
	}
	if (late && !burst->probe) {
		braid_host_count(conn, BRAID_COUNT_TX_LATE_PACKETS,
				 hweight64(late));
		path->lost_packets -= hweight64(late);
		braid_window_late(path, burst);
		path->reorder = min(path->reorder + path->srtt / 4, path->srtt);
	}
}

/* Whether a round trip took in a time for which either end stood still. */
static bool interrupted(const struct braid_path *path, const struct braid_burst *burst, u64 rtt)
{
	const struct braid_conn *conn = path->conn;

	return burst->sent_at < conn->resumed_at ||
	       (burst->sent_at < conn->paused_until && rtt > BRAID_STANDSTILL + 4 * path->srtt);
}

static void acknowledge(struct braid_path *path, struct braid_burst *burst,
			u64 packets, u64 marked, bool fresh)
{
	struct braid_conn *conn = path->conn;
	u64 rtt = max(conn->now - burst->sent_at, 1ULL);
	u64 timely = packets & burst->open;

	if (interrupted(path, burst, rtt)) {
		rtt = path->srtt;
		fresh = false;
	}
	if (!burst->arrived)
		braid_spray_arrived(path, burst);
	burst->arrived = true;
	note_order(path, burst, rtt, packets & burst->lost);
	burst->open &= ~packets;
	burst->lost &= ~packets;
	burst->resend &= ~packets;
	settle_spans(burst, packets);

	if (!burst->probe) {
		land(path, burst, bytes_of(burst, timely));
		braid_meter_add(&path->tx, bytes_of(burst, packets), conn->now);
	}
	/* Beside data, a scout is no measure of how long data takes. */
	if (fresh && !(burst->probe && path->health == BRAID_UP &&
		       (path->in_flight || burst->sounding)))
		sample_rtt(path, rtt, burst->flight - bytes_of(burst, burst->open));
	path->acked_at = conn->now;
	path->resent_early = false;
	braid_path_proved(path, burst, packets & ~last_bit(burst) ?
				       burst->segment : last_size(burst));
	if (path->health == BRAID_UP)
		path->waiting_since = conn->now;

	if (marked)
		braid_host_count(conn, BRAID_COUNT_TX_MARKED_PACKETS,
				 hweight64(marked));
	if (path->health != BRAID_DOWN)
		braid_window_acked(path, burst, bytes_of(burst, packets),
				   bytes_of(burst, marked), fresh ? rtt : 0);
	if (burst->open || burst->lost)
		return;
	if (timely && !burst->probe)
		path->spray.clean = burst->vpath;
	braid_datagram_settle(conn, &burst->datagrams, false);
	list_del_init(&burst->resend_link);
	retire(burst);
}

/* Moves the bits of an ACK to where @burst has its packets. */
static u64 align(u64 bits, s32 shift)
{
	return shift >= 0 ? bits >> shift : bits << -shift;
}

/* Returns whether @ack was news. */
bool braid_recovery_ack(struct braid_path *path, const struct braid_ack *ack)
{
	struct braid_burst *burst, *next;
	bool news = false;
	u32 index;
	u64 packets;
	s32 shift;

	list_for_each_entry_safe(burst, next, &path->bursts, link) {
		shift = burst->first - (ack->number & ~63);
		if (shift >= 64)
			break;
		if (shift <= -64)
			continue;
		packets = align(ack->seen, shift) & (burst->open | burst->lost);
		if (!packets)
			continue;
		index = ack->number - burst->first;
		acknowledge(path, burst, packets,
			    align(ack->marked, shift) & packets,
			    ack->flags & BRAID_ACK_FRESH && index < 64 &&
			    packets & 1ULL << index);
		path->loss_at = path->conn->now;
		news = true;
	}
	return news;
}

/* Whether a packet of @burst has arrived that left after all its open ones. */
static bool has_gap(const struct braid_burst *burst)
{
	return (~(burst->open | burst->lost) &
		(last_bit(burst) | (last_bit(burst) - 1))) > burst->open;
}

static bool overtaken(const struct braid_path *path,
		      const struct braid_burst *burst)
{
	if (path->newest_acked > burst->sent_at || has_gap(burst))
		return true;
	return path->health == BRAID_STALE &&
	       path->conn->newest_acked > burst->sent_at + path->srtt;
}

/*
 * With nothing else to send there will be no later ACK to reveal a loss, and
 * the window is free: repeat the oldest burst once, before the path times out.
 */
static u64 resend_early(struct braid_path *path, struct braid_burst *burst)
{
	struct braid_conn *conn = path->conn;
	u64 due = path->waiting_since + early_delay(path);

	if (!braid_uses(BRAID_EARLY_RESEND) || path->resent_early || path->fixed_window ||
	    !burst->nr_spans || !list_empty(&conn->ready))
		return BRAID_NEVER;
	if (conn->now < due)
		return due;
	path->resent_early = true;
	braid_host_count(conn, BRAID_COUNT_TX_EARLY_RESENDS, 1);
	/* The lowest bit: one packet is enough to draw an ACK. */
	resend(conn, burst, burst->open & -burst->open);
	return BRAID_NEVER;
}

/* Sets @path->loss_at to when to call again, if no ACK comes first. */
void braid_recovery_run(struct braid_path *path)
{
	u64 now = path->conn->now, patience = 0, allowed, age, due;
	struct braid_burst *burst, *next;

	if (now < path->loss_at && path->health == BRAID_UP)
		return;

	allowed = max(path->newest_rtt, path->srtt) +
		  max(path->reorder, path->srtt / 4);
	/* Where routes differ, a packet on another says little about this one. */
	if (now < path->spray.uneven_until)
		patience = path->srtt + 2 * path->rttvar;
	path->loss_at = BRAID_NEVER;
	list_for_each_entry_safe(burst, next, &path->bursts, link) {
		age = now - burst->sent_at;
		if (burst->probe || !burst->open) {
			/* A late ACK still tells us about the path. */
			if (age <= (burst->probe && path->health != BRAID_UP ?
				    MAX_RTT : 4 * (allowed + patience)))
				continue;
			if (burst->probe)
				braid_spray_swallowed(path);
			retire(burst);
			continue;
		}
		if (!overtaken(path, burst)) {
			path->loss_at = resend_early(path, burst);
			break;
		}
		due = burst->sent_at + allowed + (has_gap(burst) ? 0 : patience);
		if (now < due) {
			path->loss_at = due;
			break;
		}
		lose(path, burst);
	}
}

static void forget_in(struct braid_burst *burst, struct braid_source *source)
{
	struct braid_span *span;

	for (span = burst->spans; span < burst->spans + burst->nr_spans; span++)
		if (span->source == source) {
			span->source = NULL;
			source->spans--;
		}
}

/* Drops every pointer to @source. */
void braid_recovery_forget(struct braid_conn *conn, struct braid_source *source)
{
	struct braid_burst *burst;
	struct braid_path *path;

	if (!source->spans)
		return;
	list_for_each_entry(burst, &conn->resends, resend_link)
		forget_in(burst, source);
	list_for_each_entry(path, &conn->paths, link)
		list_for_each_entry(burst, &path->bursts, link)
			forget_in(burst, source);
}
