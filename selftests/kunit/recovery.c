// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Lost packets, failed rails, and giving up.
 */
#include "fixture.h"

static const struct sim_faults cut = { .loss = SIM_ALWAYS }, sound;

/* Returns a QP that is in the middle of @count WRITEs. */
static struct sim_qp *start_writing(u64 timeout, u32 count)
{
	struct sim_workload work = fixture_workload(SIM_OP(WRITE), 4096);
	struct sim_qp *qp;

	work.timeout = timeout;
	qp = fixture_connect(&work);
	sim_post(qp, count);
	while (qp->completed < count / 4 && sim_step(sim.now + FIXTURE_HANG))
		;
	return qp;
}

static struct braid_path *first_path(struct sim_qp *qp)
{
	return braid_conn_find_path(&qp->peer->conn, 0, 0);
}

static void only_what_is_lost_goes_again(struct kunit *test)
{
	struct sim_qp *qp = start_writing(0, 200);

	fixture_impair_all((struct sim_faults) { .loss = SIM_PERCENT(5) });
	fixture_expect_done(test, qp, 200);
	KUNIT_EXPECT_GT(test, fixture_count(0, TX_RESENT_BYTES), 0);
	KUNIT_EXPECT_LT(test, fixture_count(0, TX_RESENT_BYTES), qp->bytes / 8);
}

static void fail_over(struct kunit *test, struct sim_faults out,
		      struct sim_faults back)
{
	struct sim_qp *qp = start_writing(BRAID_MS(4), 200);

	fixture_impair(0, out, back);
	fixture_expect_done(test, qp, 200);
	KUNIT_EXPECT_LT(test, qp->longest_gap, BRAID_MS(10));
	sim_run(BRAID_MS(1000));
	KUNIT_EXPECT_EQ(test, first_path(qp)->health, BRAID_DOWN);

	fixture_impair(0, sound, sound);
	sim_run(BRAID_MS(500));
	KUNIT_EXPECT_EQ(test, first_path(qp)->health, BRAID_UP);
}

static void a_rail_drops_data(struct kunit *test)
{
	fail_over(test, cut, sound);
}

static void a_rail_drops_acks(struct kunit *test)
{
	fail_over(test, sound, cut);
}

static void a_rail_passes_only_tiny_packets(struct kunit *test)
{
	fail_over(test, (struct sim_faults) { .hole = 400 }, sound);
}

static void packets_shrink_to_fit_a_hole(struct kunit *test)
{
	struct sim_qp *qp = start_writing(BRAID_MS(4), 100);

	fixture_impair_all((struct sim_faults) { .hole = 1300 });
	fixture_expect_done(test, qp, 100);
	KUNIT_EXPECT_EQ(test, first_path(qp)->mtu, 1232);
}

static void a_rail_is_unplugged(struct kunit *test)
{
	struct sim_qp *qp = start_writing(BRAID_MS(4), 100);

	KUNIT_EXPECT_GT(test, first_path(qp)->in_flight, 0);
	sim_host_plug(&sim_hosts[0], 0, false);
	fixture_expect_done(test, qp, 100);
}

static void memory_runs_short(struct kunit *test)
{
	struct sim_qp *qp = start_writing(0, 100);

	sim.no_memory = SIM_PERCENT(40);
	fixture_expect_done(test, qp, 100);
	KUNIT_EXPECT_GT(test, fixture_count(0, NO_MEMORY), 0);
}

static void a_silent_peer_times_out(struct kunit *test)
{
	struct sim_qp *qp = start_writing(BRAID_MS(64), 40);

	qp->work.impatient = true;
	fixture_impair_all(cut);
	sim_run(BRAID_MS(8 * 64));
	KUNIT_EXPECT_EQ(test, qp->state, SIM_QP_RUNNING);
	sim_run(BRAID_MS(8 * 64));
	KUNIT_EXPECT_EQ(test, qp->state, SIM_QP_STOPPED);
	KUNIT_EXPECT_EQ(test, qp->statuses[BRAID_TIMED_OUT], 1);
	KUNIT_EXPECT_GT(test, qp->statuses[BRAID_FLUSHED], 0);
}

static void the_last_status_outlives_its_qp(struct kunit *test)
{
	struct sim_qp *qp = start_writing(BRAID_MS(64), 4);

	fixture_expect_done(test, qp, 4);
	fixture_impair(0, sound, cut);
	fixture_impair(1, sound, cut);
	sim_post(qp, 1);
	sim_run(BRAID_MS(5));
	sim_stop(qp->far);
	sim_run(BRAID_MS(5));
	KUNIT_EXPECT_EQ(test, qp->completed, 4);
	fixture_impair_all(sound);
	fixture_expect_done(test, qp, 5);
}

static void datagrams_are_reassembled(struct kunit *test)
{
	struct sim_peer *peer = sim_peer(&sim_hosts[0], &sim_hosts[1]);

	sim_datagram_send(peer, 1, false);
	sim_datagram_send(peer, 1500, false);
	sim_datagram_send(peer, BRAID_MAX_DATAGRAM, true);
	sim_run(BRAID_MS(10));
	KUNIT_EXPECT_EQ(test, peer->far->delivered, 0x7);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(only_what_is_lost_goes_again),
	KUNIT_CASE(a_rail_drops_data),
	KUNIT_CASE(a_rail_drops_acks),
	KUNIT_CASE(a_rail_passes_only_tiny_packets),
	KUNIT_CASE(packets_shrink_to_fit_a_hole),
	KUNIT_CASE(a_rail_is_unplugged),
	KUNIT_CASE(memory_runs_short),
	KUNIT_CASE(a_silent_peer_times_out),
	KUNIT_CASE(the_last_status_outlives_its_qp),
	KUNIT_CASE(datagrams_are_reassembled),
	{}
};

static struct kunit_suite recovery_suite = {
	.name = "braid_recovery",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = cases,
};

kunit_test_suite(recovery_suite);
