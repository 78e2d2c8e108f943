// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * braid-migrate: unplugs what a guest cannot take along, migrates it, and plugs
 * those in again wherever it then runs.
 */
#include <err.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device.h"

#define BAD_USAGE	2
#define POLL_US		50000
#define RETURN_PATH	"{\"capabilities\": [{\"capability\": \"return-path\", \"state\": true}]}"

static _Noreturn void usage(FILE *to, int status)
{
	fputs("Usage: braid-migrate SOURCE DESTINATION URI [--device JSON [--becomes JSON]]...\n"
	      "       braid-migrate --libvirt --help\n"
	      "SOURCE and DESTINATION are QMP sockets. The destination's QEMU waits at URI\n"
	      "(-incoming), and has the source's devices less its regions and each --device.\n"
	      "  --device JSON    a device to unplug, such as a VF, as device_add takes it\n"
	      "  --becomes JSON   what to plug in at the destination, if that differs\n", to);
	exit(status);
}

static struct json_object *parse_device(const char *text)
{
	struct json_object *device = json_tokener_parse(text);

	if (!*qmp_text(device, "id") || !*qmp_text(device, "driver"))
		errx(BAD_USAGE, "a device is a JSON object with a driver and an id, unlike '%s'",
		     text);
	return device;
}

static void parse(int argc, char **argv, struct devices *devices)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "becomes", required_argument, NULL, 'b' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	struct device *last = NULL;
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 'd') {
			last = device_add(devices);
			last->here = parse_device(optarg);
		} else if (option == 'b' && last && !last->there) {
			last->there = parse_device(optarg);
		} else {
			usage(option == 'h' ? stdout : stderr, option == 'h' ? 0 : BAD_USAGE);
		}
	}
	if (argc - optind != 3)
		usage(stderr, BAD_USAGE);
}

static bool has_status(struct qmp *qmp, const char *status)
{
	struct json_object *state = qmp_ask(qmp, "query-status", NULL);
	bool has = !strcmp(qmp_text(state, "status"), status);

	json_object_put(state);
	return has;
}

/* Signals are held back, since one would break off a talk with QEMU. */
static bool interrupted(void)
{
	sigset_t pending;

	return !sigpending(&pending) && !sigisemptyset(&pending);
}

/* Without it, the source is done once it has sent all, whatever became of that. */
static void want_return_path(struct qmp *qmp)
{
	if (!qmp_do(qmp, "migrate-set-capabilities", json_tokener_parse(RETURN_PATH)))
		errx(1, "cannot prepare the QEMU at %s: %s", qmp->path, qmp->error);
}

/* Returns whether the source has handed the guest over. */
static bool hand_over(struct qmp *source, const char *uri)
{
	bool ended = false, done = false;

	if (!qmp_do(source, "migrate", qmp_object("uri", uri, NULL))) {
		warnx("cannot migrate: %s", source->error);
		return false;
	}
	while (!ended) {
		struct json_object *state = qmp_ask(source, "query-migrate", NULL);
		const char *status = qmp_text(state, "status");

		done = !strcmp(status, "completed");
		ended = done || !state || !strcmp(status, "failed") || !strcmp(status, "cancelled");
		if (done)
			printf("migrated in %s ms, with a downtime of %s ms\n",
			       qmp_text(state, "total-time"), qmp_text(state, "downtime"));
		else if (ended)
			warnx("the migration %s: %s", *status ? status : "is in doubt",
			      state ? qmp_text(state, "error-desc") : source->error);
		else if (interrupted())
			qmp_do(source, "migrate_cancel", NULL);
		json_object_put(state);
		usleep(POLL_US);
	}
	return done;
}

int main(int argc, char **argv)
{
	struct qmp source, destination;
	struct devices devices = {};
	sigset_t signals;

	/* A program of its own, so that only hosts with libvirt need its libraries. */
	if (argc > 1 && !strcmp(argv[1], "--libvirt")) {
		argv[1] = (char *)"migrate";
		execvp("braid-libvirt", argv);
		err(1, "cannot run braid-libvirt, which is in the package of that name");
	}
	parse(argc, argv, &devices);
	signal(SIGPIPE, SIG_IGN);
	qmp_open(&source, argv[optind]);
	qmp_open(&destination, argv[optind + 1]);
	if (!has_status(&source, "running"))
		errx(1, "the guest at %s is not running", source.path);
	if (!has_status(&destination, "inmigrate"))
		errx(1, "the QEMU at %s is not waiting for a guest", destination.path);
	devices_find_regions(&devices, &source);
	want_return_path(&source);
	want_return_path(&destination);

	hold_back_signals(&signals);
	if (!devices_unplug(&devices, &source) || interrupted() ||
	    !hand_over(&source, argv[optind + 2])) {
		if (devices_plug(&devices, &source, false))
			warnx("the guest stays where it was, with its devices");
		return 1;
	}

	while (has_status(&destination, "inmigrate"))
		usleep(POLL_US);
	/* It may have run there for a moment, so only a person can say to go back. */
	if (destination.lost) {
		devices_plug(&devices, &source, false);
		warnx("the destination does not answer");
		errx(1, "if it is dead, 'cont' at the source resumes the guest");
	}
	return !devices_plug(&devices, &destination, true);
}
