// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bytes that travel by reference, and land late, out of order or not at all.
 */
#include "fixture.h"

static struct sim_qp *connect_lending(u32 opcodes)
{
	struct sim_workload work = fixture_workload(opcodes, 32 << 10);

	sim_hosts[0].lends = true;
	sim_hosts[1].lends = true;
	sim_lending.delay = BRAID_MS(20);
	work.fence = SIM_ALWAYS;
	return fixture_connect(&work);
}

static void the_tail_waits_for_fetches(struct kunit *test)
{
	fixture_transfer(test, connect_lending(SIM_OP(WRITE) | SIM_OP(SEND)), 20);
	KUNIT_EXPECT_GT(test, sim_lending.fetched, 20);
	KUNIT_EXPECT_EQ(test, sim_lending.failed, 0);
}

static void reads_see_fetched_writes(struct kunit *test)
{
	fixture_transfer(test, connect_lending(SIM_OP(WRITE) | SIM_OP(READ)), 20);
	KUNIT_EXPECT_GT(test, sim_lending.fetched, 20);
}

static void failed_fetches_come_again_by_value(struct kunit *test)
{
	sim_lending.failure = SIM_PERCENT(40);
	sim_lending.refusal = SIM_PERCENT(10);
	fixture_impair_all((struct sim_faults) { .loss = SIM_PERCENT(5) });
	fixture_transfer(test, connect_lending(SIM_OP(WRITE) | SIM_OP(READ)), 20);
	KUNIT_EXPECT_GT(test, sim_lending.failed, 0);
}

static void expect_stop_to_wait(struct kunit *test, struct sim_qp *qp)
{
	while (!qp->transfers && sim_step(sim.now + FIXTURE_HANG))
		;
	KUNIT_ASSERT_GT(test, qp->transfers, 0);
	fixture_impair_all((struct sim_faults) { .loss = SIM_ALWAYS });
	sim_stop(qp);
	KUNIT_EXPECT_EQ(test, qp->state, SIM_QP_RUNNING);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_FLUSHED], 0);
	sim_run(sim_lending.delay);
	KUNIT_EXPECT_EQ(test, qp->state, SIM_QP_STOPPED);
}

static void stopping_waits_for_loans(struct kunit *test)
{
	struct sim_qp *qp = connect_lending(SIM_OP(WRITE));

	sim_post(qp, 4);
	expect_stop_to_wait(test, qp);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_FLUSHED], 4);
}

static void stopping_waits_for_fetches(struct kunit *test)
{
	struct sim_qp *qp = connect_lending(SIM_OP(READ));

	sim_post(qp, 4);
	expect_stop_to_wait(test, qp);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_FLUSHED], 4);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(the_tail_waits_for_fetches),
	KUNIT_CASE(reads_see_fetched_writes),
	KUNIT_CASE(failed_fetches_come_again_by_value),
	KUNIT_CASE(stopping_waits_for_loans),
	KUNIT_CASE(stopping_waits_for_fetches),
	{}
};

static struct kunit_suite placement_suite = {
	.name = "braid_placement",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = cases,
};

kunit_test_suite(placement_suite);
