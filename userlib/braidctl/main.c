// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The list of commands. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const struct {
	const char *name;
	int (*main)(int argc, char **argv);
} commands[] = {
	{ "create", create_main },
	{ "apply", apply_main },
	{ "delete", delete_main },
	{ "rail", rail_main },
	{ "peer", peer_main },
	{ "pause", pause_main },
	{ "show", show_main },
	{ "top", top_main },
	{ "monitor", monitor_main },
	{ "ping", ping_main },
	{ "keygen", keygen_main },
};

void show_usage(void)
{
	puts("Usage:\n"
	     "  braidctl create NAME [--like FILE] [--address ADDRESS/LENGTH]... [--subnet N]\n"
	     "                       [--netns NAME|PID] [--domain DOMAIN [--cgroup FOLDER]]\n"
	     "                       [--mesh X,Y] [--key-file FILE]\n"
	     "                       [--rail RAIL [SETTING]...]...\n"
	     "  braidctl apply [FILE] [--check | --await-rails]\n"
	     "  braidctl delete NAME [--force]\n"
	     "  braidctl rail add NAME RAIL [SETTING]...\n"
	     "  braidctl rail del NAME RAIL\n"
	     "  braidctl peer add NAME PREFIX via PREFIX\n"
	     "  braidctl peer del NAME PREFIX [via PREFIX]\n"
	     "  braidctl pause NAME SECONDS\n"
	     "  braidctl show [NAME] [--json]\n"
	     "  braidctl top [NAME] [--count N]\n"
	     "  braidctl monitor [NAME] [--json]\n"
	     "  braidctl ping NAME ADDRESS\n"
	     "  braidctl keygen FILE\n"
	     "  braidctl help\n"
	     "\n"
	     "A RAIL is an interface, an RDMA port such as mlx5_0/1, or auto for every VF.\n"
	     "Its SETTINGs are --standby, --dscp N and --gateway ADDRESS, or for an RDMA\n"
	     "port --standby, --dscp N, --sl N, --pkey N and --gid ADDRESS.\n"
	     "\n"
	     "Example:\n"
	     "  braidctl create braid0 --address 10.99.0.1/24 --rail eth0 --rail eth1");
	exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		bad_usage("no command given");
	if (!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") ||
	    !strcmp(argv[1], "-h"))
		show_usage();

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		int status;

		if (strcmp(argv[1], commands[i].name))
			continue;
		status = commands[i].main(argc - 1, argv + 1);
		if (fflush(stdout) || ferror(stdout))
			return fail("cannot write the output: %s", strerror(errno));
		return status;
	}
	bad_usage("no command named '%s'", argv[1]);
}
