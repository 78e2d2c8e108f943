// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The dump of the generic netlink family: one record to a message.
 */
#include <net/genetlink.h>

#include "device.h"
#include "vf_ext/vf_ext.h"

/*
 * One round of a dump.
 *
 * @skip: records of this device that earlier rounds have sent
 * @seen: records of this device that this round has come to
 */
struct report {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	struct braid_node *node;
	long skip;
	long seen;
};

typedef int put_fn(struct sk_buff *skb, const void *object);

/* Returns false if the message is full. */
static bool record(struct report *report, enum braid_attr type, put_fn *put,
		   const void *object)
{
	struct sk_buff *skb = report->skb;
	struct nlattr *nest = NULL;
	void *header;

	if (report->seen >= report->skip) {
		header = genlmsg_put(skb, NETLINK_CB(report->cb->skb).portid,
				     report->cb->nlh->nlmsg_seq, &braid_family, NLM_F_MULTI,
				     BRAID_CMD_GET);
		if (!header)
			return false;
		if (!nla_put_string(skb, BRAID_A_NAME, report->node->netdev->name))
			nest = nla_nest_start(skb, type);
		if (!nest || put(skb, object)) {
			genlmsg_cancel(skb, header);
			return false;
		}
		nla_nest_end(skb, nest);
		genlmsg_end(skb, header);
	}
	report->seen++;
	return true;
}

static int put_flag(struct sk_buff *skb, int type, bool set)
{
	return set ? nla_put_flag(skb, type) : 0;
}

static int put_text(struct sk_buff *skb, int type, const char *text)
{
	return *text ? nla_put_string(skb, type, text) : 0;
}

static int put_addresses(struct sk_buff *skb, int type, const struct braid_peer *peer)
{
	unsigned int i;

	for (i = 0; i < peer->description.nr_addresses; i++)
		if (nla_put_in6_addr(skb, type, &peer->description.addresses[i]))
			return -EMSGSIZE;
	return 0;
}

static int put_rail_address(struct sk_buff *skb, int type, const struct braid_rail *rail,
			    const struct braid_rail_address *address)
{
	char text[BRAID_ADDRESS_TEXT];

	rail->port->ops->format(address, &rail->state.address, text);
	return put_text(skb, type, text);
}

static int put_mesh(struct sk_buff *skb, struct braid_mesh *mesh)
{
	struct nlattr *nest = nla_nest_start(skb, BRAID_A_DEVICE_MESH);
	struct braid_xy_point place;
	struct braid_xy_grid grid;
	u8 rival[BRAID_ID_SIZE];
	bool contested = braid_mesh_state(mesh, &place, &grid, rival);

	if (!nest || nla_put_uint(skb, BRAID_A_GRID_X, place.x) ||
	    nla_put_uint(skb, BRAID_A_GRID_Y, place.y) ||
	    nla_put_uint(skb, BRAID_A_GRID_COLUMNS, grid.columns) ||
	    nla_put_uint(skb, BRAID_A_GRID_ROWS, grid.rows) ||
	    put_flag(skb, BRAID_A_GRID_RING_X, grid.ring_x) ||
	    put_flag(skb, BRAID_A_GRID_RING_Y, grid.ring_y) ||
	    (contested && nla_put(skb, BRAID_A_GRID_RIVAL, sizeof(rival), rival)))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int put_node(struct sk_buff *skb, const void *object)
{
	const struct braid_device *device = container_of(object, struct braid_device, node);
	const struct braid_node *node = object;

	return nla_put(skb, BRAID_A_DEVICE_ID, BRAID_ID_SIZE, node->netdev->dev_addr) ||
	       put_addresses(skb, BRAID_A_DEVICE_ADDRESS, node->self) ||
	       put_flag(skb, BRAID_A_DEVICE_UP, netif_running(node->netdev)) ||
	       put_text(skb, BRAID_A_DEVICE_DOMAIN, node->domain) ||
	       put_flag(skb, BRAID_A_DEVICE_KEYED, node->keyed) ||
	       (node->mesh && put_mesh(skb, node->mesh)) ||
	       put_flag(skb, BRAID_A_DEVICE_AUTO, device->adoption.wanted);
}

static int put_address(struct sk_buff *skb, int type, const struct in6_addr *address)
{
	return ipv6_addr_any(address) ? 0 : nla_put_in6_addr(skb, type, address);
}

static int put_settings(struct sk_buff *skb, const struct braid_rail_settings *settings)
{
	return put_address(skb, BRAID_A_RAIL_GATEWAY, &settings->gateway) ||
	       put_address(skb, BRAID_A_RAIL_GID, &settings->gid) ||
	       put_flag(skb, BRAID_A_RAIL_STANDBY, settings->standby) ||
	       (settings->dscp && nla_put_u8(skb, BRAID_A_RAIL_DSCP, settings->dscp)) ||
	       (settings->sl && nla_put_u8(skb, BRAID_A_RAIL_SL, settings->sl)) ||
	       (settings->pkey && nla_put_u16(skb, BRAID_A_RAIL_PKEY, settings->pkey));
}

static int put_function(struct sk_buff *skb, const struct braid_function *function)
{
	return put_text(skb, BRAID_A_RAIL_FUNCTION, function->name) ||
	       put_text(skb, BRAID_A_RAIL_PARENT, function->parent) ||
	       put_flag(skb, BRAID_A_RAIL_VIRTUAL, function->virtual) ||
	       (*function->name && function->numa_node != NUMA_NO_NODE &&
		nla_put_uint(skb, BRAID_A_RAIL_NUMA_NODE, function->numa_node));
}

static int put_rail(struct sk_buff *skb, const void *object)
{
	char neighbour[BRAID_NEIGHBOUR_SIZE + sizeof(" at 00,00")] = "";
	const struct braid_rail *rail = object;
	enum braid_reason reason = rail->state.reason;

	if (rail->cable)
		reason = braid_cable_state(rail->cable, neighbour, sizeof(neighbour));
	return nla_put_string(skb, BRAID_A_RAIL_NAME, rail->name) ||
	       put_settings(skb, &rail->settings) ||
	       put_flag(skb, BRAID_A_RAIL_AUTO, rail->origin == BRAID_RAIL_ADOPTED) ||
	       nla_put_string(skb, BRAID_A_RAIL_KIND, rail->port->ops->name) ||
	       put_text(skb, BRAID_A_RAIL_DEVICE, rail->state.device) ||
	       put_function(skb, &rail->state.function) ||
	       put_rail_address(skb, BRAID_A_RAIL_ADDRESS, rail, &rail->state.address) ||
	       nla_put_uint(skb, BRAID_A_RAIL_MTU, rail->state.mtu) ||
	       put_text(skb, BRAID_A_RAIL_NEIGHBOUR, neighbour) ||
	       nla_put_uint(skb, BRAID_A_RAIL_REASON, reason);
}

static int put_rule(struct sk_buff *skb, const void *object)
{
	const struct braid_rule *rule = object;

	return nla_put_in6_addr(skb, BRAID_A_RULE_PREFIX, &rule->prefix) ||
	       nla_put_u8(skb, BRAID_A_RULE_PREFIX_LEN, 128 - rule->host_bits) ||
	       nla_put_in6_addr(skb, BRAID_A_RULE_VIA, &rule->via) ||
	       nla_put_u8(skb, BRAID_A_RULE_VIA_LEN, 128 - rule->host_bits);
}

static int put_conflict(struct sk_buff *skb, const void *object)
{
	const struct braid_claim *claim = object;
	struct braid_peer *holder;

	guard(rcu)();
	holder = braid_claim_holder(claim->peer->node, &claim->address);
	return nla_put_in6_addr(skb, BRAID_A_CONFLICT_ADDRESS, &claim->address) ||
	       (holder && nla_put(skb, BRAID_A_CONFLICT_HOLDER, BRAID_ID_SIZE,
				  braid_peer_id(holder))) ||
	       nla_put(skb, BRAID_A_CONFLICT_CLAIMANT, BRAID_ID_SIZE,
		       braid_peer_id(claim->peer));
}

static const char *kind_in_use(const struct braid_conn *conn)
{
	const struct braid_peer_path *path;

	list_for_each_entry(path, &conn->paths, core.link)
		if (braid_path_carries(&path->core))
			return path->route->port->ops->name;
	return "";
}

static int put_peer(struct sk_buff *skb, const void *object)
{
	const struct braid_conn *conn = object;
	struct braid_peer *peer = container_of_const(conn, struct braid_peer, conn)->first;

	return nla_put(skb, BRAID_A_PEER_ID, BRAID_ID_SIZE, braid_peer_id(peer)) ||
	       put_addresses(skb, BRAID_A_PEER_ADDRESS, peer) ||
	       put_text(skb, BRAID_A_PEER_VIA, kind_in_use(conn)) ||
	       (conn->paused_until > conn->now &&
		nla_put_uint(skb, BRAID_A_PEER_PAUSE,
			     div_u64(conn->paused_until - conn->now, NSEC_PER_MSEC))) ||
	       nla_put_uint(skb, BRAID_A_PEER_SHARDS, list_count_nodes(&peer->shards)) ||
	       nla_put_uint(skb, BRAID_A_PEER_QPS, braid_peer_flows(peer));
}

/* A path as its peer's busiest shard finds it, with the traffic of them all. */
struct path_total {
	const struct braid_peer_path *path;
	u64 window, tx_rate, rx_rate, tx_bytes, rx_bytes, tx_packets, lost_packets;
};

static struct path_total add_up(struct braid_peer *peer, const struct braid_peer_path *path)
{
	struct path_total total = { path };
	struct braid_peer *shard;
	struct braid_path *core;

	braid_for_each_shard(peer, shard) {
		braid_peer_lock(shard);
		core = braid_conn_find_path(&shard->conn, path->core.local_rail,
					    path->core.remote_rail);
		if (core) {
			if (core == &path->core || braid_conn_active(&shard->conn))
				total.window += core->window.size;
			total.tx_rate += braid_meter_rate(&core->tx, shard->conn.now);
			total.rx_rate += braid_meter_rate(&core->rx, shard->conn.now);
			total.tx_bytes += core->tx.bytes;
			total.rx_bytes += core->rx.bytes;
			total.tx_packets += core->tx_packets;
			total.lost_packets += core->lost_packets;
		}
		braid_peer_unlock(shard);
	}
	return total;
}

static int put_path(struct sk_buff *skb, const void *object)
{
	static const u8 states[] = {
		[BRAID_DOWN] = BRAID_PATH_DOWN,
		[BRAID_STALE] = BRAID_PATH_STALE,
		[BRAID_UP] = BRAID_PATH_UP,
	};
	const struct path_total *total = object;
	const struct braid_peer_path *path = total->path;
	const struct braid_path *core = &path->core;

	return nla_put_string(skb, BRAID_A_PATH_RAIL, path->rail->name) ||
	       put_rail_address(skb, BRAID_A_PATH_REMOTE, path->rail, &path->remote) ||
	       nla_put_uint(skb, BRAID_A_PATH_STATE, states[core->health]) ||
	       put_flag(skb, BRAID_A_PATH_CARRIES, braid_path_carries(core)) ||
	       nla_put_uint(skb, BRAID_A_PATH_REASON, braid_peer_path_reason(path)) ||
	       nla_put_uint(skb, BRAID_A_PATH_PACKET_SIZE, core->mtu) ||
	       nla_put_uint(skb, BRAID_A_PATH_PACKET_LIMIT, core->limit) ||
	       nla_put_uint(skb, BRAID_A_PATH_RTT, core->acked_at ? core->srtt : 0) ||
	       (core->acked_at &&
		nla_put_uint(skb, BRAID_A_PATH_ANSWERED,
			     div_u64(core->conn->now - core->acked_at, NSEC_PER_MSEC))) ||
	       nla_put_uint(skb, BRAID_A_PATH_WINDOW, total->window) ||
	       nla_put_uint(skb, BRAID_A_PATH_TX_RATE, total->tx_rate) ||
	       nla_put_uint(skb, BRAID_A_PATH_RX_RATE, total->rx_rate) ||
	       nla_put_uint(skb, BRAID_A_PATH_TX_BYTES, total->tx_bytes) ||
	       nla_put_uint(skb, BRAID_A_PATH_RX_BYTES, total->rx_bytes) ||
	       nla_put_uint(skb, BRAID_A_PATH_TX_PACKETS, total->tx_packets) ||
	       nla_put_uint(skb, BRAID_A_PATH_LOST_PACKETS, total->lost_packets);
}

static bool report_peer(struct report *report, struct braid_peer *peer)
{
	struct braid_peer *shard = braid_shard_busiest(peer);
	struct braid_peer_path *path;
	struct path_total total;
	bool room;

	braid_peer_lock(shard);
	/* An idle peer's routes are looked up only when somebody asks. */
	if (report->seen >= report->skip)
		braid_peer_review(shard);
	room = record(report, BRAID_A_PEER, put_peer, &shard->conn);
	braid_peer_run_unlock(shard);
	/* The node's mutex keeps the list as it is. */
	list_for_each_entry(path, &shard->conn.paths, core.link) {
		total = add_up(peer, path);
		braid_peer_lock(shard);
		room = room && record(report, BRAID_A_PATH, put_path, &total);
		braid_peer_unlock(shard);
	}
	return room;
}

static bool report_device(struct report *report)
{
	struct braid_node *node = report->node;
	struct braid_claim *claim;
	struct braid_peer *peer;
	struct braid_rail *rail;
	struct braid_rule *rule;

	guard(braid_noio)(&node->mutex);
	if (!report->skip) {
		if (xchg(&node->changed, 0))
			braid_node_refresh(node);
		braid_claims_review(node);
	}
	if (!record(report, BRAID_A_DEVICE, put_node, node))
		return false;
	list_for_each_entry(rail, &node->rail_list, link)
		if (!record(report, BRAID_A_RAIL, put_rail, rail))
			return false;
	list_for_each_entry(rule, &node->rules, link)
		if (!record(report, BRAID_A_RULE, put_rule, rule))
			return false;
	list_for_each_entry(peer, &node->peers, link)
		list_for_each_entry(claim, &peer->claims, link)
			if (claim->contested &&
			    !record(report, BRAID_A_CONFLICT, put_conflict, claim))
				return false;
	list_for_each_entry(peer, &node->peers, link)
		if (!report_peer(report, peer))
			return false;
	return true;
}

/* Between rounds, the callback keeps how many devices and records are done. */
int braid_report(struct sk_buff *skb, struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	long *devices = &cb->args[0], *records = &cb->args[1], index = 0;
	struct braid_device *device;
	struct report report;
	int err = 0;

	rtnl_lock();
	list_for_each_entry(device, &braid_devices, link) {
		if (!braid_device_matches(device, genl_info_net(info), info->attrs[BRAID_A_NAME]) ||
		    index++ < *devices)
			continue;
		report = (struct report) { skb, cb, &device->node, *records };
		if (!report_device(&report)) {
			*records = report.seen;
			err = -EMSGSIZE;
			break;
		}
		*devices = index;
		*records = 0;
	}
	rtnl_unlock();
	return err;
}
