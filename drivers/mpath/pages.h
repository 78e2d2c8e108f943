/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Memory that the transport may read or write, of whatever origin.
 */
#ifndef BRAID_PAGES_H
#define BRAID_PAGES_H

#include <linux/completion.h>
#include <linux/list.h>
#include <linux/mm.h>
#include <linux/refcount.h>

struct braid_node;
struct braid_port;

/**
 * struct braid_pages - a list of pinned pages
 * @list: their kernel addresses, or NULL if offsets are such addresses
 * @shift: of their size, which a kernel consumer may choose
 * @refs: one for the owner, and one for each transfer under way
 * @mappings: under the mapping lock in pages.c
 * @revoked: under the node's transfer lock
 */
struct braid_pages {
	void **list;
	size_t count;
	u8 shift;
	refcount_t refs;
	struct completion released;
	struct list_head mappings;
	bool revoked;
};

/* @offset counts from the start of the first page. */
struct braid_extent {
	struct braid_pages *pages;
	u64 offset;
	u32 length;
};

/*
 * What a rail keeps about a page list, such as DMA addresses; part of a rail
 * driver's object. It lasts until the list or the port goes, whichever is first.
 */
struct braid_mapping {
	struct list_head pages_link;
	struct list_head port_link;
	struct braid_port *port;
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

static inline void braid_pages_get(struct braid_pages *pages)
{
	refcount_inc(&pages->refs);
}

static inline void braid_pages_put(struct braid_pages *pages)
{
	if (refcount_dec_and_test(&pages->refs))
		complete(&pages->released);
}

void braid_pages_init(struct braid_pages *pages, void **list);
void braid_pages_revoke(struct braid_node *node, struct braid_pages *pages);
struct braid_mapping *braid_mapping_find(struct braid_pages *pages,
					 struct braid_port *port);
void braid_mapping_add(struct braid_mapping *mapping, struct braid_pages *pages,
		       struct braid_port *port);
void braid_mappings_revoke(struct braid_port *port);

#endif
