/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The devices that a guest cannot take along. */
#ifndef BRAID_MIGRATE_DEVICE_H
#define BRAID_MIGRATE_DEVICE_H

#include "move.h"
#include "qmp.h"

/**
 * struct device - see above
 * @here: the arguments of device_add at the source
 * @there: at the destination
 * @domain: whose region it is, or NULL
 * @asked: it has been asked to go
 */
struct device {
	struct json_object *here;
	struct json_object *there;
	const char *domain;
	bool asked;
};

struct devices {
	struct device list[MAX_DEVICES];
	unsigned int count;
};

struct device *device_add(struct devices *devices);
void devices_find_regions(struct devices *devices, struct qmp *qmp);
bool devices_unplug(struct devices *devices, struct qmp *qmp);
bool devices_plug(const struct devices *devices, struct qmp *qmp, bool there);

#endif
