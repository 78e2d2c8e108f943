/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef BRAID_OPENSM_LAYOUT_H
#define BRAID_OPENSM_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LAYOUT_DEGREE	4
#define LAYOUT_NAME_SIZE 96

/**
 * struct vertex - a switch while its place is being worked out
 * @name: for messages
 * @guid: in host order
 * @degree: how many of @neighbours and @ports are in use
 * @neighbours: the switches that it is linked to, each once
 * @ports: the port that leads to each
 * @placed: @x and @y are set
 * @x: its column, which may be negative until the layout is oriented
 * @y: its row, likewise
 */
struct vertex {
	char name[LAYOUT_NAME_SIZE];
	uint64_t guid;
	int degree;
	struct vertex *neighbours[LAYOUT_DEGREE];
	uint8_t ports[LAYOUT_DEGREE];
	bool placed;
	int x;
	int y;
};

struct layout {
	struct vertex *vertices;
	size_t count;
	int columns;
	int rows;
};

#define for_each_vertex(v, layout) \
	for ((v) = (layout)->vertices; (v) < (layout)->vertices + (layout)->count; (v)++)

bool layout_linked(const struct vertex *a, const struct vertex *b);
void layout_place(struct layout *layout);
void layout_orient(struct layout *layout);

#endif
