/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * OpenSM calls the routing hooks from one thread, with its lock held for
 * writing. The watcher takes the same lock for reading.
 */
#ifndef BRAID_OPENSM_ENGINE_H
#define BRAID_OPENSM_ENGINE_H

#include <pthread.h>
#include <sys/param.h>

#include "mesh.h"

#define ENGINE_NAME	"braid-xy"
#define ENGINE_MLIDS	(IB_LID_MCAST_END_HO - IB_LID_MCAST_START_HO + 1)

#define engine_log(engine, level, format, ...) \
	osm_log(&(engine)->osm->log, level, ENGINE_NAME ": " format "\n", ##__VA_ARGS__)

/**
 * struct engine - the routing engine
 * @osm: the subnet manager
 * @hooks: what it knows us by
 * @mesh: as of the last sweep; empty if that found no mesh
 * @lanes_early: some port's lanes were set before their number was
 * @digests: of each MLID's receivers, when it was last routed
 * @watcher: looks for receivers that have changed since
 * @stop: ends @watcher
 */
struct engine {
	osm_opensm_t *osm;
	const struct osm_routing_engine *hooks;
	struct mesh mesh;
	bool lanes_early;
	uint64_t digests[ENGINE_MLIDS];
	pthread_t watcher;
	cl_event_t stop;
};

int unicast_route(void *context);
ib_api_status_t multicast_route(void *context, osm_mgrp_box_t *box);

void lanes_map(void *context, osm_physp_t *port, uint8_t in, uint8_t out, ib_slvl_table_t *table);
void lanes_arbitrate(void *context, osm_physp_t *port, uint8_t number, ib_vl_arb_table_t *block,
		     unsigned int length, unsigned int index);
void lanes_finish(struct engine *engine);

typedef void member_visitor(void *context, const osm_port_t *port, bool receives);

void members_visit(osm_mgrp_box_t *box, member_visitor *visit, void *context);
void members_routed(struct engine *engine, osm_mgrp_box_t *box);
bool members_watch(struct engine *engine);
void members_unwatch(struct engine *engine);

#endif
