// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * XY routes in the linear forwarding tables.
 */
#include "engine.h"

static void route_lid(const struct mesh *mesh, osm_switch_t *const *tables, uint16_t lid,
		      const struct mesh_outlet *to)
{
	const struct mesh_switch *here;
	enum braid_xy_way way;
	size_t i;

	for (i = 0; i < mesh->count; i++) {
		here = &mesh->switches[i];
		way = braid_xy_next(&mesh->grid, here->point, to->at->point, false);
		tables[i]->new_lft[lid] = way == BRAID_XY_HERE ? to->port : here->ports[way];
	}
}

/* OpenSM has just surveyed the mesh through us, and made empty tables for every LID. */
int unicast_route(void *context)
{
	struct engine *engine = context;
	osm_subn_t *subnet = &engine->osm->subn;
	const struct mesh *mesh = &engine->mesh;
	struct mesh_outlet outlet;
	const osm_port_t *port;
	osm_switch_t **tables;
	size_t i, lid;

	tables = calloc(mesh->count, sizeof(osm_switch_t *));
	if (!tables)
		return -1;
	for (i = 0; i < mesh->count; i++)
		tables[i] = osm_get_switch_by_guid(subnet, mesh->switches[i].guid);

	for (lid = 1; lid < cl_ptr_vector_get_size(&subnet->port_lid_tbl); lid++) {
		port = osm_get_port_by_lid_ho(subnet, lid);
		if (port && mesh_find_outlet(mesh, port, &outlet))
			route_lid(mesh, tables, lid, &outlet);
	}
	free(tables);
	return 0;
}
