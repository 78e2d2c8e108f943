// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A path's health: whether it carries data, and in packets of what size.
 *
 * A path is up only after a padded probe has been acknowledged. When an ACK is
 * overdue it goes stale, which stops its data but costs it nothing else, since
 * the cause is as often a busy host as a broken link. If probes go unanswered
 * for long it is down, and starts afresh when one gets through.
 */
#include "conn.h"

#define FIRST_RTT		BRAID_MS(10)
#define STALE_TIME		BRAID_MS(500)
#define ACTIVE_PROBE_INTERVAL	BRAID_MS(200)
#define IDLE_PROBE_INTERVAL	BRAID_MS(2000)
#define TIER_GRACE		BRAID_MS(20)
#define LOSSLESS_SLACK		BRAID_MS(20)
#define METER_INTERVAL		BRAID_MS(500)

/* Rounds of probes before they slow down, and before they need a reason. */
#define QUICK_ATTEMPTS		4
#define UNASKED_ATTEMPTS	10

/* Routes that a stale path tries in each round of probes. */
#define SCOUTS			8

/* Large packets lost in a row that make a black hole likelier than chance. */
#define MAX_DOUBTS		6

/* What is left of the common MTUs, 1500 and 1280, after IPv6 and UDP. */
static const u16 smaller_sizes[] = { 1452, 1232, BRAID_MIN_PACKET };

static void set_health(struct braid_path *path, enum braid_health health)
{
	bool changed = health != path->health;

	path->conn->paths_up += (health == BRAID_UP) - (path->health == BRAID_UP);
	path->health = health;
	path->attempts = 0;
	path->doubts = 0;
	path->answered = false;
	path->probe_at = health == BRAID_UP ? BRAID_NEVER : path->conn->now;
	if (changed)
		braid_host_health_changed(path);
}

static void go_down(struct braid_path *path)
{
	u8 attempts = path->attempts;

	if (path->health != BRAID_DOWN)
		braid_host_count(path->conn, BRAID_COUNT_PATH_FAILURES, 1);
	set_health(path, BRAID_DOWN);
	path->attempts = attempts;
	path->mtu = 0;
	braid_recovery_abandon(path);
	braid_pace_abandon(path, false);
}

static void go_stale(struct braid_path *path)
{
	struct braid_conn *conn = path->conn;

	braid_host_count(conn, BRAID_COUNT_PATH_STALLS, 1);
	set_health(path, BRAID_STALE);
	path->waiting_since = conn->now;

	/* An ACK from elsewhere shows that the fault is this path's own. */
	conn->witness_at = max(conn->now, path->sent_at + path->srtt + 1);
}

/* The path is unusable until braid_path_set_limit(). */
void braid_path_add(struct braid_conn *conn, struct braid_path *path,
		    u8 local_rail, u8 remote_rail)
{
	memset(path, 0, sizeof(*path));
	path->conn = conn;
	path->local_rail = local_rail;
	path->remote_rail = remote_rail;
	/* The peer may remember an earlier path between the same rails. */
	path->next_number = braid_conn_random(conn);
	path->srtt = FIRST_RTT;
	path->loss_at = BRAID_NEVER;
	INIT_LIST_HEAD(&path->bursts);
	braid_spray_init(path);
	braid_pace_init(path);
	list_add_tail(&path->link, &conn->paths);
}

void braid_path_remove(struct braid_path *path)
{
	set_health(path, BRAID_DOWN);
	braid_recovery_abandon(path);
	braid_pace_abandon(path, true);
	list_del(&path->link);
	if (path->conn->reply_path == path)
		path->conn->reply_path = NULL;
}

/* Something has changed, so probe at once and often. */
void braid_path_retry(struct braid_path *path)
{
	path->attempts = 0;
	path->probe_at = path->conn->now;
}

void braid_path_set_limit(struct braid_path *path, u32 limit, u32 burst_limit)
{
	if (limit < BRAID_MIN_PACKET)
		limit = 0;
	path->burst_limit = burst_limit;
	if (limit == path->limit)
		return;
	path->limit = limit;
	path->mtu = min(path->mtu, limit);
	braid_path_retry(path);
	if (!limit)
		go_down(path);
}

/* A packet of @size from @burst was acknowledged. */
void braid_path_proved(struct braid_path *path, const struct braid_burst *burst,
		       u32 size)
{
	bool was_down = path->health == BRAID_DOWN;

	size = min(size, path->limit);
	if (path->health == BRAID_UP) {
		if (size < path->mtu)
			return;
	} else if (size < BRAID_MIN_PACKET || (size < path->mtu && !burst->probe)) {
		/* Something gets through: find out how much, right away. */
		if (!path->answered && path->attempts > 1 &&
		    path->conn->now - path->proved_at > ACTIVE_PROBE_INTERVAL / 8)
			path->probe_at = path->conn->now;
		path->answered = true;
		return;
	}
	if (path->health != BRAID_UP)
		set_health(path, BRAID_UP);
	path->mtu = size;
	path->doubts = 0;
	path->proved_at = max(path->proved_at, burst->sent_at);
	if (was_down)
		braid_window_init(path);
}

/* @packets of @burst, too large for every path to carry, were lost. */
void braid_path_doubt(struct braid_path *path, const struct braid_burst *burst,
		      u32 packets)
{
	if (path->health != BRAID_UP || burst->probe ||
	    burst->sent_at <= path->proved_at)
		return;
	path->doubts += packets;
	if (path->doubts >= MAX_DOUBTS)
		go_stale(path);
	else
		path->probe_at = path->conn->now;
}

static void probe_sizes(struct braid_path *path, u32 above)
{
	unsigned int i;

	/* Largest first, so that its ACK comes first. */
	braid_transmit_probe(path, path->limit, path->spray.leader);
	for (i = 0; i < ARRAY_SIZE(smaller_sizes); i++)
		if (smaller_sizes[i] < path->limit && smaller_sizes[i] > above)
			braid_transmit_probe(path, smaller_sizes[i],
					     path->spray.leader);
}

static void probe(struct braid_path *path)
{
	unsigned int i, scouts = path->health == BRAID_STALE ? SCOUTS : 1;

	if (path->health == BRAID_UP) {
		if (path->mtu < path->limit)
			probe_sizes(path, path->mtu);
		braid_transmit_probe(path, path->mtu, path->spray.leader);
		return;
	}
	if (path->answered)
		probe_sizes(path, 0);
	else if (!path->attempts || path->health == BRAID_STALE)
		braid_transmit_probe(path, path->mtu ?: path->limit,
				     path->spray.leader);

	/* Small probes cost little, so they can try routes at random. */
	if (path->attempts || path->health == BRAID_STALE)
		for (i = 0; i < scouts; i++)
			braid_transmit_probe(path, 0, braid_spray_any(path));
}

/* When the next probe is due, if nothing asks for one sooner. */
static u64 next_probe(const struct braid_path *path)
{
	const struct braid_conn *conn = path->conn;
	u64 interval = IDLE_PROBE_INTERVAL, backoff;

	if (path->health == BRAID_UP && !path->in_flight &&
	    path->sent_at < conn->witness_at)
		return conn->witness_at;
	if (braid_conn_active(conn))
		interval = ACTIVE_PROBE_INTERVAL;
	if (path->health == BRAID_UP && path->mtu == path->limit) {
		if (conn->now < conn->pause_until && conn->nr_flows)
			return path->probed_at + interval;
		/* Data proves a path. An unused one must be ready to step in for another. */
		return braid_conn_active(conn) && !path->in_flight &&
		       !list_is_singular(&conn->paths) ?
		       path->sent_at + interval : BRAID_NEVER;
	}
	if (path->attempts >= UNASKED_ATTEMPTS)
		return braid_conn_active(conn) || conn->nr_flows ?
		       path->probed_at + interval : BRAID_NEVER;

	backoff = max(braid_path_timeout(path), BRAID_MS(1));
	if (path->attempts > QUICK_ATTEMPTS)
		backoff <<= path->attempts - QUICK_ATTEMPTS;
	return path->probed_at + min(backoff, ACTIVE_PROBE_INTERVAL);
}

static u64 health_deadline(const struct braid_path *path)
{
	if (path->health == BRAID_UP && path->in_flight)
		return path->waiting_since + braid_path_timeout(path) + braid_pace_delay(path) +
		       (path->fixed_window ? LOSSLESS_SLACK : 0);
	if (path->health == BRAID_STALE)
		return path->waiting_since +
		       max(STALE_TIME, 4 * braid_path_timeout(path));
	return BRAID_NEVER;
}

static u64 grace_end(const struct braid_path *path)
{
	return path->health != BRAID_STALE ? 0 :
	       path->waiting_since + max(TIER_GRACE, 2 * braid_path_timeout(path));
}

/* A busy host makes paths stale for a moment, which must not call on a farther tier. */
bool braid_path_holds_tier(const struct braid_path *path)
{
	return path->health == BRAID_UP || path->conn->now < grace_end(path);
}

/* Returns when to call again. */
u64 braid_path_run(struct braid_path *path)
{
	u64 now = path->conn->now, deadline;

	if (!path->limit)
		return BRAID_NEVER;

	deadline = braid_pace_run(path);
	if (now < grace_end(path))
		deadline = min(deadline, grace_end(path));
	if (now >= health_deadline(path)) {
		if (path->health == BRAID_UP)
			go_stale(path);
		else
			go_down(path);
		/* Other paths have probes or data to send now. */
		return now;
	}
	if (now >= min(path->probe_at, next_probe(path))) {
		probe(path);
		/* Keep "only small packets pass" while that is all we know. */
		if (now - path->acked_at > 2 * IDLE_PROBE_INTERVAL ||
		    (braid_conn_active(path->conn) &&
		     now - path->acked_at > STALE_TIME))
			path->answered = false;
		if (path->attempts < U8_MAX)
			path->attempts++;
		path->probe_at = BRAID_NEVER;
		path->probed_at = now;
		path->sent_at = now;
	}
	return min(deadline, min3(health_deadline(path), next_probe(path), path->loss_at));
}

void braid_meter_add(struct braid_meter *meter, u32 bytes, u64 now)
{
	if (now - meter->mark_at >= METER_INTERVAL) {
		meter->rate = braid_meter_rate(meter, now);
		meter->mark_bytes = meter->bytes;
		meter->mark_at = now;
	}
	meter->bytes += bytes;
}

/* In bytes per second. */
u64 braid_meter_rate(const struct braid_meter *meter, u64 now)
{
	u64 elapsed = now - meter->mark_at;

	if (elapsed < METER_INTERVAL)
		return meter->rate;
	if (elapsed > 2 * METER_INTERVAL)
		return 0;
	return div64_u64((meter->bytes - meter->mark_bytes) * USEC_PER_SEC,
			 div_u64(elapsed, NSEC_PER_USEC));
}
