/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the rails of this folder offer each other and the module.
 */
#ifndef BRAID_VF_EXT_H
#define BRAID_VF_EXT_H

#include "../mpath/rail.h"
#include "xy.h"

/* What a rail through memory says of its speed, in Mb/s. */
#define BRAID_MEMORY_SPEED	100000

struct braid_arrival;
struct braid_cable;
struct braid_mesh;
struct braid_node;
struct braid_peer;
struct braid_rail;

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
int braid_local_add_path(struct braid_peer *shard);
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

/* multicast.c, roster.c, listener.c, cast_receive.c */
void braid_multicast_init(struct braid_node *node);
void braid_multicast_stop(struct braid_node *node);
void braid_multicast_kick(struct braid_node *node);
void braid_multicast_leave_rail(struct braid_rail *rail);
bool braid_roster_empty(struct braid_peer *peer);
void braid_talker_free(struct braid_peer *peer);
void braid_listeners_forget(struct braid_peer *peer);
void braid_cast_receive(struct braid_port *port, struct braid_buf *buf, u32 at, u32 size);

/* mesh.c, mesh_cable.c, mesh_relay.c */
int braid_mesh_join(struct braid_node *node, u8 x, u8 y, struct netlink_ext_ack *extack);
void braid_mesh_free(struct braid_mesh *mesh);
unsigned long braid_mesh_run(struct braid_mesh *mesh);
bool braid_mesh_state(struct braid_mesh *mesh, struct braid_xy_point *place,
		      struct braid_xy_grid *grid, u8 *rival);
int braid_cable_create(struct braid_rail *rail, struct netlink_ext_ack *extack);
void braid_cable_plug(struct braid_cable *cable);
void braid_cable_unplug(struct braid_cable *cable);
enum braid_reason braid_cable_state(struct braid_cable *cable, char *neighbour, size_t size);
void braid_mesh_receive(struct braid_port *port, struct braid_arrival *arrival,
			struct braid_buf *buf, const struct braid_delivery *delivery);

/* adoption.c */
int braid_adoption_init(void);
void braid_adoption_exit(void);
void braid_adoption_review(void);

#endif
