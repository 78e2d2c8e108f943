/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_MONKEY_H
#define BRAID_MONKEY_H

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "../verbs.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define PICK(array)		((array)[below(ARRAY_SIZE(array))])

#define QKEY		0x1234
#define SPAN		0x40000
#define SLOTS		4

enum kind { CQ, SRQ, QP, MR, MW, AH, KINDS };

/* Threads use an object at the same time, but none while one destroys it. */
struct slot {
	pthread_rwlock_t lock;
	void *object;
};

/**
 * struct side - a device, and the objects on it
 * @memory: four spans. Only the second is ever writable, and the third is read-only.
 * @read_only: the MR of that
 */
struct side {
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	union ibv_gid gid;
	char *memory;
	struct ibv_mr *open, *read_only;
	struct slot slots[KINDS][SLOTS];
};

extern struct side sides[2];
extern _Atomic unsigned long successes, failures, scribbles, configured;

unsigned int below(unsigned int limit);
unsigned int mostly(unsigned int usual);
void *use(struct side *side, enum kind kind);
void *use_slot(struct slot *slot);
void let_go(void);

/* The steps */
void make_or_destroy(struct side *side);
void alter(struct side *side);
void connect_two(struct side *side);
void join_or_leave(struct side *side);
void post_sends(struct side *side);
void post_receives(struct side *side);
void poll_some(struct side *side);
void scribble(struct side *side);
void configure(struct side *side);

#endif
