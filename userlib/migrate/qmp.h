/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A connection to QEMU's machine protocol. */
#ifndef BRAID_MIGRATE_QMP_H
#define BRAID_MIGRATE_QMP_H

#include <stdbool.h>
#include <stdio.h>

#include <json-c/json.h>

/* @error is why the last call failed. @lost is set once QEMU no longer answers. */
struct qmp {
	const char *path;
	FILE *stream;
	char error[256];
	bool lost;
};

void qmp_open(struct qmp *qmp, const char *path);
struct json_object *qmp_object(const char *key, ...);
struct json_object *qmp_ask(struct qmp *qmp, const char *command, struct json_object *arguments);
bool qmp_do(struct qmp *qmp, const char *command, struct json_object *arguments);
const char *qmp_text(struct json_object *object, const char *key);

#endif
