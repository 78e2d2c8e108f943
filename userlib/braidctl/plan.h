/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAIDCTL_PLAN_H
#define BRAIDCTL_PLAN_H

#include <linux/if_ether.h>

#include "family.h"

/* A device as it is asked for. Its strings are the caller's. */
struct plan {
	const char *name;
	const char *domain;
	uint64_t cgroup;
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

/* Those of create. The configuration file shares the names of all but these. */
#define PLAN_COMMAND_LINE_ONLY	"ncls"
extern const struct option plan_options[];

int plan_set(struct plan *plan, int option, char *text);
int plan_rule(struct plan *plan, const char *prefix, const char *via);
int plan_shift(struct plan *plan, unsigned long subnets);
void plan_free(struct plan *plan);

/* create.c: one that is not @whole has neither rails nor rules yet */
int plan_create(struct plan *plan, bool whole);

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
