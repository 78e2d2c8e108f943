/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The wire format. docs/protocol.md gives the rules that go with it.
 */
#ifndef BRAID_CORE_WIRE_H
#define BRAID_CORE_WIRE_H

#include "base.h"

#define BRAID_WIRE_VERSION	1
#define BRAID_ID_SIZE		6
#define BRAID_HOP_LIMIT		64
#define BRAID_VPATHS		64
#define BRAID_LANES		8
#define BRAID_MAX_RAILS		16
#define BRAID_MAX_ADDRESSES	16
#define BRAID_MAX_DATAGRAM	9216
#define BRAID_MAX_LENGTH	0x80000000U

/* A path that cannot carry this much is of no use. */
#define BRAID_MIN_PACKET	512

/* These bytes of a message land after all before them, never by reference. */
#define BRAID_TAIL		128

enum braid_class {
	BRAID_CLASS_HELLO,
	BRAID_CLASS_RELIABLE,
	BRAID_CLASS_UNRELIABLE,
	BRAID_CLASS_GROUP,
	BRAID_CLASS_MESH,
};

#define BRAID_CLASS_MASK	0x0f
/* Set beside the class: the packet has a number and wants an ACK. */
#define BRAID_NUMBERED		0x80

/**
 * struct braid_header - starts every packet
 * @token: the random value that @dst gave @src
 * @number: counts the packets of one path in one direction
 * @vpath: the virtual path that this packet takes
 * @echo: @vpath of the last packet that brought @src news on this path
 */
struct braid_header {
	u8 version;
	u8 class;
	u8 hop_limit;
	u8 lane;
	u8 dst[BRAID_ID_SIZE];
	u8 src[BRAID_ID_SIZE];
	__be64 token;
	__be32 number;
	u8 src_rail;
	u8 dst_rail;
	u8 vpath;
	u8 echo;
};

enum braid_frame_type {
	BRAID_FRAME_PAD,	/* to the end of the packet */
	BRAID_FRAME_ACK,
	BRAID_FRAME_DATA,
	BRAID_FRAME_DATAGRAM,
	BRAID_FRAME_PROBE,
	BRAID_FRAME_OPEN,
	BRAID_FRAME_ACCEPT,
	BRAID_FRAME_POKE,
	BRAID_FRAME_STATUS,
	BRAID_FRAME_RECEIPT,
	BRAID_FRAME_TYPES
};

/* @number arrived just now, so the ACK is good for measuring the RTT. */
#define BRAID_ACK_FRESH		0x01

/* Bit n stands for packet (@number & ~63) + n. For @pace, see pace.c. */
struct braid_wire_ack {
	u8 type;
	u8 flags;
	__be16 pace;
	__be32 number;
	__be64 seen;
	__be64 marked;
};

enum braid_data_flags {
	BRAID_DATA_RESPONSE	= 1 << 0,
	BRAID_DATA_LAST		= 1 << 1,
	/* The rest of this response can no longer be read. Implies LAST. */
	BRAID_DATA_ABORT	= 1 << 2,
	/* The payload is a struct braid_wire_reference. */
	BRAID_DATA_REFERENCE	= 1 << 3,
};

/* At offset 0, a struct braid_wire_message comes before the payload. */
struct braid_wire_data {
	u8 type;
	u8 flags;
	__be16 length;
	__be32 qpn;
	__be32 sequence;
	__be32 offset;
};

enum braid_opcode {
	BRAID_OP_SEND,
	BRAID_OP_WRITE,
	BRAID_OP_READ,
	BRAID_OP_FETCH_ADD,
	BRAID_OP_COMPARE_SWAP,
	/* Its immediate data is the placement type; a length of 0, the whole MR. */
	BRAID_OP_FLUSH,
	BRAID_OP_READ_RESPONSE,
	BRAID_OP_ATOMIC_RESPONSE,
	BRAID_OPCODES
};

enum braid_message_flags {
	BRAID_MESSAGE_IMMEDIATE	= 1 << 0,
	BRAID_MESSAGE_SOLICITED	= 1 << 1,
	/* For a SEND: the immediate field is a key to invalidate. */
	BRAID_MESSAGE_INVALIDATE = 1 << 2,
};

/* Cut off after the last field that its opcode uses. */
struct braid_wire_message {
	u8 opcode;
	u8 flags;
	__be16 reserved;
	__be32 length;
	__be32 immediate;
	__be32 rkey;
	__be64 address;		/* or an atomic's result */
	__be64 compare_add;
	__be64 swap;
};

/* Only the rail that made it can read it. */
struct braid_handle {
	u8 bytes[16];
};

/* The rails name the path to fetch over, whichever the frame came by. */
struct braid_wire_reference {
	__be32 length;
	u8 src_rail;
	u8 dst_rail;
	__be16 reserved;
	struct braid_handle handle;
};

struct braid_wire_datagram {
	u8 type;
	u8 reserved;
	__be16 length;
	__be32 id;
	__be16 offset;
	__be16 total;
};

/*
 * The other frames share one layout, cut off after the last field in use:
 *
 *          code     count   qpn     sequence       value       instance
 * PROBE    scout    -       -       description    pause, ms
 * OPEN     UC       -       target  -              source QP   requester's
 * ACCEPT   -        -       target  first          READ depth  echoed
 * POKE     -        serial  target  oldest open
 * STATUS   status   echoed  target  next to run    RNR, us
 * RECEIPT  flags    -       target  message        offset
 */
struct braid_wire_control {
	u8 type;
	u8 code;
	__be16 count;
	__be32 qpn;
	__be32 sequence;
	__be32 value;
	__be64 instance;
};

enum braid_receipt_flags {
	BRAID_RECEIPT_RESPONSE	= 1 << 0,
	/* A fetch failed: send everything from here again, as bytes. */
	BRAID_RECEIPT_AGAIN	= 1 << 1,
};

enum braid_status {
	BRAID_OK,
	BRAID_NOT_READY,
	BRAID_INVALID_REQUEST,
	BRAID_ACCESS_ERROR,
	BRAID_OPERATION_ERROR,
	/* The responder has left the connection. */
	BRAID_GONE,
	/* The rest never travel. */
	BRAID_BUSY,
	BRAID_LOCAL_LENGTH,
	BRAID_LOCAL_PROTECTION,
	BRAID_LOCAL_OPERATION,
	BRAID_BAD_KEY_CHANGE,
	BRAID_BAD_RESPONSE,
	BRAID_TIMED_OUT,
	BRAID_NEVER_READY,
	BRAID_FLUSHED,
};

/* What follows is the same in host order, as the parser returns it. */

struct braid_message {
	u8 opcode;
	u8 flags;
	u32 length;
	__be32 immediate;
	u32 rkey;
	u64 address;
	u64 compare_add;
	u64 swap;
};

struct braid_ack {
	u8 flags;
	u16 pace;
	u32 number;
	u64 seen;
	u64 marked;
};

/**
 * struct braid_data - a piece of a message
 * @length: bytes of the message that it covers, by value or by reference
 * @at: where its payload starts in the buffer
 */
struct braid_data {
	u8 flags;
	u8 src_rail;
	u8 dst_rail;
	u32 qpn;
	u32 sequence;
	u32 offset;
	u32 length;
	u32 at;
	struct braid_message message;
	struct braid_handle handle;
};

struct braid_fragment {
	u32 id;
	u32 offset;
	u32 length;
	u32 total;
	u32 at;
};

struct braid_control {
	u8 type;
	u8 code;
	u16 count;
	u32 qpn;
	u32 sequence;
	u32 value;
	u64 instance;
};

struct braid_frame {
	enum braid_frame_type type;
	union {
		struct braid_ack ack;
		struct braid_data data;
		struct braid_fragment fragment;
		struct braid_control control;
	};
};

/* The longest frame, not counting payload that travels by value. */
union braid_wire_frame {
	u8 type;
	struct braid_wire_ack ack;
	struct braid_wire_datagram datagram;
	struct braid_wire_control control;
	struct {
		struct braid_wire_data data;
		struct braid_wire_message message;
	};
	u8 bytes[sizeof(struct braid_wire_data) +
		 sizeof(struct braid_wire_message) +
		 sizeof(struct braid_wire_reference)];
};

static inline bool braid_message_is_atomic(const struct braid_message *message)
{
	return message->opcode == BRAID_OP_FETCH_ADD ||
	       message->opcode == BRAID_OP_COMPARE_SWAP;
}

static inline bool braid_message_is_answered(const struct braid_message *message)
{
	return message->opcode == BRAID_OP_READ ||
	       braid_message_is_atomic(message);
}

/* The bytes that travel with a message. */
static inline u32 braid_message_payload(const struct braid_message *message)
{
	return message->opcode == BRAID_OP_SEND ||
	       message->opcode == BRAID_OP_WRITE ||
	       message->opcode == BRAID_OP_READ_RESPONSE ? message->length : 0;
}

struct braid_buf;

u32 braid_wire_parse(struct braid_buf *buf, u32 at, u32 end,
		     struct braid_frame *frame);
u32 braid_wire_data_size(const struct braid_message *message, u32 offset);
u32 braid_wire_format_data(union braid_wire_frame *wire,
			   const struct braid_data *data,
			   const struct braid_message *message);
u32 braid_wire_format_control(union braid_wire_frame *wire,
			      const struct braid_control *control);

#endif
