// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * MP-RDMA's experiments, each in the paper's setting or in that of the lab's
 * benchmark of the same name. Goodput is in percent of what the bottleneck
 * carries when it loses nothing and every packet is full.
 */
#include <math.h>

#include "experiments.h"

#define FRAME		(SIM_PACKET + SIM_OVERHEAD)
#define SPINES		4
#define MAX_FLOWS	160
#define PAIRS		5
#define SHARDS		4
#define INCAST		8
#define SMALL		4096
#define STREAM_DEPTH	64
#define LARGE		(64 << 10)

/* The mean time from one of a host's stalls to the next, in stalls. */
#define STALL_SPACING	25

const struct sim_setting sim_lab = {
	.name = "The lab's network: 10 or 20 Mb/s, no ECN, hosts that take 0.3 to 10 ms",
	.link = { .rate = 20, .queue = 200 * FRAME, .bucket = 3 * FRAME },
	.narrow = 10,
	.service = BRAID_US(300),
	.jitter = BRAID_US(1700),
	.stall = BRAID_MS(10),
	.depth = 32,
	.transfer = 3,
	.second = BRAID_MS(1000),
	.emulated = true,
};

const struct sim_setting sim_testbed = {
	.name = "MP-RDMA's testbed: 40 Gb/s, 12 us round trip, ECN from 20 KB, no PFC",
	.link = { 40000, 1200, SZ_1M, .mark_from = 20000, .mark_all = 20000 },
	.narrow = 10000,
	.service = 250,
	.jitter = 500,
	.depth = 128,
	.transfer = 10,
	.second = BRAID_MS(5),
};

const struct sim_setting sim_cluster = {
	.name = "MP-RDMA's cluster: 40 and 100 Gb/s, 16 us round trip, ECN from 60 KB",
	.link = { 40000, 1750, SZ_1M, .mark_from = 60000, .mark_all = 60000 },
	.service = 250,
	.jitter = 500,
	.depth = 128,
	.second = BRAID_MS(1),
};

struct staller {
	struct sim_event event;
	struct sim_host *host;
};

static const struct sim_setting *setting;

/* Senders come first among the hosts, and receivers from here on. */
static struct sim_host *receivers;

static struct flow {
	const u64 *bytes;
	double rate;
} flows[MAX_FLOWS];
static u32 nr_flows;

static void stall(struct sim_event *event)
{
	struct sim_host *host = container_of(event, struct staller, event)->host;

	if (sim.closing)
		return;
	host->frozen_until = sim.now + setting->stall - sim_below(setting->stall / 2);
	sim_at(event, host->frozen_until + sim_below(2 * STALL_SPACING * setting->stall));
}

static void build(const struct sim_trial *trial, u32 leaves, u32 hosts_each,
		  u32 trunk_rate)
{
	struct sim_medium edge = trial->setting->link, trunk = edge;
	struct staller *staller;
	struct sim_host *host;

	setting = trial->setting;
	nr_flows = 0;
	sim.verify = false;
	trunk.rate = trunk_rate ?: trunk.rate;
	if (setting->emulated) {
		edge = (struct sim_medium) { .rate = 1000, .queue = 1000 * FRAME };
		trunk = edge;
	}
	sim_net_build(leaves, hosts_each, SPINES, &edge, &trunk);
	sim_hosts_build(1);
	receivers = sim_hosts + sim_nr_hosts / 2;
	for (host = sim_hosts; host < sim_hosts + sim_nr_hosts; host++) {
		/* A host's own queue is long, and marks nothing. */
		sim_port(host, 0)->out.medium.queue = 1000 * FRAME;
		sim_port(host, 0)->out.medium.mark_all = 0;
		host->batch = setting->service;
		host->jitter = setting->jitter;
		if (!setting->stall)
			continue;
		staller = sim_keep(sizeof(*staller));
		*staller = (struct staller) { .event.fire = stall, .host = host };
		sim_at(&staller->event, sim.now + sim_below(STALL_SPACING * setting->stall));
	}
}

static void limit(struct sim_link *link, u32 rate)
{
	link->medium = setting->link;
	link->medium.rate = rate;
}

static void limit_host(struct sim_host *host, u32 rate)
{
	if (setting->emulated)
		limit(&sim_port(host, 0)->out, rate);
	else
		sim_port(host, 0)->out.medium.rate = rate;
	limit(sim_port(host, 0)->in, rate);
}

static void limit_spines(u32 rate)
{
	u32 i;

	for (i = 0; i < 2 * SPINES; i++)
		limit(&sim_net.spines[i / 2].down[i % 2], rate);
}

static void lose(u32 spine, double percent)
{
	u32 loss = percent * SIM_ALWAYS / 100;

	sim_net.spines[spine].down[0].faults.loss = loss;
	sim_net.spines[spine].down[1].faults.loss = loss;
}

static void route_over(u32 spines)
{
	sim_net.leaves[0].nr_up = spines;
	sim_net.leaves[1].nr_up = spines;
}

static void wait(double seconds)
{
	sim_run(seconds * setting->second);
}

/* In percent. A message starts a frame of its own, with a header. */
static double share(double goodput, double rate, u32 length)
{
	struct braid_message write = { .opcode = BRAID_OP_WRITE };

	return 100 * goodput / rate * FRAME / SIM_PAYLOAD *
	       (length + braid_wire_data_size(&write, 0)) / length;
}

static struct sim_qp *connect(struct sim_host *from, struct sim_host *to,
			      u32 length, u32 depth)
{
	struct sim_workload work = {
		.opcodes = SIM_OP(WRITE),
		.min_length = length,
		.max_length = length,
		.depth = depth,
		.timeout = BRAID_MS(67),
	};

	return sim_connect(from, to, &work);
}

static struct sim_qp *start(enum sim_protocol protocol, struct sim_host *from,
			    struct sim_host *to, u32 length)
{
	struct sim_qp *qp;

	if (protocol != SIM_BRAID) {
		flows[nr_flows++].bytes = sim_rival_start(protocol, from, to);
		return NULL;
	}
	qp = connect(from, to, length, length == SMALL ? STREAM_DEPTH : setting->depth);
	sim_post(qp, U32_MAX);
	flows[nr_flows++].bytes = &qp->bytes;
	return qp;
}

/* Sets each flow's rate, and returns their sum, in Mb/s. */
static double watch(double seconds)
{
	double total = 0;
	u32 i;

	for (i = 0; i < nr_flows; i++)
		flows[i].rate = *flows[i].bytes;
	wait(seconds);
	for (i = 0; i < nr_flows; i++) {
		flows[i].rate = (*flows[i].bytes - flows[i].rate) * 8000 /
				(seconds * setting->second);
		total += flows[i].rate;
	}
	return total;
}

/* Returns the time from a new QP's first post to its last completion. */
static u64 transfer(u32 count, u32 length, u32 depth)
{
	struct sim_qp *qp = connect(sim_hosts, receivers, length, depth);
	u64 began = sim.now, took;

	sim_post(qp, count);
	while (qp->completed < count && sim_step(began + BRAID_MS(60000)))
		;
	if (qp->completed < count)
		sim_fail("WRITEs hang");
	took = sim.now - began;
	wait(1);
	return took;
}

/* As ib_write_bw for @seconds' worth at @rate: start and end both count. */
static double writes(enum sim_protocol protocol, double rate, double seconds)
{
	u32 count = rate * seconds * setting->second / 8000 / LARGE;

	if (protocol == SIM_BRAID)
		return share(8000.0 * count * LARGE / transfer(count, LARGE, setting->depth),
			     rate, LARGE);
	start(protocol, sim_hosts, receivers, LARGE);
	wait(1);
	return share(watch(3), rate, LARGE);
}

static void lossy(struct sim_trial *trial, u32 spines)
{
	u32 rate = trial->setting->link.rate;

	build(trial, 2, 1, 0);
	limit_host(sim_hosts, rate);
	limit_spines(rate);
	writes(SIM_BRAID, rate, 1);
	while (spines--)
		lose(spines, trial->level);
	trial->figures[0] = writes(trial->protocol, rate, setting->transfer);
}

/* Three spines lose @level percent each way. Gives the goodput. */
void sim_lossy_spines(struct sim_trial *trial)
{
	lossy(trial, SPINES - 1);
}

/* The same with all of them. */
void sim_lossy_fabric(struct sim_trial *trial)
{
	lossy(trial, SPINES);
}

/* One WRITE at a time. Gives how much longer it takes at @level percent loss. */
void sim_lone_messages(struct sim_trial *trial)
{
	u64 clean;
	u32 i;

	build(trial, 2, 1, 0);
	transfer(100, SMALL, 1);
	clean = transfer(2000, SMALL, 1);
	for (i = 0; i < SPINES; i++)
		lose(i, trial->level);
	trial->figures[0] = 100.0 * transfer(2000, SMALL, 1) / clean - 100;
}

/* Each spine is a bottleneck. Gives the goodput in spines. */
void sim_spines(struct sim_trial *trial)
{
	build(trial, 2, 1, 0);
	limit_spines(setting->narrow);
	trial->figures[0] = writes(trial->protocol, SPINES * setting->narrow, 3) *
			    SPINES / 100;
}

static void start_pairs(enum sim_protocol protocol, u32 length)
{
	u32 i;

	for (i = 0; i < PAIRS; i++) {
		start(protocol, &sim_hosts[i], &receivers[i], length);
		wait(0.1);
	}
	wait(2);
}

/*
 * One spine falls to 1/40 of its rate, under one QP in the lab and five pairs
 * in the paper. Gives the percentage short of the optimum.
 */
void sim_slow_spine(struct sim_trial *trial)
{
	u32 rate = trial->setting->emulated ? trial->setting->narrow :
					      trial->setting->link.rate;
	double best = rate * (SPINES - 1 + 1.0 / 40);

	build(trial, 2, PAIRS, 0);
	limit_spines(rate);
	if (setting->emulated) {
		route_over(1);
		writes(SIM_BRAID, rate, 1);
		route_over(SPINES);
	} else {
		start_pairs(trial->protocol, LARGE);
	}
	sim_net.spines[0].down[0].medium.slowdown = 40;
	sim_net.spines[0].down[1].medium.slowdown = 40;
	if (!setting->emulated)
		wait(1);
	trial->figures[0] = 100 - (setting->emulated ? writes(trial->protocol, best, 3) :
						       share(watch(5), best, LARGE));
}

/*
 * Three spines are cut one by one, and restored. Gives the least use of the
 * rest after a cut, the longest gap between completions in ms, and in ms the
 * end of the first quarter "second" in which a restored spine is 90% used.
 */
void sim_cut_spines(struct sim_trial *trial)
{
	double *figures = trial->figures, time;
	struct sim_qp *qp;
	u32 i;

	build(trial, 2, 1, 0);
	limit_spines(setting->narrow);
	qp = start(SIM_BRAID, sim_hosts, receivers, SMALL);
	wait(1);
	qp->longest_gap = 0;
	figures[0] = 100;
	for (i = 1; i < SPINES; i++) {
		lose(i, 100);
		figures[0] = min(figures[0],
				 share(watch(2), (SPINES - i) * setting->narrow, SMALL));
	}
	figures[1] = max(qp->longest_gap, sim.now - qp->completed_at) / 1e6;
	for (i = 1; i < SPINES; i++) {
		lose(i, 0);
		time = 0.25;
		while (share(watch(0.25), setting->narrow, SMALL) < 100 * i + 90 &&
		       time < INFINITY)
			time += time < 4 ? 0.25 : INFINITY;
		figures[2] = max(figures[2], time * setting->second / 1e6);
		wait(1);
	}
}

static double slowest(void)
{
	double least = flows[0].rate;
	u32 i;

	for (i = 1; i < nr_flows; i++)
		least = min(least, flows[i].rate);
	return least;
}

/* Five pairs send messages of @level bytes. Gives the use of the spines. */
void sim_permutation(struct sim_trial *trial)
{
	u32 rate = trial->setting->emulated ? trial->setting->narrow :
					      trial->setting->link.rate;
	u32 i;

	build(trial, 2, PAIRS, 0);
	limit_spines(rate);
	for (i = 0; i < sim_nr_hosts; i++)
		limit_host(&sim_hosts[i], rate);
	start_pairs(trial->protocol, trial->level);
	trial->figures[0] = share(watch(3), (double)SPINES * rate, trial->level);
}

/*
 * The hosts of 16 leaves send to those of 16 others, which fills every link on
 * the way. Gives the mean goodput, and the slowest pair's in Gb/s.
 */
void sim_large_permutation(struct sim_trial *trial)
{
	u32 order[MAX_FLOWS] = {}, i, j;

	build(trial, 32, 10, 100000);
	for (i = 0; i < MAX_FLOWS; i++) {
		j = sim_below(i + 1);
		order[i] = order[j];
		order[j] = i;
	}
	for (i = 0; i < MAX_FLOWS; i++)
		start(trial->protocol, &sim_hosts[i], &receivers[order[i]], LARGE);
	wait(1.5);
	trial->figures[0] = share(watch(2), MAX_FLOWS * setting->link.rate, LARGE);
	trial->figures[1] = slowest() / 1000;
}

static struct sim_link *build_funnel(const struct sim_trial *trial)
{
	build(trial, 2, INCAST, 0);
	limit_host(receivers, setting->link.rate);
	return sim_port(receivers, 0)->in;
}

/*
 * Eight senders meet in a queue of @level packets. Gives Jain's index, the
 * goodput and the drops, all in percent.
 */
void sim_incast(struct sim_trial *trial)
{
	struct sim_link *link = build_funnel(trial);
	double total, squares = 0;
	u32 i;

	for (i = 0; i < INCAST; i++) {
		start(SIM_BRAID, &sim_hosts[i], receivers, SMALL);
		wait(0.5);
	}
	link->medium.queue = trial->level * FRAME;
	wait(2);
	link->packets = 0;
	link->overflows = 0;
	total = watch(5);
	for (i = 0; i < INCAST; i++)
		squares += flows[i].rate * flows[i].rate;
	trial->figures[0] = 100 * total * total / (INCAST * squares);
	trial->figures[1] = share(total, link->medium.rate, SMALL);
	trial->figures[2] = 100.0 * link->overflows / (link->packets + link->overflows);
}

/* CUBIC joins a QP in a queue of @level packets. Gives the QP's goodput and its. */
static void beside(struct sim_trial *trial, enum sim_protocol other, u32 shards)
{
	struct sim_link *link = build_funnel(trial);
	double ours = 0;
	u32 i;

	link->medium.queue = trial->level * FRAME;
	for (i = 0; i < shards; i++) {
		start(SIM_BRAID, &sim_hosts[i], receivers, SMALL);
		sim_peer(&sim_hosts[i], receivers)->conn.sharers = shards;
	}
	sim_run(BRAID_MS(1000) + sim_below(BRAID_MS(4000)));
	start(other, &sim_hosts[shards], receivers, other == SIM_BRAID ? SMALL : LARGE);
	wait(2);
	watch(5);
	for (i = 0; i < shards; i++)
		ours += flows[i].rate;
	trial->figures[0] = share(ours, link->medium.rate, SMALL);
	trial->figures[1] = share(flows[shards].rate, link->medium.rate,
				  other == SIM_BRAID ? SMALL : LARGE);
}

void sim_beside_tcp(struct sim_trial *trial)
{
	beside(trial, SIM_CUBIC, 1);
}

/* A model host has one connection to another, so each shard is a host of its own. */
void sim_shards_beside_tcp(struct sim_trial *trial)
{
	beside(trial, SIM_CUBIC, SHARDS);
}

void sim_shards_beside_one(struct sim_trial *trial)
{
	beside(trial, SIM_BRAID, SHARDS);
}
