// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A node's life, and the control worker that does what may sleep.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "../vf_ext/vf_ext.h"
#include "node.h"

/*
 * A new rail or address is announced several times, since the link may not pass
 * traffic yet. After that only configured peers that were never reached are.
 */
#define LINK_ANNOUNCEMENTS	6
#define FIRST_ANNOUNCEMENT_GAP	(HZ / 8)
#define MAX_ANNOUNCEMENT_SHIFT	8

/* How often we ask a peer for a description that we know to be out of date. */
#define ASK_INTERVAL		(HZ / 20)

/* Virtual NICs state none. With too low a guess, UCX would prefer TCP. */
#define UNKNOWN_SPEED		10000

atomic_t braid_objects;

void braid_node_kick(struct braid_node *node)
{
	mod_delayed_work(system_dfl_wq, &node->control, 0);
}

void braid_node_changed(struct braid_node *node)
{
	WRITE_ONCE(node->changed, 1);
	braid_node_kick(node);
}

static void describe_address(struct braid_node *node,
			     struct braid_description *description,
			     const struct in6_addr *address)
{
	unsigned int i;

	for (i = 0; i < description->nr_addresses; i++)
		if (ipv6_addr_equal(&description->addresses[i], address))
			return;
	if (i < BRAID_MAX_ADDRESSES)
		description->addresses[description->nr_addresses++] = *address;
	else
		net_warn_ratelimited("%s: %pI6c is out of peers' reach: a device has at most %d addresses\n",
				     node->netdev->name, address,
				     BRAID_MAX_ADDRESSES);
}

/* These are the device's GIDs, in the order in which ib_core makes them. */
static void describe_addresses(struct braid_node *node,
			       struct braid_description *description)
{
	struct net_device *netdev = node->netdev;
	struct in6_addr address = {};
	struct inet6_ifaddr *ifa6;
	struct in_ifaddr *ifa;
	struct inet6_dev *in6;
	struct in_device *in;

	address.s6_addr32[0] = htonl(0xfe800000);
	addrconf_addr_eui48(&address.s6_addr[8], netdev->dev_addr);
	describe_address(node, description, &address);

	guard(rcu)();
	in = __in_dev_get_rcu(netdev);
	if (in) {
		in_dev_for_each_ifa_rcu(ifa, in) {
			ipv6_addr_set_v4mapped(ifa->ifa_local, &address);
			describe_address(node, description, &address);
		}
	}
	in6 = __in6_dev_get(netdev);
	if (in6) {
		read_lock_bh(&in6->lock);
		list_for_each_entry(ifa6, &in6->addr_list, if_list)
			describe_address(node, description, &ifa6->addr);
		read_unlock_bh(&in6->lock);
	}
}

static void publish(struct braid_node *node)
{
	struct braid_peer *peer, *shard;

	node->description.version++;
	list_for_each_entry(peer, &node->peers, link) {
		braid_for_each_shard(peer, shard) {
			braid_peer_lock(shard);
			shard->conn.description = node->description.version;
			braid_peer_unlock(shard);
		}
		braid_hello_describe(peer, false);
	}
}

void braid_node_announce(struct braid_node *node)
{
	lockdep_assert_held(&node->mutex);

	node->announcements = 0;
	node->announce_at = jiffies;
	braid_node_kick(node);
}

/* Takes a new look at the rails and the addresses, and tells the peers. */
void braid_node_refresh(struct braid_node *node)
{
	struct braid_description *now = &node->self->description;
	struct braid_peer *peer;
	enum braid_reason before;
	struct braid_rail *rail;
	u32 speed = 0;

	lockdep_assert_held(&node->mutex);

	memset(now, 0, sizeof(*now));
	now->version = node->description.version;
	describe_addresses(node, now);
	braid_claims_update(node->self);
	list_for_each_entry(rail, &node->rail_list, link) {
		before = rail->state.reason;
		rail->port->ops->query(rail->port, &rail->state);
		if (rail->state.reason != before)
			braid_rail_event(rail, rail->state.reason ? BRAID_EVENT_RAIL_DOWN :
								    BRAID_EVENT_RAIL_UP);
		if (!rail->state.reason)
			speed += rail->state.speed ?: UNKNOWN_SPEED;
		if (rail->cable)
			continue;
		now->rails[now->nr_rails].id = rail->id;
		now->rails[now->nr_rails].address = rail->state.address;
		now->rails[now->nr_rails].standby = rail->settings.standby;
		now->rails[now->nr_rails++].down = rail->state.reason;
	}
	WRITE_ONCE(node->speed, speed);

	/* The peers hear of a rail before its first probe reaches them. */
	if (memcmp(now, &node->description, sizeof(*now))) {
		memcpy(&node->description, now, sizeof(*now));
		publish(node);
		braid_node_announce(node);
	}
	list_for_each_entry(peer, &node->peers, link)
		braid_peer_update_paths(peer);
	braid_multicast_kick(node);
}

void braid_node_set_domain(struct braid_node *node, const char *domain)
{
	lockdep_assert_held(&node->mutex);

	strscpy(node->domain + 1, domain + 1, sizeof(node->domain) - 1);
	/* Half of a name might be another domain's. */
	smp_store_release(&node->domain[0], *domain);
}

/* For the next @for_ms, peers' QPs are to wait up to @ms for a sign of life. */
void braid_node_pause(struct braid_node *node, u32 ms, u32 for_ms)
{
	struct braid_peer *peer, *shard;

	guard(braid_noio)(&node->mutex);
	if (!for_ms && !node->pause_ms)
		return;
	node->pause_ms = ms;
	node->pause_until = ktime_get_ns() + BRAID_MS(for_ms);
	list_for_each_entry(peer, &node->peers, link) {
		braid_for_each_shard(peer, shard) {
			braid_peer_lock(shard);
			braid_conn_announce_pause(&shard->conn, ms, node->pause_until);
			braid_peer_run_unlock(shard);
		}
	}
}

void braid_node_ping(struct braid_node *node, const struct in6_addr *address)
{
	struct braid_peer *peer;

	guard(braid_noio)(&node->mutex);
	scoped_guard(rcu)
		peer = braid_claim_holder(node, address);
	if (!peer) {
		braid_search_start(node, address, NULL);
		return;
	}
	peer = braid_shard_busiest(peer);
	braid_peer_lock(peer);
	braid_conn_ping(&peer->conn);
	braid_peer_run_unlock(peer);
}

/* Gives rails that are polled a moment. Returns whether any has been busy of late. */
bool braid_node_poll(struct braid_node *node, bool (*done)(void *context), void *context)
{
	struct braid_rail *rail;
	bool busy = false;
	unsigned int id;

	guard(rcu)();
	local_bh_disable();
	for (id = 0; id < BRAID_MAX_RAILS; id++) {
		rail = rcu_dereference(node->rails[id]);
		if (rail && rail->port->ops->poll)
			busy |= rail->port->ops->poll(rail->port, done, context);
	}
	local_bh_enable();
	return busy;
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
static unsigned long announce(struct braid_node *node)
{
	unsigned long now = jiffies;
	bool unreached;

	if (node->announcements == U8_MAX)
		return MAX_JIFFY_OFFSET;
	if (time_before(now, node->announce_at))
		return node->announce_at - now;

	if (node->announcements < LINK_ANNOUNCEMENTS)
		braid_search_announce(node);
	unreached = braid_rules_greet(node);
	node->announce_at = now + (FIRST_ANNOUNCEMENT_GAP << node->announcements);
	if (node->announcements < MAX_ANNOUNCEMENT_SHIFT)
		node->announcements++;
	if (node->announcements >= LINK_ANNOUNCEMENTS && !unreached) {
		node->announcements = U8_MAX;
		return MAX_JIFFY_OFFSET;
	}
	return node->announce_at - now;
}

/* Perhaps it has restarted, or moved, or forgotten us. */
static void look_for(struct braid_peer *peer)
{
	struct braid_claim *claim;

	list_for_each_entry(claim, &peer->claims, link)
		braid_search_start(peer->node, &claim->address, NULL);
	braid_hello_describe(peer, true);
	if (braid_claims_contested(peer))
		braid_claims_challenge(peer);
}

/* Returns how long it can wait, or MAX_JIFFY_OFFSET. */
static unsigned long tend(struct braid_peer *peer)
{
	unsigned long delay;

	if (test_and_clear_bit(BRAID_PEER_SILENT, &peer->flags))
		look_for(peer);
	if (test_and_clear_bit(BRAID_PEER_OUTDATED, &peer->flags) &&
	    time_after_eq(jiffies, peer->asked_at + ASK_INTERVAL))
		braid_hello_describe(peer, true);
	delay = braid_claims_run(peer);

	if (list_empty(&peer->claims) && !braid_peer_flows(peer))
		braid_peer_destroy(peer);
	return delay;
}

static void control(struct work_struct *work)
{
	struct braid_node *node = container_of(work, struct braid_node, control.work);
	unsigned long delay = MAX_JIFFY_OFFSET, wanted;
	struct braid_endpoint *endpoint;
	struct braid_peer *peer, *next;

	guard(braid_noio)(&node->mutex);
	if (xchg(&node->changed, 0))
		braid_node_refresh(node);
	braid_hello_run(node);

	if (test_and_clear_bit(BRAID_PEER_SILENT, &node->limbo->flags))
		list_for_each_entry(endpoint, &node->limbo->conn.flows, flow.link)
			braid_search_start(node, &endpoint->address, NULL);
	list_for_each_entry_safe(peer, next, &node->peers, link) {
		wanted = tend(peer);
		delay = min(delay, wanted);
	}
	wanted = braid_search_run(node);
	delay = min(delay, wanted);
	wanted = announce(node);
	delay = min(delay, wanted);
	wanted = node->mesh ? braid_mesh_run(node->mesh) : delay;
	delay = min(delay, wanted);

	/* This leaves alone a kick that came meanwhile. */
	if (delay != MAX_JIFFY_OFFSET)
		queue_delayed_work(system_dfl_wq, &node->control, delay);
}

static int make_own_peers(struct braid_node *node)
{
	const u8 *id = node->netdev->dev_addr;
	__be64 token;
	int err;

	guard(braid_noio)(&node->mutex);
	node->limbo = braid_peer_create(node, id, 0, 0);
	if (!node->limbo)
		return -ENOMEM;
	get_random_bytes(&token, sizeof(token));
	node->self = braid_peer_create(node, id, token, token);
	err = node->self ? braid_peer_publish(node->self) : -ENOMEM;
	if (!err) {
		node->self->nr_shards = min(num_online_cpus(), BRAID_MAX_SHARDS);
		err = braid_local_open(node);
	}
	if (err) {
		if (node->self)
			braid_peer_destroy(node->self);
		braid_peer_destroy(node->limbo);
	}
	return err;
}

int braid_node_init(struct braid_node *node, struct net_device *netdev)
{
	int err;

	node->netdev = netdev;
	node->incarnation = get_random_u64();
	get_random_bytes(&node->secret, sizeof(node->secret));
	mutex_init(&node->mutex);
	spin_lock_init(&node->search_lock);
	spin_lock_init(&node->transfer_lock);
	init_waitqueue_head(&node->room);
	init_waitqueue_head(&node->transfer_ended);
	INIT_LIST_HEAD(&node->rail_list);
	INIT_LIST_HEAD(&node->peers);
	INIT_LIST_HEAD(&node->published);
	INIT_LIST_HEAD(&node->rules);
	INIT_LIST_HEAD(&node->searches);
	INIT_LIST_HEAD(&node->transfers);
	skb_queue_head_init(&node->greetings);
	INIT_DELAYED_WORK(&node->control, control);
	braid_multicast_init(node);

	node->counters = alloc_percpu(struct braid_counters);
	if (!node->counters)
		return -ENOMEM;
	err = braid_claims_init(node);
	if (err)
		goto free_counters;
	err = make_own_peers(node);
	if (err)
		goto free_claims;
	braid_node_changed(node);
	return 0;

free_claims:
	disable_delayed_work_sync(&node->control);
	braid_peers_flush();
	rhashtable_destroy(&node->claims);
free_counters:
	free_percpu(node->counters);
	return err;
}

/* Cuts the node off. QPs may outlast this, but reach only each other. */
void braid_node_stop(struct braid_node *node)
{
	struct braid_rail *rail, *next;

	ASSERT_RTNL();

	disable_delayed_work_sync(&node->control);
	scoped_guard(braid_noio, &node->mutex) {
		/* Our addresses are free at once for whoever comes next. */
		node->description.nr_addresses = 0;
		node->description.nr_rails = 0;
		publish(node);
	}
	list_for_each_entry_safe(rail, next, &node->rail_list, link)
		braid_rail_remove(rail);
}

/* The node has been stopped, and has no endpoints. */
void braid_node_destroy(struct braid_node *node)
{
	struct braid_peer *peer, *next;

	braid_multicast_stop(node);
	braid_search_purge(node);
	scoped_guard(braid_noio, &node->mutex) {
		list_for_each_entry_safe(peer, next, &node->peers, link)
			braid_peer_destroy(peer);
		braid_peer_destroy(node->self);
		braid_peer_destroy(node->limbo);
		braid_rules_purge(node);
	}
	braid_local_close(node);
	braid_peers_flush();
	braid_mesh_free(node->mesh);
	skb_queue_purge(&node->greetings);
	skb_queue_purge(&node->multicast.rosters);
	WARN_ON(atomic_read(&node->held));
	rhashtable_destroy(&node->claims);
	free_percpu(node->counters);
	mutex_destroy(&node->mutex);
	memzero_explicit(&node->key, sizeof(node->key));
}

int braid_transport_init(void)
{
	int err = braid_peers_init();

	if (err)
		return err;
	err = braid_udp_init();
	if (err)
		braid_peers_exit();
	return err;
}

void braid_transport_exit(void)
{
	braid_udp_exit();
	braid_peers_exit();
	braid_buffers_exit();
	WARN(atomic_read(&braid_objects), "%d objects leaked\n",
	     atomic_read(&braid_objects));
}
