/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Directed cases. Both ends run each one, with the client as the requester. A
 * failed expectation does not end its case, so that the ends stay in step.
 */
#ifndef CASES_H
#define CASES_H

#include "checker.h"

#define BUFFER_SIZE	65536
#define CLIENT_BYTE	0x11

/**
 * struct fixture - the objects of one case
 * @buffer: CLIENT_BYTE at the client, POISON at the server
 * @sge: @buffer's first bytes
 */
struct fixture {
	struct endpoint *ep;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *buffer;
	struct ibv_sge sge;
	struct remote_memory remote;
	struct rc_settings settings;
	bool client, failed;
};

/* Run one case, unless the options leave it out. */
void run_case(struct endpoint *ep, const char *name, enum ibv_qp_type type,
	      void (*body)(struct fixture *f, const void *argument), const void *argument);

void rc_cases(struct endpoint *ep);
void error_cases(struct endpoint *ep);
void ud_cases(struct endpoint *ep);
void extended_cases(struct endpoint *ep);

void expect(struct fixture *f, bool truth, const char *what);
struct ibv_wc next_completion(struct fixture *f);
struct ibv_wc expect_completion(struct fixture *f, uint64_t wr_id, enum ibv_wc_status status);
void expect_no_completion(struct fixture *f);
void expect_state(struct fixture *f, enum ibv_qp_state state);
void expect_untouched(struct fixture *f, size_t from);

void connect_qp(struct fixture *f);
void set_state(struct fixture *f, enum ibv_qp_state state);
struct ibv_send_wr request(struct fixture *f, uint64_t wr_id, enum ibv_wr_opcode opcode);
void post_request(struct fixture *f, uint64_t wr_id, enum ibv_wr_opcode opcode);

/* Long enough for anything in flight to arrive. */
void settle(void);

#endif
