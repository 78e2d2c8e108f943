// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs the lab's commands in a guest.
 *
 *   agent serve ADDRESS                                     in the guest
 *   agent run ADDRESS SECONDS NETNS INPUT COMMAND [ARG...]  on the host
 *
 * "run" copies the command's output and exit status, and passes SIGINT and
 * SIGTERM on. If it is killed, or gives up after SECONDS (0 is never) with
 * status 124, the command's process group is killed.
 *
 * Starting a program is dear under emulation, so no shell is involved and the
 * server enters network namespaces itself.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define AGENT_PORT	700
#define MAX_WORDS	1024
#define STATUS_TIMEOUT	124
#define STATUS_BROKEN	125
#define STATUS_NO_EXEC	127

/* After the request, the host sends only single bytes: signal numbers. */
enum frame_type {
	FRAME_REQUEST,
	FRAME_STDOUT = STDOUT_FILENO,
	FRAME_STDERR = STDERR_FILENO,
	FRAME_STATUS,
};

struct frame_header {
	uint32_t type;
	uint32_t length;
};

static struct {
	struct frame_header header;
	char data[1 << 16];
} frame;

static int connection;

static bool send_frame(enum frame_type type, size_t length)
{
	size_t size = sizeof(frame.header) + length;

	frame.header = (struct frame_header){ type, length };
	return send(connection, &frame, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool receive_exactly(void *data, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t got = read(connection, (char *)data + done, length - done);

		if (got <= 0)
			return false;
		done += got;
	}
	return true;
}

static bool receive_frame(void)
{
	return receive_exactly(&frame.header, sizeof(frame.header)) &&
	       frame.header.length < sizeof(frame.data) &&
	       receive_exactly(frame.data, frame.header.length);
}

/* As "ip netns exec" does, give the namespace its own view of /sys. */
static void enter_netns(const char *name)
{
	int directory = open("/run/netns", O_PATH | O_CLOEXEC);
	int netns = directory < 0 ? -1 : openat(directory, name, O_RDONLY | O_CLOEXEC);

	if (netns < 0 || setns(netns, CLONE_NEWNET) || unshare(CLONE_NEWNS) ||
	    mount("", "/", NULL, MS_SLAVE | MS_REC, NULL) ||
	    umount2("/sys", MNT_DETACH) || mount(name, "/sys", "sysfs", 0, NULL))
		err(STATUS_BROKEN, "entering namespace %s", name);
}

static void execute(const char *netns, const char *input, char **command)
{
	int file = memfd_create("input", MFD_CLOEXEC);

	if (file < 0 || pwrite(file, input, strlen(input), 0) < 0 ||
	    dup2(file, STDIN_FILENO) < 0)
		err(STATUS_BROKEN, "preparing the input");
	if (*netns)
		enter_netns(netns);
	execvp(command[0], command);
	err(STATUS_NO_EXEC, "%s", command[0]);
}

/* Return when the command has ended and closed its output. */
static void relay(pid_t child, int out, int error)
{
	struct pollfd fds[] = {
		{ .fd = connection, .events = POLLIN },
		[FRAME_STDOUT] = { .fd = out, .events = POLLIN },
		[FRAME_STDERR] = { .fd = error, .events = POLLIN },
		[FRAME_STATUS] = { .fd = pidfd_open(child, 0), .events = POLLIN },
	};
	int unfinished = 3;

	while (unfinished && poll(fds, 4, -1) > 0) {
		if (fds[0].revents) {
			unsigned char number = SIGKILL;

			if (read(connection, &number, 1) <= 0)
				fds[0].fd = -1;
			kill(-child, number);
		}
		for (int i = FRAME_STDOUT; i <= FRAME_STATUS; i++) {
			ssize_t got = 0;

			if (!fds[i].revents)
				continue;
			if (i != FRAME_STATUS)
				got = read(fds[i].fd, frame.data, sizeof(frame.data) - 1);
			if (got > 0) {
				send_frame(i, got);
			} else {
				fds[i].fd = -1;
				unfinished--;
			}
		}
	}
}

static int serve_request(void)
{
	char *words[MAX_WORDS + 1] = {};
	int out[2], error[2], status;
	size_t count = 0;
	pid_t child;

	if (!receive_frame())
		return 1;
	for (size_t at = 0; at < frame.header.length && count < MAX_WORDS; count++) {
		words[count] = frame.data + at;
		at += strlen(words[count]) + 1;
	}
	if (count < 3 || pipe2(out, O_CLOEXEC) || pipe2(error, O_CLOEXEC))
		return 1;
	signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		return 1;
	if (!child) {
		setpgid(0, 0);
		dup2(out[1], STDOUT_FILENO);
		dup2(error[1], STDERR_FILENO);
		execute(words[0], words[1], words + 2);
	}
	/* Both set the group, so that it exists whoever runs first. */
	setpgid(child, child);
	close(out[1]);
	close(error[1]);
	relay(child, out[0], error[0]);
	if (waitpid(child, &status, 0) < 0)
		return 1;
	frame.data[0] = (char)(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	return !send_frame(FRAME_STATUS, 1);
}

static int serve(int listener, const struct sockaddr_in *address)
{
	if (bind(listener, (const void *)address, sizeof(*address)) || listen(listener, 64))
		err(STATUS_BROKEN, "listening");
	/* This is the guest's first process, so orphans end up here too. */
	signal(SIGCHLD, SIG_IGN);
	puts("lab: ready");
	fflush(stdout);
	for (;;) {
		connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (connection < 0)
			continue;
		if (!fork())
			_exit(serve_request());
		close(connection);
	}
}

static void pass_signal(int number)
{
	unsigned char byte = number;

	send(connection, &byte, 1, MSG_NOSIGNAL);
}

static void give_up(int number)
{
	static const char message[] = "lab: the command timed out\n";

	(void)number;
	_exit(write(STDERR_FILENO, message, sizeof(message) - 1) < 0 ?
	      STATUS_BROKEN : STATUS_TIMEOUT);
}

static int run(const struct sockaddr_in *address, const char *seconds, char **words)
{
	size_t length = 0;

	signal(SIGALRM, give_up);
	alarm(strtoul(seconds, NULL, 10));
	for (; *words; words++) {
		size_t size = strlen(*words) + 1;

		if (length + size >= sizeof(frame.data))
			errx(STATUS_BROKEN, "the command is too long");
		memcpy(frame.data + length, *words, size);
		length += size;
	}
	if (connect(connection, (const void *)address, sizeof(*address)) ||
	    !send_frame(FRAME_REQUEST, length))
		err(STATUS_BROKEN, "reaching the guest");
	signal(SIGINT, pass_signal);
	signal(SIGTERM, pass_signal);
	while (receive_frame()) {
		if (frame.header.type == FRAME_STATUS)
			return (unsigned char)frame.data[0];
		if (write((int)frame.header.type, frame.data, frame.header.length) < 0)
			err(STATUS_BROKEN, "writing the output");
	}
	errx(STATUS_BROKEN, "the guest hung up");
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(AGENT_PORT) };
	int on = 1;

	if (argc < 3 || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1)
		errx(STATUS_BROKEN, "no address given");
	connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (connection < 0 || setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		err(STATUS_BROKEN, "making a socket");
	if (!strcmp(argv[1], "serve"))
		return serve(connection, &address);
	if (argc < 7 || strcmp(argv[1], "run"))
		errx(STATUS_BROKEN, "usage: agent run ADDRESS SECONDS NETNS INPUT COMMAND...");
	return run(&address, argv[3], argv + 4);
}
