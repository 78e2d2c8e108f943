// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reads a fabric's tables back and checks them.
 *
 *	audit MEMBERS PROPERTY...
 *
 * Each line of the file MEMBERS is "HOST MGID MLID JOIN-STATE", and overrules
 * any earlier one for that host and MLID. The properties are:
 *
 *	reach		unicast gets from every node to every LID
 *	xy		and does so by the XY route
 *	delivery	multicast reaches each receiver once, and nobody else
 *	paths		a group with one source follows the unicast routes
 *	tidy		no multicast entry has a port that it does not need
 *	tree		all other groups lie on one tree
 *	cycles		the channel dependency graph has none
 *	lanes=N		every link has N equal lanes, chosen by service level
 */
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "audit.h"

struct group groups[MAX_GROUPS];
int group_limit;

static const char *property;

static const struct {
	const char *name;
	bool (*check)(void);
} checks[] = {
	{ "reach", check_reach },
	{ "xy", check_xy },
	{ "delivery", check_delivery },
	{ "paths", check_paths },
	{ "tidy", check_tidy },
	{ "tree", check_tree },
	{ "cycles", check_cycles },
	{}
};

void die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit(2);
}

bool fault(const char *format, ...)
{
	va_list arguments;

	printf("%s: ", property);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	putchar('\n');
	return false;
}

static int source_lid(const char *text)
{
	static const uint8_t prefix[] = { 0xff, 0x12, 0xb4, 0x1d };
	uint8_t mgid[16];

	if (inet_pton(AF_INET6, text, mgid) != 1)
		die("%s is not an MGID", text);
	return memcmp(mgid, prefix, sizeof(prefix)) ? 0 : mgid[6] << 8 | mgid[7];
}

static int node_named(const char *name)
{
	struct node *node;

	for_each_node(node)
		if (!strcmp(node->name, name))
			return node - nodes;
	die("there is no node named %s", name);
}

static void read_members(const char *path)
{
	char host[64], mgid[64], mlid[16], state[16];
	FILE *file = fopen(path, "r");
	long index;

	if (!file)
		die("cannot read %s", path);
	while (fscanf(file, "%63s %63s %15s %15s", host, mgid, mlid, state) == 4) {
		index = strtol(mlid, NULL, 0) - FIRST_MLID;
		if (index < 0 || index >= MAX_GROUPS)
			die("%s is not an MLID that fits", mlid);
		groups[index].exists = true;
		groups[index].source_lid = source_lid(mgid);
		groups[index].join_state[node_named(host)] = strtol(state, NULL, 0);
		if (index >= group_limit)
			group_limit = index + 1;
	}
	fclose(file);
}

static bool holds(void)
{
	size_t i;

	if (!strncmp(property, "lanes=", 6))
		return check_lanes(strtol(property + 6, NULL, 10));
	for (i = 0; checks[i].name; i++)
		if (!strcmp(property, checks[i].name))
			return checks[i].check();
	die("there is no property named %s", property);
}

int main(int argc, char **argv)
{
	bool ok = true;
	int i;

	if (argc < 3)
		die("usage: audit MEMBERS PROPERTY...");
	read_cabling();
	read_members(argv[1]);
	read_routes();
	for (i = 2; i < argc; i++) {
		property = argv[i];
		ok &= holds();
	}
	printf("read %d nodes and %d MLIDs\n", node_count, group_limit);
	return !ok;
}
