// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Packets on their way through a mesh. Each hop copies them once.
 */
#include "mesh.h"

static u32 bill_size(const struct braid_mesh_header *header)
{
	u32 bits = header->type == BRAID_MESH_CAST ? header->to.x * header->to.y : 0;

	return sizeof(*header) + bits;
}

/* Takes as many packets off @cargo as make a burst, and puts @front before each. */
static struct sk_buff *repack(struct braid_mesh *mesh, struct braid_cargo *cargo,
			      const void *front, u32 front_size)
{
	u32 each = cargo->segment - cargo->skip + front_size, length;
	u32 count = min(DIV_ROUND_UP(cargo->end - cargo->at, cargo->segment),
			clamp_t(u32, BRAID_MESH_BURST / each, 1, BRAID_BURST_PACKETS));
	u32 end = min(cargo->end, cargo->at + count * cargo->segment);
	struct sk_buff *skb;

	/* Reclaim, here or at either end, may be waiting for it. */
	skb = alloc_skb(BRAID_HEADROOM + end - cargo->at + count * front_size,
			GFP_ATOMIC | __GFP_NOWARN | __GFP_MEMALLOC);
	if (!skb) {
		braid_count(mesh->node, BRAID_COUNT_NO_MEMORY, 1);
		return NULL;
	}
	skb_reserve(skb, BRAID_HEADROOM);
	for (; cargo->at < end; cargo->at += cargo->skip + length) {
		length = min(cargo->segment, end - cargo->at) - cargo->skip;
		skb_put_data(skb, front, front_size);
		braid_buf_read(cargo->buf, cargo->at + cargo->skip, skb_put(skb, length), length);
	}
	return skb;
}

static void put_on(struct braid_cable *cable, struct braid_mesh_header *header,
		   struct braid_cargo cargo)
{
	u32 segment = min(cargo.segment, cargo.end - cargo.at) - cargo.skip + bill_size(header);
	struct sk_buff *skb;

	lockdep_assert_held(&cable->mesh->lock);

	header->token = cable->far.token;
	while (segment <= cable->limit && cargo.at < cargo.end &&
	       (skb = repack(cable->mesh, &cargo, header, bill_size(header)))) {
		skb->priority = header->lane % BRAID_LANES;
		cable->route->port->ops->send(cable->route, skb, segment, header->vpath);
	}
}

/* To the neighbour alone, in the lane that should have the shortest queue. */
void braid_mesh_say(struct braid_cable *cable, u8 type, const void *bytes, u32 length)
{
	struct braid_buf buf = { .bytes = (void *)bytes };
	struct braid_mesh_header header = {
		.version = BRAID_WIRE_VERSION,
		.class = BRAID_CLASS_MESH,
		.lane = BRAID_LANES - 1,
		.type = type,
	};

	put_on(cable, &header, (struct braid_cargo) { &buf, 0, length, length });
}

static void leave_by(struct braid_mesh *mesh, u8 way, struct braid_mesh_header *header,
		     const struct braid_cargo *cargo)
{
	struct braid_cable *cable = way < BRAID_WAYS ? mesh->exits[way] : NULL;

	if (!cable || !header->hop_limit) {
		braid_count(mesh->node, BRAID_COUNT_MESH_DROPPED_BURSTS, 1);
		return;
	}
	put_on(cable, header, *cargo);
	braid_cable_doubt(cable);
}

static void branch(struct braid_mesh *mesh, const struct braid_waybill *bill,
		   const struct braid_cargo *cargo)
{
	struct braid_waybill part = { bill->header };
	unsigned int width = bill->header.to.x, way, i;
	u8 any;

	for (way = 0; way < BRAID_WAYS; way++) {
		for (any = 0, i = 0; i < width * bill->header.to.y; i++) {
			part.bits[i] = bill->bits[i] & braid_row_byte(mesh->beyond[way], width, i);
			any |= part.bits[i];
		}
		if (any)
			leave_by(mesh, way, &part.header, cargo);
	}
}

/* With bottom halves off. Sends @cargo on to the other places that @bill names. */
void braid_mesh_forward(struct braid_mesh *mesh, struct braid_waybill *bill,
			const struct braid_cargo *cargo)
{
	struct braid_mesh_header *header = &bill->header;

	spin_lock(&mesh->lock);
	if (header->type == BRAID_MESH_CAST)
		branch(mesh, bill, cargo);
	else
		leave_by(mesh, braid_place(mesh, header->to)->next[header->vpath % 2], header,
			 cargo);
	spin_unlock(&mesh->lock);
}

static bool is_for_us(struct braid_mesh *mesh, const struct braid_waybill *bill)
{
	struct braid_xy_point here = mesh->address.place, size = bill->header.to;
	unsigned int byte = here.x / BITS_PER_BYTE;

	if (bill->header.type != BRAID_MESH_CAST)
		return braid_xy_same(bill->header.to, here);
	return here.y < size.y && byte < size.x &&
	       bill->bits[here.y * size.x + byte] & BIT(here.x % BITS_PER_BYTE);
}

static void deliver(struct braid_mesh *mesh, const struct braid_mesh_header *header,
		    struct braid_cargo cargo)
{
	struct braid_delivery delivery = { .marked = header->lane & BRAID_MESH_MARKED };
	struct braid_rail_address greeter;
	struct sk_buff *skb;

	if (header->type == BRAID_MESH_GREETING) {
		if (cargo.end - cargo.at <= cargo.skip + sizeof(greeter))
			return;
		braid_buf_read(cargo.buf, cargo.at + cargo.skip, &greeter, sizeof(greeter));
		cargo.skip += sizeof(greeter);
		delivery.greeter = &greeter;
	}
	delivery.segment = cargo.segment - cargo.skip;
	while (cargo.at < cargo.end && (skb = repack(mesh, &cargo, "", 0)))
		braid_port_receive(&mesh->port, skb, &delivery);
}

/* Reads the first packet's bill, and ends @cargo before the first that has another. */
static bool read_bill(struct braid_waybill *bill, struct braid_cargo *cargo)
{
	const struct braid_mesh_header *header = &bill->header;
	u32 end = cargo->end, at = cargo->at + cargo->segment;
	struct braid_waybill next;

	cargo->end = min(at, end);
	braid_buf_read(cargo->buf, cargo->at, bill, sizeof(*header));
	cargo->skip = bill_size(header);
	if (header->version != BRAID_WIRE_VERSION || header->class != BRAID_CLASS_MESH ||
	    header->type > BRAID_MESH_CAST || header->vpath >= BRAID_VPATHS ||
	    cargo->end - cargo->at <= cargo->skip ||
	    (header->type == BRAID_MESH_CAST ?
	     header->to.y > BRAID_MESH_SIDE || header->to.x > BITS_TO_BYTES(BRAID_MESH_SIDE) :
	     !braid_place_valid(header->to)))
		return false;
	braid_buf_read(cargo->buf, cargo->at + sizeof(*header), bill->bits,
		       cargo->skip - sizeof(*header));
	/* The other types are each read by themselves. */
	if (header->type != BRAID_MESH_PACKET && header->type != BRAID_MESH_CAST)
		return true;
	for (; at + cargo->skip < end; at += cargo->segment) {
		braid_buf_read(cargo->buf, at, &next, cargo->skip);
		if (memcmp(&next, bill, cargo->skip))
			break;
		cargo->end = min(at + cargo->segment, end);
	}
	return true;
}

static void arrive(struct braid_cable *cable, struct braid_waybill *bill,
		   const struct braid_cargo *cargo, const struct braid_delivery *delivery)
{
	struct braid_mesh_header *header = &bill->header;
	struct braid_mesh *mesh = cable->mesh;
	bool ours = is_for_us(mesh, bill);

	/* The token that a hello brings is what keeps all but administrators out. */
	if (header->type == BRAID_MESH_HELLO && delivery->greeter)
		braid_cable_hear_hello(cable, delivery->greeter, cargo);
	if (header->type == BRAID_MESH_HELLO || header->token != cable->token)
		return;
	braid_cable_hear(cable, header->type, cargo);
	if (header->type < BRAID_MESH_PACKET)
		return;
	header->lane |= delivery->marked ? BRAID_MESH_MARKED : 0;
	header->hop_limit -= !!header->hop_limit;
	if (!ours || header->type == BRAID_MESH_CAST)
		braid_mesh_forward(mesh, bill, cargo);
	if (ours)
		deliver(mesh, header, *cargo);
}

/**
 * braid_mesh_receive() - take packets of the class BRAID_CLASS_MESH
 * @port: where they came in
 * @arrival: the packets. Its position moves on by at least one.
 * @buf: holds them
 * @delivery: what else is known
 *
 * Context: bottom half, under RCU.
 */
void braid_mesh_receive(struct braid_port *port, struct braid_arrival *arrival,
			struct braid_buf *buf, const struct braid_delivery *delivery)
{
	struct braid_cargo cargo = { buf, arrival->at, arrival->end, arrival->segment };
	struct braid_waybill bill;
	bool valid = read_bill(&bill, &cargo);
	struct braid_rail *rail;

	arrival->at = cargo.end;
	list_for_each_entry_rcu(rail, &port->rails, port_link) {
		if (valid && rail->cable) {
			arrive(rail->cable, &bill, &cargo, delivery);
			return;
		}
	}
}
