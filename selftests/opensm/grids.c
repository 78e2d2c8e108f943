// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Tries the shared XY code on what no mesh of switches reaches: rings, YX routes
 * and the making of MGIDs.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../drivers/vf_ext/xy.h"

#define MAX_SIDE	6

#define expect(condition)	expect_that(condition, #condition)

static struct braid_xy_grid grid;
static struct braid_xy_point from, to;

static void expect_that(bool holds, const char *text)
{
	if (holds)
		return;
	printf("%u by %u, rings %d and %d, from (%u, %u) to (%u, %u): false: %s\n", grid.columns,
	       grid.rows, grid.ring_x, grid.ring_y, from.x, from.y, to.x, to.y, text);
	exit(1);
}

static struct braid_xy_point point(int i)
{
	return (struct braid_xy_point) { i % grid.columns, i / grid.columns };
}

static int distance(int a, int b, int size, bool ring)
{
	int direct = abs(a - b);

	return ring && size - direct < direct ? size - direct : direct;
}

/* Notes in @exits the way by which the route leaves each point. */
static void walk(bool y_first, unsigned int exits[MAX_SIDE][MAX_SIDE])
{
	int across = distance(from.x, to.x, grid.columns, grid.ring_x);
	int along = distance(from.y, to.y, grid.rows, grid.ring_y);
	struct braid_xy_point here = from, next, back;
	enum braid_xy_way way;
	int hop;

	for (hop = 0; hop < across + along; hop++, here = next) {
		way = braid_xy_next(&grid, here, to, y_first);
		expect((way >= BRAID_XY_NORTH) == (y_first ? hop < along : hop >= across));
		expect(braid_xy_neighbour(&grid, here, way, &next));
		expect(braid_xy_neighbour(&grid, next, braid_xy_opposite(way), &back));
		expect(braid_xy_same(back, here));
		exits[here.x][here.y] = BRAID_XY_BIT(way);
	}
	expect(braid_xy_same(here, to));
	expect(braid_xy_next(&grid, here, to, y_first) == BRAID_XY_HERE);
	exits[here.x][here.y] = BRAID_XY_BIT(BRAID_XY_HERE);
}

/* @entries gathers the multicast entries of the source's tree. */
static void try_pair(unsigned int *entries)
{
	unsigned int xy[MAX_SIDE][MAX_SIDE] = {}, yx[MAX_SIDE][MAX_SIDE];
	struct braid_xy_point here;
	int i;

	walk(false, xy);
	walk(true, yx);
	for (i = 0; i < grid.columns * grid.rows; i++) {
		here = point(i);
		expect(braid_xy_branch(&grid, from, here, to) == xy[here.x][here.y]);
		entries[i] |= xy[here.x][here.y];
	}
}

static void try_source(void)
{
	int i, links = 0, count = grid.columns * grid.rows;
	unsigned int entries[MAX_SIDE * MAX_SIDE] = {};
	struct braid_xy_point next;

	expect(braid_xy_neighbour(&grid, from, BRAID_XY_WEST, &next) ==
	       (from.x || (grid.ring_x && grid.columns > 1)));
	expect(braid_xy_neighbour(&grid, from, BRAID_XY_NORTH, &next) ==
	       (from.y + 1 < grid.rows || (grid.ring_y && grid.rows > 1)));
	for (i = 0; i < count; i++) {
		to = point(i);
		try_pair(entries);
	}
	/* What reaches every point with so few links is a tree. */
	for (i = 0; i < count; i++)
		links += __builtin_popcount(entries[i] & ~BRAID_XY_BIT(BRAID_XY_HERE));
	expect(links == count - 1);
}

static void try_mgids(void)
{
	static const __u8 wanted[] = { 0xff, 0x12, 0xb4, 0x1d, 0x80, 0x01, 0x12, 0x34,
				       0xf1, 2, 3, 4, 5, 6, 7, 8 };
	struct braid_xy_group group = { 0xf102030405060708, 0x0001, 0x1234 }, parsed;
	__u8 mgid[BRAID_XY_MGID_SIZE];
	int i;

	braid_xy_mgid_make(&group, mgid);
	expect(!memcmp(mgid, wanted, sizeof(mgid)));
	expect(braid_xy_mgid_parse(mgid, &parsed));
	expect(parsed.number == group.number && parsed.source_lid == group.source_lid);
	expect(parsed.pkey == 0x8001);
	for (i = 0; i < 4; i++) {
		mgid[i] ^= 1;
		expect(!braid_xy_mgid_parse(mgid, &parsed));
		mgid[i] ^= 1;
	}
}

int main(void)
{
	int shape, rings, i;

	try_mgids();
	for (shape = 0; shape < MAX_SIDE * MAX_SIDE; shape++) {
		for (rings = 0; rings < 4; rings++) {
			grid = (struct braid_xy_grid) { shape % MAX_SIDE + 1, shape / MAX_SIDE + 1,
							rings & 1, rings & 2 };
			for (i = 0; i < grid.columns * grid.rows; i++) {
				from = point(i);
				try_source();
			}
		}
	}
	return 0;
}
