/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_OPENSM_MESH_H
#define BRAID_OPENSM_MESH_H

/* OpenSM's structures depend on these options, which its headers read too late. */
#include <opensm/osm_config.h>
#include <opensm/osm_opensm.h>

#include "drivers/vf_ext/xy.h"

#define MESH_FAULT_SIZE	400

/**
 * struct mesh_switch - a switch and its place
 * @guid: in network order. A sweep that fails half way may free OpenSM's own
 *	  object without routing again, so we keep no pointer to that
 * @point: its coordinates
 * @ports: the port that leads each way, or 0 at an edge
 */
struct mesh_switch {
	ib_net64_t guid;
	struct braid_xy_point point;
	uint8_t ports[BRAID_XY_HERE];
};

/* @switches are sorted by @guid. All zeroes is a mesh with no switches. */
struct mesh {
	struct braid_xy_grid grid;
	struct mesh_switch *switches;
	size_t count;
};

/* Where an end port meets the mesh. A switch's own port is port 0. */
struct mesh_outlet {
	const struct mesh_switch *at;
	uint8_t port;
};

bool mesh_survey(struct mesh *mesh, osm_subn_t *subnet, char fault[MESH_FAULT_SIZE]);
void mesh_clear(struct mesh *mesh);
const struct mesh_switch *mesh_find(const struct mesh *mesh, ib_net64_t guid);
bool mesh_find_outlet(const struct mesh *mesh, const osm_port_t *port, struct mesh_outlet *outlet);

#endif
