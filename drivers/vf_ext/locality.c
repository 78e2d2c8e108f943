// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Gives each device the shared-memory rails that it is entitled to.
 *
 * There are two layers. Devices of one domain in this kernel meet on their local
 * rails. Guests of one host meet in a region, which serves the devices of its
 * domain, and those of the first network namespace that name none: a guest that
 * has the region is a member already. The handshake finds who is on either, and
 * the protocol core sends by the nearest tier that works.
 *
 * A guest cannot be migrated with a region, so losing one is the sign that it may
 * be about to stand still.
 */
#include <linux/cgroup.h>
#include <linux/ctype.h>

#include "../device.h"
#include "vf_ext.h"

#define DOMAIN_CHARACTERS	"-_."

/* How long peers then wait for us, and for how long that is asked of them. */
#define MIGRATION_PAUSE_MS	60000
#define MIGRATION_TIME_MS	(60 * 60 * 1000)

/* @name has BRAID_DOMAIN_SIZE bytes, or ends sooner. It also names files and units. */
bool braid_domain_valid(const char *name)
{
	size_t length = strnlen(name, BRAID_DOMAIN_SIZE), i;

	for (i = 0; i < length; i++)
		if (!isascii(name[i]) || !(isalnum(name[i]) ||
					   (i && strchr(DOMAIN_CHARACTERS, name[i]))))
			return false;
	return length && length < BRAID_DOMAIN_SIZE;
}

static struct braid_rail *rail_on(struct braid_node *node, struct braid_port *port)
{
	struct braid_rail *rail;

	list_for_each_entry(rail, &node->rail_list, link)
		if (rail->port == port)
			return rail;
	return NULL;
}

/* A container with CAP_NET_ADMIN can move its netdev to the first namespace. */
static bool entitled(struct braid_device *device, const char *domain)
{
	struct braid_node *node = &device->node;

	return *node->domain ? !strcmp(node->domain, domain) :
			       device->by_host && net_eq(dev_net(node->netdev), &init_net);
}

static int attach(struct braid_node *node, struct braid_port *port, const char *name,
		  struct netlink_ext_ack *extack)
{
	struct braid_rail *rail = braid_rail_attach(node, port, name, NULL, extack);

	if (!IS_ERR(rail))
		rail->origin = BRAID_RAIL_NEARBY;
	return PTR_ERR_OR_ZERO(rail);
}

/* For a device that is new, or in a new namespace or domain. */
void braid_locality_update(struct braid_device *device)
{
	struct braid_node *node = &device->node;
	char name[BRAID_RAIL_NAME_SIZE];
	struct braid_port *port = NULL;
	struct braid_rail *rail;
	const char *domain;

	ASSERT_RTNL();

	while ((port = braid_shm_next(port, &domain))) {
		rail = rail_on(node, port);
		snprintf(name, sizeof(name), "shm:%s", domain);
		if (rail && !entitled(device, domain)) {
			braid_rail_remove(rail);
			braid_node_changed(node);
		} else if (!rail && entitled(device, domain)) {
			attach(node, port, name, NULL);
		}
	}
}

void braid_locality_region_came(void)
{
	struct braid_device *device;

	list_for_each_entry(device, &braid_devices, link) {
		braid_node_pause(&device->node, 0, 0);
		braid_locality_update(device);
	}
}

void braid_locality_region_goes(struct braid_port *port)
{
	struct braid_device *device;
	struct braid_rail *rail;

	ASSERT_RTNL();

	list_for_each_entry(device, &braid_devices, link) {
		braid_node_pause(&device->node, MIGRATION_PAUSE_MS, MIGRATION_TIME_MS);
		rail = rail_on(&device->node, port);
		if (rail) {
			braid_rail_remove(rail);
			braid_node_changed(&device->node);
		}
		/* Another region of that domain may have been waiting for its name. */
		braid_locality_update(device);
	}
}

static bool current_is_under(u64 id)
{
#ifdef CONFIG_CGROUPS
	struct cgroup *cgroup;

	guard(rcu)();
	for (cgroup = task_dfl_cgroup(current); cgroup; cgroup = cgroup_parent(cgroup))
		if (cgroup_id(cgroup) == id)
			return true;
#endif
	return false;
}

/* ib_core shows every device in every namespace, unless it is told otherwise. */
bool braid_locality_may_open(struct braid_device *device)
{
	struct braid_node *node = &device->node;

	lockdep_assert_held(&node->mutex);

	return !*node->domain || (net_eq(current->nsproxy->net_ns, dev_net(node->netdev)) &&
				  (!device->cgroup || current_is_under(device->cgroup)));
}

/* A program that may no longer open the device must not be left holding it. */
static bool enter(struct braid_device *device, const char *domain, u64 cgroup)
{
	guard(braid_noio)(&device->node.mutex);
	if (device->opened)
		return false;
	device->cgroup = cgroup;
	braid_node_set_domain(&device->node, domain);
	braid_node_announce(&device->node);
	return true;
}

/* The caller has checked that the host's administrator asks. */
int braid_locality_join(struct braid_device *device, const char *domain, u64 cgroup,
			struct netlink_ext_ack *extack)
{
	struct braid_node *node = &device->node;
	int err;

	ASSERT_RTNL();

	if (!braid_domain_valid(domain)) {
		NL_SET_ERR_MSG(extack, "a domain's name is a letter or digit, then those or - _ .");
		return -EINVAL;
	}
	if (!*node->domain) {
		/* First what can fail, since a domain is never left. */
		err = attach(node, node->loop.port, "local", extack);
		if (err)
			return err;
		if (enter(device, domain, cgroup)) {
			braid_locality_update(device);
			return 0;
		}
		braid_rail_remove(rail_on(node, node->loop.port));
		braid_node_changed(node);
	}
	NL_SET_ERR_MSG(extack, "a device joins one domain, before it is first opened");
	return -EBUSY;
}
