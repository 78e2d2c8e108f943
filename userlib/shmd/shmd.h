/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * braid-shmd serves one domain's region to QEMU's ivshmem-doorbell devices.
 */
#ifndef BRAID_SHMD_H
#define BRAID_SHMD_H

#include <stdbool.h>
#include <sys/types.h>

#include "uapi/braid-shm.h"

#define FOLDER		"/run/braid"
#define NO_USER		((uid_t)-1)
#define NO_GROUP	((gid_t)-1)

/* Its index is its slot. @socket is -1 while that is free. */
struct guest {
	int socket;
	int doorbell;
};

/*
 * @end: hangs up when the daemon is to end, or is -1
 * @next_slot: goes round, so that a slot rests before it is used again
 */
struct server {
	int listener;
	int end;
	int region;
	struct braid_shm_header header;
	struct guest guests[BRAID_SHM_MAX_SLOTS];
	unsigned int next_slot;
};

/* claim.c */
const char *domain_file(const char *domain, const char *kind);
int claim_folder(void);
bool claim_domain(const char *domain);
void claim_hold(const char *holder, const struct braid_shm_header *header, uid_t user);
int claim_await_end(const char *domain);
void claim_release(const char *holder);

/* region.c */
void region_create(struct server *server);
bool region_write_header(const struct server *server);

/* guests.c */
void guests_prepare(struct server *server);
void guests_serve(struct server *server);

/* store.c */
void store_recover(struct server *server);
void store_keep(int fd, const char *kind, unsigned int slot);
void store_drop(const char *kind, unsigned int slot);

#endif
