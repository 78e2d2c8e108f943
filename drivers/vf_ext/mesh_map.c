// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The map of a mesh: every host's record, and the routes that follow from them.
 *
 * A host takes the XY route, or the YX one, if all of it is there, and else a
 * shortest detour. Each of these is a shortest route, so a packet cannot loop
 * among hosts that have the same map.
 */
#include <linux/etherdevice.h>
#include <linux/jhash.h>

#include "mesh.h"

/* They fit the smallest packet of any cable. */
#define RECORDS_A_PACKET	24

#define RIVAL_TIME		(5 * HZ)

static u32 digest_of(const struct braid_mesh_record *record)
{
	return record->sequence ? jhash(record, sizeof(*record), 0) : 0;
}

/* Stores @record, and tells all neighbours but the one that it is @from. */
static void spread(struct braid_mesh *mesh, const struct braid_mesh_record *record,
		   const struct braid_cable *from)
{
	struct braid_mesh_record *stored = &braid_place(mesh, record->place)->record;
	struct braid_cable *cable;

	lockdep_assert_held(&mesh->lock);

	mesh->digest += digest_of(record) - digest_of(stored);
	*stored = *record;
	queue_work(system_bh_wq, &mesh->survey);
	list_for_each_entry(cable, &mesh->cables, link) {
		if (cable == from || !cable->up)
			continue;
		braid_mesh_say(cable, BRAID_MESH_RECORDS, stored, sizeof(*stored));
		cable->disputes = cable->disputes ?: 1;
		braid_cable_doubt(cable);
	}
}

static void advance(struct braid_mesh *mesh, struct braid_mesh_record *own)
{
	own->sequence = cpu_to_be32(be32_to_cpu(own->sequence) + 1 ?: 1);
	spread(mesh, own, NULL);
}

/* Next to each other, or at least the two ends of a ring of some size. */
static bool plausible(struct braid_xy_point a, struct braid_xy_point b)
{
	if (a.y == b.y)
		return a.x != b.x && (abs(a.x - b.x) == 1 || !a.x || !b.x);
	return a.x == b.x && (abs(a.y - b.y) == 1 || !a.y || !b.y);
}

static bool lists(const struct braid_mesh_record *record, struct braid_xy_point neighbour)
{
	unsigned int i;

	for (i = 0; i < record->nr_neighbours; i++)
		if (braid_xy_same(record->neighbours[i], neighbour))
			return true;
	return false;
}

/* One of our cables has changed. */
void braid_map_describe(struct braid_mesh *mesh)
{
	const struct braid_mesh_record *old = &braid_place(mesh, mesh->address.place)->record;
	struct braid_mesh_record record = {
		.place = mesh->address.place,
		.sequence = old->sequence,
		.life = mesh->address.life,
	};
	struct braid_cable *cable;
	u32 limit = U16_MAX;

	ether_addr_copy(record.id, mesh->node->netdev->dev_addr);
	list_for_each_entry(cable, &mesh->cables, link) {
		if (!cable->up || !plausible(record.place, cable->far.place))
			continue;
		limit = min(limit, cable->limit);
		if (!lists(&record, cable->far.place) &&
		    record.nr_neighbours < BRAID_MAX_NEIGHBOURS)
			record.neighbours[record.nr_neighbours++] = cable->far.place;
	}
	record.limit = cpu_to_be16(limit);
	/* Even so, another cable may serve the same neighbour now. */
	queue_work(system_bh_wq, &mesh->survey);
	if (!memcmp(&record, old, sizeof(record)))
		return;
	advance(mesh, &record);
}

void braid_map_send(struct braid_cable *cable)
{
	struct braid_mesh_record records[RECORDS_A_PACKET];
	const struct braid_place *places = cable->mesh->places;
	unsigned int i, count = 0;

	for (i = 0; i < BRAID_PLACES; i++) {
		if (places[i].record.sequence)
			records[count++] = places[i].record;
		if (count == RECORDS_A_PACKET || (count && i == BRAID_PLACES - 1)) {
			braid_mesh_say(cable, BRAID_MESH_RECORDS, records,
				       count * sizeof(records[0]));
			count = 0;
		}
	}
}

/* Sequences go round, so that there is none which cannot be superseded. */
static bool newer(const struct braid_mesh_record *a, const struct braid_mesh_record *b)
{
	s32 ahead = be32_to_cpu(a->sequence) - be32_to_cpu(b->sequence);

	return !b->sequence || (ahead & S32_MAX ? ahead > 0 : memcmp(a, b, sizeof(*a)) > 0);
}

/* Our place's last holder leaves a record behind. One that answers back is still there. */
static void supersede(struct braid_mesh *mesh, const struct braid_mesh_record *other)
{
	struct braid_mesh_record record = braid_place(mesh, mesh->address.place)->record;

	if (other->life == mesh->rival.life && newer(other, &mesh->rival))
		mesh->rival_until = jiffies + RIVAL_TIME;
	mesh->rival = *other;
	if (time_before(jiffies, mesh->superseded_at + HZ))
		return;
	mesh->superseded_at = jiffies;
	record.sequence = other->sequence;
	advance(mesh, &record);
}

static bool valid(const struct braid_mesh_record *record)
{
	unsigned int i;

	if (!record->sequence || !braid_place_valid(record->place) ||
	    record->nr_neighbours > BRAID_MAX_NEIGHBOURS ||
	    be16_to_cpu(record->limit) < BRAID_MIN_PACKET)
		return false;
	for (i = 0; i < record->nr_neighbours; i++)
		if (!braid_place_valid(record->neighbours[i]))
			return false;
	return true;
}

void braid_map_take(struct braid_cable *cable, const struct braid_cargo *cargo)
{
	struct braid_mesh *mesh = cable->mesh;
	struct braid_mesh_record record;
	u32 at;

	for (at = cargo->at + cargo->skip; at + sizeof(record) <= cargo->end;
	     at += sizeof(record)) {
		braid_buf_read(cargo->buf, at, &record, sizeof(record));
		if (!valid(&record) || !newer(&record, &braid_place(mesh, record.place)->record))
			continue;
		if (braid_xy_same(record.place, mesh->address.place))
			supersede(mesh, &record);
		else
			spread(mesh, &record, cable);
	}
}

/* Returns false unless the two are neighbours in the grid. */
bool braid_map_way(const struct braid_mesh *mesh, struct braid_xy_point from,
		   struct braid_xy_point to, enum braid_xy_way *way)
{
	struct braid_xy_point next;

	if (max(from.x, to.x) >= mesh->grid.columns || max(from.y, to.y) >= mesh->grid.rows)
		return false;
	*way = braid_xy_next(&mesh->grid, from, to, false);
	return braid_xy_neighbour(&mesh->grid, from, *way, &next) && braid_xy_same(next, to);
}

/* Returns the neighbour after @far, or with NULL the first, that lists @place in turn. */
static const struct braid_xy_point *cabled(struct braid_mesh *mesh, struct braid_xy_point place,
					   const struct braid_xy_point *far)
{
	const struct braid_mesh_record *record = &braid_place(mesh, place)->record;

	for (far = far ? far + 1 : record->neighbours;
	     far < record->neighbours + record->nr_neighbours; far++)
		if (lists(&braid_place(mesh, *far)->record, place))
			return far;
	return NULL;
}

/* Queues all that cables lead to, and returns their number. The grid is their extent. */
static unsigned int measure(struct braid_mesh *mesh)
{
	struct braid_xy_grid *grid = &mesh->grid;
	const struct braid_xy_point *far;
	struct braid_xy_point place;
	unsigned int i, count = 1;

	*grid = (struct braid_xy_grid) {};
	mesh->limit = U16_MAX;
	mesh->queue[0] = mesh->address.place;
	braid_place(mesh, mesh->queue[0])->seen = true;
	for (i = 0; i < count; i++) {
		place = mesh->queue[i];
		grid->columns = max_t(u16, grid->columns, place.x + 1);
		grid->rows = max_t(u16, grid->rows, place.y + 1);
		mesh->limit = min_t(u32, mesh->limit,
				    be16_to_cpu(braid_place(mesh, place)->record.limit));
		for (far = NULL; (far = cabled(mesh, place, far));) {
			if (!braid_place(mesh, *far)->seen)
				mesh->queue[count++] = *far;
			braid_place(mesh, *far)->seen = true;
		}
	}
	return count;
}

static void find_ways(struct braid_mesh *mesh, unsigned int count)
{
	struct braid_xy_grid *grid = &mesh->grid;
	const struct braid_xy_point *far;
	struct braid_xy_point place;
	enum braid_xy_way way;
	unsigned int i;

	for (i = 0; i < count; i++) {
		place = mesh->queue[i];
		for (far = NULL; (far = cabled(mesh, place, far));) {
			grid->ring_x |= far->x - place.x == grid->columns - 1 && grid->columns > 2;
			grid->ring_y |= far->y - place.y == grid->rows - 1 && grid->rows > 2;
		}
	}
	for (i = 0; i < count; i++) {
		place = mesh->queue[i];
		for (far = NULL; (far = cabled(mesh, place, far));)
			if (braid_map_way(mesh, place, *far, &way))
				braid_place(mesh, place)->open |= BRAID_XY_BIT(way);
	}
}

/* Gives each place that can be reached the first hop of a shortest route. Returns how many. */
static unsigned int find_detours(struct braid_mesh *mesh)
{
	struct braid_place *place, *further;
	unsigned int i, way, count = 1;
	struct braid_xy_point point;

	braid_place(mesh, mesh->queue[0])->next[0] = BRAID_XY_HERE;
	for (i = 0; i < count; i++) {
		place = braid_place(mesh, mesh->queue[i]);
		for (way = 0; way < BRAID_WAYS; way++) {
			if (!(place->open & BRAID_XY_BIT(way)) ||
			    !braid_xy_neighbour(&mesh->grid, mesh->queue[i], way, &point))
				continue;
			further = braid_place(mesh, point);
			if (further->next[0] != BRAID_NO_WAY)
				continue;
			further->hops = i ? min(place->hops + 1, BRAID_MESH_HOPS) : 1;
			further->next[0] = i ? place->next[0] : way;
			mesh->queue[count++] = point;
		}
	}
	return count;
}

/* Returns the first hop of a route that is all there, or else @otherwise. */
static u8 if_intact(struct braid_mesh *mesh, struct braid_xy_point to, bool y_first, u8 otherwise)
{
	struct braid_xy_point at = mesh->address.place;
	enum braid_xy_way way;

	while ((way = braid_xy_next(&mesh->grid, at, to, y_first)) != BRAID_XY_HERE)
		if (!(braid_place(mesh, at)->open & BRAID_XY_BIT(way)) ||
		    !braid_xy_neighbour(&mesh->grid, at, way, &at))
			return otherwise;
	return braid_xy_next(&mesh->grid, mesh->address.place, to, y_first);
}

static void find_routes(struct braid_mesh *mesh)
{
	unsigned int count = find_detours(mesh), i;
	struct braid_xy_point to;
	u8 *next;

	memset(mesh->beyond, 0, sizeof(mesh->beyond));
	for (i = 1; i < count; i++) {
		to = mesh->queue[i];
		next = braid_place(mesh, to)->next;
		next[0] = if_intact(mesh, to, false, if_intact(mesh, to, true, next[0]));
		next[1] = if_intact(mesh, to, true, next[0]);
		mesh->beyond[next[0]][to.y] |= BIT(to.x);
	}
}

void braid_map_survey(struct work_struct *work)
{
	struct braid_mesh *mesh = from_work(mesh, work, survey);
	struct braid_cable *cable;
	struct braid_place *place;
	enum braid_xy_way way;

	spin_lock(&mesh->lock);
	for (place = mesh->places; place < mesh->places + BRAID_PLACES; place++) {
		place->seen = false;
		place->open = 0;
		memset(place->next, BRAID_NO_WAY, sizeof(place->next));
	}
	find_ways(mesh, measure(mesh));
	find_routes(mesh);
	memset(mesh->exits, 0, sizeof(mesh->exits));
	list_for_each_entry_reverse(cable, &mesh->cables, link)
		if (cable->up && braid_map_way(mesh, mesh->address.place, cable->far.place, &way))
			mesh->exits[way] = cable;
	spin_unlock(&mesh->lock);
	WRITE_ONCE(mesh->seeks, 0);
	braid_node_changed(mesh->node);
}
