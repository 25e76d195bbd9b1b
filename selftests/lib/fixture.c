// SPDX-License-Identifier: GPL-2.0
#include <glob.h>

#define HELPERS_ONLY
#include "helpers.h"

struct board *board;
struct xrma_ctx *ctx;
struct xrma_listener *listener;
struct xrma_ep *ep;

static pid_t test_pid;

void must_(bool ok, const char *what, const char *file, int line)
{
	if (ok)
		return;
	printf("# %s:%d: %s: %m (%s)\n", file, line, what, xrma_error());
	fflush(stdout);
	if (getpid() == test_pid)
		test_end();
	abort();
}

void test_begin(void)
{
	test_pid = getpid();
	board = mmap(NULL, sizeof(*board), PROT_RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ctx = xrma_open(NULL);
	must(board != MAP_FAILED && ctx);
}

static void unmap_windows(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned long start, end;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "[xrma]") && sscanf(line, "%lx-%lx", &start, &end) == 2)
			munmap((void *)start, end - start);
	fclose(maps);
}

bool test_end(void)
{
	long end = now_ms() + 60000;
	bool clean = true;
	glob_t files;

	test_pid = 0;
	actor_kill_all();
	xrma_close(ctx);
	ctx = NULL;
	unmap_windows();

	set("link_idle_ms", "0");
	must(!glob(SYSFS "objects/*", 0, NULL, &files));
	for (size_t i = 0; i < files.gl_pathc; i++) {
		while (read_number(files.gl_pathv[i]) && now_ms() < end) {
			write_file(SYSFS "settings/link_idle_ms", "0");
			usleep(5000);
		}
		if (read_number(files.gl_pathv[i]))
			clean = !printf("# left: %s %ld\n", files.gl_pathv[i],
					read_number(files.gl_pathv[i]));
	}
	globfree(&files);
	undo_all();
	return clean;
}
