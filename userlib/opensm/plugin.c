// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * OpenSM loads only event plug-ins. This one registers the routing engine, which
 * OpenSM sets up if its configuration names it.
 */
#include <opensm/osm_version.h>
#include <syslog.h>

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
	struct engine *engine;

	/* OpenSM compares versions, but not the options that move its fields. */
	if (osm->sm.p_log != &osm->log || osm->sm.p_lock != &osm->lock) {
		syslog(LOG_ERR, ENGINE_NAME ": built with the headers of a different OpenSM");
		return -1;
	}
	engine = calloc(1, sizeof(*engine));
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

/* Returns the context for report(), or NULL on failure. */
static void *create(osm_opensm_t *osm)
{
	const external_routing_engine_module_t module = { .name = ENGINE_NAME, .setup = setup };

	return osm_register_external_routing_engine(osm, &module, NULL) == CL_SUCCESS ? osm : NULL;
}

static void report(void *context, osm_epi_event_id_t event, void *data)
{
	const osm_opensm_t *osm = context;
	const struct osm_routing_engine *hooks;

	/* This one comes from the thread that routes. */
	if (event != OSM_EVENT_ID_SUBNET_UP)
		return;
	hooks = osm->routing_engine_used;
	if (hooks && hooks->destroy == destroy)
		lanes_finish(hooks->context);
}

__attribute__((visibility("default")))
osm_event_plugin_t osm_event_plugin = {
	.osm_version = OSM_VERSION,
	.create = create,
	.report = report,
};
