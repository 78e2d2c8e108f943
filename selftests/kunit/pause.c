// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A peer that falls silent for longer than a QP's timeout allows.
 */
#include "fixture.h"

#define TIMEOUT		BRAID_MS(32)
#define REQUESTS	8

/* Both ends have requests to send when the second host freezes. */
static struct sim_qp *freeze_peer(struct kunit *test, u32 announced_ms, u32 frozen_ms)
{
	struct sim_workload work = fixture_workload(SIM_ALL_OPS, 1000);
	struct sim_qp *qp;

	work.timeout = TIMEOUT;
	work.impatient = announced_ms < frozen_ms;
	qp = fixture_connect(&work);
	fixture_transfer(test, qp, 1);
	if (announced_ms)
		sim_host_pause(&sim_hosts[1], announced_ms);
	sim_run(BRAID_MS(1));
	sim_hosts[1].frozen_until = sim.now + BRAID_MS(frozen_ms);
	sim_post(qp, REQUESTS);
	sim_post(qp->far, REQUESTS);
	return qp;
}

static void an_announced_pause_is_awaited(struct kunit *test)
{
	struct sim_qp *qp = freeze_peer(test, 3000, 3000);

	sim_run(BRAID_MS(2900));
	KUNIT_EXPECT_EQ(test, qp->completed, 1);
	fixture_expect_done(test, qp, 1 + REQUESTS);
	fixture_expect_done(test, qp->far, REQUESTS);
}

static void mere_silence_is_not(struct kunit *test)
{
	struct sim_qp *qp = freeze_peer(test, 0, 3000);

	sim_run(2 * 8 * TIMEOUT);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_TIMED_OUT], 1);
}

static void a_pause_ends_when_it_said(struct kunit *test)
{
	struct sim_qp *qp = freeze_peer(test, 1000, 3000);

	sim_run(BRAID_MS(1000));
	KUNIT_EXPECT_EQ(test, qp->state, SIM_QP_RUNNING);
	sim_run(2 * 8 * TIMEOUT);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_TIMED_OUT], 1);
}

static void one_rail_is_enough_to_announce_it(struct kunit *test)
{
	struct sim_faults cut = { .loss = SIM_ALWAYS };

	fixture_impair(0, cut, cut);
	fixture_expect_done(test, freeze_peer(test, 3000, 3000), 1 + REQUESTS);
}

/* The host stands still with packets in flight, whose ACKs then wait for it. */
static void a_clock_jump_is_neither_loss_nor_delay(struct kunit *test)
{
	struct sim_workload work = fixture_workload(SIM_ALL_OPS, 1000);
	struct sim_qp *qp = fixture_connect(&work);
	struct braid_path *path;

	fixture_transfer(test, qp, REQUESTS);
	sim_host_pause(&sim_hosts[0], 3000);
	sim_run(BRAID_MS(1));
	sim_post(qp, REQUESTS);
	sim_run(BRAID_US(1));
	sim_hosts[0].frozen_until = sim.now + BRAID_MS(3000);
	sim_run(BRAID_MS(3000) + BRAID_US(1));
	list_for_each_entry(path, &qp->peer->conn.paths, link)
		KUNIT_EXPECT_LT(test, path->srtt, BRAID_MS(10));
	fixture_expect_done(test, qp, 2 * REQUESTS);
	KUNIT_EXPECT_EQ(test, fixture_count(0, TX_LOST_PACKETS), 0);
	KUNIT_EXPECT_EQ(test, fixture_count(0, PATH_STALLS), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(an_announced_pause_is_awaited),
	KUNIT_CASE(mere_silence_is_not),
	KUNIT_CASE(a_pause_ends_when_it_said),
	KUNIT_CASE(one_rail_is_enough_to_announce_it),
	KUNIT_CASE(a_clock_jump_is_neither_loss_nor_delay),
	{}
};

static struct kunit_suite pause_suite = {
	.name = "braid_pause",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = cases,
};

kunit_test_suite(pause_suite);
