// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braidctl create: a usable device, or nothing. */
#include <signal.h>
#include <unistd.h>

#include "gids.h"
#include "netdev.h"
#include "netns.h"
#include "plan.h"
#include "rdma.h"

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

/* The two steps that run in the device's network namespace share this. */
struct creation {
	const struct plan *plan;
	struct netdev netdev;
	bool linked;
};

static int create_netdev(void *data)
{
	struct creation *creation = data;
	const struct plan *plan = creation->plan;

	if (netlink_open(&creation->netdev.nl, NETLINK_ROUTE))
		return FAILED;
	if (!netdev_create(&creation->netdev, plan->has_mac ? plan->mac : NULL))
		return 0;
	netlink_close(&creation->netdev.nl);
	return FAILED;
}

static int create_rdma(void *data)
{
	struct creation *creation = data;

	creation->linked = !create_links(creation->plan, &creation->netdev);
	return creation->linked ? make_usable(creation->plan) : FAILED;
}

static int delete_device(void *data)
{
	const struct plan *plan = data;

	return family_delete(plan->name);
}

/* Before the RDMA device exists, since programs open every one that they see. */
static int confine(const struct plan *plan)
{
	return (plan->keyed && family_key(plan->name, plan->key)) ||
	       (plan->domain && family_join(plan->name, plan->domain, plan->cgroup));
}

static int equip(const struct plan *plan, bool whole)
{
	if (plan->in_mesh && family_mesh(plan->name, plan->x, plan->y))
		return FAILED;
	for (size_t i = 0; whole && i < plan->rail_count; i++)
		if (family_rail(BRAID_CMD_RAIL_ADD, plan->name, &plan->rails[i]))
			return FAILED;
	for (size_t i = 0; whole && i < plan->rule_count; i++)
		if (family_rule(BRAID_CMD_RULE_ADD, plan->name, &plan->rules[i]))
			return FAILED;
	return 0;
}

int plan_create(struct plan *plan, bool whole)
{
	struct creation creation = { .plan = plan, .netdev.name = plan->name };
	sigset_t signals, before;
	int status;

	/* Every step is brief, and an interruption would leave half a device. */
	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, &before);

	plan->has_mac = plan->rail_count &&
			netdev_derive_mac(plan->name, plan->rails[0].name, plan->mac);
	status = netns_run(plan->netns, create_netdev, &creation);
	if (!status) {
		status = confine(plan) ?: netns_run(plan->netns, create_rdma, &creation) ?:
			 equip(plan, whole);
		/* If the RDMA device's name is taken, that name is another's: undo by index. */
		if (status && !creation.linked)
			netdev_delete(&creation.netdev);
		else if (status)
			netns_run(plan->netns, delete_device, plan);
		netlink_close(&creation.netdev.nl);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	return status;
}

static int take_template(struct config *template, const char *path, struct plan **plan)
{
	if (config_read(template, path))
		return FAILED;
	if (template->count != 1)
		return fail("%s must have one device to be like, not %zu", path, template->count);
	*plan = template->plans;
	return 0;
}

int create_main(int argc, char **argv)
{
	struct plan blank = { .netns = NETNS_OWN }, *plan = &blank;
	struct config template = {};
	unsigned long subnet = 0;
	int option, status = 0;

	for (bool first = true; !status && (option = next_option(argc, argv, plan_options));
	     first = false) {
		if (option == 'l' && !first)
			bad_usage("--like must be the first option");
		else if (option == 'l')
			status = take_template(&template, optarg, &plan);
		else if (option == 's')
			status = number_parse("--subnet", optarg, UINT32_MAX, &subnet);
		else
			status = plan_set(plan, option, optarg);
	}
	if (!status) {
		plan->name = operands(argc, argv, 1, 1)[0];
		if (plan->cgroup && !plan->domain)
			bad_usage("--cgroup needs --domain");
		status = device_check_name(plan->name) ?: plan_shift(plan, subnet) ?:
			 plan_create(plan, true);
	}
	plan_free(&blank);
	config_free(&template);
	return status;
}
