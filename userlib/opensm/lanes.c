// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Service levels choose virtual lanes, which share each link equally.
 *
 * Our routes are free of cycles on a single lane, so none is spent on avoiding
 * deadlock, and links need not agree on how many they have.
 */
#include "engine.h"

#define DATA_LANES	15
/* In units of 64 bytes: a turn is worth one packet of the largest size. */
#define WEIGHT		64

/* A lane that the arbitration table has no room for would starve. */
static unsigned int lanes_of(const osm_physp_t *port)
{
	unsigned int code = ib_port_info_get_op_vls(&port->port_info);
	unsigned int lanes = code ? MIN(1U << (code - 1), DATA_LANES) : 1;
	unsigned int room = port->port_info.vl_arb_low_cap;

	return MAX(MIN(lanes, room), 1);
}

/*
 * A sweep writes these tables before it tells switches how many lanes to run,
 * and cuts them down to the old number. So that would last until the next fault.
 */
static void note_if_early(struct engine *engine, const osm_physp_t *port)
{
	uint8_t now = ib_port_info_get_op_vls(&port->port_info);

	if (osm_physp_get_remote(port) &&
	    osm_physp_calc_link_op_vls(&engine->osm->log, &engine->osm->subn, port, now) != now)
		engine->lanes_early = true;
}

/* At the end of a full sweep. The reroute is not one, so this cannot repeat for ever. */
void lanes_finish(struct engine *engine)
{
	if (!engine->lanes_early)
		return;
	engine->lanes_early = false;
	engine->osm->subn.force_reroute = TRUE;
	osm_sm_signal(&engine->osm->sm, OSM_SIGNAL_SWEEP);
}

void lanes_map(void *context, osm_physp_t *port, uint8_t in, uint8_t out, ib_slvl_table_t *table)
{
	unsigned int level, lanes = lanes_of(port);

	note_if_early(context, port);
	for (level = 0; level < IB_MAX_NUM_VLS; level++)
		ib_slvl_table_set(table, level, level % lanes);
}

/* Block 0 starts the low-priority table. The high-priority one stays empty. */
void lanes_arbitrate(void *context, osm_physp_t *port, uint8_t number, ib_vl_arb_table_t *block,
		     unsigned int length, unsigned int index)
{
	unsigned int lane, lanes = index ? 0 : MIN(lanes_of(port), length);

	note_if_early(context, port);
	memset(block, 0, sizeof(*block));
	for (lane = 0; lane < lanes; lane++)
		block->vl_entry[lane] = (ib_vl_arb_element_t) { .vl = lane, .weight = WEIGHT };
}
