/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each benchmark program measures one thing once, and prints one number. */
#ifndef BENCH_H
#define BENCH_H

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE	((size_t)4096)
#define MIB	((size_t)1 << 20)

static inline void need_at(bool ok, const char *what)
{
	if (!ok)
		err(1, "%s", what);
}

#define need(ok) need_at(ok, #ok)

static inline double now_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static inline size_t number(const char *text)
{
	return strtoul(text, NULL, 10);
}

static inline void *shared(size_t len)
{
	void *addr = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	need(addr != MAP_FAILED);
	return addr;
}

/* Filled with ones, and aligned to a huge page */
static inline char *buffer(size_t len, bool huge)
{
	char *addr = mmap(NULL, len + 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	if (addr == MAP_FAILED || !addr)
		err(1, "mmap");
	addr += -(uintptr_t)addr % (2 * MIB);
	need(!madvise(addr, len, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE));
	return memset(addr, 1, len);
}

/* Returns 0 in a child, which calls stand_by(); and its pid in the parent, once it has. */
static inline pid_t start_peer(void)
{
	pid_t pid = fork();

	need(pid >= 0);
	if (pid)
		need(waitpid(pid, &(int) { 0 }, WUNTRACED) == pid && !kill(pid, SIGCONT));
	else
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pid;
}

static inline __attribute__((noreturn)) void stand_by(void)
{
	raise(SIGSTOP);
	for (;;)
		pause();
}

/* After what RCU has yet to free has gone */
static inline double slab_bytes(void)
{
	char line[128];
	FILE *meminfo;

	sleep(1);
	meminfo = fopen("/proc/meminfo", "r");
	need(meminfo);
	while (fgets(line, sizeof(line), meminfo) && strncmp(line, "Slab:", 5) != 0)
		;
	fclose(meminfo);
	return 1024 * strtod(line + 5, NULL);
}

static inline int report(double value, pid_t peer)
{
	printf("%.6g\n", value);
	if (peer) {
		kill(peer, SIGKILL);
		waitpid(peer, NULL, 0);
	}
	return 0;
}

#endif /* BENCH_H */
