// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Sends numbered messages to a group from some devices, and counts them at others.
 * One process serves them all, since emulated guests start processes slowly.
 */
#include <arpa/inet.h>
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include "../clock.h"
#include "../verbs.h"

#define MAX_ENDS	64
#define MAX_SOURCES	8
#define MAX_MESSAGES	1000000
#define DEPTH		512
#define SEND_DEPTH	16
#define GRH_SIZE	40
#define SLOT		(GRH_SIZE + 4096)
#define QKEY		0x1234
#define QUIET_SECONDS	1
#define PATIENT_SECONDS	20

struct stamp {
	uint64_t source;
	uint32_t number;
};

/* For a source, @count is what it has posted and @done what has completed. */
struct end {
	const char *name;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	struct ibv_ah *ah;
	uint64_t guid;
	unsigned int count, done, twice, wrong;
	uint64_t sources[MAX_SOURCES];
	uint8_t *seen;
	double first, last, gap;
};

static struct end ends[MAX_ENDS];
static unsigned int nr_ends, size = 4096, count = 100, expected, level;
static union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 0, 1 } };
static volatile sig_atomic_t stopping, asked;

static struct end *start(const char *name, size_t slots)
{
	struct ibv_pd *pd = open_device(name);
	struct ibv_context *context = pd->context;
	struct ibv_cq *cq = need(ibv_create_cq(context, DEPTH, NULL, NULL, 0), "making a CQ");
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = { SEND_DEPTH, DEPTH, 1, 1 },
		.qp_type = IBV_QPT_UD, .sq_sig_all = 1,
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };
	struct end *end = &ends[nr_ends];

	if (nr_ends++ == MAX_ENDS)
		errx(2, "too many devices");
	end->name = name;
	end->guid = ibv_get_device_guid(context->device);
	end->qp = need(ibv_create_qp(pd, &init), "making a QP");
	end->mr = need(ibv_reg_mr(pd, need(calloc(slots, SLOT), "allocating"), slots * SLOT,
				  IBV_ACCESS_LOCAL_WRITE), "registering memory");
	must(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			   IBV_QP_QKEY), "moving to INIT");
	attr.qp_state = IBV_QPS_RTR;
	must(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE), "moving to RTR");
	attr.qp_state = IBV_QPS_RTS;
	must(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), "moving to RTS");
	return end;
}

static uint8_t *slot_of(const struct end *end, uint64_t slot)
{
	return (uint8_t *)end->mr->addr + slot * SLOT;
}

static void post_receive(struct end *end, uint64_t slot)
{
	struct ibv_sge sge = { (uintptr_t)slot_of(end, slot), SLOT, end->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	must(ibv_post_recv(end->qp, &wr, &bad), "posting a receive");
}

static void add_listener(const char *name)
{
	struct end *end = start(name, DEPTH);

	end->seen = need(calloc(MAX_SOURCES, MAX_MESSAGES), "allocating");
	for (unsigned int slot = 0; slot < DEPTH; slot++)
		post_receive(end, slot);
	must(ibv_attach_mcast(end->qp, &group, 0), "attaching");
	/* ib_core counts each LID by itself. */
	must(ibv_attach_mcast(end->qp, &group, 1), "attaching under another LID");
	must(ibv_attach_mcast(end->qp, &group, 2), "attaching under a third");
	must(ibv_detach_mcast(end->qp, &group, 0), "detaching under the first");
}

static void add_source(const char *name)
{
	struct ibv_ah_attr attr = {
		.grh = { .dgid = group, .sgid_index = 1, .hop_limit = 1 },
		.sl = level, .is_global = 1, .port_num = 1,
	};
	struct end *end = start(name, SEND_DEPTH);

	end->ah = need(ibv_create_ah(end->qp->pd, &attr), "making an address handle");
}

static void post_send(struct end *end)
{
	const struct stamp stamp = { end->guid, end->count };
	uint8_t *bytes = slot_of(end, end->count++ % SEND_DEPTH);
	struct ibv_sge sge = { (uintptr_t)bytes, size, end->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND,
		.wr.ud = { end->ah, 0xffffff, QKEY },
	};

	memset(bytes, (int)stamp.number, size);
	memcpy(bytes, &stamp, sizeof(stamp));
	must(ibv_post_send(end->qp, &wr, &bad), "posting a send");
}

static void take(struct end *end, const struct ibv_wc *wc)
{
	const uint8_t *bytes = slot_of(end, wc->wr_id) + GRH_SIZE;
	const uint8_t *rest = bytes + sizeof(struct stamp);
	size_t source = 0;
	double time = now();
	struct stamp stamp;

	memcpy(&stamp, bytes, sizeof(stamp));
	while (source < MAX_SOURCES && end->sources[source] && end->sources[source] != stamp.source)
		source++;
	if (wc->byte_len != GRH_SIZE + size || source == MAX_SOURCES ||
	    stamp.number >= MAX_MESSAGES ||
	    *rest != (uint8_t)stamp.number ||
	    memcmp(rest, rest + 1, size - sizeof(stamp) - 1) != 0) {
		end->wrong++;
	} else if (end->seen[source * MAX_MESSAGES + stamp.number]++) {
		end->twice++;
	} else {
		end->sources[source] = stamp.source;
		if (!end->count++)
			end->first = time;
		else if (time - end->last > end->gap)
			end->gap = time - end->last;
		end->last = time;
	}
	post_receive(end, wc->wr_id);
}

/* Returns whether it has done anything, or is a source that has more to do. */
static bool serve(struct end *end)
{
	struct ibv_wc wc;
	bool busy = false;

	while (ibv_poll_cq(end->qp->recv_cq, 1, &wc) > 0) {
		if (wc.status)
			errx(1, "%s: %s", end->name, ibv_wc_status_str(wc.status));
		if (end->ah)
			end->done++;
		else
			take(end, &wc);
		busy = true;
	}
	while (end->ah && !stopping && end->count < count && end->count - end->done < SEND_DEPTH)
		post_send(end);
	return busy || (end->ah && end->done < end->count);
}

static void tell(void)
{
	for (const struct end *end = ends; end < ends + nr_ends; end++) {
		double megabits = 8.0 * size * (end->count - 1) / 1e6;

		if (end->ah)
			printf("%s sent %u\n", end->name, end->done);
		else
			printf("%s got %u twice %u wrong %u rate %.3f gap %.0f\n", end->name,
			       end->count, end->twice, end->wrong,
			       end->count < 2 ? 0 : megabits / (end->last - end->first),
			       end->gap * 1000);
	}
}

/* How long nothing must come before it ends. */
static double patience(void)
{
	for (const struct end *end = ends; end < ends + nr_ends; end++)
		if (!end->ah && end->count < expected)
			return PATIENT_SECONDS;
	return QUIET_SECONDS;
}

static void note_signal(int number)
{
	*(number == SIGINT ? &asked : &stopping) = 1;
}

static _Noreturn void explain(void)
{
	errx(2, "usage: caster [-g 0..255] [-n COUNT] [-s BYTES] [-l SL] [-f SOURCE]... [TO]...\n"
	     "With -e COUNT it waits longer for a listener that has fewer.\n"
	     "Without a source it runs until SIGTERM. SIGINT prints the counts so far.");
}

/* Returns whether there is a source. */
static bool parse(int argc, char **argv)
{
	bool sends = false;
	int option;

	while ((option = getopt(argc, argv, "g:n:e:s:l:f:")) != -1) {
		unsigned int value = option == '?' ? 0 : strtoul(optarg, NULL, 0);

		if (option == 'g')
			group.raw[15] = value;
		else if (option == 'n' && value <= MAX_MESSAGES)
			count = value;
		else if (option == 'e')
			expected = value;
		else if (option == 's' && value > sizeof(struct stamp) && value <= SLOT - GRH_SIZE)
			size = value;
		else if (option == 'l')
			level = value;
		else if (option == 'f')
			add_source(optarg);
		else
			explain();
		sends |= option == 'f';
	}
	while (optind < argc)
		add_listener(argv[optind++]);
	return sends;
}

int main(int argc, char **argv)
{
	bool sends = parse(argc, argv);
	double busy_at = now();

	setlinebuf(stdout);
	signal(SIGINT, note_signal);
	signal(SIGTERM, note_signal);
	puts("ready");
	while (!(sends || stopping) || now() - busy_at < patience()) {
		for (struct end *end = ends; end < ends + nr_ends; end++)
			if (serve(end))
				busy_at = now();
		if (asked) {
			asked = 0;
			tell();
		}
		usleep(1000);
	}
	puts("finished");
	tell();
	return 0;
}
