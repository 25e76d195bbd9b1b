// SPDX-License-Identifier: LGPL-2.1-or-later
/* An ordinary MPI program: each rank passes newly allocated memory to the next, which checks it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LEN	(1 << 20)
#define ROUNDS	3

int main(int argc, char **argv)
{
	int rank, ranks, previous;
	char host[64];

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	previous = (rank + ranks - 1) % ranks;
	for (int round = 1; round <= ROUNDS; round++) {
		char *buf = malloc(LEN);

		if (!buf)
			abort();
		memset(buf, rank + round, LEN);
		MPI_Sendrecv_replace(buf, LEN, MPI_BYTE, (rank + 1) % ranks, 0, previous, 0,
				     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		if (buf[0] != previous + round || memcmp(buf, buf + 1, LEN - 1) != 0)
			MPI_Abort(MPI_COMM_WORLD, 1);
		free(buf);
	}
	gethostname(host, sizeof(host));
	printf("rank %d on %s has the right %d MiB from rank %d\n", rank, host, ROUNDS, previous);
	MPI_Finalize();
	return 0;
}
