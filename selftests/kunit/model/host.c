// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "qp.h"

#define TOKEN		cpu_to_be64(0x746f6b656e)
#define MAX_JOINED	65000
#define MIN_LOAN	4096
#define MAX_LOAN	(256 << 10)

struct sim_host *sim_hosts;
u32 sim_nr_hosts;

/* For any call into the core, which then runs as it would after the lock. */
struct braid_conn *sim_peer_enter(struct sim_peer *peer)
{
	braid_conn_set_time(&peer->conn, sim.now);
	sim_by(&peer->timer, sim.now);
	return &peer->conn;
}

static void run(struct sim_event *event)
{
	struct sim_peer *peer = container_of(event, struct sim_peer, timer);
	u64 deadline = peer->host->frozen_until;

	if (sim.closing)
		return;
	if (deadline <= sim.now) {
		braid_conn_set_time(&peer->conn, sim.now);
		deadline = braid_conn_run(&peer->conn);
	}
	if (deadline != BRAID_NEVER)
		sim_by(event, deadline);
}

static void add_paths(struct sim_peer *peer, u8 rail)
{
	struct sim_host *host = peer->host;
	struct braid_path *path;
	u8 remote;

	for (remote = 0; remote < host->rails; remote++) {
		if ((remote != rail && !host->crossed) ||
		    braid_conn_find_path(&peer->conn, rail, remote))
			continue;
		path = sim_alloc(sizeof(*path));
		braid_path_add(sim_peer_enter(peer), path, rail, remote);
		path->tier = host->standby & BIT_ULL(rail) ? BRAID_TIER_STANDBY :
							     BRAID_TIER_NETWORK;
		if (host->near && !rail)
			path->tier = BRAID_TIER_KERNEL;
		path->lending.min_loan = host->lends & BIT_ULL(rail) ? MIN_LOAN : 0;
		path->lending.max_loan = MAX_LOAN;
		braid_path_set_limit(path, host->limit, host->burst_limit);
	}
}

static void remove_paths(struct sim_peer *peer, u8 rail)
{
	struct braid_path *path, *next;

	list_for_each_entry_safe(path, next, &peer->conn.paths, link) {
		if (path->local_rail == rail) {
			braid_path_remove(path);
			sim_free(path);
		}
	}
}

void sim_host_plug(struct sim_host *host, u8 rail, bool in)
{
	struct sim_peer *peer;

	host->forgetful = true;
	list_for_each_entry(peer, &host->peers, link) {
		sim_peer_enter(peer);
		if (in)
			add_paths(peer, rail);
		else
			remove_paths(peer, rail);
	}
}

void sim_host_set_limit(struct sim_host *host, u8 rail, u32 limit)
{
	struct braid_path *path;
	struct sim_peer *peer;

	list_for_each_entry(peer, &host->peers, link) {
		sim_peer_enter(peer);
		list_for_each_entry(path, &peer->conn.paths, link)
			if (path->local_rail == rail)
				braid_path_set_limit(path, limit, host->burst_limit);
	}
}

void sim_host_pause(struct sim_host *host, u32 ms)
{
	struct sim_peer *peer;

	list_for_each_entry(peer, &host->peers, link)
		braid_conn_announce_pause(sim_peer_enter(peer), ms, sim.now + BRAID_MS(ms));
}

static struct sim_peer *make_peer(struct sim_host *host)
{
	static const u8 id[BRAID_ID_SIZE];
	struct sim_peer *peer = sim_keep(sizeof(*peer));
	u8 rail;

	peer->host = host;
	peer->timer.fire = run;
	braid_conn_init(&peer->conn, id, id, TOKEN, sim_mix(sim_below(U32_MAX)));
	list_add_tail(&peer->link, &host->peers);
	for (rail = 0; rail < host->rails; rail++)
		add_paths(peer, rail);
	return peer;
}

/* The two are introduced if they have not met. */
struct sim_peer *sim_peer(struct sim_host *host, struct sim_host *other)
{
	struct sim_peer *peer;

	list_for_each_entry(peer, &host->peers, link)
		if (peer->far->host == other)
			return peer;
	peer = make_peer(host);
	peer->far = make_peer(other);
	peer->far->far = peer;
	return peer;
}

static void feed(struct sim_host *host, struct sim_packet *packet, u32 segment)
{
	struct sim_peer *peer = sim_peer(host, sim_net.ports[packet->from].host);
	struct braid_arrival arrival = {
		.buf = &packet->buf,
		.end = packet->length,
		.segment = segment,
		.rail = sim_net.ports[packet->to].rail,
		.marked = packet->marked,
	};

	packet->buf.transient = host->transient;
	if (braid_conn_receive(sim_peer_enter(peer), &arrival, TOKEN) &&
	    arrival.at != arrival.end)
		sim_fail("a packet for this connection was left over");
	if (host->transient)
		sim_free(packet);
}

/* Takes from the backlog what receive offload would hand over as one. */
static struct sim_packet *join(struct sim_host *host, struct sim_packet *first)
{
	struct sim_packet *packet, *next, *joined;
	u32 length = 0, at = 0;

	list_for_each_entry(packet, &host->backlog, link) {
		if (packet->from != first->from || packet->to != first->to ||
		    packet->vpath != first->vpath || packet->marked != first->marked ||
		    packet->length > first->length || length % first->length ||
		    length + packet->length > MAX_JOINED)
			break;
		length += packet->length;
	}
	joined = sim_packet_alloc(length);
	joined->from = first->from;
	joined->to = first->to;
	joined->marked = first->marked;
	list_for_each_entry_safe(packet, next, &host->backlog, link) {
		if (at == length)
			break;
		memcpy(joined->bytes + at, packet->bytes, packet->length);
		at += packet->length;
		list_del(&packet->link);
		sim_free(packet);
	}
	return joined;
}

static void poll_backlog(struct sim_event *event)
{
	struct sim_host *host = container_of(event, struct sim_host, poll);
	struct sim_packet *packet;
	u32 segment;

	if (host->frozen_until > sim.now && !sim.closing) {
		sim_at(event, host->frozen_until);
		return;
	}
	while (!list_empty(&host->backlog)) {
		packet = list_first_entry(&host->backlog, struct sim_packet, link);
		segment = packet->length;
		feed(host, join(host, packet), segment);
	}
}

void sim_host_receive(struct sim_host *host, struct sim_packet *packet)
{
	if (!host->batch && !host->poll.slot && host->frozen_until <= sim.now) {
		feed(host, packet, packet->length);
		return;
	}
	list_add_tail(&packet->link, &host->backlog);
	if (!host->poll.slot)
		sim_at(&host->poll, sim.now + host->batch +
				    (host->jitter ? sim_below(host->jitter) : 0));
}

/* Gives each run of @rails ports of the network a host. */
void sim_hosts_build(u8 rails)
{
	struct sim_host *host;
	u32 i;

	sim_nr_hosts = sim_net.nr_ports / rails;
	sim_hosts = sim_keep(sim_nr_hosts * sizeof(*host));
	for (i = 0; i < sim_nr_hosts; i++) {
		host = &sim_hosts[i];
		host->first_port = i * rails;
		host->rails = rails;
		host->limit = 1472;
		host->burst_limit = MAX_JOINED;
		host->budget = 256 << 20;
		host->poll.fire = poll_backlog;
		INIT_LIST_HEAD(&host->peers);
		INIT_LIST_HEAD(&host->backlog);
	}
	for (i = 0; i < sim_net.nr_ports; i++) {
		sim_net.ports[i].host = &sim_hosts[i / rails];
		sim_net.ports[i].rail = i % rails;
	}
	sim_qps_begin();
}

/* Takes the whole world down. Returns whether every check has held. */
bool sim_hosts_end(void)
{
	struct sim_host *host;
	struct sim_peer *peer;
	u8 rail;

	sim_qps_end();
	for (host = sim_hosts; host < sim_hosts + sim_nr_hosts; host++) {
		list_for_each_entry(peer, &host->peers, link) {
			for (rail = 0; rail < host->rails; rail++)
				remove_paths(peer, rail);
			braid_conn_destroy(&peer->conn);
			if (peer->conn.held || peer->conn.paths_up || peer->conn.nr_flows)
				sim_fail("a connection's accounts do not balance");
		}
		if (host->charged)
			sim_fail("%u bytes of the budget leaked", host->charged);
	}
	return sim_end();
}

void braid_host_count(struct braid_conn *conn, enum braid_core_counter counter,
		      u32 amount)
{
	sim_peer_of(conn)->host->counters[counter] += amount;
}

void *braid_host_alloc(size_t size, bool reserve)
{
	return sim_chance(sim.no_memory) ? NULL : sim_alloc(size);
}

void braid_host_free(void *memory)
{
	sim_free(memory);
}

bool braid_host_charge(struct braid_conn *conn, u32 bytes, bool reserve)
{
	struct sim_host *host = sim_peer_of(conn)->host;

	if (host->charged + bytes > host->budget)
		return false;
	host->charged += bytes;
	return true;
}

void braid_host_uncharge(struct braid_conn *conn, u32 bytes)
{
	struct sim_host *host = sim_peer_of(conn)->host;

	if (sim_check(bytes <= host->charged, "more budget returned than taken"))
		host->charged -= bytes;
}

struct braid_buf *braid_host_buf_alloc(struct braid_path *path, u32 size,
				       bool reserve)
{
	return sim_chance(sim.no_memory) ? NULL : &sim_packet_alloc(size)->buf;
}

void braid_host_buf_free(struct braid_buf *buf)
{
	sim_free(sim_packet_of(buf));
}

static bool within(struct braid_buf *buf, u32 at, u32 length)
{
	return sim_check((u64)at + length <= sim_packet_of(buf)->length,
			 "%u bytes at %u are outside their buffer", length, at);
}

void braid_host_buf_read(struct braid_buf *buf, u32 at, void *to, u32 length)
{
	if (within(buf, at, length))
		memcpy(to, sim_packet_of(buf)->bytes + at, length);
}

void braid_host_buf_write(struct braid_buf *buf, u32 at, const void *from,
			  u32 length)
{
	if (within(buf, at, length))
		memcpy(sim_packet_of(buf)->bytes + at, from, length);
}

void braid_host_buf_copy(struct braid_buf *to, u32 to_at, struct braid_buf *from,
			 u32 from_at, u32 length)
{
	if (within(from, from_at, length))
		braid_host_buf_write(to, to_at, sim_packet_of(from)->bytes + from_at,
				     length);
}

void braid_host_transmit(struct braid_path *path, struct braid_buf *buf,
			 u32 length, u32 segment, u8 vpath)
{
	struct sim_peer *peer = sim_peer_of(path->conn);
	struct sim_packet *packet;
	u32 at;

	if (segment > path->limit || vpath >= BRAID_VPATHS ||
	    length > segment * BRAID_BURST_PACKETS)
		sim_fail("the rail cannot take %u bytes in packets of %u", length, segment);
	for (at = 0; at < length; at += segment) {
		packet = sim_packet_alloc(min(segment, length - at));
		braid_host_buf_read(buf, at, packet->bytes, packet->length);
		packet->from = peer->host->first_port + path->local_rail;
		packet->to = peer->far->host->first_port + path->remote_rail;
		packet->vpath = vpath;
		sim_net_send(packet);
	}
	braid_host_buf_free(buf);
}

void braid_host_health_changed(struct braid_path *path)
{
}

void braid_host_probed(struct braid_path *path, struct braid_buf *buf,
		       u32 description)
{
}
