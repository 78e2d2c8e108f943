/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_STATUS_H
#define BRAIDCTL_STATUS_H

#include <json-c/json.h>

/* The array that `show --json` prints, which every other view is made from. */
struct json_object *status_read(const char *name);
void status_print(struct json_object *devices);

#endif
