// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Times the verbs that set things up.
 *
 *   control DEVICE register     prints the milliseconds to register 1 GiB and release it
 *   control DEVICE qp           prints the microseconds to make a CQ and a QP and destroy them
 */
#include <stdio.h>
#include <sys/mman.h>

#include "../clock.h"
#include "../verbs.h"

#define REGION		((size_t)1 << 30)
#define QPS		300
#define DEPTH		128

static double time_registration(struct ibv_pd *pd)
{
	void *memory = mmap(NULL, REGION, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	double start = now();

	if (memory == MAP_FAILED)
		err(1, "mapping");
	ibv_dereg_mr(need(ibv_reg_mr(pd, memory, REGION, IBV_ACCESS_LOCAL_WRITE), "registering"));
	return (now() - start) * 1e3;
}

static double time_qps(struct ibv_pd *pd)
{
	static struct ibv_qp *qps[QPS];
	double start = now();
	struct ibv_cq *cq;

	for (int i = 0; i < QPS; i++) {
		cq = need(ibv_create_cq(pd->context, 2 * DEPTH, NULL, NULL, 0), "making a CQ");
		qps[i] = need(ibv_create_qp(pd, &(struct ibv_qp_init_attr){
			.send_cq = cq, .recv_cq = cq, .cap = { DEPTH, DEPTH, 1, 1, 0 },
			.qp_type = IBV_QPT_RC,
		}), "making a QP");
	}
	for (int i = 0; i < QPS; i++) {
		cq = qps[i]->send_cq;
		if (ibv_destroy_qp(qps[i]) || ibv_destroy_cq(cq))
			errx(1, "a QP or CQ was not destroyed");
	}
	return (now() - start) * 1e6 / QPS;
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[2], "register"))
		printf("%.1f\n", time_registration(open_device(argv[1])));
	else if (argc == 3 && !strcmp(argv[2], "qp"))
		printf("%.1f\n", time_qps(open_device(argv[1])));
	else
		errx(2, "usage: control DEVICE register|qp");
	return 0;
}
