// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Spreads a path's bursts over its virtual paths, which the network maps to
 * routes that we cannot see.
 *
 * As in MP-RDMA, there is no state for each virtual path. A burst that arrives
 * whole earns a token, and the next burst goes where the newest token says. A
 * route that drops or marks packets thus loses its share. So does one that is
 * slower than the mean, the more surely the later it is, which bounds
 * reordering; one that is faster may earn a second token, and never more.
 */
#include "conn.h"

/* Round trips from one try of a random route to the next. */
#define EXPLORE_ROUNDS	2

u8 braid_spray_any(struct braid_path *path)
{
	return braid_conn_random(path->conn) % BRAID_VPATHS;
}

static void remember(struct braid_recent *recent, u8 vpath)
{
	recent->next = (recent->next + 1) % BRAID_SPRAY_RECENT;
	recent->vpaths[recent->next] = vpath;
}

static u8 recall(struct braid_path *path, const struct braid_recent *recent)
{
	return recent->vpaths[braid_conn_random(path->conn) % BRAID_SPRAY_RECENT];
}

void braid_spray_init(struct braid_path *path)
{
	unsigned int i;

	for (i = 0; i < BRAID_SPRAY_RECENT; i++) {
		remember(&path->spray.data, braid_spray_any(path));
		remember(&path->spray.acks, braid_spray_any(path));
	}
}

/* Whether the next packet should try a random route. */
bool braid_spray_explores(struct braid_path *path)
{
	u64 now = path->conn->now;

	/* A lone message has no later packet to reveal its loss. */
	if (!braid_uses(BRAID_EXPLORING) || now < path->spray.explore_at ||
	    path->in_flight < path->window.size / 2)
		return false;
	path->spray.explore_at = now + EXPLORE_ROUNDS * path->srtt;
	return true;
}

/* The route that delivered last. */
u8 braid_spray_known(struct braid_path *path)
{
	return path->spray.data.vpaths[path->spray.data.next];
}

u8 braid_spray_data(struct braid_path *path)
{
	struct braid_spray *spray = &path->spray;

	if (!braid_uses(BRAID_ACK_CLOCKING))
		return braid_spray_any(path);
	if (!spray->nr_tokens)
		return recall(path, &spray->data);
	spray->nr_tokens--;
	return spray->tokens[--spray->top % BRAID_SPRAY_TOKENS];
}

/* Bare ACKs are never acknowledged, so they go by the peer's echoes. */
u8 braid_spray_ack(struct braid_path *path)
{
	if (path->in_flight && !(braid_conn_random(path->conn) % 2))
		return braid_spray_known(path);
	return recall(path, &path->spray.acks);
}

void braid_spray_echoed(struct braid_path *path, u8 vpath)
{
	remember(&path->spray.acks, vpath % BRAID_VPATHS);
}

static void earn(struct braid_spray *spray, u8 vpath)
{
	spray->tokens[spray->top++ % BRAID_SPRAY_TOKENS] = vpath;
	if (spray->nr_tokens < BRAID_SPRAY_TOKENS)
		spray->nr_tokens++;
}

/* True with a probability of @part in @whole. */
static bool chance(struct braid_path *path, u64 part, u64 whole)
{
	return part << 16 > whole * (braid_conn_random(path->conn) >> 16);
}

void braid_spray_delivered(struct braid_path *path,
			   const struct braid_burst *burst)
{
	u64 rtt = path->conn->now - burst->sent_at;
	struct braid_spray *spray = &path->spray;

	if (burst->probe) {
		remember(&spray->data, burst->vpath);
		return;
	}
	if (burst->spoiled && chance(path, 1, 2))
		return;
	if (braid_uses(BRAID_PRUNING)) {
		if (rtt > path->srtt && chance(path, rtt - path->srtt, path->srtt))
			return;
		if (rtt < path->srtt && chance(path, path->srtt - rtt, path->srtt))
			earn(spray, burst->vpath);
	}
	earn(spray, burst->vpath);
	remember(&spray->data, burst->vpath);
}

/* Nothing of a burst arrived: its route may be dead. */
void braid_spray_lost(struct braid_path *path, u8 vpath)
{
	struct braid_recent *recent = &path->spray.data;
	u8 instead = braid_spray_known(path);
	unsigned int i;

	if (instead == vpath)
		instead = recall(path, recent);
	if (instead == vpath)
		instead = braid_spray_any(path);
	for (i = 0; i < BRAID_SPRAY_RECENT; i++)
		if (recent->vpaths[i] == vpath)
			recent->vpaths[i] = instead;
}
