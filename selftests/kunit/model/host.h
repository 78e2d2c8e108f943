/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Hosts, which stand in for the module's peers, rails and engine.
 */
#ifndef BRAID_MODEL_HOST_H
#define BRAID_MODEL_HOST_H

#include "net.h"

#define SIM_DATAGRAMS	64

/**
 * struct sim_host - a device, with @rails ports from @first_port on
 * @limit: the largest packet that new paths allow
 * @lends: the rails whose new paths can fetch, a bit each
 * @standby: those whose new paths stand by
 * @near: new paths on rail 0 are within one kernel, and it may take the short cut
 * @transient: its rails want their buffers back
 * @crossed: new peers get a path for every pair of rails, not just like ones
 * @batch: how long packets wait for others, which offload then joins them with
 * @jitter: up to how much longer, at random
 * @frozen_until: it neither receives nor runs the core before then
 * @budget: for held frames, of which @charged is in use
 * @forgetful: it has lost a path, and so what had arrived on it
 */
struct sim_host {
	u32 first_port;
	u8 rails;
	u16 lends;
	u16 standby;
	bool near;
	bool transient;
	bool crossed;
	bool forgetful;
	u32 limit;
	u32 burst_limit;
	u32 batch;
	u32 jitter;
	u64 frozen_until;
	u32 budget;
	u32 charged;
	struct list_head peers;
	struct list_head backlog;
	struct sim_event poll;
	u64 counters[BRAID_CORE_COUNTS];
};

/* What @host knows of @far->host. Datagrams have a bit each in @delivered. */
struct sim_peer {
	struct braid_conn conn;
	struct list_head link;
	struct sim_host *host;
	struct sim_peer *far;
	struct sim_event timer;
	u32 nr_datagrams;
	u64 delivered;
};

extern struct sim_host *sim_hosts;
extern u32 sim_nr_hosts;

/* host.c */
void sim_hosts_build(u8 rails);
bool sim_hosts_end(void);
void sim_host_receive(struct sim_host *host, struct sim_packet *packet);
void sim_host_plug(struct sim_host *host, u8 rail, bool in);
void sim_host_set_limit(struct sim_host *host, u8 rail, u32 limit);
void sim_host_pause(struct sim_host *host, u32 ms);
struct sim_peer *sim_peer(struct sim_host *host, struct sim_host *other);
struct braid_conn *sim_peer_enter(struct sim_peer *peer);

/* datagram.c */
void sim_datagram_send(struct sim_peer *peer, u32 length, bool urgent);

static inline struct sim_peer *sim_peer_of(struct braid_conn *conn)
{
	return container_of(conn, struct sim_peer, conn);
}

static inline struct sim_port *sim_port(const struct sim_host *host, u8 rail)
{
	return &sim_net.ports[host->first_port + rail];
}

#endif
