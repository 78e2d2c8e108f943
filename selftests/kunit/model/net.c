// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A link's queue is only the time until which it is busy, so a packet costs one
 * event for each hop.
 */
#include "host.h"

struct sim_net sim_net;

static struct sim_link *make_links(u32 count, const struct sim_medium *medium,
				   struct sim_switch *next)
{
	struct sim_link *links = sim_keep(count * sizeof(*links));
	u32 i;

	for (i = 0; i < count; i++) {
		links[i].medium = *medium;
		links[i].next = next ? next + i : NULL;
	}
	return links;
}

void sim_net_build(u32 leaves, u32 ports_each, u32 spines,
		   const struct sim_medium *edge, const struct sim_medium *trunk)
{
	struct sim_switch *leaf;
	u32 i;

	sim_net = (struct sim_net) {
		.nr_ports = leaves * ports_each,
		.nr_leaves = leaves,
		.nr_spines = spines,
	};
	sim_net.ports = sim_keep(sim_net.nr_ports * sizeof(*sim_net.ports));
	sim_net.leaves = sim_keep((leaves + spines) * sizeof(*leaf));
	sim_net.spines = sim_net.leaves + leaves;
	for (i = 0; i < leaves; i++)
		sim_net.leaves[i] = (struct sim_switch) {
			.down = make_links(ports_each, edge, NULL),
			.up = make_links(spines, trunk, sim_net.spines),
			.nr_down = ports_each,
			.nr_up = spines,
			.first = i * ports_each,
			.stride = 1,
			.salt = sim_below(U32_MAX),
		};
	for (i = 0; i < spines; i++)
		sim_net.spines[i] = (struct sim_switch) {
			.down = make_links(leaves, trunk, sim_net.leaves),
			.nr_down = leaves,
			.stride = ports_each,
		};
	for (i = 0; i < sim_net.nr_ports; i++) {
		leaf = &sim_net.leaves[i / ports_each];
		sim_net.ports[i].out.medium = *edge;
		sim_net.ports[i].out.next = leaf;
		sim_net.ports[i].in = &leaf->down[i % ports_each];
	}
}

static struct sim_link *route(struct sim_switch *at, const struct sim_packet *packet)
{
	u32 down = (packet->to - at->first) / at->stride;
	u64 tuple = (u64)packet->from << 40 | (u64)packet->to << 8 | packet->vpath;

	if (down < at->nr_down)
		return &at->down[down];
	return &at->up[(u32)sim_mix(sim_mix(tuple) + at->salt) % at->nr_up];
}

static bool marks(const struct sim_medium *medium, u64 queued)
{
	return medium->mark_all && queued > medium->mark_from &&
	       sim_below(medium->mark_all - medium->mark_from) <
	       queued - medium->mark_from;
}

static void propagate(struct sim_link *link, struct sim_packet *packet)
{
	u64 at = max(link->busy_until, sim.now) + link->medium.delay;

	if (sim_chance(link->faults.reorder))
		at += sim_below(link->faults.jitter);
	packet->next = link->next;
	sim_at(&packet->event, at);
}

static void enter(struct sim_link *link, struct sim_packet *packet)
{
	u64 byte_time = 8000 * (link->medium.slowdown ?: 1);
	u64 credit = div_u64(link->medium.bucket * byte_time, link->medium.rate);
	u64 start = max(link->busy_until, sim.now - credit);
	u64 queued = div_u64((max(start, sim.now) - sim.now) * link->medium.rate,
			     byte_time);
	u32 size = packet->length + SIM_OVERHEAD;
	struct sim_packet *twin;

	if (queued + size > link->medium.queue) {
		link->overflows++;
		sim_free(packet);
		return;
	}
	if (sim_chance(link->faults.loss) ||
	    (link->faults.hole && packet->length > link->faults.hole)) {
		sim_free(packet);
		return;
	}
	packet->marked |= marks(&link->medium, queued);
	link->busy_until = start + div_u64_rem(size * byte_time + link->carry,
					       link->medium.rate, &link->carry);
	link->packets++;
	if (sim_chance(link->faults.duplicate)) {
		twin = sim_packet_alloc(packet->length);
		memcpy(twin, packet, sizeof(*packet) + packet->length);
		propagate(link, twin);
	}
	propagate(link, packet);
}

static void arrive(struct sim_event *event)
{
	struct sim_packet *packet = container_of(event, struct sim_packet, event);

	if (sim.closing)
		sim_free(packet);
	else if (packet->next)
		enter(route(packet->next, packet), packet);
	else if (packet->deliver)
		packet->deliver(packet);
	else
		sim_host_receive(sim_net.ports[packet->to].host, packet);
}

struct sim_packet *sim_packet_alloc(u32 length)
{
	struct sim_packet *packet = sim_alloc(sizeof(*packet) + length);

	memset(packet, 0, sizeof(*packet));
	packet->buf.cost = sizeof(*packet) + length;
	packet->event.fire = arrive;
	packet->length = length;
	return packet;
}

void sim_net_send(struct sim_packet *packet)
{
	enter(&sim_net.ports[packet->from].out, packet);
}
