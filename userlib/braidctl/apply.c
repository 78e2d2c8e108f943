// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * braidctl apply: adds what the configuration file has and the host lacks. It takes
 * nothing away, since the disks on an RDMA device go with it.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "netdev.h"
#include "plan.h"
#include "status.h"
#include "tree.h"

#define DEFAULT_FILE	"/etc/braid/braid.conf"

/* In seconds: how long remote mounts wait for a rail that has not appeared. */
#define PATIENCE	20

static bool same_address(struct json_object *object, const char *key,
			 const struct in6_addr *address)
{
	char wanted[PREFIX_TEXT_SIZE];

	return IN6_IS_ADDR_UNSPECIFIED(address) ? !field(object, key) :
						  is(object, key, address_format(address, wanted));
}

static bool same_settings(struct json_object *has, const struct rail *rail)
{
	return same_address(has, "gateway", &rail->gateway) &&
	       same_address(has, "gid", &rail->gid) && number(has, "dscp") == rail->dscp &&
	       number(has, "sl") == rail->sl && number(has, "pkey") == rail->pkey &&
	       flag(has, "standby") == !!(rail->given & 1U << BRAID_A_RAIL_STANDBY);
}

/* What a device can be given only when it is made. */
static int check_kind(const struct plan *plan, struct json_object *device)
{
	struct json_object *mesh = field(device, "mesh");
	const char *what = NULL;

	if (!is(device, "domain", plan->domain ?: "-"))
		what = "domain";
	else if (!mesh == plan->in_mesh || number(mesh, "x") != plan->x ||
		 number(mesh, "y") != plan->y)
		what = "place in a mesh";
	else if (flag(device, "keyed") != plan->keyed)
		what = "key";
	if (what)
		return fail("%s keeps its %s until you delete the device", plan->name, what);
	return plan->keyed ? family_key(plan->name, plan->key) : 0;
}

static int add_address(const char *name, struct json_object *device, const struct prefix *prefix)
{
	struct netdev netdev = { .name = name };
	char address[PREFIX_TEXT_SIZE];
	int status;

	if (has_address(device, address_format(&prefix->address, address)))
		return 0;
	if (netlink_open(&netdev.nl, NETLINK_ROUTE))
		return FAILED;
	status = netdev_find(&netdev) ?: netdev_add_address(&netdev, prefix);
	netlink_close(&netdev.nl);
	return status;
}

static int add_rule(const char *name, struct json_object *device, const struct rule *rule)
{
	char prefix[PREFIX_TEXT_SIZE], via[PREFIX_TEXT_SIZE];
	struct json_object *has;

	for_each(has, field(device, "rules"))
		if (is(has, "prefix", prefix_format(&rule->prefix, prefix)) &&
		    is(has, "via", prefix_format(&rule->via, via)))
			return 0;
	return family_rule(BRAID_CMD_RULE_ADD, name, rule);
}

/* Leaves it @awaited if it is not there yet. */
static int add_rail(const char *name, struct json_object *device, struct rail *rail)
{
	struct json_object *has = find(field(device, "rails"), "name", rail->name);

	if (has && !same_settings(has, rail))
		return fail("rail %s of %s keeps its settings until you delete the rail",
			    rail->name, name);
	if (has || (flag(device, "auto") && !strcmp(rail->name, BRAID_RAIL_AUTO)))
		return 0;
	if (family_offer_rail(name, rail, &rail->awaited))
		return FAILED;
	if (rail->awaited)
		warnx("rail %s of %s has not appeared yet", rail->name, name);
	return 0;
}

/* A part that fails does not keep back the others. */
static int complete(const struct plan *plan, struct json_object *device)
{
	int status = 0;

	/* Without its key, say, a new rail would admit strangers. */
	if (check_kind(plan, device))
		return FAILED;
	for (size_t i = 0; i < plan->address_count; i++)
		status |= add_address(plan->name, device, &plan->addresses[i]);
	for (size_t i = 0; i < plan->rule_count; i++)
		status |= add_rule(plan->name, device, &plan->rules[i]);
	for (size_t i = 0; i < plan->rail_count; i++)
		status |= add_rail(plan->name, device, &plan->rails[i]);
	return status;
}

static int apply(struct plan *plan)
{
	struct json_object *devices = status_read(NULL);
	int status;

	if (devices && !find(devices, "name", plan->name)) {
		json_object_put(devices);
		devices = plan_create(plan, false) ? NULL : status_read(plan->name);
	}
	status = devices ? complete(plan, find(devices, "name", plan->name)) : FAILED;
	json_object_put(devices);
	return status;
}

/* Return: whether any is still awaited. */
static bool offer_rails(const struct config *config, int *status)
{
	bool awaited = false;

	for (struct plan *plan = config->plans; plan < config->plans + config->count; plan++) {
		for (size_t i = 0; i < plan->rail_count; i++) {
			struct rail *rail = &plan->rails[i];

			if (rail->awaited && family_offer_rail(plan->name, rail, &rail->awaited)) {
				rail->awaited = false;
				*status = FAILED;
			}
			awaited |= rail->awaited;
		}
	}
	return awaited;
}

static int await_rails(const struct config *config, int status)
{
	for (unsigned int seconds = 0; offer_rails(config, &status); seconds++) {
		if (seconds == PATIENCE)
			sd_notify(0, "READY=1");
		sleep(1);
	}
	if (!status)
		sd_notify(0, "READY=1");
	return status;
}

int apply_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "check", no_argument, NULL, 'c' },
		{ "await-rails", no_argument, NULL, 'w' },
		{}
	};
	bool check = false, await = false;
	struct config config = {};
	int option, status;

	while ((option = next_option(argc, argv, options)))
		*(option == 'c' ? &check : &await) = true;
	status = config_read(&config, operands(argc, argv, 0, 1)[0] ?: DEFAULT_FILE);
	if (!status && !check) {
		for (size_t i = 0; i < config.count; i++)
			status |= apply(&config.plans[i]);
		if (await)
			status = await_rails(&config, status);
	}
	config_free(&config);
	return status;
}
