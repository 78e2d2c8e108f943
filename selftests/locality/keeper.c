// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stands in for systemd where that cannot run: starts a command again whenever it
 * ends, with the descriptors that it has stored.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_STORED	200
#define FIRST_FD	3

static struct {
	char name[32];
	int fd;
} store[MAX_STORED];
static int stored;

static void take_message(const char *text, int fd)
{
	const char *field = strstr(text, "FDNAME=");
	char name[sizeof(store->name)];

	if (!field)
		return;
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(field + 7, "\n"), field + 7);
	for (int i = stored; strstr(text, "FDSTOREREMOVE=1") && i--;) {
		if (!strcmp(store[i].name, name)) {
			close(store[i].fd);
			store[i] = store[--stored];
		}
	}
	if (fd >= 0 && stored < MAX_STORED) {
		memcpy(store[stored].name, name, sizeof(name));
		store[stored++].fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_FD + MAX_STORED);
	}
}

static void read_messages(int socket)
{
	for (;;) {
		char text[256] = {}, control[CMSG_SPACE(sizeof(int))];
		struct iovec data = { text, sizeof(text) - 1 };
		struct msghdr message = {
			.msg_iov = &data,
			.msg_iovlen = 1,
			.msg_control = control,
			.msg_controllen = sizeof(control),
		};
		int fd = -1;

		if (recvmsg(socket, &message, MSG_DONTWAIT) < 0)
			return;
		if (CMSG_FIRSTHDR(&message))
			memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(fd));
		take_message(text, fd);
		if (fd >= 0)
			close(fd);
	}
}

static void start(char **command)
{
	char names[MAX_STORED * sizeof(store->name)] = "", number[16], *end = names;

	for (int i = 0; i < stored; i++) {
		dup2(store[i].fd, FIRST_FD + i);
		end += sprintf(end, "%s%s", i ? ":" : "", store[i].name);
	}
	setenv("LISTEN_FDNAMES", names, 1);
	snprintf(number, sizeof(number), "%d", stored);
	setenv("LISTEN_FDS", number, 1);
	snprintf(number, sizeof(number), "%d", getpid());
	setenv("LISTEN_PID", number, 1);
	execvp(*command, command);
	err(1, "cannot run %s", *command);
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "/run/keeper.%d", getpid());
	if (argc < 2 || fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "cannot start");
	setenv("NOTIFY_SOCKET", address.sun_path, 1);
	for (;;) {
		if (!fork())
			start(argv + 1);
		while (!waitpid(-1, NULL, WNOHANG)) {
			usleep(20000);
			read_messages(fd);
		}
		read_messages(fd);
	}
}
