// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* braid-migrate --libvirt: libvirt owns the guest's monitor, so each step goes through it. */
#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest.h"
#include "userlib/migrate/move.h"

/* @here is its XML at the source, and @there at the destination if that differs. */
struct device {
	const char *alias;
	char *here;
	char *there;
	bool asked;
};

struct move {
	const char *source;
	const char *via;
	struct device devices[MAX_DEVICES + 1];
	unsigned int count;
	virDomainPtr guest;
	sigset_t signals;
	atomic_bool interrupted;
};

static _Noreturn void usage(FILE *to, int status)
{
	fputs("Usage: braid-migrate --libvirt GUEST DESTINATION [--connect URI] [--via URI]\n"
	      "                     [--device ALIAS [--becomes FILE]]...\n"
	      "DESTINATION is libvirt's URI there, such as qemu+ssh://host2/system.\n"
	      "  --connect URI    libvirt's at the source (qemu:///system)\n"
	      "  --via URI        for the guest's memory, such as tcp://10.1.0.2\n"
	      "  --device ALIAS   a device to unplug, such as a VF, by its alias in virsh dumpxml\n"
	      "  --becomes FILE   the XML to plug in at the destination, if that differs\n", to);
	exit(status);
}

static char *read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t size = 0;

	if (!file)
		err(1, "cannot read %s", path);
	if (getdelim(&text, &size, '\0', file) <= 0)
		errx(1, "%s has no device's XML", path);
	fclose(file);
	return text;
}

static void parse(int argc, char **argv, struct move *move)
{
	static const struct option options[] = {
		{ "connect", required_argument, NULL, 'c' },
		{ "via", required_argument, NULL, 'v' },
		{ "device", required_argument, NULL, 'd' },
		{ "becomes", required_argument, NULL, 'b' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 'c' || option == 'v')
			*(option == 'c' ? &move->source : &move->via) = optarg;
		else if (option == 'd' && move->count == MAX_DEVICES)
			errx(1, "there are more than %d devices to move", MAX_DEVICES);
		else if (option == 'd')
			move->devices[move->count++].alias = optarg;
		else if (option == 'b' && move->count && !move->devices[move->count - 1].there)
			move->devices[move->count - 1].there = read_file(optarg);
		else
			usage(option == 'h' ? stdout : stderr, option == 'h' ? 0 : BAD_USAGE);
	}
	if (argc - optind != 2)
		usage(stderr, BAD_USAGE);
}

static virConnectPtr connect_to(const char *uri)
{
	virConnectPtr libvirt = virConnectOpenAuth(uri, virConnectAuthPtrDefault, 0);

	if (!libvirt)
		errx(1, "cannot connect to %s: %s", uri, virGetLastErrorMessage());
	return libvirt;
}

static void find_devices(struct move *move)
{
	struct device *device;

	for (device = move->devices; device < move->devices + move->count; device++) {
		device->here = guest_device(move->guest, device->alias);
		if (!device->here)
			errx(1, "the guest has no device with the alias %s", device->alias);
	}
	device->alias = REGION_ALIAS;
	device->here = guest_device(move->guest, REGION_ALIAS);
	move->count += !!device->here;
}

static bool take_out(virDomainPtr guest, struct device *device)
{
	device->asked = !virDomainDetachDeviceAlias(guest, device->alias, VIR_DOMAIN_AFFECT_LIVE);
	if (!device->asked) {
		warnx("cannot unplug %s: %s", device->alias, virGetLastErrorMessage());
		return false;
	}
	for (int polls = 0; polls < UNPLUG_SECONDS * (1000000 / POLL_US); polls++) {
		if (!guest_has(guest, device->alias))
			return true;
		usleep(POLL_US);
	}
	warnx("the guest has not let go of %s. If it does, plug this in again:\n%s", device->alias,
	      device->here);
	device->asked = false;
	return false;
}

/* The region goes first, since that is how the guest learns of its pause. */
static bool unplug(struct move *move)
{
	for (unsigned int i = move->count; i--;)
		if (!take_out(move->guest, &move->devices[i]) || move->interrupted)
			return false;
	return true;
}

/* Plugs in all that it can of those that were unplugged. */
static bool plug(const struct move *move, virDomainPtr guest, bool there)
{
	bool all = true;

	for (const struct device *device = move->devices; device < move->devices + move->count;
	     device++)
		if (device->asked)
			all &= guest_plug(guest, there && device->there ? device->there :
					  device->here, device->alias, warnx);
	return all;
}

/* The job may not have begun when the signal comes. */
static void *await_signal(void *data)
{
	struct move *move = data;
	int number;

	sigwait(&move->signals, &number);
	move->interrupted = true;
	while (virDomainAbortJob(move->guest))
		usleep(POLL_US);
	return NULL;
}

/* Returns the guest at the destination, or NULL. */
static virDomainPtr hand_over(const struct move *move, virConnectPtr destination)
{
	virTypedParameter via = { VIR_MIGRATE_PARAM_URI, VIR_TYPED_PARAM_STRING,
				  { .s = (char *)move->via } };
	unsigned int flags = VIR_MIGRATE_LIVE;
	virDomainPtr guest;

	if (virDomainIsPersistent(move->guest) == 1)
		flags |= VIR_MIGRATE_PERSIST_DEST | VIR_MIGRATE_UNDEFINE_SOURCE;
	guest = virDomainMigrate3(move->guest, destination, &via, !!move->via, flags);
	if (!guest)
		warnx("cannot migrate: %s", virGetLastErrorMessage());
	return guest;
}

int migrate_main(int argc, char **argv)
{
	static struct move move = { .source = "qemu:///system" };
	virDomainPtr arrived = NULL;
	virConnectPtr destination;
	pthread_t thread;

	parse(argc, argv, &move);
	signal(SIGPIPE, SIG_IGN);
	move.guest = virDomainLookupByName(connect_to(move.source), argv[optind]);
	if (!move.guest)
		errx(1, "%s", virGetLastErrorMessage());
	if (virDomainIsActive(move.guest) != 1)
		errx(1, "the guest %s is not running", argv[optind]);
	destination = connect_to(argv[optind + 1]);
	find_devices(&move);

	hold_back_signals(&move.signals);
	if (pthread_create(&thread, NULL, await_signal, &move))
		errx(1, "cannot start a thread");
	if (unplug(&move))
		arrived = hand_over(&move, destination);
	if (arrived)
		return !plug(&move, arrived, true);
	if (plug(&move, move.guest, false))
		warnx("the guest stays where it was");
	return 1;
}
