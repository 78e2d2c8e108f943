// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One random fault schedule: a small fabric and some programs, a storm of
 * faults, and then a calm in which everything must work again.
 */
#include "schedule.h"

#define MAX_FAULTS	12
#define MAX_STORM	BRAID_MS(1200)
#define MAX_PAUSE_MS	400

/* For each of 8 tries. The long one outlasts any storm. */
#define SHORT_TIMEOUT	BRAID_MS(4)
#define LONG_TIMEOUT	BRAID_MS(1000)

/* Time for an idle path to be probed, and for a QP to time out. */
#define RECOVERY_TIME	BRAID_MS(2500)
#define HANG_TIME	BRAID_MS(20000)

static bool one_in(u32 n)
{
	return !sim_below(n);
}

static void choose_medium(struct sim_medium *medium)
{
	*medium = (struct sim_medium) { .rate = sim_scale(10, 100000) };
	medium->delay = sim_scale(BRAID_US(1), BRAID_MS(4));
	medium->queue = sim_scale(40 << 10, 1 << 20);
	/* No queue is longer than 100 ms. */
	medium->queue = min(medium->queue, medium->rate * 12500);
	if (one_in(2)) {
		medium->mark_from = medium->queue / 8;
		medium->mark_all = medium->queue / 2;
	}
}

static void build_fabric(void)
{
	static const u16 limits[] = { 512, 1232, 1472, 1472, 4200, 8972 };
	u32 rails = 1 + sim_below(4), hosts = 2 + one_in(4), i;
	struct sim_medium edge, trunk;
	bool lends = one_in(3);
	struct sim_host *host;

	choose_medium(&edge);
	choose_medium(&trunk);
	if (one_in(2))
		sim_net_build(1, hosts * rails, 0, &edge, &trunk);
	else
		sim_net_build(hosts, rails, 1 + sim_below(4), &edge, &trunk);
	for (i = 0; i < sim_net.nr_ports; i++)
		if (one_in(4))
			choose_medium(&sim_net.ports[i].out.medium);

	sim_hosts_build(rails);
	for (host = sim_hosts; host < sim_hosts + hosts; host++) {
		host->limit = limits[sim_below(ARRAY_SIZE(limits))];
		host->burst_limit = one_in(4) ? host->limit : host->burst_limit;
		host->batch = one_in(2) ? sim_scale(1, BRAID_US(500)) : 0;
		host->budget = one_in(6) ? sim_below(2) << 18 : host->budget;
		host->lends = !lends ? 0 : one_in(3) ? sim_below(U16_MAX) : U16_MAX;
		host->near = host == sim_hosts ? one_in(5) : sim_hosts->near;
		host->transient = one_in(5);
		host->standby = one_in(6) ? sim_below(U16_MAX) : 0;
		host->crossed = host == sim_hosts ? one_in(4) : sim_hosts->crossed;
	}
	sim_lending.delay = sim_scale(BRAID_US(1), BRAID_MS(20));
	sim_lending.refusal = one_in(2) ? SIM_PERCENT(10) : 0;
	sim_lending.sticking = one_in(4) ? SIM_PERCENT(2) : 0;
	sim_lending.failure = one_in(2) ? sim_scale(SIM_PERCENT(2), SIM_ALWAYS) : 0;
}

static void start_programs(void)
{
	struct sim_workload work = { .recovers = true };
	u32 a = sim_below(sim_nr_hosts);
	u32 b = (a + 1 + sim_below(sim_nr_hosts - 1)) % sim_nr_hosts;
	struct sim_qp *qp;

	work.opcodes = one_in(2) ? SIM_ALL_OPS : 1 + sim_below(SIM_ALL_OPS);
	work.max_length = one_in(2) ? SIM_MAX_LENGTH : sim_scale(8, SIM_MAX_LENGTH);
	work.min_length = one_in(3) ? work.max_length / 8 : 0;
	work.depth = sim_scale(1, 64);
	work.think = one_in(2) ? sim_scale(1, BRAID_MS(10)) : 0;
	work.fence = one_in(2) ? SIM_PERCENT(20) : 0;
	work.flaw = one_in(5) ? SIM_PERCENT(4) : 0;
	work.starve = one_in(3) ? SIM_PERCENT(10) : 0;
	work.starve_time = sim_scale(BRAID_US(100), BRAID_MS(100));
	work.rnr_retries = one_in(4) ? sim_below(7) : BRAID_RNR_FOREVER;
	work.reads = sim_scale(1, SIM_MAX_READS);
	work.impatient = one_in(4);
	work.timeout = work.impatient ? SHORT_TIMEOUT : sim_below(2) * LONG_TIMEOUT;

	qp = sim_connect(&sim_hosts[a], &sim_hosts[b], &work);
	sim_post(qp, sim_scale(4, 64));
	if (one_in(2))
		sim_post(qp->far, sim_scale(4, 64));
}

static void choose_faults(struct sim_faults *faults)
{
	static const u16 holes[] = { 100, 400, 600, 1300, 1500 };

	*faults = (struct sim_faults) {};
	if (one_in(4)) {
		faults->loss = SIM_ALWAYS;
	} else if (one_in(5)) {
		faults->hole = holes[sim_below(ARRAY_SIZE(holes))];
	} else if (!one_in(5)) {
		faults->loss = one_in(4) ? 0 : sim_scale(SIM_PERCENT(1), SIM_PERCENT(50));
		faults->duplicate = one_in(2) ? 0 : SIM_PERCENT(20);
		faults->reorder = one_in(2) ? 0 : sim_scale(SIM_PERCENT(2), SIM_ALWAYS);
		faults->jitter = sim_scale(BRAID_US(10), BRAID_MS(300));
	}
}

static void strike_link(void)
{
	struct sim_port *port = &sim_net.ports[sim_below(sim_net.nr_ports)];
	struct sim_link *out = &port->out, *in = port->in;
	u32 leaf = sim_below(sim_net.nr_leaves), spine, way = sim_below(3);
	struct sim_faults faults;

	if (sim_net.nr_spines && one_in(2)) {
		spine = sim_below(sim_net.nr_spines);
		out = &sim_net.leaves[leaf].up[spine];
		in = &sim_net.spines[spine].down[leaf];
	}
	choose_faults(&faults);
	if (way != 0)
		out->faults = faults;
	if (way != 1)
		in->faults = faults;
}

static void strike(void)
{
	struct sim_qp *qp = sim_qps[sim_below(sim_nr_qps)];
	struct sim_host *host = qp->peer->host;
	u8 rail = sim_below(host->rails);
	u32 n;

	switch (sim_below(16)) {
	case 0:
		sim_stop(qp);
		break;
	case 1:
		sim_host_plug(host, rail, false);
		if (one_in(2))
			sim_host_plug(host, rail, true);
		break;
	case 2:
		sim_host_set_limit(host, rail, sim_scale(256, 9000));
		break;
	case 3:
		n = sim_scale(1, MAX_PAUSE_MS);
		if (one_in(2))
			sim_host_pause(host, n);
		sim_run(BRAID_US(100));
		host->frozen_until = sim.now + BRAID_MS(n);
		break;
	case 4:
		sim.no_memory = sim_scale(SIM_PERCENT(2), SIM_ALWAYS);
		break;
	case 5:
		for (n = sim_scale(1, 16); n; n--)
			sim_datagram_send(qp->peer, sim_scale(1, BRAID_MAX_DATAGRAM), n % 2);
		break;
	case 6:
		sim_move(qp);
		break;
	default:
		strike_link();
	}
	sim_post(qp, sim_below(16));
}

static void mend_links(struct sim_link *links, u32 count)
{
	while (count--)
		links[count].faults = (struct sim_faults) {};
}

static void mend(void)
{
	struct sim_switch *at = sim_net.leaves;
	struct sim_port *port = sim_net.ports;

	sim.no_memory = 0;
	for (; at < sim_net.spines + sim_net.nr_spines; at++) {
		mend_links(at->down, at->nr_down);
		mend_links(at->up, at->nr_up);
	}
	for (; port < sim_net.ports + sim_net.nr_ports; port++) {
		mend_links(&port->out, 1);
		if (port->host->forgetful)
			sim_host_plug(port->host, port->rail, true);
		sim_host_set_limit(port->host, port->rail, port->host->limit);
	}
}

/* Nothing has an excuse any more, and nothing may stay behind when it is done. */
static void run_calm(void)
{
	struct sim_workload *work;
	u32 i;

	sim_run(RECOVERY_TIME);
	if (!sim_settle(HANG_TIME))
		return;
	for (i = 0; i < sim_nr_qps; i++) {
		work = &sim_qps[i]->work;
		work->impatient = false;
		work->flaw = 0;
		work->starve = 0;
		sim_qps[i]->excused = false;
		sim_post(sim_qps[i], 3);
	}
	if (!sim_settle(HANG_TIME))
		return;
	for (i = 0; i < sim_nr_hosts; i++)
		if (sim_hosts[i].charged)
			sim_fail("host %u holds frames with nothing under way", i);
}

static void add_up(struct sim_totals *totals)
{
	u32 i, j;

	for (i = 0; i < sim_nr_hosts; i++)
		for (j = 0; j < BRAID_CORE_COUNTS; j++)
			totals->counters[j] += sim_hosts[i].counters[j];
	for (i = 0; i < sim_nr_qps; i++)
		for (j = 0; j < SIM_STATUSES; j++)
			totals->statuses[j] += sim_qps[i]->statuses[j];
	totals->fetched += sim_lending.fetched;
	totals->failed_fetches += sim_lending.failed;
}

/* Returns whether every check has held. If not, sim.failure says which failed. */
bool sim_schedule_run(u64 seed, struct sim_totals *totals)
{
	u32 n, gap;

	sim_begin(seed);
	build_fabric();
	for (n = sim_scale(1, 4); n; n--)
		start_programs();

	gap = sim_scale(BRAID_US(200), MAX_STORM / MAX_FAULTS);
	for (n = 1 + sim_below(MAX_FAULTS); n; n--) {
		sim_run(sim_below(gap));
		strike();
	}
	sim_run(sim_scale(gap, MAX_STORM));
	mend();
	if (sim_settle(HANG_TIME))
		run_calm();
	add_up(totals);
	return sim_hosts_end();
}
