/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The network: a leaf-spine fabric of one-way links. With one leaf it is a star.
 */
#ifndef BRAID_MODEL_NET_H
#define BRAID_MODEL_NET_H

#include "world.h"

/* Ethernet, IPv4 and UDP. */
#define SIM_OVERHEAD	42

/**
 * struct sim_faults - what is wrong with a link
 * @reorder: the chance that a packet takes up to @jitter longer
 * @hole: unless 0, packets larger than this vanish
 */
struct sim_faults {
	u32 loss;
	u32 duplicate;
	u32 reorder;
	u32 jitter;
	u32 hole;
};

/**
 * struct sim_medium - what a link is made of
 * @rate: in Mb/s
 * @slowdown: unless 0, divides @rate
 * @queue: in bytes
 * @bucket: bytes that pass at once after a lull, as in a token bucket
 * @mark_from: the queue at which RED starts to mark
 * @mark_all: the queue at which it marks every packet, or 0 without ECN
 */
struct sim_medium {
	u32 rate;
	u32 delay;
	u32 queue;
	u32 bucket;
	u32 slowdown;
	u32 mark_from;
	u32 mark_all;
};

/* It leads to @next, or else to a port. */
struct sim_link {
	struct sim_medium medium;
	struct sim_faults faults;
	struct sim_switch *next;
	u64 busy_until;
	u32 carry;
	u64 packets;
	u64 overflows;
};

/* Each link of @down serves @stride ports, from @first on. The rest go @up. */
struct sim_switch {
	struct sim_link *down;
	struct sim_link *up;
	u32 nr_down;
	u32 nr_up;
	u32 first;
	u32 stride;
	u32 salt;
};

struct sim_port {
	struct sim_link out;
	struct sim_link *in;
	struct sim_host *host;
	u8 rail;
};

/*
 * A buffer of the core's, and on a link a single packet. One of another protocol
 * ends at @deliver instead of a host.
 */
struct sim_packet {
	struct braid_buf buf;
	struct sim_event event;
	struct list_head link;
	struct sim_switch *next;
	void (*deliver)(struct sim_packet *packet);
	u32 from;
	u32 to;
	u32 length;
	u8 vpath;
	bool marked;
	u8 bytes[];
};

struct sim_net {
	struct sim_port *ports;
	struct sim_switch *leaves;
	struct sim_switch *spines;
	u32 nr_ports;
	u32 nr_leaves;
	u32 nr_spines;
};

extern struct sim_net sim_net;

void sim_net_build(u32 leaves, u32 ports_each, u32 spines,
		   const struct sim_medium *edge, const struct sim_medium *trunk);
struct sim_packet *sim_packet_alloc(u32 length);
void sim_net_send(struct sim_packet *packet);

static inline struct sim_packet *sim_packet_of(struct braid_buf *buf)
{
	return container_of(buf, struct sim_packet, buf);
}

#endif
