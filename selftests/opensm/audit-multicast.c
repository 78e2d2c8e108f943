// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Following packets through the multicast tables. A switch copies a packet to
 * every port of its entry but the one that it came in by.
 */
#include "audit.h"

/* A full member or a non-member; the other two states only send. */
#define RECEIVING	0x3

/**
 * struct flood - where the copies of one packet went
 * @index: of its group
 * @sender: a host
 * @via: for each node, the port that sent it its copy
 */
struct flood {
	int index;
	struct node *sender;
	struct port *via[MAX_NODES];
};

static bool receives(int index, const struct node *node)
{
	return groups[index].join_state[node - nodes] & RECEIVING;
}

static bool may_send(int index, const struct node *node)
{
	const struct group *group = &groups[index];

	if (!group->source_lid)
		return group->join_state[node - nodes];
	return group->source_lid >= node->lid && group->source_lid < node->lid + node->lids;
}

static bool send_by(struct flood *flood, struct port *out)
{
	struct node *next;
	struct port *port;

	if (!out->peer)
		return fault("MLID %#x leaves %s by a dead port", FIRST_MLID + flood->index,
			     out->node->name);
	next = out->peer->node;
	if (flood->via[next - nodes])
		return fault("MLID %#x from %s reaches %s twice", FIRST_MLID + flood->index,
			     flood->sender->name, next->name);
	flood->via[next - nodes] = out;
	for_each_port(port, next) {
		if (port == out->peer || !(next->multicast[flood->index] >> port->number & 1))
			continue;
		note_wait(out, port);
		if (!send_by(flood, port))
			return false;
	}
	return true;
}

/* Sends a packet from each host that may, to each group, and has @check look at it. */
static bool check_floods(bool (*check)(const struct flood *flood))
{
	static struct flood flood;
	struct node *node;
	int index;

	for (index = 0; index < group_limit; index++) {
		for_each_node(node) {
			if (!may_send(index, node))
				continue;
			flood = (struct flood) { .index = index, .sender = node };
			if (!send_by(&flood, &node->ports[1]) || !check(&flood))
				return false;
		}
	}
	return true;
}

static bool delivered(const struct flood *flood)
{
	struct node *node;
	bool wanted;

	for_each_node(node) {
		wanted = node != flood->sender && receives(flood->index, node);
		if (!node->is_switch && wanted != !!flood->via[node - nodes])
			return fault("MLID %#x from %s %s %s", FIRST_MLID + flood->index,
				     flood->sender->name, wanted ? "misses" : "strays to",
				     node->name);
	}
	return true;
}

bool check_delivery(void)
{
	return check_floods(delivered);
}

static bool same_as_unicast(const struct flood *flood)
{
	struct port *path[MAX_NODES];
	struct node *node;
	int i, length;

	for_each_node(node) {
		if (!groups[flood->index].source_lid || node == flood->sender ||
		    !receives(flood->index, node))
			continue;
		if (!follow_unicast(flood->sender, node, node->lid, path, &length))
			return false;
		for (i = 0; i < length; i++)
			if (flood->via[path[i]->peer->node - nodes] != path[i])
				return fault("MLID %#x to %s leaves the unicast route at %s",
					     FIRST_MLID + flood->index, node->name,
					     path[i]->node->name);
	}
	return true;
}

bool check_paths(void)
{
	return check_floods(same_as_unicast);
}

static uint32_t needed[MAX_GROUPS][MAX_NODES];

static bool note_needed(const struct flood *flood)
{
	const struct port *port;
	struct node *node;

	for_each_node(node) {
		if (!receives(flood->index, node))
			continue;
		for (port = flood->via[node - nodes]; port; port = flood->via[port->node - nodes])
			needed[flood->index][port->node - nodes] |= 1U << port->number;
		/* In a shared group, a receiver keeps its bit while it is the only sender. */
		port = node->ports[1].peer;
		if (!groups[flood->index].source_lid)
			needed[flood->index][port->node - nodes] |= 1U << port->number;
	}
	return true;
}

/* No entry has a bit that leads no sender's packet to a receiver. */
bool check_tidy(void)
{
	struct node *node;
	uint32_t spare;
	int index;

	if (!check_floods(note_needed))
		return false;
	for (index = 0; index < group_limit; index++) {
		for_each_node(node) {
			spare = node->multicast[index] & ~needed[index][node - nodes];
			if (spare)
				return fault("MLID %#x has the needless ports %#x at %s",
					     FIRST_MLID + index, spare, node->name);
		}
	}
	return true;
}

static bool is_shared(const struct port *port)
{
	int index;

	for (index = 0; index < group_limit; index++)
		if (groups[index].exists && !groups[index].source_lid &&
		    port->node->multicast[index] >> port->number & 1)
			return true;
	return false;
}

static int root_of(const int *parents, int i)
{
	while (parents[i] != i)
		i = parents[i];
	return i;
}

/* The links of all shared groups together close no loop, so one tree holds them all. */
bool check_tree(void)
{
	int i, a, b, parents[MAX_NODES];
	struct node *node;
	struct port *port;

	for (i = 0; i < MAX_NODES; i++)
		parents[i] = i;
	for_each_node(node) {
		for_each_port(port, node) {
			if (!port->peer || port->peer->node < node ||
			    (!is_shared(port) && !is_shared(port->peer)))
				continue;
			a = root_of(parents, node - nodes);
			b = root_of(parents, port->peer->node - nodes);
			if (a == b)
				return fault("the shared groups close a loop between %s and %s",
					     node->name, port->peer->node->name);
			parents[a] = b;
		}
	}
	return true;
}
