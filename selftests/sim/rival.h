/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_SIM_RIVAL_H
#define BRAID_SIM_RIVAL_H

#include "sim.h"

/* Everyone's packets are alike, so that headers favour nobody. */
#define SIM_PACKET	1472
#define SIM_PAYLOAD	(SIM_PACKET - sizeof(struct braid_header) - \
			 sizeof(struct braid_wire_data))

enum sim_protocol {
	SIM_BRAID,
	SIM_GO_BACK_N,
	SIM_CUBIC,
};

/* Sends until the world ends. Returns its count of the bytes delivered. */
const u64 *sim_rival_start(enum sim_protocol protocol, struct sim_host *from,
			   struct sim_host *to);

#endif
