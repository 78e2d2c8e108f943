// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Takes in what was sent to a group, by whichever way it comes.
 */
#include <linux/etherdevice.h>

#include "../device.h"
#include "multicast.h"

/* No copy comes after this many later messages. */
#define MAX_AGE		SZ_16M

/* A cast that lacks a part is given up well before its number comes round again. */
#define MAX_PARTS_AGE	SZ_4K

/* Under RCU. A source must be a peer, and have given us its token. */
static struct braid_talker *talker_of(struct braid_node *node, const u8 *id, __be64 incarnation,
				      __be64 token, struct braid_peer **peer)
{
	struct braid_talker *talker;

	*peer = braid_peer_find(braid_token_for(node, id, be64_to_cpu(incarnation)));
	talker = *peer && (*peer)->node == node ? rcu_dereference((*peer)->multicast.talker) : NULL;
	return talker && talker->token == token ? talker : NULL;
}

/* One that is too old to tell counts as a repeat, unless the numbers have gone round. */
static bool first_copy(struct braid_talker *talker, u32 sequence)
{
	s32 ahead;
	bool first;

	spin_lock(&talker->lock);
	ahead = talker->begun ? sequence - talker->newest : BRAID_CAST_MEMORY;
	if (ahead >= BRAID_CAST_MEMORY || ahead < -MAX_AGE) {
		ahead = 0;
		bitmap_zero(talker->taken, BRAID_CAST_MEMORY);
		talker->newest = sequence;
		talker->begun = true;
	}
	while ((s32)(sequence - talker->newest) > 0)
		__clear_bit(++talker->newest % BRAID_CAST_MEMORY, talker->taken);
	first = ahead > -BRAID_CAST_MEMORY &&
		!__test_and_set_bit(sequence % BRAID_CAST_MEMORY, talker->taken);
	spin_unlock(&talker->lock);
	return first;
}

static void report(struct braid_peer *source, const struct braid_wire_cast *cast, u8 way,
		   const struct braid_peer *sharer)
{
	struct sk_buff *skb = alloc_skb(sizeof(struct braid_wire_report),
					GFP_ATOMIC | __GFP_NOWARN);
	struct braid_wire_report *wire;

	if (!skb)
		return;
	wire = skb_put_zero(skb, sizeof(*wire));
	wire->type = BRAID_MAIL_REPORT;
	wire->way = way;
	wire->key = cast->key;
	wire->position = cast->position;
	if (sharer)
		memcpy(wire->sharer, braid_peer_id(sharer), BRAID_ID_SIZE);
	braid_mail_send_to(source, skb, BRAID_MAIL_CONTROL, 0);
}

/* Passes @cast on to the listeners that we reach through memory. */
static void share(struct braid_peer *source, const struct braid_talker *talker,
		  const struct sk_buff *cast, u32 key)
{
	struct braid_wire_shared *wire;
	struct sk_buff *skb = NULL;
	struct braid_peer *peer;

	list_for_each_entry_rcu(peer, &source->node->published, published_link) {
		if (peer == source || peer == source->node->self || braid_peer_is_far(peer) ||
		    !braid_roster_has(peer, key))
			continue;
		if (!skb) {
			skb = skb_copy_expand(cast, sizeof(*wire), 0, GFP_ATOMIC | __GFP_NOWARN);
			if (!skb)
				return;
			wire = skb_push(skb, sizeof(*wire));
			*wire = (struct braid_wire_shared) {
				.type = BRAID_MAIL_SHARED,
				.incarnation = talker->incarnation,
				.token = talker->token,
			};
			memcpy(wire->source, braid_peer_id(source), BRAID_ID_SIZE);
		}
		braid_mail_send_to(peer, skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN), BRAID_MAIL_UD,
				   0);
	}
	consume_skb(skb);
}

/* Only this device itself needs no @talker, since it has but one way to itself. */
static void take(struct braid_peer *source, struct braid_talker *talker, struct sk_buff *skb,
		 u8 way, const struct braid_peer *sharer)
{
	struct braid_node *node = source->node;
	struct braid_wire_cast cast;

	if ((!talker && source != node->self) || skb_copy_bits(skb, 0, &cast, sizeof(cast)))
		return;
	if (cast.flags & BRAID_CAST_SHARE && way == BRAID_WAY_DIRECT && talker)
		share(source, talker, skb, be32_to_cpu(cast.key));
	if (!braid_group_find(node, be32_to_cpu(cast.key)))
		return;
	if (cast.flags & BRAID_CAST_POLL)
		report(source, &cast, way, sharer);
	if (cast.flags & BRAID_CAST_EMPTY ||
	    (talker && !first_copy(talker, be32_to_cpu(cast.sequence))))
		return;
	skb_pull(skb, sizeof(cast));
	if (!braid_ud_receive(source, skb, true))
		braid_count(node, BRAID_COUNT_RX_DROPPED_DATAGRAMS, 1);
}

static void take_shared(struct braid_peer *sharer, struct sk_buff *skb)
{
	struct braid_wire_shared wire;
	struct braid_talker *talker;
	struct braid_peer *source;

	if (braid_peer_is_far(sharer) || skb_copy_bits(skb, 0, &wire, sizeof(wire)))
		return;
	talker = talker_of(sharer->node, wire.source, wire.incarnation, wire.token, &source);
	skb_pull(skb, sizeof(wire));
	if (talker)
		take(source, talker, skb, BRAID_WAY_SHARED, sharer);
}

/* Under RCU and @peer's lock. Takes @skb, a datagram, if it is multicast's own. */
bool braid_cast_deliver(struct braid_peer *peer, struct sk_buff *skb)
{
	switch (skb_linearize(skb) || !skb->len ? 0 : *skb->data) {
	case BRAID_MAIL_ROSTER:
		braid_roster_queue(peer, skb);
		return true;
	case BRAID_MAIL_CAST:
		take(peer, rcu_dereference(peer->multicast.talker), skb, BRAID_WAY_DIRECT, NULL);
		break;
	case BRAID_MAIL_SHARED:
		take_shared(peer, skb);
		break;
	case BRAID_MAIL_REPORT:
		braid_listener_report(peer, skb);
		break;
	default:
		return false;
	}
	consume_skb(skb);
	return true;
}

/* The slot that has cast @number, or else the one that can best be spared. */
static struct braid_parts *find_parts(struct braid_talker *talker, __be16 number)
{
	struct braid_parts *parts, *best = NULL;
	int age, rank, best_rank = INT_MIN;

	lockdep_assert_held(&talker->lock);

	for (parts = talker->parts; parts < talker->parts + ARRAY_SIZE(talker->parts); parts++) {
		age = (s16)(be16_to_cpu(number) - be16_to_cpu(parts->number));
		if (abs(age) > MAX_PARTS_AGE) {
			kfree_skb(parts->skb);
			parts->skb = NULL;
		}
		rank = !parts->skb ? MAX_PARTS_AGE + 1 : age ?: INT_MAX;
		if (rank > best_rank) {
			best_rank = rank;
			best = parts;
		}
	}
	return best;
}

/* Parts come in order or not at all. Returns the cast that this one completes. */
static struct sk_buff *assemble(struct braid_talker *talker, const struct braid_wire_part *part,
				struct braid_buf *buf, u32 at, u32 length)
{
	u32 offset = be16_to_cpu(part->offset), total = be16_to_cpu(part->total);
	struct braid_parts *parts, whole = {};
	struct sk_buff *cast = NULL;

	if (total > BRAID_MAX_DATAGRAM || offset + length > total)
		return NULL;
	spin_lock(&talker->lock);
	parts = length == total ? &whole : find_parts(talker, part->number);
	if (!offset) {
		kfree_skb(parts->skb);
		*parts = (struct braid_parts) {
			alloc_skb(total, GFP_ATOMIC | __GFP_NOWARN), part->number, total
		};
	}
	if (parts->skb && parts->number == part->number && parts->total == total &&
	    parts->skb->len == offset) {
		braid_buf_read(buf, at, skb_put(parts->skb, length), length);
		if (offset + length == total)
			swap(cast, parts->skb);
	}
	spin_unlock(&talker->lock);
	return cast;
}

/* Under RCU. Offers a packet of the class BRAID_CLASS_GROUP to each device on @port. */
void braid_cast_receive(struct braid_port *port, struct braid_buf *buf, u32 at, u32 size)
{
	struct braid_wire_part part;
	struct braid_talker *talker;
	struct braid_peer *source;
	struct braid_rail *rail;
	struct sk_buff *cast;

	if (size <= sizeof(part))
		return;
	braid_buf_read(buf, at, &part, sizeof(part));
	if (part.version != BRAID_WIRE_VERSION || part.src_rail >= BRAID_MAX_RAILS)
		return;
	list_for_each_entry_rcu(rail, &port->rails, port_link) {
		talker = talker_of(rail->node, part.src, part.incarnation, part.token, &source);
		if (!talker || rail->cable)
			continue;
		braid_count(rail->node, BRAID_COUNT_RX_BYTES, size);
		cast = assemble(talker, &part, buf, at + sizeof(part), size - sizeof(part));
		if (cast)
			take(source, talker, cast, part.src_rail, NULL);
		consume_skb(cast);
	}
}
