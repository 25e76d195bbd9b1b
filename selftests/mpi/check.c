// SPDX-License-Identifier: GPL-2.0
/* check CASE: an MPI program that checks every byte, for what a registration cache gets wrong. */
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MIB (1024 * 1024)

static int rank, ranks, next, previous;

static void require(int ok, const char *what)
{
	if (ok)
		return;
	fprintf(stderr, "rank %d: %s\n", rank, what);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static uint32_t pattern(int owner, int round, size_t i)
{
	return (uint32_t)(i * 2654435761U) + owner * 1000 + round;
}

static void fill(uint32_t *words, size_t len, int round)
{
	for (size_t i = 0; i < len / 4; i++)
		words[i] = pattern(rank, round, i);
}

static void compare(const uint32_t *words, size_t len, int owner, int round)
{
	for (size_t i = 0; i < len / 4; i++)
		require(words[i] == pattern(owner, round, i), "wrong bytes");
}

static void *map(void *at, size_t len)
{
	void *buf = mmap(at, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);

	require(buf != MAP_FAILED, "mmap failed");
	return buf;
}

static void pass_on(void *out, void *in, size_t len, int round)
{
	fill(out, len, round);
	MPI_Sendrecv(out, (int)len, MPI_BYTE, next, round, in, (int)len, MPI_BYTE, previous, round,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	compare(in, len, previous, round);
}

/* Each round has new pages at the last round's addresses, or memory from malloc(). */
static void fresh(void)
{
	void *out = map(NULL, MIB), *in = map(NULL, MIB);

	for (int round = 0; round < 18; round++) {
		size_t len = (size_t)4 << (round % 6 * 3 + 3);
		void *bufs[] = { malloc(len), malloc(len) };

		pass_on(map(out, MIB), map(in, MIB), len, round);
		pass_on(bufs[0], bufs[1], len, round);
		free(bufs[0]);
		free(bufs[1]);
	}
}

/* Many messages wait unexpected, and are received last first. */
static void unexpected(void)
{
	static MPI_Request sends[1000];
	static uint32_t out[1000][2], in[2];

	for (int tag = 0; tag < 1000; tag++) {
		fill(out[tag], 8, tag);
		MPI_Isend(out[tag], 8, MPI_BYTE, next, tag, MPI_COMM_WORLD, &sends[tag]);
	}
	for (int tag = 999; tag >= 0; tag--) {
		MPI_Recv(in, 8, MPI_BYTE, tag % 2 ? previous : MPI_ANY_SOURCE, tag, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
		compare(in, 8, previous, tag);
	}
	for (int tag = 0; tag < 1000; tag++)
		MPI_Wait(&sends[tag], MPI_STATUS_IGNORE);
}

static void count_together(MPI_Win win, MPI_Aint place)
{
	int64_t one = 1, old, seen;

	for (int i = 0; i < 25; i++) {
		MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, place, MPI_SUM, win);
		MPI_Win_flush(0, win);
	}
	for (int added = 0; added < 25; old = seen) {
		int64_t new = old + 1;

		MPI_Compare_and_swap(&new, &old, &seen, MPI_INT64_T, 0, place, win);
		MPI_Win_flush(0, win);
		added += seen == old;
	}
}

static void one_sided(void)
{
	char *window = map(NULL, MIB + 8);
	void *out = map(NULL, MIB), *in = map(NULL, MIB);
	MPI_Win win;

	MPI_Win_create(window, MIB + 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
	for (int round = 0, len = 4; len <= MIB; round++, len *= 8) {
		fill(map(out, MIB), len, round);
		MPI_Win_fence(0, win);
		MPI_Put(out, len, MPI_BYTE, next, 0, len, MPI_BYTE, win);
		MPI_Win_fence(0, win);
		compare((void *)window, len, previous, round);
		MPI_Get(in, len, MPI_BYTE, next, 0, len, MPI_BYTE, win);
		MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
		compare(in, len, rank, round);
	}
	MPI_Win_lock_all(0, win);
	count_together(win, MIB);
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
	require(rank || *(int64_t *)(window + MIB) == 50 * ranks, "an update was lost");
}

/* The last rank kills itself when the first has received the start of its message. */
static void killed(void)
{
	char *buf = map(NULL, 256 * MIB);
	MPI_Request request;
	int done = 0;

	if (rank == ranks - 1) {
		buf[0] = 1;
		MPI_Isend(buf, 256 * MIB, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
		MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		raise(SIGKILL);
	}
	if (rank == 0) {
		MPI_Irecv(buf, 256 * MIB, MPI_BYTE, ranks - 1, 0, MPI_COMM_WORLD, &request);
		while (!__atomic_load_n(buf, __ATOMIC_RELAXED))
			MPI_Test(&request, &done, MPI_STATUS_IGNORE);
		printf("the transfer is %s\n", done ? "over" : "under way");
		fflush(stdout);
		MPI_Send(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
	if (rank == 1) {
		MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		MPI_Send(NULL, 0, MPI_BYTE, ranks - 1, 1, MPI_COMM_WORLD);
	}
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "fresh"))
			fresh();
		else if (!strcmp(argv[i], "unexpected"))
			unexpected();
		else if (!strcmp(argv[i], "one-sided"))
			one_sided();
		else if (!strcmp(argv[i], "killed"))
			killed();
		else
			require(0, "no such case");
		MPI_Barrier(MPI_COMM_WORLD);
		if (!rank)
			printf("passed: %s\n", argv[i]);
	}
	MPI_Finalize();
	return 0;
}
