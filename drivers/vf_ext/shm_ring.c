// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The shm rail's rings, and its doorbells.
 */
#include "shm.h"

#define DOORBELL	12

/* Records from one ring, after which the engines get to answer. */
#define BUDGET		8

/* The peer may be on the other side of a scribble that says it is awake. */
#define RING_ANYWAY	(HZ / 50)

/* A program that polls stays for this long, and is sent away after this much quiet. */
#define POLL_TIME	BRAID_US(50)
#define QUIET_TIME	BRAID_US(1000)

static struct braid_shm_slot *slot_at(struct braid_shm_port *port, u8 slot)
{
	return port->region + BRAID_SHM_SLOTS + slot * sizeof(struct braid_shm_slot);
}

static struct braid_shm_indices *indices_of(struct braid_shm_port *port, u8 from, u8 to)
{
	return port->region + BRAID_SHM_INDICES +
	       (to * port->header.slots + from) * sizeof(struct braid_shm_indices);
}

static struct braid_shm_record *record_at(struct braid_shm_port *port, u8 from, u8 to, u32 index)
{
	size_t size = port->header.ring_size;

	return port->region + BRAID_SHM_RINGS + (to * port->header.slots + from) * size +
	       (index & (size - 1));
}

static u32 until_end(const struct braid_shm_port *port, u32 index)
{
	return port->header.ring_size - (index & (port->header.ring_size - 1));
}

static u32 record_size(u32 length)
{
	return ALIGN(sizeof(struct braid_shm_record) + length, BRAID_SHM_ALIGN);
}

/* Stores only on a change, so that the line stays in its readers' caches. */
static void restate(u32 *word, u32 value)
{
	if (READ_ONCE(*word) != value)
		WRITE_ONCE(*word, value);
}

bool braid_shm_present(struct braid_shm_port *port, u8 slot)
{
	return READ_ONCE(slot_at(port, slot)->present);
}

static void publish(struct braid_shm_port *port, u8 slot)
{
	struct braid_shm_outbox *outbox = &port->outboxes[slot];
	u32 naps;

	lockdep_assert_held(&outbox->lock);

	restate(&slot_at(port, port->address.slot)->present, 1);
	/* The record comes first. */
	virt_store_release(&indices_of(port, port->address.slot, slot)->head, outbox->head);
	virt_mb(); /* Pairs with doze(). */
	naps = READ_ONCE(slot_at(port, slot)->naps);
	if ((naps & 1 || naps == outbox->rung_for) &&
	    time_before(jiffies, outbox->rung_at + RING_ANYWAY))
		return;
	outbox->rung_for = naps;
	outbox->rung_at = jiffies;
	writel((u32)(port->first_id + slot) << 16, port->registers + DOORBELL);
}

/*
 * With bottom halves off. Returns room for @size bytes, or NULL if the ring is full.
 * The outbox then stays locked until braid_shm_commit().
 */
void *braid_shm_claim(struct braid_shm_port *port, u8 slot, u32 size)
{
	struct braid_shm_outbox *outbox = &port->outboxes[slot];
	u32 skip, used, own = port->address.slot;

	spin_lock(&outbox->lock);
	skip = until_end(port, outbox->head);
	skip = skip < record_size(size) ? skip : 0;
	/* Pairs with the release in read_ring(), which follows its reads. */
	used = outbox->head - virt_load_acquire(&indices_of(port, own, slot)->tail);
	if (size > BRAID_SHM_BURST || used > port->header.ring_size - skip - record_size(size)) {
		publish(port, slot);
		spin_unlock(&outbox->lock);
		return NULL;
	}
	/* For sparse, which cannot follow a lock that only success holds. */
	__release(&outbox->lock);
	if (skip)
		WRITE_ONCE(record_at(port, own, slot, outbox->head)->type, BRAID_SHM_WRAP);
	outbox->head += skip;
	return record_at(port, own, slot, outbox->head) + 1;
}

/* With a @length of 0, nothing is sent. */
void braid_shm_commit(struct braid_shm_port *port, u8 slot, u32 type, u32 length, u32 segment)
{
	struct braid_shm_record record = { type, length, segment, be32_to_cpu(port->address.life) };
	struct braid_shm_outbox *outbox = &port->outboxes[slot];

	if (length) {
		*record_at(port, port->address.slot, slot, outbox->head) = record;
		outbox->head += record_size(length);
		publish(port, slot);
	}
	__acquire(&outbox->lock);
	spin_unlock(&outbox->lock);
}

/* A greeting that has been scribbled on could take the peer's other rails away. */
static void take_greeting(struct braid_shm_port *port, u8 from,
			  const struct braid_shm_record *record, const void *bytes)
{
	void *copy __free(kfree) = kmemdup(bytes, record->length, GFP_ATOMIC | __GFP_NOWARN);
	struct braid_shm_address sender = port->address;
	const struct braid_delivery delivery = {
		.segment = record->length,
		.greeter = (void *)&sender,
	};

	sender.slot = from;
	sender.life = cpu_to_be32(record->life);
	if (copy && crc32(~0, copy, record->length) == record->segment)
		braid_port_receive_bytes(&port->port, copy, record->length, &delivery);
}

/* Returns the bytes of the ring that the record takes, or 0 if it is none. */
static u32 take(struct braid_shm_port *port, u8 from, u32 tail)
{
	struct braid_shm_record *shared = record_at(port, from, port->address.slot, tail);
	struct braid_shm_record record = *shared;
	struct braid_delivery delivery = {};

	barrier();
	if (record.type == BRAID_SHM_WRAP)
		return until_end(port, tail);
	if (record.length > BRAID_SHM_BURST || record_size(record.length) > until_end(port, tail) ||
	    (record.type != BRAID_SHM_PACKETS && record.type != BRAID_SHM_GREETING))
		return 0;
	delivery.segment = min(record.segment, record.length);
	if (record.type == BRAID_SHM_GREETING)
		take_greeting(port, from, &record, shared + 1);
	else
		braid_port_receive_bytes(&port->port, shared + 1, record.length, &delivery);
	return record_size(record.length);
}

/* Returns whether there was anything. What makes no sense is skipped. */
static bool read_ring(struct braid_shm_port *port, u8 from)
{
	struct braid_shm_indices *indices = indices_of(port, from, port->address.slot);
	/* Pairs with the release in publish(). */
	u32 head = virt_load_acquire(&indices->head) & -BRAID_SHM_ALIGN;
	u32 *tail = &port->tails[from], size, budget = BUDGET;

	if (head == *tail) {
		restate(&indices->tail, *tail);
		return false;
	}
	while (head != *tail && budget--) {
		size = head - *tail <= port->header.ring_size ? take(port, from, *tail) : 0;
		*tail = size && size <= head - *tail ? *tail + size : head;
		/* The sender may now write over what we have read. */
		virt_store_release(&indices->tail, *tail);
	}
	return true;
}

static bool read_rings(struct braid_shm_port *port)
{
	bool any = false;
	u8 from;

	lockdep_assert_held(&port->reading);

	for (from = 0; from < port->header.slots; from++)
		any |= from != port->address.slot && read_ring(port, from);
	if (any)
		port->busy_at = ktime_get_ns();
	return any;
}

static void wake(struct braid_shm_port *port)
{
	port->naps |= 1;
	restate(&slot_at(port, port->address.slot)->naps, port->naps);
}

/* Asks for doorbells again. Returns false if something came that rang none. */
static bool doze(struct braid_shm_port *port)
{
	u8 from, own = port->address.slot;

	port->naps = (port->naps | 1) + 1;
	WRITE_ONCE(slot_at(port, own)->naps, port->naps);
	virt_mb(); /* Pairs with publish(). */
	for (from = 0; from < port->header.slots; from++)
		if (from != own && port->tails[from] !=
				   (READ_ONCE(indices_of(port, from, own)->head) &
				    -BRAID_SHM_ALIGN))
			return false;
	return true;
}

/* While records keep coming it looks again behind the engines, and gets no interrupt. */
static void receive(struct work_struct *work)
{
	struct braid_shm_port *port = from_work(port, work, work);

	spin_lock(&port->reading);
	wake(port);
	if (read_rings(port) || !doze(port))
		queue_work(system_bh_wq, work);
	spin_unlock(&port->reading);
}

/* An interrupt from another guest takes far longer than the message that it is for. */
bool braid_shm_poll(struct braid_port *base, bool (*done)(void *context), void *context)
{
	struct braid_shm_port *port = braid_shm_port(base);
	u64 start = ktime_get_ns(), now = start;
	bool busy;

	/* Whoever has it finds what we would. */
	if (!spin_trylock(&port->reading))
		return true;
	wake(port);
	while (!read_rings(port) && !done(context) && !need_resched() &&
	       (now = ktime_get_ns()) - start < POLL_TIME)
		cpu_relax();
	if (!doze(port))
		queue_work(system_bh_wq, &port->work);
	busy = port->busy_at + QUIET_TIME > now;
	spin_unlock(&port->reading);
	return busy;
}

/* Whoever had our slot before may have left anything. We go on from there. */
void braid_shm_rings_init(struct braid_shm_port *port)
{
	u8 slot, own = port->address.slot;

	spin_lock_init(&port->reading);
	INIT_WORK(&port->work, receive);
	port->naps = get_random_u32();
	for (slot = 0; slot < port->header.slots; slot++) {
		spin_lock_init(&port->outboxes[slot].lock);
		port->outboxes[slot].rung_at = jiffies - RING_ANYWAY;
		port->outboxes[slot].head = READ_ONCE(indices_of(port, own, slot)->head) &
					    -BRAID_SHM_ALIGN;
		port->tails[slot] = READ_ONCE(indices_of(port, slot, own)->head) & -BRAID_SHM_ALIGN;
	}
	WRITE_ONCE(slot_at(port, own)->present, 1);
}

void braid_shm_rings_stop(struct braid_shm_port *port)
{
	disable_work_sync(&port->work);
	WRITE_ONCE(slot_at(port, port->address.slot)->present, 0);
}
