// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Descriptors in systemd's store. QEMU never connects twice, so a restart must go
 * on with the same region and sockets. Each is named KIND-NUMBER.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <systemd/sd-daemon.h>

#include "shmd.h"

/* We notice a hang-up ourselves. */
void store_keep(int fd, const char *kind, unsigned int slot)
{
	sd_pid_notifyf_with_fds(0, 0, &fd, 1, "FDSTORE=1\nFDPOLL=0\nFDNAME=%s-%u", kind, slot);
}

void store_drop(const char *kind, unsigned int slot)
{
	sd_notifyf(0, "FDSTOREREMOVE=1\nFDNAME=%s-%u", kind, slot);
}

static void recover(struct server *server, const char *kind, unsigned long slot, int fd)
{
	if (!strcmp(kind, "listener")) {
		server->listener = fd;
	} else if (!strcmp(kind, "region")) {
		server->region = fd;
	} else if (!strcmp(kind, "socket") && slot < BRAID_SHM_MAX_SLOTS) {
		server->guests[slot].socket = fd;
	} else if (!strcmp(kind, "doorbell") && slot < BRAID_SHM_MAX_SLOTS) {
		server->guests[slot].doorbell = fd;
	} else {
		/* The region keeps its size, whatever the options say now. */
		if (!strcmp(kind, "header") &&
		    pread(fd, &server->header, sizeof(server->header), 0) != sizeof(server->header))
			err(1, "cannot read the region's header");
		close(fd);
	}
}

void store_recover(struct server *server)
{
	char **names = NULL;
	int count = sd_listen_fds_with_names(1, &names);

	for (unsigned int slot = 0; slot < BRAID_SHM_MAX_SLOTS; slot++)
		server->guests[slot] = (struct guest){ -1, -1 };
	for (int i = 0; i < count; i++) {
		char *rest = names[i];
		const char *kind = strsep(&rest, "-");

		recover(server, kind, rest ? strtoul(rest, NULL, 10) : 0, SD_LISTEN_FDS_START + i);
		free(names[i]);
	}
	free((void *)names);
}
