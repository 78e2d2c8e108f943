// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The checker's command line. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checker.h"

volatile sig_atomic_t stop_requested, mark_requested;

static const struct {
	const char *name;
	int (*run)(struct endpoint *ep);
} modes[] = {
	{ "mix", run_mix },
	{ "stream", run_stream },
	{ "reuse", run_reuse },
	{ "cases", run_cases },
};

static void explain(void)
{
	fputs("usage: checker mix|stream|reuse|cases -d DEVICE [OPTION...] [SERVER]\n"
	      "Start the end without SERVER first, and give both the same options.\n"
	      "  -p PORT     TCP port on which the ends meet (18600)\n"
	      "  -g INDEX    GID index (1)\n"
	      "  -t TIMEOUT  the QPs' timeout attribute (14); they retry 7 times\n"
	      "  -w SECONDS  call it a hang after this long without progress (30)\n"
	      "  -D SECONDS  all but cases: stop after this long (at SIGTERM)\n"
	      "  -S SEED     mix: picks the requests (1)\n"
	      "  -q COUNT    mix: queue pairs (1)\n"
	      "  -s BYTES    mix, reuse: the largest message (1048576)\n"
	      "  -F          mix: fence only a round's last request, as rxe needs\n"
	      "  -o TEXT     cases: only those with TEXT in their name\n", stderr);
	exit(2);
}

static unsigned int argument(unsigned long min, unsigned long max)
{
	char *end;
	unsigned long value = strtoul(optarg, &end, 0);

	if (end == optarg || *end || value < min || value > max)
		errx(2, "%s is not a number from %lu to %lu", optarg, min, max);
	return value;
}

static void parse_option(struct options *options, int letter)
{
	switch (letter) {
	case 'F':
		options->few_fences = true;
		break;
	case 'd':
		options->device = optarg;
		break;
	case 'o':
		options->only = optarg;
		break;
	case 'p':
		options->port = argument(1, UINT16_MAX);
		break;
	case 'g':
		options->gid_index = argument(0, UINT8_MAX);
		break;
	case 't':
		options->timeout = argument(0, 31);
		break;
	case 'w':
		options->patience = argument(1, UINT32_MAX);
		break;
	case 'D':
		options->seconds = argument(1, UINT32_MAX);
		break;
	case 'S':
		options->seed = argument(0, UINT32_MAX);
		break;
	case 'q':
		options->qps = argument(1, 256);
		break;
	case 's':
		options->max_size = argument(8, 1 << 26);
		break;
	default:
		explain();
	}
}

static void note_signal(int number)
{
	if (number == SIGTERM)
		stop_requested = 1;
	else
		mark_requested = 1;
}

int main(int argc, char **argv)
{
	struct endpoint ep = {
		.options = {
			.only = "", .port = 18600, .gid_index = 1, .timeout = 14,
			.patience = 30, .seed = 1, .qps = 1, .max_size = 1 << 20,
		},
	};
	size_t mode = 0;
	int letter, status;

	while ((letter = getopt(argc, argv, "Fd:o:p:g:t:w:D:S:q:s:")) != -1)
		parse_option(&ep.options, letter);
	if (!ep.options.device || optind == argc || argc - optind > 2)
		explain();
	while (strcmp(modes[mode].name, argv[optind]) != 0)
		if (++mode == ARRAY_SIZE(modes))
			explain();
	ep.options.server = argv[optind + 1];

	setlinebuf(stdout);
	endpoint_open(&ep);
	signal(SIGTERM, note_signal);
	signal(SIGINT, note_signal);
	status = modes[mode].run(&ep);
	endpoint_close(&ep);
	return status;
}
