// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Turning the kernel's records into a tree of JSON. */
#include <stdio.h>
#include <stdlib.h>

#include <linux/if_ether.h>

#include "family.h"
#include "reason.h"
#include "status.h"

/* Records follow the device or the peer that they belong to. */
struct tree {
	struct json_object *devices;
	struct json_object *device;
	struct json_object *peer;
};

/* json-c takes NULL for null, which is what an absent value becomes. */
static void put_string(struct json_object *object, const char *key, const char *value)
{
	json_object_object_add(object, key, value ? must(json_object_new_string(value)) : NULL);
}

static const char *put_text(struct json_object *object, const char *key,
			    struct attrs attrs, uint16_t type)
{
	const char *text = attr_string(attrs_find(attrs, type));

	put_string(object, key, text);
	return text;
}

static void put_scaled(struct json_object *object, const char *key, struct attrs attrs,
		       uint16_t type, unsigned int times, unsigned int over)
{
	struct json_object *number = NULL;
	uint64_t value;

	if (attr_uint(attrs_find(attrs, type), &value))
		number = must(json_object_new_uint64((value * times + over / 2) / over));
	json_object_object_add(object, key, number);
}

static void put_number(struct json_object *object, const char *key,
		       struct attrs attrs, uint16_t type)
{
	put_scaled(object, key, attrs, type, 1, 1);
}

static void put_flag(struct json_object *object, const char *key,
		     struct attrs attrs, uint16_t type)
{
	json_object_object_add(object, key,
			       must(json_object_new_boolean(!!attrs_find(attrs, type))));
}

static void put_id(struct json_object *object, const char *key,
		   struct attrs attrs, uint16_t type)
{
	const uint8_t *id = attr_bytes(attrs_find(attrs, type), ETH_ALEN);
	char text[3 * ETH_ALEN];

	if (id)
		snprintf(text, sizeof(text), "%02x:%02x:%02x:%02x:%02x:%02x",
			 id[0], id[1], id[2], id[3], id[4], id[5]);
	put_string(object, key, id ? text : NULL);
}

static void put_address(struct json_object *object, const char *key,
			struct attrs attrs, uint16_t type)
{
	const struct in6_addr *address = attr_bytes(attrs_find(attrs, type), sizeof(*address));
	char text[PREFIX_TEXT_SIZE];

	put_string(object, key, address ? address_format(address, text) : NULL);
}

static void put_prefix(struct json_object *object, const char *key,
		       struct attrs attrs, uint16_t type, uint16_t length_type)
{
	const struct in6_addr *address = attr_bytes(attrs_find(attrs, type), sizeof(*address));
	char text[PREFIX_TEXT_SIZE];
	uint64_t length;

	if (address && attr_uint(attrs_find(attrs, length_type), &length))
		put_string(object, key, prefix_format(&(struct prefix){ *address, length }, text));
	else
		put_string(object, key, NULL);
}

static struct json_object *put_array(struct json_object *object, const char *key)
{
	struct json_object *array = must(json_object_new_array());

	json_object_object_add(object, key, array);
	return array;
}

static void put_addresses(struct json_object *object, struct attrs attrs, uint16_t type)
{
	struct json_object *array = put_array(object, "addresses");
	char text[PREFIX_TEXT_SIZE];
	const struct nlattr *attr;

	attrs_for_each(attr, attrs) {
		const struct in6_addr *address = attr_bytes(attr, sizeof(*address));

		if (!address || mnl_attr_get_type(attr) != type)
			continue;
		address_format(address, text);
		json_object_array_add(array, must(json_object_new_string(text)));
	}
}

static void put_reason(struct json_object *object, uint64_t reason,
		       const char *rail, const char *remote)
{
	char *fix = rail ? reason_fix(reason, rail, remote) : NULL;

	put_string(object, "reason", reason_word(reason));
	put_string(object, "fix", fix);
	free(fix);
}

static uint64_t number_or_zero(struct attrs attrs, uint16_t type)
{
	uint64_t value;

	return attr_uint(attrs_find(attrs, type), &value) ? value : 0;
}

static struct json_object *push(struct json_object *array)
{
	struct json_object *object = must(json_object_new_object());

	json_object_array_add(array, object);
	return object;
}

static struct json_object *push_to(struct json_object *parent, const char *key)
{
	return push(json_object_object_get(parent, key));
}

static struct json_object *read_mesh(const struct nlattr *nest)
{
	struct json_object *mesh = must(json_object_new_object());
	struct attrs attrs = attrs_of_nest(nest);

	put_number(mesh, "x", attrs, BRAID_A_GRID_X);
	put_number(mesh, "y", attrs, BRAID_A_GRID_Y);
	put_number(mesh, "columns", attrs, BRAID_A_GRID_COLUMNS);
	put_number(mesh, "rows", attrs, BRAID_A_GRID_ROWS);
	put_flag(mesh, "ring_x", attrs, BRAID_A_GRID_RING_X);
	put_flag(mesh, "ring_y", attrs, BRAID_A_GRID_RING_Y);
	put_id(mesh, "rival", attrs, BRAID_A_GRID_RIVAL);
	return mesh;
}

static void read_device(struct json_object *device, const char *name, struct attrs attrs)
{
	const struct nlattr *mesh = attrs_find(attrs, BRAID_A_DEVICE_MESH);

	put_string(device, "name", name);
	put_id(device, "id", attrs, BRAID_A_DEVICE_ID);
	put_flag(device, "up", attrs, BRAID_A_DEVICE_UP);
	put_flag(device, "auto", attrs, BRAID_A_DEVICE_AUTO);
	put_flag(device, "keyed", attrs, BRAID_A_DEVICE_KEYED);
	put_text(device, "domain", attrs, BRAID_A_DEVICE_DOMAIN);
	json_object_object_add(device, "mesh", mesh ? read_mesh(mesh) : NULL);
	put_addresses(device, attrs, BRAID_A_DEVICE_ADDRESS);
	put_array(device, "rails");
	put_array(device, "rules");
	put_array(device, "conflicts");
	put_array(device, "peers");
}

static void read_rail(struct json_object *rail, struct attrs attrs)
{
	const char *name = put_text(rail, "name", attrs, BRAID_A_RAIL_NAME);
	uint64_t reason = number_or_zero(attrs, BRAID_A_RAIL_REASON);

	put_text(rail, "kind", attrs, BRAID_A_RAIL_KIND);
	put_text(rail, "address", attrs, BRAID_A_RAIL_ADDRESS);
	put_address(rail, "gateway", attrs, BRAID_A_RAIL_GATEWAY);
	put_address(rail, "gid", attrs, BRAID_A_RAIL_GID);
	put_flag(rail, "standby", attrs, BRAID_A_RAIL_STANDBY);
	put_number(rail, "dscp", attrs, BRAID_A_RAIL_DSCP);
	put_number(rail, "sl", attrs, BRAID_A_RAIL_SL);
	put_number(rail, "pkey", attrs, BRAID_A_RAIL_PKEY);
	put_flag(rail, "auto", attrs, BRAID_A_RAIL_AUTO);
	put_text(rail, "device", attrs, BRAID_A_RAIL_DEVICE);
	put_text(rail, "function", attrs, BRAID_A_RAIL_FUNCTION);
	put_flag(rail, "vf", attrs, BRAID_A_RAIL_VIRTUAL);
	put_text(rail, "parent", attrs, BRAID_A_RAIL_PARENT);
	put_number(rail, "numa_node", attrs, BRAID_A_RAIL_NUMA_NODE);
	put_text(rail, "neighbour", attrs, BRAID_A_RAIL_NEIGHBOUR);
	put_number(rail, "mtu", attrs, BRAID_A_RAIL_MTU);
	put_string(rail, "state", reason ? "down" : "up");
	put_reason(rail, reason, name, NULL);
}

static void read_rule(struct json_object *rule, struct attrs attrs)
{
	put_prefix(rule, "prefix", attrs, BRAID_A_RULE_PREFIX, BRAID_A_RULE_PREFIX_LEN);
	put_prefix(rule, "via", attrs, BRAID_A_RULE_VIA, BRAID_A_RULE_VIA_LEN);
}

static void read_conflict(struct json_object *conflict, struct attrs attrs)
{
	put_address(conflict, "address", attrs, BRAID_A_CONFLICT_ADDRESS);
	put_id(conflict, "holder", attrs, BRAID_A_CONFLICT_HOLDER);
	put_id(conflict, "claimant", attrs, BRAID_A_CONFLICT_CLAIMANT);
}

static void read_peer(struct json_object *peer, struct attrs attrs)
{
	put_id(peer, "id", attrs, BRAID_A_PEER_ID);
	put_addresses(peer, attrs, BRAID_A_PEER_ADDRESS);
	put_number(peer, "qps", attrs, BRAID_A_PEER_QPS);
	put_number(peer, "shards", attrs, BRAID_A_PEER_SHARDS);
	put_text(peer, "via", attrs, BRAID_A_PEER_VIA);
	put_number(peer, "pause_ms", attrs, BRAID_A_PEER_PAUSE);
	put_array(peer, "paths");
}

static const char *path_state(uint64_t state)
{
	if (state == BRAID_PATH_UP)
		return "up";
	return state == BRAID_PATH_STALE ? "stale" : "down";
}

static void read_path(struct json_object *path, struct attrs attrs)
{
	const char *rail = put_text(path, "rail", attrs, BRAID_A_PATH_RAIL);
	const char *remote = put_text(path, "remote", attrs, BRAID_A_PATH_REMOTE);

	put_string(path, "state", path_state(number_or_zero(attrs, BRAID_A_PATH_STATE)));
	put_flag(path, "carries", attrs, BRAID_A_PATH_CARRIES);
	put_reason(path, number_or_zero(attrs, BRAID_A_PATH_REASON), rail, remote);
	put_number(path, "packet_size", attrs, BRAID_A_PATH_PACKET_SIZE);
	put_number(path, "packet_limit", attrs, BRAID_A_PATH_PACKET_LIMIT);
	put_scaled(path, "rtt_us", attrs, BRAID_A_PATH_RTT, 1, 1000);
	put_number(path, "answered_ms", attrs, BRAID_A_PATH_ANSWERED);
	put_number(path, "window", attrs, BRAID_A_PATH_WINDOW);
	put_scaled(path, "tx_bps", attrs, BRAID_A_PATH_TX_RATE, 8, 1);
	put_scaled(path, "rx_bps", attrs, BRAID_A_PATH_RX_RATE, 8, 1);
	put_number(path, "tx_bytes", attrs, BRAID_A_PATH_TX_BYTES);
	put_number(path, "rx_bytes", attrs, BRAID_A_PATH_RX_BYTES);
	put_number(path, "tx_packets", attrs, BRAID_A_PATH_TX_PACKETS);
	put_number(path, "lost_packets", attrs, BRAID_A_PATH_LOST_PACKETS);
}

static void read_record(struct tree *tree, const char *name, const struct nlattr *record)
{
	struct attrs attrs = attrs_of_nest(record);
	uint16_t type = mnl_attr_get_type(record);

	if (type == BRAID_A_DEVICE) {
		tree->device = push(tree->devices);
		tree->peer = NULL;
		read_device(tree->device, name, attrs);
	} else if (!tree->device) {
		return;
	} else if (type == BRAID_A_RAIL) {
		read_rail(push_to(tree->device, "rails"), attrs);
	} else if (type == BRAID_A_RULE) {
		read_rule(push_to(tree->device, "rules"), attrs);
	} else if (type == BRAID_A_CONFLICT) {
		read_conflict(push_to(tree->device, "conflicts"), attrs);
	} else if (type == BRAID_A_PEER) {
		tree->peer = push_to(tree->device, "peers");
		read_peer(tree->peer, attrs);
	} else if (type == BRAID_A_PATH && tree->peer) {
		read_path(push_to(tree->peer, "paths"), attrs);
	}
}

static void read_message(const struct nlmsghdr *reply, void *tree)
{
	struct attrs attrs = attrs_of_message(reply, GENL_HDRLEN);
	const char *name = attr_string(attrs_find(attrs, BRAID_A_NAME));
	const struct nlattr *attr;

	attrs_for_each(attr, attrs)
		read_record(tree, name, attr);
}

/* Return: the object that `monitor --json` prints, less its time. */
struct json_object *status_event(const struct nlmsghdr *message)
{
	static const char *const types[] = {
		[BRAID_EVENT_RAIL_ADDED] = "rail-added",
		[BRAID_EVENT_RAIL_DELETED] = "rail-deleted",
		[BRAID_EVENT_RAIL_UP] = "rail-up",
		[BRAID_EVENT_RAIL_DOWN] = "rail-down",
		[BRAID_EVENT_PATH_UP] = "path-up",
		[BRAID_EVENT_PATH_STALE] = "path-stale",
		[BRAID_EVENT_PATH_DOWN] = "path-down",
		[BRAID_EVENT_ADDRESS_FOUND] = "address-found",
		[BRAID_EVENT_ADDRESS_LOST] = "address-lost",
		[BRAID_EVENT_CONFLICT] = "conflict",
		[BRAID_EVENT_REFUSED] = "refused",
	};
	struct attrs outer = attrs_of_message(message, GENL_HDRLEN);
	struct attrs attrs = attrs_of_nest(attrs_find(outer, BRAID_A_EVENT));
	uint64_t type = number_or_zero(attrs, BRAID_A_EVENT_TYPE);
	struct json_object *event = must(json_object_new_object());

	put_text(event, "device", outer, BRAID_A_NAME);
	put_string(event, "event", type < ARRAY_SIZE(types) ? types[type] : "unknown");
	put_id(event, "peer", attrs, BRAID_A_EVENT_PEER);
	put_address(event, "address", attrs, BRAID_A_EVENT_ADDRESS);
	put_text(event, "rail", attrs, BRAID_A_EVENT_RAIL);
	put_text(event, "remote", attrs, BRAID_A_EVENT_REMOTE);
	put_string(event, "reason", reason_word(number_or_zero(attrs, BRAID_A_EVENT_REASON)));
	return event;
}

/* Return: device @name or all devices, or NULL after saying why not. */
struct json_object *status_read(const char *name)
{
	struct tree tree = { .devices = must(json_object_new_array()) };

	if (!family_dump(name, read_message, &tree))
		return tree.devices;
	json_object_put(tree.devices);
	return NULL;
}
