/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_SIM_H
#define BRAID_SIM_H

#include "../kunit/model/schedule.h"

/* Each returns whether all went well. */
bool sim_ablations(const char *name);
bool sim_faults(u64 first, u64 count);
bool sim_mesh(u64 seed);
bool sim_paper(const char *name);
bool sim_rails(u64 seed);

#endif
