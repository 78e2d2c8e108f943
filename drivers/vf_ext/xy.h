/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * XY routing on a grid: a path runs along its source's row and then along its
 * destination's column. The module, the OpenSM plug-in and the simulator all
 * compile this code, so it keeps no state and calls nothing.
 *
 * Every point that is passed in must lie in the grid.
 */
#ifndef BRAID_XY_H
#define BRAID_XY_H

#include <linux/types.h>
#ifndef __KERNEL__
#include <stdbool.h>
#endif

struct braid_xy_point {
	__u8 x;
	__u8 y;
};

/**
 * struct braid_xy_grid - the shape of a mesh
 * @columns: how many values x takes, from 1 to 256
 * @rows: how many values y takes, from 1 to 256
 * @ring_x: the ends of each row are neighbours
 * @ring_y: the ends of each column are neighbours
 */
struct braid_xy_grid {
	__u16 columns;
	__u16 rows;
	bool ring_x;
	bool ring_y;
};

/* East is +x and north is +y. The ways that lead out come before HERE. */
enum braid_xy_way {
	BRAID_XY_EAST,
	BRAID_XY_WEST,
	BRAID_XY_NORTH,
	BRAID_XY_SOUTH,
	BRAID_XY_HERE
};

#define BRAID_XY_BIT(way)	(1U << (way))

static inline bool braid_xy_same(struct braid_xy_point a, struct braid_xy_point b)
{
	return a.x == b.x && a.y == b.y;
}

/* Not for BRAID_XY_HERE. */
static inline enum braid_xy_way braid_xy_opposite(enum braid_xy_way way)
{
	return way ^ 1;
}

bool braid_xy_neighbour(const struct braid_xy_grid *grid, struct braid_xy_point point,
			enum braid_xy_way way, struct braid_xy_point *out);
enum braid_xy_way braid_xy_next(const struct braid_xy_grid *grid, struct braid_xy_point from,
				struct braid_xy_point to, bool y_first);
unsigned int braid_xy_branch(const struct braid_xy_grid *grid, struct braid_xy_point source,
			     struct braid_xy_point here, struct braid_xy_point member);

/*
 * An InfiniBand switch holds one set of ports for a group, whoever sends. So a
 * tree for each source takes a group for each source, which its MGID names:
 *
 *	ff12:b41d:<P_Key>:<source's LID>:<64-bit group number>
 */
#define BRAID_XY_MGID_SIZE	16
#define BRAID_XY_SIGNATURE	0xb41d

/* No port has this LID. It names the form of a group that anyone may send to. */
#define BRAID_XY_SHARED		0

/* In host byte order. */
struct braid_xy_group {
	__u64 number;
	__u16 pkey;
	__u16 source_lid;
};

void braid_xy_mgid_make(const struct braid_xy_group *group, __u8 mgid[BRAID_XY_MGID_SIZE]);
bool braid_xy_mgid_parse(const __u8 mgid[BRAID_XY_MGID_SIZE], struct braid_xy_group *group);

#endif
