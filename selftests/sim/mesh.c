// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * XY multicast against one unicast for each member, on a mesh of switches.
 *
 * This follows the abstract of Zhou, Liu and Chung, "A hardware supported
 * multicast scheme based on XY routing for 2-D mesh InfiniBand networks". The
 * sizes, the switches and the use of lanes are our own choices.
 */
#include "mesh_trial.h"
#include "sim.h"

#define SEEDS		5
#define STEPS		5
#define HEAVY_LOAD	15

static const u32 lane_counts[] = { 1, 2, MESH_LANES };

static const struct mesh_trial usual = { .bytes = 4096, .sources = 16, .members = 64 };
static const struct mesh_trial lone = { .sources = 1, .members = 64 };

#define FIELD(name)	offsetof(struct mesh_trial, name)

/* Each varies one field of a trial. */
static const struct sweep {
	const char *name;
	const char *unit;
	const struct mesh_trial *trial;
	size_t field;
	u32 values[STEPS];
} sweeps[] = {
	{ "message size from one source", " B", &lone, FIELD(bytes),
	  { 64, 512, 4096, 16384, 65536 } },
	{ "message size", " B", &usual, FIELD(bytes), { 64, 512, 4096, 16384, 65536 } },
	{ "number of sources", "", &usual, FIELD(sources), { 1, 4, 16, 64, 256 } },
	{ "group size", "", &usual, FIELD(members), { 4, 16, 64, 128, 256 } },
	{ "background load", "%", &usual, FIELD(load), { 0, 5, 10, HEAVY_LOAD, 20 } },
};

static double mean_time(const struct mesh_trial *trial, bool multicast, u64 seed)
{
	double total = 0;
	u32 i;

	for (i = 0; i < SEEDS; i++)
		total += mesh_time(trial, multicast, seed * SEEDS + i);
	return total / SEEDS;
}

static void __printf(3, 4) print_row(double value, const char *unit, const char *format, ...)
{
	va_list arguments;
	char text[64];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	printf("  %-60s %9.2f %s\n", text, value, unit);
}

static const char *plural(u32 count)
{
	return count == 1 ? "" : "s";
}

static void show_sweep(const struct sweep *sweep, u64 seed)
{
	struct mesh_trial trial = *sweep->trial;
	double unicast, multicast;
	u32 i, j, value;

	printf("\nXY multicast by %s (simulated)\n", sweep->name);
	for (i = 0; i < STEPS; i++) {
		value = sweep->values[i];
		memcpy((char *)&trial + sweep->field, &value, sizeof(value));
		for (j = 0; j < ARRAY_SIZE(lane_counts); j++) {
			trial.lanes = lane_counts[j];
			unicast = mean_time(&trial, false, seed);
			multicast = mean_time(&trial, true, seed);
			print_row(unicast / multicast, "times", "%u%s, %u lane%s: speed-up", value,
				  sweep->unit, trial.lanes, plural(trial.lanes));
			if (trial.lanes > 1)
				continue;
			print_row(unicast, "us", "%u%s, 1 lane: unicast", value, sweep->unit);
			print_row(multicast, "us", "%u%s, 1 lane: multicast", value, sweep->unit);
		}
	}
}

/* A speed-up hides what lanes do, since unicast has them too. */
static void show_lanes(u64 seed)
{
	struct mesh_trial trial = usual;
	u32 i;

	printf("\nXY multicast by lanes, under %u%% load (simulated)\n", HEAVY_LOAD);
	trial.load = HEAVY_LOAD;
	for (i = 0; i < ARRAY_SIZE(lane_counts); i++) {
		trial.lanes = lane_counts[i];
		print_row(mean_time(&trial, true, seed), "us", "%u lane%s, shared with the load",
			  trial.lanes, plural(trial.lanes));
	}
	trial.lanes = 2;
	trial.apart = true;
	print_row(mean_time(&trial, true, seed), "us", "2 lanes, one of them for the load");
}

/* This is a study, so it has no targets. A trial that goes wrong ends the program. */
bool sim_mesh(u64 seed)
{
	u32 i;

	for (i = 0; i < ARRAY_SIZE(sweeps); i++)
		show_sweep(&sweeps[i], seed);
	show_lanes(seed);
	return true;
}
