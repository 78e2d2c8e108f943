// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a device is to have, from the command line or the configuration file. */
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "netns.h"
#include "plan.h"

const struct option plan_options[] =
	WITH_RAIL_OPTIONS({ "address", required_argument, NULL, 'a' },
			  { "rail", required_argument, NULL, 'r' },
			  { "netns", required_argument, NULL, 'n' },
			  { "domain", required_argument, NULL, 'd' },
			  { "mesh", required_argument, NULL, 'm' },
			  { "key-file", required_argument, NULL, 'k' },
			  { "cgroup", required_argument, NULL, 'c' },
			  { "like", required_argument, NULL, 'l' },
			  { "subnet", required_argument, NULL, 's' },
			  {});

static int plan_address(struct plan *plan, const char *text)
{
	struct prefix *prefix = append(plan->addresses, plan->address_count);

	if (prefix_parse(text, prefix))
		return FAILED;
	/* The length makes the route to the peers, so it has no useful default. */
	if (!strchr(text, '/'))
		return fail("address %s needs a prefix length, as in %s/%d", text, text,
			    strchr(text, ':') ? 64 : 24);
	if (!address_is_unicast(&prefix->address))
		return fail("%s is not a unicast address", text);
	return 0;
}

static int plan_setting(struct plan *plan, int option, const char *text)
{
	if (!plan->rail_count)
		bad_usage("a rail's settings must follow its --rail");
	return rail_set(&plan->rails[plan->rail_count - 1], option, text);
}

static int plan_domain(struct plan *plan, const char *text)
{
	if (plan->domain)
		bad_usage("a device takes one domain");
	plan->domain = text;
	if (strlen(text) >= BRAID_DOMAIN_SIZE)
		return fail("a domain's name has at most %d characters", BRAID_DOMAIN_SIZE - 1);
	return 0;
}

/* A cgroup's id is the number of its inode. */
static int plan_cgroup(struct plan *plan, const char *path)
{
	struct statfs system;
	struct stat folder;

	if (plan->cgroup)
		bad_usage("a device takes one cgroup");
	if (stat(path, &folder) || !S_ISDIR(folder.st_mode) || statfs(path, &system) ||
	    system.f_type != CGROUP2_SUPER_MAGIC)
		return fail("%s is not a cgroup's folder in the unified hierarchy", path);
	plan->cgroup = folder.st_ino;
	return 0;
}

static int plan_mesh(struct plan *plan, char *text)
{
	char *comma = strchr(text, ',');

	if (plan->in_mesh)
		bad_usage("a device takes one place in a mesh");
	plan->in_mesh = true;
	if (!comma)
		return fail("a place in a mesh is X,Y, as in 2,1, unlike '%s'", text);
	*comma = '\0';
	return number_parse("X", text, BRAID_MESH_SIDE - 1, &plan->x) ?:
	       number_parse("Y", comma + 1, BRAID_MESH_SIDE - 1, &plan->y);
}

static int plan_rail(struct plan *plan, const char *name)
{
	for (size_t i = 0; i < plan->rail_count; i++)
		if (!strcmp(plan->rails[i].name, name))
			return fail("rail %s is given twice", name);
	return rail_name(append(plan->rails, plan->rail_count), name);
}

static int plan_key(struct plan *plan, const char *path)
{
	if (plan->keyed)
		bad_usage("a device takes one key");
	plan->keyed = true;
	return key_read(path, plan->key);
}

int plan_set(struct plan *plan, int option, char *text)
{
	switch (option) {
	case 'a':
		return plan_address(plan, text);
	case 'r':
		return plan_rail(plan, text);
	case 'd':
		return plan_domain(plan, text);
	case 'c':
		return plan_cgroup(plan, text);
	case 'm':
		return plan_mesh(plan, text);
	case 'k':
		return plan_key(plan, text);
	case 'n':
		if (plan->netns != NETNS_OWN)
			bad_usage("--netns is given twice");
		return netns_open(text, &plan->netns);
	default:
		return plan_setting(plan, option, text);
	}
}

int plan_rule(struct plan *plan, const char *prefix, const char *via)
{
	return rule_parse(prefix, via, append(plan->rules, plan->rule_count));
}

/* Moves its addresses up by so many of their own subnets, and the rules for them along. */
int plan_shift(struct plan *plan, unsigned long subnets)
{
	for (size_t i = 0; i < plan->rule_count; i++) {
		struct prefix *prefix = &plan->rules[i].prefix;
		const struct prefix *address = plan->addresses;

		while (address < plan->addresses + plan->address_count &&
		       !prefix_covers(address, prefix))
			address++;
		if (address < plan->addresses + plan->address_count &&
		    address_shift(&prefix->address, address->length, subnets))
			return FAILED;
	}
	for (size_t i = 0; i < plan->address_count; i++)
		if (address_shift(&plan->addresses[i].address, plan->addresses[i].length, subnets))
			return FAILED;
	return 0;
}

void plan_free(struct plan *plan)
{
	explicit_bzero(plan->key, sizeof(plan->key));
	free(plan->addresses);
	free(plan->rails);
	free(plan->rules);
}
