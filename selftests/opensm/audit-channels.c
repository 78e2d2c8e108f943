// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Virtual lanes, and the graph of which channel may wait for which.
 */
#include "audit.h"

enum mark { UNSEEN, ON_PATH, CLEARED };

static enum mark marks[MAX_NODES][MAX_PORTS];

void note_wait(struct port *holding, const struct port *wanted)
{
	holding->waits |= 1U << wanted->number;
}

static bool leads_to_no_cycle(const struct port *port)
{
	enum mark *mark = &marks[port->node - nodes][port->number];
	const struct port *next;

	if (*mark == ON_PATH)
		return fault("the channel from %s to %s can wait for itself", port->node->name,
			     port->peer->node->name);
	if (*mark == CLEARED || !port->peer)
		return true;
	*mark = ON_PATH;
	for_each_port(next, port->peer->node)
		if (port->waits >> next->number & 1 && !leads_to_no_cycle(next))
			return false;
	*mark = CLEARED;
	return true;
}

/* All traffic may use one service level, so lanes cannot be counted on to break a cycle. */
bool check_cycles(void)
{
	struct node *node;
	struct port *port;

	/* These walk every route, which notes the waits. */
	if (!check_reach() || !check_delivery())
		return false;
	for_each_node(node)
		for_each_port(port, node)
			if (!leads_to_no_cycle(port))
				return false;
	return true;
}

static bool maps_levels(const struct port *out, int in, int lanes)
{
	int level;

	for (level = 0; level < LEVELS; level++)
		if (out->lane[in][level] != level % lanes)
			return fault("port %d of %s puts level %d on lane %d", out->number,
				     out->node->name, level, out->lane[in][level]);
	return true;
}

static bool shares_equally(const struct port *port, int lanes)
{
	int lane;

	for (lane = 0; lane < LEVELS; lane++)
		if (!port->low[0] || port->high[lane] ||
		    port->low[lane] != (lane < lanes ? port->low[0] : 0))
			return fault("port %d of %s gives lane %d the weights %d and %d",
				     port->number, port->node->name, lane, port->low[lane],
				     port->high[lane]);
	return true;
}

static bool has_lanes(const struct port *out, int lanes)
{
	const struct port *in;

	if (out->lanes != lanes)
		return fault("port %d of %s has %d lanes", out->number, out->node->name,
			     out->lanes);
	for_each_port(in, out->node)
		if (in->peer && !maps_levels(out, out->node->is_switch ? in->number : 0, lanes))
			return false;
	return shares_equally(out, lanes);
}

bool check_lanes(int lanes)
{
	struct node *node;
	struct port *port;

	read_lanes();
	for_each_node(node)
		for_each_port(port, node)
			if (port->peer && !has_lanes(port, lanes))
				return false;
	return true;
}
