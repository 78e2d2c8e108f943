// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Our own requests: taking them in, sending them when the rules allow,
 * completing them in order, and giving up.
 *
 * Lost packets are the delivery layer's business. The timer here only checks
 * that the peer's QP is alive, by poking it for a STATUS.
 */
#include "flow.h"

/* Requests stay in the send queue while this much is waiting to be sent. */
#define MAX_BACKLOG	SZ_1M

/* With this many requests under way, more are collected into batches. */
#define BUSY_REQUESTS	4
#define MIN_WATCH	BRAID_US(10)

/* The peer gets this many pokes within its time, and at least this much time. */
#define POKES		8
#define MIN_PERIOD	BRAID_MS(25)
#define MAX_PERIOD	BRAID_MS(1000)

/* Timers are rounded up by a part of their length, so that many fire at once. */
#define SLACK_SHIFT	3

static struct braid_outgoing *oldest(struct braid_flow *flow)
{
	return list_first_entry_or_null(&flow->requester.requests.messages,
					struct braid_outgoing, link);
}

static u32 outstanding(struct braid_flow *flow)
{
	struct braid_outgoing *request = oldest(flow);

	return request ? flow->requester.requests.end - request->sequence : 0;
}

/* The time between pokes while the delivery layer has work in hand. */
static u64 period(const struct braid_flow *flow)
{
	return max(clamp(flow->requester.patience / POKES, MIN_PERIOD, MAX_PERIOD),
		   flow->conn->timeout);
}

static void set_timer(struct braid_flow *flow, u64 interval)
{
	struct braid_requester *requester = &flow->requester;
	u64 slack = (1ULL << fls64(interval >> SLACK_SHIFT)) - 1;
	struct braid_conn *conn = flow->conn;
	u64 deadline = (conn->now + interval) | slack;

	if (!list_empty(&requester->waiting_link) && requester->deadline <= deadline)
		return;
	requester->interval = interval;
	requester->deadline = deadline;
	conn->waiting_at = min(conn->waiting_at, requester->deadline);
	if (list_empty(&requester->waiting_link))
		list_add_tail(&requester->waiting_link, &conn->waiting);
}

/*
 * Sets the timer for whatever the flow is waiting for now, but never puts it
 * off: traffic that gets nowhere would keep back the poke that it needs.
 */
void braid_requester_rearm(struct braid_flow *flow)
{
	struct braid_requester *requester = &flow->requester;
	struct braid_source *source = &requester->requests;
	u64 soon = flow->conn->timeout << requester->backoff;

	if (!oldest(flow) || flow->state != BRAID_FLOW_RUNNING) {
		list_del_init(&requester->waiting_link);
		return;
	}
	if (requester->not_ready)
		soon = min(soon, max(requester->rnr_delay, flow->conn->timeout));
	/* Nothing is in flight that would bring the missing frame by itself. */
	else if (requester->open &&
		 (source->spans || source->nr_loans || !list_empty(&source->ready_link) ||
		  requester->executed == braid_sequence(source->high)))
		soon = BRAID_NEVER;
	set_timer(flow, oldest(flow)->status ? 0 : min(soon, period(flow)));
}

static void restart_timer(struct braid_flow *flow)
{
	flow->requester.deadline = BRAID_NEVER;
	braid_requester_rearm(flow);
}

/* The peer's QP has shown that it is alive. */
void braid_requester_heard(struct braid_flow *flow)
{
	struct braid_requester *requester = &flow->requester;
	u64 left = requester->deadline - min(requester->deadline, flow->conn->now);

	requester->waited = 0;
	requester->interval = min(requester->interval, left);
	braid_requester_rearm(flow);
}

/* @timeout, for each of 1 + @retries tries, is 0 for none. */
void braid_requester_start(struct braid_flow *flow, u64 timeout, u8 retries,
			   u8 rnr_retries, u8 max_reads)
{
	struct braid_requester *requester = &flow->requester;

	requester->patience = timeout ? timeout * (retries + 1) : BRAID_NEVER;
	requester->rnr_retries = rnr_retries;
	requester->max_reads = max_t(u8, max_reads, 1);
	requester->started = true;
	braid_requester_refill(flow);
}

static void watch(struct braid_flow *flow)
{
	struct braid_conn *conn = flow->conn;

	if (list_empty(&conn->watched))
		conn->watch_at = conn->now + max(braid_spell_wait(conn), MIN_WATCH);
	if (list_empty(&flow->requester.watched_link))
		list_add_tail(&flow->requester.watched_link, &conn->watched);
}

void braid_requester_add(struct braid_flow *flow, struct braid_outgoing *request)
{
	flow->requester.fetched = true;
	braid_spell_add(&flow->requester.spell, flow->conn);
	flow->requester.draining = flow->conn->tier == BRAID_TIER_KERNEL && flow->conn->paths_up &&
				   request->message.length <= BRAID_MAX_SHORTCUT;
	request->answered = false;
	braid_source_add(&flow->requester.requests, request);
}

/*
 * Takes in posted requests. The poster need not kick us while we are sure to
 * come back: after sending what we have, or soon by the clock if the flow is
 * busy. That is what lets small messages share packets.
 */
void braid_requester_refill(struct braid_flow *flow)
{
	struct braid_requester *requester = &flow->requester;
	struct braid_source *source = &requester->requests;
	struct braid_outgoing *request;
	bool idle = !oldest(flow), busy;

	if (!requester->started || flow->state != BRAID_FLOW_RUNNING)
		return;
	if (requester->draining && idle)
		braid_verbs_kick(flow);
	while (!requester->draining && outstanding(flow) < BRAID_FLOW_MESSAGES &&
	       braid_source_backlog(source) < MAX_BACKLOG) {
		/* A kernel user has no way to say that it has posted all, and waits. */
		busy = requester->fetched && ((requester->spell.streams && !flow->reserved) ||
					      outstanding(flow) >= BUSY_REQUESTS);
		request = braid_verbs_next(flow, !busy && !source->current_message);
		if (!request) {
			if (busy && !source->current_message)
				watch(flow);
			break;
		}
		braid_requester_add(flow, request);
	}
	if (!idle || !oldest(flow))
		return;

	/* No earlier life of this QP can have used the present time. */
	if (!requester->instance) {
		requester->instance = flow->conn->now | 1;
		braid_flow_owe(flow, BRAID_OWE_OPEN);
		flow->conn->active_until = flow->conn->now + BRAID_ACTIVE_TIME;
	}
	braid_requester_heard(flow);
}

void braid_requester_watch(struct braid_conn *conn)
{
	struct braid_flow *flow, *next;
	LIST_HEAD(due);

	conn->watch_at = BRAID_NEVER;
	list_splice_init(&conn->watched, &due);
	list_for_each_entry_safe(flow, next, &due, requester.watched_link) {
		list_del_init(&flow->requester.watched_link);
		flow->requester.fetched = false;
		braid_requester_refill(flow);
	}
}

bool braid_requester_may_send(struct braid_flow *flow,
			      const struct braid_outgoing *request)
{
	const struct braid_requester *requester = &flow->requester;
	const struct braid_source *source = &requester->requests;

	if (!requester->open || request->status)
		return false;
	/* The peer needs the start of the request that it was not ready for. */
	if (requester->not_ready && (request->sequence != requester->executed ||
				     (u32)source->next))
		return false;
	if (source->high != braid_position(request->sequence, 0))
		return true;
	if (request->fence && requester->reads)
		return false;
	return !braid_message_is_answered(&request->message) ||
	       requester->reads < requester->max_reads;
}

/* The first frame of @request is on its way. */
void braid_requester_sending(struct braid_flow *flow,
			     struct braid_outgoing *request)
{
	if (braid_message_is_answered(&request->message) && !flow->requester.reads++)
		flow->requester.awaited = request;
}

void braid_requester_unreadable(struct braid_flow *flow,
				struct braid_outgoing *request)
{
	request->status = BRAID_LOCAL_PROTECTION;
	braid_requester_rearm(flow);
}

void braid_requester_accepted(struct braid_flow *flow,
			      const struct braid_control *accept)
{
	struct braid_requester *requester = &flow->requester;

	if (requester->open || !requester->instance ||
	    accept->instance != requester->instance)
		return;
	requester->open = true;
	requester->first = accept->sequence;
	requester->backoff = 0;
	requester->max_reads = clamp_t(u32, accept->value, 1, requester->max_reads);
	requester->waited = 0;
	braid_source_wake(&requester->requests);
	restart_timer(flow);
}

/* Completes what can be, and stops the flow at the first failure. */
void braid_requester_complete(struct braid_flow *flow)
{
	struct braid_requester *requester = &flow->requester;
	struct braid_source *source = &requester->requests;
	struct braid_outgoing *request;
	bool completed = false;

	while (flow->state == BRAID_FLOW_RUNNING && (request = oldest(flow))) {
		if (request->status) {
			braid_flow_stop(flow);
			return;
		}
		if ((s32)(request->sequence - requester->executed) >= 0 ||
		    (braid_message_is_answered(&request->message) &&
		     !request->answered) ||
		    braid_loans_recall(source, braid_position(request->sequence + 1, 0)))
			break;
		braid_verbs_complete(flow, braid_source_take(source));
		completed = true;
	}
	if (completed) {
		requester->backoff = 0;
		braid_requester_refill(flow);
		braid_source_wake(source);
		restart_timer(flow);
	}
}

void braid_requester_flush(struct braid_flow *flow)
{
	struct braid_outgoing *request;
	bool first = true;

	while ((request = braid_source_take(&flow->requester.requests))) {
		if (!first || !request->status)
			request->status = BRAID_FLUSHED;
		first = false;
		braid_verbs_complete(flow, request);
	}
}

static void fail_request(struct braid_flow *flow, u32 sequence,
			 enum braid_status status)
{
	struct braid_outgoing *request;

	list_for_each_entry(request, &flow->requester.requests.messages, link) {
		if (request->sequence == sequence) {
			request->status = request->status ?: status;
			return;
		}
	}
}

static void not_ready(struct braid_flow *flow, u64 delay)
{
	struct braid_requester *requester = &flow->requester;
	u64 now = flow->conn->now;

	if (!requester->not_ready) {
		braid_host_count(flow->conn, BRAID_COUNT_RNR_WAITS, 1);
		requester->not_ready = true;
		requester->rnr_since = now;
		requester->backoff = 0;
	}
	requester->rnr_delay = delay;

	/* We ask sooner than told to, so it is time that counts, not tries. */
	if (requester->rnr_retries == BRAID_RNR_FOREVER ||
	    now - requester->rnr_since < requester->rnr_retries * delay)
		return;

	/* While earlier requests are open there will be pokes, and so more tries. */
	braid_requester_complete(flow);
	if (oldest(flow) && oldest(flow)->sequence == requester->executed)
		fail_request(flow, requester->executed, BRAID_NEVER_READY);
}

void braid_requester_status(struct braid_flow *flow,
			    const struct braid_control *status)
{
	struct braid_requester *requester = &flow->requester;
	u32 executed = status->sequence - requester->first;
	u32 sent = braid_sequence(requester->requests.high);
	bool current_news = status->count == requester->pokes;

	if (!requester->open ||
	    executed - requester->executed > sent - requester->executed)
		return;
	if (executed != requester->executed ||
	    (current_news && status->code == BRAID_OK))
		requester->not_ready = false;
	requester->executed = executed;

	/* An older answer may be wrong by now: a later poke has had its try. */
	if (status->code == BRAID_NOT_READY && current_news)
		not_ready(flow, BRAID_US(status->value));
	else if (status->code > BRAID_NOT_READY && status->code != BRAID_GONE && !flow->lossy)
		fail_request(flow, executed, status->code);

	braid_source_wake(&requester->requests);
	if (status->code <= BRAID_NOT_READY)
		braid_requester_heard(flow);
	braid_requester_complete(flow);
}

enum braid_status braid_requester_begin(struct braid_flow *flow,
					const struct braid_message *response)
{
	struct braid_outgoing *request = flow->requester.awaited;

	if (!request)
		return BRAID_BAD_RESPONSE;
	if (braid_message_is_atomic(&request->message))
		return response->opcode != BRAID_OP_ATOMIC_RESPONSE ?
		       BRAID_BAD_RESPONSE :
		       braid_verbs_place_result(flow, request, response->address);
	return response->opcode == BRAID_OP_READ_RESPONSE &&
	       response->length == request->message.length ?
	       BRAID_OK : BRAID_BAD_RESPONSE;
}

/* The awaited response is whole. */
void braid_requester_end(struct braid_flow *flow)
{
	struct braid_requester *requester = &flow->requester;
	struct braid_outgoing *request = requester->awaited;

	braid_transmit_served(flow->conn);
	request->answered = true;
	if ((s32)(request->sequence - requester->executed) >= 0) {
		requester->executed = request->sequence + 1;
		requester->not_ready = false;
	}
	requester->awaited = NULL;
	if (--requester->reads) {
		do
			request = list_next_entry(request, link);
		while (!braid_message_is_answered(&request->message));
		requester->awaited = request;
	}
	braid_source_wake(&requester->requests);
}

/* The awaited response cannot be placed. */
void braid_requester_fail(struct braid_flow *flow, enum braid_status status)
{
	struct braid_requester *requester = &flow->requester;
	struct braid_outgoing *request = requester->awaited;

	if (!request) {
		braid_flow_stop(flow);
		return;
	}
	request->status = status == BRAID_INVALID_REQUEST ? BRAID_BAD_RESPONSE :
							    status;
	if ((s32)(request->sequence - requester->executed) > 0)
		requester->executed = request->sequence;
	braid_requester_complete(flow);
}

/* Whether the flow has sent nothing yet only because others are sending. */
static bool waits_its_turn(struct braid_flow *flow)
{
	struct braid_source *source = &flow->requester.requests;

	return flow->conn->paths_up && !list_empty(&source->ready_link) &&
	       source->high == braid_position(oldest(flow)->sequence, 0);
}

/* UC's requests succeed whether or not they arrive. The next ones start afresh. */
static void write_off(struct braid_flow *flow)
{
	struct braid_requester *requester = &flow->requester;
	struct braid_source *source = &requester->requests;

	braid_source_halt(source);
	while (oldest(flow) && !oldest(flow)->status)
		braid_verbs_complete(flow, braid_source_take(source));
	if (oldest(flow)) {
		braid_flow_stop(flow);
		return;
	}
	braid_source_init(source, flow);
	list_del_init(&requester->waiting_link);
	requester->open = false;
	requester->instance = 0;
	requester->executed = 0;
	requester->pokes = 0;
	braid_requester_refill(flow);
}

static void expire(struct braid_flow *flow)
{
	struct braid_requester *requester = &flow->requester;
	struct braid_sink *sink = &requester->responses;
	struct braid_conn *conn = flow->conn;
	struct braid_outgoing *request = oldest(flow);

	if (!request->status && waits_its_turn(flow)) {
		requester->waited = 0;
		restart_timer(flow);
		return;
	}
	/* The lateness that we allow the timer is waiting too. That of a stalled host is not. */
	if (conn->now >= conn->paused_until)
		requester->waited += requester->interval +
				     min(conn->now - requester->deadline, conn->slack);
	if (!request->status &&
	    requester->waited >= max(requester->patience, POKES * period(flow))) {
		braid_host_count(conn, BRAID_COUNT_QP_TIMEOUTS, 1);
		if (flow->lossy) {
			write_off(flow);
			return;
		}
		request->status = BRAID_TIMED_OUT;
	}
	if (request->status) {
		braid_flow_stop(flow);
		return;
	}

	requester->pokes++;
	braid_flow_owe(flow, requester->open ? BRAID_OWE_POKE : BRAID_OWE_OPEN);
	if (sink->borrows)
		braid_flow_owe(flow, BRAID_OWE_RESPONSE_RECEIPT);
	conn->active_until = conn->now + BRAID_ACTIVE_TIME;
	if (conn->timeout << requester->backoff < MAX_PERIOD)
		requester->backoff++;
	restart_timer(flow);
}

void braid_requester_expire(struct braid_conn *conn)
{
	struct braid_flow *flow, *next;

	conn->waiting_at = BRAID_NEVER;
	list_for_each_entry_safe(flow, next, &conn->waiting, requester.waiting_link) {
		if (conn->now >= flow->requester.deadline)
			expire(flow);
		else
			conn->waiting_at = min(conn->waiting_at,
					       flow->requester.deadline);
	}
}
