// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>

#include "fixture.h"

int fixture_init(struct kunit *test)
{
	static const struct sim_medium medium = {
		.rate = 1000,
		.delay = BRAID_US(100),
		.queue = 1 << 20,
	};

	sim_begin(1);
	sim_net_build(1, 2 * FIXTURE_RAILS, 0, &medium, NULL);
	sim_hosts_build(FIXTURE_RAILS);
	return 0;
}

void fixture_exit(struct kunit *test)
{
	if (!sim_hosts_end())
		KUNIT_FAIL(test, "%s", sim.failure);
}

/* Requests of exactly @length, which never time out. */
struct sim_workload fixture_workload(u32 opcodes, u32 length)
{
	return (struct sim_workload) {
		.opcodes = opcodes,
		.min_length = length,
		.max_length = length,
		.depth = 16,
		.rnr_retries = BRAID_RNR_FOREVER,
		.reads = 4,
	};
}

/* Returns the end at the first host. */
struct sim_qp *fixture_connect(const struct sim_workload *work)
{
	return sim_connect(&sim_hosts[0], &sim_hosts[1], work);
}

/* @out is the way from the first host. */
void fixture_impair(u8 rail, struct sim_faults out, struct sim_faults back)
{
	sim_port(&sim_hosts[0], rail)->out.faults = out;
	sim_port(&sim_hosts[1], rail)->out.faults = back;
}

void fixture_impair_all(struct sim_faults faults)
{
	u8 rail;

	for (rail = 0; rail < FIXTURE_RAILS; rail++)
		fixture_impair(rail, faults, faults);
}

/* Once all is quiet, @count requests have succeeded in all. */
void fixture_expect_done(struct kunit *test, struct sim_qp *qp, u32 count)
{
	KUNIT_EXPECT_TRUE(test, sim_settle(FIXTURE_HANG));
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_OK], count);
}

void fixture_transfer(struct kunit *test, struct sim_qp *qp, u32 count)
{
	u32 before = qp->statuses[BRAID_OK];

	sim_post(qp, count);
	fixture_expect_done(test, qp, before + count);
}

MODULE_DESCRIPTION("KUnit suites for Braid's protocol core");
MODULE_LICENSE("Dual BSD/GPL");
