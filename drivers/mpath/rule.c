// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Configured peers, and who may greet us: those on a rail's link, those that a
 * rule covers, and guests, whom a configured peer has introduced.
 */
#include <net/ipv6.h>

#include "node.h"

#define GUEST_TIME	(10 * HZ)

static bool covers(const struct in6_addr *prefix, u8 host_bits,
		   const struct in6_addr *address)
{
	return ipv6_prefix_equal(prefix, address, 128 - host_bits);
}

static bool is_prefix(const struct in6_addr *address, u8 host_bits)
{
	struct in6_addr prefix;

	ipv6_addr_prefix(&prefix, address, 128 - host_bits);
	return ipv6_addr_equal(&prefix, address);
}

static bool matches(const struct braid_rule *rule, const struct in6_addr *prefix,
		    const struct in6_addr *via, u8 host_bits)
{
	return rule->host_bits == host_bits && ipv6_addr_equal(&rule->prefix, prefix) &&
	       (!via || ipv6_addr_equal(&rule->via, via));
}

int braid_rule_add(struct braid_node *node, const struct in6_addr *prefix,
		   const struct in6_addr *via, u8 host_bits,
		   struct netlink_ext_ack *extack)
{
	struct braid_rule *rule;

	if (!is_prefix(prefix, host_bits) || !is_prefix(via, host_bits)) {
		NL_SET_ERR_MSG(extack, "a prefix has host bits set");
		return -EINVAL;
	}

	guard(braid_noio)(&node->mutex);
	list_for_each_entry(rule, &node->rules, link) {
		if (matches(rule, prefix, via, host_bits)) {
			NL_SET_ERR_MSG(extack, "that peer is configured already");
			return -EEXIST;
		}
	}
	if (node->nr_rules == BRAID_MAX_RULES) {
		NL_SET_ERR_MSG_FMT(extack, "a device has at most %d configured peers",
				   BRAID_MAX_RULES);
		return -ENOSPC;
	}
	rule = kzalloc(sizeof(*rule), GFP_KERNEL);
	if (!rule)
		return -ENOMEM;
	rule->prefix = *prefix;
	rule->via = *via;
	rule->host_bits = host_bits;
	list_add_tail(&rule->link, &node->rules);
	node->nr_rules++;
	braid_node_announce(node);
	return 0;
}

static void remove(struct braid_node *node, struct braid_rule *rule)
{
	lockdep_assert_held(&node->mutex);

	list_del(&rule->link);
	node->nr_rules--;
	kfree(rule);
}

/* Peers that were found through the rule stay, but introduce nobody. */
int braid_rule_del(struct braid_node *node, const struct in6_addr *prefix,
		   const struct in6_addr *via, u8 host_bits,
		   struct netlink_ext_ack *extack)
{
	struct braid_rule *rule, *next;
	u32 before;

	guard(braid_noio)(&node->mutex);
	before = node->nr_rules;
	list_for_each_entry_safe(rule, next, &node->rules, link)
		if (matches(rule, prefix, via, host_bits))
			remove(node, rule);
	if (node->nr_rules == before) {
		NL_SET_ERR_MSG(extack, "no such peer is configured");
		return -ENOENT;
	}
	return 0;
}

void braid_rules_purge(struct braid_node *node)
{
	struct braid_rule *rule, *next;

	list_for_each_entry_safe(rule, next, &node->rules, link)
		remove(node, rule);
}

static void seek_at(struct braid_node *node, const struct in6_addr *ip,
		    const struct in6_addr *wanted)
{
	struct braid_rail_address address;
	struct braid_rail *rail;

	list_for_each_entry(rail, &node->rail_list, link) {
		if (rail->port->ops->from_ip) {
			rail->port->ops->from_ip(&address, ip);
			braid_hello_seek(rail, &address, wanted);
		}
	}
}

void braid_rules_seek(struct braid_node *node, const struct in6_addr *wanted)
{
	struct braid_rule *rule;
	struct in6_addr ip;
	unsigned int i;

	lockdep_assert_held(&node->mutex);

	list_for_each_entry(rule, &node->rules, link) {
		if (!covers(&rule->prefix, rule->host_bits, wanted))
			continue;
		for (i = 0; i < ARRAY_SIZE(ip.s6_addr32); i++)
			ip.s6_addr32[i] = rule->via.s6_addr32[i] |
					  (wanted->s6_addr32[i] ^
					   rule->prefix.s6_addr32[i]);
		seek_at(node, &ip, wanted);
	}
}

/* Greets @count addresses of each prefix, from its @first on. */
void braid_rules_sweep(struct braid_node *node, u32 first, u32 count)
{
	struct braid_rule *rule;
	struct in6_addr ip;
	u32 host;

	lockdep_assert_held(&node->mutex);

	list_for_each_entry(rule, &node->rules, link) {
		for (host = first; host < first + count && fls(host) <= rule->host_bits &&
		     rule->host_bits; host++) {
			ip = rule->via;
			ip.s6_addr32[3] |= htonl(host);
			seek_at(node, &ip, NULL);
		}
	}
}

/* Greets the single peers that were never reached. Returns whether any are. */
bool braid_rules_greet(struct braid_node *node)
{
	struct braid_rule *rule;
	bool any = false;

	lockdep_assert_held(&node->mutex);

	list_for_each_entry(rule, &node->rules, link) {
		/* One list of peers often serves all hosts, so it names us too. */
		scoped_guard(rcu)
			rule->reached |= braid_claim_holder(node, &rule->prefix) ==
					 node->self;
		if (!rule->host_bits && !rule->reached) {
			seek_at(node, &rule->via, NULL);
			any = true;
		}
	}
	return any;
}

static bool ip_of(struct braid_rail *rail, const struct braid_rail_address *address,
		  unsigned int index, struct in6_addr *ip)
{
	const struct braid_rail_ops *ops = rail->port->ops;

	return ops->to_ip && address->kind == ops->kind &&
	       ops->to_ip(address, index, ip);
}

/* With @reached, notes that the device there has answered. */
static bool rules_cover(struct braid_rail *rail,
			const struct braid_rail_address *address, bool reached)
{
	struct braid_rule *rule;
	bool covered = false;
	struct in6_addr ip;
	unsigned int i;

	lockdep_assert_held(&rail->node->mutex);

	for (i = 0; ip_of(rail, address, i, &ip); i++) {
		list_for_each_entry(rule, &rail->node->rules, link) {
			if (covers(&rule->via, rule->host_bits, &ip)) {
				rule->reached |= reached;
				covered = true;
			}
		}
	}
	return covered;
}

void braid_rules_reached(struct braid_peer *peer)
{
	struct braid_peer_path *path;

	list_for_each_entry(path, &peer->conn.paths, core.link)
		rules_cover(path->rail, &path->remote, true);
}

/*
 * Anyone can name an address, or send from it. Only an ACK shows that a peer
 * receives there, since a path's numbering starts at random.
 */
bool braid_peer_configured(struct braid_peer *peer)
{
	struct braid_peer_path *path;

	list_for_each_entry(path, &peer->conn.paths, core.link)
		/* It never returns to zero. */
		if (data_race(path->core.acked_at) &&
		    rules_cover(path->rail, &path->remote, false))
			return true;
	return false;
}

/* Whether @from, as seen on @rail, is one of the rails that @peer has described. */
bool braid_peer_greets_from(struct braid_peer *peer, struct braid_rail *rail,
			    const struct braid_rail_address *from)
{
	const struct braid_rail_address *address;
	struct in6_addr source, ip;
	unsigned int i, j;

	for (i = 0; i < peer->description.nr_rails; i++) {
		address = &peer->description.rails[i].address;
		if (!memcmp(address, from, sizeof(*from)))
			return true;
		for (j = 0; ip_of(rail, address, j, &ip); j++)
			if (ip_of(rail, from, 0, &source) && ipv6_addr_equal(&ip, &source))
				return true;
	}
	return false;
}

static bool is_guest(struct braid_node *node, const struct in6_addr *ip)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(node->guests); i++)
		if (ipv6_addr_equal(&node->guests[i].ip, ip) &&
		    time_before(jiffies, node->guests[i].until))
			return true;
	return false;
}

void braid_guest_add(struct braid_rail *rail,
		     const struct braid_rail_address *address)
{
	struct braid_guest guest = { .until = jiffies + GUEST_TIME };
	struct braid_node *node = rail->node;
	unsigned int i;

	for (i = 0; ip_of(rail, address, i, &guest.ip); i++)
		if (!is_guest(node, &guest.ip))
			node->guests[node->next_guest++ % ARRAY_SIZE(node->guests)] = guest;
}

bool braid_rail_admits(struct braid_rail *rail,
		       const struct braid_rail_address *address)
{
	struct in6_addr ip;
	unsigned int i;

	if (rail->port->ops->on_link(rail->port, address) ||
	    rules_cover(rail, address, false))
		return true;
	for (i = 0; ip_of(rail, address, i, &ip); i++)
		if (is_guest(rail->node, &ip))
			return true;
	return false;
}
