// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A path's transfers by reference: how fast they go, and when to give one up.
 *
 * Their bytes pass the congestion window by, and only the end that fetches sees
 * them arrive. So that end measures the pace, and states it in every ACK. Rails
 * that share a wire or a bus slow each other, which their paces then show.
 *
 * A rail's own retries may take seconds, so it is this timer that ends a fetch.
 */
#include "flow.h"

/* In bytes per millisecond. Too high a guess would give up on a slow link. */
#define FIRST_PACE	4096

/* A loan should take no longer, since a fetch shows no progress until its end. */
#define PIECE_TIME	BRAID_MS(16)

/* No rail is taken to work on more fetches than this at once. */
#define CONCURRENCY	4

#define MAX_SAMPLE	BRAID_MS(500)
#define MIN_AUDIT	BRAID_MS(10)

/* A fetch is stuck after so many times what it should take, and this much more. */
#define STUCK_FACTOR	8
#define STUCK_SLACK	BRAID_MS(250)

/* The same slack for the loan of a response, which no completion would end. */
#define LOAN_SLACK	BRAID_MS(1000)

/* From the second failure in a row the peer must send bytes, each time for longer. */
#define FIRST_REFUSAL	BRAID_MS(50)
#define MAX_FAILURES	7

/* On the wire, a pace is a number of 11 bits below the count of a shift. */
#define MANTISSA_BITS	11

void braid_pace_init(struct braid_path *path)
{
	INIT_LIST_HEAD(&path->lending.transfers);
	path->lending.pace = FIRST_PACE;
}

u64 braid_pace_time(u32 pace, u64 bytes)
{
	return div_u64(bytes * NSEC_PER_MSEC, pace ?: FIRST_PACE);
}

/* The size of a loan at @pace. */
u32 braid_pace_piece(const struct braid_path *path, u32 pace)
{
	return clamp_t(u64, (u64)pace * (PIECE_TIME / NSEC_PER_MSEC), 2 * path->lending.min_loan,
		       path->lending.max_loan);
}

bool braid_pace_fetches(const struct braid_path *path)
{
	return path->lending.min_loan && path->limit &&
	       path->conn->now >= path->lending.refuse_until;
}

/* What an ACK says of the pace. With 0 the peer lends nothing on this path. */
u16 braid_pace_code(const struct braid_path *path)
{
	unsigned int shift = fls64(path->lending.pace >> MANTISSA_BITS);

	return braid_pace_fetches(path) ? shift << MANTISSA_BITS | path->lending.pace >> shift : 0;
}

void braid_pace_heard(struct braid_path *path, u16 code)
{
	u64 mantissa = code & (BIT_ULL(MANTISSA_BITS) - 1);

	path->lending.peer_pace = min_t(u64, mantissa << (code >> MANTISSA_BITS), U32_MAX);
}

static u64 queue_time(const struct braid_path *path, u32 pace, u64 bytes)
{
	return braid_pace_time(pace, min_t(u64, bytes, CONCURRENCY * braid_pace_piece(path, pace)));
}

/* How long a packet and its ACK may wait behind fetched bytes. */
u64 braid_pace_delay(const struct braid_path *path)
{
	const struct braid_lending *lending = &path->lending;

	if (list_empty(&lending->transfers))
		return 0;
	return queue_time(path, lending->pace, lending->fetching) +
	       queue_time(path, lending->peer_pace, lending->lent);
}

/* @transfer has its source or its sink. */
void braid_transfer_begin(struct braid_transfer *transfer, struct braid_path *path,
			  u64 start, u32 length)
{
	struct braid_lending *lending = &path->lending;
	u64 now = path->conn->now;

	transfer->path = path;
	transfer->start = start;
	transfer->end = start + length;
	transfer->begun_at = now;
	if (list_empty(&lending->transfers))
		lending->audit_at = now + MIN_AUDIT;
	list_add_tail(&transfer->path_link, &lending->transfers);
	if (transfer->source) {
		lending->lent += length;
		lending->lent_at = now;
		transfer->due = now + LOAN_SLACK +
				STUCK_FACTOR * braid_pace_time(lending->peer_pace, lending->lent);
		return;
	}
	if (!lending->fetching)
		lending->progress_at = now;
	lending->fetching += length;
	transfer->due = now + STUCK_SLACK +
			STUCK_FACTOR * braid_pace_time(lending->pace, lending->fetching);
}

/* Fetches end in bunches, so a sample is exact only once none is under way. */
static void note_success(struct braid_path *path, u32 length)
{
	struct braid_lending *lending = &path->lending;
	u64 now = path->conn->now;

	braid_meter_add(&path->rx, length, now);
	lending->failures = 0;
	lending->sample_bytes += length;
	lending->sample_time += now - lending->progress_at;
	lending->progress_at = now;
	if (lending->fetching && lending->recent_time && lending->sample_time < MAX_SAMPLE)
		return;

	lending->recent_bytes += lending->sample_bytes - lending->recent_bytes / 4;
	lending->recent_time += lending->sample_time - lending->recent_time / 4;
	lending->pace = clamp_t(u64, div64_u64(lending->recent_bytes * NSEC_PER_MSEC,
					       lending->recent_time + 1), 1, U32_MAX);
	lending->sample_bytes = 0;
	lending->sample_time = 0;
}

static void note_failure(struct braid_path *path)
{
	struct braid_lending *lending = &path->lending;

	lending->failed_at = path->conn->now;
	if (lending->failures)
		lending->refuse_until = path->conn->now + (FIRST_REFUSAL << lending->failures);
	lending->failures += lending->failures < MAX_FAILURES;
	/* Perhaps it was only slower than we thought. */
	lending->pace = max(lending->pace / 2, min(lending->pace, FIRST_PACE / 8));
	lending->recent_bytes = 0;
	lending->recent_time = 0;
}

void braid_transfer_end(struct braid_transfer *transfer, bool ok)
{
	u32 length = transfer->end - transfer->start;
	struct braid_path *path = transfer->path;

	if (!path)
		return;
	list_del(&transfer->path_link);
	if (transfer->source) {
		path->lending.lent -= length;
		return;
	}
	path->lending.fetching -= length;
	if (ok)
		note_success(path, length);
	else if (!transfer->sink->closed && transfer->begun_at >= path->lending.failed_at)
		note_failure(path);
}

/* The path is down, or with @gone about to be freed. */
void braid_pace_abandon(struct braid_path *path, bool gone)
{
	struct braid_transfer *transfer;

	list_for_each_entry(transfer, &path->lending.transfers, path_link) {
		braid_transfer_cancel(transfer);
		if (gone)
			transfer->path = NULL;
	}
}

/* This host has stood still for @lost. */
void braid_pace_resume(struct braid_path *path, u64 lost)
{
	struct braid_transfer *transfer;

	path->lending.progress_at = min(path->lending.progress_at + lost, path->conn->now);
	list_for_each_entry(transfer, &path->lending.transfers, path_link)
		transfer->due += lost;
}

static bool stuck(const struct braid_transfer *transfer, u64 now)
{
	return now > transfer->due &&
	       (transfer->sink || !braid_source_is_requests(transfer->source));
}

/* Returns when to call again. */
u64 braid_pace_run(struct braid_path *path)
{
	struct braid_lending *lending = &path->lending;
	struct braid_conn *conn = path->conn;
	struct braid_transfer *transfer;
	u64 silence, expected;
	bool dead;

	if (list_empty(&lending->transfers))
		return BRAID_NEVER;
	if (conn->now < lending->audit_at)
		return lending->audit_at;

	silence = lending->fetching ? conn->now - lending->progress_at : 0;
	expected = queue_time(path, lending->pace, lending->fetching);
	/* Another path's ACK shows that it is not the peer that has stalled. */
	dead = path->health != BRAID_UP && conn->newest_acked >= path->waiting_since &&
	       silence > 2 * expected + braid_path_timeout(path);
	list_for_each_entry(transfer, &lending->transfers, path_link)
		if ((dead && transfer->sink) || stuck(transfer, conn->now))
			braid_transfer_cancel(transfer);
	if (path->health == BRAID_UP && !path->in_flight &&
	    silence > expected + braid_path_timeout(path))
		path->probe_at = conn->now;
	lending->audit_at = conn->now + max(expected / 2, MIN_AUDIT);
	return lending->audit_at;
}
