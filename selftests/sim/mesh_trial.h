/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_SIM_MESH_TRIAL_H
#define BRAID_SIM_MESH_TRIAL_H

#include "mesh_fabric.h"

/**
 * struct mesh_trial - some hosts each send one message to a group, all at once
 * @bytes: in a message
 * @sources: how many hosts send
 * @members: how many are in the group. A source may be one of them
 * @load: the percentage of its link that each host fills with other traffic
 * @lanes: on every link
 * @apart: the messages have service level 0 and the other traffic 1. Otherwise
 *	   both are spread over four levels
 */
struct mesh_trial {
	u32 bytes;
	u32 sources;
	u32 members;
	u32 load;
	u32 lanes;
	bool apart;
};

double mesh_time(const struct mesh_trial *trial, bool multicast, u64 seed);

#endif
