/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory that the transport may read or write, of whatever origin.
 */
#ifndef BRAID_PAGES_H
#define BRAID_PAGES_H

#include <linux/atomic.h>
#include <linux/mm.h>

/**
 * struct braid_pages - a list of pinned pages
 * @list: their kernel addresses, or NULL if offsets are such addresses
 * @shift: of their size, which a kernel consumer may choose
 */
struct braid_pages {
	void **list;
	size_t count;
	u8 shift;
};

/**
 * struct braid_lease - the transfers that a key has let at its memory
 * @transfers: their extents that are yet to be let go
 * @recalled: no more may start
 */
struct braid_lease {
	atomic_t transfers;
	bool recalled;
};

/* @offset counts from the start of the first page. */
struct braid_extent {
	const struct braid_pages *pages;
	struct braid_lease *lease;
	u64 offset;
	u32 length;
};

/* Returns the address of @offset, and cuts @length to what follows unbroken. */
static inline void *braid_pages_address(const struct braid_pages *pages,
					u64 offset, u32 *length)
{
	u64 size = BIT_ULL(pages->shift), run = size - (offset & (size - 1));
	void **page, *address;

	if (!pages->list)
		return (void *)(uintptr_t)offset;
	page = &pages->list[offset >> pages->shift];
	address = *page + size - run;
	for (; run < *length && page[1] == *page + size; page++)
		run += size;
	*length = min_t(u64, *length, run);
	return address;
}

#endif
