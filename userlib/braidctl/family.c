// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Requests to Braid's own generic netlink family. */
#include <errno.h>
#include <net/if.h>
#include <string.h>

#include "family.h"

/* The kernel's rules for a netdev, where '%' would ask it to pick a number. */
int device_check_name(const char *name)
{
	if (!*name || strlen(name) >= IFNAMSIZ)
		return fail("a device's name has 1 to %d characters, unlike '%s'",
			    IFNAMSIZ - 1, name);
	if (strpbrk(name, "/:% \t\n\v\f\r") || !strcmp(name, ".") || !strcmp(name, ".."))
		return fail("'%s' is not a valid name for a network interface", name);
	return 0;
}

static struct nlmsghdr *genl_begin(struct netlink *nl, uint16_t family,
				   uint8_t command, uint16_t flags)
{
	struct nlmsghdr *request = netlink_begin(nl, family, flags);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	header->cmd = command;
	header->version = BRAID_GENL_VERSION;
	return request;
}

static void family_read_id(const struct nlmsghdr *reply, void *data)
{
	struct attrs attrs = attrs_of_message(reply, GENL_HDRLEN);
	const struct nlattr *id = attrs_find(attrs, CTRL_ATTR_FAMILY_ID);
	struct netlink *nl = data;

	if (id)
		nl->family = mnl_attr_get_u16(id);
	/* The events are its first group. */
	attrs = attrs_of_nest(attrs_find(attrs, CTRL_ATTR_MCAST_GROUPS));
	id = attrs_find(attrs_of_nest(attrs_next(attrs, NULL)), CTRL_ATTR_MCAST_GRP_ID);
	if (id)
		nl->group = mnl_attr_get_u32(id);
}

static int no_device(const char *name)
{
	return fail("there is no Braid device named %s", name);
}

/* Without the module the family stays 0, which is an error if @name is given. */
static int family_open(struct netlink *nl, const char *name)
{
	struct nlmsghdr *request;
	int err;

	if ((name && device_check_name(name)) || netlink_open(nl, NETLINK_GENERIC))
		return FAILED;
	request = genl_begin(nl, GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0);
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, BRAID_GENL_NAME);
	err = netlink_call(nl, family_read_id, nl);
	if (!err || (err == -ENOENT && !name))
		return 0;

	netlink_close(nl);
	if (err == -ENOENT)
		return no_device(name);
	return netlink_fail(nl, err, "reach the rdma_braid module");
}

static struct nlmsghdr *family_begin(struct netlink *nl, enum braid_cmd command,
				     const char *name)
{
	struct nlmsghdr *request = genl_begin(nl, nl->family, command,
					      command == BRAID_CMD_GET ? NLM_F_DUMP : 0);

	if (name)
		mnl_attr_put_strz(request, BRAID_A_NAME, name);
	return request;
}

static int family_finish(struct netlink *nl, const char *verb, const char *object)
{
	int err = netlink_call(nl, NULL, NULL);

	netlink_close(nl);
	return err ? netlink_fail(nl, err, "%s %s", verb, object) : 0;
}

struct dump {
	netlink_reader *reader;
	void *data;
	bool found;
};

static void family_read_record(const struct nlmsghdr *reply, void *data)
{
	struct dump *dump = data;

	dump->found = true;
	if (dump->reader)
		dump->reader(reply, dump->data);
}

/* Give @reader the records of device @name, which must exist, or of all. */
int family_dump(const char *name, netlink_reader *reader, void *data)
{
	struct dump dump = { .reader = reader, .data = data };
	struct netlink nl;
	int err = 0;

	if (family_open(&nl, name))
		return FAILED;
	if (nl.family) {
		family_begin(&nl, BRAID_CMD_GET, name);
		err = netlink_call(&nl, family_read_record, &dump);
	}
	netlink_close(&nl);

	if (name && (err == -ENODEV || (!err && !dump.found)))
		return no_device(name);
	return err ? netlink_fail(&nl, err, "read the devices' state") : 0;
}

static int begin_rail(struct netlink *nl, enum braid_cmd command, const char *name,
		      const struct rail *rail)
{
	struct nlmsghdr *request;
	struct nlattr *nest;

	if (family_open(nl, name))
		return FAILED;
	request = family_begin(nl, command, name);
	nest = mnl_attr_nest_start(request, BRAID_A_RAIL);
	rail_put(request, rail);
	mnl_attr_nest_end(request, nest);
	return 0;
}

int family_rail(enum braid_cmd command, const char *name, const struct rail *rail)
{
	struct netlink nl;

	return begin_rail(&nl, command, name, rail) ?:
	       family_finish(&nl, command == BRAID_CMD_RAIL_ADD ? "add rail" : "delete rail",
			     rail->name);
}

/* Adds a rail, unless its interface or RDMA port is @absent. */
int family_offer_rail(const char *name, const struct rail *rail, bool *absent)
{
	struct netlink nl;
	int err;

	if (begin_rail(&nl, BRAID_CMD_RAIL_ADD, name, rail))
		return FAILED;
	err = netlink_call(&nl, NULL, NULL);
	netlink_close(&nl);
	*absent = err == -ENODEV;
	return err && !*absent ? netlink_fail(&nl, err, "add rail %s to %s", rail->name, name) : 0;
}

int family_rule(enum braid_cmd command, const char *name, const struct rule *rule)
{
	char text[PREFIX_TEXT_SIZE];
	struct nlmsghdr *request;
	struct nlattr *nest;
	struct netlink nl;

	if (family_open(&nl, name))
		return FAILED;
	request = family_begin(&nl, command, name);
	nest = mnl_attr_nest_start(request, BRAID_A_RULE);
	mnl_attr_put(request, BRAID_A_RULE_PREFIX, sizeof(rule->prefix.address),
		     &rule->prefix.address);
	mnl_attr_put_u8(request, BRAID_A_RULE_PREFIX_LEN, rule->prefix.length);
	if (rule->has_via) {
		mnl_attr_put(request, BRAID_A_RULE_VIA, sizeof(rule->via.address),
			     &rule->via.address);
		mnl_attr_put_u8(request, BRAID_A_RULE_VIA_LEN, rule->via.length);
	}
	mnl_attr_nest_end(request, nest);
	return family_finish(&nl, command == BRAID_CMD_RULE_ADD ? "add peer" : "delete peer",
			     prefix_format(&rule->prefix, text));
}

int family_join(const char *name, const char *domain, uint64_t cgroup)
{
	struct nlmsghdr *request;
	struct netlink nl;

	if (family_open(&nl, name))
		return FAILED;
	request = family_begin(&nl, BRAID_CMD_JOIN, name);
	mnl_attr_put_strz(request, BRAID_A_DOMAIN, domain);
	if (cgroup)
		mnl_attr_put_u64(request, BRAID_A_CGROUP, cgroup);
	return family_finish(&nl, "join domain", domain);
}

int family_mesh(const char *name, uint8_t x, uint8_t y)
{
	struct nlmsghdr *request;
	struct netlink nl;

	if (family_open(&nl, name))
		return FAILED;
	request = family_begin(&nl, BRAID_CMD_MESH, name);
	mnl_attr_put_u8(request, BRAID_A_MESH_X, x);
	mnl_attr_put_u8(request, BRAID_A_MESH_Y, y);
	return family_finish(&nl, "take a place in a mesh for", name);
}

int family_pause(const char *name, uint32_t ms)
{
	struct netlink nl;

	if (family_open(&nl, name))
		return FAILED;
	mnl_attr_put_u32(family_begin(&nl, BRAID_CMD_PAUSE, name), BRAID_A_PAUSE, ms);
	return family_finish(&nl, "announce a pause of", name);
}

int family_key(const char *name, const uint8_t *key)
{
	struct netlink nl;
	int status;

	if (family_open(&nl, name))
		return FAILED;
	mnl_attr_put(family_begin(&nl, BRAID_CMD_KEY, name), BRAID_A_KEY, BRAID_KEY_SIZE, key);
	status = family_finish(&nl, "give a key to", name);
	explicit_bzero(nl.request, sizeof(nl.request));
	return status;
}

int family_ping(const char *name, const struct in6_addr *address)
{
	struct netlink nl;

	if (family_open(&nl, name))
		return FAILED;
	mnl_attr_put(family_begin(&nl, BRAID_CMD_PING, name), BRAID_A_ADDRESS, sizeof(*address),
		     address);
	return family_finish(&nl, "ping from", name);
}

/* Opens a socket that hears the events of all devices. @name, if given, must exist. */
int family_listen(struct netlink *nl, const char *name)
{
	if ((name && family_dump(name, NULL, NULL)) || family_open(nl, name))
		return FAILED;
	if (!nl->group)
		fail("module rdma_braid is not loaded, or is older than this program");
	else if (mnl_socket_setsockopt(nl->socket, NETLINK_ADD_MEMBERSHIP, &nl->group,
				       sizeof(nl->group)))
		fail("cannot listen for events: %s", strerror(errno));
	else
		return 0;
	netlink_close(nl);
	return FAILED;
}

/* This returns once the netdev and the RDMA device are both gone. */
int family_delete(const char *name)
{
	struct netlink nl;

	if (family_open(&nl, name))
		return FAILED;
	family_begin(&nl, BRAID_CMD_DELETE, name);
	return family_finish(&nl, "delete", name);
}
