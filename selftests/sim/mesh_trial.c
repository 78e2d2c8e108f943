// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The hosts of the mesh: what they send, and the check of what they receive.
 */
#include <math.h>

#include "../kunit/model/system.h"
#include "mesh_trial.h"

#define MTU		2048
/* LRH, BTH, DETH and two CRCs. Multicast needs a GRH as well. */
#define HEADER_BYTES	34
#define GRH_BYTES	40
/* Long enough for the background to fill the queues that it will. */
#define WARM_UP_NS	BRAID_US(200)
/* The background stops here, in case the messages never arrive. */
#define LIMIT_NS	BRAID_MS(1000)

static struct {
	const struct mesh_trial *trial;
	bool multicast;
	unsigned short random[3];
	u32 sources[MESH_HOSTS];
	u32 members[MESH_HOSTS];
	bool started;
	u64 unfinished;
	u32 owed[MESH_HOSTS][MESH_HOSTS];
	u64 finish[MESH_HOSTS];
} run;

static void __attribute__((noreturn)) give_up(const char *why)
{
	printf("%u bytes, %u sources, %u members, %u%% load, %u lanes, %s: %s: missed\n",
	       run.trial->bytes, run.trial->sources, run.trial->members, run.trial->load,
	       run.trial->lanes, run.multicast ? "multicast" : "unicast", why);
	exit(1);
}

static u32 below(u32 limit)
{
	return erand48(run.random) * limit;
}

static void shuffle_hosts(u32 *hosts)
{
	u32 i, j;

	for (i = 0; i < MESH_HOSTS; i++) {
		j = below(i + 1);
		hosts[i] = hosts[j];
		hosts[j] = i;
	}
}

static u32 header_bytes(void)
{
	return HEADER_BYTES + (run.multicast ? GRH_BYTES : 0);
}

static void send_message(struct mesh_packet packet)
{
	u32 sent;

	for (sent = 0; sent < run.trial->bytes; sent += MTU) {
		packet.bytes = min(run.trial->bytes - sent, MTU) + header_bytes();
		mesh_send(&packet);
	}
}

/* Each source starts at a different member, so that unicast has no needless hot spot. */
static void start_source(u32 index)
{
	const struct mesh_trial *trial = run.trial;
	u32 i, first = index * trial->members / trial->sources;
	struct mesh_packet packet = {
		.source = run.sources[index],
		.level = trial->apart ? 0 : index % MESH_LANES,
		.multicast = run.multicast,
	};

	for (i = 0; i < trial->members; i++) {
		packet.destination = run.members[(first + i) % trial->members];
		if (packet.destination == packet.source)
			continue;
		run.owed[packet.source][packet.destination] = trial->bytes;
		run.unfinished++;
		if (run.multicast)
			mesh_join(packet.source, packet.destination);
		else
			send_message(packet);
	}
	if (run.multicast)
		send_message(packet);
}

/* Full packets to any other host, at random times. */
static void plan_background(u32 host)
{
	double mean_gap = (MTU + HEADER_BYTES) * 100.0 / run.trial->load;

	mesh_wake(host, -mean_gap * log(1 - erand48(run.random)));
}

static void send_background(u32 host)
{
	struct mesh_packet packet = { MTU + HEADER_BYTES, host, .background = true };

	packet.destination = (host + 1 + below(MESH_HOSTS - 1)) % MESH_HOSTS;
	packet.level = below(MESH_LANES);
	if (run.trial->apart)
		packet.level = 1;
	mesh_send(&packet);
}

/* The first call at the end of the warm-up starts the messages. */
void mesh_woken(u32 host)
{
	u32 i;

	if (!run.started && mesh_now() == WARM_UP_NS) {
		run.started = true;
		for (i = 0; i < run.trial->sources; i++)
			start_source(i);
	} else if ((!run.started || run.unfinished) && mesh_now() < LIMIT_NS) {
		send_background(host);
		plan_background(host);
	}
}

void mesh_received(u32 host, const struct mesh_packet *packet)
{
	u32 *owed = &run.owed[packet->source][host], bytes = packet->bytes - header_bytes();

	if (!packet->multicast && host != packet->destination)
		give_up("a packet reached the wrong host");
	if (packet->background)
		return;
	if (bytes > *owed)
		give_up("a host got more than it was sent");
	*owed -= bytes;
	run.unfinished -= !*owed;
	run.finish[packet->source] = mesh_now() - WARM_UP_NS;
}

/* A lone source keeps its link busy, and its packets meet no others. */
static u64 idle_time(void)
{
	u32 i, hops, member, source = run.sources[0], bytes = run.trial->bytes;
	u64 message = bytes + DIV_ROUND_UP(bytes, MTU) * header_bytes(), sent = 0, last = 0;

	for (i = 0; i < run.trial->members; i++) {
		member = run.members[i];
		if (member == source)
			continue;
		hops = abs((int)(member % MESH_SIDE - source % MESH_SIDE)) +
		       abs((int)(member / MESH_SIDE - source / MESH_SIDE));
		sent = run.multicast ? message : sent + message;
		last = max(last, sent + (hops + 1) * (MESH_WIRE_NS + MESH_SWITCH_NS));
	}
	return last + MESH_WIRE_NS;
}

/*
 * Returns the mean time, in microseconds, in which a message reaches the last of
 * its members. A seed gives the same hosts and background however it is sent.
 */
double mesh_time(const struct mesh_trial *trial, bool multicast, u64 seed)
{
	u64 mixed = seed * 0x9e3779b97f4a7c15ULL >> 16;
	double total = 0;
	u32 i;

	memset(&run, 0, sizeof(run));
	run.trial = trial;
	run.multicast = multicast;
	for (i = 0; i < ARRAY_SIZE(run.random); i++)
		run.random[i] = mixed >> 16 * i;
	shuffle_hosts(run.sources);
	shuffle_hosts(run.members);

	mesh_begin(trial->lanes);
	mesh_wake(0, WARM_UP_NS);
	for (i = 0; trial->load && i < MESH_HOSTS; i++)
		plan_background(i);
	if (!mesh_run())
		give_up("packets are stuck");
	if (run.unfinished)
		give_up("a member lacks part of a message");
	if (trial->sources == 1 && !trial->load && run.finish[run.sources[0]] != idle_time())
		give_up("the time on an idle mesh is not the calculated one");

	for (i = 0; i < trial->sources; i++)
		total += run.finish[run.sources[i]];
	return total / trial->sources / NSEC_PER_USEC;
}
