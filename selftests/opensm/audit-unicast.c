// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Following packets through the unicast tables.
 */
#include <stdlib.h>

#include "audit.h"

/* Fills @path, which has room for MAX_NODES, with the ports that the packet leaves by. */
bool follow_unicast(struct node *from, struct node *to, int lid, struct port **path, int *length)
{
	struct node *here = from;
	int number;

	for (*length = 0; *length < MAX_NODES; here = path[(*length)++]->peer->node) {
		number = here->is_switch ? here->unicast[lid] : here == from;
		if (here == to && !number)
			return true;
		if (number > here->last_port || !here->ports[number].peer)
			return fault("LID %d from %s is lost at %s", lid, from->name, here->name);
		path[*length] = &here->ports[number];
		if (*length)
			note_wait(path[*length - 1], path[*length]);
	}
	return fault("LID %d from %s goes round in circles", lid, from->name);
}

static struct node *lowest(struct node *a, struct node *b)
{
	return !a || b->guid < a->guid ? b : a;
}

/* As documented: from the corner with the lowest GUID, towards its lower neighbour. */
static int first_axis(void)
{
	struct node *node, *origin = NULL, *next = NULL;
	int axis, last[2] = {};
	struct port *port;

	for_each_node(node)
		for (axis = 0; axis < 2; axis++)
			if (node->place[axis] > last[axis])
				last[axis] = node->place[axis];
	for_each_node(node)
		if (node->is_switch && (!node->place[0] || node->place[0] == last[0]) &&
		    (!node->place[1] || node->place[1] == last[1]))
			origin = lowest(origin, node);
	if (!origin)
		die("there is no corner");
	for_each_port(port, origin)
		if (port->peer && port->peer->node->is_switch)
			next = lowest(next, port->peer->node);
	return next && next->place[0] == origin->place[0];
}

static bool is_xy(struct node *from, struct node *to, struct port **path, int length, int first)
{
	const struct node *here, *next;
	int i, axis;

	for (i = 0; i < length; i++) {
		here = path[i]->node;
		next = path[i]->peer->node;
		if (!here->is_switch || !next->is_switch)
			continue;
		axis = here->place[first] != to->place[first] ? first : !first;
		if (abs(next->place[axis] - to->place[axis]) >=
		    abs(here->place[axis] - to->place[axis]))
			return fault("%s to %s leaves the XY route at %s", from->name, to->name,
				     here->name);
	}
	return true;
}

static bool check_pair(struct node *from, struct node *to, int first)
{
	struct port *path[MAX_NODES];
	int lid, length;

	for (lid = to->lid; lid < to->lid + to->lids; lid++)
		if (!follow_unicast(from, to, lid, path, &length) ||
		    (first >= 0 && !is_xy(from, to, path, length, first)))
			return false;
	return true;
}

/* Any route will do if @first is negative. */
static bool check_pairs(int first)
{
	struct node *from, *to;

	for_each_node(from)
		for_each_node(to)
			if (from != to && !check_pair(from, to, first))
				return false;
	return true;
}

bool check_reach(void)
{
	return check_pairs(-1);
}

bool check_xy(void)
{
	return check_pairs(first_axis());
}
