// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Cut-through switches with credits and virtual lanes.
 *
 * Each input has a queue for each lane. Only the packet at its head may leave,
 * by each of its outputs as that comes free and has credit for all of it. When
 * the last copy has gone, its credit returns to the sender. An output takes the
 * lanes in turn, and the inputs in turn within a lane. A host is such a switch
 * with one port, whose queues have no limit, and it takes in all that it is sent.
 */
#include "../../drivers/vf_ext/xy.h"
#include "mesh_fabric.h"
#include "../kunit/model/system.h"

#define PORTS		(BRAID_XY_HERE + 1)
#define CREDIT_BYTES	64
/* The lanes divide this, so that more of them do not mean more memory. */
#define INPUT_BYTES	32768

struct entry {
	struct entry *next;
	struct mesh_packet packet;
};

/* @unstarted and @unfinished are the outputs that owe the head a copy. */
struct queue {
	struct entry *head;
	struct entry *tail;
	u8 unstarted;
	u8 unfinished;
};

/**
 * struct port - one end of a link
 * @node: whose it is
 * @peer: the other end, or NULL at an edge
 * @queues: what has come in; at a host, what is to be sent
 * @credits: the room in @peer's queues
 * @sending: the input whose packet is going out, if any
 * @last_lane: of that packet, or of the last one
 * @last_input: the input that each lane served last
 */
struct port {
	struct node *node;
	struct port *peer;
	struct queue queues[MESH_LANES];
	u32 credits[MESH_LANES];
	struct port *sending;
	u32 last_lane;
	u32 last_input[MESH_LANES];
};

/* The tables hold masks of ports: by destination, and by the group's source. */
struct node {
	bool is_host;
	struct port ports[PORTS];
	u8 unicast[MESH_HOSTS];
	u8 multicast[MESH_HOSTS];
};

enum event_kind { ARRIVED, SENT, CREDITED, WOKEN };

struct event {
	u64 time;
	u64 serial;
	struct port *port;
	struct mesh_packet packet;
	enum event_kind kind;
};

static const struct braid_xy_grid grid = { MESH_SIDE, MESH_SIDE };

static struct {
	struct node switches[MESH_HOSTS];
	struct node hosts[MESH_HOSTS];
	u32 lanes;
	u64 now;
	u64 serial;
	size_t queued;
	struct event *heap;
	size_t events;
	size_t room;
} fabric;

static bool earlier(const struct event *a, const struct event *b)
{
	return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

static void schedule(u64 delay, enum event_kind kind, struct port *port, struct mesh_packet packet)
{
	struct event event = { fabric.now + delay, fabric.serial++, port, packet, kind };
	struct event *heap = fabric.heap;
	size_t i;

	if (fabric.events == fabric.room) {
		fabric.room = 2 * fabric.room + MESH_HOSTS;
		heap = reallocarray(heap, fabric.room, sizeof(event));
		if (!heap)
			abort();
		fabric.heap = heap;
	}
	for (i = fabric.events++; i && earlier(&event, &heap[(i - 1) / 2]); i = (i - 1) / 2)
		heap[i] = heap[(i - 1) / 2];
	heap[i] = event;
}

static struct event next_event(void)
{
	struct event *heap = fabric.heap, first = heap[0], last = heap[--fabric.events];
	size_t i, child;

	for (i = 0; (child = 2 * i + 1) < fabric.events; i = child) {
		child += child + 1 < fabric.events && earlier(&heap[child + 1], &heap[child]);
		if (!earlier(&heap[child], &last))
			break;
		heap[i] = heap[child];
	}
	heap[i] = last;
	return first;
}

static u32 lane_of(const struct mesh_packet *packet)
{
	return packet->level % fabric.lanes;
}

static u32 credits_for(const struct mesh_packet *packet)
{
	return DIV_ROUND_UP(packet->bytes, CREDIT_BYTES);
}

static u8 bit_of(const struct port *port)
{
	return BRAID_XY_BIT(port - port->node->ports);
}

static void transmit(struct port *out, struct port *in, u32 lane)
{
	struct mesh_packet packet = in->queues[lane].head->packet;

	in->queues[lane].unstarted &= ~bit_of(out);
	out->sending = in;
	out->last_lane = lane;
	out->last_input[lane] = in - in->node->ports;
	schedule(packet.bytes, SENT, out, packet);
	if (out->peer->node->is_host) {
		schedule(MESH_WIRE_NS + packet.bytes, ARRIVED, out->peer, packet);
	} else {
		out->credits[lane] -= credits_for(&packet);
		schedule(MESH_WIRE_NS + MESH_SWITCH_NS, ARRIVED, out->peer, packet);
	}
}

/* The input whose turn it is waits for credit, or small packets could starve large ones. */
static struct port *choose_input(struct port *out, u32 lane)
{
	struct queue *queue;
	struct port *in;
	u32 i;

	for (i = 1; i <= PORTS; i++) {
		in = &out->node->ports[(out->last_input[lane] + i) % PORTS];
		queue = &in->queues[lane];
		if (queue->unstarted & bit_of(out))
			return out->credits[lane] >= credits_for(&queue->head->packet) ? in : NULL;
	}
	return NULL;
}

static void arbitrate(struct port *out)
{
	struct port *in;
	u32 i, lane;

	for (i = 1; !out->sending && i <= fabric.lanes; i++) {
		lane = (out->last_lane + i) % fabric.lanes;
		in = choose_input(out, lane);
		if (in)
			transmit(out, in, lane);
	}
}

static void route_head(struct node *node, struct queue *queue)
{
	const struct mesh_packet *packet = &queue->head->packet;
	u8 outputs = BRAID_XY_BIT(BRAID_XY_HERE);
	u32 i;

	if (!node->is_host)
		outputs = packet->multicast ? node->multicast[packet->source] :
					      node->unicast[packet->destination];
	queue->unstarted = outputs;
	queue->unfinished = outputs;
	for (i = 0; i < PORTS; i++)
		if (outputs & BRAID_XY_BIT(i))
			arbitrate(&node->ports[i]);
}

static void enqueue(struct port *in, const struct mesh_packet *packet)
{
	struct entry *entry = sim_system_alloc(sizeof(*entry));
	struct queue *queue = &in->queues[lane_of(packet)];
	struct entry **end = queue->head ? &queue->tail->next : &queue->head;

	*entry = (struct entry) { .packet = *packet };
	*end = entry;
	queue->tail = entry;
	fabric.queued++;
	if (queue->head == entry)
		route_head(in->node, queue);
}

static void finish_sending(struct port *out)
{
	struct port *in = out->sending;
	struct queue *queue = &in->queues[out->last_lane];
	struct entry *entry = queue->head;

	out->sending = NULL;
	queue->unfinished &= ~bit_of(out);
	if (!queue->unfinished) {
		if (!in->node->is_host)
			schedule(MESH_WIRE_NS, CREDITED, in->peer, entry->packet);
		queue->head = entry->next;
		sim_system_free(entry);
		fabric.queued--;
		if (queue->head)
			route_head(in->node, queue);
	}
	arbitrate(out);
}

static void handle(const struct event *event)
{
	struct port *port = event->port;

	switch (event->kind) {
	case ARRIVED:
		if (port->node->is_host)
			mesh_received(port->node - fabric.hosts, &event->packet);
		else
			enqueue(port, &event->packet);
		break;
	case SENT:
		finish_sending(port);
		break;
	case CREDITED:
		port->credits[lane_of(&event->packet)] += credits_for(&event->packet);
		arbitrate(port);
		break;
	case WOKEN:
		mesh_woken(port->node - fabric.hosts);
		break;
	}
}

static struct braid_xy_point point_of(u32 host)
{
	return (struct braid_xy_point) { host % MESH_SIDE, host / MESH_SIDE };
}

static void plug(struct node *node, enum braid_xy_way way, struct port *peer)
{
	struct port *port = &node->ports[way];
	u32 lane;

	port->node = node;
	port->peer = peer;
	for (lane = 0; lane < fabric.lanes; lane++)
		port->credits[lane] = INPUT_BYTES / CREDIT_BYTES / fabric.lanes;
}

static void build(u32 i)
{
	struct node *node = &fabric.switches[i], *host = &fabric.hosts[i], *other;
	struct braid_xy_point next;
	enum braid_xy_way way;
	u32 to;

	host->is_host = true;
	plug(host, BRAID_XY_HERE, &node->ports[BRAID_XY_HERE]);
	plug(node, BRAID_XY_HERE, &host->ports[BRAID_XY_HERE]);
	for (way = 0; way < BRAID_XY_HERE; way++) {
		if (!braid_xy_neighbour(&grid, point_of(i), way, &next))
			continue;
		other = &fabric.switches[next.y * MESH_SIDE + next.x];
		plug(node, way, &other->ports[braid_xy_opposite(way)]);
	}
	for (to = 0; to < MESH_HOSTS; to++) {
		way = braid_xy_next(&grid, point_of(i), point_of(to), false);
		node->unicast[to] = BRAID_XY_BIT(way);
	}
}

void mesh_begin(u32 lanes)
{
	u32 i;

	memset(&fabric, 0, sizeof(fabric));
	fabric.lanes = lanes;
	for (i = 0; i < MESH_HOSTS; i++)
		build(i);
}

void mesh_join(u32 source, u32 member)
{
	u32 i;

	for (i = 0; i < MESH_HOSTS; i++)
		fabric.switches[i].multicast[source] |=
			braid_xy_branch(&grid, point_of(source), point_of(i), point_of(member));
}

void mesh_send(const struct mesh_packet *packet)
{
	enqueue(&fabric.hosts[packet->source].ports[BRAID_XY_HERE], packet);
}

void mesh_wake(u32 host, u64 delay)
{
	schedule(delay, WOKEN, &fabric.hosts[host].ports[BRAID_XY_HERE], (struct mesh_packet) {});
}

u64 mesh_now(void)
{
	return fabric.now;
}

/* Runs until nothing more happens. Returns false if packets are stuck. */
bool mesh_run(void)
{
	struct event event;

	while (fabric.events) {
		event = next_event();
		fabric.now = event.time;
		handle(&event);
	}
	free(fabric.heap);
	return !fabric.queued;
}
