// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * bench speed|footprint: an MPI program that prints a name and a figure on each line. It knows
 * nothing of xrma, so the same binary runs on each provider.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KIB	1024
#define MIB	(1024 * KIB)
#define WINDOW	8

static int rank, ranks;

static char *map(size_t len)
{
	char *buf = mmap(NULL, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (buf == MAP_FAILED)
		MPI_Abort(MPI_COMM_WORLD, 1);
	return buf;
}

static void report(const char *name, double figure)
{
	if (!rank)
		printf("%s %g\n", name, figure);
}

/* Starts to move a message from rank 0 to rank 1. */
static void start(char *buf, int len, MPI_Request *request)
{
	if (rank)
		MPI_Irecv(buf, len, MPI_BYTE, 0, 0, MPI_COMM_WORLD, request);
	else
		MPI_Isend(buf, len, MPI_BYTE, 1, 0, MPI_COMM_WORLD, request);
}

static void ping_pong(char *buf, int len)
{
	for (int sender = 0; sender < 2; sender++) {
		if (rank == sender)
			MPI_Send(buf, len, MPI_BYTE, !rank, 0, MPI_COMM_WORLD);
		else
			MPI_Recv(buf, len, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void stream(char *buf, int len)
{
	MPI_Request requests[WINDOW];

	for (int i = 0; i < WINDOW; i++)
		start(buf + (size_t)i * len, len, &requests[i]);
	MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
}

static void fresh(char *unused, int len)
{
	char *buf = map(len);
	MPI_Request request;

	start(buf, len, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	munmap(buf, len);
}

static void transfer(char *buf, int len)
{
	MPI_Request request;

	start(buf, len, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Returns the seconds of one round, after a few that warm up. */
static double seconds(void (*round)(char *, int), char *buf, int len, int rounds)
{
	double begin;

	for (int i = 0; i <= rounds / 8; i++)
		round(buf, len);
	MPI_Barrier(MPI_COMM_WORLD);
	begin = MPI_Wtime();
	for (int i = 0; i < rounds; i++)
		round(buf, len);
	MPI_Barrier(MPI_COMM_WORLD);
	return (MPI_Wtime() - begin) / rounds;
}

/*
 * Returns the percentage of a transfer's time that is hidden when both ranks compute meanwhile.
 * They compute for four times as long, since a software device takes its share of their CPUs.
 */
static double overlap(char *buf, int len)
{
	double alone = seconds(transfer, buf, len, 1), begin, computed, in_mpi;
	MPI_Request request;

	MPI_Bcast(&alone, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
	begin = MPI_Wtime();
	start(buf, len, &request);
	computed = MPI_Wtime();
	in_mpi = computed - begin;
	while (computed < begin + 4 * alone)
		computed = MPI_Wtime();
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	in_mpi += MPI_Wtime() - computed;
	MPI_Allreduce(MPI_IN_PLACE, &in_mpi, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return in_mpi < alone ? 100 * (1 - in_mpi / alone) : 0;
}

static void measure_speed(void)
{
	char *buf = map(16 * (size_t)MIB);

	report("latency", seconds(ping_pong, buf, 8, 400) / 2 * 1e6);
	report("stream64k", WINDOW / 16.0 / seconds(stream, buf, 64 * KIB, 8));
	report("stream1m", WINDOW / seconds(stream, buf, MIB, 1));
	report("fresh", 0.25 / seconds(fresh, NULL, 256 * KIB, 16));
	report("overlap", overlap(buf, 16 * MIB));
}

/* Returns the sum of the numbers that follow @prefix in the lines that @from gives. */
static double sum_of(FILE *from, const char *prefix)
{
	double sum = 0;
	char line[256];

	while (from && fgets(line, sizeof(line), from))
		if (!strncmp(line, prefix, strlen(prefix)))
			sum += strtod(line + strlen(prefix), NULL);
	return sum;
}

/* Each rank has talked with each other. The caller counts the queue pairs while this waits. */
static void measure_footprint(void)
{
	char *buf = map(2 * (size_t)ranks * KIB);
	FILE *status;
	double pinned;

	for (int i = 0; i < 4; i++)
		MPI_Alltoall(buf, KIB, MPI_BYTE, buf + (size_t)ranks * KIB, KIB, MPI_BYTE,
			     MPI_COMM_WORLD);
	status = fopen("/proc/self/status", "r");
	pinned = sum_of(status, "VmPin:");
	if (status)
		fclose(status);
	MPI_Allreduce(MPI_IN_PLACE, &pinned, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	report("pinned", pinned);
	fflush(stdout);
	if (!rank)
		getchar();
	MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (argc > 1 && !strcmp(argv[1], "footprint"))
		measure_footprint();
	else
		measure_speed();
	MPI_Finalize();
	return 0;
}
