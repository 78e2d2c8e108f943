// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <err.h>
#include <string.h>
#include <unistd.h>

#include "device.h"

/* A region's device and its chardev are both named this, and then its domain. */
#define REGION_PREFIX	"braid-"

#define DEVICES		"/machine/peripheral"

#define POLLS_A_SECOND	20

struct device *device_add(struct devices *devices)
{
	if (devices->count == MAX_DEVICES)
		errx(1, "there are more than %d devices to move", MAX_DEVICES);
	return &devices->list[devices->count++];
}

static struct json_object *list_devices(struct qmp *qmp)
{
	return qmp_ask(qmp, "qom-list", qmp_object("path", DEVICES, NULL));
}

static void add_region(struct devices *devices, struct qmp *qmp, const char *id)
{
	struct device *device = device_add(devices);
	struct json_object *bus;
	char path[256];

	snprintf(path, sizeof(path), DEVICES "/%s", id);
	bus = qmp_ask(qmp, "qom-get", qmp_object("path", path, "property", "parent_bus", NULL));
	if (!bus)
		errx(1, "cannot find the slot of %s: %s", id, qmp->error);
	device->here = qmp_object("driver", "ivshmem-doorbell", "id", id, "chardev", id, "bus",
				  basename(json_object_get_string(bus)), NULL);
	device->domain = qmp_text(device->here, "id") + strlen(REGION_PREFIX);
	json_object_put(bus);
}

void devices_find_regions(struct devices *devices, struct qmp *qmp)
{
	struct json_object *list = list_devices(qmp);

	if (!list)
		errx(1, "cannot list the guest's devices: %s", qmp->error);
	for (size_t i = 0; i < json_object_array_length(list); i++) {
		struct json_object *entry = json_object_array_get_idx(list, i);

		if (!strcmp(qmp_text(entry, "type"), "child<ivshmem-doorbell>") &&
		    !strncmp(qmp_text(entry, "name"), REGION_PREFIX, strlen(REGION_PREFIX)))
			add_region(devices, qmp, qmp_text(entry, "name"));
	}
	json_object_put(list);
}

static bool present(struct qmp *qmp, const char *id)
{
	struct json_object *list = list_devices(qmp);
	bool found = false;

	for (size_t i = 0; list && i < json_object_array_length(list); i++)
		found |= !strcmp(qmp_text(json_object_array_get_idx(list, i), "name"), id);
	json_object_put(list);
	return found;
}

static bool disconnect_region(struct qmp *qmp, const struct device *device)
{
	return qmp_do(qmp, "chardev-remove", qmp_object("id", qmp_text(device->here, "id"), NULL));
}

/* The guest has to agree. The chardev is busy for a moment longer than its device. */
static bool gone(struct qmp *qmp, const struct device *device)
{
	return !present(qmp, qmp_text(device->here, "id")) &&
	       (!device->domain || disconnect_region(qmp, device));
}

static bool take_out(struct qmp *qmp, struct device *device)
{
	const char *id = qmp_text(device->here, "id");

	device->asked = qmp_do(qmp, "device_del", qmp_object("id", id, NULL));
	if (!device->asked) {
		warnx("cannot unplug %s: %s", id, qmp->error);
		return false;
	}
	for (int polls = 0; polls < UNPLUG_SECONDS * POLLS_A_SECOND && !qmp->lost; polls++) {
		if (gone(qmp, device))
			return true;
		usleep(1000000 / POLLS_A_SECOND);
	}
	warnx("the guest has not let go of %s, and may yet do so", id);
	return false;
}

/* Regions were added last and go first, since that is how the guest learns of its pause. */
bool devices_unplug(struct devices *devices, struct qmp *qmp)
{
	for (unsigned int i = devices->count; i--;)
		if (!take_out(qmp, &devices->list[i]))
			return false;
	return true;
}

static struct json_object *wrap(struct json_object *object, const char *key,
				struct json_object *value)
{
	json_object_object_add(object, key, value);
	return object;
}

static bool connect_region(struct qmp *qmp, const struct device *device)
{
	struct json_object *address, *backend;
	char path[256];

	/* One may be left by a device that was slow to go. */
	disconnect_region(qmp, device);
	snprintf(path, sizeof(path), "/run/braid/%s.sock", device->domain);
	address = wrap(qmp_object("type", "unix", NULL), "data", qmp_object("path", path, NULL));
	backend = wrap(qmp_object("type", "socket", NULL), "data",
		       wrap(wrap(qmp_object(NULL), "addr", address), "server",
			    json_object_new_boolean(false)));
	return qmp_do(qmp, "chardev-add",
		      wrap(qmp_object("id", qmp_text(device->here, "id"), NULL), "backend",
			   backend));
}

/* Plugs in all that it can of those that were unplugged. */
bool devices_plug(const struct devices *devices, struct qmp *qmp, bool there)
{
	bool all = true;

	for (const struct device *device = devices->list; device < devices->list + devices->count;
	     device++) {
		struct json_object *arguments = there && device->there ? device->there :
						device->here;
		const char *id = qmp_text(arguments, "id");

		if (!device->asked)
			continue;
		if (present(qmp, id))
			warnx("%s is still there. If it goes, add it again as %s", id,
			      json_object_to_json_string(arguments));
		else if ((device->domain && !connect_region(qmp, device)) ||
			 !qmp_do(qmp, "device_add", json_object_get(arguments)))
			warnx("cannot plug in %s: %s", json_object_to_json_string(arguments),
			      qmp->error);
		else
			continue;
		all = false;
	}
	return all;
}
