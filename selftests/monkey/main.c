// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Seeded random verbs and netlink requests from several threads, most of them valid, while
 * one overwrites the queues. The kernel must stay sound, and write only where it may.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../clock.h"
#include "monkey.h"

#define THREADS		4

struct side sides[2];
_Atomic unsigned long successes, failures, scribbles, configured;

static _Thread_local unsigned int seed, nr_used;
static _Thread_local struct slot *used[64];
static unsigned int first_seed;
static double deadline;

unsigned int below(unsigned int limit)
{
	return rand_r(&seed) % limit;
}

/* Now and then it is a little off, or anything at all. */
unsigned int mostly(unsigned int usual)
{
	if (below(100))
		return usual;
	return below(2) ? usual + below(5) - 2 : (1U << below(32)) - below(2);
}

/* Returns its object, if it has one, which lasts until let_go(). */
void *use_slot(struct slot *slot)
{
	if (nr_used == ARRAY_SIZE(used) || pthread_rwlock_tryrdlock(&slot->lock))
		return NULL;
	used[nr_used++] = slot;
	return slot->object;
}

void *use(struct side *side, enum kind kind)
{
	return use_slot(&PICK(side->slots[kind]));
}

void let_go(void)
{
	while (nr_used)
		pthread_rwlock_unlock(&used[--nr_used]->lock);
}

static void *work(void *number)
{
	static void (*const steps[])(struct side *side) = {
		make_or_destroy, alter, connect_two, join_or_leave, post_sends, post_sends,
		post_sends, post_receives, post_receives, poll_some, poll_some,
	};
	unsigned int thread = *(unsigned int *)number;

	seed = first_seed * THREADS + thread;
	while (now() < deadline) {
		struct side *side = &PICK(sides);

		if (thread == 0 && !below(8))
			scribble(side);
		else if (thread == 1 && !below(8))
			configure(side);
		else
			PICK(steps)(side);
		let_go();
	}
	return NULL;
}

static void open_side(struct side *side, const char *name)
{
	int remote = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND;
	int writes = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

	side->pd = open_device(name);
	side->channel = need(ibv_create_comp_channel(side->pd->context), "making a channel");
	must(ibv_query_gid(side->pd->context, 1, 1, &side->gid), "reading the GID");
	side->memory = memset(need(aligned_alloc(4096, 4 * SPAN), "allocating"), 'm', 4 * SPAN);
	memset(side->memory + SPAN, 0, SPAN);
	side->open = ibv_reg_mr(side->pd, side->memory + SPAN, SPAN, remote | writes);
	side->read_only = ibv_reg_mr(side->pd, side->memory + 2 * SPAN, SPAN, remote);
	need(side->open ? side->read_only : NULL, "registering memory");
	for (int kind = 0; kind < KINDS; kind++)
		for (int i = 0; i < SLOTS; i++)
			pthread_rwlock_init(&side->slots[kind][i].lock, NULL);
}

static void check_memory(const struct side *side)
{
	for (int i = 0; i < 4 * SPAN; i++)
		if (i / SPAN != 1 && side->memory[i] != 'm')
			errx(1, "byte %d of span %d was written", i % SPAN, i / SPAN);
}

/* The objects are left for the kernel to clear up. */
int main(int argc, char **argv)
{
	unsigned int numbers[THREADS];
	pthread_t threads[THREADS];

	if (argc != 5)
		errx(2, "usage: monkey DEVICE DEVICE SECONDS SEED");
	open_side(&sides[0], argv[1]);
	open_side(&sides[1], argv[2]);
	deadline = now() + strtod(argv[3], NULL);
	first_seed = strtoul(argv[4], NULL, 0);
	printf("running with the seed %u\n", first_seed);
	fflush(stdout);
	for (unsigned int i = 0; i < THREADS; i++) {
		numbers[i] = i;
		must(pthread_create(&threads[i], NULL, work, &numbers[i]), "making a thread");
	}
	for (unsigned int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	check_memory(&sides[0]);
	check_memory(&sides[1]);
	printf("%lu good completions, %lu bad ones, %lu scribbles, %lu netlink requests granted\n",
	       successes, failures, scribbles, configured);
	return 0;
}
