// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Finding switches and end ports in a mesh that has been surveyed.
 */
#include <stdlib.h>

#include "mesh.h"

void mesh_clear(struct mesh *mesh)
{
	free(mesh->switches);
	*mesh = (struct mesh) {};
}

static int compare_guid(const void *key, const void *element)
{
	ib_net64_t guid = *(const ib_net64_t *)key;
	const struct mesh_switch *sw = element;

	return (guid > sw->guid) - (guid < sw->guid);
}

const struct mesh_switch *mesh_find(const struct mesh *mesh, ib_net64_t guid)
{
	if (!mesh->count)
		return NULL;
	return bsearch(&guid, mesh->switches, mesh->count, sizeof(*mesh->switches), compare_guid);
}

bool mesh_find_outlet(const struct mesh *mesh, const osm_port_t *port, struct mesh_outlet *outlet)
{
	const osm_physp_t *end = port->p_physp;

	if (end && !port->p_node->sw)
		end = osm_physp_get_remote(end);
	if (!end)
		return false;
	outlet->at = mesh_find(mesh, osm_node_get_node_guid(end->p_node));
	outlet->port = osm_physp_get_port_num(end);
	return outlet->at;
}
