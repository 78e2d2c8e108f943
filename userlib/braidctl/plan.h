/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_PLAN_H
#define BRAIDCTL_PLAN_H

#include <linux/if_ether.h>

#include "family.h"

/* A device as it is asked for. Its strings are the caller's. */
struct plan {
	const char *name;
	const char *domain;
	bool in_mesh;
	unsigned long x, y;
	int netns;
	bool keyed;
	uint8_t key[BRAID_KEY_SIZE];
	struct prefix *addresses;
	size_t address_count;
	struct rail *rails;
	size_t rail_count;
	struct rule *rules;
	size_t rule_count;
	uint8_t mac[ETH_ALEN];
	bool has_mac;
};

/* Those of create, whose names the configuration file shares. */
extern const struct option plan_options[];

int plan_set(struct plan *plan, int option, char *text);
int plan_rule(struct plan *plan, const char *prefix, const char *via);
void plan_free(struct plan *plan);

/* create.c: with the first @rail_count of its rails, and without its rules */
int plan_create(struct plan *plan, size_t rail_count);

/* config.c */
struct config {
	char *text;
	struct plan *plans;
	size_t count;
};

int config_read(struct config *config, const char *path);
void config_free(struct config *config);

/* key.c */
int key_read(const char *path, uint8_t key[BRAID_KEY_SIZE]);

#endif
