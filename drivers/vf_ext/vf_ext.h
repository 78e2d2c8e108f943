/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the rails of this folder offer each other and the module.
 */
#ifndef BRAID_VF_EXT_H
#define BRAID_VF_EXT_H

#include "../mpath/rail.h"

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

/* adoption.c */
int braid_adoption_init(void);
void braid_adoption_exit(void);
void braid_adoption_review(void);

#endif
