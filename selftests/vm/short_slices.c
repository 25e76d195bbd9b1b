// SPDX-License-Identifier: GPL-2.0
/*
 * short_slices COMMAND...: run a command whose threads take short turns on the host's cores.
 *
 * An emulated CPU spins while it waits for the other, which on a busy host is often waiting for a
 * core. With the usual time slice, a fifth of the host's time goes into that. A host with a kernel
 * older than 6.12 ignores the request.
 */
#include <linux/sched/types.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sched_attr attr = {
		.size = sizeof(attr),
		.sched_nice = getpriority(PRIO_PROCESS, 0),
		.sched_runtime = 200000,	/* nanoseconds */
	};

	if (syscall(SYS_sched_setattr, 0, &attr, 0))
		perror("sched_setattr");
	execvp(argv[1], argv + 1);
	perror(argv[1]);
	return 127;
}
