/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The shm rail: a port is a region that the guests of one host share through
 * QEMU's ivshmem-doorbell. uapi/braid-shm.h has its layout.
 *
 * Bursts are built in the receiver's ring and taken apart there, so each end
 * copies once. The geometry and our own indices are kept in private memory. Shared
 * words are only ever hints, and each end writes its own again as it works, so a
 * region that has been scribbled on mends.
 */
#ifndef BRAID_SHM_H
#define BRAID_SHM_H

#include <linux/crc32.h>
#include <linux/pci.h>

#include "../../uapi/braid-shm.h"
#include "../mpath/node.h"

#define BRAID_SHM_KIND		4
#define BRAID_SHM_BURST		SZ_64K

/* A &struct braid_rail_address of our kind. @life is random for each probe. */
struct braid_shm_address {
	u8 kind;
	u8 slot;
	u8 reserved[2];
	__be32 life;
	u8 region[16];
	u8 padding[8];
};

/**
 * struct braid_shm_outbox - our end of the ring to one slot
 * @lock: held from a claim to its commit; inside a peer's lock, outside a key's
 * @rung_for: the nap that the last doorbell was to end
 * @rung_at: when that was, in jiffies
 */
struct braid_shm_outbox {
	spinlock_t lock; /* see above */
	u32 head;
	u32 rung_for;
	unsigned long rung_at;
} ____cacheline_aligned_in_smp;

/**
 * struct braid_shm_port - see the top of this file
 * @reading: held by whoever reads the rings; it guards what follows it
 * @busy_at: when a record last came, in nanoseconds
 */
struct braid_shm_port {
	struct braid_port port;
	struct list_head link;
	struct pci_dev *pci;
	void __iomem *registers;
	void *region;
	struct braid_shm_header header;
	struct braid_shm_address address;
	u16 first_id;
	struct work_struct work;

	spinlock_t reading; /* see above; outside the transport's locks */
	u32 naps;
	u64 busy_at;
	u32 tails[BRAID_SHM_MAX_SLOTS];

	struct braid_shm_outbox outboxes[BRAID_SHM_MAX_SLOTS];
};

static inline struct braid_shm_port *braid_shm_port(struct braid_port *port)
{
	return container_of(port, struct braid_shm_port, port);
}

/* shm_ring.c */
void braid_shm_rings_init(struct braid_shm_port *port);
void braid_shm_rings_stop(struct braid_shm_port *port);
bool braid_shm_present(struct braid_shm_port *port, u8 slot);
void *braid_shm_claim(struct braid_shm_port *port, u8 slot, u32 size);
void braid_shm_commit(struct braid_shm_port *port, u8 slot, u32 type, u32 length, u32 segment);
bool braid_shm_poll(struct braid_port *port, bool (*done)(void *context), void *context);

#endif
