/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_MODEL_SCHEDULE_H
#define BRAID_MODEL_SCHEDULE_H

#include "qp.h"

/* Added to by each run, to show what the schedules have exercised. */
struct sim_totals {
	u64 counters[BRAID_CORE_COUNTS];
	u64 statuses[SIM_STATUSES];
	u64 fetched;
	u64 failed_fetches;
};

bool sim_schedule_run(u64 seed, struct sim_totals *totals);

#endif
