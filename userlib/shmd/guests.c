// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * QEMU's ivshmem server protocol. Only we speak: each message is a number, perhaps
 * with a descriptor.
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

/*
 * A guest that does not listen must not hold up the rest, so it misses the news. It
 * keeps its slot, since it still has the region.
 */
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

static void tell_others(const struct server *server, unsigned int slot, int fd)
{
	for (unsigned int other = 0; other < server->header.slots; other++)
		if (other != slot && server->guests[other].socket >= 0)
			tell(&server->guests[other], id_of(server, slot), fd);
}

static void welcome(struct server *server, unsigned int slot)
{
	const struct guest *guest = &server->guests[slot];

	store_keep(guest->doorbell, "doorbell", slot);
	store_keep(guest->socket, "socket", slot);
	tell_others(server, slot, guest->doorbell);
	if (!tell(guest, PROTOCOL_VERSION, NO_FD) || !tell(guest, id_of(server, slot), NO_FD) ||
	    !tell(guest, THE_REGION, server->region))
		shutdown(guest->socket, SHUT_RDWR);
	for (unsigned int other = 0; other < server->header.slots; other++)
		if (other != slot && server->guests[other].socket >= 0)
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
	struct guest guest = { accept4(server->listener, NULL, NULL, SOCK_CLOEXEC), -1 };
	unsigned int slot;

	if (guest.socket < 0)
		return;
	if (!find_free_slot(server, &slot)) {
		warnx("refused a guest: the region has room for %u", server->header.slots);
		close(guest.socket);
		return;
	}
	if (region_write_header(server))
		guest.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (guest.doorbell < 0) {
		warn("refused a guest");
		close(guest.socket);
		return;
	}
	server->guests[slot] = guest;
	welcome(server, slot);
}

static void dismiss(struct server *server, unsigned int slot)
{
	struct guest *guest = &server->guests[slot];

	tell_others(server, slot, NO_FD);
	store_drop("socket", slot);
	store_drop("doorbell", slot);
	close(guest->socket);
	close(guest->doorbell);
	*guest = (struct guest){ -1, -1 };
}

/* A guest has nothing to say, so anything that comes from it is its end. */
void guests_serve(struct server *server)
{
	unsigned int slots = server->header.slots;
	struct pollfd fds[BRAID_SHM_MAX_SLOTS + 1];

	for (;;) {
		for (unsigned int slot = 0; slot < slots; slot++)
			fds[slot] = (struct pollfd){ .fd = server->guests[slot].socket, .events = POLLIN };
		fds[slots] = (struct pollfd){ .fd = server->listener, .events = POLLIN };
		if (poll(fds, slots + 1, -1) < 0 && errno != EINTR)
			err(1, "cannot wait for guests");
		for (unsigned int slot = 0; slot < slots; slot++)
			if (fds[slot].revents)
				dismiss(server, slot);
		if (fds[slots].revents)
			admit(server);
	}
}
