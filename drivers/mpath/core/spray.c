// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Spreads a path's bursts over its virtual paths, which the network maps to
 * routes that we cannot see.
 *
 * The window is divided among a few strands, each on one virtual path. A burst
 * takes the strand with the least in flight, which is the one that an ACK has
 * just freed: that is MP-RDMA's ACK clocking, counted in bytes. A strand changes
 * its virtual path only for cause, since with so few bursts in a window chance
 * would soon leave them all on one route.
 *
 * The causes are loss, and being overtaken. Unlike a round-trip time, the order
 * of arrival is not disturbed by busy hosts or by a queue that all routes share.
 * A scout is a small packet on a random virtual path; if it overtakes data, it
 * draws strands after it like any other.
 */
#include "conn.h"

/*
 * Scouts leave at most this often. The interval doubles, up to three times, while
 * they arrive. A route that swallows them may be back at any moment.
 */
#define SCOUT_PACKETS	4
#define SCOUTS_A_ROUND	3
#define BOREDOM_STEP	4
#define MAX_BOREDOM	(4 * BOREDOM_STEP - 1)
#define LOSS_INTEREST	6

/* Round trips for which routes count as uneven after a strand was overtaken. */
#define UNEVEN_ROUNDS	64

/* Of so many ACKs after a scout, one in ACK_VARIETY takes a random route. */
#define STREAM_ACKS	64
#define ACK_VARIETY	4

u8 braid_spray_any(struct braid_path *path)
{
	return braid_conn_random(path->conn) % BRAID_VPATHS;
}

void braid_spray_init(struct braid_path *path)
{
	struct braid_spray *spray = &path->spray;
	unsigned int i;

	spray->leader = braid_spray_any(path);
	spray->clean = spray->leader;
	spray->acks = spray->leader;
	spray->echoed = spray->leader;
	for (i = 0; i < BRAID_STRANDS; i++)
		spray->vpaths[i] = (spray->leader + i) % BRAID_VPATHS;
}

/* Ties go to the first, so that a trickle keeps to routes that it has tried. */
u8 braid_spray_strand(const struct braid_path *path)
{
	const u32 *flight = path->spray.flight;
	unsigned int i, best = 0;

	for (i = 1; i < BRAID_STRANDS && flight[best]; i++)
		if (flight[i] < flight[best])
			best = i;
	return best;
}

u8 braid_spray_data(struct braid_path *path, u8 strand)
{
	return braid_uses(BRAID_ACK_CLOCKING) ? path->spray.vpaths[strand] :
						braid_spray_any(path);
}

/* Whether a scout should follow the burst that has just left. */
bool braid_spray_explores(struct braid_path *path)
{
	struct braid_spray *spray = &path->spray;
	unsigned int shift = spray->boredom / BOREDOM_STEP;
	u64 now = path->conn->now;

	if (!braid_uses(BRAID_EXPLORING) || path->fixed_window ||
	    path->in_flight < 2 * path->mtu ||
	    (u32)path->tx_packets - spray->scout_packets < SCOUT_PACKETS << shift ||
	    now - spray->scout_at < path->srtt / SCOUTS_A_ROUND << shift)
		return false;
	spray->scout_packets = path->tx_packets;
	spray->scout_at = now;
	return true;
}

/* A scout or a whole burst has vanished. */
void braid_spray_swallowed(struct braid_path *path)
{
	path->spray.boredom -= min_t(u8, path->spray.boredom, LOSS_INTEREST);
}

/* True with a probability of the square of @part in @whole. */
static bool chance(struct braid_path *path, u64 part, u64 whole)
{
	u32 random = braid_conn_random(path->conn);

	return part << 16 > whole * max(random >> 16, random & U16_MAX);
}

/* One strand moves in a round trip, or all would rush to the same route. */
static void prune(struct braid_path *path, const struct braid_burst *burst, u64 lag)
{
	struct braid_spray *spray = &path->spray;

	spray->uneven_until = path->conn->now + UNEVEN_ROUNDS * path->srtt;
	if (!braid_uses(BRAID_PRUNING) || path->conn->now - spray->moved_at < path->srtt ||
	    spray->vpaths[burst->strand] != burst->vpath ||
	    !chance(path, 2 * lag, path->srtt))
		return;
	spray->vpaths[burst->strand] = spray->leader;
	spray->moved_at = path->conn->now;
}

/* The first ACK for @burst has come, and @path->newest_acked is yet to know. */
void braid_spray_arrived(struct braid_path *path, const struct braid_burst *burst)
{
	u64 lag = path->newest_acked - min(path->newest_acked, burst->sent_at);
	struct braid_spray *spray = &path->spray;

	if (burst->probe && spray->boredom < MAX_BOREDOM)
		spray->boredom++;
	if (!lag)
		spray->leader = burst->vpath;
	else if (!burst->probe && burst->vpath != spray->leader)
		prune(path, burst, lag);
}

/* Strands leave a route that loses packets, and so gather on those that do not. */
void braid_spray_lost(struct braid_path *path, const struct braid_burst *burst)
{
	struct braid_spray *spray = &path->spray;
	bool whole = !burst->arrived;
	u8 instead = whole ? spray->leader : spray->clean;
	unsigned int i;

	if (whole && burst->packets > 1)
		braid_spray_swallowed(path);
	if (instead == burst->vpath)
		instead = spray->vpaths[braid_conn_random(path->conn) % BRAID_STRANDS];
	if (instead == burst->vpath)
		instead = braid_spray_any(path);
	for (i = 0; i < BRAID_STRANDS; i++)
		if (spray->vpaths[i] == burst->vpath &&
		    (i == burst->strand || (whole && !spray->flight[i])))
			spray->vpaths[i] = instead;
}

/*
 * Bare ACKs are never acknowledged, so they go by the peer's echoes. They keep
 * to one route while that is echoed, since wandering would find the bad ones.
 * A stream's stand in for each other, so some can try random routes, one of
 * which is then ready to take over.
 */
u8 braid_spray_ack(struct braid_path *path)
{
	struct braid_spray *spray = &path->spray;

	if (spray->stream_acks && !(--spray->stream_acks % ACK_VARIETY))
		return braid_spray_any(path);
	return braid_conn_random(path->conn) >> 31 ? spray->acks : spray->echoed;
}

void braid_spray_echoed(struct braid_path *path, u8 vpath)
{
	struct braid_spray *spray = &path->spray;
	u64 now = path->conn->now;

	vpath %= BRAID_VPATHS;
	if (spray->echoed == spray->acks)
		spray->challenged_at = now;
	else if (vpath != spray->acks && now - spray->challenged_at > 2 * path->srtt)
		spray->acks = vpath;
	spray->echoed = vpath;
}

/* Only a stream is accompanied by scouts. */
void braid_spray_scouted(struct braid_path *path)
{
	path->spray.stream_acks = STREAM_ACKS + 1;
}
