// SPDX-License-Identifier: GPL-2.0
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <time.h>

#define HELPERS_ONLY
#include "helpers.h"

static struct undo {
	char path[256];		/* or a command */
	char text[64];
} undos[64];
static int nr_undos;

void undo_all(void)
{
	while (nr_undos) {
		struct undo *undo = &undos[--nr_undos];

		if (undo->text[0])
			write_file(undo->path, undo->text);
		else
			shell("%s", undo->path);
	}
}

int write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY), err = 0;

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err = -errno;
	if (fd >= 0)
		close(fd);
	return err;
}

static void read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY);
	ssize_t len = read(fd, text, size - 1);

	must_(len > 0, path, __FILE__, __LINE__);
	text[len] = 0;
	close(fd);
}

long read_number(const char *path)
{
	char text[64];

	read_text(path, text, sizeof(text));
	return strtol(text, NULL, 10);
}

static long read_sysfs(const char *group, const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), SYSFS "%s/%s", group, name);
	return read_number(path);
}

long pinned_by(pid_t pid)
{
	char path[64], line[128];
	long kib = -1;
	FILE *status;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	status = fopen(path, "r");
	while (fgets(line, sizeof(line), status) && sscanf(line, "VmPin: %ld", &kib) != 1)
		;
	fclose(status);
	return kib * KIB;
}

bool has_swapped(pid_t pid)
{
	return !shell("grep -Eq '^VmSwap:\\s+[1-9]' /proc/%d/status", pid);
}

long device_counter(const char *device, const char *name)
{
	char group[80];

	snprintf(group, sizeof(group), "devices/%s", device);
	return read_sysfs(group, name);
}

long counter(const char *name)
{
	return read_sysfs("counters", name);
}

long objects(const char *name)
{
	return read_sysfs("objects", name);
}

/* Workers free objects, so a count falls a little after the call that causes it. */
bool objects_reach(const char *name, long value)
{
	for (long end = now_ms() + 60000; objects(name) != value; usleep(5000))
		if (now_ms() > end)
			return !printf("# %s is %ld, not %ld\n", name, objects(name), value);
	return true;
}

void set_file(const char *path, const char *text)
{
	struct undo *undo = &undos[nr_undos++];
	char *chosen;

	snprintf(undo->path, sizeof(undo->path), "%s", path);
	read_text(path, undo->text, sizeof(undo->text));
	chosen = strchr(undo->text, '[');
	if (chosen) {
		*strchr(chosen, ']') = 0;
		memmove(undo->text, chosen + 1, strlen(chosen));
	}
	must(!write_file(path, text));
}

void set(const char *name, const char *text)
{
	char path[128];

	snprintf(path, sizeof(path), SYSFS "settings/%s", name);
	set_file(path, text);
}

void quiet_memory(void)
{
	if (!access("/proc/sys/kernel/numa_balancing", F_OK))
		set_file("/proc/sys/kernel/numa_balancing", "0");
	set_file("/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs", "3600000");
	set_file("/proc/sys/vm/compaction_proactiveness", "0");
}

void defer(const char *command)
{
	undos[nr_undos].text[0] = 0;
	snprintf(undos[nr_undos++].path, sizeof(undos->path), "%s", command);
}

int shell(const char *format, ...)
{
	char command[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	fflush(stdout);
	return system(command);
}

bool excuse_traces(const char *cause)
{
	const char *bad = "WARNING:|BUG:|Oops|blocked for more|rcu.*stall|refcount_t";

	return !shell("dmesg | awk '/%s/ { n++ } /Call Trace/ && --n < 0 || /%s/ { exit 1 }' && dmesg -C",
		      cause, bad);
}

void trace_start(const char *events)
{
	defer("echo >" TRACING "set_event; echo >" TRACING "set_event_pid");
	must(!shell("cd " TRACING " && echo >trace && echo '%s' >set_event", events));
}

bool traced(const char *pattern)
{
	return !shell("grep -Eq '%s' " TRACING "trace", pattern);
}

long now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

const char *address(void)
{
	must(getenv("XRMA_TEST_ADDR"));
	return getenv("XRMA_TEST_ADDR");
}

bool has_feature(uint64_t feature)
{
	struct xrma_info info;

	must(!xrma_get_info(ctx, &info, sizeof(info)));
	return info.features & feature;
}

bool iwarp(void)
{
	return !access("/sys/class/infiniband/siw0", F_OK);
}

const char *driver(void)
{
	return iwarp() ? "siw" : "rxe";
}

/* On a subnet of its own, as 10.78.N.1 */
void add_device(int n)
{
	char command[128];

	snprintf(command, sizeof(command), "rdma link delete xt%d 2>&-; ip link delete xn%d", n, n);
	defer(command);
	must(!shell("ip link add xn%d type dummy && ip address add 10.78.%d.1/24 dev xn%d && ip link set xn%d up && rdma link add xt%d type %s netdev xn%d",
		    n, n, n, n, n, driver(), n));
}

const char *beside_me(const char *path)
{
	static char found[2 * PATH_MAX];
	char self[PATH_MAX] = "";

	must(readlink("/proc/self/exe", self, sizeof(self) - 1) > 0);
	snprintf(found, sizeof(found), "%s/%s", dirname(self), path);
	return found;
}
