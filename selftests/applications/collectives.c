// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Times MPI's allreduce and alltoall, and checks their results.
 *
 *   collectives BYTES ROUNDS     prints "allreduce US alltoall US"
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <mpi.h>

struct job {
	int rank, ranks, count;
	int *out, *in;
};

static void allreduce(const struct job *job)
{
	MPI_Allreduce(job->out, job->in, job->count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (job->in[job->count - 1] != job->ranks * (job->ranks + 1) / 2)
		errx(1, "a sum is wrong");
}

static void alltoall(const struct job *job)
{
	MPI_Alltoall(job->out, job->count, MPI_INT, job->in, job->count, MPI_INT, MPI_COMM_WORLD);
	for (int from = 1; from <= job->ranks; from++)
		if (job->in[from * job->count - 1] != from)
			errx(1, "a block is wrong");
}

/* The first calls make the connections. */
static double microseconds(const struct job *job, void (*step)(const struct job *job), long rounds)
{
	double start = 0;

	for (long round = -5; round < rounds; round++) {
		if (!round) {
			MPI_Barrier(MPI_COMM_WORLD);
			start = MPI_Wtime();
		}
		step(job);
	}
	return (MPI_Wtime() - start) * 1e6 / (double)rounds;
}

int main(int argc, char **argv)
{
	double reduced, exchanged;
	struct job job;
	size_t total;

	if (argc != 3)
		errx(2, "usage: collectives BYTES ROUNDS");
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
	MPI_Comm_size(MPI_COMM_WORLD, &job.ranks);
	job.count = (int)(strtoul(argv[1], NULL, 10) / sizeof(int));
	total = (size_t)job.count * job.ranks;
	job.out = calloc(total, sizeof(int));
	job.in = calloc(total, sizeof(int));
	if (!total || !job.out || !job.in)
		errx(1, "cannot allocate");
	for (size_t i = 0; i < total; i++)
		job.out[i] = job.rank + 1;

	reduced = microseconds(&job, allreduce, strtol(argv[2], NULL, 10));
	exchanged = microseconds(&job, alltoall, strtol(argv[2], NULL, 10));
	if (!job.rank)
		printf("allreduce %.0f alltoall %.0f\n", reduced, exchanged);
	free(job.out);
	free(job.in);
	return MPI_Finalize();
}
