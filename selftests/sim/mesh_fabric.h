/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A mesh of InfiniBand switches with a host on each. Times are in nanoseconds,
 * and a link carries one byte in each, which is 8 Gb/s.
 */
#ifndef BRAID_SIM_MESH_FABRIC_H
#define BRAID_SIM_MESH_FABRIC_H

#include "../../drivers/mpath/core/base.h"

#define MESH_SIDE	16
#define MESH_HOSTS	(MESH_SIDE * MESH_SIDE)
#define MESH_LANES	4
#define MESH_WIRE_NS	20
#define MESH_SWITCH_NS	100

/**
 * struct mesh_packet - what the fabric carries
 * @bytes: on the wire
 * @source: a host
 * @destination: a host, unless this is multicast
 * @level: the service level, which chooses the lane
 * @multicast: it is for the group that has been set up for @source
 * @background: the fabric ignores this
 */
struct mesh_packet {
	u16 bytes;
	u8 source;
	u8 destination;
	u8 level;
	bool multicast;
	bool background;
};

/* The fabric's user supplies these. A packet is received with its last byte. */
void mesh_received(u32 host, const struct mesh_packet *packet);
void mesh_woken(u32 host);

void mesh_begin(u32 lanes);
void mesh_join(u32 source, u32 member);
void mesh_send(const struct mesh_packet *packet);
void mesh_wake(u32 host, u64 delay);
u64 mesh_now(void);
bool mesh_run(void);

#endif
