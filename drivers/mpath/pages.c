// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "node.h"
#include "pages.h"

/* The spinlock guards both lists. The mutex spans unlinking and unmapping. */
static DEFINE_SPINLOCK(mapping_lock);
static DEFINE_MUTEX(unmap_mutex);

void braid_pages_init(struct braid_pages *pages, void **list)
{
	pages->list = list;
	pages->count = 0;
	pages->shift = PAGE_SHIFT;
	pages->revoked = false;
	refcount_set(&pages->refs, 1);
	init_completion(&pages->released);
	INIT_LIST_HEAD(&pages->mappings);
}

/* The result is good for as long as the caller's transfer is under way. */
struct braid_mapping *braid_mapping_find(struct braid_pages *pages,
					 struct braid_port *port)
{
	struct braid_mapping *mapping, *found = NULL;

	spin_lock_bh(&mapping_lock);
	list_for_each_entry(mapping, &pages->mappings, pages_link)
		if (mapping->port == port)
			found = mapping;
	spin_unlock_bh(&mapping_lock);
	return found;
}
EXPORT_SYMBOL_GPL(braid_mapping_find);

void braid_mapping_add(struct braid_mapping *mapping, struct braid_pages *pages,
		       struct braid_port *port)
{
	spin_lock_bh(&mapping_lock);
	mapping->port = port;
	list_add(&mapping->pages_link, &pages->mappings);
	list_add(&mapping->port_link, &port->mappings);
	spin_unlock_bh(&mapping_lock);
}
EXPORT_SYMBOL_GPL(braid_mapping_add);

static void unmap(struct braid_mapping *mapping)
{
	lockdep_assert_held(&unmap_mutex);

	spin_lock_bh(&mapping_lock);
	list_del(&mapping->pages_link);
	list_del(&mapping->port_link);
	spin_unlock_bh(&mapping_lock);
	mapping->port->ops->unmap(mapping);
}

/* The port has no transfers left, and can get none. */
void braid_mappings_revoke(struct braid_port *port)
{
	guard(mutex)(&unmap_mutex);
	while (!list_empty(&port->mappings))
		unmap(list_first_entry(&port->mappings, struct braid_mapping,
				       port_link));
}

/*
 * Returns once nothing can touch the pages. It waits for rails, but never for a
 * peer. The caller has made sure that no key leads here.
 */
void braid_pages_revoke(struct braid_node *node, struct braid_pages *pages)
{
	braid_transfers_revoke_pages(node, pages);
	braid_pages_put(pages);
	wait_for_completion(&pages->released);

	guard(mutex)(&unmap_mutex);
	while (!list_empty(&pages->mappings))
		unmap(list_first_entry(&pages->mappings, struct braid_mapping,
				       pages_link));
}
