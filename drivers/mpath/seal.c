// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The cluster key, and the seal that it puts on greetings.
 *
 * A seal proves who made a greeting, but anyone may repeat one from an address of
 * their own and get the answer. So it also veils the greeting's two tokens, which
 * are all that guards the packets that follow.
 */
#include <linux/unaligned.h>

#include "node.h"

static void veil(const struct braid_node *node, const struct braid_wire_seal *seal,
		 __be64 *theirs, __be64 *ours)
{
	u64 high = be64_to_cpu(seal->nonce[0]), low = be64_to_cpu(seal->nonce[1]);

	*theirs ^= cpu_to_be64(siphash_3u64(high, low, 0, &node->key.veil));
	*ours ^= cpu_to_be64(siphash_3u64(high, low, 1, &node->key.veil));
}

/**
 * braid_seal() - seal a greeting, if the node has a key
 * @node: the sender
 * @packet: the greeting, which is otherwise complete
 * @size: of that
 * @seal: within it, and zero
 * @theirs: within it: the token that its receiver gave us
 * @ours: within it: the one that we give
 */
void braid_seal(const struct braid_node *node, void *packet, size_t size,
		struct braid_wire_seal *seal, __be64 *theirs, __be64 *ours)
{
	if (!node->keyed)
		return;
	get_random_bytes(seal->nonce, sizeof(seal->nonce));
	veil(node, seal, theirs, ours);
	seal->tag = cpu_to_be64(siphash(packet, size, &node->key.tag));
}

/* Undoes that in a private copy. Returns false if the sender has another key, or one of us none. */
bool braid_unseal(const struct braid_node *node, void *packet, size_t size,
		  struct braid_wire_seal *seal, __be64 *theirs, __be64 *ours)
{
	u64 tag = be64_to_cpu(seal->tag);

	if (!node->keyed)
		return !memchr_inv(seal, 0, sizeof(*seal));
	seal->tag = 0;
	if (tag != siphash(packet, size, &node->key.tag))
		return false;
	veil(node, seal, theirs, ours);
	memset(seal, 0, sizeof(*seal));
	return true;
}

static siphash_key_t read_half(const u8 *bytes)
{
	return (siphash_key_t) { { get_unaligned_le64(bytes), get_unaligned_le64(bytes + 8) } };
}

/* Whether anything may rely on the node's having no key. Rails through memory come unasked. */
static bool in_service(struct braid_node *node)
{
	struct braid_peer *peer;
	struct braid_rail *rail;

	list_for_each_entry(rail, &node->rail_list, link)
		if (rail->origin != BRAID_RAIL_NEARBY)
			return true;
	list_for_each_entry(peer, &node->peers, link)
		if (braid_peer_flows(peer))
			return true;
	return false;
}

/* @bytes are BRAID_KEY_SIZE. To give the same key again is no error. */
int braid_node_set_key(struct braid_node *node, const u8 *bytes, struct netlink_ext_ack *extack)
{
	struct braid_cluster_key key = { read_half(bytes), read_half(bytes + BRAID_KEY_SIZE / 2) };
	struct braid_peer *peer, *next;
	int err = 0;

	ASSERT_RTNL();

	guard(braid_noio)(&node->mutex);
	if (node->keyed && memcmp(&key, &node->key, sizeof(key))) {
		NL_SET_ERR_MSG(extack, "the device has another key");
		err = -EEXIST;
	} else if (!node->keyed && in_service(node)) {
		NL_SET_ERR_MSG(extack, "a device takes its key before its first rail and QP");
		err = -EBUSY;
	} else if (!node->keyed) {
		/* Whoever has met it so far did so without the key. */
		list_for_each_entry_safe(peer, next, &node->peers, link)
			braid_peer_destroy(peer);
		get_random_bytes(&node->secret, sizeof(node->secret));
		node->key = key;
		node->keyed = true;
		braid_node_announce(node);
	}
	memzero_explicit(&key, sizeof(key));
	return err;
}
