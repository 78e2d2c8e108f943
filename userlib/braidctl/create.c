// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl create: a usable device, or nothing. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "family.h"
#include "gids.h"
#include "netdev.h"
#include "netns.h"
#include "rdma.h"

struct plan {
	const char *name;
	const char *domain;
	bool in_mesh;
	unsigned long x, y;
	int netns;
	struct prefix *addresses;
	size_t address_count;
	struct rail *rails;
	size_t rail_count;
	uint8_t mac[ETH_ALEN];
	bool has_mac;
};

static int plan_address(struct plan *plan, const char *text)
{
	struct prefix *prefix = &plan->addresses[plan->address_count++];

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
		bad_usage("--domain is given twice");
	plan->domain = text;
	if (strlen(text) >= BRAID_DOMAIN_SIZE)
		return fail("a domain's name has at most %d characters", BRAID_DOMAIN_SIZE - 1);
	return 0;
}

static int plan_mesh(struct plan *plan, char *text)
{
	char *comma = strchr(text, ',');

	if (plan->in_mesh)
		bad_usage("--mesh is given twice");
	plan->in_mesh = true;
	if (!comma)
		return fail("a place in a mesh is X,Y, as in 2,1, unlike '%s'", text);
	*comma = '\0';
	return number_parse("X", text, BRAID_MESH_SIDE - 1, &plan->x) ?:
	       number_parse("Y", comma + 1, BRAID_MESH_SIDE - 1, &plan->y);
}

static int plan_parse(struct plan *plan, int argc, char **argv)
{
	static const struct option options[] =
		WITH_RAIL_OPTIONS({ "address", required_argument, NULL, 'a' },
				  { "rail", required_argument, NULL, 'r' },
				  { "netns", required_argument, NULL, 'n' },
				  { "domain", required_argument, NULL, 'd' },
				  { "mesh", required_argument, NULL, 'm' },
				  {});
	int option, status = 0;

	while (!status && (option = next_option(argc, argv, options))) {
		if (option == 'a')
			status = plan_address(plan, optarg);
		else if (option == 'r')
			status = rail_name(&plan->rails[plan->rail_count++], optarg);
		else if (option == 'd')
			status = plan_domain(plan, optarg);
		else if (option == 'm')
			status = plan_mesh(plan, optarg);
		else if (option >= RAIL_OPTION)
			status = plan_setting(plan, option, optarg);
		else if (plan->netns == NETNS_OWN)
			status = netns_open(optarg, &plan->netns);
		else
			bad_usage("--netns is given twice");
	}
	if (status)
		return status;
	plan->name = operands(argc, argv, 1, 1)[0];
	return device_check_name(plan->name);
}

static int add_addresses(const struct plan *plan, struct netdev *netdev, bool ipv4)
{
	for (size_t i = 0; i < plan->address_count; i++)
		if (address_is_ipv4(&plan->addresses[i].address) == ipv4 &&
		    netdev_add_address(netdev, &plan->addresses[i]))
			return FAILED;
	return 0;
}

/*
 * This order makes the IPv4 address GID 1. ib_core handles address events from a
 * queue, and one still in it when the RDMA device appears would take that place.
 */
static int create_links(const struct plan *plan, struct netdev *netdev)
{
	if (rdma_add_link(plan->name) || add_addresses(plan, netdev, true) ||
	    add_addresses(plan, netdev, false))
		return FAILED;
	return netdev_set_up(netdev);
}

static int bring_rdma_here(const char *name)
{
	int here, status;

	if (netns_open_own(&here))
		return FAILED;
	status = rdma_move(name, here);
	close(here);
	return status;
}

static int make_usable(const struct plan *plan)
{
	bool exclusive;

	if (rdma_is_exclusive(&exclusive) || (exclusive && bring_rdma_here(plan->name)))
		return FAILED;
	return gids_await(plan->name, plan->addresses, plan->address_count, exclusive);
}

/* This and delete_device() run in the device's network namespace. */
static int create_device(void *data)
{
	const struct plan *plan = data;
	struct netdev netdev = { .name = plan->name };
	int status = FAILED;

	if (netlink_open(&netdev.nl, NETLINK_ROUTE))
		return FAILED;
	if (netdev_create(&netdev, plan->has_mac ? plan->mac : NULL))
		goto out;
	/* If the RDMA device's name is taken, that name is another's: undo by index. */
	if (create_links(plan, &netdev))
		netdev_delete(&netdev);
	else if (make_usable(plan))
		family_delete(plan->name);
	else
		status = 0;
out:
	netlink_close(&netdev.nl);
	return status;
}

static int delete_device(void *data)
{
	const struct plan *plan = data;

	return family_delete(plan->name);
}

static int equip(const struct plan *plan)
{
	if ((plan->domain && family_join(plan->name, plan->domain)) ||
	    (plan->in_mesh && family_mesh(plan->name, plan->x, plan->y)))
		return FAILED;
	for (size_t i = 0; i < plan->rail_count; i++)
		if (family_rail(BRAID_CMD_RAIL_ADD, plan->name, &plan->rails[i]))
			return FAILED;
	return 0;
}

static int plan_run(struct plan *plan)
{
	sigset_t signals;

	/* Every step is brief, and an interruption would leave half a device. */
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	plan->has_mac = plan->rail_count &&
			netdev_derive_mac(plan->name, plan->rails[0].name, plan->mac);
	if (netns_run(plan->netns, create_device, plan))
		return FAILED;
	if (!equip(plan))
		return 0;
	netns_run(plan->netns, delete_device, plan);
	return FAILED;
}

int create_main(int argc, char **argv)
{
	struct plan plan = {
		.netns = NETNS_OWN,
		.addresses = must(calloc(argc, sizeof(*plan.addresses))),
		.rails = must(calloc(argc, sizeof(*plan.rails))),
	};
	int status = plan_parse(&plan, argc, argv);

	if (!status)
		status = plan_run(&plan);
	free(plan.addresses);
	free(plan.rails);
	return status;
}
