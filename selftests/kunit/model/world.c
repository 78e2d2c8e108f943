// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Time, chance and memory.
 */
#include "world.h"

/* More events than this at one instant mean that something spins. */
#define MAX_AT_ONCE	200000

#define PATTERNS	65521

struct sim_world sim;

static u8 noise[PATTERNS + SIM_MAX_LENGTH];
static u32 at_once;

void sim_fail(const char *format, ...)
{
	va_list arguments;

	if (sim.failure[0])
		return;
	va_start(arguments, format);
	vsnprintf(sim.failure, sizeof(sim.failure), format, arguments);
	va_end(arguments);
}

/* The finaliser of SplitMix64. */
u64 sim_mix(u64 value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
	return value ^ value >> 31;
}

u32 sim_below(u32 limit)
{
	sim.random += 0x9e3779b97f4a7c15ULL;
	return (sim_mix(sim.random) >> 32) * limit >> 32;
}

/* From @low to @high, with every order of magnitude about as likely. */
u32 sim_scale(u32 low, u32 high)
{
	u32 top = high >> sim_below(fls64(high) - fls64(low) + 1);

	return max(low, top - sim_below(top / 2 + 1));
}

bool sim_chance(u32 probability)
{
	return probability && sim_below(SIM_ALWAYS) < probability;
}

/* SIM_MAX_LENGTH bytes that anyone who knows @name can check. */
const u8 *sim_pattern(u32 name)
{
	return noise + (u32)sim_mix(name) % PATTERNS;
}

void *sim_alloc(size_t size)
{
	sim.objects++;
	return sim_system_alloc(size);
}

void sim_free(void *memory)
{
	sim.objects -= !!memory;
	sim_system_free(memory);
}

/* Zeroed, and freed with the world. */
void *sim_keep(size_t size)
{
	struct list_head *link = sim_system_alloc(sizeof(*link) + size);

	list_add(link, &sim.kept);
	return memset(link + 1, 0, size);
}

static bool earlier(const struct sim_due *a, const struct sim_due *b)
{
	return a->at != b->at ? a->at < b->at : a->order < b->order;
}

static void put(u32 slot, const struct sim_due *due)
{
	sim.heap[slot] = *due;
	due->event->slot = slot;
}

/* Moves @due from the vacant @slot to where it belongs. */
static void sift(u32 slot, struct sim_due due)
{
	u32 child;

	for (; slot > 1 && earlier(&due, &sim.heap[slot / 2]); slot /= 2)
		put(slot, &sim.heap[slot / 2]);
	for (; (child = 2 * slot) <= sim.nr_due; slot = child) {
		if (child < sim.nr_due && earlier(&sim.heap[child + 1], &sim.heap[child]))
			child++;
		if (!earlier(&sim.heap[child], &due))
			break;
		put(slot, &sim.heap[child]);
	}
	put(slot, &due);
}

static void grow(void)
{
	struct sim_due *old = sim.heap;

	sim.heap = sim_keep(2 * sim.heap_size * sizeof(*old));
	memcpy(sim.heap, old, sim.heap_size * sizeof(*old));
	sim.heap_size *= 2;
}

/* Events for the same time fire in the order of these calls. */
void sim_at(struct sim_event *event, u64 at)
{
	if (sim.nr_due + 1 == sim.heap_size)
		grow();
	event->at = max(at, sim.now);
	sift(event->slot ?: ++sim.nr_due,
	     (struct sim_due) { event->at, sim.order++, event });
}

/* The same, unless it is to fire sooner already. */
void sim_by(struct sim_event *event, u64 at)
{
	if (!event->slot || at < event->at)
		sim_at(event, at);
}

void sim_cancel(struct sim_event *event)
{
	if (event->slot && event->slot <= --sim.nr_due)
		sift(event->slot, sim.heap[sim.nr_due + 1]);
	event->slot = 0;
}

static void fire_next(void)
{
	struct sim_event *event = sim.heap[1].event;

	at_once = event->at == sim.now ? at_once + 1 : 0;
	if (at_once > MAX_AT_ONCE)
		sim_fail("time stands still");
	sim.now = event->at;
	sim_cancel(event);
	event->fire(event);
	sim_system_yield();
}

/* Fires the next event, unless it is after @until or a check has failed. */
bool sim_step(u64 until)
{
	if (sim.failure[0] || !sim.nr_due || sim.heap[1].at > until)
		return false;
	fire_next();
	return true;
}

void sim_run(u64 duration)
{
	u64 until = sim.now + duration;

	while (sim_step(until))
		;
	if (!sim.failure[0])
		sim.now = until;
}

void sim_drain(void)
{
	sim.closing = true;
	while (sim.nr_due)
		fire_next();
}

void sim_begin(u64 seed)
{
	static bool filled;
	u32 i;

	for (i = 0; !filled && i < sizeof(noise); i++)
		noise[i] = sim_mix(i + 1);
	filled = true;

	sim = (struct sim_world) {
		.now = BRAID_MS(100000),
		.random = sim_mix(seed),
		.verify = true,
		.heap_size = 256,
	};
	INIT_LIST_HEAD(&sim.kept);
	sim.heap = sim_keep(sim.heap_size * sizeof(*sim.heap));
}

/* Returns whether every check has held. */
bool sim_end(void)
{
	struct list_head *link, *next;

	if (sim.objects)
		sim_fail("%ld objects leaked", sim.objects);
	for (link = sim.kept.next; link != &sim.kept; link = next) {
		next = link->next;
		sim_system_free(link);
	}
	return !sim.failure[0];
}
