// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reading a fabric with directed-route packets, which depend on none of the
 * tables under test.
 */
#include <infiniband/mad.h>
#include <stdlib.h>
#include <string.h>

#include "audit.h"

#define MLIDS_PER_BLOCK	32
#define PORTS_PER_MASK	16
#define LOW_TABLE	1
#define HIGH_TABLE	3

struct node nodes[MAX_NODES];
int node_count;

static ib_portid_t routes[MAX_NODES];
static struct ibmad_port *mad_port;

/* The answer lasts until the next question. */
static uint8_t *ask_at(ib_portid_t *route, unsigned int attribute, unsigned int modifier)
{
	static uint8_t answer[TABLE_SIZE];

	memset(answer, 0, sizeof(answer));
	if (!smp_query_via(answer, route, attribute, modifier, 0, mad_port))
		die("no answer about attribute %#x from %s", attribute, portid2str(route));
	return answer;
}

static uint8_t *ask(const struct node *node, unsigned int attribute, unsigned int modifier)
{
	return ask_at(&routes[node - nodes], attribute, modifier);
}

static void describe(struct node *node)
{
	uint8_t *info;
	char *end;
	int i;

	if (node->last_port >= MAX_PORTS)
		die("too many ports");
	for (i = 0; i <= node->last_port; i++) {
		node->ports[i].node = node;
		node->ports[i].number = i;
	}
	memcpy(node->name, ask(node, IB_ATTR_NODE_DESC, 0), TABLE_SIZE);
	node->place[0] = strtol(node->name + 1, &end, 10);
	if (*end != '.')
		die("%s is not named after its place", node->name);
	node->place[1] = strtol(end + 1, NULL, 10);
	info = ask(node, IB_ATTR_PORT_INFO, !node->is_switch);
	node->lid = mad_get_field(info, 0, IB_PORT_LID_F);
	node->lids = 1 << mad_get_field(info, 0, IB_PORT_LMC_F);
	if (!node->lid || node->lid + node->lids > MAX_LIDS)
		die("%s has LID %d", node->name, node->lid);
}

/* Returns the port at which @route arrives. */
static struct port *visit(ib_portid_t *route)
{
	uint8_t *info = ask_at(route, IB_ATTR_NODE_INFO, 0);
	uint64_t guid = mad_get_field64(info, 0, IB_NODE_GUID_F);
	int arrival = mad_get_field(info, 0, IB_NODE_LOCAL_PORT_F);
	struct node *node;

	for_each_node(node)
		if (node->guid == guid)
			return &node->ports[arrival];
	if (node_count == MAX_NODES)
		die("too many nodes");
	routes[node_count++] = *route;
	node->guid = guid;
	node->is_switch = mad_get_field(info, 0, IB_NODE_TYPE_F) == IB_NODE_SWITCH;
	node->last_port = mad_get_field(info, 0, IB_NODE_NPORTS_F);
	describe(node);
	return &node->ports[arrival];
}

static void explore(struct port *port)
{
	uint8_t *info = ask(port->node, IB_ATTR_PORT_INFO, port->number);
	int code = mad_get_field(info, 0, IB_PORT_OPER_VLS_F);
	ib_portid_t route = routes[port->node - nodes];

	port->lanes = code ? 1 << (code - 1) : 0;
	if (port->peer || mad_get_field(info, 0, IB_PORT_STATE_F) <= 1)
		return;
	route.drpath.p[++route.drpath.cnt] = port->number;
	port->peer = visit(&route);
	port->peer->peer = port;
}

void read_cabling(void)
{
	int classes[] = { IB_SMI_CLASS, IB_SMI_DIRECT_CLASS };
	ib_portid_t self = {};
	struct node *node;
	struct port *port;

	mad_port = mad_rpc_open_port(NULL, 0, classes, 2);
	if (!mad_port)
		die("cannot open the port");
	visit(&self);
	for_each_node(node)
		for_each_port(port, node)
			explore(port);
}

static void read_multicast(struct node *node, int block, int position)
{
	uint8_t *masks = ask(node, IB_ATTR_MULTICASTFORWTBL, position << 28 | block);
	uint32_t mask;
	int i;

	for (i = 0; i < MLIDS_PER_BLOCK; i++) {
		mask = masks[2 * i] << 8 | masks[2 * i + 1];
		node->multicast[block * MLIDS_PER_BLOCK + i] |= mask << position * PORTS_PER_MASK;
	}
}

void read_routes(void)
{
	int block, position, top;
	struct node *node;

	for_each_node(node) {
		if (!node->is_switch)
			continue;
		top = mad_get_field(ask(node, IB_ATTR_SWITCH_INFO, 0), 0, IB_SW_LINEAR_FDB_TOP_F);
		if (top >= MAX_LIDS)
			die("%s has too many LIDs", node->name);
		for (block = 0; block * TABLE_SIZE <= top; block++)
			memcpy(node->unicast + block * TABLE_SIZE,
			       ask(node, IB_ATTR_LINEARFORWTBL, block), TABLE_SIZE);
		memset(node->unicast + top + 1, 0xff, MAX_LIDS - top - 1);
		for (block = 0; block * MLIDS_PER_BLOCK < group_limit; block++)
			for (position = 0; position * PORTS_PER_MASK <= node->last_port; position++)
				read_multicast(node, block, position);
	}
}

static void read_map(struct port *out, int in)
{
	uint8_t *map = ask(out->node, IB_ATTR_SLVL_TABLE, in ? in << 8 | out->number : 0);
	int level;

	for (level = 0; level < LEVELS; level++)
		out->lane[in][level] = level % 2 ? map[level / 2] & 0xf : map[level / 2] >> 4;
}

static void read_weights(const struct port *port, int table, int *weights)
{
	uint8_t *entries = ask(port->node, IB_ATTR_VL_ARBITRATION, table << 16 | port->number);
	int i;

	for (i = 0; i < TABLE_SIZE; i += 2)
		weights[entries[i] & 0xf] += entries[i + 1];
}

static void read_port_lanes(struct port *out)
{
	struct port *in;

	read_weights(out, LOW_TABLE, out->low);
	read_weights(out, HIGH_TABLE, out->high);
	for_each_port(in, out->node)
		if (in->peer)
			read_map(out, out->node->is_switch ? in->number : 0);
}

void read_lanes(void)
{
	struct node *node;
	struct port *port;

	for_each_node(node)
		for_each_port(port, node)
			if (port->peer)
				read_port_lanes(port);
}
