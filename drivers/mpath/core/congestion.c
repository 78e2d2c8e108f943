// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A path's congestion window, which all of its virtual paths share.
 *
 * It grows with time and shrinks with the bytes that met congestion, so senders
 * that see the same congestion settle at the same rate. There are three signals:
 *
 * - An ECN mark takes off a quarter of the marked packet. MP-RDMA takes half,
 *   which empties the link when every packet of a round trip is marked.
 * - A standing queue, measured by the quickest packet of a round trip. That one
 *   took the emptiest route, so the window grows while any route has room, and
 *   a host's hiccups do not count. Only packets sent under load are asked: a
 *   trickle does not cause the queue that it sees, and the first packet after a
 *   lull misses the one that the rest cause.
 * - Loss, but only when the queue is near its peak, as it is when a buffer
 *   overflows. Other loss is noise, and excuses some of the loss at the peak.
 *
 * Delay misleads in two ways. A latecomer takes the others' queue for distance,
 * and whoever yields to it starves beside TCP, which does not. So all senders
 * pause at the same moments, by the wall clock, and sound the path. If the queue
 * drains, they learn the true distance. What stays is foreign, and they allow
 * themselves as much again.
 */
#include "conn.h"

#define FIRST_PACKETS	10
#define MAX_WINDOW	(16 << 20)

/* The queue that we aim for is this many bytes of our own, within limits. */
#define TARGET_BYTES	SZ_1M
#define MIN_TARGET	BRAID_US(250)
#define MAX_TARGET	BRAID_MS(8)

/* Rounds without any sign of congestion before growth speeds up. */
#define CALM_ROUNDS	8

/* For this long after a cut, it is loss that keeps the window down. */
#define LOSSY_TIME	BRAID_MS(2000)

/* Packets lost at the peak that one lost below it excuses, and the most in all. */
#define EXCUSES		4
#define MAX_EXCUSES	128

/* Under a standing queue there is a pause every 0.54 s. */
#define EPOCH_SHIFT	29
#define EPOCH		BIT_ULL(EPOCH_SHIFT)
#define SOUNDINGS	3

/* Pauses in a row that must leave a queue to be foreign; a long one counts twice. */
#define SUSPICIONS	3

/* A new distance is doubted in so many pauses, and an old one now and then. */
#define DOUBTS		4
#define TRUSTED_EPOCHS	16

/* A burst takes no longer than this over all its hops, and no more than this part of a window. */
#define BURST_TIME	BRAID_MS(2)
#define BURST_SHARE	8

static void set_size(struct braid_path *path, u64 size)
{
	/* Below one packet, the window turns into a pause between packets. */
	path->window.size = path->fixed_window / path->conn->sharers ?:
			    clamp_t(u64, size, path->mtu / 4, MAX_WINDOW);
}

void braid_window_init(struct braid_path *path)
{
	path->window = (struct braid_window) {
		.size = path->fixed_window ?: FIRST_PACKETS * path->mtu,
		.base_rtt = path->srtt,
		.round_start = path->conn->now,
		.round_rtt = BRAID_NEVER,
		.sounded_rtt = BRAID_NEVER,
		.doubts = DOUBTS,
		.starting = true,
	};
}

static u64 own_target(const struct braid_path *path)
{
	u32 windows = path->window.size * path->conn->sharers;

	return clamp_t(u64, div_u64(path->srtt * TARGET_BYTES, windows), MIN_TARGET, MAX_TARGET);
}

static void shrink(struct braid_path *path, u32 bytes)
{
	struct braid_window *window = &path->window;

	set_size(path, window->size - min(bytes, window->size));
	window->starting = false;
	window->calm_rounds = 0;
	window->roomy = false;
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

/*
 * Each relay takes a whole burst in before it sends it on, which small packets do not
 * show. That is no queue. We allow for one least burst that it sends and one that it
 * takes in, on each of two routes.
 */
static u64 relay_time(const struct braid_path *path)
{
	return div_u64(path->srtt * path->relays * 8 * path->mtu, path->window.size);
}

/* The round trip of data that meets no queue. */
static u64 distance(const struct braid_path *path)
{
	return path->window.base_rtt + relay_time(path);
}

/*
 * A pause may have met a busy host, and a sender that wrongly competes takes
 * nearly everything. So it takes half of the queue staying, several times over.
 */
static void judge_soundings(struct braid_path *path)
{
	struct braid_window *window = &path->window;
	u64 left = window->sounded_rtt - min(window->sounded_rtt, distance(path));
	u64 most = max(left, window->left), before = window->paused_queue;
	u64 target = own_target(path);

	if (left <= target * 3 / 4 || left < before / 2)
		window->suspicions = 0;
	else if (window->suspicions < SUSPICIONS)
		window->suspicions += left > 2 * target ? 2 : 1;

	if (window->foreign) {
		window->foreign = most > target / 2 && left > before / 5 ? most : 0;
	} else if (window->suspicions >= SUSPICIONS && before > target * 5 / 4) {
		window->foreign = most;
		window->starting = true;
	}
	window->left = left;
	window->sounded_rtt = BRAID_NEVER;
}

static void judge_round(struct braid_path *path)
{
	struct braid_window *window = &path->window;
	u64 target = own_target(path) + 2 * window->foreign + relay_time(path);
	u64 queue = window->round_rtt - window->base_rtt;
	u32 bytes = min(window->round_bytes, 2 * used(path));

	window->boost = 0;
	window->queue += queue / 4 - window->queue / 4;
	window->peak_queue = max(queue, window->peak_queue - window->peak_queue / 256);
	if (window->calm_rounds < U16_MAX)
		window->calm_rounds++;
	if (queue > target) {
		/* Half of what we have queued beyond the target. */
		bytes = div64_u64(bytes * (queue - target), 2 * window->round_rtt);
		shrink(path, window->size - used(path) + min(bytes, used(path) / 2));
		window->roomy = true;
	} else if (window->roomy && window->queue < target && !window->foreign) {
		window->boost = div64_u64(window->size * (target - max(queue, window->queue)),
					  4 * target);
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
	window->round_bytes = 0;
	window->recent_acked -= window->recent_acked / 4;
	window->recent_lost -= window->recent_lost / 4;
}

/* A round trip adds half a packet, and more the longer nothing objects. */
static void grow(struct braid_path *path, u32 bytes)
{
	struct braid_window *window = &path->window;
	u64 time = min(path->conn->now - window->grown_at, path->srtt);
	/* A window of a packet or two yields more than its size says. */
	u32 sharers = clamp_t(u32, window->size / path->mtu, 1, path->conn->sharers);
	u32 step = path->mtu / 2;

	if (window->calm_rounds > CALM_ROUNDS)
		step += (window->calm_rounds - CALM_ROUNDS) * (path->mtu / 4);
	step /= sharers;
	/* A loss cuts only the window that it was in, and so the sum by that much less. */
	if (window->foreign || path->conn->now - window->cut_at < LOSSY_TIME)
		step /= sharers;
	if (window->roomy)
		step = max(step, window->boost);
	step = min(step, window->size / 2);
	if (!window->starting)
		bytes = div64_u64(step * time, path->srtt + 1);
	/* Less than a byte is left to add up. */
	if (bytes)
		window->grown_at = path->conn->now;
	set_size(path, window->size + bytes);
}

/* @rtt is 0 unless this ACK was sent as soon as the burst arrived. */
void braid_window_acked(struct braid_path *path, const struct braid_burst *burst,
			u32 bytes, u32 marked, u64 rtt)
{
	struct braid_window *window = &path->window;

	if (rtt) {
		if (rtt < window->base_rtt) {
			if (window->base_rtt - rtt > own_target(path) / 4)
				window->doubts = DOUBTS;
			window->base_rtt = rtt;
		}
		if (burst->loaded)
			window->round_rtt = min(window->round_rtt, rtt);
		if (burst->sounding)
			window->sounded_rtt = min(window->sounded_rtt, rtt);
	}
	if (burst->probe || path->fixed_window)
		return;

	window->round_bytes += bytes;
	window->recent_acked += bytes;
	if (marked)
		shrink(path, marked / 4);
	/* A window that is not being used proves nothing by not hurting. */
	if (window->full_at + path->srtt >= burst->sent_at)
		grow(path, bytes);
	if (rtt && burst->sent_at >= window->round_start)
		end_round(path);
}

/* Whether a buffer on the way may be full. */
static bool near_peak(const struct braid_path *path)
{
	const struct braid_window *window = &path->window;
	u64 queue = path->newest_rtt - min(path->newest_rtt, window->base_rtt);

	return queue >= window->peak_queue * 7 / 8 && queue >= window->base_rtt / 8;
}

void braid_window_lost(struct braid_path *path, const struct braid_burst *burst,
		       u32 bytes)
{
	struct braid_window *window = &path->window;
	u32 packets = DIV_ROUND_UP(bytes, burst->segment);

	/* A dead path says nothing about congestion. */
	if (path->health != BRAID_UP)
		return;
	if (burst->sent_at < window->cut_at)
		return;
	window->recent_lost += bytes;
	if (window->recent_lost <= max(window->recent_acked / 3, 4 * path->mtu) &&
	    !window->foreign) {
		if (!near_peak(path)) {
			window->excuses = min(window->excuses + EXCUSES * packets, MAX_EXCUSES);
			return;
		}
		if (window->excuses >= packets) {
			window->excuses -= packets;
			return;
		}
	}
	window->cut = window->size * 3 / 10;
	window->cut_for = burst->first;
	shrink(path, window->cut);
	window->cut_at = path->conn->now;
	window->recent_lost = 0;
}

/* Packets of @burst were taken for lost, but were only late. */
void braid_window_late(struct braid_path *path, const struct braid_burst *burst)
{
	struct braid_window *window = &path->window;

	if (burst->first == window->cut_for) {
		set_size(path, window->size + window->cut);
		window->cut = 0;
	}
}

void braid_window_sent(struct braid_path *path, u32 bytes)
{
	struct braid_window *window = &path->window;

	if (window->size < path->mtu)
		window->send_at = path->conn->now +
				  div_u64(path->srtt * bytes, window->size);
}

/*
 * A pause lasts until our packets have left every queue, and in company long
 * enough for all to see that. It began @late ago.
 */
static void begin_pause(struct braid_path *path, u64 late)
{
	struct braid_window *window = &path->window;
	u64 target = own_target(path), now = path->conn->now;
	u64 length = max(path->srtt, path->newest_rtt);

	/* Where a round trip outlasts an epoch, each pause would run into the next. */
	if (now < window->pause_end + length)
		return;
	if (window->full_at + length >= now &&
	    (window->doubts || !(window->epoch % TRUSTED_EPOCHS))) {
		window->doubts -= !!window->doubts;
		length += target / 2;
	} else if (window->queue < target / 2 && !window->foreign) {
		window->suspicions = 0;
		length = 0;
	} else {
		length -= min(length, distance(path));
		length += min(target / 2, window->base_rtt);
		if (window->queue > target * 5 / 4)
			length += target / 2;
	}
	if (late < length) {
		window->pause_end = now - late + length;
		window->send_at = max(window->send_at, window->pause_end);
		window->sound_at = now - late + length / 2;
		window->paused_queue = path->srtt - min(path->srtt, distance(path));
	}
}

/* Pauses, and sounds the path in the second half. Returns when to call again. */
u64 braid_window_run(struct braid_path *path)
{
	struct braid_window *window = &path->window;
	u64 now = path->conn->now, wall = now + path->conn->clock_offset;
	u64 late = wall & (EPOCH - 1);

	/* Its share follows the number of sharers. */
	if (path->fixed_window)
		set_size(path, 0);
	if (path->health != BRAID_UP || path->fixed_window ||
	    (!path->in_flight && now >= window->send_at))
		return BRAID_NEVER;
	/* By now the last sounding has had its time. */
	if (window->sounded_rtt != BRAID_NEVER && now > window->pause_end + path->srtt)
		judge_soundings(path);
	if (window->epoch != (u32)(wall >> EPOCH_SHIFT)) {
		window->epoch = wall >> EPOCH_SHIFT;
		begin_pause(path, late);
	}
	if (now >= window->pause_end)
		return now - late + EPOCH;
	if (now >= window->sound_at) {
		braid_transmit_scout(path, path->spray.leader, true);
		window->sound_at = now + path->srtt / (2 * SOUNDINGS - 1) + 1;
	}
	return window->sound_at;
}

/* How large a burst may leave now, with @backlog bytes waiting. */
u32 braid_window_room(struct braid_path *path, u64 backlog)
{
	struct braid_window *window = &path->window;
	u32 room = window->size - min(window->size, path->in_flight);
	u64 time = div_u64(BURST_TIME, path->relays + 1);
	u32 burst = window->size / BURST_SHARE;

	if (!path->fixed_window && path->srtt > time * BURST_SHARE)
		burst = div64_u64(window->size * time, path->srtt);
	/* It takes all the strands to balance routes. */
	if (path->conn->now < path->spray.uneven_until)
		burst = min(burst, window->size / BRAID_STRANDS);
	burst = clamp(burst, 2 * path->mtu, max(path->burst_limit, 2 * path->mtu));

	if (path->conn->now < window->pause_end)
		return 0;
	/* Do not fritter the window away: a burst costs as much as a packet. */
	if (!room || path->conn->now < window->send_at ||
	    (room < burst / 2 && room < backlog && burst > 2 * path->mtu)) {
		window->full_at = path->conn->now;
		path->conn->full_at = window->full_at;
		return 0;
	}
	burst = min(DIV_ROUND_UP(min(room, burst), path->mtu),
		    max(path->burst_limit / path->mtu, 1U));
	return burst * path->mtu;
}
