// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * OpenSM loads only event plug-ins. This one does nothing but register the
 * routing engine, which OpenSM sets up if its configuration names it.
 */
#include <opensm/osm_version.h>

#include "engine.h"

/* This is the first hook of a sweep, so a refusal leaves the tables to the next engine. */
static int survey(void *context)
{
	struct engine *engine = context;
	const struct braid_xy_grid *grid = &engine->mesh.grid;
	char fault[MESH_FAULT_SIZE];

	if (!mesh_survey(&engine->mesh, &engine->osm->subn, fault)) {
		engine_log(engine, OSM_LOG_ERROR, "not a mesh: %s", fault);
		return -1;
	}
	engine_log(engine, OSM_LOG_INFO, "a mesh of %u by %u switches", grid->columns, grid->rows);
	/* This asks OpenSM to count hops itself. Its dumps and its SA read them. */
	return 1;
}

static void destroy(void *context)
{
	struct engine *engine = context;

	members_unwatch(engine);
	mesh_clear(&engine->mesh);
	free(engine);
}

static int setup(struct osm_routing_engine *hooks, osm_opensm_t *osm)
{
	struct engine *engine = calloc(1, sizeof(*engine));

	if (!engine)
		return -1;
	engine->osm = osm;
	engine->hooks = hooks;
	if (!members_watch(engine)) {
		free(engine);
		return -1;
	}
	if (!osm->subn.opt.qos)
		engine_log(engine, OSM_LOG_INFO, "qos is off, so lanes are left as they are");

	hooks->context = engine;
	hooks->build_lid_matrices = survey;
	hooks->ucast_build_fwd_tables = unicast_route;
	hooks->mcast_build_stree = multicast_route;
	hooks->update_sl2vl = lanes_map;
	hooks->update_vlarb = lanes_arbitrate;
	hooks->destroy = destroy;
	return 0;
}

/* Anything but NULL means success. */
static void *create(osm_opensm_t *osm)
{
	const external_routing_engine_module_t module = { .name = ENGINE_NAME, .setup = setup };

	return osm_register_external_routing_engine(osm, &module, NULL) == CL_SUCCESS ? osm : NULL;
}

__attribute__((visibility("default")))
osm_event_plugin_t osm_event_plugin = {
	.osm_version = OSM_VERSION,
	.create = create,
};
