// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies between packets and a message's scatter list.
 */
#include <linux/unaligned.h>

#include "memory.h"

/* A stretch of a scatter list, and how far we have got. */
struct walk {
	const struct braid_scatter *scatter;
	const struct braid_sge *sge;
	u32 offset;
	u32 left;
};

u64 braid_sges_length(const struct braid_sge *sges, u32 count)
{
	u64 length = 0;

	while (count--)
		length += sges++->length;
	return length;
}

/* The caller knows that the list is at least @offset + @length long. */
static struct walk walk_from(const struct braid_scatter *scatter, u32 offset, u32 length)
{
	return (struct walk) { scatter, scatter->sges, offset, length };
}

/* Takes the next extent, with a reference to its pages. Some bytes must be left. */
static bool step(struct walk *walk, struct braid_extent *extent)
{
	for (; walk->offset >= walk->sge->length; walk->sge++)
		walk->offset -= walk->sge->length;
	if (!braid_memory_get(walk->scatter, walk->sge, extent))
		return false;
	extent->offset += walk->offset;
	extent->length = min(extent->length - walk->offset, walk->left);
	walk->offset += extent->length;
	walk->left -= extent->length;
	return true;
}

/* Whether all of the message may be accessed, for now. */
bool braid_scatter_check(const struct braid_scatter *scatter)
{
	struct walk walk = walk_from(scatter, 0, scatter->length);
	struct braid_extent extent;

	while (walk.left) {
		if (!step(&walk, &extent))
			return false;
		braid_pages_put(extent.pages);
	}
	return true;
}

typedef void copy_fn(void *memory, u32 done, u32 run, void *context);

/* Calls @copy for each unbroken run, with how many bytes came before it. */
static __always_inline bool copy_runs(const struct braid_scatter *scatter, u32 offset,
				      u32 length, copy_fn *copy, void *context)
{
	struct walk walk = walk_from(scatter, offset, length);
	struct braid_extent extent;
	u32 done = 0, run;
	void *memory;

	while (walk.left) {
		if (!step(&walk, &extent))
			return false;
		for (; extent.length; extent.length -= run, extent.offset += run) {
			run = extent.length;
			memory = braid_pages_address(extent.pages, extent.offset, &run);
			copy(memory, done, run, context);
			done += run;
		}
		braid_pages_put(extent.pages);
	}
	return true;
}

/* @rest is how much of the message follows @at. */
struct packet {
	const struct sk_buff *skb;
	u32 at;
	u32 rest;
};

static void gather(void *memory, u32 done, u32 run, void *context)
{
	struct packet *packet = context;

	skb_store_bits((struct sk_buff *)packet->skb, packet->at + done, memory, run);
}

bool braid_scatter_gather(const struct braid_scatter *scatter, u32 offset,
			  struct sk_buff *skb, u32 at, u32 length)
{
	struct packet packet = { skb, at };

	return copy_runs(scatter, offset, length, gather, &packet);
}

/*
 * Programs poll the last byte, or a counter that ends there. So that goes last,
 * in the widest single store that alignment allows.
 */
static void place_tail(void *to, const void *from, u32 length)
{
	u32 word = 1U << min(__ffs((uintptr_t)(to + length) | sizeof(long)), __fls(length));
	u32 body = length - word;

	memcpy(to, from, body);
	smp_wmb(); /* The program's own read barrier follows its poll. */
	if (word == 8)
		WRITE_ONCE(*(u64 *)(to + body), get_unaligned((const u64 *)(from + body)));
	else if (word == 4)
		WRITE_ONCE(*(u32 *)(to + body), get_unaligned((const u32 *)(from + body)));
	else if (word == 2)
		WRITE_ONCE(*(u16 *)(to + body), get_unaligned((const u16 *)(from + body)));
	else
		WRITE_ONCE(*(u8 *)(to + body), *(const u8 *)(from + body));
}

static void place(void *memory, u32 done, u32 run, void *context)
{
	struct packet *packet = context;
	u32 rest = packet->rest - done, at = packet->at + done;
	u32 body = min(run, rest - min(rest, BRAID_TAIL));
	u8 tail[BRAID_TAIL] __uninitialized;

	if (body)
		skb_copy_bits(packet->skb, at, memory, body);
	if (body == run)
		return;
	smp_wmb(); /* The tail shows only after all that came before it. */
	place_tail(memory + body, skb_header_pointer(packet->skb, at + body, run - body, tail),
		   run - body);
}

bool braid_scatter_place(const struct braid_scatter *scatter, u32 offset,
			 const struct sk_buff *skb, u32 at, u32 length)
{
	struct packet packet = { skb, at, scatter->length - offset };

	return copy_runs(scatter, offset, length, place, &packet);
}

static void store(void *memory, u32 done, u32 run, void *value)
{
	place_tail(memory, value + done, run);
}

bool braid_scatter_store(const struct braid_scatter *scatter, u64 value)
{
	return copy_runs(scatter, 0, sizeof(value), store, &value);
}

/* Gives @transfer the extents of a stretch, or as many as it has room for. */
bool braid_scatter_hold(const struct braid_scatter *scatter, u32 offset, u32 length,
			struct braid_rail_transfer *transfer, u32 max_extents)
{
	struct walk walk = walk_from(scatter, offset, length);

	for (; walk.left && transfer->nr_extents < max_extents; transfer->nr_extents++)
		if (!step(&walk, &transfer->extents[transfer->nr_extents]))
			return false;
	return true;
}
