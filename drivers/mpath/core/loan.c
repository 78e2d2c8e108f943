// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lends the body of a large message, for the peer to fetch.
 *
 * The peer starts a message only when the one before is whole. So each is split
 * among the paths in proportion to their paces, and all parts end together. A
 * reference may travel on any path, and as often as needed while its loan lasts.
 */
#include "flow.h"

/* Loans that a source may have out for each path that lends. */
#define DEPTH		8

#define MAX_SHARES	8

/* After a refusal by the host, this much goes by value before it is asked again. */
#define PLAIN_STRETCH	(64 << 10)

/* A path that is too slow for a share gets one anyway, for this part of the time. */
#define TRIAL_INTERVAL	BRAID_MS(1000)
#define TRIAL_SHARE	64

static u64 finish_time(const struct braid_path *path)
{
	const struct braid_lending *lending = &path->lending;

	return braid_pace_time(lending->peer_pace, lending->lent + lending->min_loan);
}

static bool on_trial(const struct braid_path *path)
{
	const struct braid_lending *lending = &path->lending;

	return path->conn->now - lending->lent_at >
	       max(TRIAL_INTERVAL, TRIAL_SHARE * finish_time(path));
}

/* An adapter may be faster than the two copies through a host's shared memory. */
static bool outruns(const struct braid_path *path)
{
	const struct braid_conn *conn = path->conn;

	return path->health == BRAID_UP && path->tier == BRAID_TIER_NETWORK &&
	       conn->tier == BRAID_TIER_HOST &&
	       (path->lending.peer_pace > conn->near_pace || on_trial(path));
}

static bool lends(const struct braid_path *path)
{
	return path->lending.min_loan && path->lending.peer_pace &&
	       (braid_path_carries(path) || outruns(path));
}

/* Notes what the connection's paths can do at present. */
void braid_loans_survey(struct braid_conn *conn)
{
	struct braid_path *path;

	conn->near_pace = 0;
	list_for_each_entry(path, &conn->paths, link)
		if (path->tier == BRAID_TIER_HOST && path->health == BRAID_UP)
			conn->near_pace += div64_u64((u64)path->window.size * NSEC_PER_MSEC,
						     path->srtt + 1);
	conn->lenders = 0;
	conn->min_loan = U32_MAX;
	list_for_each_entry(path, &conn->paths, link) {
		if (lends(path)) {
			conn->lenders++;
			conn->min_loan = min(conn->min_loan, path->lending.min_loan);
		}
	}
}

/* The first loan that the peer could still fetch, from @position on. */
struct braid_transfer *braid_loan_from(struct braid_source *source, u64 position)
{
	struct braid_transfer *loan;

	list_for_each_entry(loan, &source->loans, link)
		if (!loan->cancelled && !braid_before(loan->start, position))
			return loan;
	return NULL;
}

/* Fills @paths with those that lend, the first to be free first. */
static unsigned int rank(struct braid_conn *conn, struct braid_path **paths)
{
	unsigned int count = 0, i;
	struct braid_path *path;

	list_for_each_entry(path, &conn->paths, link) {
		if (!lends(path))
			continue;
		for (i = count; i && finish_time(path) < finish_time(paths[i - 1]); i--)
			if (i < MAX_SHARES)
				paths[i] = paths[i - 1];
		if (i < MAX_SHARES)
			paths[i] = path;
		count += count < MAX_SHARES;
	}
	return count;
}

/* Lends @length bytes from @position, and moves that on. False if not all. */
static bool lend(struct braid_source *source, struct braid_path *path, u64 *position,
		 u32 length)
{
	struct braid_transfer *loan;
	u32 part;

	for (; length; length -= part, *position += part) {
		part = min(length, path->lending.max_loan);
		loan = source->nr_loans == BRAID_MAX_LOANS ? NULL :
		       braid_verbs_lend(source->flow, path, source->current_message,
					(u32)*position, &part);
		if (!loan)
			return false;
		loan->source = source;
		braid_transfer_begin(loan, path, *position, part);
		list_add_tail(&loan->link, &source->loans);
		source->nr_loans++;
	}
	return true;
}

/* Lends some of the @rest bytes that come next: a piece for each path. */
static void lend_round(struct braid_source *source, u32 rest)
{
	struct braid_path *paths[MAX_SHARES], *path;
	unsigned int count = rank(source->flow->conn, paths), i, sharers = 0;
	u64 position = source->next, paces = 0, pieces = 0;
	u32 pace, share;

	for (i = 0; i < count; i++) {
		path = paths[i];
		pace = path->lending.peer_pace;
		if (div64_u64((u64)rest * pace, paces + pace) >= path->lending.min_loan) {
			paths[sharers++] = path;
			paces += pace;
			pieces += braid_pace_piece(path, pace);
		} else if (rest >= 2 * path->lending.min_loan && on_trial(path)) {
			lend(source, path, &position, path->lending.min_loan);
			return;
		}
	}
	if (!sharers)
		return;

	/* Equal rounds leave no remainder that is too small to lend. */
	rest /= (u32)div64_u64(rest + pieces - 1, pieces);
	for (i = 0; i < sharers; i++) {
		pace = paths[i]->lending.peer_pace;
		share = div64_u64((u64)rest * pace, paces);
		if (!lend(source, paths[i], &position, share))
			return;
		rest -= share;
		paces -= pace;
	}
}

/* What is sent again goes by value, unless its loan still stands. */
static u32 lendable(struct braid_source *source)
{
	u32 rest = braid_message_payload(&source->current_message->message) - (u32)source->next;
	struct braid_flow *flow = source->flow;

	if (rest < BRAID_TAIL || rest - BRAID_TAIL < flow->conn->min_loan || flow->lossy ||
	    braid_before(source->next, source->high) ||
	    braid_before(source->next, source->plain_until))
		return 0;
	if (source->nr_loans &&
	    braid_before(source->next,
			 list_last_entry(&source->loans, struct braid_transfer, link)->end))
		return 0;
	return rest - BRAID_TAIL;
}

/**
 * braid_loans_prepare() - lend a source's next bytes, if they are worth it
 * @source: one that may send
 *
 * Return: false if it has to wait for a loan to be ready, or to come back.
 */
bool braid_loans_prepare(struct braid_source *source)
{
	struct braid_conn *conn = source->flow->conn;
	struct braid_transfer *loan;
	u32 rest = lendable(source);

	if (rest && source->nr_loans > (DEPTH - 1) * min(conn->lenders, MAX_SHARES)) {
		if (list_empty(&source->spill_link))
			list_add_tail(&source->spill_link, &conn->spills);
		return conn->spilling == source;
	}
	list_del_init(&source->spill_link);
	if (rest)
		lend_round(source, rest);
	loan = braid_loan_from(source, source->next);
	if (loan && loan->start == source->next)
		return loan->ready;
	if (rest)
		source->plain_until = source->next + min_t(u32, rest, PLAIN_STRETCH);
	return true;
}

/* How long the peer will take to fetch what @source has lent. */
u64 braid_loans_time(struct braid_source *source)
{
	struct braid_transfer *loan;
	u64 bytes = 0, paces = 0;
	struct braid_path *path;

	list_for_each_entry(loan, &source->loans, link)
		bytes += loan->end - loan->start;
	list_for_each_entry(path, &source->flow->conn->paths, link)
		if (lends(path))
			paces += path->lending.peer_pace;
	return paces ? braid_pace_time(min_t(u64, paces, U32_MAX), bytes) : BRAID_NEVER;
}

/* The peer may be told of @loan now. */
void braid_loan_ready(struct braid_transfer *loan)
{
	loan->ready = true;
	braid_source_wake(loan->source);
}

static void recall(struct braid_transfer *loan)
{
	loan->recalled = true;
	braid_transfer_cancel(loan);
}

/* Calls in the loans before @position. Returns whether any is still out. */
bool braid_loans_recall(struct braid_source *source, u64 position)
{
	struct braid_transfer *loan;
	bool out = false;

	list_for_each_entry(loan, &source->loans, link) {
		if (braid_before(position, loan->end))
			break;
		if (!loan->cancelled)
			braid_meter_add(&loan->path->tx, loan->end - loan->start,
					loan->path->conn->now);
		recall(loan);
		out = true;
	}
	return out;
}

void braid_loans_recall_all(struct braid_source *source)
{
	struct braid_transfer *loan;

	list_for_each_entry(loan, &source->loans, link)
		recall(loan);
}

/* Whether the peer may have yet to fetch something. */
bool braid_loans_stand(struct braid_source *source)
{
	struct braid_transfer *loan;

	list_for_each_entry(loan, &source->loans, link)
		if (!loan->recalled)
			return true;
	return false;
}
