// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the module's protocol core on a simulated network.
 */
#include "sim.h"

struct braid_mechanisms braid_mechanisms = { true, true, true, true };

static const struct {
	const char *option;
	bool *used;
} switches[] = {
	{ "--no-ack-clocking", &braid_mechanisms.ack_clocking },
	{ "--no-early-resend", &braid_mechanisms.early_resend },
	{ "--no-exploring", &braid_mechanisms.exploring },
	{ "--no-pruning", &braid_mechanisms.pruning },
};

static int usage(void)
{
	size_t i;

	fputs("usage: sim [OPTION]... faults FIRST COUNT   random fault schedules\n"
	      "       sim [OPTION]... rails [SEED]         goodput and failover\n"
	      "options:", stderr);
	for (i = 0; i < ARRAY_SIZE(switches); i++)
		fprintf(stderr, " %s", switches[i].option);
	fputc('\n', stderr);
	return 2;
}

static bool turn_off(const char *option)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(switches); i++) {
		if (!strcmp(option, switches[i].option)) {
			*switches[i].used = false;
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
	if (argc < 1 || (argc > 1 && !parse(argv[1], &seed)))
		return usage();
	if (!strcmp(*argv, "faults") && argc == 3 && parse(argv[2], &count) && count)
		return !sim_faults(seed, count);
	if (!strcmp(*argv, "rails") && argc <= 2)
		return !sim_rails(seed);
	return usage();
}
