/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The fields of docs/protocol.md, and reading them in turn. */
#ifndef BRAID_WIRESHARK_FIELDS_H
#define BRAID_WIRESHARK_FIELDS_H

#include <epan/packet.h>

enum field {
	END,
	/* Reserved bytes, by their count */
	SKIP1, SKIP2, SKIP3, SKIP4,
	VERSION, CLASS, HOP_LIMIT, LANE, DESTINATION, SOURCE, TOKEN, NUMBER, SOURCE_RAIL,
	DESTINATION_RAIL, VPATH, ECHO_VPATH, NUMBERED,
	GREETING, RAILS, ADDRESSES, SHARDS, DESCRIPTION, INCARNATION, OFFERED_TOKEN, WANTED, SEAL,
	RAIL, RAIL_FLAGS, RAIL_KIND, RAIL_IP, RAIL_IPV6, RAIL_MAC, RAIL_ADDRESS, ADDRESS,
	FRAME, FLAGS, LENGTH, QP, SEQUENCE, OFFSET, PAYLOAD,
	PACE, ACKED, SEEN, MARKED, URGENT, PAUSE, UNRELIABLE, SENDER_QP, INSTANCE, READ_DEPTH,
	SERIAL, STATUS, RNR_DELAY,
	OPCODE, MESSAGE_FLAGS, MESSAGE_LENGTH, IMMEDIATE, RKEY, REMOTE_ADDRESS, OPERAND, SWAP,
	REFERENCE_LENGTH, HANDLE,
	DATAGRAM_ID, PART_OFFSET, PART_TOTAL, MAIL, CAST_NUMBER, GROUP_KEY, POSITION, TRAFFIC_CLASS,
	FLOW_LABEL, QKEY, SOURCE_GID, DESTINATION_GID,
	MESH, MESH_X, MESH_Y, NOTE,
	FIELDS
};

struct reader {
	tvbuff_t *tvb;
	packet_info *packet;
	proto_tree *tree;
	int at;
};

void read_fields(struct reader *reader, const uint8_t *list);

#define READ(reader, ...)	read_fields(reader, (const uint8_t[]){ __VA_ARGS__, END })

uint32_t read_number(struct reader *reader, enum field field);
uint32_t read_type(struct reader *reader, enum field field);
void read_bytes(struct reader *reader, enum field field, int length);
void register_fields(int protocol);

/* Wireshark looks these up by name. */
WS_DLL_PUBLIC void plugin_register(void);
WS_DLL_PUBLIC uint32_t plugin_describe(void);

#endif
