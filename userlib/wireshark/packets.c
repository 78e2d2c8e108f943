// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Wireshark's plug-in. It shares no code with the module, so that its test checks
 * docs/protocol.md too. A read beyond a packet's end throws, and marks it as malformed.
 */
#include <epan/proto.h>
#include <ws_version.h>
#include <wsutil/plugins.h>

#include "fields.h"
#include "uapi/braid-netlink.h"

#define UDP_KIND	1

enum { CLASS_HELLO, CLASS_GROUP = 3, CLASS_MESH };
enum {
	FRAME_PAD, FRAME_ACK, FRAME_DATA, FRAME_DATAGRAM, FRAME_PROBE, FRAME_OPEN, FRAME_ACCEPT,
	FRAME_POKE, FRAME_STATUS, FRAME_RECEIPT, FRAME_TYPES
};

enum { DATA_ABORT = 4, DATA_REFERENCE = 8 };
enum {
	OP_SEND, OP_WRITE, OP_READ, OP_FETCH_ADD, OP_COMPARE_SWAP, OP_FLUSH, OP_READ_RESPONSE,
	OP_ATOMIC_RESPONSE, OPCODES
};

enum { UD = 0x10, CAST = 0x12, SHARED };
enum { MESH_PACKET = 4, MESH_GREETING, MESH_CAST };

static dissector_handle_t ip, packets, notes;
static int protocol, subtree;

static int left(const struct reader *reader)
{
	return tvb_reported_length_remaining(reader->tvb, reader->at);
}

static void read_rail_address(struct reader *reader)
{
	if (read_number(reader, RAIL_KIND) == UDP_KIND)
		READ(reader, SKIP3, RAIL_IP, RAIL_IPV6, RAIL_MAC, SKIP2);
	else
		READ(reader, RAIL_ADDRESS);
}

static void read_greeting(struct reader *reader)
{
	uint32_t rails, addresses;

	read_type(reader, GREETING);
	rails = read_number(reader, RAILS);
	addresses = read_number(reader, ADDRESSES);
	READ(reader, SHARDS, DESCRIPTION, INCARNATION, OFFERED_TOKEN, WANTED, SEAL);
	while (rails--) {
		READ(reader, RAIL, RAIL_FLAGS, SKIP2);
		read_rail_address(reader);
	}
	while (addresses--)
		READ(reader, ADDRESS);
}

static void read_data(struct reader *reader)
{
	static const uint8_t operands[OPCODES][6] = {
		[OP_SEND] = { IMMEDIATE },
		[OP_WRITE] = { IMMEDIATE, RKEY, REMOTE_ADDRESS },
		[OP_READ] = { IMMEDIATE, RKEY, REMOTE_ADDRESS },
		[OP_FETCH_ADD] = { IMMEDIATE, RKEY, REMOTE_ADDRESS, OPERAND },
		[OP_COMPARE_SWAP] = { IMMEDIATE, RKEY, REMOTE_ADDRESS, OPERAND, SWAP },
		[OP_FLUSH] = { IMMEDIATE, RKEY, REMOTE_ADDRESS },
		[OP_ATOMIC_RESPONSE] = { SKIP4, SKIP4, REMOTE_ADDRESS },
	};
	uint32_t flags = read_number(reader, FLAGS), length = read_number(reader, LENGTH);

	READ(reader, QP, SEQUENCE);
	if (!read_number(reader, OFFSET) && !(flags & DATA_ABORT)) {
		uint32_t opcode = read_type(reader, OPCODE);

		READ(reader, MESSAGE_FLAGS, SKIP2, MESSAGE_LENGTH);
		if (opcode < OPCODES)
			read_fields(reader, operands[opcode]);
	}
	if (flags & DATA_REFERENCE)
		READ(reader, REFERENCE_LENGTH, SOURCE_RAIL, DESTINATION_RAIL, SKIP2, HANDLE);
	else
		read_bytes(reader, PAYLOAD, length);
}

static void read_mail(struct reader *reader)
{
	while (left(reader)) {
		uint32_t type = read_type(reader, MAIL);

		if (type == SHARED) {
			READ(reader, SKIP1, SOURCE, INCARNATION, TOKEN);
		} else if (type == CAST) {
			bool padding = read_number(reader, FLAGS) & 2;

			READ(reader, SKIP2, GROUP_KEY, SEQUENCE, POSITION);
			if (padding)
				return;
		} else {
			if (type == UD)
				READ(reader, FLAGS, TRAFFIC_CLASS, HOP_LIMIT, FLOW_LABEL, QP,
				     SENDER_QP, QKEY, IMMEDIATE, SOURCE_GID, DESTINATION_GID);
			return;
		}
	}
}

/* The parts of a datagram are not put together, and the first may end within its headers. */
static void read_part(struct reader *reader, int length, bool first, bool whole)
{
	struct reader part = { tvb_new_subset_length(reader->tvb, reader->at, length),
			       reader->packet, reader->tree };

	reader->at += length;
	if (whole && length && tvb_get_uint8(part.tvb, 0) >= 0x40) {
		col_append_str(part.packet->cinfo, COL_INFO, " ");
		col_set_fence(part.packet->cinfo, COL_INFO);
		call_dissector(ip, part.tvb, part.packet, part.tree);
		return;
	}
	if (first && (whole || length >= 128) && tvb_get_uint8(part.tvb, 0) < 0x40)
		read_mail(&part);
	read_bytes(&part, PAYLOAD, left(&part));
}

static void read_datagram(struct reader *reader)
{
	uint32_t length, offset;

	READ(reader, SKIP1);
	length = read_number(reader, LENGTH);
	READ(reader, DATAGRAM_ID);
	offset = read_number(reader, PART_OFFSET);
	read_part(reader, length, !offset, read_number(reader, PART_TOTAL) == length);
}

static void read_frame(struct reader *reader)
{
	static const uint8_t layouts[FRAME_TYPES][7] = {
		[FRAME_ACK] = { FLAGS, PACE, ACKED, SEEN, MARKED },
		[FRAME_PROBE] = { URGENT, SKIP2, SKIP4, DESCRIPTION, PAUSE },
		[FRAME_OPEN] = { UNRELIABLE, SKIP2, QP, SKIP4, SENDER_QP, INSTANCE },
		[FRAME_ACCEPT] = { SKIP3, QP, SEQUENCE, READ_DEPTH, INSTANCE },
		[FRAME_POKE] = { SKIP1, SERIAL, QP, SEQUENCE },
		[FRAME_STATUS] = { STATUS, SERIAL, QP, SEQUENCE, RNR_DELAY },
		[FRAME_RECEIPT] = { FLAGS, SKIP2, QP, SEQUENCE, OFFSET },
	};
	uint32_t type = read_type(reader, FRAME);

	if (type == FRAME_DATA)
		read_data(reader);
	else if (type == FRAME_DATAGRAM)
		read_datagram(reader);
	else if (type != FRAME_PAD && type < FRAME_TYPES)
		read_fields(reader, layouts[type]);
	else
		reader->at += left(reader);
}

/* Returns whether another packet is inside. */
static bool read_mesh(struct reader *reader)
{
	uint32_t type, x, y;

	READ(reader, HOP_LIMIT, LANE);
	type = read_type(reader, MESH);
	READ(reader, VPATH);
	x = read_number(reader, MESH_X);
	y = read_number(reader, MESH_Y);
	READ(reader, TOKEN);
	if (type == MESH_GREETING)
		read_rail_address(reader);
	else if (type == MESH_CAST)
		read_bytes(reader, PAYLOAD, x * y);
	else if (type != MESH_PACKET)
		read_bytes(reader, PAYLOAD, left(reader));
	return left(reader);
}

static void read_packet(struct reader *reader)
{
	uint32_t class, offset;
	proto_tree *tree;

	do {
		READ(reader, VERSION, NUMBERED);
		reader->at--;
		class = read_number(reader, CLASS);
	} while (class == CLASS_MESH && read_mesh(reader));
	if (class == CLASS_MESH)
		return;
	if (class == CLASS_GROUP) {
		READ(reader, SOURCE_RAIL, LANE, SOURCE, CAST_NUMBER);
		offset = read_number(reader, PART_OFFSET);
		READ(reader, PART_TOTAL, TOKEN, INCARNATION);
		read_part(reader, left(reader), !offset, false);
		return;
	}
	READ(reader, HOP_LIMIT, LANE, DESTINATION, SOURCE, TOKEN, NUMBER, SOURCE_RAIL,
	     DESTINATION_RAIL, VPATH, ECHO_VPATH);
	if (class == CLASS_HELLO) {
		read_greeting(reader);
		return;
	}
	for (tree = reader->tree; left(reader); reader->tree = tree)
		read_frame(reader);
}

/*
 * A capture on either host sees a burst before it is cut up, or after GRO has joined it.
 * Its packets are equally long but for the last, and their headers agree in these bytes.
 */
static int segment_size(tvbuff_t *tvb)
{
	int size = tvb_reported_length(tvb), next, same = 20;
	uint8_t class = tvb_get_uint8(tvb, 1);

	/* These come alone, and zeros in them could pass for a header. */
	if (class == CLASS_MESH && tvb_get_uint8(tvb, 4) < MESH_PACKET)
		return size;
	if (class == CLASS_GROUP || class == CLASS_MESH)
		same = class == CLASS_GROUP ? 8 : 12;
	next = tvb_find_tvb(tvb, tvb_new_subset_length(tvb, 4, same), 4 + same);
	return next < 0 ? size : next - 4;
}

static struct reader begin(tvbuff_t *tvb, packet_info *packet, proto_tree *tree)
{
	proto_item *item = proto_tree_add_item(tree, protocol, tvb, 0, -1, ENC_NA);

	col_set_str(packet->cinfo, COL_PROTOCOL, "Braid");
	return (struct reader) { tvb, packet, proto_item_add_subtree(item, subtree) };
}

static int dissect(tvbuff_t *tvb, packet_info *packet, proto_tree *tree, void *data)
{
	int total = tvb_reported_length(tvb), size = segment_size(tvb);

	col_clear(packet->cinfo, COL_INFO);
	for (int at = 0; at < total; at += size) {
		struct reader reader = begin(tvb_new_subset_length(tvb, at, MIN(size, total - at)),
					     packet, tree);

		read_packet(&reader);
	}
	return total;
}

static int dissect_note(tvbuff_t *tvb, packet_info *packet, proto_tree *tree, void *data)
{
	struct reader reader = begin(tvb, packet, tree);
	uint32_t type;

	col_clear(packet->cinfo, COL_INFO);
	READ(&reader, SKIP1);
	type = read_type(&reader, NOTE);
	READ(&reader, SKIP2);
	read_rail_address(&reader);
	if (!type)
		read_packet(&reader);
	return tvb_reported_length(tvb);
}

static void register_protocol(void)
{
	int *subtrees[] = { &subtree };

	protocol = proto_register_protocol("Braid multi-path RDMA", "Braid", "braid");
	packets = register_dissector("braid", dissect, protocol);
	notes = register_dissector_with_description("braid.note", "Braid's notes on RoCE rails",
						    dissect_note, protocol);
	register_fields(protocol);
	proto_register_subtree_array(subtrees, 1);
}

static void register_ports(void)
{
	ip = find_dissector_add_dependency("ip", protocol);
	dissector_add_uint("udp.port", BRAID_UDP_PORT, packets);
	dissector_add_uint("udp.port", BRAID_ROCE_PORT, notes);
}

WS_DLL_PUBLIC_DEF const char plugin_version[] = "1";
WS_DLL_PUBLIC_DEF const int plugin_want_major = WIRESHARK_VERSION_MAJOR;
WS_DLL_PUBLIC_DEF const int plugin_want_minor = WIRESHARK_VERSION_MINOR;

void plugin_register(void)
{
	static const proto_plugin plugin = { register_protocol, register_ports };

	proto_register_plugin(&plugin);
}

uint32_t plugin_describe(void)
{
	return WS_PLUGIN_DESC_DISSECTOR;
}
