// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Requests run once and in order, however their packets arrive.
 */
#include "fixture.h"

static const struct sim_faults shuffle = {
	.reorder = SIM_PERCENT(30),
	.jitter = BRAID_MS(1),
};

static void early_frames_wait(struct kunit *test)
{
	struct sim_workload work = fixture_workload(SIM_OP(WRITE) | SIM_OP(SEND), 6000);

	fixture_impair_all(shuffle);
	fixture_transfer(test, fixture_connect(&work), 60);
	KUNIT_EXPECT_GT(test, fixture_count(1, RX_HELD_FRAMES), 0);
	KUNIT_EXPECT_EQ(test, sim_hosts[1].charged, 0);
}

static void atomics_run_once(struct kunit *test)
{
	struct sim_workload work =
		fixture_workload(SIM_OP(FETCH_ADD) | SIM_OP(COMPARE_SWAP), 8);

	fixture_impair_all((struct sim_faults) {
		.loss = SIM_PERCENT(15),
		.duplicate = SIM_PERCENT(40),
	});
	fixture_transfer(test, fixture_connect(&work), 150);
	KUNIT_EXPECT_GT(test, fixture_count(1, RX_DUPLICATE_PACKETS), 0);
	KUNIT_EXPECT_GT(test, fixture_count(1, TX_RESENT_BYTES), 0);
}

static void mixed_verbs_cross_in_both_directions(struct kunit *test)
{
	struct sim_workload work = fixture_workload(SIM_ALL_OPS, 20000);
	struct sim_qp *qp;

	work.min_length = 0;
	work.fence = SIM_PERCENT(30);
	qp = fixture_connect(&work);
	fixture_impair_all(shuffle);
	sim_post(qp->far, 100);
	fixture_transfer(test, qp, 100);
	fixture_expect_done(test, qp->far, 100);
}

static void a_stalled_qp_blocks_no_other(struct kunit *test)
{
	struct sim_workload work = fixture_workload(SIM_OP(SEND), 4000);
	struct sim_qp *stalled = fixture_connect(&work), *other = fixture_connect(&work);

	sim_hosts[1].budget = 0;
	stalled->far->starved_until = sim.now + BRAID_MS(100);
	sim_post(stalled, 16);
	sim_post(other, 40);
	sim_run(BRAID_MS(90));
	KUNIT_EXPECT_EQ(test, other->statuses[BRAID_OK], 40);
	KUNIT_EXPECT_EQ(test, stalled->completed, 0);
	KUNIT_EXPECT_GT(test, fixture_count(1, RX_REFUSED_FRAMES), 0);
	fixture_expect_done(test, stalled, 16);
}

static void rnr_retries_run_out(struct kunit *test)
{
	struct sim_workload work = fixture_workload(SIM_OP(SEND), 100);
	struct sim_qp *qp;

	work.rnr_retries = 3;
	qp = fixture_connect(&work);
	qp->far->starved_until = sim.now + BRAID_MS(100);
	sim_post(qp, 5);
	fixture_expect_done(test, qp, 0);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_NEVER_READY], 1);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_FLUSHED], 4);

	/* The receive comes too late, and must stay unused. */
	sim_run(BRAID_MS(200));
	KUNIT_EXPECT_EQ(test, qp->far->expected, 0);
}

static void a_new_life_ignores_the_old(struct kunit *test)
{
	struct sim_workload work = fixture_workload(SIM_OP(WRITE), 2000);
	struct sim_qp *qp;
	u32 i;

	work.recovers = true;
	qp = fixture_connect(&work);
	fixture_impair_all((struct sim_faults) {
		.duplicate = SIM_PERCENT(30),
		.reorder = SIM_PERCENT(20),
		.jitter = BRAID_MS(200),
	});
	for (i = 0; i < 8; i++) {
		sim_post(qp, 32);
		sim_run(BRAID_MS(30));
		sim_stop(qp);
		sim_stop(qp->far);
	}
	KUNIT_EXPECT_TRUE(test, sim_settle(FIXTURE_HANG));
	fixture_transfer(test, qp, 16);
	KUNIT_EXPECT_GT(test, qp->life, 4);
	KUNIT_EXPECT_GT(test, fixture_count(1, RX_STRAY_FRAMES), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(early_frames_wait),
	KUNIT_CASE(atomics_run_once),
	KUNIT_CASE(mixed_verbs_cross_in_both_directions),
	KUNIT_CASE(a_stalled_qp_blocks_no_other),
	KUNIT_CASE(rnr_retries_run_out),
	KUNIT_CASE(a_new_life_ignores_the_old),
	{}
};

static struct kunit_suite ordering_suite = {
	.name = "braid_ordering",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = cases,
};

kunit_test_suite(ordering_suite);
