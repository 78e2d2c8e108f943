// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Frames to and from bytes. Whatever can be checked without state is checked
 * here, on a private copy, before anything else sees the frame.
 */
#include "host.h"
#include "wire.h"

#define UP_TO(type, field)	offsetofend(struct braid_wire_##type, field)

static const u8 frame_sizes[BRAID_FRAME_TYPES] = {
	[BRAID_FRAME_PAD]	= 1,
	[BRAID_FRAME_ACK]	= sizeof(struct braid_wire_ack),
	[BRAID_FRAME_DATA]	= sizeof(struct braid_wire_data),
	[BRAID_FRAME_DATAGRAM]	= sizeof(struct braid_wire_datagram),
	[BRAID_FRAME_PROBE]	= UP_TO(control, value),
	[BRAID_FRAME_OPEN]	= UP_TO(control, instance),
	[BRAID_FRAME_ACCEPT]	= UP_TO(control, instance),
	[BRAID_FRAME_POKE]	= UP_TO(control, sequence),
	[BRAID_FRAME_STATUS]	= UP_TO(control, value),
	[BRAID_FRAME_RECEIPT]	= UP_TO(control, value),
};

static const u8 message_sizes[BRAID_OPCODES] = {
	[BRAID_OP_SEND]			= UP_TO(message, immediate),
	[BRAID_OP_WRITE]		= UP_TO(message, address),
	[BRAID_OP_READ]			= UP_TO(message, address),
	[BRAID_OP_FETCH_ADD]		= UP_TO(message, compare_add),
	[BRAID_OP_COMPARE_SWAP]		= UP_TO(message, swap),
	[BRAID_OP_FLUSH]		= UP_TO(message, address),
	[BRAID_OP_READ_RESPONSE]	= UP_TO(message, length),
	[BRAID_OP_ATOMIC_RESPONSE]	= UP_TO(message, address),
};

static bool message_flags_valid(u8 opcode, u8 flags)
{
	switch (flags & ~BRAID_MESSAGE_SOLICITED) {
	case 0:
	case BRAID_MESSAGE_IMMEDIATE:
		return !flags || opcode <= BRAID_OP_WRITE;
	case BRAID_MESSAGE_INVALIDATE:
		return opcode == BRAID_OP_SEND;
	default:
		return false;
	}
}

/* Returns the size on the wire, or 0. Fields that were cut off read as zero. */
static u32 parse_message(const struct braid_wire_message *wire, bool response,
			 struct braid_message *message)
{
	bool answers = wire->opcode >= BRAID_OP_READ_RESPONSE;
	u32 size;

	if (wire->opcode >= BRAID_OPCODES || answers != response ||
	    !message_flags_valid(wire->opcode, wire->flags) ||
	    be32_to_cpu(wire->length) > BRAID_MAX_LENGTH)
		return 0;

	size = message_sizes[wire->opcode];
	*message = (struct braid_message) {
		.opcode = wire->opcode,
		.flags = wire->flags,
		.length = be32_to_cpu(wire->length),
	};
	if (size >= UP_TO(message, immediate))
		message->immediate = wire->immediate;
	if (size >= UP_TO(message, address)) {
		message->rkey = be32_to_cpu(wire->rkey);
		message->address = be64_to_cpu(wire->address);
	}
	if (size >= UP_TO(message, compare_add))
		message->compare_add = be64_to_cpu(wire->compare_add);
	if (size >= UP_TO(message, swap))
		message->swap = be64_to_cpu(wire->swap);
	return size;
}

static bool data_flags_valid(u8 flags)
{
	switch (flags & ~BRAID_DATA_RESPONSE) {
	case 0:
	case BRAID_DATA_LAST:
	case BRAID_DATA_REFERENCE:
		return true;
	case BRAID_DATA_LAST | BRAID_DATA_ABORT:
		return flags & BRAID_DATA_RESPONSE;
	default:
		return false;
	}
}

static u32 parse_data(const union braid_wire_frame *wire, u32 at,
		      struct braid_data *data)
{
	u32 length = be16_to_cpu(wire->data.length);
	struct braid_wire_reference reference;
	u32 size = sizeof(wire->data), extra;

	data->flags = wire->data.flags;
	data->qpn = be32_to_cpu(wire->data.qpn);
	data->sequence = be32_to_cpu(wire->data.sequence);
	data->offset = be32_to_cpu(wire->data.offset);
	data->length = length;
	if (!data_flags_valid(data->flags))
		return 0;

	if (!data->offset && !(data->flags & BRAID_DATA_ABORT)) {
		extra = parse_message(&wire->message,
				      data->flags & BRAID_DATA_RESPONSE,
				      &data->message);
		if (!extra)
			return 0;
		size += extra;
	}
	if (data->flags & BRAID_DATA_REFERENCE) {
		if (length != sizeof(reference))
			return 0;
		memcpy(&reference, wire->bytes + size, sizeof(reference));
		data->length = be32_to_cpu(reference.length);
		data->src_rail = reference.src_rail;
		data->dst_rail = reference.dst_rail;
		data->handle = reference.handle;
	}
	if ((u64)data->offset + data->length > BRAID_MAX_LENGTH ||
	    (!data->length && !(data->flags & BRAID_DATA_LAST)))
		return 0;
	data->at = at + size;
	return size + length;
}

static u32 parse_fragment(const struct braid_wire_datagram *wire, u32 at,
			  struct braid_fragment *fragment)
{
	fragment->id = be32_to_cpu(wire->id);
	fragment->offset = be16_to_cpu(wire->offset);
	fragment->length = be16_to_cpu(wire->length);
	fragment->total = be16_to_cpu(wire->total);
	fragment->at = at + sizeof(*wire);
	if (!fragment->length || fragment->total > BRAID_MAX_DATAGRAM ||
	    fragment->offset + fragment->length > fragment->total)
		return 0;
	return sizeof(*wire) + fragment->length;
}

static u32 parse_control(const struct braid_wire_control *wire,
			 struct braid_control *control)
{
	*control = (struct braid_control) {
		.type = wire->type,
		.code = wire->code,
		.count = be16_to_cpu(wire->count),
		.qpn = be32_to_cpu(wire->qpn),
		.sequence = be32_to_cpu(wire->sequence),
		.value = be32_to_cpu(wire->value),
		.instance = be64_to_cpu(wire->instance),
	};
	if (wire->type == BRAID_FRAME_STATUS && wire->code > BRAID_GONE)
		return 0;
	return frame_sizes[wire->type];
}

/**
 * braid_wire_parse() - read one frame
 * @buf: holds the packet
 * @at: where the frame starts; before @end
 * @end: where the packet ends
 * @frame: the result
 *
 * Return: the frame's size, payload included, or 0 if it is malformed.
 */
u32 braid_wire_parse(struct braid_buf *buf, u32 at, u32 end,
		     struct braid_frame *frame)
{
	union braid_wire_frame wire;
	u32 size = end - at;

	/* A short frame then parses, and fails the check of its size. */
	if (size < sizeof(wire))
		memset(&wire, 0, sizeof(wire));
	braid_host_buf_read(buf, at, &wire, min_t(u32, size, sizeof(wire)));
	if (wire.type >= BRAID_FRAME_TYPES)
		return 0;

	frame->type = wire.type;
	switch (frame->type) {
	case BRAID_FRAME_PAD:
		break;
	case BRAID_FRAME_ACK:
		frame->ack.flags = wire.ack.flags;
		frame->ack.pace = be16_to_cpu(wire.ack.pace);
		frame->ack.number = be32_to_cpu(wire.ack.number);
		frame->ack.seen = be64_to_cpu(wire.ack.seen);
		frame->ack.marked = be64_to_cpu(wire.ack.marked);
		size = sizeof(wire.ack);
		break;
	case BRAID_FRAME_DATA:
		size = parse_data(&wire, at, &frame->data);
		break;
	case BRAID_FRAME_DATAGRAM:
		size = parse_fragment(&wire.datagram, at, &frame->fragment);
		break;
	default:
		size = parse_control(&wire.control, &frame->control);
	}
	return size <= end - at ? size : 0;
}

/* The bytes that come before the payload in a frame at @offset of @message. */
u32 braid_wire_data_size(const struct braid_message *message, u32 offset)
{
	return sizeof(struct braid_wire_data) +
	       (offset ? 0 : message_sizes[message->opcode]);
}

/* Returns the size of all but the payload that travels by value. */
u32 braid_wire_format_data(union braid_wire_frame *wire,
			   const struct braid_data *data,
			   const struct braid_message *message)
{
	struct braid_wire_reference reference;
	u32 size;

	wire->data = (struct braid_wire_data) {
		.type = BRAID_FRAME_DATA,
		.flags = data->flags,
		.length = cpu_to_be16(data->length),
		.qpn = cpu_to_be32(data->qpn),
		.sequence = cpu_to_be32(data->sequence),
		.offset = cpu_to_be32(data->offset),
	};
	if (data->flags & BRAID_DATA_ABORT)
		return sizeof(wire->data);

	size = braid_wire_data_size(message, data->offset);
	if (!data->offset)
		wire->message = (struct braid_wire_message) {
			.opcode = message->opcode,
			.flags = message->flags,
			.length = cpu_to_be32(message->length),
			.immediate = message->immediate,
			.rkey = cpu_to_be32(message->rkey),
			.address = cpu_to_be64(message->address),
			.compare_add = cpu_to_be64(message->compare_add),
			.swap = cpu_to_be64(message->swap),
		};
	if (data->flags & BRAID_DATA_REFERENCE) {
		reference = (struct braid_wire_reference) {
			.length = cpu_to_be32(data->length),
			.src_rail = data->src_rail,
			.dst_rail = data->dst_rail,
			.handle = data->handle,
		};
		memcpy(wire->bytes + size, &reference, sizeof(reference));
		wire->data.length = cpu_to_be16(sizeof(reference));
		size += sizeof(reference);
	}
	return size;
}

u32 braid_wire_format_control(union braid_wire_frame *wire,
			      const struct braid_control *control)
{
	wire->control = (struct braid_wire_control) {
		.type = control->type,
		.code = control->code,
		.count = cpu_to_be16(control->count),
		.qpn = cpu_to_be32(control->qpn),
		.sequence = cpu_to_be32(control->sequence),
		.value = cpu_to_be32(control->value),
		.instance = cpu_to_be64(control->instance),
	};
	return frame_sizes[control->type];
}
