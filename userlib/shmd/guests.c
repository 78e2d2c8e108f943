// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * QEMU's ivshmem server protocol. Only we speak: each message is a number, perhaps
 * with a descriptor.
 *
 * QEMU corrupts its heap if an id comes back after it has been told of its end. So
 * a slot has one doorbell for good, and a guest hears of them all when it connects
 * and of nothing afterwards. Nor can a guest that stalls hold anything up.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shmd.h"

#define PROTOCOL_VERSION	0
#define THE_REGION		(-1)
#define NO_FD			(-1)

static bool tell(const struct guest *guest, int64_t number, int fd)
{
	uint64_t word = htole64(number);
	struct iovec data = { &word, sizeof(word) };
	union {
		char bytes[CMSG_SPACE(sizeof(fd))];
		struct cmsghdr header;
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = fd == NO_FD ? 0 : sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return sendmsg(guest->socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(word);
}

static unsigned int id_of(const struct server *server, unsigned int slot)
{
	return braid_shm_first_id(&server->header) + slot;
}

/* QEMU takes the rest of these up once it has the region, and its own doorbell last. */
static void welcome(const struct server *server, unsigned int slot)
{
	const struct guest *guest = &server->guests[slot];

	if (!tell(guest, PROTOCOL_VERSION, NO_FD) || !tell(guest, id_of(server, slot), NO_FD) ||
	    !tell(guest, THE_REGION, server->region)) {
		shutdown(guest->socket, SHUT_RDWR);
		return;
	}
	for (unsigned int other = 0; other < server->header.slots; other++)
		if (other != slot)
			tell(guest, id_of(server, other), server->guests[other].doorbell);
	tell(guest, id_of(server, slot), guest->doorbell);
}

static bool find_free_slot(struct server *server, unsigned int *slot)
{
	for (unsigned int tries = 0; tries < server->header.slots; tries++) {
		*slot = server->next_slot++ % server->header.slots;
		if (server->guests[*slot].socket < 0)
			return true;
	}
	return false;
}

/* QEMU fails to make the device when its socket closes. */
static void admit(struct server *server)
{
	int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
	unsigned int slot;

	if (socket < 0)
		return;
	if (!find_free_slot(server, &slot)) {
		warnx("refused a guest: the region has room for %u", server->header.slots);
		close(socket);
	} else if (!region_write_header(server)) {
		warn("refused a guest");
		close(socket);
	} else {
		server->guests[slot].socket = socket;
		store_keep(socket, "socket", slot);
		welcome(server, slot);
	}
}

static void dismiss(struct server *server, unsigned int slot)
{
	store_drop("socket", slot);
	close(server->guests[slot].socket);
	server->guests[slot].socket = -1;
}

void guests_prepare(struct server *server)
{
	for (unsigned int slot = 0; slot < server->header.slots; slot++) {
		int *doorbell = &server->guests[slot].doorbell;

		if (*doorbell >= 0)
			continue;
		*doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (*doorbell < 0)
			err(1, "cannot make a doorbell");
		store_keep(*doorbell, "doorbell", slot);
	}
}

/* A guest has nothing to say, so anything that comes from it is its end. */
void guests_serve(struct server *server)
{
	unsigned int slots = server->header.slots;
	struct pollfd fds[BRAID_SHM_MAX_SLOTS + 2];

	for (;;) {
		for (unsigned int slot = 0; slot < slots; slot++)
			fds[slot] = (struct pollfd){ server->guests[slot].socket, POLLIN, 0 };
		fds[slots] = (struct pollfd){ .fd = server->listener, .events = POLLIN };
		fds[slots + 1] = (struct pollfd){ .fd = server->end };
		if (poll(fds, slots + 2, -1) < 0 && errno != EINTR)
			err(1, "cannot wait for guests");
		if (fds[slots + 1].revents)
			return;
		for (unsigned int slot = 0; slot < slots; slot++)
			if (fds[slot].revents)
				dismiss(server, slot);
		if (fds[slots].revents)
			admit(server);
	}
}
