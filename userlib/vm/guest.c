// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* In the guest: makes the device, and runs the command that the host sends. */
#include <argz.h>
#include <err.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "channel.h"
#include "userlib/run.h"

#define KEY_FILE	"/run/braid-vm.key"
#define FOLDER		"/run/job"

/* Strings one after the other, as argz_add() keeps them. */
struct strings {
	char *bytes;
	size_t length;
};

struct task {
	int channel;
	int input;
	pid_t process;
	struct strings parts[MESSAGE_RUN];
	struct message message;
};

static char **vector_of(const struct strings *strings)
{
	char **vector = (char **)calloc(argz_count(strings->bytes, strings->length) + 1,
					sizeof(*vector));

	if (!vector)
		err(1, "cannot take the command");
	argz_extract(strings->bytes, strings->length, vector);
	return vector;
}

static void receive_task(struct task *task)
{
	struct message *message = &task->message;

	while (message_receive(task->channel, message) && message->kind < MESSAGE_RUN) {
		struct strings *part = &task->parts[message->kind];

		if (argz_add(&part->bytes, &part->length, message->bytes))
			errx(1, "cannot take the command");
	}
	if (message->kind != MESSAGE_RUN || !task->parts[MESSAGE_ADDRESS].bytes ||
	    !task->parts[MESSAGE_KEY].bytes || !task->parts[MESSAGE_ARGUMENT].bytes)
		errx(1, "the host has sent no command");
}

/* Its only NIC is a VF, for which a link-local address is enough. */
static void raise_interfaces(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct if_nameindex *all = if_nameindex();

	for (const struct if_nameindex *one = all; one && one->if_index; one++) {
		struct ifreq request = {};

		snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", one->if_name);
		if (ioctl(fd, SIOCGIFFLAGS, &request))
			continue;
		request.ifr_flags |= IFF_UP;
		if (ioctl(fd, SIOCSIFFLAGS, &request))
			warn("cannot bring up %s", one->if_name);
	}
}

static _Noreturn void become_task(const struct task *task)
{
	const struct strings *key = &task->parts[MESSAGE_KEY];
	int fd = open(KEY_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	char **argv = vector_of(&task->parts[MESSAGE_ARGUMENT]);

	if (fd < 0 || !write_all(fd, key->bytes, key->length - 1))
		err(1, "cannot write " KEY_FILE);
	raise_interfaces();
	if (!RUN(STDERR_FILENO, "braidctl", "create", "braid0", "--key-file", KEY_FILE, "--address",
		 task->parts[MESSAGE_ADDRESS].bytes, "--rail", "auto"))
		exit(1);
	mkdir(FOLDER, 0700);
	if (mount(FOLDER_TAG, FOLDER, "9p", 0, "trans=virtio") || chdir(FOLDER))
		err(1, "the guest cannot mount the working folder with 9p");
	environ = vector_of(&task->parts[MESSAGE_VARIABLE]);
	setenv("PWD", FOLDER, 1);
	signal(SIGPIPE, SIG_DFL);
	execvp(argv[0], argv);
	err(errno == ENOENT ? 127 : 126, "the guest cannot run %s", argv[0]);
}

static void *feed(void *data)
{
	struct task *task = data;
	struct message *message = &task->message;

	while (message_receive(task->channel, message)) {
		if (message->kind == MESSAGE_SIGNAL) {
			kill(-task->process, message->bytes[0]);
		} else if (task->input >= 0 && message->kind == MESSAGE_INPUT &&
			   (!message->length ||
			    !write_all(task->input, message->bytes, message->length))) {
			close(task->input);
			task->input = -1;
		}
	}
	return NULL;
}

/* Leaves our end of each of its three streams in @ours. */
static pid_t start_task(const struct task *task, int ours[3])
{
	int theirs[3], ends[2];
	pid_t child;

	for (int fd = 0; fd < 3; fd++) {
		if (pipe2(ends, O_CLOEXEC))
			err(1, "cannot make a pipe");
		ours[fd] = ends[fd == STDIN_FILENO];
		theirs[fd] = ends[fd != STDIN_FILENO];
	}
	child = fork();
	if (child < 0)
		err(1, "cannot start the command");
	setpgid(child, child);
	for (int fd = 0; fd < 3; fd++) {
		if (!child)
			dup2(theirs[fd], fd);
		close(theirs[fd]);
	}
	if (!child)
		become_task(task);
	return child;
}

int guest_main(void)
{
	static struct task task;
	struct pump output, errors;
	int streams[3], status = 0;
	unsigned char result;
	pthread_t feeder;

	task.channel = open("/dev/virtio-ports/" PORT_NAME, O_RDWR | O_CLOEXEC);
	if (task.channel < 0 || !message_send(task.channel, MESSAGE_READY, NULL, 0))
		err(1, "cannot reach the host");
	receive_task(&task);
	task.process = start_task(&task, streams);
	task.input = streams[STDIN_FILENO];
	output = (struct pump){ task.channel, streams[STDOUT_FILENO], MESSAGE_OUTPUT, 0 };
	errors = (struct pump){ task.channel, streams[STDERR_FILENO], MESSAGE_ERRORS, 0 };
	pump_start(&output);
	pump_start(&errors);
	if (pthread_create(&feeder, NULL, feed, &task))
		errx(1, "cannot start a thread");

	TEMP_FAILURE_RETRY(waitpid(task.process, &status, 0));
	/* As Slurm does. They would keep the streams open. */
	kill(-task.process, SIGKILL);
	pthread_join(output.thread, NULL);
	pthread_join(errors.thread, NULL);
	/* The host pulls the plug when it has the status. Closing the port could lose that. */
	sync();
	result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	if (!message_send(task.channel, MESSAGE_STATUS, &result, sizeof(result)))
		return 1;
	for (;;)
		pause();
}
