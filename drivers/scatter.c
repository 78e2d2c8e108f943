// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copies between packets and a message's scatter list.
 */
#include <linux/unaligned.h>

#include "key.h"

/* A stretch of a scatter list, and how far we have got. */
struct walk {
	const struct braid_scatter *scatter;
	const struct braid_sge *sge;
	u32 offset;
	u32 left;
	struct braid_key *key;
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

/*
 * Takes the next extent. On success @walk->key is locked for reading. Some bytes
 * must be left.
 */
static bool step(struct walk *walk, struct braid_extent *extent)
{
	const struct braid_grant *grant;
	const struct braid_sge *sge;

	for (; walk->offset >= walk->sge->length; walk->sge++)
		walk->offset -= walk->sge->length;
	sge = walk->sge;
	walk->key = braid_key_find(walk->scatter->device, sge->lkey);
	if (!walk->key)
		return false;
	grant = &walk->key->grant;
	read_lock(&walk->key->lock);
	if (!braid_key_permits(walk->key, walk->scatter, sge->lkey) ||
	    !braid_grant_covers(grant, sge->addr, sge->length)) {
		read_unlock(&walk->key->lock);
		return false;
	}
	/* For sparse, which cannot follow a lock that only success holds. */
	__release(&walk->key->lock);
	extent->pages = grant->pages;
	extent->lease = &walk->key->lease;
	extent->offset = grant->offset + sge->addr - grant->iova + walk->offset;
	extent->length = min(sge->length - walk->offset, walk->left);
	walk->offset += extent->length;
	walk->left -= extent->length;
	return true;
}

static void end_step(struct walk *walk)
{
	__acquire(&walk->key->lock);
	read_unlock(&walk->key->lock);
}

/* Whether all of the message may be accessed, for now. */
bool braid_scatter_check(const struct braid_scatter *scatter)
{
	struct walk walk = walk_from(scatter, 0, scatter->length);
	struct braid_extent extent;

	while (walk.left) {
		if (!step(&walk, &extent))
			return false;
		end_step(&walk);
	}
	return true;
}

/* The same for the first entry's key, whatever its range. */
bool braid_scatter_check_key(const struct braid_scatter *scatter)
{
	struct braid_key *key = braid_key_find(scatter->device, scatter->sges->lkey);
	bool permitted;

	if (!key)
		return false;
	read_lock(&key->lock);
	permitted = braid_key_permits(key, scatter, scatter->sges->lkey);
	read_unlock(&key->lock);
	return permitted;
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
		end_step(&walk);
	}
	return true;
}

/* @rest is how much of the message follows @at. */
struct packet {
	struct braid_buf *buf;
	u32 at;
	u32 rest;
};

static void gather(void *memory, u32 done, u32 run, void *context)
{
	struct packet *packet = context;

	braid_buf_write(packet->buf, packet->at + done, memory, run);
}

bool braid_scatter_gather(const struct braid_scatter *scatter, u32 offset,
			  struct braid_buf *buf, u32 at, u32 length)
{
	struct packet packet = { buf, at };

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
		braid_buf_read(packet->buf, at, memory, body);
	if (body == run)
		return;
	smp_wmb(); /* The tail shows only after all that came before it. */
	if (!packet->buf->bytes)
		braid_buf_read(packet->buf, at + body, tail, run - body);
	place_tail(memory + body, packet->buf->bytes ? packet->buf->bytes + at + body : tail,
		   run - body);
}

bool braid_scatter_place(const struct braid_scatter *scatter, u32 offset,
			 struct braid_buf *buf, u32 at, u32 length)
{
	struct packet packet = { buf, at, scatter->length - offset };

	return copy_runs(scatter, offset, length, place, &packet);
}

struct relay {
	const struct braid_scatter *to;
	bool ok;
};

static void relay(void *memory, u32 done, u32 run, void *context)
{
	struct braid_buf buf = { .bytes = memory };
	struct relay *relay = context;

	relay->ok = relay->ok && braid_scatter_place(relay->to, done, &buf, 0, run);
}

/* The two are equally long. With bottom halves off, a key's readers may nest. */
bool braid_scatter_copy(const struct braid_scatter *to, const struct braid_scatter *from)
{
	struct relay context = { to, true };
	u64 word;

	/* An atomic WRITE lands at once, in however many pieces it was posted. */
	if (from->length == sizeof(word))
		return braid_scatter_gather(from, 0, &(struct braid_buf) { .bytes = (u8 *)&word },
					    0, sizeof(word)) && braid_scatter_store(to, word);
	return copy_runs(from, 0, from->length, relay, &context) && context.ok;
}

static void store(void *memory, u32 done, u32 run, void *value)
{
	place_tail(memory, value + done, run);
}

bool braid_scatter_store(const struct braid_scatter *scatter, u64 value)
{
	return copy_runs(scatter, 0, sizeof(value), store, &value);
}

enum braid_status braid_scatter_atomic(const struct braid_scatter *scatter,
				       const struct braid_message *message, u64 *result)
{
	struct walk walk = walk_from(scatter, 0, sizeof(u64));
	enum braid_status status = BRAID_OK;
	struct braid_extent extent;
	atomic64_t *word;

	if (!step(&walk, &extent))
		return BRAID_ACCESS_ERROR;
	word = braid_pages_address(extent.pages, extent.offset, &extent.length);
	/* A window may start anywhere, so an aligned address does not imply this. */
	if (!IS_ALIGNED((uintptr_t)word, sizeof(*word)))
		status = BRAID_INVALID_REQUEST;
	else if (message->opcode == BRAID_OP_FETCH_ADD)
		*result = atomic64_fetch_add(message->compare_add, word);
	else
		*result = atomic64_cmpxchg(word, message->compare_add, message->swap);
	end_step(&walk);
	return status;
}

/*
 * Gives @transfer the extents of a stretch, or as many as it has room for.
 * Returns false if the bytes must travel by value.
 */
bool braid_scatter_hold(const struct braid_scatter *scatter, u32 offset, u32 length,
			struct braid_rail_transfer *transfer, u32 max_extents)
{
	struct walk walk = walk_from(scatter, offset, length);
	struct braid_extent *extent;
	bool lasting = true;

	while (lasting && walk.left && transfer->nr_extents < max_extents) {
		extent = &transfer->extents[transfer->nr_extents];
		if (!step(&walk, extent))
			return false;
		lasting = !extent->lease->recalled;
		if (lasting) {
			atomic_inc(&extent->lease->transfers);
			transfer->nr_extents++;
		}
		end_step(&walk);
	}
	return lasting;
}
