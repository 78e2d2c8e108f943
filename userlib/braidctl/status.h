/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_STATUS_H
#define BRAIDCTL_STATUS_H

#include <json-c/json.h>
#include <linux/netlink.h>
#include <stdbool.h>

#define CELL_SIZE	32

/* The array that `show --json` prints, which every other view is made from. */
struct json_object *status_read(const char *name);
struct json_object *status_event(const struct nlmsghdr *message);

/* text.c */
void status_print(struct json_object *devices);
void status_print_peer(struct json_object *peer);
const char *status_rate(char *cell, uint64_t bits);
bool status_path_unneeded(struct json_object *paths, struct json_object *path);

#endif
