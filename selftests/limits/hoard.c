// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Takes one kind of thing until it is refused. Then one that is given back must make room. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "../verbs.h"

#define ENOUGH		20000
#define MIB		0x100000

static struct ibv_pd *pd;
static struct ibv_cq *cq;
static union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 2 } };
static unsigned int nr_groups;

static void *take_qp(unsigned int n)
{
	struct ibv_qp_init_attr init = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD };

	return ibv_create_qp(pd, &init);
}

static int give_qp(void *qp)
{
	return ibv_destroy_qp(qp);
}

static void *take_mr(unsigned int n)
{
	static char memory[MIB] __attribute__((aligned(0x10000)));

	return ibv_reg_mr(pd, memory, MIB, 0);
}

static int give_mr(void *mr)
{
	return ibv_dereg_mr(mr);
}

/* Its ring has a little over 768 KiB. */
static void *take_cq(unsigned int n)
{
	return ibv_create_cq(pd->context, 0x4000, NULL, NULL, 0);
}

static int give_cq(void *queue)
{
	return ibv_destroy_cq(queue);
}

static void *take_attachment(unsigned int n)
{
	static struct ibv_qp *qp;
	union ibv_gid next = group;

	if (n % nr_groups == 0)
		qp = need(take_qp(n), "making a QP");
	next.raw[14] = n % nr_groups >> 8;
	next.raw[15] = n % nr_groups;
	errno = ibv_attach_mcast(qp, &next, 0);
	return errno ? NULL : qp;
}

/* The first QP's first. */
static int give_attachment(void *qp)
{
	return ibv_detach_mcast(qp, &group, 0);
}

static const struct kind {
	const char *name;
	void *(*take)(unsigned int n);
	int (*give)(void *thing);
	unsigned int groups;
} kinds[] = {
	{ "qps", take_qp, give_qp, 0 },
	{ "memory", take_mr, give_mr, 0 },
	{ "queues", take_cq, give_cq, 0 },
	{ "groups", take_attachment, give_attachment, ENOUGH },
	{ "attachments", take_attachment, give_attachment, 64 },
	{}
};

int main(int argc, char **argv)
{
	const struct kind *kind = kinds;
	unsigned int count = 1;
	void *first;

	while (argc == 3 && kind->name && strcmp(kind->name, argv[2]))
		kind++;
	if (argc != 3 || !kind->name)
		errx(2, "usage: hoard DEVICE qps|memory|queues|groups|attachments");
	nr_groups = kind->groups;
	pd = open_device(argv[1]);
	cq = need(ibv_create_cq(pd->context, 1, NULL, NULL, 0), "making a CQ");
	first = need(kind->take(0), "taking one");
	while (kind->take(count))
		if (++count == ENOUGH)
			errx(1, "there is no limit");
	printf("%u, then %s\n", count, strerrorname_np(errno));
	must(kind->give(first), "giving one back");
	need(kind->take(count), "taking one again");
	return 0;
}
