// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Choosing a round's requests, and working out their effects. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plan.h"

/* Untouched bytes between buffers, to catch overruns. */
#define MAX_GUARD	64UL
#define ATOMIC_SIZE	8

/* Messages are cut from this, which is the same at both ends. */
static uint64_t *noise;

static const enum ibv_wr_opcode opcodes[] = {
	IBV_WR_SEND, IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
	IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE,
	IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ, IBV_WR_RDMA_READ,
	IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP,
};

/* The SplitMix64 generator, which gives unrelated streams for adjacent seeds. */
uint64_t next_random(uint64_t *state)
{
	uint64_t value = *state += 0x9e3779b97f4a7c15;

	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static uint32_t below(struct plan *plan, size_t limit)
{
	return next_random(&plan->random) % limit;
}

static bool one_in(struct plan *plan, size_t count)
{
	return !below(plan, count);
}

bool is_send(const struct request *request)
{
	return request->opcode == IBV_WR_SEND || request->opcode == IBV_WR_SEND_WITH_IMM;
}

bool is_write(const struct request *request)
{
	return request->opcode == IBV_WR_RDMA_WRITE ||
	       request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

bool is_fetch(const struct request *request)
{
	return !is_send(request) && !is_write(request);
}

bool has_immediate(const struct request *request)
{
	return request->opcode == IBV_WR_SEND_WITH_IMM ||
	       request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool modifies(const struct request *request)
{
	return request->opcode != IBV_WR_RDMA_READ;
}

static bool touches(const struct request *request, size_t offset, size_t length)
{
	return MAX(request->remote, offset) <
	       MIN(request->remote + request->length, offset + length);
}

void plan_init(struct plan *plan, const struct options *options, unsigned int stream)
{
	size_t size = roundup(2UL * options->max_size + 2 * MAX_GUARD * QUEUE_DEPTH, 4096);
	uint64_t seed = (uint64_t)options->seed << 32 | stream;

	if (!noise) {
		uint64_t state = 0;

		noise = need(malloc(2 * size), "allocating");
		for (size_t i = 0; i < 2 * size / sizeof(*noise); i++)
			noise[i] = next_random(&state);
	}
	*plan = (struct plan){
		.random = next_random(&seed),
		.options = options,
		.size = size,
		.local = need(malloc(size), "allocating"),
		.remote = need(malloc(size), "allocating"),
	};
}

void plan_free(struct plan *plan)
{
	free(plan->local);
	free(plan->remote);
}

static const uint8_t *some_noise(struct plan *plan)
{
	return (const uint8_t *)noise + below(plan, plan->size);
}

static uint32_t near_power_of_two(struct plan *plan)
{
	uint32_t power = 128U << below(plan, 8);

	return power - 1 + below(plan, 3);
}

/* Mostly small, so that a slow link still sees many requests. */
static uint32_t choose_length(struct plan *plan)
{
	uint32_t choice = below(plan, 100), most = plan->options->max_size, length;

	if (choice < 6)
		length = 0;
	else if (choice < 40)
		length = 1 + below(plan, MAX_INLINE);
	else if (choice < 70)
		length = 1 + below(plan, 4096);
	else if (choice < 85)
		length = near_power_of_two(plan);
	else if (choice < 98)
		length = 1 + below(plan, 65536);
	else
		length = choice == 98 ? 1 + below(plan, most) : most;
	return MIN(length, most);
}

static struct pieces choose_pieces(struct plan *plan, uint32_t length, bool split)
{
	struct pieces pieces = {};
	int most = split && one_in(plan, 3) ? MAX_SGE : 1;

	while (length) {
		uint32_t piece = pieces.count + 1 == most ? length : 1 + below(plan, length);

		pieces.length[pieces.count++] = piece;
		length -= piece;
	}
	return pieces;
}

void pieces_to_sges(const struct pieces *pieces, const uint8_t *memory, uint32_t length,
		    uint32_t lkey, struct ibv_sge *sges)
{
	for (int i = 0; i < pieces->count; i++) {
		length -= pieces->length[i];
		sges[i] = (struct ibv_sge){ (uintptr_t)memory + length, pieces->length[i], lkey };
	}
}

static void scatter(const struct pieces *pieces, uint8_t *memory, uint32_t length,
		    const uint8_t *message)
{
	for (int i = 0; i < pieces->count; i++) {
		length -= pieces->length[i];
		memcpy(memory + length, message, pieces->length[i]);
		message += pieces->length[i];
	}
}

static void grow_remote(struct plan *plan, size_t end)
{
	if (end <= plan->remote_used)
		return;
	memcpy(plan->remote + plan->remote_used, plan->initial + plan->remote_used,
	       end - plan->remote_used);
	plan->remote_used = end;
}

/* Without a fence, a request may overtake the reading done by an earlier one. */
static bool needs_fence(const struct plan *plan, const struct request *request)
{
	for (int i = plan->count - 1; i >= 0 && modifies(request); i--) {
		const struct request *earlier = &plan->requests[i];

		if (is_fetch(earlier) && touches(earlier, request->remote, request->length) &&
		    !(is_atomic(earlier->opcode) && is_atomic(request->opcode)))
			return true;
		if (earlier->send_flags & IBV_SEND_FENCE)
			break;
	}
	return false;
}

/* Aim at memory that an earlier WRITE or atomic of this round has changed. */
static bool reuse_remote(struct plan *plan, struct request *request)
{
	const struct request *earlier;
	size_t start, end;

	if (!plan->count || is_send(request) || one_in(plan, is_write(request) ? 2 : 8))
		return false;
	earlier = &plan->requests[plan->count - 1 - below(plan, MIN(plan->count, 4))];
	if (is_send(earlier) || !earlier->length)
		return false;
	start = earlier->remote + below(plan, earlier->length);
	end = earlier->remote + earlier->length;
	if (is_atomic(request->opcode)) {
		start -= start % ATOMIC_SIZE;
		if (start < earlier->remote || start + ATOMIC_SIZE > end)
			return false;
	}
	request->remote = start;
	request->length = MIN(request->length, end - start);
	return !plan->options->few_fences || !needs_fence(plan, request);
}

static void place(struct plan *plan, struct request *request)
{
	size_t alignment = is_atomic(request->opcode) ? ATOMIC_SIZE : 1;

	if (!reuse_remote(plan, request)) {
		request->remote = plan->remote_used + below(plan, MAX_GUARD);
		request->remote = roundup(request->remote, alignment);
		grow_remote(plan, request->remote + request->length);
	}
	request->local = plan->local_used + below(plan, MAX_GUARD);
	request->local = roundup(request->local, alignment);
	plan->local_used = request->local + request->length;
	request->local_pieces = choose_pieces(plan, request->length, alignment == 1);
	request->remote_pieces = choose_pieces(plan, request->length, is_send(request));
	if (request->length)
		request->last_byte = request->remote - 1 +
			request->remote_pieces.length[request->remote_pieces.count - 1];
}

static void apply_atomic(struct plan *plan, struct request *request)
{
	uint64_t value;

	memcpy(&value, plan->remote + request->remote, sizeof(value));
	request->compare_add = next_random(&plan->random);
	request->swap = next_random(&plan->random);
	if (request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		value += request->compare_add;
	} else if (!one_in(plan, 3)) {
		request->compare_add = value;
		value = request->swap;
	}
	memcpy(plan->remote + request->remote, &value, sizeof(value));
}

static void apply(struct plan *plan, struct request *request)
{
	uint8_t *remote = plan->remote + request->remote;
	const uint8_t *message = is_fetch(request) ? remote : some_noise(plan);

	scatter(&request->local_pieces, plan->local + request->local, request->length, message);
	if (is_atomic(request->opcode))
		apply_atomic(plan, request);
	else if (modifies(request))
		scatter(&request->remote_pieces, remote, request->length, message);

	request->final = modifies(request);
	request->flag = !is_fetch(request) && request->length &&
			plan->remote[request->last_byte] != plan->initial[request->last_byte];
	for (int i = 0; i < plan->count && modifies(request); i++) {
		struct request *earlier = &plan->requests[i];

		if (modifies(earlier) && touches(earlier, request->last_byte, 1))
			request->flag = false;
		if (touches(earlier, request->remote, request->length))
			earlier->final = false;
	}
}

static void add(struct plan *plan, enum ibv_wr_opcode opcode, uint32_t length,
		unsigned int send_flags)
{
	struct request *request = &plan->requests[plan->count];

	*request = (struct request){
		.opcode = opcode,
		.send_flags = send_flags,
		.length = is_atomic(opcode) ? ATOMIC_SIZE : length,
		.immediate = next_random(&plan->random),
	};
	place(plan, request);
	if (!one_in(plan, 3))
		request->send_flags |= IBV_SEND_SIGNALED;
	if (!is_fetch(request) && request->length <= MAX_INLINE && one_in(plan, 2))
		request->send_flags |= IBV_SEND_INLINE;
	if ((!plan->options->few_fences && one_in(plan, 32)) || needs_fence(plan, request))
		request->send_flags |= IBV_SEND_FENCE;
	apply(plan, request);
	plan->count++;
}

void plan_round(struct plan *plan)
{
	int wanted = (int)below(plan, QUEUE_DEPTH);

	plan->count = 0;
	plan->local_used = 0;
	plan->remote_used = 0;
	plan->initial = some_noise(plan);
	while (plan->count < wanted) {
		uint32_t length = choose_length(plan);

		if (MAX(plan->local_used, plan->remote_used) + length + 4 * MAX_GUARD > plan->size)
			break;
		add(plan, opcodes[below(plan, ARRAY_SIZE(opcodes))], length, 0);
	}
	/* Its completions tell both ends that the round is over. */
	add(plan, IBV_WR_SEND, 0, IBV_SEND_SIGNALED | IBV_SEND_FENCE);
	grow_remote(plan, plan->remote_used + MAX_GUARD);
}
