// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Who belongs to a group, and who of them receives.
 *
 * OpenSM routes a group again when a port comes or goes, but not when a port
 * that is already in it starts or stops receiving: its own trees ignore that.
 * It tells plug-ins nothing of joins either. So a thread looks for such changes.
 */
#include "engine.h"

#define WATCH_INTERVAL_US	250000
#define RECEIVING		(IB_JOIN_STATE_FULL | IB_JOIN_STATE_NON)

static void visit_group(osm_mgrp_t *group, member_visitor *visit, void *context)
{
	cl_qmap_t *map = &group->mcm_alias_port_tbl;
	const osm_mcm_alias_guid_t *member;
	cl_map_item_t *item;

	for (item = cl_qmap_head(map); item != cl_qmap_end(map); item = cl_qmap_next(item)) {
		member = PARENT_STRUCT(item, osm_mcm_alias_guid_t, map_item);
		visit(context, member->p_base_mcm_port->port, member->scope_state & RECEIVING);
	}
}

/* A port is visited once for each of its GUIDs that has joined, as virtual functions do. */
void members_visit(osm_mgrp_box_t *box, member_visitor *visit, void *context)
{
	cl_qlist_t *list = &box->mgrp_list;
	cl_list_item_t *item;

	for (item = cl_qlist_head(list); item != cl_qlist_end(list); item = cl_qlist_next(item))
		visit_group(PARENT_STRUCT(item, osm_mgrp_t, list_item), visit, context);
}

static void stir(void *context, const osm_port_t *port, bool receives)
{
	uint64_t *digest = context;

	if (!receives)
		return;
	*digest = (*digest ^ port->guid) * 0x9e3779b97f4a7c15ULL;
	*digest ^= *digest >> 32;
}

static uint64_t digest_of(osm_mgrp_box_t *box)
{
	uint64_t digest = 1;

	members_visit(box, stir, &digest);
	return digest;
}

void members_routed(struct engine *engine, osm_mgrp_box_t *box)
{
	engine->digests[box->mlid - IB_LID_MCAST_START_HO] = digest_of(box);
}

static void reroute_changed(struct engine *engine)
{
	osm_opensm_t *osm = engine->osm;
	osm_mgrp_box_t *box;
	unsigned int mlid;

	if (osm->routing_engine_used != engine->hooks ||
	    osm->subn.sm_state != IB_SMINFO_STATE_MASTER)
		return;
	for (mlid = IB_LID_MCAST_START_HO; mlid <= osm->subn.max_mcast_lid_ho; mlid++) {
		box = osm_get_mbox_by_mlid(&osm->subn, cl_hton16(mlid));
		if (box && digest_of(box) != engine->digests[mlid - IB_LID_MCAST_START_HO])
			osm_sm_reroute_mlid(&osm->sm, cl_hton16(mlid));
	}
}

static void *watch(void *context)
{
	struct engine *engine = context;

	while (cl_event_wait_on(&engine->stop, WATCH_INTERVAL_US, FALSE) == CL_TIMEOUT) {
		/* All others who ask for a reroute hold the lock for writing. */
		cl_plock_acquire(&engine->osm->lock);
		reroute_changed(engine);
		cl_plock_release(&engine->osm->lock);
	}
	return NULL;
}

bool members_watch(struct engine *engine)
{
	if (cl_event_init(&engine->stop, TRUE) != CL_SUCCESS)
		return false;
	if (!pthread_create(&engine->watcher, NULL, watch, engine))
		return true;
	cl_event_destroy(&engine->stop);
	return false;
}

void members_unwatch(struct engine *engine)
{
	cl_event_signal(&engine->stop);
	pthread_join(engine->watcher, NULL);
	cl_event_destroy(&engine->stop);
}
