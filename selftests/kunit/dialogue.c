// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Two programs that answer each other at once.
 */
#include "fixture.h"

/* Returns as soon as the far end has the message. */
static void say(struct sim_qp *qp)
{
	u64 until = sim.now + FIXTURE_HANG;
	u32 expected = qp->far->expected;

	sim_post(qp, 1);
	while (qp->far->expected == expected && sim_step(until))
		;
}

static void converse(struct sim_qp *qp, u32 turns)
{
	while (turns--) {
		say(qp);
		say(qp->far);
	}
}

static struct sim_qp *talk(struct kunit *test, u32 turns)
{
	struct sim_workload work = fixture_workload(SIM_OP(SEND), 8);
	struct sim_qp *qp = fixture_connect(&work);

	fixture_transfer(test, qp, 1);
	fixture_transfer(test, qp->far, 1);
	converse(qp, turns);
	return qp;
}

static void the_end_of_a_handshake_completes_at_once(struct kunit *test)
{
	struct sim_qp *qp = talk(test, 16);

	sim_run(qp->peer->conn.quickest_rtt * 3 / 4);
	KUNIT_EXPECT_EQ(test, qp->far->completed, 17);
}

static void in_a_long_one_acks_ride_on_replies(struct kunit *test)
{
	struct sim_qp *qp = talk(test, 1000);

	KUNIT_EXPECT_LT(test, fixture_count(0, TX_PACKETS), 1200);
	fixture_expect_done(test, qp->far, 1001);
}

static void a_slow_reply_now_and_then_does_not_end_it(struct kunit *test)
{
	struct sim_qp *qp = talk(test, 0);
	unsigned int spell;

	for (spell = 0; spell < 50; spell++) {
		converse(qp, 20);
		sim_run(BRAID_US(600));
	}
	KUNIT_EXPECT_LT(test, fixture_count(0, TX_PACKETS), 1300);
}

static void after_one_that_ended_soon_the_next_is_not_waited_for(struct kunit *test)
{
	struct sim_qp *qp = talk(test, 40);

	sim_run(BRAID_MS(20));
	converse(qp, 40);
	sim_run(qp->peer->conn.quickest_rtt * 3 / 4);
	KUNIT_EXPECT_EQ(test, qp->far->completed, 81);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(the_end_of_a_handshake_completes_at_once),
	KUNIT_CASE(in_a_long_one_acks_ride_on_replies),
	KUNIT_CASE(a_slow_reply_now_and_then_does_not_end_it),
	KUNIT_CASE(after_one_that_ended_soon_the_next_is_not_waited_for),
	{}
};

static struct kunit_suite dialogue_suite = {
	.name = "braid_dialogue",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = cases,
};

kunit_test_suite(dialogue_suite);
