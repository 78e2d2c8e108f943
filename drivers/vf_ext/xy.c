// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * XY routes, multicast trees that are unions of them, and the names of the
 * groups that use those trees.
 */
#include "xy.h"

/* Multicast, transient and link-local. */
#define MGID_PREFIX		0xff12
#define PKEY_FULL_MEMBER	0x8000

/* The signed number of hops along one axis. Half way round a ring counts as forward. */
static int offset(int from, int to, int size, bool ring)
{
	int forward = to >= from ? to - from : to - from + size;

	if (!ring)
		return to - from;
	return 2 * forward <= size ? forward : forward - size;
}

static int offset_x(const struct braid_xy_grid *grid, struct braid_xy_point from,
		    struct braid_xy_point to)
{
	return offset(from.x, to.x, grid->columns, grid->ring_x);
}

static int offset_y(const struct braid_xy_grid *grid, struct braid_xy_point from,
		    struct braid_xy_point to)
{
	return offset(from.y, to.y, grid->rows, grid->ring_y);
}

static bool step(__u8 *position, int by, int size, bool ring)
{
	int next = *position + by;

	if ((next < 0 || next >= size) && (!ring || size == 1))
		return false;
	*position = (next + size) % size;
	return true;
}

/**
 * braid_xy_neighbour() - find the point that is one hop away
 * @grid: the mesh
 * @point: where to start
 * @way: which way to go
 * @out: set only on success
 *
 * On a ring of two, both ways lead to the same neighbour.
 *
 * Return: false at an edge, on a ring of one, and for %BRAID_XY_HERE.
 */
bool braid_xy_neighbour(const struct braid_xy_grid *grid, struct braid_xy_point point,
			enum braid_xy_way way, struct braid_xy_point *out)
{
	int by = way == BRAID_XY_EAST || way == BRAID_XY_NORTH ? 1 : -1;
	bool found = false;

	if (way == BRAID_XY_EAST || way == BRAID_XY_WEST)
		found = step(&point.x, by, grid->columns, grid->ring_x);
	else if (way == BRAID_XY_NORTH || way == BRAID_XY_SOUTH)
		found = step(&point.y, by, grid->rows, grid->ring_y);
	if (found)
		*out = point;
	return found;
}

/**
 * braid_xy_next() - choose the next hop
 * @grid: the mesh
 * @from: where the packet is
 * @to: its destination
 * @y_first: take the YX route instead
 *
 * A ring is taken the shorter way round, and east or north if both are equal.
 *
 * Return: the way to leave by, or %BRAID_XY_HERE on arrival.
 */
enum braid_xy_way braid_xy_next(const struct braid_xy_grid *grid, struct braid_xy_point from,
				struct braid_xy_point to, bool y_first)
{
	int x = offset_x(grid, from, to), y = offset_y(grid, from, to);

	if (x && !(y_first && y))
		return x > 0 ? BRAID_XY_EAST : BRAID_XY_WEST;
	if (y)
		return y > 0 ? BRAID_XY_NORTH : BRAID_XY_SOUTH;
	return BRAID_XY_HERE;
}

static bool on_the_way(int part, int whole)
{
	return whole >= 0 ? part >= 0 && part <= whole : part <= 0 && part >= whole;
}

/**
 * braid_xy_branch() - find what one member adds to a multicast entry
 * @grid: the mesh
 * @source: the root of the tree
 * @here: whose entry it is
 * @member: a receiver
 *
 * The entry is the OR of this over the members. Two paths from one source never
 * meet again once they part, so those entries form a tree.
 *
 * Return: the BRAID_XY_BIT() of the way by which the XY path from @source to
 * @member leaves @here, which is %BRAID_XY_HERE at its end, or 0 if the path
 * does not pass @here.
 */
unsigned int braid_xy_branch(const struct braid_xy_grid *grid, struct braid_xy_point source,
			     struct braid_xy_point here, struct braid_xy_point member)
{
	bool in_row = here.y == source.y &&
		      on_the_way(offset_x(grid, source, here), offset_x(grid, source, member));
	bool in_column = here.x == member.x &&
			 on_the_way(offset_y(grid, source, here), offset_y(grid, source, member));

	if (!in_row && !in_column)
		return 0;
	return BRAID_XY_BIT(braid_xy_next(grid, here, member, false));
}

static void put_bytes(__u8 *bytes, int count, __u64 value)
{
	for (; count--; value >>= 8)
		bytes[count] = value & 0xff;
}

static __u64 get_bytes(const __u8 *bytes, int count)
{
	__u64 value = 0;

	while (count--)
		value = value << 8 | *bytes++;
	return value;
}

/* The P_Key gets its top bit, so that full and limited members name the same group. */
void braid_xy_mgid_make(const struct braid_xy_group *group, __u8 mgid[BRAID_XY_MGID_SIZE])
{
	put_bytes(mgid, 2, MGID_PREFIX);
	put_bytes(mgid + 2, 2, BRAID_XY_SIGNATURE);
	put_bytes(mgid + 4, 2, group->pkey | PKEY_FULL_MEMBER);
	put_bytes(mgid + 6, 2, group->source_lid);
	put_bytes(mgid + 8, 8, group->number);
}

/* Returns false, and leaves @group alone, if the MGID is not one of ours. */
bool braid_xy_mgid_parse(const __u8 mgid[BRAID_XY_MGID_SIZE], struct braid_xy_group *group)
{
	if (get_bytes(mgid, 2) != MGID_PREFIX || get_bytes(mgid + 2, 2) != BRAID_XY_SIGNATURE)
		return false;
	group->pkey = get_bytes(mgid + 4, 2);
	group->source_lid = get_bytes(mgid + 6, 2);
	group->number = get_bytes(mgid + 8, 8);
	return true;
}
