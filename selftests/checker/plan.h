/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * One round of random requests in one direction of a QP, with what memory must
 * hold if they take effect once each and in order. The requester and the
 * responder make the same plan from the same seed.
 */
#ifndef PLAN_H
#define PLAN_H

#include "checker.h"

/* A message's pieces lie in memory in reverse order. */
struct pieces {
	int count;
	uint32_t length[MAX_SGE];
};

/**
 * struct request - a work request and its effects
 * @local: offset in the requester's memory
 * @remote: offset in the responder's memory; for a SEND, of the receive buffer
 * @last_byte: offset in the responder's memory of the message's last byte
 * @final: It changes the responder's memory, and no later request changes the
 *	same bytes.
 * @flag: Its last byte gets a value that no other request gives it, so the
 *	responder can poll for it.
 */
struct request {
	enum ibv_wr_opcode opcode;
	unsigned int send_flags;
	uint32_t length;
	uint32_t immediate;
	uint64_t compare_add, swap;
	size_t local, remote, last_byte;
	struct pieces local_pieces, remote_pieces;
	bool final, flag;
};

/**
 * struct plan - a round
 * @size: of @local and of @remote
 * @initial: what the responder's memory holds before the round
 * @remote: what it holds afterwards
 * @local: what each request sends from the requester's memory, or fetches to it
 */
struct plan {
	struct request requests[QUEUE_DEPTH];
	int count;
	uint64_t random;
	const struct options *options;
	size_t size, local_used, remote_used;
	const uint8_t *initial;
	uint8_t *local, *remote;
};

uint64_t next_random(uint64_t *state);

bool is_send(const struct request *request);
bool is_write(const struct request *request);
bool is_fetch(const struct request *request);
bool has_immediate(const struct request *request);

void plan_init(struct plan *plan, const struct options *options, unsigned int stream);
void plan_free(struct plan *plan);
void plan_round(struct plan *plan);

/* Describe the pieces of a message of @length bytes at @memory. */
void pieces_to_sges(const struct pieces *pieces, const uint8_t *memory, uint32_t length,
		    uint32_t lkey, struct ibv_sge *sges);

#endif
