// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The simulator's first fault schedules, here under the kernel's own checkers.
 */
#include <kunit/test.h>

#include "model/schedule.h"

/* The simulator runs the thousands. These are for the kernel's own checkers. */
#define SCHEDULES	6

static void promises_hold_under_faults(struct kunit *test)
{
	struct sim_totals totals = {};
	u64 seed;

	for (seed = 1; seed <= SCHEDULES; seed++)
		if (!sim_schedule_run(seed, &totals))
			KUNIT_FAIL(test, "seed %llu: %s", seed, sim.failure);
	KUNIT_EXPECT_GT(test, totals.statuses[BRAID_OK], 0);
	KUNIT_EXPECT_GT(test, totals.counters[BRAID_COUNT_TX_RESENT_BYTES], 0);
	KUNIT_EXPECT_GT(test, totals.fetched, 0);
}

static void a_seed_replays(struct kunit *test)
{
	struct sim_totals first = {}, second = {};

	KUNIT_EXPECT_TRUE(test, sim_schedule_run(SCHEDULES + 1, &first));
	KUNIT_EXPECT_TRUE(test, sim_schedule_run(SCHEDULES + 1, &second));
	KUNIT_EXPECT_MEMEQ(test, &first, &second, sizeof(first));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(promises_hold_under_faults),
	KUNIT_CASE(a_seed_replays),
	{}
};

static struct kunit_suite schedules_suite = {
	.name = "braid_schedules",
	.test_cases = cases,
};

kunit_test_suite(schedules_suite);
