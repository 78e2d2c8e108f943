// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Coordinates from the cabling alone.
 *
 * The layout grows from one square of four links to the squares beside it.
 * Distances from the corners would be simpler, but one missing link changes
 * those all along a row. Squares go round the damage, so that whoever checks the
 * result finds the fault where it is.
 */
#include "layout.h"

bool layout_linked(const struct vertex *a, const struct vertex *b)
{
	int i;

	for (i = 0; i < a->degree; i++)
		if (a->neighbours[i] == b)
			return true;
	return false;
}

static void put(struct vertex *v, int x, int y)
{
	v->placed = true;
	v->x = x;
	v->y = y;
}

/* The fourth corner of a square in which @b and @c are beside @a. */
static struct vertex *far_corner(const struct vertex *a, const struct vertex *b,
				 const struct vertex *c)
{
	int i;

	for (i = 0; b != c && i < b->degree; i++)
		if (b->neighbours[i] != a && layout_linked(b->neighbours[i], c))
			return b->neighbours[i];
	return NULL;
}

/* A placed neighbour of @a whose link is at right angles to the link to @b. */
static const struct vertex *placed_across(const struct vertex *a, const struct vertex *b)
{
	const struct vertex *v;
	int i;

	for (i = 0; i < a->degree; i++) {
		v = a->neighbours[i];
		if (v->placed && (v->x - a->x) * (b->x - a->x) + (v->y - a->y) * (b->y - a->y) == 0)
			return v;
	}
	return NULL;
}

/* Places @c, a neighbour of @a, if it is in a square with a placed link of @a's. */
static bool place_beside(const struct vertex *a, struct vertex *c)
{
	const struct vertex *b, *far, *across;
	int i;

	for (i = 0; i < a->degree && !c->placed; i++) {
		b = a->neighbours[i];
		far = b->placed ? far_corner(a, b, c) : NULL;
		if (!far)
			continue;
		across = placed_across(a, b);
		if (far->placed)
			put(c, a->x + far->x - b->x, a->y + far->y - b->y);
		else if (across)
			put(c, 2 * a->x - across->x, 2 * a->y - across->y);
	}
	return c->placed;
}

static bool grow(struct layout *layout)
{
	bool grown = false;
	struct vertex *v;
	int i;

	for_each_vertex(v, layout)
		for (i = 0; v->placed && i < v->degree; i++)
			if (!v->neighbours[i]->placed)
				grown |= place_beside(v, v->neighbours[i]);
	return grown;
}

static bool seed_square(struct vertex *v)
{
	int i, j;

	for (i = 0; i < v->degree; i++) {
		for (j = 0; j < i; j++) {
			if (!far_corner(v, v->neighbours[i], v->neighbours[j]))
				continue;
			put(v, 0, 0);
			put(v->neighbours[i], 1, 0);
			put(v->neighbours[j], 0, 1);
			return true;
		}
	}
	return false;
}

/* Without a square, only a single row can be a mesh. */
static void place_row(struct layout *layout)
{
	struct vertex *v, *next = layout->vertices;
	int i, x;

	for_each_vertex(v, layout)
		if (v->degree < next->degree)
			next = v;
	for (x = 0; next; x++) {
		v = next;
		put(v, x, 0);
		next = NULL;
		for (i = 0; i < v->degree; i++)
			if (!v->neighbours[i]->placed)
				next = v->neighbours[i];
	}
}

static void measure(struct layout *layout)
{
	int left = 0, right = 0, bottom = 0, top = 0;
	struct vertex *v;

	/* The first to be placed is at (0, 0), like those that never were. */
	for_each_vertex(v, layout) {
		left = v->x < left ? v->x : left;
		right = v->x > right ? v->x : right;
		bottom = v->y < bottom ? v->y : bottom;
		top = v->y > top ? v->y : top;
	}
	for_each_vertex(v, layout) {
		v->x -= left;
		v->y -= bottom;
	}
	layout->columns = right - left + 1;
	layout->rows = top - bottom + 1;
}

/* Right for any mesh. For anything else it is a guess, which the caller must check. */
void layout_place(struct layout *layout)
{
	struct vertex *v;

	for_each_vertex(v, layout) {
		if (!seed_square(v))
			continue;
		while (grow(layout))
			;
		measure(layout);
		return;
	}
	place_row(layout);
	measure(layout);
}

static bool is_corner(const struct layout *layout, const struct vertex *v)
{
	return (!v->x || v->x == layout->columns - 1) && (!v->y || v->y == layout->rows - 1);
}

/*
 * Every subnet manager must choose the same of a mesh's eight orientations, or a
 * handover would mix XY routes with YX ones. So the origin is the corner with
 * the lowest GUID, and x runs towards its neighbour with the lower GUID.
 */
void layout_orient(struct layout *layout)
{
	const struct vertex *origin = NULL, *east;
	bool flip_x, flip_y, transpose;
	int x, y, columns = layout->columns;
	struct vertex *v;

	for_each_vertex(v, layout)
		if (is_corner(layout, v) && (!origin || v->guid < origin->guid))
			origin = v;
	if (!origin || !origin->degree)
		return;
	east = origin->neighbours[0];
	if (origin->degree > 1 && origin->neighbours[1]->guid < east->guid)
		east = origin->neighbours[1];
	flip_x = origin->x;
	flip_y = origin->y;
	transpose = east->x == origin->x;

	for_each_vertex(v, layout) {
		x = flip_x ? layout->columns - 1 - v->x : v->x;
		y = flip_y ? layout->rows - 1 - v->y : v->y;
		put(v, transpose ? y : x, transpose ? x : y);
	}
	if (transpose) {
		layout->columns = layout->rows;
		layout->rows = columns;
	}
}
