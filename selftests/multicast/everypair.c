// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Connects every pair of some devices by RC, and keeps the QPs.
 *
 *   everypair DEVICE...
 *
 * At each SIGINT every device WRITEs to every other, but for one that /tmp/absent
 * names, and it prints how many WRITEs have landed. SIGTERM ends it.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "../verbs.h"

#define MAX_ENDS	16
#define NAME_SIZE	64
#define GID_INDEX	1
/* About four seconds in all. */
#define TIMEOUT		17

static struct end {
	const char *name;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	union ibv_gid gid;
	struct ibv_qp *qps[MAX_ENDS];
	/* The last round that each other device has written. */
	volatile uint32_t rounds[MAX_ENDS];
} ends[MAX_ENDS];
static int count;

static void start(struct end *end, const char *name)
{
	struct ibv_pd *pd = open_device(name);

	end->name = name;
	end->cq = need(ibv_create_cq(pd->context, MAX_ENDS, NULL, NULL, 0), "making a CQ");
	end->mr = need(ibv_reg_mr(pd, (void *)end->rounds, sizeof(end->rounds),
				  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE), "registering");
	must(ibv_query_gid(pd->context, 1, GID_INDEX, &end->gid), "reading a GID");
	for (int i = 0; i < count; i++)
		end->qps[i] = need(ibv_create_qp(pd, &(struct ibv_qp_init_attr){
			.send_cq = end->cq, .recv_cq = end->cq, .cap = { 1, 1, 1, 1, 4 },
			.qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		}), "making a QP");
}

static void aim(int from, int to)
{
	struct ibv_qp *qp = ends[from].qps[to];
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = IBV_MTU_4096, .dest_qp_num = ends[to].qps[from]->qp_num,
		.ah_attr = { .grh = { .dgid = ends[to].gid, .sgid_index = GID_INDEX },
			     .is_global = 1, .port_num = 1 },
		.timeout = TIMEOUT, .retry_cnt = 7,
	};

	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			   IBV_QP_ACCESS_FLAGS), "moving to INIT");
	attr.qp_state = IBV_QPS_RTR;
	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			   IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
	     "moving to RTR");
	attr.qp_state = IBV_QPS_RTS;
	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			   IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
	     "moving to RTS");
}

static void post(int from, int to, uint32_t round)
{
	struct ibv_sge sge = { (uintptr_t)&round, sizeof(round), 0 };
	struct ibv_send_wr *bad, wr = {
		.wr_id = to, .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_INLINE,
		.wr.rdma = { (uintptr_t)&ends[to].rounds[from], ends[to].mr->rkey },
	};

	must(ibv_post_send(ends[from].qps[to], &wr, &bad), "posting");
}

/* Returns whether the next of its WRITEs to complete has landed. */
static bool lands(int from, uint32_t round)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(ends[from].cq, 1, &wc) < 1)
		usleep(1000);
	if (wc.status)
		errx(1, "%s to %s: %s", ends[from].name, ends[wc.wr_id].name,
		     ibv_wc_status_str(wc.status));
	return ends[wc.wr_id].rounds[from] == round;
}

static int write_all(uint32_t round)
{
	FILE *file = need(fopen("/tmp/absent", "r"), "/tmp/absent");
	int posted[MAX_ENDS] = {}, landed = 0;
	char absent[NAME_SIZE] = "";

	if ((!fgets(absent, sizeof(absent), file) && ferror(file)) || fclose(file))
		err(1, "/tmp/absent");
	absent[strcspn(absent, "\n")] = '\0';
	for (int from = 0; from < count; from++) {
		for (int to = 0; to < count; to++) {
			if (to == from || !strcmp(ends[from].name, absent) ||
			    !strcmp(ends[to].name, absent))
				continue;
			post(from, to, round);
			posted[from]++;
		}
	}
	for (int from = 0; from < count; from++)
		while (posted[from]--)
			landed += lands(from, round);
	return landed;
}

int main(int argc, char **argv)
{
	sigset_t signals;
	int number;

	count = argc - 1;
	if (count < 2 || count > MAX_ENDS)
		errx(2, "usage: everypair DEVICE...");
	for (int i = 0; i < count; i++)
		start(&ends[i], argv[i + 1]);
	for (int i = 0; i < count * count; i++)
		aim(i / count, i % count);

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	setlinebuf(stdout);
	puts("ready");
	for (uint32_t round = 1; !sigwait(&signals, &number) && number == SIGINT; round++)
		printf("round %u: %d landed\n", round, write_all(round));
	return 0;
}
