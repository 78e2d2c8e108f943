// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Single-path senders to compare with. Both acknowledge every packet.
 *
 * Go-back-N stands for RoCE. It takes packets only in order, asks once for a
 * missing one, and answers marks as MP-RDMA does, in place of DCQCN.
 *
 * CUBIC follows RFC 9438, with HyStart's delay test and without ECN. With SACK
 * every packet that arrives is of use, so it need not model repeats.
 */
#include <math.h>

#include "rival.h"

#define ACK_SIZE	24
#define FIRST_WINDOW	10
#define ROCE_WINDOW	128

#define CUBIC_C		0.4
#define CUBIC_BETA	0.7
#define TCP_TIMEOUT	BRAID_MS(200)

/* Windows are in packets. @open is the oldest packet in flight. */
struct rival {
	enum sim_protocol protocol;
	struct sim_host *from;
	struct sim_host *to;
	struct sim_event timer;
	u8 vpath;
	u32 next;
	u32 open;
	u32 recovered;
	u64 least_rtt;
	u64 rtt;
	double window;
	double peak;
	double reno;
	u64 cut_at;

	u32 expected;
	bool asked;
	u64 answer_at;
	u64 bytes;
};

struct header {
	struct rival *rival;
	u64 sent_at;
	u32 number;
	bool marked;
	bool gap;
};

static struct sim_packet *make(const struct header *header, u32 length,
			       struct sim_host *from, struct sim_host *to,
			       void (*deliver)(struct sim_packet *packet))
{
	struct sim_packet *packet = sim_packet_alloc(length);

	memcpy(packet->bytes, header, sizeof(*header));
	packet->from = from->first_port;
	packet->to = to->first_port;
	packet->vpath = header->rival->vpath;
	packet->deliver = deliver;
	return packet;
}

static struct header unpack(struct sim_packet *packet)
{
	struct header header;

	memcpy(&header, packet->bytes, sizeof(header));
	header.marked |= packet->marked;
	sim_free(packet);
	return header;
}

static void receive_ack(struct sim_packet *packet);

static void answer(struct sim_packet *packet)
{
	packet->deliver = receive_ack;
	sim_net_send(packet);
}

static void receive_data(struct sim_packet *packet)
{
	struct header header = unpack(packet);
	struct rival *rival = header.rival;
	struct sim_host *host = rival->to;

	if (rival->protocol == SIM_CUBIC || header.number == rival->expected) {
		rival->bytes += SIM_PAYLOAD;
		rival->expected = header.number + 1;
		rival->asked = false;
	} else if (header.number > rival->expected) {
		if (rival->asked)
			return;
		rival->asked = true;
		header.gap = true;
	}
	header.number = rival->expected;

	/* Both hosts' delays are taken here, and keep the ACKs in order. */
	if (rival->answer_at <= sim.now)
		rival->answer_at = max(sim.now, host->frozen_until) +
				   2 * host->batch + sim_below(2 * host->jitter);
	packet = make(&header, ACK_SIZE, host, rival->from, answer);
	sim_at(&packet->event, rival->answer_at);
}

static void send_more(struct rival *rival)
{
	struct header header = { .rival = rival, .sent_at = sim.now };

	while (rival->next - rival->open + 1 <= rival->window) {
		header.number = rival->next++;
		sim_net_send(make(&header, SIM_PACKET, rival->from, rival->to,
				  receive_data));
	}
	sim_at(&rival->timer, sim.now + (rival->protocol == SIM_CUBIC ?
					 rival->rtt + TCP_TIMEOUT : 4 * rival->rtt));
}

static void cubic_cut(struct rival *rival, double factor)
{
	bool yields = rival->window < rival->peak;

	rival->peak = rival->window * (yields ? (1 + CUBIC_BETA) / 2 : 1);
	rival->window = max(rival->window * factor, 2.0);
	rival->reno = rival->window;
	rival->cut_at = sim.now;
	rival->recovered = rival->next;
}

static void cubic_grow(struct rival *rival)
{
	double time = (double)(sim.now - rival->cut_at + rival->least_rtt) / 1e9;
	double goal;

	if (!rival->cut_at) {
		if (++rival->window >= 16 && rival->rtt > rival->least_rtt + BRAID_MS(4))
			cubic_cut(rival, 1);
		return;
	}
	rival->reno += 3 * (1 - CUBIC_BETA) / (1 + CUBIC_BETA) / rival->window;
	time -= cbrt(rival->peak * (1 - CUBIC_BETA) / CUBIC_C);
	goal = max(rival->peak + CUBIC_C * time * time * time, rival->reno);
	rival->window += clamp(goal / rival->window - 1, 0.0, 0.5);
}

static void receive_ack(struct sim_packet *packet)
{
	struct header header = unpack(packet);
	struct rival *rival = header.rival;

	if (header.number < rival->open)
		return;
	rival->rtt = sim.now - header.sent_at;
	rival->least_rtt = min(rival->least_rtt, rival->rtt);
	if (rival->protocol == SIM_GO_BACK_N) {
		rival->window += header.marked ? -0.5 : 1 / rival->window;
		rival->window = clamp_t(double, rival->window, 1, ROCE_WINDOW);
		if (header.gap || header.number > rival->next)
			rival->next = header.number;
	} else if (rival->open >= rival->recovered) {
		if (header.number > rival->open + 1)
			cubic_cut(rival, CUBIC_BETA);
		else
			cubic_grow(rival);
	}
	rival->open = header.number;
	send_more(rival);
}

static void time_out(struct sim_event *event)
{
	struct rival *rival = container_of(event, struct rival, timer);

	if (sim.closing)
		return;
	if (rival->protocol == SIM_CUBIC) {
		cubic_cut(rival, 0);
		rival->open = rival->next;
	} else {
		rival->next = rival->open;
	}
	send_more(rival);
}

const u64 *sim_rival_start(enum sim_protocol protocol, struct sim_host *from,
			   struct sim_host *to)
{
	struct rival *rival = sim_keep(sizeof(*rival));

	*rival = (struct rival) {
		.protocol = protocol,
		.from = from,
		.to = to,
		.timer.fire = time_out,
		.vpath = sim_below(BRAID_VPATHS),
		.least_rtt = BRAID_NEVER,
		.rtt = 16 * (sim_port(from, 0)->out.medium.delay + from->jitter),
		.window = FIRST_WINDOW,
	};
	send_more(rival);
	return &rival->bytes;
}
