/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Mesh mode, for hosts that are cabled to each other in a grid.
 *
 * The rails that a user names become cables, each to one neighbour. What peers see
 * is one rail, "mesh", whose addresses are places. Every host floods a record of
 * its cables, so all have the same map, and each picks a packet's next hop from it.
 *
 * A packet to a group has a bit for each place that is to get it, and a relay
 * splits those bits by their next hops. So it follows the union of the unicast
 * routes, relays keep no state for it, and no place can get it twice.
 *
 * The mesh's lock nests inside a peer's and a group's, and outside a rail driver's.
 */
#ifndef BRAID_MESH_H
#define BRAID_MESH_H

#include "../mpath/node.h"
#include "vf_ext.h"

#define BRAID_MESH_KIND		5
#define BRAID_PLACES		(BRAID_MESH_SIDE * BRAID_MESH_SIDE)
#define BRAID_WAYS		BRAID_XY_HERE
#define BRAID_NO_WAY		U8_MAX
#define BRAID_MESH_HOPS		U8_MAX

/* A burst is one allocation at each relay. */
#define BRAID_MESH_BURST	(15 << 10)

/* Two more than a grid has, for cables that turn out to be wrong. */
#define BRAID_MAX_NEIGHBOURS	6

/* A &struct braid_rail_address of our kind. @life is random for each device. */
struct braid_mesh_address {
	u8 kind;
	u8 reserved;
	struct braid_xy_point place;
	__be32 life;
	u8 padding[24];
};

enum braid_mesh_type {
	/* These go from a host to its neighbour. */
	BRAID_MESH_HELLO,
	BRAID_MESH_QUESTION,
	BRAID_MESH_ANSWER,
	BRAID_MESH_RECORDS,
	/* These are relayed. */
	BRAID_MESH_PACKET,
	BRAID_MESH_GREETING,	/* after its sender's address */
	BRAID_MESH_CAST,	/* after @to.x bytes of bits for each of @to.y rows */
};

/* Beside the lane: a cable on the way saw congestion. */
#define BRAID_MESH_MARKED	0x80

/* Starts every packet on a cable. @token is what the far end asked for. */
struct braid_mesh_header {
	u8 version;
	u8 class;
	u8 hop_limit;
	u8 lane;
	u8 type;
	u8 vpath;
	struct braid_xy_point to;
	__be64 token;
};

/*
 * Sent as a greeting. One whose header has a token is an answer, and gets none. A sender
 * without a key may leave out the seal.
 */
struct braid_mesh_hello {
	struct braid_mesh_header header;
	__be64 token;
	struct braid_xy_point place;
	u8 reserved[2];
	__be32 life;
	struct braid_rail_address address;
	char name[BRAID_NEIGHBOUR_SIZE];
	struct braid_wire_seal seal;
};

/*
 * A question or its answer.
 * @digest: of all records
 * @down: its sender takes the cable for dead
 */
struct braid_mesh_beacon {
	__be32 digest;
	u8 down;
	u8 reserved[11];
};

/* What a host says of itself. A @sequence of 0 is nobody. @limit is its least cable's. */
struct braid_mesh_record {
	struct braid_xy_point place;
	__be16 limit;
	__be32 sequence;
	__be32 life;
	u8 id[BRAID_ID_SIZE];
	u8 nr_neighbours;
	u8 reserved;
	struct braid_xy_point neighbours[BRAID_MAX_NEIGHBOURS];
};

/**
 * struct braid_cable - a rail that leads to a neighbour
 * @token: what its packets to us must carry
 * @far: the neighbour's last hello; changed under the node's mutex and the mesh's lock
 * @former: the life of the one before
 * @crowded_until: while more than one has been heard
 * @hello_at: when to greet next, after @hellos so far
 * @generation: of the port, when @route was opened
 * @fresh: a hello that waits for the control worker, if its version is not 0
 * @greeter: where that came from
 * @up: it has answered, and has not missed too many questions since
 * @doubted: something has been sent, and nothing but questions has come since
 * @disputes: beacons in a row whose digest was not ours; 1 if we have to ask
 */
struct braid_cable {
	struct list_head link;
	struct braid_mesh *mesh;
	struct braid_rail *rail;
	__be64 token;

	struct braid_mesh_hello far;
	__be32 former;
	unsigned long crowded_until;
	unsigned long hello_at;
	u8 hellos;
	u32 generation;
	struct braid_rail_address address;

	/* The rest is under the mesh's lock. */
	struct braid_mesh_hello fresh;
	struct braid_rail_address greeter;
	struct braid_route *route;
	u32 limit;
	bool up;
	bool doubted;
	u8 misses;
	u8 disputes;
};

/**
 * struct braid_mesh - see the top of this file
 * @cables: changed under the node's mutex and @lock
 * @seek_at: when to greet the hosts that are not yet peers, after @seeks so far
 * @rival: another that claims our place, until @rival_until
 * @limit: the largest packet that every cable takes
 * @places: Each has the life that a route leads to, the ways that are @open from it,
 *	its distance, and our @next hop to it, by XY and by YX.
 * @queue: for searches
 * @exits: the cable of each way
 * @beyond: the places whose XY route leaves by each way, a word for each row
 */
struct braid_mesh {
	struct braid_port port;
	struct braid_node *node;
	struct braid_mesh_address address;
	struct list_head cables;
	unsigned long seek_at;
	u8 seeks;
	struct timer_list timer;
	struct work_struct survey;

	spinlock_t lock; /* see the top of this file */
	u32 digest;
	struct braid_mesh_record rival;
	unsigned long rival_until;
	unsigned long superseded_at;
	struct braid_xy_grid grid;
	u32 limit;
	struct braid_cable *exits[BRAID_WAYS];
	u32 beyond[BRAID_WAYS][BRAID_MESH_SIDE];
	struct braid_place {
		struct braid_mesh_record record;
		__be32 met;
		bool seen;
		u8 open;
		u8 hops;
		u8 next[2];
	} places[BRAID_PLACES];
	struct braid_xy_point queue[BRAID_PLACES];
};

/* Packets of @segment bytes in @buf, each of which loses its first @skip. */
struct braid_cargo {
	struct braid_buf *buf;
	u32 at;
	u32 end;
	u32 segment;
	u32 skip;
};

/* What a relayed packet has in front. */
struct braid_waybill {
	struct braid_mesh_header header;
	u8 bits[BRAID_PLACES / BITS_PER_BYTE];
};

static inline bool braid_place_valid(struct braid_xy_point point)
{
	return point.x < BRAID_MESH_SIDE && point.y < BRAID_MESH_SIDE;
}

/* Byte @i of a bill's bits, at @width bytes for each of @rows. */
static inline u8 braid_row_byte(const u32 *rows, unsigned int width, unsigned int i)
{
	return READ_ONCE(rows[i / width]) >> (i % width * BITS_PER_BYTE);
}

static inline struct braid_place *braid_place(struct braid_mesh *mesh, struct braid_xy_point point)
{
	return &mesh->places[point.y * BRAID_MESH_SIDE + point.x];
}

static inline const struct braid_mesh_address *
braid_mesh_address(const struct braid_rail_address *address)
{
	BUILD_BUG_ON(sizeof(struct braid_mesh_address) != sizeof(*address));
	return (const void *)address;
}

/* mesh_cable.c */
void braid_cable_doubt(struct braid_cable *cable);
void braid_cable_hear(struct braid_cable *cable, u8 type, const struct braid_cargo *cargo);
void braid_cable_hear_hello(struct braid_cable *cable, const struct braid_rail_address *greeter,
			    const struct braid_cargo *cargo);
void braid_cables_tick(struct timer_list *timer);
unsigned long braid_cables_run(struct braid_mesh *mesh);

/* mesh_map.c */
void braid_map_describe(struct braid_mesh *mesh);
void braid_map_send(struct braid_cable *cable);
void braid_map_take(struct braid_cable *cable, const struct braid_cargo *cargo);
bool braid_map_way(const struct braid_mesh *mesh, struct braid_xy_point from,
		   struct braid_xy_point to, enum braid_xy_way *way);
void braid_map_survey(struct work_struct *work);

/* mesh_relay.c */
void braid_mesh_say(struct braid_cable *cable, u8 type, const void *bytes, u32 length);
void braid_mesh_forward(struct braid_mesh *mesh, struct braid_waybill *bill,
			const struct braid_cargo *cargo);

#endif
