// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The frame parser.
 */
#include "fixture.h"

#define PAYLOAD		100

static const struct braid_message a_write = {
	.opcode = BRAID_OP_WRITE,
	.flags = BRAID_MESSAGE_IMMEDIATE,
	.length = PAYLOAD,
	.rkey = 0x01020304,
	.address = 0x1112131415161718,
};

/* Parses @size bytes that start with @wire, in a buffer with none to spare. */
static u32 parse(const union braid_wire_frame *wire, u32 size,
		 struct braid_frame *frame)
{
	struct sim_packet *packet = sim_packet_alloc(size);
	u32 parsed;

	memset(packet->bytes, 0, size);
	memcpy(packet->bytes, wire, min_t(u32, size, sizeof(*wire)));
	parsed = braid_wire_parse(&packet->buf, 0, size, frame);
	sim_free(packet);
	return parsed;
}

static u32 format(union braid_wire_frame *wire, u8 flags, u32 offset)
{
	struct braid_data data = {
		.flags = flags,
		.qpn = 7,
		.sequence = 9,
		.offset = offset,
		.length = PAYLOAD,
	};

	memset(wire, 0, sizeof(*wire));
	return braid_wire_format_data(wire, &data, &a_write) +
	       (flags & BRAID_DATA_REFERENCE ? 0 : PAYLOAD);
}

/* Whether it parses when there is no lack of bytes. */
static bool accepted(const union braid_wire_frame *wire)
{
	struct braid_frame frame;

	return parse(wire, 1024, &frame);
}

static void data_survives_the_wire(struct kunit *test)
{
	union braid_wire_frame wire;
	u32 size = format(&wire, BRAID_DATA_LAST, 0);
	struct braid_frame frame;

	KUNIT_ASSERT_EQ(test, parse(&wire, size, &frame), size);
	KUNIT_EXPECT_EQ(test, frame.type, BRAID_FRAME_DATA);
	KUNIT_EXPECT_EQ(test, frame.data.qpn, 7);
	KUNIT_EXPECT_EQ(test, frame.data.sequence, 9);
	KUNIT_EXPECT_EQ(test, frame.data.length, PAYLOAD);
	KUNIT_EXPECT_EQ(test, frame.data.at, size - PAYLOAD);
	KUNIT_EXPECT_EQ(test, frame.data.message.flags, a_write.flags);
	KUNIT_EXPECT_EQ(test, frame.data.message.rkey, a_write.rkey);
	KUNIT_EXPECT_EQ(test, frame.data.message.address, a_write.address);
	KUNIT_EXPECT_EQ(test, frame.data.message.compare_add, 0);
}

static void expect_whole_only(struct kunit *test, union braid_wire_frame *wire,
			      u32 size)
{
	struct braid_frame frame;

	KUNIT_EXPECT_EQ(test, parse(wire, size, &frame), size);
	while (--size)
		KUNIT_EXPECT_EQ(test, parse(wire, size, &frame), 0);
}

static void truncated_frames_are_refused(struct kunit *test)
{
	struct braid_control control = {};
	union braid_wire_frame wire;

	expect_whole_only(test, &wire, format(&wire, BRAID_DATA_LAST, 0));
	expect_whole_only(test, &wire, format(&wire, 0, 4096));
	expect_whole_only(test, &wire, format(&wire, BRAID_DATA_REFERENCE, 0));
	for (control.type = BRAID_FRAME_PROBE; control.type < BRAID_FRAME_TYPES;
	     control.type++)
		expect_whole_only(test, &wire, braid_wire_format_control(&wire, &control));
	wire.type = BRAID_FRAME_ACK;
	expect_whole_only(test, &wire, sizeof(wire.ack));
}

static void unknown_codes_are_refused(struct kunit *test)
{
	struct braid_control status = { .type = BRAID_FRAME_STATUS, .code = BRAID_GONE };
	union braid_wire_frame wire = { .type = BRAID_FRAME_TYPES };

	KUNIT_EXPECT_FALSE(test, accepted(&wire));
	braid_wire_format_control(&wire, &status);
	KUNIT_EXPECT_TRUE(test, accepted(&wire));
	wire.control.code = BRAID_LOCAL_LENGTH;
	KUNIT_EXPECT_FALSE(test, accepted(&wire));

	format(&wire, BRAID_DATA_LAST, 0);
	wire.message.opcode = BRAID_OPCODES;
	KUNIT_EXPECT_FALSE(test, accepted(&wire));
	format(&wire, BRAID_DATA_LAST, 0);
	wire.message.flags = 0x80;
	KUNIT_EXPECT_FALSE(test, accepted(&wire));
}

static void contradictory_flags_are_refused(struct kunit *test)
{
	static const u8 flags[] = {
		0x10,
		BRAID_DATA_ABORT | BRAID_DATA_RESPONSE,
		BRAID_DATA_ABORT | BRAID_DATA_LAST,
		BRAID_DATA_REFERENCE | BRAID_DATA_LAST,
		/* A WRITE is no response. */
		BRAID_DATA_RESPONSE | BRAID_DATA_LAST,
	};
	union braid_wire_frame wire;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(flags); i++) {
		format(&wire, flags[i], 0);
		KUNIT_EXPECT_FALSE(test, accepted(&wire));
	}
}

static void impossible_lengths_are_refused(struct kunit *test)
{
	union braid_wire_frame wire;

	format(&wire, 0, BRAID_MAX_LENGTH - PAYLOAD);
	KUNIT_EXPECT_TRUE(test, accepted(&wire));
	format(&wire, 0, BRAID_MAX_LENGTH - PAYLOAD + 1);
	KUNIT_EXPECT_FALSE(test, accepted(&wire));
	format(&wire, 0, U32_MAX);
	KUNIT_EXPECT_FALSE(test, accepted(&wire));

	format(&wire, 0, 0);
	wire.message.length = cpu_to_be32(BRAID_MAX_LENGTH + 1);
	KUNIT_EXPECT_FALSE(test, accepted(&wire));
	format(&wire, 0, 1);
	wire.data.length = 0;
	KUNIT_EXPECT_FALSE(test, accepted(&wire));
	format(&wire, BRAID_DATA_REFERENCE, 1);
	wire.data.length = cpu_to_be16(sizeof(struct braid_wire_reference) - 1);
	KUNIT_EXPECT_FALSE(test, accepted(&wire));
}

static bool fragment_accepted(u16 offset, u16 length, u16 total)
{
	union braid_wire_frame wire = {
		.datagram = {
			.type = BRAID_FRAME_DATAGRAM,
			.offset = cpu_to_be16(offset),
			.length = cpu_to_be16(length),
			.total = cpu_to_be16(total),
		},
	};

	return accepted(&wire);
}

static void fragments_stay_in_their_datagram(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, fragment_accepted(90, 10, 100));
	KUNIT_EXPECT_FALSE(test, fragment_accepted(91, 10, 100));
	KUNIT_EXPECT_FALSE(test, fragment_accepted(U16_MAX, 10, 100));
	KUNIT_EXPECT_FALSE(test, fragment_accepted(0, 0, 100));
	KUNIT_EXPECT_FALSE(test, fragment_accepted(0, 10, BRAID_MAX_DATAGRAM + 1));
}

static void damaged_frames_stay_in_their_packet(struct kunit *test)
{
	u32 i, size, parsed, refused = 0;
	union braid_wire_frame wire;
	struct braid_frame frame;
	u8 *byte;

	for (i = 0; i < 2000; i++) {
		size = format(&wire, i % 2 ? BRAID_DATA_LAST : BRAID_DATA_REFERENCE, 0);
		byte = &wire.bytes[sim_scale(0, sizeof(wire) - 1)];
		*byte = sim_scale(0, U8_MAX);
		parsed = parse(&wire, size, &frame);
		refused += !parsed;
		KUNIT_ASSERT_LE(test, parsed, size);
		if (parsed && frame.type == BRAID_FRAME_DATA &&
		    !(frame.data.flags & BRAID_DATA_REFERENCE))
			KUNIT_ASSERT_EQ(test, frame.data.at + frame.data.length, parsed);
	}
	KUNIT_EXPECT_GT(test, refused, 0);
	KUNIT_EXPECT_LT(test, refused, i);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(data_survives_the_wire),
	KUNIT_CASE(truncated_frames_are_refused),
	KUNIT_CASE(unknown_codes_are_refused),
	KUNIT_CASE(contradictory_flags_are_refused),
	KUNIT_CASE(impossible_lengths_are_refused),
	KUNIT_CASE(fragments_stay_in_their_datagram),
	KUNIT_CASE(damaged_frames_stay_in_their_packet),
	{}
};

static struct kunit_suite wire_suite = {
	.name = "braid_wire",
	.init = fixture_init,
	.exit = fixture_exit,
	.test_cases = cases,
};

kunit_test_suite(wire_suite);
