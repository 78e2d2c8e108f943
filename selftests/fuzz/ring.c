// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A libFuzzer target for the shm rail's rings. Two guests send and receive, while a third
 * writes on their indices and records. Afterwards the rings must mend.
 */
#include "../../drivers/vf_ext/shm.h"
#include "input.h"

#define SLOTS		2
#define RING		BRAID_SHM_MIN_RING
#define REGION		(BRAID_SHM_RINGS + SLOTS * SLOTS * RING)

unsigned long jiffies;

static struct braid_shm_port ports[SLOTS];
static u8 region[REGION] __attribute__((aligned(BRAID_SHM_ALIGN)));
static u32 registers[4], received, last_length;

/* What has to be cleared for the next input. */
static struct {
	u8 *at;
	u32 length;
} written[4 * MAX_STEPS];
static u32 nr_written;

static u8 *ring_of(u8 from)
{
	return region + BRAID_SHM_RINGS + (!from * SLOTS + from) * RING;
}

static struct braid_shm_indices *indices_of(u8 from)
{
	return (struct braid_shm_indices *)(region + BRAID_SHM_INDICES) + !from * SLOTS + from;
}

static void *writing(void *at, u32 length)
{
	assert(nr_written < ARRAY_SIZE(written));
	written[nr_written].at = at;
	written[nr_written++].length = length;
	return at;
}

void braid_port_receive_bytes(struct braid_port *port, void *bytes, u32 length,
			      const struct braid_delivery *delivery)
{
	const u8 *ring = ring_of(!braid_shm_port(port)->address.slot), *start = bytes;

	assert(length <= BRAID_SHM_BURST && delivery->segment <= length);
	if (delivery->greeter)
		assert(!__asan_region_is_poisoned(bytes, length));
	else
		assert(start >= ring && start + length <= ring + RING);
	received++;
	last_length = length;
}

static void send_record(struct braid_shm_port *port, u32 type, u32 size, u32 length)
{
	u8 from = port->address.slot, *room;

	writing(ring_of(from) + port->outboxes[!from].head % RING, sizeof(struct braid_shm_record));
	room = braid_shm_claim(port, !from, size);
	if (!room)
		return;
	assert(room > ring_of(from) && room + size <= ring_of(from) + RING);
	writing(room - sizeof(struct braid_shm_record), sizeof(struct braid_shm_record));
	braid_shm_commit(port, !from, type, length, length);
}

static void send_some(struct braid_shm_port *port)
{
	u32 choices = next_byte(), size = next_short() + (choices >> 4);

	send_record(port, choices & 1 ? BRAID_SHM_GREETING : BRAID_SHM_PACKETS, size,
		    size >> (choices >> 1 & 7));
}

/* However bad the ring, the worker comes to rest. */
static void interrupt(struct braid_shm_port *port)
{
	u32 runs = 0;

	do {
		assert(runs <= RING / BRAID_SHM_ALIGN);
		runs++;
		port->work.queued = false;
		port->work.run(&port->work);
	} while (port->work.queued);
}

static bool never(void *context)
{
	return false;
}

static void poll_rings(struct braid_shm_port *port)
{
	braid_shm_poll(&port->port, never, NULL);
}

static u32 next_word(u32 near)
{
	u32 choice = next_byte();

	return choice & 1 ? next_short() << 16 | next_short() :
			    near + ((u32)(s16)next_short() << (choice >> 1) % 8);
}

static void scribble_index(struct braid_shm_port *port)
{
	struct braid_shm_indices *indices = indices_of(port->address.slot);
	u32 *word = next_byte() & 1 ? &indices->head : &indices->tail;

	*word = next_word(*word);
}

static void scribble_record(struct braid_shm_port *port)
{
	u8 from = !port->address.slot;
	u32 at = (port->tails[from] + next_byte() * BRAID_SHM_ALIGN) % RING;
	u32 *words = writing(ring_of(from) + at, sizeof(struct braid_shm_record));
	u32 which = next_byte() % 4;

	words[which] = next_word(words[which]);
}

static void scribble_slot(struct braid_shm_port *port)
{
	struct braid_shm_slot *slot = (struct braid_shm_slot *)(region + BRAID_SHM_SLOTS);

	slot[port->address.slot].naps = next_byte();
	slot[port->address.slot].present = next_byte();
}

static void restart(struct braid_shm_port *port)
{
	braid_shm_rings_stop(port);
	braid_shm_rings_init(port);
}

/* The first record restates the head and the tail, and may be lost in that. */
static void check_mended(struct braid_shm_port *from, struct braid_shm_port *to)
{
	for (u32 length = 1; length <= 3; length++) {
		received = 0;
		send_record(from, BRAID_SHM_PACKETS, length, length);
		interrupt(to);
	}
	assert(received == 1 && last_length == 3);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static void (*const steps[])(struct braid_shm_port *port) = {
		send_some, interrupt, poll_rings, scribble_index, scribble_record, scribble_slot,
		restart,
	};

	input = data;
	input_end = data + size;
	jiffies = 0;
	memset(region + BRAID_SHM_SLOTS, 0, SLOTS * sizeof(struct braid_shm_slot));
	memset(region + BRAID_SHM_INDICES, 0, SLOTS * SLOTS * sizeof(struct braid_shm_indices));
	for (u8 slot = 0; slot < SLOTS; slot++) {
		ports[slot] = (struct braid_shm_port) {
			.registers = registers, .region = region, .address.slot = slot,
			.header = { .slots = SLOTS, .ring_size = RING },
		};
		braid_shm_rings_init(&ports[slot]);
	}
	for (u32 i = 0; i < MAX_STEPS && input < input_end; i++) {
		u32 step = next_byte();

		steps[(step >> 1) % ARRAY_SIZE(steps)](&ports[step & 1]);
	}
	check_mended(&ports[0], &ports[1]);
	check_mended(&ports[1], &ports[0]);
	for (; nr_written; nr_written--)
		memset(written[nr_written - 1].at, 0, written[nr_written - 1].length);
	return 0;
}
