// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Reading the cabling from OpenSM, and accepting it only if it is a whole mesh.
 */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "layout.h"
#include "mesh.h"

#define MAX_SIDE	256

struct survey {
	osm_subn_t *subnet;
	struct mesh *mesh;
	struct layout layout;
	struct vertex **cells;
	char *fault;
};

static bool __attribute__((format(printf, 2, 3)))
refuse(struct survey *survey, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(survey->fault, MESH_FAULT_SIZE, format, arguments);
	va_end(arguments);
	return false;
}

/* OpenSM's map is in the order that mesh_find() needs. */
static bool list_switches(struct survey *survey)
{
	cl_qmap_t *map = &survey->subnet->sw_guid_tbl;
	size_t i, count = cl_qmap_count(map);
	cl_map_item_t *item = cl_qmap_head(map);
	const osm_node_t *node;
	struct vertex *v;

	if (!count)
		return refuse(survey, "there are no switches");
	survey->mesh->switches = calloc(count, sizeof(*survey->mesh->switches));
	survey->layout.vertices = calloc(count, sizeof(*v));
	if (!survey->mesh->switches || !survey->layout.vertices)
		return refuse(survey, "out of memory");
	survey->mesh->count = count;
	survey->layout.count = count;

	for (i = 0; i < count; i++, item = cl_qmap_next(item)) {
		node = ((osm_switch_t *)item)->p_node;
		survey->mesh->switches[i].guid = osm_node_get_node_guid(node);
		v = &survey->layout.vertices[i];
		v->guid = cl_ntoh64(osm_node_get_node_guid(node));
		snprintf(v->name, sizeof(v->name), "\"%.64s\" (0x%016" PRIx64 ")", node->print_desc,
			 v->guid);
	}
	return true;
}

static struct vertex *switch_beyond(struct survey *survey, osm_node_t *node, uint8_t port)
{
	osm_node_t *remote = osm_node_get_remote_node(node, port, NULL);
	const struct mesh_switch *found;

	found = remote ? mesh_find(survey->mesh, osm_node_get_node_guid(remote)) : NULL;
	return found ? &survey->layout.vertices[found - survey->mesh->switches] : NULL;
}

static bool read_links(struct survey *survey, struct vertex *v)
{
	osm_switch_t *sw = osm_get_switch_by_guid(survey->subnet, cl_hton64(v->guid));
	struct vertex *other;
	unsigned int port;

	for (port = 1; port < sw->num_ports; port++) {
		other = switch_beyond(survey, sw->p_node, port);
		if (!other)
			continue;
		if (other == v)
			return refuse(survey, "port %u of %s leads back to the same switch", port,
				      v->name);
		if (layout_linked(v, other))
			return refuse(survey, "port %u of %s is a second link to %s", port, v->name,
				      other->name);
		if (v->degree == LAYOUT_DEGREE)
			return refuse(survey, "%s is linked to more than four switches", v->name);
		v->neighbours[v->degree] = other;
		v->ports[v->degree++] = port;
	}
	return true;
}

static bool links_are_short(struct survey *survey, const struct vertex *v)
{
	const struct vertex *other;
	int i;

	for (i = 0; v->placed && i < v->degree; i++) {
		other = v->neighbours[i];
		if (other->placed && abs(other->x - v->x) + abs(other->y - v->y) != 1)
			return refuse(survey, "port %u of %s leads to %s, which is not beside it",
				      v->ports[i], v->name, other->name);
	}
	return true;
}

static struct vertex **cell(struct survey *survey, int x, int y)
{
	return &survey->cells[y * survey->layout.columns + x];
}

static bool fill_cells(struct survey *survey)
{
	struct layout *layout = &survey->layout;
	struct vertex *v, **place;

	if (layout->columns > MAX_SIDE || layout->rows > MAX_SIDE)
		return refuse(survey, "a side has more than %d switches", MAX_SIDE);
	survey->cells = calloc((size_t)layout->columns * layout->rows, sizeof(struct vertex *));
	if (!survey->cells)
		return refuse(survey, "out of memory");
	for_each_vertex(v, layout) {
		if (!v->placed)
			continue;
		place = cell(survey, v->x, v->y);
		if (*place)
			return refuse(survey, "%s and %s are cabled into the same place", v->name,
				      (*place)->name);
		*place = v;
	}
	return true;
}

/* Of those without a place, one that is linked to the rest is nearest to the fault. */
static bool neighbours_are_placed(struct survey *survey, const struct vertex *v)
{
	int i;

	for (i = 0; v->placed && i < v->degree; i++)
		if (!v->neighbours[i]->placed)
			return refuse(survey,
				      "a link at or near %s, on port %u of %s, is missing or wrong",
				      v->neighbours[i]->name, v->ports[i], v->name);
	return true;
}

static struct braid_xy_point point_of(const struct vertex *v)
{
	return (struct braid_xy_point) { v->x, v->y };
}

static struct braid_xy_grid grid_of(const struct layout *layout)
{
	return (struct braid_xy_grid) { .columns = layout->columns, .rows = layout->rows };
}

static bool has_every_link(struct survey *survey, const struct vertex *v)
{
	struct braid_xy_grid grid = grid_of(&survey->layout);
	struct braid_xy_point beside;
	const struct vertex *other;
	enum braid_xy_way way;

	if (!v->placed)
		return refuse(survey, "%s is cut off from the other switches", v->name);
	for (way = 0; way < BRAID_XY_HERE; way++) {
		if (!braid_xy_neighbour(&grid, point_of(v), way, &beside))
			continue;
		other = *cell(survey, beside.x, beside.y);
		if (!other)
			return refuse(survey, "a switch is missing beside %s", v->name);
		if (!layout_linked(v, other))
			return refuse(survey, "the link between %s and %s is missing", v->name,
				      other->name);
	}
	return true;
}

static bool is_mesh(struct survey *survey)
{
	struct layout *layout = &survey->layout;
	struct vertex *v;

	for_each_vertex(v, layout)
		if (!read_links(survey, v))
			return false;
	layout_place(layout);
	for_each_vertex(v, layout)
		if (!links_are_short(survey, v))
			return false;
	for_each_vertex(v, layout)
		if (!neighbours_are_placed(survey, v))
			return false;
	if (!fill_cells(survey))
		return false;
	for_each_vertex(v, layout)
		if (!has_every_link(survey, v))
			return false;
	return true;
}

static void record(struct mesh *mesh, const struct layout *layout)
{
	struct mesh_switch *sw = mesh->switches;
	const struct vertex *v;
	enum braid_xy_way way;
	int i;

	mesh->grid = grid_of(layout);
	for_each_vertex(v, layout) {
		sw->point = point_of(v);
		for (i = 0; i < v->degree; i++) {
			way = braid_xy_next(&mesh->grid, sw->point, point_of(v->neighbours[i]),
					    false);
			sw->ports[way] = v->ports[i];
		}
		sw++;
	}
}

/* Replaces @mesh. On failure it is empty, and @fault says why. */
bool mesh_survey(struct mesh *mesh, osm_subn_t *subnet, char fault[MESH_FAULT_SIZE])
{
	struct survey survey = { .subnet = subnet, .mesh = mesh, .fault = fault };
	bool ok;

	mesh_clear(mesh);
	ok = list_switches(&survey) && is_mesh(&survey);
	if (ok) {
		layout_orient(&survey.layout);
		record(mesh, &survey.layout);
	} else {
		mesh_clear(mesh);
	}
	free(survey.cells);
	free(survey.layout.vertices);
	return ok;
}
