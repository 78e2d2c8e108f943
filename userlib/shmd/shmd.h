/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * braid-shmd serves one domain's region to QEMU's ivshmem-doorbell devices.
 */
#ifndef BRAID_SHMD_H
#define BRAID_SHMD_H

#include <stdbool.h>

#include "uapi/braid-shm.h"

/* Its index is its slot. @socket is -1 while that is free. */
struct guest {
	int socket;
	int doorbell;
};

/* @next_slot goes round, so that a slot rests before it is used again. */
struct server {
	int listener;
	int region;
	struct braid_shm_header header;
	struct guest guests[BRAID_SHM_MAX_SLOTS];
	unsigned int next_slot;
};

/* region.c */
void region_create(struct server *server);
bool region_write_header(const struct server *server);

/* guests.c */
void guests_prepare(struct server *server);
_Noreturn void guests_serve(struct server *server);

/* store.c */
void store_recover(struct server *server);
void store_keep(int fd, const char *kind, unsigned int slot);
void store_drop(const char *kind, unsigned int slot);

#endif
