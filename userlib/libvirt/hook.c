// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * libvirt's hook for QEMU guests.
 *
 * A hook can neither change the XML of a guest that starts nor call libvirt, which waits
 * for it. So all that can be checked is checked before QEMU runs, and a process that
 * outlives the hook then plugs the region in.
 */
#include <err.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <syslog.h>

#include <libxml/parser.h>

#include "guest.h"
#include "userlib/run.h"

/* Nova's namespace ends in a version, which changes. */
#define NOVA		"/domain/metadata/*[local-name() = 'instance' and starts-with(" \
			"namespace-uri(), 'http://openstack.org/xmlns/libvirt/nova/')]"
#define NOVA_PROJECT	NOVA "/*[local-name() = 'owner']/*[local-name() = 'project']/@uuid[. != '']"
#define OPT_IN		"/domain/metadata/braid:region"

/* As +UID:+GID. libvirt has filled it in by the time that QEMU is about to run. */
#define QEMU_USER	"substring-before(/domain/seclabel[@model = 'dac']/label, ':')"

#define CONTROLLERS	"/domain/devices/controller[@type = 'pci']"
#define HOT_PORTS	CONTROLLERS "[@model = 'pcie-root-port' and not(target/@hotplug = 'off')]"
#define ADDRESSES	"/domain/devices/*/address[@type = 'pci']"
#define PCI_BUSES	256

#define SOCKET		"/run/braid/%s.sock"
#define REGION_PATH	"/domain/devices/*[alias/@name = '" REGION_ALIAS "']/server/@path"

/* With its domain, and its address or nothing. */
#define REGION		"<shmem name='braid'><model type='ivshmem-doorbell'/><alias name='" \
			REGION_ALIAS "'/><server path='" SOCKET "'/>%s</shmem>"

/* @nova is whether a project is a domain. The others are braid-shmd's options. */
struct settings {
	bool nova;
	const char *guests;
	const char *ring;
};

static bool has(xmlDoc *xml, const char *expression)
{
	char *text = xml_text(xml, expression);
	bool found = text;

	free(text);
	return found;
}

/* Returns NULL for a guest that gets no region. Nothing overrules the project. */
static char *domain_of(xmlDoc *xml, const struct settings *settings)
{
	if (settings->nova && has(xml, NOVA)) {
		if (!has(xml, NOVA_PROJECT))
			errx(1, "Nova's metadata names no project, so the guest has no domain");
		return xml_text(xml, "concat('nova-', " NOVA_PROJECT ")");
	}
	if (!has(xml, OPT_IN))
		return NULL;
	if (!has(xml, "count(" OPT_IN ") = 1 and " OPT_IN "/@domain"))
		errx(1, "the guest's metadata must have one braid:region, with a domain");
	return xml_text(xml, OPT_IN "/@domain");
}

/*
 * Returns a bus for the region, or 0 where any will do. libvirt would not put it on a
 * PCIe port by itself. It fills those from the first, so the last is least contested.
 */
static unsigned int find_port(xmlDoc *xml)
{
	char expression[256];

	if (!has(xml, CONTROLLERS "[@model = 'pcie-root']"))
		return 0;
	for (unsigned int bus = PCI_BUSES - 1; bus; bus--) {
		snprintf(expression, sizeof(expression),
			 HOT_PORTS "[@index = %u] and not(" ADDRESSES "[@bus = '0x%02x'])",
			 bus, bus);
		if (has(xml, expression))
			return bus;
	}
	errx(1, "the guest needs a free pcie-root-port for its region");
}

/* A definition that was copied from a running guest has that one's region in it. */
static void check_region(xmlDoc *xml, const char *domain)
{
	char *path = xml_text(xml, REGION_PATH), wanted[256];

	snprintf(wanted, sizeof(wanted), SOCKET, domain);
	if (!path || strcmp(path, wanted) != 0)
		errx(1, "the guest's device " REGION_ALIAS " is not its domain's: remove it");
	free(path);
}

static bool hold(xmlDoc *xml, const char *uuid, const char *domain, const struct settings *settings)
{
	char *user = xml_text(xml, QEMU_USER);
	bool held = RUN(STDERR_FILENO, "braid-shmd", "--hold", uuid, "--user", user ?: "0",
			"--guests", settings->guests, "--ring", settings->ring, "--", domain);

	free(user);
	return held;
}

/* A guest that is migrating in, say, takes no device until it is all there. */
static bool arriving(virDomainPtr guest)
{
	int state, reason;

	return !virDomainGetState(guest, &state, &reason, 0) && state == VIR_DOMAIN_PAUSED &&
	       (reason == VIR_DOMAIN_PAUSED_STARTING_UP || reason == VIR_DOMAIN_PAUSED_MIGRATION);
}

/*
 * A PCIe port has no room for the region unless the firmware has seen that, or the guest
 * is large. So one that has just been switched on, and has written nothing, starts over.
 */
static void rerun_firmware(virDomainPtr guest)
{
	virDomainBlockStatsStruct disks;
	int state, reason;

	if (!virDomainGetState(guest, &state, &reason, 0) && state == VIR_DOMAIN_RUNNING &&
	    reason == VIR_DOMAIN_RUNNING_BOOTED &&
	    !virDomainBlockStats(guest, "", &disks, sizeof(disks)) && disks.wr_req <= 0)
		virDomainReset(guest, 0);
}

__attribute__((format(printf, 1, 2))) static void to_log(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsyslog(LOG_DAEMON | LOG_ERR, format, args);
	va_end(args);
}

/* braid-shmd has accepted @domain, so that needs no escaping. */
static bool plug_later(xmlDoc *xml, const char *uuid, const char *domain, unsigned int bus)
{
	char address[64] = "", region[512];
	virConnectPtr libvirt;
	virDomainPtr guest;

	if (bus)
		snprintf(address, sizeof(address), "<address type='pci' bus='%u' slot='0'/>", bus);
	snprintf(region, sizeof(region), REGION, domain, address);
	if (daemon(0, 0))
		err(1, "cannot leave a process behind to plug the region in");
	libvirt = virConnectOpen("qemu:///system");
	guest = libvirt ? virDomainLookupByUUIDString(libvirt, uuid) : NULL;
	if (!guest) {
		to_log("cannot find the guest %s: %s", uuid, virGetLastErrorMessage());
		return false;
	}
	while (arriving(guest))
		usleep(POLL_US);
	if (!guest_plug(guest, region, REGION_ALIAS, to_log))
		return false;
	if (bus && has(xml, "/domain/on_reboot = 'restart'"))
		rerun_firmware(guest);
	return true;
}

static bool start(xmlDoc *xml, const char *uuid, const struct settings *settings, bool running)
{
	char *domain = domain_of(xml, settings), *region = xml_device(xml, REGION_ALIAS);
	unsigned int bus = domain && !region ? find_port(xml) : 0;
	bool done = true;

	if (domain && region && !running)
		check_region(xml, domain);
	if (domain && !running)
		done = hold(xml, uuid, domain, settings);
	else if (domain && !region)
		done = plug_later(xml, uuid, domain, bus);
	free(region);
	free(domain);
	return done;
}

int hook_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "nova", no_argument, NULL, 'o' },
		{ "guests", required_argument, NULL, 'n' },
		{ "ring", required_argument, NULL, 'r' },
		{}
	};
	struct settings settings = { .guests = "15", .ring = "1024" };
	bool running, release, done;
	const char *operation;
	xmlDoc *xml;
	char *uuid;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'o')
			settings.nova = true;
		else if (option != '?')
			*(option == 'n' ? &settings.guests : &settings.ring) = optarg;
	}
	if (argc - optind < 2)
		errx(BAD_USAGE, "the hook needs a guest's name and an operation");
	operation = argv[optind + 1];
	running = !strcmp(operation, "started");
	release = !strcmp(operation, "release");
	/* libvirt kills a running guest if "reconnect" fails. */
	if (!running && !release && strcmp(operation, "start") != 0)
		return 0;

	xml = xmlReadFd(STDIN_FILENO, NULL, NULL, XML_PARSE_NONET);
	uuid = xml ? xml_text(xml, "/domain/uuid") : NULL;
	if (!uuid)
		errx(1, "cannot read the guest's XML");
	/* Its metadata may have changed since it started. */
	done = release ? RUN(STDERR_FILENO, "braid-shmd", "--release", uuid) :
			 start(xml, uuid, &settings, running);
	free(uuid);
	xmlFreeDoc(xml);
	return !done;
}
