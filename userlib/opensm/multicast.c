// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The multicast forwarding tables.
 *
 * A group whose MGID names a source gets the union of the XY paths from it,
 * which makes no turn that unicast does not. Every other group gets a part of
 * one tree: the middle row and all the columns. That turns from y to x, but only
 * into the middle row, and whatever leaves that row heads away from it for good.
 * So no cycle of waiting channels can form, as it could with two such rows.
 */
#include "engine.h"

/* The rectangle round some points. */
struct extent {
	bool any;
	struct braid_xy_point low;
	struct braid_xy_point high;
};

/* On the shared tree, only the outermost members decide which links are used. */
struct spread {
	struct extent all;
	struct extent columns[UINT8_MAX + 1];
};

struct tree {
	struct engine *engine;
	uint16_t mlid;
	const osm_port_t *source;
	struct mesh_outlet root;
	struct spread members;
	struct spread receivers;
	/* The BRAID_XY_BIT()s of each of the mesh's switches. */
	uint8_t ways[];
};

static osm_mcast_tbl_t *table_of(const struct tree *tree, const struct mesh_switch *at)
{
	osm_switch_t *sw = osm_get_switch_by_guid(&tree->engine->osm->subn, at->guid);

	return sw ? osm_switch_get_mcast_tbl_ptr(sw) : NULL;
}

static void add_outlet(const struct tree *tree, const struct mesh_outlet *outlet)
{
	osm_mcast_tbl_t *table = table_of(tree, outlet->at);

	if (table)
		osm_mcast_tbl_set(table, tree->mlid, outlet->port);
}

static void add_path(void *context, const osm_port_t *port, bool receives)
{
	struct tree *tree = context;
	const struct mesh *mesh = &tree->engine->mesh;
	struct mesh_outlet outlet;
	size_t i;

	/* A source's own adapter gives it its copy. */
	if (!receives || port == tree->source || !mesh_find_outlet(mesh, port, &outlet))
		return;
	add_outlet(tree, &outlet);
	for (i = 0; i < mesh->count; i++)
		tree->ways[i] |= braid_xy_branch(&mesh->grid, tree->root.at->point,
						 mesh->switches[i].point, outlet.at->point);
}

/* A source that is not there sends nothing. The sweep that finds it routes every group. */
static void plan_from_source(struct tree *tree, osm_mgrp_box_t *box, uint16_t lid)
{
	tree->source = osm_get_port_by_lid_ho(&tree->engine->osm->subn, lid);
	if (tree->source && mesh_find_outlet(&tree->engine->mesh, tree->source, &tree->root))
		members_visit(box, add_path, tree);
}

static void extend(struct extent *extent, struct braid_xy_point point)
{
	if (!extent->any)
		*extent = (struct extent) { true, point, point };
	extent->low.x = MIN(extent->low.x, point.x);
	extent->low.y = MIN(extent->low.y, point.y);
	extent->high.x = MAX(extent->high.x, point.x);
	extent->high.y = MAX(extent->high.y, point.y);
}

static void spread_to(struct spread *spread, struct braid_xy_point point)
{
	extend(&spread->all, point);
	extend(&spread->columns[point.x], point);
}

static void add_member(void *context, const osm_port_t *port, bool receives)
{
	struct tree *tree = context;
	struct mesh_outlet outlet;

	if (!mesh_find_outlet(&tree->engine->mesh, port, &outlet))
		return;
	spread_to(&tree->members, outlet.at->point);
	if (receives) {
		spread_to(&tree->receivers, outlet.at->point);
		add_outlet(tree, &outlet);
	}
}

/* Whether any of @spread is on the far side of the shared tree's link from @here. */
static bool lies_beyond(const struct spread *spread, struct braid_xy_point here,
			enum braid_xy_way way, int spine)
{
	const struct extent *all = &spread->all, *column = &spread->columns[here.x];
	bool elsewhere = all->any && (all->low.x != here.x || all->high.x != here.x);

	switch (way) {
	case BRAID_XY_EAST:
		return here.y == spine && all->any && all->high.x > here.x;
	case BRAID_XY_WEST:
		return here.y == spine && all->any && all->low.x < here.x;
	case BRAID_XY_NORTH:
		return (column->any && column->high.y > here.y) || (here.y < spine && elsewhere);
	default:
		return (column->any && column->low.y < here.y) || (here.y > spine && elsewhere);
	}
}

/* Any member may send, so a link is used if it has one behind it and a receiver ahead. */
static void plan_shared(struct tree *tree, osm_mgrp_box_t *box)
{
	const struct mesh *mesh = &tree->engine->mesh;
	int spine = mesh->grid.rows / 2;
	struct braid_xy_point here, next;
	enum braid_xy_way way;
	size_t i;

	members_visit(box, add_member, tree);
	for (i = 0; i < mesh->count; i++) {
		here = mesh->switches[i].point;
		for (way = 0; way < BRAID_XY_HERE; way++)
			if (braid_xy_neighbour(&mesh->grid, here, way, &next) &&
			    lies_beyond(&tree->receivers, here, way, spine) &&
			    lies_beyond(&tree->members, next, braid_xy_opposite(way), spine))
				tree->ways[i] |= BRAID_XY_BIT(way);
	}
}

static void write_ways(const struct tree *tree, const struct mesh_switch *at, unsigned int ways)
{
	int block = (tree->mlid - IB_LID_MCAST_START_HO) / IB_MCAST_BLOCK_SIZE;
	osm_mcast_tbl_t *table = table_of(tree, at);
	enum braid_xy_way way;

	if (!table)
		return;
	for (way = 0; way < BRAID_XY_HERE; way++)
		if (ways & BRAID_XY_BIT(way))
			osm_mcast_tbl_set(table, tree->mlid, at->ports[way]);
	/*
	 * OpenSM sends no block above the last in which it set a bit. An empty
	 * entry must get there too, or a sender's switch could go on using what
	 * an earlier subnet manager left.
	 */
	table->max_block_in_use = MAX(table->max_block_in_use, block);
}

static uint16_t source_lid(osm_mgrp_box_t *box)
{
	struct braid_xy_group name;
	osm_mgrp_t *group;

	/* OpenSM can be told to give several groups one MLID. */
	if (cl_qlist_count(&box->mgrp_list) != 1)
		return BRAID_XY_SHARED;
	group = PARENT_STRUCT(cl_qlist_head(&box->mgrp_list), osm_mgrp_t, list_item);
	if (!braid_xy_mgid_parse(group->mcmember_rec.mgid.raw, &name))
		return BRAID_XY_SHARED;
	return name.source_lid;
}

/* OpenSM has cleared this MLID on every switch. */
ib_api_status_t multicast_route(void *context, osm_mgrp_box_t *box)
{
	struct engine *engine = context;
	uint16_t lid = source_lid(box);
	struct tree *tree;
	size_t i;

	tree = calloc(1, sizeof(*tree) + engine->mesh.count);
	if (!tree)
		return IB_INSUFFICIENT_MEMORY;
	tree->engine = engine;
	tree->mlid = box->mlid;
	if (lid == BRAID_XY_SHARED)
		plan_shared(tree, box);
	else
		plan_from_source(tree, box, lid);
	for (i = 0; i < engine->mesh.count; i++)
		write_ways(tree, &engine->mesh.switches[i], tree->ways[i]);
	free(tree);
	members_routed(engine, box);
	return IB_SUCCESS;
}
