// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fields.h"

static const value_string classes[] = {
	{ 0, "Greeting" }, { 1, "Reliable" }, { 2, "Unreliable" }, { 3, "Group" }, { 4, "Mesh" }, {}
};

static const value_string greetings[] = {
	{ 1, "SEEK" }, { 2, "OFFER" }, { 3, "CONFIRM" }, { 4, "ASK" }, { 5, "DESCRIBE" },
	{ 6, "LOOKUP" }, { 7, "INTRODUCE" }, { 255, "REFUSE" }, {}
};

static const value_string kinds[] = { { 1, "udp" }, { 2, "hca" }, { 4, "shm" }, { 5, "mesh" }, {} };

static const value_string frames[] = {
	{ 0, "PAD" }, { 1, "ACK" }, { 2, "DATA" }, { 3, "DATAGRAM" }, { 4, "PROBE" }, { 5, "OPEN" },
	{ 6, "ACCEPT" }, { 7, "POKE" }, { 8, "STATUS" }, { 9, "RECEIPT" }, {}
};

static const value_string statuses[] = {
	{ 0, "Executed so far" }, { 1, "Not ready" }, { 2, "Invalid request" },
	{ 3, "Access error" }, { 4, "Operation error" }, { 5, "Gone" }, {}
};

static const value_string opcodes[] = {
	{ 0, "SEND" }, { 1, "WRITE" }, { 2, "READ" }, { 3, "FETCH_ADD" }, { 4, "COMPARE_SWAP" },
	{ 5, "FLUSH" }, { 6, "READ response" }, { 7, "Atomic response" }, {}
};

static const value_string mail[] = {
	{ 0x10, "UD" }, { 0x11, "ROSTER" }, { 0x12, "CAST" }, { 0x13, "SHARED" },
	{ 0x14, "REPORT" }, {}
};

static const value_string mesh[] = {
	{ 0, "HELLO" }, { 1, "QUESTION" }, { 2, "ANSWER" }, { 3, "RECORDS" }, { 4, "PACKET" },
	{ 5, "GREETING" }, { 6, "CAST" }, {}
};

static const value_string notes[] = { { 0, "GREETING" }, { 1, "CONNECT" }, { 2, "ACCEPT" }, {} };

static struct {
	const char *name, *filter;
	enum ftenum type;
	int base;
	const value_string *values;
	uint64_t mask;
	int size;
} const fields[FIELDS] = {
	[VERSION]	= { "Version", "braid.version", FT_UINT8, BASE_DEC },
	[CLASS]		= { "Class", "braid.class", FT_UINT8, BASE_DEC, classes, 0x0f },
	[NUMBERED]	= { "Wants an ACK", "braid.numbered", FT_BOOLEAN, 8, NULL, 0x80, 1 },
	[HOP_LIMIT]	= { "Hop limit", "braid.hop_limit", FT_UINT8, BASE_DEC },
	[LANE]		= { "Lane", "braid.lane", FT_UINT8, BASE_DEC, NULL, 0x07 },
	[DESTINATION]	= { "Destination", "braid.dst", FT_ETHER },
	[SOURCE]	= { "Source", "braid.src", FT_ETHER },
	[TOKEN]		= { "Token", "braid.token", FT_UINT64, BASE_HEX },
	[NUMBER]	= { "Number", "braid.number", FT_UINT32, BASE_DEC },
	[SOURCE_RAIL]	= { "Source rail", "braid.src_rail", FT_UINT8, BASE_DEC },
	[DESTINATION_RAIL] = { "Destination rail", "braid.dst_rail", FT_UINT8, BASE_DEC },
	[VPATH]		= { "Virtual path", "braid.vpath", FT_UINT8, BASE_DEC },
	[ECHO_VPATH]	= { "Echo", "braid.echo", FT_UINT8, BASE_DEC },

	[GREETING]	= { "Greeting", "braid.greeting", FT_UINT8, BASE_DEC, greetings },
	[RAILS]		= { "Rails", "braid.rails", FT_UINT8, BASE_DEC },
	[ADDRESSES]	= { "Addresses", "braid.addresses", FT_UINT8, BASE_DEC },
	[SHARDS]	= { "Shards", "braid.shards", FT_UINT8, BASE_DEC },
	[DESCRIPTION]	= { "Description's version", "braid.description", FT_UINT32, BASE_DEC },
	[INCARNATION]	= { "Incarnation", "braid.incarnation", FT_UINT64, BASE_HEX },
	[OFFERED_TOKEN]	= { "Token to use", "braid.offered_token", FT_UINT64, BASE_HEX },
	[WANTED]	= { "Wanted address", "braid.wanted", FT_IPv6 },
	[SEAL]		= { "Seal", "braid.seal", FT_BYTES, .size = 32 },
	[RAIL]		= { "Rail", "braid.rail", FT_UINT8, BASE_DEC },
	[RAIL_FLAGS]	= { "Flags", "braid.rail.flags", FT_UINT8, BASE_HEX },
	[RAIL_KIND]	= { "Kind", "braid.rail.kind", FT_UINT8, BASE_DEC, kinds },
	[RAIL_IP]	= { "IPv4 address", "braid.rail.ip", FT_IPv4 },
	[RAIL_IPV6]	= { "IPv6 address", "braid.rail.ipv6", FT_IPv6 },
	[RAIL_MAC]	= { "MAC address", "braid.rail.mac", FT_ETHER },
	[RAIL_ADDRESS]	= { "Address", "braid.rail.address", FT_BYTES, .size = 31 },
	[ADDRESS]	= { "Device's address", "braid.address", FT_IPv6 },

	[FRAME]		= { "Frame", "braid.frame", FT_UINT8, BASE_DEC, frames },
	[FLAGS]		= { "Flags", "braid.flags", FT_UINT8, BASE_HEX },
	[LENGTH]	= { "Length", "braid.length", FT_UINT16, BASE_DEC },
	[QP]		= { "QP", "braid.qp", FT_UINT32, BASE_DEC },
	[SEQUENCE]	= { "Sequence", "braid.sequence", FT_UINT32, BASE_DEC },
	[OFFSET]	= { "Offset", "braid.offset", FT_UINT32, BASE_DEC },
	[PAYLOAD]	= { "Payload", "braid.payload", FT_BYTES },
	[PACE]		= { "Pace", "braid.ack.pace", FT_UINT16, BASE_HEX },
	[ACKED]		= { "Number", "braid.ack.number", FT_UINT32, BASE_DEC },
	[SEEN]		= { "Seen", "braid.ack.seen", FT_UINT64, BASE_HEX },
	[MARKED]	= { "Marked by ECN", "braid.ack.marked", FT_UINT64, BASE_HEX },
	[URGENT]	= { "Urgent", "braid.urgent", FT_UINT8, BASE_DEC },
	[PAUSE]		= { "Pause, ms", "braid.pause", FT_UINT32, BASE_DEC },
	[UNRELIABLE]	= { "UC", "braid.uc", FT_UINT8, BASE_DEC },
	[SENDER_QP]	= { "Sender's QP", "braid.src_qp", FT_UINT32, BASE_DEC },
	[INSTANCE]	= { "Instance", "braid.instance", FT_UINT64, BASE_HEX },
	[READ_DEPTH]	= { "READ depth", "braid.read_depth", FT_UINT32, BASE_DEC },
	[SERIAL]	= { "Serial", "braid.serial", FT_UINT16, BASE_DEC },
	[STATUS]	= { "Status", "braid.status", FT_UINT8, BASE_DEC, statuses },
	[RNR_DELAY]	= { "RNR delay, us", "braid.rnr_delay", FT_UINT32, BASE_DEC },

	[OPCODE]	= { "Opcode", "braid.opcode", FT_UINT8, BASE_DEC, opcodes },
	[MESSAGE_FLAGS]	= { "Message's flags", "braid.message.flags", FT_UINT8, BASE_HEX },
	[MESSAGE_LENGTH] = { "Message's length", "braid.message.length", FT_UINT32, BASE_DEC },
	[IMMEDIATE]	= { "Immediate", "braid.immediate", FT_UINT32, BASE_HEX },
	[RKEY]		= { "Remote key", "braid.rkey", FT_UINT32, BASE_HEX },
	[REMOTE_ADDRESS] = { "Address or result", "braid.remote_address", FT_UINT64, BASE_HEX },
	[OPERAND]	= { "Compare or add", "braid.operand", FT_UINT64, BASE_HEX },
	[SWAP]		= { "Swap", "braid.swap", FT_UINT64, BASE_HEX },
	[REFERENCE_LENGTH] = { "Bytes to fetch", "braid.reference.length", FT_UINT32, BASE_DEC },
	[HANDLE]	= { "Handle", "braid.reference.handle", FT_BYTES, .size = 16 },

	[DATAGRAM_ID]	= { "Datagram", "braid.datagram", FT_UINT32, BASE_DEC },
	[PART_OFFSET]	= { "Offset", "braid.part.offset", FT_UINT16, BASE_DEC },
	[PART_TOTAL]	= { "Total", "braid.part.total", FT_UINT16, BASE_DEC },
	[MAIL]		= { "Type", "braid.mail", FT_UINT8, BASE_HEX, mail },
	[CAST_NUMBER]	= { "Cast", "braid.cast", FT_UINT16, BASE_DEC },
	[GROUP_KEY]	= { "Group's key", "braid.group", FT_UINT32, BASE_HEX },
	[POSITION]	= { "Position", "braid.position", FT_UINT32, BASE_DEC },
	[TRAFFIC_CLASS]	= { "Traffic class", "braid.traffic_class", FT_UINT8, BASE_HEX },
	[FLOW_LABEL]	= { "Flow label", "braid.flow_label", FT_UINT32, BASE_HEX },
	[QKEY]		= { "Q_Key", "braid.qkey", FT_UINT32, BASE_HEX },
	[SOURCE_GID]	= { "Source GID", "braid.sgid", FT_IPv6 },
	[DESTINATION_GID] = { "Destination GID", "braid.dgid", FT_IPv6 },

	[MESH]		= { "On a cable", "braid.mesh", FT_UINT8, BASE_DEC, mesh },
	[MESH_X]	= { "X", "braid.mesh.x", FT_UINT8, BASE_DEC },
	[MESH_Y]	= { "Y", "braid.mesh.y", FT_UINT8, BASE_DEC },
	[NOTE]		= { "Note", "braid.note", FT_UINT8, BASE_DEC, notes },
};

static int ids[FIELDS], subtree;

static int size_of(enum field field)
{
	static const int sizes[FT_NUM_TYPES] = {
		[FT_UINT8] = 1, [FT_UINT16] = 2, [FT_UINT32] = 4, [FT_UINT64] = 8,
		[FT_ETHER] = FT_ETHER_LEN, [FT_IPv4] = FT_IPv4_LEN, [FT_IPv6] = FT_IPv6_LEN,
	};

	return fields[field].size ?: sizes[fields[field].type];
}

void read_bytes(struct reader *reader, enum field field, int length)
{
	if (length)
		proto_tree_add_item(reader->tree, ids[field], reader->tvb, reader->at, length,
				    ENC_BIG_ENDIAN);
	reader->at += length;
}

void read_fields(struct reader *reader, const uint8_t *list)
{
	for (; *list; list++) {
		if (*list <= SKIP4)
			reader->at += *list;
		else
			read_bytes(reader, *list, size_of(*list));
	}
}

uint32_t read_number(struct reader *reader, enum field field)
{
	uint32_t value;

	proto_tree_add_item_ret_uint(reader->tree, ids[field], reader->tvb, reader->at,
				     size_of(field), ENC_BIG_ENDIAN, &value);
	reader->at += size_of(field);
	return value;
}

/* It is named in the summary, and what the reader takes next goes under it. */
uint32_t read_type(struct reader *reader, enum field field)
{
	uint32_t value;
	proto_item *item = proto_tree_add_item_ret_uint(reader->tree, ids[field], reader->tvb,
							reader->at++, 1, ENC_NA, &value);

	reader->tree = proto_item_add_subtree(item, subtree);
	col_append_sep_str(reader->packet->cinfo, COL_INFO, " ",
			   val_to_str_const(value, fields[field].values, "Unknown"));
	return value;
}

void register_fields(int protocol)
{
	static hf_register_info list[FIELDS];
	int *subtrees[] = { &subtree };

	for (int i = VERSION; i < FIELDS; i++)
		list[i] = (hf_register_info) { &ids[i], {
			fields[i].name, fields[i].filter, fields[i].type, fields[i].base,
			fields[i].values, fields[i].mask, NULL, HFILL } };
	proto_register_field_array(protocol, list + VERSION, FIELDS - VERSION);
	proto_register_subtree_array(subtrees, 1);
}
