// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * An MPI job that checks every word it receives.
 *
 *   exchange until FILE   rounds of point-to-point and collective transfers, at
 *                         least one, until the first rank sees FILE
 *   exchange rate MIB     the rate from the first rank to the last, in Mb/s
 */
#include <err.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_RANKS	4
#define MAX_COUNT	65536
#define MIB_COUNT	(1024 * 1024 / 4)

/* In words: from empty, through inline and eager, to rendezvous. */
static const int counts[] = { 0, 1, 13, 250, 2047, 9001, MAX_COUNT };

static uint32_t out[MAX_RANKS * MAX_COUNT], in[MAX_RANKS * MAX_COUNT];
static int rank, ranks;

/* No two transfers are alike, so stale or misplaced data cannot pass. */
static uint32_t transfer;

static uint32_t word(int from, int to, int index)
{
	return ((transfer * MAX_RANKS + from) * MAX_RANKS + to) * 2654435761U + index * 40503U;
}

static void fill(uint32_t *words, int count, int to)
{
	for (int i = 0; i < count; i++)
		words[i] = word(rank, to, i);
}

static void expect(const char *what, int index, uint32_t got, uint32_t wanted)
{
	if (got != wanted)
		errx(1, "rank %d, transfer %u, %s: word %d is %#x, not %#x",
		     rank, transfer, what, index, got, wanted);
}

static void verify(const char *what, const uint32_t *words, int count, int from, int to)
{
	for (int i = 0; i < count; i++)
		expect(what, i, words[i], word(from, to, i));
}

static void shift(int count, int distance)
{
	int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;

	transfer++;
	fill(out, count, to);
	MPI_Sendrecv(out, count, MPI_UINT32_T, to, 0, in, count, MPI_UINT32_T, from, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	verify("send", in, count, from, rank);
}

static void broadcast(int count, int root)
{
	transfer++;
	fill(in, count, 0);
	MPI_Bcast(in, count, MPI_UINT32_T, root, MPI_COMM_WORLD);
	verify("broadcast", in, count, root, 0);
}

static void reduce(int count)
{
	transfer++;
	fill(out, count, 0);
	MPI_Allreduce(out, in, count, MPI_UINT32_T, MPI_BXOR, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++) {
		uint32_t wanted = 0;

		for (int from = 0; from < ranks; from++)
			wanted ^= word(from, 0, i);
		expect("reduce", i, in[i], wanted);
	}
}

static void all_to_all(int count)
{
	transfer++;
	for (int to = 0; to < ranks; to++)
		fill(out + to * count, count, to);
	MPI_Alltoall(out, count, MPI_UINT32_T, in, count, MPI_UINT32_T, MPI_COMM_WORLD);
	for (int from = 0; from < ranks; from++)
		verify("all to all", in + from * count, count, from, rank);
}

static void run_until(const char *file)
{
	int rounds = 0, stop = 0;

	while (!stop) {
		for (size_t i = 0; i < sizeof(counts) / sizeof(*counts); i++) {
			for (int distance = 1; distance < ranks; distance++)
				shift(counts[i], distance);
			broadcast(counts[i], rounds % ranks);
			reduce(counts[i]);
			all_to_all(counts[i]);
		}
		rounds++;
		stop = !access(file, F_OK);
		MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		printf("%d ranks verified %d rounds\n", ranks, rounds);
}

static void stream(long mebibytes)
{
	int last = ranks - 1;

	while (mebibytes-- > 0) {
		transfer++;
		if (!rank) {
			fill(out, MIB_COUNT, last);
			MPI_Send(out, MIB_COUNT, MPI_UINT32_T, last, 0, MPI_COMM_WORLD);
		} else if (rank == last) {
			MPI_Recv(in, MIB_COUNT, MPI_UINT32_T, 0, 0, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
			verify("stream", in, MIB_COUNT, 0, last);
		}
	}
	MPI_Barrier(MPI_COMM_WORLD);
}

static void measure(long mebibytes)
{
	double start;

	/* The first message pays for connecting and registering. */
	stream(1);
	start = MPI_Wtime();
	stream(mebibytes);
	if (!rank)
		printf("rate %.3f\n", mebibytes * 8.388608 / (MPI_Wtime() - start));
}

int main(int argc, char **argv)
{
	if (argc != 3 || (strcmp(argv[1], "until") && strcmp(argv[1], "rate")))
		errx(2, "usage: exchange until FILE | rate MIB");
	/* MPI's default handler ends the job at any error. */
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (ranks < 2 || ranks > MAX_RANKS)
		errx(2, "this takes 2 to %d ranks", MAX_RANKS);
	if (!strcmp(argv[1], "until"))
		run_until(argv[2]);
	else
		measure(strtol(argv[2], NULL, 10));
	return MPI_Finalize();
}
