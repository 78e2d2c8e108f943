// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The region: memory without a name, which costs only the pages that get used. */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "shmd.h"

/* A guest's PCI window must be a power of two. */
static off_t region_size(const struct braid_shm_header *header)
{
	off_t used = BRAID_SHM_RINGS + (off_t)header->slots * header->slots * header->ring_size;
	off_t size = BRAID_SHM_RINGS;

	while (size < used)
		size *= 2;
	return size;
}

/* Guests can write over the header, so each newcomer gets it afresh. */
bool region_write_header(const struct server *server)
{
	return pwrite(server->region, &server->header, sizeof(server->header), 0) ==
	       sizeof(server->header);
}

/* For the same reason, a restart reads it from a copy that no guest has. */
static void keep_header(const struct braid_shm_header *header)
{
	int fd = memfd_create("braid-header", MFD_CLOEXEC);

	if (fd < 0 || write(fd, header, sizeof(*header)) != sizeof(*header))
		err(1, "cannot keep the region's header");
	store_keep(fd, "header", 0);
	close(fd);
}

void region_create(struct server *server)
{
	struct braid_shm_header *header = &server->header;

	header->magic = BRAID_SHM_MAGIC;
	header->version = BRAID_SHM_VERSION;
	server->region = memfd_create(header->domain, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	/* A QEMU that shrank it would crash all the others. */
	if (server->region < 0 || ftruncate(server->region, region_size(header)) ||
	    fcntl(server->region, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
	    getrandom(header->id, sizeof(header->id), 0) != sizeof(header->id))
		err(1, "cannot make the region");
	store_drop("header", 0);
	keep_header(header);
	store_keep(server->region, "region", 0);
}
