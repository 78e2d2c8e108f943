// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* On the host, with the rights of the job's user: starts QEMU, and stands in for the command. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channel.h"

#define BOOT_SECONDS	600
#define CONSOLE_TAIL	2000

/* The values of the options, in their order. */
enum { IMAGE, DOMAIN, ADDRESS, CPUS, MEMORY, VF, SETTINGS };

/* Slurm sends @signals to QEMU too, which inherits our blocking them. */
struct relay {
	int channel;
	sigset_t signals;
	atomic_bool running;
};

static _Noreturn void usage(FILE *to, int status)
{
	fputs("Usage: braid-vm --image FILE --domain DOMAIN --address ADDRESS/LENGTH --cpus N\n"
	      "                --memory MIB [--vf PCI-ADDRESS] -- COMMAND...\n"
	      "Runs COMMAND in a guest, for srun --braid-vm. SLURM_BRAID_KEY has its device's key.\n",
	      to);
	exit(status);
}

static void parse(int argc, char **argv, const char **settings)
{
	static const struct option options[] = {
		{ "image", required_argument, NULL, IMAGE },
		{ "domain", required_argument, NULL, DOMAIN },
		{ "address", required_argument, NULL, ADDRESS },
		{ "cpus", required_argument, NULL, CPUS },
		{ "memory", required_argument, NULL, MEMORY },
		{ "vf", required_argument, NULL, VF },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "+h", options, NULL)) != -1) {
		if (option >= SETTINGS)
			usage(option == 'h' ? stdout : stderr, option == 'h' ? 0 : 2);
		settings[option] = optarg;
	}
	for (option = 0; option < VF; option++)
		if (!settings[option] || optind == argc || !getenv("SLURM_BRAID_KEY"))
			usage(stderr, 2);
}

/* QEMU's option @before + @value + @after. It takes a doubled comma for a plain one. */
static char *qemu_option(const char *before, const char *value, const char *after)
{
	char *text = malloc(strlen(before) + 2 * strlen(value) + strlen(after) + 1), *end;

	if (!text)
		err(1, "cannot start QEMU");
	for (end = stpcpy(text, before); *value; *end++ = *value++)
		if (*value == ',')
			*end++ = ',';
	stpcpy(end, after);
	return text;
}

/* It has no NIC but the VF. Its writes to the image are its own, and go with it. */
static _Noreturn void become_qemu(const char **settings, int channel, int console)
{
	char chardev[64], serial[64];
	const char *const *argv = (const char *[]){
		"qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot",
		"-display", "none", "-machine", "q35", "-cpu", "max",
		"-accel", "kvm", "-accel", "tcg",
		"-smp", qemu_option("", settings[CPUS], ""),
		"-m", qemu_option("", settings[MEMORY], ""),
		"-drive", qemu_option("if=virtio,snapshot=on,file.driver=file,file.filename=",
				      settings[IMAGE], ""),
		"-virtfs", qemu_option("local,path=.,mount_tag=", FOLDER_TAG,
				       ",security_model=none,multidevs=remap"),
		"-serial", serial,
		"-chardev", chardev,
		"-device", "virtio-serial-pci",
		"-device", qemu_option("virtserialport,chardev=task,name=", PORT_NAME, ""),
		"-chardev", qemu_option("socket,id=region,path=/run/braid/", settings[DOMAIN],
					".sock"),
		"-device", "ivshmem-doorbell,chardev=region",
		settings[VF] ? "-device" : NULL,
		qemu_option("vfio-pci,host=", settings[VF] ?: "", ""), NULL
	};

	snprintf(chardev, sizeof(chardev), "socket,id=task,fd=%d", dup(channel));
	snprintf(serial, sizeof(serial), "file:/proc/self/fd/%d", dup(console));
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (!freopen("/dev/null", "r", stdin))
		err(1, "cannot open /dev/null");
	dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(argv[0], (char **)argv);
	err(1, "cannot run %s", argv[0]);
}

static bool send_text(int channel, enum message_kind kind, const char *text)
{
	return message_send(channel, kind, text, strlen(text));
}

static bool send_task(int channel, const char *address, char **command)
{
	bool sent = send_text(channel, MESSAGE_ADDRESS, address) &&
		    send_text(channel, MESSAGE_KEY, getenv("SLURM_BRAID_KEY") ?: "");

	for (char **variable = environ; *variable; variable++)
		sent = sent && send_text(channel, MESSAGE_VARIABLE, *variable);
	for (; *command; command++)
		sent = sent && send_text(channel, MESSAGE_ARGUMENT, *command);
	return sent && send_text(channel, MESSAGE_RUN, "");
}

static void *relay_signals(void *data)
{
	struct relay *relay = data;
	int number;

	while (!sigwait(&relay->signals, &number)) {
		if (!relay->running)
			_exit(128 + number);
		message_send(relay->channel, MESSAGE_SIGNAL, &(char){ (char)number }, 1);
	}
	return NULL;
}

/* Returns the command's status, or -1. */
static int attend(struct relay *relay, const char *address, char **command)
{
	int channel = relay->channel;
	struct pollfd ready = { .fd = channel, .events = POLLIN };
	static struct message message;
	static struct pump input;
	pthread_t thread;

	if (pthread_create(&thread, NULL, relay_signals, relay))
		errx(1, "cannot start a thread");
	if (TEMP_FAILURE_RETRY(poll(&ready, 1, BOOT_SECONDS * 1000)) <= 0 ||
	    !message_receive(channel, &message) || !send_task(channel, address, command)) {
		warnx("the guest took no command. Does its image have Braid installed?");
		return -1;
	}
	relay->running = true;
	input = (struct pump){ channel, STDIN_FILENO, MESSAGE_INPUT, 0 };
	pump_start(&input);
	while (message_receive(channel, &message)) {
		if (message.kind == MESSAGE_STATUS)
			return (unsigned char)message.bytes[0];
		if (!write_all(message.kind == MESSAGE_OUTPUT ? STDOUT_FILENO : STDERR_FILENO,
			       message.bytes, message.length)) {
			warn("cannot pass on the command's output");
			return 1;
		}
	}
	warnx("the guest ended before its command did");
	return -1;
}

static void show_console(int console)
{
	off_t size = lseek(console, 0, SEEK_END);
	char tail[CONSOLE_TAIL];
	ssize_t count = pread(console, tail, sizeof(tail),
			      size > CONSOLE_TAIL ? size - CONSOLE_TAIL : 0);

	if (count > 0)
		warnx("its console ended with:\n%.*s", (int)count, tail);
}

int main(int argc, char **argv)
{
	static const int relayed[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, 0 };
	const char *settings[SETTINGS] = {};
	static struct relay relay;
	int ends[2], console, status;
	pid_t qemu;

	signal(SIGPIPE, SIG_IGN);
	if (argc == 2 && !strcmp(argv[1], "--guest"))
		return guest_main();
	parse(argc, argv, settings);
	if (access(settings[IMAGE], R_OK))
		err(1, "cannot read the image %s", settings[IMAGE]);
	/* If Slurm's step daemon is killed, nothing else would free the VF. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	console = memfd_create("console", MFD_CLOEXEC);
	if (console < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		err(1, "cannot make a channel to the guest");
	for (const int *number = relayed; *number; number++)
		sigaddset(&relay.signals, *number);
	sigprocmask(SIG_BLOCK, &relay.signals, NULL);
	qemu = fork();
	if (qemu < 0)
		err(1, "cannot start QEMU");
	if (!qemu)
		become_qemu(settings, ends[1], console);
	close(ends[1]);

	relay.channel = ends[0];
	status = attend(&relay, settings[ADDRESS], argv + optind);
	kill(qemu, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(qemu, NULL, 0));
	if (status < 0)
		show_console(console);
	return status < 0 ? 1 : status;
}
