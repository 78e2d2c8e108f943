/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the suites share: two hosts in the model, with a QP between them. The
 * model checks the promises throughout, so a case adds only what is its own.
 */
#ifndef BRAID_KUNIT_FIXTURE_H
#define BRAID_KUNIT_FIXTURE_H

#include <kunit/test.h>

#include "model/qp.h"

#define FIXTURE_RAILS	2
#define FIXTURE_HANG	BRAID_MS(5000)

/* A suite's init and exit. The latter fails the case if a promise was broken. */
int fixture_init(struct kunit *test);
void fixture_exit(struct kunit *test);

struct sim_workload fixture_workload(u32 opcodes, u32 length);
struct sim_qp *fixture_connect(const struct sim_workload *work);
void fixture_impair(u8 rail, struct sim_faults out, struct sim_faults back);
void fixture_impair_all(struct sim_faults faults);
void fixture_expect_done(struct kunit *test, struct sim_qp *qp, u32 count);
void fixture_transfer(struct kunit *test, struct sim_qp *qp, u32 count);

#define fixture_count(host, name)	(sim_hosts[host].counters[BRAID_COUNT_##name])

#endif
