// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A path's congestion window, which all of its virtual paths share.
 *
 * Three signals shrink it:
 *
 * - An ECN mark takes off half of the marked packet, as in MP-RDMA.
 * - A standing queue, measured by the quickest packet of a round trip. That one
 *   took the emptiest route, so the window grows while any route has room, and
 *   a host's hiccups do not count. Only packets sent under load are asked: a
 *   trickle does not cause the queue that it sees, and the first packet after a
 *   lull misses the one that the rest cause.
 * - Loss, but only when the queue is near its recent peak, as it is when a
 *   buffer overflows. Other loss is taken for noise.
 *
 * Whoever yields to delay starves beside TCP, which does not. So when the queue
 * stays although we have all but stopped, we compete: only loss and marks count.
 * All senders try yielding again at the same moments, by the wall clock, lest
 * they keep each other competing after TCP has left.
 */
#include "conn.h"

#define FIRST_PACKETS	10
#define MAX_WINDOW	(16 << 20)

/* The queue that we aim for is this many bytes of our own, within limits. */
#define TARGET_BYTES	SZ_1M
#define MIN_TARGET	BRAID_US(250)
#define MAX_TARGET	BRAID_MS(10)

/* Rounds in which a queue does not yield before we conclude it is not ours. */
#define FOREIGN_ROUNDS	6

/* About 17 s. */
#define EPOCH_SHIFT	34

/* A burst takes no longer than this, and no more than this part of a window. */
#define BURST_TIME	BRAID_MS(2)
#define BURST_SHARE	8

static void set_size(struct braid_path *path, u64 size)
{
	/* Below one packet, the window turns into a pause between packets. */
	path->window.size = clamp_t(u64, size, path->mtu / 4, MAX_WINDOW);
}

static u32 epoch(const struct braid_conn *conn)
{
	return (conn->now + conn->clock_offset) >> EPOCH_SHIFT;
}

void braid_window_init(struct braid_path *path)
{
	path->window = (struct braid_window) {
		.size = FIRST_PACKETS * path->mtu,
		.base_rtt = path->srtt,
		.round_start = path->conn->now,
		.round_rtt = BRAID_NEVER,
		.starting = true,
	};
}

static u64 target(const struct braid_path *path)
{
	return clamp_t(u64, div_u64(path->srtt * TARGET_BYTES, path->window.size),
		       MIN_TARGET, MAX_TARGET);
}

static void cut(struct braid_path *path, u64 size)
{
	struct braid_window *window = &path->window;

	set_size(path, size);
	window->cut_at = path->conn->now;
	window->starting = false;
	window->calm_rounds = 0;
}

/* The part of the window that has been in use of late. */
static u32 used(const struct braid_path *path)
{
	return min(max(path->window.peak_flight, FIRST_PACKETS * path->mtu),
		   path->window.size);
}

/* A burst has just been added to what is in flight. */
bool braid_window_loaded(struct braid_path *path)
{
	path->window.peak_flight = max(path->window.peak_flight, path->in_flight);
	return path->in_flight > used(path) / 2;
}

static void yield_to_delay(struct braid_path *path, u64 queue)
{
	struct braid_window *window = &path->window;
	u64 wanted = window->base_rtt + target(path) * 3 / 4;

	if (!window->high_rounds++)
		window->saved = window->size;
	if (window->high_rounds > FOREIGN_ROUNDS) {
		window->competing = true;
		window->epoch = epoch(path->conn);
		window->high_rounds = 0;
		set_size(path, max(window->saved, FIRST_PACKETS * path->mtu));
		return;
	}
	cut(path, max_t(u64, used(path) / 2,
			div64_u64(used(path) * wanted, window->base_rtt + queue)));
}

static void judge_round(struct braid_path *path)
{
	struct braid_window *window = &path->window;
	u64 queue = window->round_rtt - window->base_rtt;

	window->peak_queue = max(queue, window->peak_queue - window->peak_queue / 64);
	if (window->calm_rounds < U16_MAX)
		window->calm_rounds++;

	if (queue <= target(path)) {
		window->high_rounds = 0;
		if (queue <= target(path) / 2)
			window->competing = false;
	} else if (!window->competing) {
		yield_to_delay(path, queue);
	} else if (window->epoch != epoch(path->conn)) {
		window->competing = false;
	}
}

static void end_round(struct braid_path *path)
{
	struct braid_window *window = &path->window;

	if (window->round_rtt != BRAID_NEVER)
		judge_round(path);
	window->peak_flight -= window->peak_flight / 8;
	window->round_start = path->conn->now;
	window->round_rtt = BRAID_NEVER;
	window->round_acked -= window->round_acked / 4;
	window->round_lost -= window->round_lost / 4;
}

/* What a round trip adds: a packet, and more the longer nothing objects. */
static u32 step(const struct braid_path *path)
{
	const struct braid_window *window = &path->window;
	u32 step = path->mtu;

	if (window->starting)
		return window->size;
	if (window->calm_rounds > 8)
		step += (window->calm_rounds - 8) * (path->mtu / 4);
	return min(step, window->size / 4);
}

/* @rtt is 0 unless this ACK was sent as soon as the burst arrived. */
void braid_window_acked(struct braid_path *path, const struct braid_burst *burst,
			u32 bytes, u32 marked, u64 rtt)
{
	struct braid_window *window = &path->window;
	u32 size = max(window->size, path->mtu);
	u64 growth;

	if (rtt) {
		window->base_rtt = min(window->base_rtt, rtt);
		if (burst->loaded)
			window->round_rtt = min(window->round_rtt, rtt);
	}
	if (burst->probe)
		return;

	window->round_acked += bytes;
	if (marked) {
		window->starting = false;
		window->calm_rounds = 0;
		set_size(path, window->size - min(marked, window->size) / 2);
	}
	/* A window that is not being used proves nothing by not hurting. */
	if (window->full_at + path->srtt >= burst->sent_at &&
	    burst->sent_at >= window->cut_at) {
		growth = (u64)step(path) * (bytes - marked) + window->carry;
		set_size(path, window->size +
			       div_u64_rem(growth, size, &window->carry));
	}
	if (rtt && burst->sent_at >= window->round_start)
		end_round(path);
}

void braid_window_lost(struct braid_path *path, const struct braid_burst *burst,
		       u32 bytes)
{
	struct braid_window *window = &path->window;
	u64 queue = path->srtt - min(path->srtt, window->base_rtt);
	bool heavy;

	/* A dead path says nothing about congestion. */
	if (path->health != BRAID_UP)
		return;
	window->round_lost += bytes;
	if (burst->sent_at < window->cut_at)
		return;
	heavy = window->round_lost > max(window->round_acked / 3, 4 * path->mtu);
	if (heavy || queue >= window->peak_queue * 3 / 4)
		cut(path, window->size * 7 / 10);
}

void braid_window_sent(struct braid_path *path, u32 bytes)
{
	struct braid_window *window = &path->window;

	if (window->size < path->mtu)
		window->send_at = path->conn->now +
				  div_u64(path->srtt * bytes, window->size);
}

/* How large a burst may leave now, with @backlog bytes waiting. */
u32 braid_window_room(struct braid_path *path, u64 backlog)
{
	struct braid_window *window = &path->window;
	u32 room = window->size - min(window->size, path->in_flight);
	u32 burst = window->size / BURST_SHARE;

	if (path->srtt > BURST_TIME * BURST_SHARE)
		burst = div64_u64(window->size * BURST_TIME, path->srtt);
	burst = clamp(burst, 2 * path->mtu, max(path->burst_limit, 2 * path->mtu));

	/* Do not fritter the window away: a burst costs as much as a packet. */
	if (!room || path->conn->now < window->send_at ||
	    (room < burst / 2 && room < backlog && burst > 2 * path->mtu)) {
		window->full_at = path->conn->now;
		return 0;
	}
	burst = min(DIV_ROUND_UP(min(room, burst), path->mtu),
		    max(path->burst_limit / path->mtu, 1U));
	return burst * path->mtu;
}
