// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "conn.h"
#include "flow.h"

/* Stands in for a path's timeout while no path is up. */
#define BLIND_TIMEOUT	BRAID_MS(5)

/*
 * A timer that fires in vain every round trip costs as much as the packets do. So once
 * nothing has been lost or held back for a while, those that watch for loss may be some
 * rounds late.
 */
#define CLEAN_TIME	BRAID_MS(1000)
#define SLACK_ROUNDS	8
#define MAX_SLACK	BRAID_MS(4)

void braid_conn_init(struct braid_conn *conn, const u8 *local_id,
		     const u8 *remote_id, __be64 remote_token, u64 seed)
{
	memset(conn, 0, sizeof(*conn));
	conn->header.version = BRAID_WIRE_VERSION;
	conn->header.hop_limit = BRAID_HOP_LIMIT;
	conn->header.token = remote_token;
	memcpy(conn->header.src, local_id, BRAID_ID_SIZE);
	memcpy(conn->header.dst, remote_id, BRAID_ID_SIZE);
	conn->random = seed;
	conn->sharers = 1;
	conn->timeout = BLIND_TIMEOUT;
	conn->min_loan = U32_MAX;
	conn->waiting_at = BRAID_NEVER;
	conn->watch_at = BRAID_NEVER;
	conn->deadline = BRAID_NEVER;
	INIT_LIST_HEAD(&conn->paths);
	INIT_LIST_HEAD(&conn->flows);
	INIT_LIST_HEAD(&conn->ready);
	INIT_LIST_HEAD(&conn->spills);
	INIT_LIST_HEAD(&conn->owing);
	INIT_LIST_HEAD(&conn->waiting);
	INIT_LIST_HEAD(&conn->watched);
	INIT_LIST_HEAD(&conn->resumable);
	INIT_LIST_HEAD(&conn->resends);
	INIT_LIST_HEAD(&conn->datagrams);
}

/* Its flows and paths must be gone. */
void braid_conn_destroy(struct braid_conn *conn)
{
	while (!list_empty(&conn->resends))
		braid_recovery_resent(list_first_entry(&conn->resends,
						       struct braid_burst,
						       resend_link));
	braid_datagram_purge(conn);
}

/* A linear congruential generator: this spreads load and guards no secret. */
u32 braid_conn_random(struct braid_conn *conn)
{
	conn->random = conn->random * 6364136223846793005ULL + 1;
	return conn->random >> 32;
}

struct braid_path *braid_conn_find_path(struct braid_conn *conn, u8 local_rail,
					u8 remote_rail)
{
	struct braid_path *path;

	list_for_each_entry(path, &conn->paths, link)
		if (path->local_rail == local_rail &&
		    path->remote_rail == remote_rail)
			return path;
	return NULL;
}

static void probe_all(struct braid_conn *conn)
{
	struct braid_path *path;

	list_for_each_entry(path, &conn->paths, link)
		path->probe_at = conn->now;
}

/* Tries each path, and goes on watching them as under traffic. */
void braid_conn_ping(struct braid_conn *conn)
{
	conn->active_until = conn->now + BRAID_ACTIVE_TIME;
	probe_all(conn);
}

/* Asks the peer to let its QPs wait up to @ms at a time. Probes repeat it @until then. */
void braid_conn_announce_pause(struct braid_conn *conn, u32 ms, u64 until)
{
	conn->pause_ms = ms;
	conn->pause_until = until;
	probe_all(conn);
}

/* The time that has passed is no path's fault. QPs count their timer's ticks anyway. */
void braid_conn_resume(struct braid_conn *conn)
{
	u64 lost = conn->now - conn->deadline;
	struct braid_path *path;

	conn->deadline = conn->now;
	conn->resumed_at = conn->now;
	list_for_each_entry(path, &conn->paths, link) {
		path->waiting_since = min(path->waiting_since + lost, conn->now);
		braid_pace_resume(path, lost);
	}
}

/* By when it must be run. In a dialogue there is nothing to do until the program replies. */
u64 braid_conn_respite(const struct braid_conn *conn)
{
	if (conn->now >= conn->reply_by || conn->datagram_bytes || !list_empty(&conn->ready) ||
	    !list_empty(&conn->resends) || !list_empty(&conn->resumable))
		return conn->now;
	return min(braid_conn_lax(conn, conn->reply_by), conn->watch_at);
}

/**
 * braid_conn_run() - act on the time, and send a bounded amount
 * @conn: the connection
 *
 * Return: when to call again. That is now if there is more to do.
 */
u64 braid_conn_run(struct braid_conn *conn)
{
	u64 deadline, timeout = 0, rtt = BRAID_NEVER;
	struct braid_path *path;

	/* First what frees room in the windows or makes data ready. */
	conn->tier = BRAID_TIER_STANDBY;
	list_for_each_entry(path, &conn->paths, link) {
		braid_recovery_run(path);
		if (braid_path_holds_tier(path))
			conn->tier = min(conn->tier, path->tier);
	}
	list_for_each_entry(path, &conn->paths, link) {
		if (braid_path_carries(path)) {
			timeout = max(timeout, braid_path_timeout(path));
			rtt = min(rtt, path->srtt);
		}
	}
	if (timeout) {
		conn->timeout = timeout;
		conn->quickest_rtt = rtt;
	}
	conn->slack = conn->now - max(conn->lost_at, conn->full_at) < CLEAN_TIME ? 0 :
		      min(SLACK_ROUNDS * conn->quickest_rtt, MAX_SLACK);
	braid_loans_survey(conn);
	braid_flows_run(conn);

	deadline = braid_transmit(conn);

	/* Then the timers, which depend on what has just been sent. */
	list_for_each_entry(path, &conn->paths, link) {
		timeout = braid_conn_lax(conn, braid_path_run(path));
		deadline = min(deadline, timeout);
		timeout = braid_window_run(path);
		deadline = min(deadline, timeout);
	}
	timeout = braid_datagram_expire(conn);
	if (!list_empty(&conn->resumable))
		timeout = conn->now;
	deadline = min(min(deadline, timeout), conn->watch_at);
	deadline = min(deadline, braid_conn_lax(conn, conn->waiting_at));
	conn->deadline = max(deadline, conn->now);
	return conn->deadline;
}
