/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the rails of this folder offer each other and the module.
 */
#ifndef BRAID_VF_EXT_H
#define BRAID_VF_EXT_H

#include "../mpath/rail.h"

/* What a rail through memory says of its speed, in Mb/s. */
#define BRAID_MEMORY_SPEED	100000

struct braid_node;

/* Something that could be a rail, under the name that a user would give it. */
struct braid_candidate {
	char name[BRAID_RAIL_NAME_SIZE];
	struct braid_function function;
	bool rdma;
};

/* hca.c */
int braid_hca_init(void);
void braid_hca_exit(void);
unsigned int braid_hca_list_virtual(struct net *net, struct braid_candidate *list,
				    unsigned int room);

/* local.c */
int braid_local_open(struct braid_node *node);
void braid_local_close(struct braid_node *node);

/* shm.c */
int braid_shm_init(void);
void braid_shm_exit(void);
struct braid_port *braid_shm_next(struct braid_port *port, const char **domain);

/* locality.c; the last two under the RTNL */
bool braid_domain_valid(const char *name);
void braid_locality_region_came(void);
void braid_locality_region_goes(struct braid_port *port);

/* adoption.c */
int braid_adoption_init(void);
void braid_adoption_exit(void);
void braid_adoption_review(void);

#endif
