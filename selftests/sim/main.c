// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the module's protocol core on a simulated network.
 */
#include "sim.h"

bool sim_turned_off[BRAID_MECHANISMS];

static const char *const switches[BRAID_MECHANISMS] = {
	[BRAID_ACK_CLOCKING]	= "--no-ack-clocking",
	[BRAID_EARLY_RESEND]	= "--no-early-resend",
	[BRAID_EXPLORING]	= "--no-exploring",
	[BRAID_PRUNING]		= "--no-pruning",
};

static int explain(void)
{
	size_t i;

	fputs("usage: sim [OPTION]... faults FIRST COUNT   random fault schedules\n"
	      "       sim [OPTION]... rails [SEED]         goodput and failover\n"
	      "       sim [OPTION]... paper [NAME]         MP-RDMA's experiments\n"
	      "       sim ablations [NAME]                 the same, less each mechanism\n"
	      "       sim mesh [SEED]                      XY multicast against unicast\n"
	      "options:", stderr);
	for (i = 0; i < ARRAY_SIZE(switches); i++)
		fprintf(stderr, " %s", switches[i]);
	fputc('\n', stderr);
	return 2;
}

static bool turn_off(const char *option)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(switches); i++) {
		if (!strcmp(option, switches[i])) {
			sim_turned_off[i] = true;
			return true;
		}
	}
	return false;
}

static bool parse(const char *text, u64 *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end;
}

int main(int argc, char **argv)
{
	u64 seed = 1, count;

	setlinebuf(stdout);
	for (argc--, argv++; argc && turn_off(*argv); argc--)
		argv++;
	if (argc && argc <= 2 && !strcmp(*argv, "paper"))
		return !sim_paper(argv[1]);
	if (argc && argc <= 2 && !strcmp(*argv, "ablations"))
		return !sim_ablations(argv[1]);
	if (argc < 1 || (argc > 1 && !parse(argv[1], &seed)))
		return explain();
	if (!strcmp(*argv, "faults") && argc == 3 && parse(argv[2], &count) && count)
		return !sim_faults(seed, count);
	if (!strcmp(*argv, "rails") && argc <= 2)
		return !sim_rails(seed);
	if (!strcmp(*argv, "mesh") && argc <= 2)
		return !sim_mesh(seed);
	return explain();
}
