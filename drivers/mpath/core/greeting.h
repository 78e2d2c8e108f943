/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The handshake's packets, which have the class BRAID_CLASS_HELLO.
 */
#ifndef BRAID_CORE_GREETING_H
#define BRAID_CORE_GREETING_H

#include "wire.h"

#define BRAID_RAIL_ADDRESS_SIZE	32

enum braid_greeting_type {
	/* These two prove nothing, and are answered in kind and in size. */
	BRAID_GREETING_SEEK = 1,	/* does anyone have @wanted? */
	BRAID_GREETING_OFFER,		/* I do; here is your token */
	/* The rest carry the token that their receiver offered. */
	BRAID_GREETING_CONFIRM,		/* and here is yours */
	BRAID_GREETING_ASK,		/* my rails and addresses; send yours */
	BRAID_GREETING_DESCRIBE,	/* my rails and addresses */
	BRAID_GREETING_LOOKUP,		/* do you know who has @wanted? */
	BRAID_GREETING_INTRODUCE,	/* greet the device with these rails */
	BRAID_GREETING_TYPES
};

/*
 * The answer to a SEEK for one of our addresses that we cannot take, with one of these
 * for its @version. Both keep their layout in every version of the protocol.
 */
#define BRAID_GREETING_REFUSE	0xff

enum braid_refusal {
	BRAID_REFUSAL_VERSION,
	BRAID_REFUSAL_KEY,
	BRAID_REFUSAL_STRANGER,
	BRAID_REFUSALS
};

/* See ../seal.c. Without a cluster key it is zero. */
struct braid_wire_seal {
	__be64 nonce[2];
	__be64 tag;
	u8 reserved[8];
};

#define BRAID_RAIL_IS_DOWN	0x01
#define BRAID_RAIL_IS_STANDBY	0x02

struct braid_wire_rail {
	u8 id;
	u8 flags;
	__be16 reserved;
	u8 address[BRAID_RAIL_ADDRESS_SIZE];
};

/**
 * struct braid_wire_greeting - followed by its rails, then its 16-byte addresses
 * @nr_shards: the most connections that the sender keeps to one peer; 0 stands for 1
 * @version: of the sender's description
 * @incarnation: random for each life of the sender
 * @token: what the receiver's packets to the sender must carry
 * @wanted: an address, or zero for any
 */
struct braid_wire_greeting {
	struct braid_header header;
	u8 type;
	u8 nr_rails;
	u8 nr_addresses;
	u8 nr_shards;
	__be32 version;
	__be64 incarnation;
	__be64 token;
	u8 wanted[16];
	struct braid_wire_seal seal;
	struct braid_wire_rail rails[];
};

/* Later versions may add to the end. */
static inline bool braid_greeting_valid(const struct braid_wire_greeting *greeting,
					u32 size)
{
	return size >= sizeof(*greeting) &&
	       greeting->header.version == BRAID_WIRE_VERSION &&
	       greeting->type && greeting->type < BRAID_GREETING_TYPES &&
	       greeting->nr_rails <= BRAID_MAX_RAILS &&
	       greeting->nr_addresses <= BRAID_MAX_ADDRESSES &&
	       size >= sizeof(*greeting) +
		       greeting->nr_rails * sizeof(greeting->rails[0]) +
		       greeting->nr_addresses * sizeof(greeting->wanted);
}

#endif
