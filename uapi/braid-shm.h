/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * A domain's region of shared memory, as braid-shmd lays it out for ivshmem.
 *
 * The header comes first. One ring follows for each ordered pair of slots, and a
 * guest's ivshmem id says which is its own. Any guest can write anywhere, so none
 * trusts what it reads. Integers are in the host's byte order.
 */
#ifndef _UAPI_BRAID_SHM_H
#define _UAPI_BRAID_SHM_H

#include <linux/types.h>

#include "braid-netlink.h"

#define BRAID_SHM_MAGIC		0x4d48536469617242ULL
#define BRAID_SHM_VERSION	1

#define BRAID_SHM_MAX_SLOTS	64
#define BRAID_SHM_MIN_RING	(256 << 10)
#define BRAID_SHM_MAX_RING	(16 << 20)

/* Where the slots start, and the indices, and the rings. */
#define BRAID_SHM_SLOTS		0x1000
#define BRAID_SHM_INDICES	0x2000
#define BRAID_SHM_RINGS		0x100000

/**
 * struct braid_shm_header - written by the daemon
 * @ring_size: a power of two
 * @id: random, so that two regions are never taken for one
 * @domain: ends in a NUL
 */
struct braid_shm_header {
	__u64 magic;
	__u32 version;
	__u32 slots;
	__u32 ring_size;
	__u32 reserved;
	__u8 id[16];
	char domain[BRAID_DOMAIN_SIZE];
};

/*
 * An ivshmem id is this plus a slot. The id is all that the daemon can tell a guest
 * without others being able to change it, so its spare bits vouch for the domain.
 */
static inline __u16 braid_shm_first_id(const struct braid_shm_header *header)
{
	__u32 hash = 2166136261U;
	const char *letter;

	for (letter = header->domain; *letter; letter++)
		hash = (hash ^ (__u8)*letter) * 16777619U;
	return (hash ^ hash >> 16) & -BRAID_SHM_MAX_SLOTS;
}

/**
 * struct braid_shm_slot - written by the guest that has it
 * @present: it has a driver, and wants greetings
 * @naps: even while it needs a doorbell, and higher each time that it does
 */
struct braid_shm_slot {
	__u32 present;
	__u32 naps;
	__u32 reserved[14];
};

/* Each end writes its own count of bytes. Entry (to * slots + from) is for a pair. */
struct braid_shm_indices {
	__u32 head;
	__u32 reserved0[15];
	__u32 tail;
	__u32 reserved1[15];
};

#define BRAID_SHM_ALIGN		64

enum braid_shm_record_type {
	BRAID_SHM_PACKETS = 1,
	BRAID_SHM_GREETING,
	/* The rest of the ring is unused: the next record is at its start. */
	BRAID_SHM_WRAP,
};

/*
 * Starts at a multiple of BRAID_SHM_ALIGN. @length bytes follow, in packets of
 * @segment. A greeting is one packet, and has its CRC-32 there instead.
 */
struct braid_shm_record {
	__u32 type;
	__u32 length;
	__u32 segment;
	__u32 life;
};

#endif
