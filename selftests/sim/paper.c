// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the experiments, and prints rows as selftests/bench/lib.sh does.
 */
#include <math.h>

#include "experiments.h"

#define SEEDS		10
#define ABLATION_SEEDS	2

/* How five single-path flows fall on four spines is mostly luck. */
#define ECMP_SEEDS	20

/* Each run of the cluster takes seconds. */
#define CLUSTER_SEEDS	2

/* @figure is compared with @target by @test, if there is one. */
struct row {
	const char *text;
	u8 figure;
	const char *unit;
	const char *test;
	double target;
};

/*
 * Without a @setting it runs in the testbed's and the lab's. With @rival, a last
 * row gives go-back-N's first figure.
 */
struct experiment {
	const char *name;
	const struct sim_setting *setting;
	void (*run)(struct sim_trial *trial);
	double level;
	bool rival;
	struct row rows[4];
};

#define LOSSY_SPINES(level)						\
	{ "lossy-spines", NULL, sim_lossy_spines, level, true,		\
	  { { "3 of 4 spines lose " #level "% (MP-RDMA: 95%)", 0, "%", ">=", 97 } } }

#define LOSSY_FABRIC(level, target)					\
	{ "lossy-fabric", NULL, sim_lossy_fabric, level, true,		\
	  { { "Every spine loses " #level "% each way", 0, "%", ">=", target } } }

#define INCAST(level)							\
	{ "incast", NULL, sim_incast, level, false, {			\
	  { "Incast, queue of " #level ": Jain's index (MP-RDMA: 99.6%)", 0, "%", ">=", 99 }, \
	  { "Incast, queue of " #level ": goodput in all", 1, "%", ">=", 95 },	\
	  { "Incast, queue of " #level ": dropped", 2, "%", "<", 2 } } }

#define TCP(level)							\
	{ "tcp", &sim_lab, sim_beside_tcp, level, false, {			\
	  { "Beside CUBIC, queue of " #level ": Braid", 0, "%", ">=", 25 },	\
	  { "Beside CUBIC, queue of " #level ": Braid", 0, "%", "<=", 75 },	\
	  { "Beside CUBIC, queue of " #level ": TCP", 1, "%", ">=", 25 },	\
	  { "Beside CUBIC, queue of " #level ": TCP", 1, "%", "<=", 75 } } }

#define SHARDS(setting, run, level, other)					\
	{ "shards", setting, run, level, false, {				\
	  { "Four shards beside " other ", queue of " #level, 0, "%", ">=", 25 },	\
	  { "Four shards beside " other ", queue of " #level, 0, "%", "<=", 75 } } }

#define SLOW_SPINE(setting, target)						\
	{ "slow-spine", setting, sim_slow_spine, 0, false,			\
	  { { "One spine at 1/40: short of optimum (MP-RDMA: 3.94%)", 0, "%", "<=", target } } }

#define PERMUTATION(setting, length)						\
	{ "permutation", setting, sim_permutation, length, true,		\
	  { { "Permutation, 5 pairs (MP-RDMA: 47% above single-path)", 0, "%", ">=", 95 } } }

static const struct sim_setting *const settings[] = { &sim_testbed, &sim_cluster, &sim_lab };

static const struct experiment experiments[] = {
	LOSSY_SPINES(0.5), LOSSY_SPINES(1), LOSSY_SPINES(5), LOSSY_SPINES(10),
	LOSSY_FABRIC(1, 97), LOSSY_FABRIC(5, 91), LOSSY_FABRIC(10, 83),
	{ "lone-messages", NULL, sim_lone_messages, 1, false,
	  { { "One 4 KiB WRITE at a time: slower at 1% loss by", 0, "%" } } },
	{ "spines", NULL, sim_spines, 0, true,
	  { { "One QP over 4 narrow spines", 0, "spines", ">=", 3.6 } } },
	SLOW_SPINE(&sim_testbed, 3), SLOW_SPINE(&sim_lab, 8),
	{ "cut-spines", NULL, sim_cut_spines, 0, false, {
	  { "Spines cut: use of the rest", 0, "%" },
	  { "Spines cut: longest gap between completions", 1, "ms" },
	  { "Spines restored: time to full use (MP-RDMA: under 1 s)", 2, "ms", "<=", 500 } } },
	PERMUTATION(&sim_testbed, 512 << 10), PERMUTATION(&sim_lab, 4096),
	INCAST(200), INCAST(32),
	TCP(200), TCP(32),
	SHARDS(&sim_lab, sim_shards_beside_tcp, 200, "CUBIC"),
	SHARDS(&sim_lab, sim_shards_beside_tcp, 32, "CUBIC"),
	SHARDS(NULL, sim_shards_beside_one, 200, "one connection"),
	{ "ordered", &sim_testbed, sim_permutation, 32 << 10, true,
	  { { "Ordered 32 KB, 5 pairs (MP-RDMA: 16% below single-path)", 0, "%", ">=", 97 } } },
	{ "cluster", &sim_cluster, sim_large_permutation, 0, true, {
	  { "Permutation, 320 hosts (MP-RDMA: 35% above single-path)", 0, "%", ">=", 95 },
	  { "Its slowest pair (MP-RDMA: 32.95 Gb/s)", 1, "Gb/s" } } },
};

static const char *const mechanisms[BRAID_MECHANISMS] = {
	[BRAID_ACK_CLOCKING]	= "clocking",
	[BRAID_EARLY_RESEND]	= "resend",
	[BRAID_EXPLORING]	= "exploring",
	[BRAID_PRUNING]		= "pruning",
};

struct spread {
	double least;
	double mean;
	double most;
};

/* Returns whether every run kept the promises. */
static bool measure(const struct experiment *experiment, enum sim_protocol protocol,
		    u32 seeds, struct spread *spreads)
{
	struct sim_trial trial;
	bool ok = true;
	u32 seed, i;

	if (experiment->setting == &sim_cluster)
		seeds = DIV_ROUND_UP(seeds * CLUSTER_SEEDS, SEEDS);
	for (seed = 1; seed <= seeds; seed++) {
		trial = (struct sim_trial) { experiment->setting, protocol, experiment->level };
		sim_begin(seed);
		experiment->run(&trial);
		if (!sim_hosts_end()) {
			printf("%s, seed %u: %s: missed\n", experiment->name, seed, sim.failure);
			ok = false;
		}
		for (i = 0; i < SIM_FIGURES; i++) {
			if (seed == 1)
				spreads[i] = (struct spread) { INFINITY, 0, -INFINITY };
			spreads[i].least = min(spreads[i].least, trial.figures[i]);
			spreads[i].most = max(spreads[i].most, trial.figures[i]);
			spreads[i].mean += trial.figures[i] / seeds;
		}
	}
	return ok;
}

/* A target must be met by the worst run. Without one, the mean is shown. */
static bool print_row(const struct row *row, const struct spread *spread)
{
	double value = spread->mean;
	char target[16] = "";
	bool met = true;

	if (row->test) {
		value = *row->test == '>' ? spread->least : spread->most;
		met = value == row->target ? row->test[1] == '=' :
		      (value > row->target) == (*row->test == '>');
		snprintf(target, sizeof(target), "%s %g", row->test, row->target);
	}
	printf("  %-60s %9.2f %-6s %12s  %s\n", row->text, value, row->unit, target,
	       !row->test ? "" : met ? "met" : "missed");
	return met;
}

static bool has_row(const struct experiment *experiment, u32 i)
{
	return i < ARRAY_SIZE(experiment->rows) && experiment->rows[i].text;
}

static bool report(const struct experiment *experiment)
{
	struct row rival = { "  single-path go-back-N", 0, experiment->rows[0].unit };
	struct spread spreads[SIM_FIGURES];
	bool ok = measure(experiment, SIM_BRAID, SEEDS, spreads);
	u32 i;

	for (i = 0; has_row(experiment, i); i++)
		ok &= print_row(&experiment->rows[i], &spreads[experiment->rows[i].figure]);
	if (experiment->rival) {
		ok &= measure(experiment, SIM_GO_BACK_N,
			      experiment->run == sim_permutation ? ECMP_SEEDS : SEEDS / 2,
			      spreads);
		print_row(&rival, spreads);
	}
	return ok;
}

/* Prints each row's mean with every mechanism, and then without each. */
static bool ablate(const struct experiment *experiment)
{
	struct spread spreads[1 + BRAID_MECHANISMS][SIM_FIGURES];
	bool ok = measure(experiment, SIM_BRAID, ABLATION_SEEDS, spreads[0]);
	const struct row *row = experiment->rows;
	u32 i, j;

	for (i = 0; i < BRAID_MECHANISMS; i++) {
		sim_turned_off[i] = true;
		ok &= measure(experiment, SIM_BRAID, ABLATION_SEEDS, spreads[1 + i]);
		sim_turned_off[i] = false;
	}
	for (i = 0; has_row(experiment, i); i++) {
		if (i && row[i].figure == row[i - 1].figure)
			continue;
		printf("  %-56s %-6s", row[i].text, row[i].unit);
		for (j = 0; j <= BRAID_MECHANISMS; j++)
			printf(" %9.2f", spreads[j][row[i].figure].mean);
		putchar('\n');
	}
	return ok;
}

/* Shows those called @name, or without one all, setting by setting. */
static bool show_each(const char *name, bool (*show)(const struct experiment *experiment))
{
	const struct sim_setting *shown = NULL;
	struct experiment one;
	bool ok = true;
	size_t i, j;

	for (i = 0; i < ARRAY_SIZE(settings); i++) {
		for (j = 0; j < ARRAY_SIZE(experiments); j++) {
			one = experiments[j];
			if (!one.setting && settings[i] != &sim_cluster)
				one.setting = settings[i];
			if (one.setting != settings[i] || (name && strcmp(name, one.name)))
				continue;
			if (shown != one.setting)
				printf("\n%s (simulated)\n", one.setting->name);
			shown = one.setting;
			ok &= show(&one);
		}
	}
	if (shown)
		return ok;
	fprintf(stderr, "there is no experiment named %s; try:", name);
	for (j = 0; j < ARRAY_SIZE(experiments); j++)
		if (!j || strcmp(experiments[j].name, experiments[j - 1].name))
			fprintf(stderr, " %s", experiments[j].name);
	fputc('\n', stderr);
	return false;
}

bool sim_paper(const char *name)
{
	return show_each(name, report);
}

bool sim_ablations(const char *name)
{
	size_t i;

	printf("%-65s %9s", "Means with all mechanisms, and without each:", "all");
	for (i = 0; i < BRAID_MECHANISMS; i++)
		printf(" %9s", mechanisms[i]);
	putchar('\n');
	return show_each(name, ablate);
}
