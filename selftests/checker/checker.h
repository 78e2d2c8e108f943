/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the checker's modes share: a device, and a TCP link to the other end. */
#ifndef CHECKER_H
#define CHECKER_H

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#include "../clock.h"
#include "../verbs.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))

#define MAX_SGE		4
#define MAX_INLINE	256
#define QUEUE_DEPTH	64
#define RNR_FOREVER	7
#define UD_QKEY		0x11223344
#define ACCESS_ALL	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

/* Memory that nothing may write to any more is filled with this. */
#define POISON		0xee

struct options {
	const char *device;
	const char *server;
	const char *only;
	unsigned int port;
	unsigned int gid_index;
	unsigned int timeout;
	unsigned int patience;
	unsigned int seconds;
	unsigned int seed;
	unsigned int qps;
	unsigned int max_size;
	bool few_fences;
};

struct endpoint {
	struct options options;
	struct ibv_context *context;
	struct ibv_pd *pd;
	union ibv_gid gid;
	union ibv_gid peer_gid;
	enum ibv_mtu mtu;
	int link;
	bool client;
};

struct remote_memory {
	uint64_t addr;
	uint64_t rkey;
};

struct rc_settings {
	unsigned int access;
	unsigned int timeout;
	unsigned int rnr_retry;
};

/* Set by SIGTERM and by SIGINT. */
extern volatile sig_atomic_t stop_requested, mark_requested;

bool filled_with(const void *memory, uint8_t byte, size_t length);

void endpoint_open(struct endpoint *ep);
void endpoint_close(struct endpoint *ep);
bool out_of_time(const struct endpoint *ep, double start);

/* Both ends call these at the same point of their programs. */
void exchange(struct endpoint *ep, const void *ours, void *theirs, size_t size);
bool both(struct endpoint *ep, bool ours);
void barrier(struct endpoint *ep);
struct remote_memory exchange_memory(struct endpoint *ep, const struct ibv_mr *mr);
void rc_connect(struct endpoint *ep, struct ibv_qp *qp, const struct rc_settings *settings);
uint32_t ud_start(struct endpoint *ep, struct ibv_qp *qp);

struct rc_settings rc_defaults(const struct endpoint *ep);
struct ibv_ah_attr peer_address(const struct endpoint *ep);
struct ibv_qp *qp_create(struct endpoint *ep, enum ibv_qp_type type, struct ibv_cq *cq);
struct ibv_mr *memory_create(struct endpoint *ep, size_t size);
void memory_destroy(struct ibv_mr *mr);

bool is_atomic(enum ibv_wr_opcode opcode);
void aim(struct ibv_send_wr *wr, uint64_t addr, uint32_t rkey);
void post_send(struct ibv_qp *qp, struct ibv_send_wr *wr);
void post_recv(struct ibv_qp *qp, uint64_t wr_id, struct ibv_sge *sges, int count);
bool poll_one(struct ibv_cq *cq, struct ibv_wc *wc);

int run_mix(struct endpoint *ep);
int run_stream(struct endpoint *ep);
int run_reuse(struct endpoint *ep);
int run_cases(struct endpoint *ep);

#endif
