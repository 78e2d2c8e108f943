// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Cables: who is at the far end of each, and whether it works.
 *
 * Whatever comes in shows that a cable is alive, except a question: a neighbour that
 * does not hear us goes on asking. A cable is asked only if it has been sent on and stays
 * silent, or if either end takes it for dead, so an idle mesh that is whole runs no timer.
 */
#include <linux/utsname.h>

#include "mesh.h"

#define TICK		(HZ / 25)

/* A count, unlike a time, does not run on while this host stands still. */
#define MAX_MISSES	5

/* A cable that is down is asked once in this many ticks. */
#define SLOW_TICKS	6

/* A record may be on its way, so the whole map goes only after this many. */
#define MAX_DISPUTES	4

/* The gap between hellos doubles, to two seconds. */
#define FIRST_GAP	(HZ / 8)
#define MAX_SHIFT	4

#define CROWDED_TIME	(5 * HZ)

void braid_cable_doubt(struct braid_cable *cable)
{
	lockdep_assert_held(&cable->mesh->lock);

	cable->doubted = true;
	if (!timer_pending(&cable->mesh->timer))
		mod_timer(&cable->mesh->timer, jiffies + TICK);
}

static void set_up(struct braid_cable *cable, bool up)
{
	struct braid_mesh *mesh = cable->mesh;
	unsigned int way;

	lockdep_assert_held(&mesh->lock);

	cable->up = up;
	cable->misses = 0;
	cable->disputes = 0;
	for (way = 0; way < BRAID_WAYS && !up; way++)
		if (mesh->exits[way] == cable)
			mesh->exits[way] = NULL;
	braid_map_describe(mesh);
	if (up)
		braid_map_send(cable);
}

static void beacon(struct braid_cable *cable, u8 type)
{
	const struct braid_mesh_beacon beacon = { cpu_to_be32(cable->mesh->digest), !cable->up };

	braid_mesh_say(cable, type, &beacon, sizeof(beacon));
}

/* Returns whether the cable needs another tick. */
static bool tick(struct braid_cable *cable)
{
	if (!cable->limit || (cable->up && !cable->doubted && !cable->disputes))
		return false;
	if (cable->up && cable->misses == MAX_MISSES) {
		braid_count(cable->mesh->node, BRAID_COUNT_MESH_CABLE_FAILURES, 1);
		set_up(cable, false);
	}
	if (cable->up || !cable->misses)
		beacon(cable, BRAID_MESH_QUESTION);
	cable->misses = (cable->misses + 1) % SLOW_TICKS;
	return true;
}

void braid_cables_tick(struct timer_list *timer)
{
	struct braid_mesh *mesh = container_of(timer, struct braid_mesh, timer);
	struct braid_cable *cable;
	bool again = false;

	spin_lock(&mesh->lock);
	list_for_each_entry(cable, &mesh->cables, link)
		again |= tick(cable);
	if (again)
		mod_timer(timer, jiffies + TICK);
	spin_unlock(&mesh->lock);
}

static void hear_beacon(struct braid_cable *cable, u8 type, const struct braid_cargo *cargo)
{
	struct braid_mesh_beacon heard;

	if (cargo->end - cargo->at < cargo->skip + sizeof(heard))
		return;
	braid_buf_read(cargo->buf, cargo->at + cargo->skip, &heard, sizeof(heard));
	if (type == BRAID_MESH_QUESTION)
		beacon(cable, BRAID_MESH_ANSWER);
	else if (!cable->up && cable->limit)
		set_up(cable, true);
	/* Routes avoid it by now, so no packet of ours would find out. */
	if (heard.down)
		braid_cable_doubt(cable);
	if (be32_to_cpu(heard.digest) == cable->mesh->digest) {
		cable->disputes = 0;
		return;
	}
	braid_cable_doubt(cable);
	if (cable->up && ++cable->disputes > MAX_DISPUTES) {
		braid_map_send(cable);
		cable->disputes = 1;
	}
}

void braid_cable_hear_hello(struct braid_cable *cable, const struct braid_rail_address *greeter,
			    const struct braid_cargo *cargo)
{
	struct braid_mesh_hello hello = {};
	u32 size = min_t(u32, cargo->end - cargo->at, sizeof(hello));

	braid_buf_read(cargo->buf, cargo->at, &hello, size);
	if (size < offsetof(struct braid_mesh_hello, seal) ||
	    !braid_unseal(cable->mesh->node, &hello, sizeof(hello), &hello.seal,
			  &hello.header.token, &hello.token)) {
		braid_count(cable->mesh->node, BRAID_COUNT_RX_REFUSED_GREETINGS, 1);
		return;
	}
	/* A link may hand us our own. */
	if (hello.token == cable->token || !braid_place_valid(hello.place))
		return;
	spin_lock(&cable->mesh->lock);
	cable->fresh = hello;
	cable->greeter = *greeter;
	spin_unlock(&cable->mesh->lock);
	braid_node_kick(cable->mesh->node);
}

/* A packet has come with the cable's token. */
void braid_cable_hear(struct braid_cable *cable, u8 type, const struct braid_cargo *cargo)
{
	spin_lock(&cable->mesh->lock);
	if (cable->up && type != BRAID_MESH_QUESTION) {
		cable->doubted = false;
		cable->misses = 0;
	}
	if (type == BRAID_MESH_RECORDS)
		braid_map_take(cable, cargo);
	else if (type < BRAID_MESH_PACKET)
		hear_beacon(cable, type, cargo);
	spin_unlock(&cable->mesh->lock);
}

static void greet(struct braid_cable *cable, __be64 answer)
{
	struct sk_buff *skb = alloc_skb(BRAID_HEADROOM + sizeof(cable->far), GFP_KERNEL);
	struct braid_rail *rail = cable->rail;
	struct braid_mesh_hello *hello;

	if (!skb)
		return;
	skb_reserve(skb, BRAID_HEADROOM);
	hello = skb_put_zero(skb, sizeof(*hello));
	hello->header.version = BRAID_WIRE_VERSION;
	hello->header.class = BRAID_CLASS_MESH;
	hello->header.token = answer;
	hello->token = cable->token;
	hello->place = cable->mesh->address.place;
	hello->life = cable->mesh->address.life;
	hello->address = rail->state.address;
	snprintf(hello->name, sizeof(hello->name), "%.24s of %s on %.48s", rail->name,
		 rail->node->netdev->name, init_utsname()->nodename);
	braid_seal(rail->node, hello, sizeof(*hello), &hello->seal, &hello->header.token,
		   &hello->token);
	rail->port->ops->greet(rail->port, NULL, &rail->settings, skb);
}

/* With the mesh's lock. Routes and MTUs change without notice. */
static void review(struct braid_cable *cable)
{
	struct braid_route_state state = {};
	u32 before = cable->limit;

	if (cable->route)
		cable->route->port->ops->route_query(cable->route, &state);
	cable->limit = state.limit < SZ_1K || time_before(jiffies, cable->crowded_until) ? 0 :
		       min(state.limit, BRAID_MESH_BURST);
	if (cable->limit == before)
		return;
	set_up(cable, cable->up && cable->limit);
	beacon(cable, BRAID_MESH_QUESTION);
	braid_cable_doubt(cable);
}

/* Leads the cable to @far, or with NULL nowhere. */
static void connect(struct braid_cable *cable, const struct braid_mesh_hello *far)
{
	struct braid_rail *rail = cable->rail;
	struct braid_route *route = NULL;

	lockdep_assert_held(&rail->node->mutex);

	if (far)
		route = rail->port->ops->route_open(rail->port, &far->address, &rail->settings);
	if (IS_ERR(route))
		route = NULL;
	spin_lock_bh(&cable->mesh->lock);
	swap(cable->route, route);
	cable->far = far ? *far : (struct braid_mesh_hello) {};
	cable->limit = 0;
	set_up(cable, false);
	spin_unlock_bh(&cable->mesh->lock);
	if (route)
		rail->port->ops->route_close(route);
	cable->hellos = 0;
}

static void meet(struct braid_cable *cable, struct braid_mesh_hello *hello)
{
	char *letter;

	if (hello->address.kind != cable->rail->port->ops->kind)
		return;
	if (!hello->header.token)
		greet(cable, hello->token);
	hello->header = (struct braid_mesh_header) {};
	/* It is for people to read. */
	hello->name[sizeof(hello->name) - 1] = '\0';
	for (letter = hello->name; *letter; letter++)
		*letter = isascii(*letter) && isprint(*letter) ? *letter : '?';
	if (cable->route && !memcmp(hello, &cable->far, sizeof(*hello)))
		return;
	if (hello->life != cable->far.life) {
		if (hello->life == cable->former)
			cable->crowded_until = jiffies + CROWDED_TIME;
		cable->former = cable->far.life;
	}
	connect(cable, hello);
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
static unsigned long tend(struct braid_cable *cable)
{
	const struct braid_port_state *state = &cable->rail->state;
	struct braid_port *port = cable->rail->port;
	struct braid_rail_address greeter;
	struct braid_mesh_hello hello;
	unsigned long now = jiffies;
	bool up;

	/* It may lead elsewhere when it comes back. */
	if ((state->reason && cable->far.life) || state->generation != cable->generation ||
	    memcmp(&state->address, &cable->address, sizeof(state->address))) {
		connect(cable, NULL);
		cable->former = 0;
		cable->generation = state->generation;
		cable->address = state->address;
	}
	if (state->reason) {
		cable->hellos = 0;
		return MAX_JIFFY_OFFSET;
	}

	spin_lock_bh(&cable->mesh->lock);
	hello = cable->fresh;
	greeter = cable->greeter;
	cable->fresh.header.version = 0;
	spin_unlock_bh(&cable->mesh->lock);
	if (hello.header.version && port->ops->on_link(port, &greeter))
		meet(cable, &hello);

	spin_lock_bh(&cable->mesh->lock);
	review(cable);
	up = cable->up;
	spin_unlock_bh(&cable->mesh->lock);
	if (up)
		return MAX_JIFFY_OFFSET;
	if (time_after_eq(now, cable->hello_at) ||
	    (!cable->hellos && time_after(cable->hello_at, now + FIRST_GAP))) {
		greet(cable, 0);
		cable->hello_at = now + (FIRST_GAP << cable->hellos);
		cable->hellos += cable->hellos < MAX_SHIFT;
	}
	return cable->hello_at - now;
}

unsigned long braid_cables_run(struct braid_mesh *mesh)
{
	unsigned long delay = MAX_JIFFY_OFFSET, wanted;
	struct braid_cable *cable;

	list_for_each_entry(cable, &mesh->cables, link) {
		wanted = tend(cable);
		delay = min(delay, wanted);
	}
	return delay;
}

/* For a @rail that nothing can find yet. */
int braid_cable_create(struct braid_rail *rail, struct netlink_ext_ack *extack)
{
	struct braid_cable *cable;
	struct braid_rail *other;

	ASSERT_RTNL();

	list_for_each_entry(other, &rail->port->rails, port_link) {
		if (other->cable && other->node != rail->node) {
			NL_SET_ERR_MSG_FMT(extack, "%.40s is another device's cable", rail->name);
			return -EBUSY;
		}
	}
	cable = kzalloc(sizeof(*cable), GFP_KERNEL);
	if (!cable)
		return -ENOMEM;
	cable->mesh = rail->node->mesh;
	cable->rail = rail;
	cable->token = cpu_to_be64(get_random_u64() | 1);
	cable->hello_at = jiffies;
	cable->crowded_until = jiffies;
	rail->cable = cable;
	return 0;
}

void braid_cable_plug(struct braid_cable *cable)
{
	lockdep_assert_held(&cable->rail->node->mutex);

	spin_lock_bh(&cable->mesh->lock);
	list_add_tail(&cable->link, &cable->mesh->cables);
	spin_unlock_bh(&cable->mesh->lock);
	braid_node_kick(cable->rail->node);
}

/* Receivers may use it for a grace period, and find that it leads nowhere. */
void braid_cable_unplug(struct braid_cable *cable)
{
	connect(cable, NULL);
	spin_lock_bh(&cable->mesh->lock);
	list_del(&cable->link);
	spin_unlock_bh(&cable->mesh->lock);
}

/* Under the node's mutex. Writes what is at the far end, if anything is. */
enum braid_reason braid_cable_state(struct braid_cable *cable, char *neighbour, size_t size)
{
	struct braid_mesh *mesh = cable->mesh;
	enum braid_reason reason = BRAID_REASON_NONE;
	enum braid_xy_way way;

	*neighbour = '\0';
	if (cable->far.life)
		snprintf(neighbour, size, "%s at %u,%u", cable->far.name, cable->far.place.x,
			 cable->far.place.y);
	spin_lock_bh(&mesh->lock);
	if (time_before(jiffies, cable->crowded_until))
		reason = BRAID_REASON_CROWDED;
	else if (cable->far.life && !cable->limit)
		reason = BRAID_REASON_NO_ROUTE;
	else if (!cable->up)
		reason = BRAID_REASON_NO_ANSWER;
	else if (!braid_map_way(mesh, mesh->address.place, cable->far.place, &way))
		reason = BRAID_REASON_MISCABLED;
	spin_unlock_bh(&mesh->lock);
	return cable->rail->state.reason ?: reason;
}
