// SPDX-License-Identifier: GPL-2.0
/* mpi PATTERN: moves checked data, through buffers that are remapped each round. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define WORDS	(1 << 18)	/* for each peer */
#define ROUNDS	6

static int rank, size;

static long word(int round, int from, int to, long i)
{
	return ((long)round << 48) + ((long)from << 40) + ((long)to << 32) + i;
}

static void point_to_point(long *out, long *in)
{
	for (int step = 0; step < size; step++) {
		int to = (rank + step) % size, from = (rank + size - step) % size;

		MPI_Sendrecv(out + to * WORDS, WORDS, MPI_LONG, to, 0, in + from * WORDS, WORDS,
			     MPI_LONG, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
}

static void one_sided(long *out, long *in, int put)
{
	MPI_Win win;

	MPI_Win_create(put ? in : out, sizeof(long) * size * WORDS, sizeof(long), MPI_INFO_NULL,
		       MPI_COMM_WORLD, &win);
	MPI_Win_fence(0, win);
	for (int peer = 0; peer < size; peer++) {
		if (put)
			MPI_Put(out + peer * WORDS, WORDS, MPI_LONG, peer, rank * WORDS, WORDS,
				MPI_LONG, win);
		else
			MPI_Get(in + peer * WORDS, WORDS, MPI_LONG, peer, rank * WORDS, WORDS,
				MPI_LONG, win);
	}
	MPI_Win_fence(0, win);
	MPI_Win_free(&win);
}

int main(int argc, char **argv)
{
	long *out = NULL, wrong = 0;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (int round = 0; round < ROUNDS; round++) {
		long total = (long)size * WORDS, *in;

		out = mmap(out, 2 * total * sizeof(long), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | (out ? MAP_FIXED : 0), -1, 0);
		in = out + total;
		for (long i = 0; i < total; i++)
			out[i] = word(round, rank, i / WORDS, i % WORDS);

		if (!strcmp(argv[1], "point-to-point"))
			point_to_point(out, in);
		else if (!strcmp(argv[1], "all-to-all"))
			MPI_Alltoall(out, WORDS, MPI_LONG, in, WORDS, MPI_LONG, MPI_COMM_WORLD);
		else
			one_sided(out, in, round % 2);
		for (long i = 0; i < total; i++)
			wrong += in[i] != word(round, i / WORDS, rank, i % WORDS);
		MPI_Barrier(MPI_COMM_WORLD);
	}
	printf("rank %d: %ld wrong words\n", rank, wrong);
	MPI_Finalize();
	return !!wrong;
}
