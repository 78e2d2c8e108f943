// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The mesh rail: what the transport sees of a mesh.
 */
#include <linux/etherdevice.h>

#include "mesh.h"

/* The gap between greetings to a host that is not yet a peer doubles, to four seconds. */
#define FIRST_GAP	(HZ / 8)
#define MAX_SHIFT	5

struct mesh_route {
	struct braid_route route;
	struct braid_mesh_address to;
};

/* @rows are the places that listen, and @named those of a round of name() so far. */
struct mesh_group {
	struct braid_route route;
	u32 rows[BRAID_MESH_SIDE];
	u32 named[BRAID_MESH_SIDE];
};

static struct braid_mesh *mesh_of(struct braid_port *port)
{
	return container_of(port, struct braid_mesh, port);
}

static const struct braid_mesh_address *far_end(struct braid_route *route)
{
	return &container_of(route, struct mesh_route, route)->to;
}

static struct mesh_group *group_of(struct braid_route *route)
{
	return container_of(route, struct mesh_group, route);
}

/* With bottom halves off. Takes @skb. */
static void dispatch(struct braid_mesh *mesh, struct braid_waybill *bill, struct sk_buff *skb,
		     u32 segment)
{
	const struct braid_cargo cargo = { braid_buf_wrap(skb), 0, skb->len, segment };

	bill->header.version = BRAID_WIRE_VERSION;
	bill->header.class = BRAID_CLASS_MESH;
	bill->header.hop_limit = BRAID_MESH_HOPS;
	if (bill->header.type != BRAID_MESH_GREETING)
		braid_buf_read(cargo.buf, offsetof(struct braid_header, lane), &bill->header.lane,
			       1);
	bill->header.lane %= BRAID_LANES;
	braid_mesh_forward(mesh, bill, &cargo);
	consume_skb(skb);
}

static void send(struct braid_route *route, struct sk_buff *skb, u32 segment, u8 vpath)
{
	struct braid_waybill bill;

	bill.header = (struct braid_mesh_header) {
		.type = BRAID_MESH_PACKET,
		.vpath = vpath,
		.to = far_end(route)->place,
	};
	dispatch(mesh_of(route->port), &bill, skb, segment);
}

static bool on_link(struct braid_port *port, const struct braid_rail_address *base)
{
	const struct braid_mesh_address *address = braid_mesh_address(base);

	return address->kind == BRAID_MESH_KIND && braid_place_valid(address->place) &&
	       !braid_xy_same(address->place, mesh_of(port)->address.place);
}

/* There is no need to greet all, since the map shows whom to. */
static void greet(struct braid_port *port, const struct braid_rail_address *to,
		  const struct braid_rail_settings *settings, struct sk_buff *skb)
{
	struct braid_waybill bill = { .header.type = BRAID_MESH_GREETING };
	struct braid_mesh *mesh = mesh_of(port);

	if (!to || !on_link(port, to)) {
		consume_skb(skb);
		return;
	}
	bill.header.to = braid_mesh_address(to)->place;
	memcpy(skb_push(skb, sizeof(mesh->address)), &mesh->address, sizeof(mesh->address));
	local_bh_disable();
	dispatch(mesh, &bill, skb, skb->len);
	local_bh_enable();
}

/* The cables count towards the device's speed, so this is as little as can be said. */
static void query(struct braid_port *port, struct braid_port_state *state)
{
	struct braid_mesh *mesh = mesh_of(port);

	*state = (struct braid_port_state) { .speed = 1 };
	memcpy(&state->address, &mesh->address, sizeof(mesh->address));
	spin_lock_bh(&mesh->lock);
	state->mtu = mesh->limit == U16_MAX ? 0 : mesh->limit;
	spin_unlock_bh(&mesh->lock);
}

static void format(const struct braid_rail_address *base, const struct braid_rail_address *local,
		   char text[BRAID_ADDRESS_TEXT])
{
	const struct braid_mesh_address *address = braid_mesh_address(base);

	snprintf(text, BRAID_ADDRESS_TEXT, "%u,%u", address->place.x, address->place.y);
}

static struct braid_route *route_open(struct braid_port *port, const struct braid_rail_address *to,
				      const struct braid_rail_settings *settings)
{
	struct mesh_route *route;

	if (!on_link(port, to))
		return ERR_PTR(-EHOSTUNREACH);
	route = kzalloc(sizeof(*route), GFP_KERNEL);
	if (!route)
		return ERR_PTR(-ENOMEM);
	route->route.port = port;
	route->to = *braid_mesh_address(to);
	braid_place(mesh_of(port), route->to.place)->met = route->to.life;
	return &route->route;
}

static void route_close(struct braid_route *route)
{
	struct braid_mesh *mesh = mesh_of(route->port);
	struct braid_place *place = braid_place(mesh, far_end(route)->place);

	if (place->met == far_end(route)->life)
		place->met = 0;
	braid_node_kick(mesh->node);
	kfree(container_of(route, struct mesh_route, route));
}

static void route_query(struct braid_route *route, struct braid_route_state *state)
{
	struct braid_mesh *mesh = mesh_of(route->port);
	const struct braid_place *place = braid_place(mesh, far_end(route)->place);

	spin_lock(&mesh->lock);
	if (place->next[0] == BRAID_NO_WAY || place->record.life != far_end(route)->life) {
		state->reason = BRAID_REASON_CUT_OFF;
	} else {
		state->limit = mesh->limit - sizeof(struct braid_mesh_header);
		state->relays = place->hops - 1;
		state->burst_limit = max(state->limit, BRAID_MESH_BURST - SZ_1K);
	}
	spin_unlock(&mesh->lock);
}

static struct braid_route *open_group(struct braid_port *port, u32 key, bool listen,
				      const struct braid_rail_settings *settings)
{
	/* A packet names its listeners, so they need not join anything. */
	struct mesh_group *group = listen ? NULL : kzalloc(sizeof(*group), GFP_KERNEL);

	if (!group)
		return NULL;
	group->route.port = port;
	return &group->route;
}

static void close_group(struct braid_route *route)
{
	kfree(group_of(route));
}

static void name(struct braid_route *route, const struct braid_rail_address *other)
{
	struct mesh_group *group = group_of(route);
	struct braid_xy_point place;
	unsigned int row;

	if (other) {
		place = braid_mesh_address(other)->place;
		group->named[place.y] |= BIT(place.x);
		return;
	}
	for (row = 0; row < BRAID_MESH_SIDE; row++) {
		WRITE_ONCE(group->rows[row], group->named[row]);
		group->named[row] = 0;
	}
}

static u32 group_limit(struct braid_route *route)
{
	struct braid_mesh *mesh = mesh_of(route->port);
	u32 limit;

	spin_lock(&mesh->lock);
	limit = mesh->limit == U16_MAX ? 0 :
		mesh->limit - sizeof(struct braid_mesh_header) -
		mesh->grid.rows * BITS_TO_BYTES(mesh->grid.columns);
	spin_unlock(&mesh->lock);
	return limit;
}

static void group_send(struct braid_route *route, struct sk_buff *skb, u32 segment)
{
	struct braid_waybill bill = { .header.type = BRAID_MESH_CAST };
	struct braid_mesh *mesh = mesh_of(route->port);
	unsigned int i;

	/* If the grid has just grown, packets are too long until the next probe. */
	spin_lock(&mesh->lock);
	bill.header.to.y = mesh->grid.rows;
	bill.header.to.x = BITS_TO_BYTES(mesh->grid.columns);
	spin_unlock(&mesh->lock);
	for (i = 0; i < bill.header.to.x * bill.header.to.y; i++)
		bill.bits[i] = braid_row_byte(group_of(route)->rows, bill.header.to.x, i);
	dispatch(mesh, &bill, skb, segment);
}

static const struct braid_group_ops group_ops = {
	.open = open_group,
	.close = close_group,
	.name = name,
	.limit = group_limit,
	.send = group_send,
};

static const struct braid_rail_ops mesh_ops = {
	.name = "mesh",
	.kind = BRAID_MESH_KIND,
	.tier = BRAID_TIER_NETWORK,
	.query = query,
	.format = format,
	.greet = greet,
	.on_link = on_link,
	.route_open = route_open,
	.route_close = route_close,
	.route_query = route_query,
	.send = send,
	.groups = &group_ops,
};

/* Greets the hosts that are not yet peers, at first only those further on. Returns if any is. */
static bool seek(struct braid_mesh *mesh, struct braid_rail *rail, bool all)
{
	struct braid_mesh_address address = { .kind = BRAID_MESH_KIND };
	struct braid_place *place;
	bool any = false, unmet;

	for (place = mesh->places; place < mesh->places + BRAID_PLACES; place++) {
		spin_lock_bh(&mesh->lock);
		unmet = place->next[0] < BRAID_WAYS && place->met != place->record.life;
		address.place = place->record.place;
		spin_unlock_bh(&mesh->lock);
		if (unmet && (all || place > braid_place(mesh, mesh->address.place)))
			braid_hello_seek(rail, (void *)&address, NULL);
		any |= unmet;
	}
	return any;
}

/* For the control worker. Returns how long it can wait, or MAX_JIFFY_OFFSET. */
unsigned long braid_mesh_run(struct braid_mesh *mesh)
{
	struct braid_rail *rail = list_first_entry(&mesh->port.rails, struct braid_rail, port_link);
	unsigned long delay = braid_cables_run(mesh), now = jiffies;
	u8 seeks = READ_ONCE(mesh->seeks);

	lockdep_assert_held(&mesh->node->mutex);

	/* Changes of the map come in bunches. */
	if (!seeks && time_after(mesh->seek_at, now + FIRST_GAP))
		mesh->seek_at = now + FIRST_GAP;
	if (time_after_eq(now, mesh->seek_at)) {
		if (!seek(mesh, rail, seeks > 1))
			return delay;
		mesh->seek_at = now + (FIRST_GAP << seeks);
		WRITE_ONCE(mesh->seeks, seeks + (seeks < MAX_SHIFT));
	}
	return min(delay, mesh->seek_at - now);
}

/* Writes the grid as it is known, and another device that claims our place if one does. */
bool braid_mesh_state(struct braid_mesh *mesh, struct braid_xy_point *place,
		      struct braid_xy_grid *grid, u8 *rival)
{
	bool contested;

	spin_lock_bh(&mesh->lock);
	*place = mesh->address.place;
	*grid = mesh->grid;
	memcpy(rival, mesh->rival.id, BRAID_ID_SIZE);
	contested = mesh->rival.life && time_before(jiffies, mesh->rival_until);
	spin_unlock_bh(&mesh->lock);
	return contested;
}

static bool has_network_rail(struct braid_node *node)
{
	struct braid_rail *rail;

	list_for_each_entry(rail, &node->rail_list, link)
		if (rail->port->ops->tier == BRAID_TIER_NETWORK)
			return true;
	return false;
}

void braid_mesh_free(struct braid_mesh *mesh)
{
	if (!mesh)
		return;
	timer_shutdown_sync(&mesh->timer);
	disable_work_sync(&mesh->survey);
	kvfree(mesh);
}

static struct braid_mesh *create(struct braid_node *node, struct braid_xy_point place)
{
	struct braid_mesh *mesh = kvzalloc(sizeof(*mesh), GFP_KERNEL);

	if (!mesh)
		return NULL;
	braid_port_init(&mesh->port, &mesh_ops);
	mesh->node = node;
	mesh->address.kind = BRAID_MESH_KIND;
	mesh->address.place = place;
	mesh->address.life = cpu_to_be32(get_random_u32() | 1);
	mesh->seek_at = jiffies;
	mesh->rival_until = jiffies;
	mesh->superseded_at = jiffies - HZ;
	INIT_LIST_HEAD(&mesh->cables);
	spin_lock_init(&mesh->lock);
	timer_setup(&mesh->timer, braid_cables_tick, 0);
	INIT_WORK(&mesh->survey, braid_map_survey);
	spin_lock_bh(&mesh->lock);
	braid_map_describe(mesh);
	spin_unlock_bh(&mesh->lock);
	flush_work(&mesh->survey);
	return mesh;
}

/* Gives @node a place. The rails that it gets from then on are its cables. */
int braid_mesh_join(struct braid_node *node, u8 x, u8 y, struct netlink_ext_ack *extack)
{
	struct braid_mesh *mesh;
	struct braid_rail *rail;

	ASSERT_RTNL();

	if (has_network_rail(node)) {
		NL_SET_ERR_MSG(extack, "a device takes one place in a mesh, before its first rail");
		return -EBUSY;
	}
	mesh = create(node, (struct braid_xy_point) { x, y });
	if (!mesh)
		return -ENOMEM;
	rail = braid_rail_attach(node, &mesh->port, "mesh", NULL, extack);
	if (IS_ERR(rail)) {
		braid_mesh_free(mesh);
		return PTR_ERR(rail);
	}
	rail->origin = BRAID_RAIL_MESH;
	guard(braid_noio)(&node->mutex);
	node->mesh = mesh;
	return 0;
}
