// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One QP between two hosts with several rails: does it add them up, leave one
 * that fails, and return to it? Reports in TAP.
 */
#include "sim.h"

#define QUEUE		(1000 * 1514)
#define WARM_UP		BRAID_MS(2000)
#define MAX_GAP		BRAID_MS(60)

/* Failures are tried at this many moments and depths, and the worst one counts. */
#define TRIALS		64

struct rail {
	u32 rate;
	u32 delay;
};

struct load {
	u32 opcodes;
	u32 length;
	u32 depth;
};

static const struct load writes = { SIM_OP(WRITE), 64 << 10, 128 };
static const struct load reads = { SIM_OP(READ), 64 << 10, 128 };
static const struct load small_writes = { SIM_OP(WRITE), 4096, 128 };
static const struct load few_writes = { SIM_OP(WRITE), 4096, 8 };

static const struct rail equal[] = {
	{ 20, BRAID_US(100) }, { 20, BRAID_US(100) },
	{ 20, BRAID_US(100) }, { 20, BRAID_US(100) },
};

static const struct rail unequal[] = {
	{ 40, BRAID_MS(1) }, { 20, BRAID_MS(3) }, { 5, BRAID_MS(10) },
};

static const struct outage {
	const char *name;
	struct sim_faults out;
	struct sim_faults back;
} outages[] = {
	{ "both ways", { .loss = SIM_ALWAYS }, { .loss = SIM_ALWAYS } },
	{ "the data's way", { .loss = SIM_ALWAYS }, {} },
	{ "the ACKs' way", {}, { .loss = SIM_ALWAYS } },
	{ "above 400 bytes", { .hole = 400 }, { .hole = 400 } },
};

/* As with a shaped NIC, the queue and the delay are on the way out. */
static struct sim_qp *start(u64 seed, const struct rail *rails, u8 count,
			    const struct load *load)
{
	static const struct sim_medium quick = { .rate = 100000, .queue = QUEUE };
	struct sim_workload work = {
		.opcodes = load->opcodes,
		.min_length = load->length,
		.max_length = load->length,
		.depth = load->depth,
		.reads = SIM_MAX_READS,
		.timeout = BRAID_MS(67),
	};
	struct sim_qp *qp;
	u32 i;

	sim_begin(seed);
	sim.verify = false;
	sim_net_build(1, 2 * count, 0, &quick, NULL);
	for (i = 0; i < sim_net.nr_ports; i++) {
		sim_net.ports[i].out.medium.rate = rails[i % count].rate;
		sim_net.ports[i].out.medium.delay = rails[i % count].delay;
	}
	sim_hosts_build(count);
	qp = sim_connect(&sim_hosts[0], &sim_hosts[1], &work);
	sim_post(qp, U32_MAX);
	sim_run(WARM_UP + sim_below(BRAID_MS(200)));
	return qp;
}

/* In Mb/s. */
static double measure(struct sim_qp *qp, u64 duration)
{
	u64 before = qp->bytes;

	sim_run(duration);
	return (double)(qp->bytes - before) * 8000 / (double)duration;
}

static bool finish(void)
{
	if (sim_hosts_end())
		return true;
	printf("# %s\n", sim.failure);
	return false;
}

static double goodput(u64 seed, const struct rail *rails, u8 count,
		      const struct load *load)
{
	double rate = measure(start(seed, rails, count, load), BRAID_MS(20000));

	return finish() ? rate : 0;
}

static bool verdict(bool ok)
{
	fputs(ok ? "ok - " : "not ok - ", stdout);
	return ok;
}

static bool adds_up(u64 seed, const char *name, const struct rail *rails, u8 count,
		    const struct load *load, double least)
{
	double all = goodput(seed, rails, count, load), sum = 0, one;
	bool ok = true;
	u8 i;

	for (i = 0; i < count; i++) {
		one = goodput(seed, &rails[i], 1, load);
		ok &= one > 0.85 * rails[i].rate;
		sum += one;
	}
	ok = verdict(ok && all >= least * sum);
	printf("%s: %.1f Mb/s, %.1f%% of the %.1f that they give one by one\n", name,
	       all, 100 * all / sum, sum);
	return ok;
}

static void set_outage(u8 rail, const struct outage *outage)
{
	sim_port(&sim_hosts[0], rail)->out.faults = outage->out;
	sim_port(&sim_hosts[1], rail)->out.faults = outage->back;
}

static bool fails_over(u64 seed, const struct outage *outage)
{
	struct load load = small_writes;
	struct sim_qp *qp;
	bool ok = true;
	u64 worst = 0;
	double before;
	u32 i;

	for (i = 0; i < TRIALS; i++) {
		load.depth = small_writes.depth >> i / 2 % 8;
		qp = start(seed * TRIALS + i, equal, ARRAY_SIZE(equal), &load);
		before = measure(qp, BRAID_MS(500));
		qp->longest_gap = 0;
		set_outage(i % ARRAY_SIZE(equal), outage);
		ok &= measure(qp, BRAID_MS(3000)) > 0.7 * before;
		worst = max(worst, qp->longest_gap);
		ok &= finish();
	}
	ok = verdict(ok && worst < MAX_GAP);
	printf("a rail drops %s: longest gap %.1f ms\n", outage->name, (double)worst / 1e6);
	return ok;
}

static bool returns(u64 seed, const struct outage *outage)
{
	struct sim_qp *qp = start(seed, equal, ARRAY_SIZE(equal), &small_writes);
	double full = measure(qp, BRAID_MS(1000));
	u32 ms;
	bool ok;

	set_outage(0, outage);
	sim_run(BRAID_MS(60000));
	set_outage(0, &(struct outage) {});
	for (ms = 100; ms <= 5000 && measure(qp, BRAID_MS(100)) < 0.95 * full; ms += 100)
		;
	ok = measure(qp, BRAID_MS(1000)) >= 0.97 * full;
	ok = verdict(finish() && ok && ms <= 1000);
	printf("a rail dropped %s for a minute: in full use within %u ms\n",
	       outage->name, ms);
	return ok;
}

bool sim_rails(u64 seed)
{
	bool ok = true;
	size_t i;

	ok &= adds_up(seed, "WRITE on 4 equal rails", equal, 4, &writes, 0.97);
	ok &= adds_up(seed, "READ on 4 equal rails", equal, 4, &reads, 0.97);
	ok &= adds_up(seed, "8 small WRITEs on 4 equal rails", equal, 4, &few_writes, 0.92);
	ok &= adds_up(seed, "WRITE on unequal rails", unequal, 3, &writes, 0.92);
	ok &= adds_up(seed, "READ on unequal rails", unequal, 3, &reads, 0.92);
	for (i = 0; i < ARRAY_SIZE(outages); i++)
		ok &= fails_over(seed, &outages[i]);
	for (i = 0; i < ARRAY_SIZE(outages); i++)
		ok &= returns(seed, &outages[i]);
	return ok;
}
