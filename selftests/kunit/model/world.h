/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A deterministic world for the protocol core to run in. All that happens in it
 * follows from the seed. There is one at a time, since the core's calls to its
 * host carry no context.
 */
#ifndef BRAID_MODEL_WORLD_H
#define BRAID_MODEL_WORLD_H

#include "../../../drivers/mpath/core/flow.h"
#include "system.h"

/* Probabilities are in parts per million. */
#define SIM_ALWAYS	1000000
#define SIM_PERCENT(n)	((n) * (SIM_ALWAYS / 100))

/* The longest message, where the bytes are verified. */
#define SIM_MAX_LENGTH	(48 << 10)

/* @slot is its place in the heap, or 0 while it is not scheduled. */
struct sim_event {
	void (*fire)(struct sim_event *event);
	u64 at;
	u32 slot;
};

struct sim_due {
	u64 at;
	u64 order;
	struct sim_event *event;
};

/**
 * struct sim_world - see above
 * @verify: move and check every byte of the messages, not just their order
 * @closing: events only let go of what they hold
 * @no_memory: the chance that one of the core's allocations fails
 * @objects: allocations that someone has yet to free
 * @kept: those that last as long as the world
 * @failure: the first check that failed, or empty
 */
struct sim_world {
	u64 now;
	u64 random;
	bool verify;
	bool closing;
	u32 no_memory;

	struct sim_due *heap;
	u32 nr_due;
	u32 heap_size;
	u64 order;

	long objects;
	struct list_head kept;
	char failure[200];
};

extern struct sim_world sim;

void sim_begin(u64 seed);
bool sim_end(void);
__printf(1, 2) void sim_fail(const char *format, ...);

#define sim_check(condition, ...) ((condition) || (sim_fail(__VA_ARGS__), false))

void sim_at(struct sim_event *event, u64 at);
void sim_by(struct sim_event *event, u64 at);
void sim_cancel(struct sim_event *event);
bool sim_step(u64 until);
void sim_run(u64 duration);
void sim_drain(void);

u64 sim_mix(u64 value);
u32 sim_below(u32 limit);
u32 sim_scale(u32 low, u32 high);
bool sim_chance(u32 probability);
const u8 *sim_pattern(u32 name);

void *sim_alloc(size_t size);
void sim_free(void *memory);
void *sim_keep(size_t size);

#endif
