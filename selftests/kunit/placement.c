// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bytes that travel by reference, and land late, out of order or not at all.
 */
#include "fixture.h"

static struct sim_qp *connect_lending(u32 opcodes)
{
	struct sim_workload work = fixture_workload(opcodes, 32 << 10);

	sim_hosts[0].lends = U16_MAX;
	sim_hosts[1].lends = U16_MAX;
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

static void a_stuck_fetch_is_given_up(struct kunit *test)
{
	sim_lending.sticking = SIM_PERCENT(10);
	fixture_transfer(test, connect_lending(SIM_OP(WRITE)), 10);
	KUNIT_EXPECT_GT(test, sim_lending.failed, 0);
}

static void a_lost_reference_comes_again_as_one(struct kunit *test)
{
	struct sim_qp *qp = connect_lending(SIM_OP(WRITE));

	sim_lending.delay = BRAID_US(100);
	fixture_transfer(test, qp, 2);
	fixture_impair_all((struct sim_faults) { .loss = SIM_PERCENT(10) });
	fixture_transfer(test, qp, 40);
	KUNIT_EXPECT_GT(test, fixture_count(0, TX_RESENT_BYTES), 0);
	KUNIT_EXPECT_LT(test, fixture_count(0, TX_RESENT_BYTES), 16 << 10);
}

static void rails_lend_what_they_deliver(struct kunit *test)
{
	struct sim_qp *qp = connect_lending(SIM_OP(WRITE));
	u64 *bytes = sim_lending.bytes;

	sim_lending.delay = BRAID_US(10);
	sim_lending.paces[0] = 3000;
	sim_lending.paces[1] = 1000;
	fixture_transfer(test, qp, 100);
	KUNIT_EXPECT_GT(test, bytes[0], bytes[1] * 5 / 2);
	KUNIT_EXPECT_LT(test, bytes[0], bytes[1] * 7 / 2);
}

static void a_standby_waits_until_no_other_rail_works(struct kunit *test)
{
	struct sim_workload work = fixture_workload(SIM_OP(WRITE), 32 << 10);
	const struct sim_faults cut = { .loss = SIM_ALWAYS };
	struct braid_path *standby;
	struct sim_qp *qp;
	u64 before;

	sim_hosts[0].standby = BIT(1);
	qp = fixture_connect(&work);
	standby = braid_conn_find_path(&qp->peer->conn, 1, 1);
	fixture_transfer(test, qp, 20);
	KUNIT_EXPECT_LT(test, standby->tx.bytes, 16 << 10);
	fixture_impair(0, cut, cut);
	fixture_transfer(test, qp, 20);
	KUNIT_EXPECT_GT(test, standby->tx.bytes, 20 * (32 << 10));

	fixture_impair_all((struct sim_faults) {});
	sim_run(BRAID_MS(3000));
	before = standby->tx.bytes;
	fixture_transfer(test, qp, 20);
	KUNIT_EXPECT_LT(test, standby->tx.bytes - before, 16 << 10);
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
	KUNIT_CASE(a_stuck_fetch_is_given_up),
	KUNIT_CASE(a_lost_reference_comes_again_as_one),
	KUNIT_CASE(rails_lend_what_they_deliver),
	KUNIT_CASE(a_standby_waits_until_no_other_rail_works),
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
