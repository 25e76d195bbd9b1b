// SPDX-License-Identifier: GPL-2.0
#include <glob.h>
#include <grp.h>
#include <libgen.h>
#include <limits.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

#define HELPERS_ONLY
#include "helpers.h"

struct board *board;
struct xrma_ctx *ctx;
struct xrma_listener *listener;
struct xrma_ep *ep;

static struct actor actors[300];
static int nr_actors;
static pid_t test_pid;

static struct undo {
	char path[256];		/* or a command */
	char text[64];
} undos[64];
static int nr_undos;

static void undo_all(void)
{
	while (nr_undos) {
		struct undo *undo = &undos[--nr_undos];

		if (undo->text[0])
			write_file(undo->path, undo->text);
		else
			shell("%s", undo->path);
	}
}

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

struct actor *actor_start(void)
{
	struct actor *actor = actors;
	int sockets[2];
	long call[7];

	while (actor < actors + nr_actors && actor->socket >= 0)
		actor++;
	nr_actors += actor == actors + nr_actors;
	must(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	fflush(stdout);
	actor->socket = sockets[0];
	actor->pid = fork();
	must(actor->pid >= 0);
	if (actor->pid) {
		close(sockets[1]);
		return actor;
	}

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int i = 0; i < nr_actors; i++)
		close(actors[i].socket);
	xrma_close(ctx);
	ctx = xrma_open(NULL);
	must(ctx);
	while (read(sockets[1], call, sizeof(call)) == sizeof(call)) {
		long result =
			((action)call[0])(call[1], call[2], call[3], call[4], call[5], call[6]);

		must(write(sockets[1], &result, sizeof(result)) == sizeof(result));
	}
	_exit(0);
}

struct actor *actor_begin(struct actor *actor, action fn, long a, long b, long c, long d, long e,
			  long f)
{
	long call[] = { (long)fn, a, b, c, d, e, f };

	must(write(actor->socket, call, sizeof(call)) == sizeof(call));
	return actor;
}

long actor_result(struct actor *actor)
{
	long result;

	must(read(actor->socket, &result, sizeof(result)) == sizeof(result));
	return result;
}

bool actor_busy(struct actor *actor, int ms)
{
	return !poll(&(struct pollfd) { actor->socket, POLLIN }, 1, ms);
}

int actor_kill(struct actor *actor)
{
	int status = 0;

	if (!actor->pid)
		return 0;
	kill(actor->pid, SIGKILL);
	waitpid(actor->pid, &status, 0);
	close(actor->socket);
	*actor = (struct actor) { .socket = -1 };
	return status;
}

/* No two words of a buffer are equal, nor two seeds' words at one offset. */
static uint64_t pattern(long seed, size_t word)
{
	return (word + 1) * 0x9e3779b97f4a7c15 + seed * 0x0101010101010101;
}

long fill(void *buf, size_t len, long seed)
{
	uint64_t word = pattern(seed, len / 8);

	for (size_t i = 0; i < len / 8; i++)
		memcpy(buf + i * 8, &(uint64_t) { pattern(seed, i) }, 8);
	memcpy(buf + len / 8 * 8, &word, len % 8);
	return 0;
}

/* Whether @buf is not what fill() puts at @offset; if so, the first bad byte plus one */
long differs_at(const void *buf, size_t len, long seed, size_t offset)
{
	for (size_t i = 0; i < len; i++) {
		uint64_t word = pattern(seed, (offset + i) / 8);

		if (!((offset + i) % 8) && len - i >= 8 && !memcmp(buf + i, &word, 8))
			i += 7;
		else if (((const char *)buf)[i] != ((char *)&word)[(offset + i) % 8])
			return i + 1;
	}
	return 0;
}

long differs(const void *buf, size_t len, long seed)
{
	return differs_at(buf, len, seed, 0);
}

/* Between inaccessible pages, so that nothing else comes to be its neighbour */
void *map_small(size_t len)
{
	char *area = mmap(NULL, len + 4 * MIB, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0);
	char *addr = area + 2 * MIB - (uintptr_t)area % (2 * MIB);

	must(area != MAP_FAILED && !mprotect(addr, len, PROT_RW));
	must(!madvise(addr, len, MADV_NOHUGEPAGE));
	return addr;
}

size_t huge_size(void)
{
	return read_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
}

void *map_huge(size_t len)
{
	size_t size = huge_size();
	char *addr;

	len += -len % size;
	addr = map_small(len + size - 2 * MIB);
	addr += -(uintptr_t)addr % size;
	must(!madvise(addr, len, MADV_HUGEPAGE) && !madvise(addr, len, MADV_POPULATE_WRITE));
	must(!madvise(addr, len, MADV_COLLAPSE));
	return addr;
}

void *map_hugetlb(size_t len)
{
	void *addr = mmap(NULL, len, PROT_RW, PRIVATE | MAP_HUGETLB | MAP_HUGE_2MB, -1, 0);

	must(addr != MAP_FAILED);
	return addr;
}

/* A file that is written back, on the file system that disk.sh has mounted */
void *map_file(size_t len, int flags)
{
	char path[PATH_MAX];
	void *addr;
	int fd;

	snprintf(path, sizeof(path), "%s/file", getenv("XRMA_TEST_DISK"));
	unlink(path);
	fd = open(path, O_RDWR | O_CREAT, 0600);
	must(fd >= 0 && !posix_fallocate(fd, 0, len));
	addr = mmap(NULL, len, PROT_RW, flags, fd, 0);
	must(addr != MAP_FAILED);
	close(fd);
	return addr;
}

/* By direct system calls, which no library can see */
long remap(void *addr, size_t len, long seed)
{
	must(!syscall(SYS_munmap, addr, len));
	must(syscall(SYS_mmap, addr, len, PROT_RW, PRIVATE | MAP_FIXED, -1, 0) == (long)addr);
	madvise(addr, len, MADV_NOHUGEPAGE);
	return fill(addr, len, seed);
}

long sys(long nr, long a, long b, long c, long d, long e)
{
	long ret = syscall(nr, a, b, c, d, e, 0);

	return ret == -1 ? -errno : ret;
}

long share(void *addr, size_t len, unsigned int flags)
{
	return xrma_export(ctx, addr, len, flags, &board->key) ? -errno : 0;
}

long unshare_key(const struct xrma_key *key)
{
	return xrma_revoke(ctx, key) ? -errno : 0;
}

void *share_new(size_t len, long seed, unsigned int flags)
{
	void *addr = map_small(len);

	fill(addr, len, seed);
	must(!share(addr, len, flags));
	return addr;
}

static int uffd;

long stick(void *addr, size_t len)
{
	struct uffdio_register reg = { { (uintptr_t)addr, len }, UFFDIO_REGISTER_MODE_MISSING };

	uffd = syscall(SYS_userfaultfd, O_CLOEXEC);
	must(!ioctl(uffd, UFFDIO_API, &(struct uffdio_api) { UFFD_API }));
	must(!ioctl(uffd, UFFDIO_REGISTER, &reg));
	return 0;
}

void *share_stuck(void)
{
	char *buf = map_small(PAGE);

	must(!stick(buf, PAGE) && !share(buf, PAGE, RW));
	return buf;
}

long await_fault(void)
{
	struct uffd_msg message;

	return read(uffd, &message, sizeof(message)) > 0;
}

long unstick(void)
{
	return close(uffd);
}

long become(long uid)
{
	xrma_close(ctx);
	must(!setgroups(0, NULL) && !setresgid(uid, uid, uid) && !setresuid(uid, uid, uid));
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	ctx = xrma_open(NULL);
	return ctx ? 0 : -errno;
}

long drop_privileges(long memlock)
{
	must(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit) { memlock, memlock }));
	return become(NOBODY);
}

long start_listening(void)
{
	listener = xrma_listen(ctx, NULL, NULL, board->options.size ? &board->options : NULL);
	if (!listener)
		return -errno;
	snprintf(board->port, sizeof(board->port), "%d", xrma_listener_port(listener));
	return 0;
}

long take_peer(void)
{
	ep = xrma_accept(listener, -1);
	return ep ? 0 : -errno;
}

long join_port(void)
{
	ep = xrma_connect(ctx, address(), board->port, board->options.size ? &board->options :
			  NULL);
	return ep ? 0 : -errno;
}

long describe(void)
{
	return xrma_ep_get_info(ep, &board->info, sizeof(board->info)) ? -errno : 0;
}

void pair_with(struct actor *actor, const struct xrma_options *options)
{
	board->options = options ? *options : (struct xrma_options) {};
	board->options.queue = 0;
	must(!DO(actor, start_listening));
	ep = xrma_connect(ctx, address(), board->port, options);
	must(ep && !DO(actor, take_peer));
}

/* On the global endpoint, with the board's key */
int run(struct xrma_cqe *cqe, enum xrma_opcode opcode, const void *buf, size_t len,
	uint64_t offset, unsigned int flags)
{
	struct xrma_sqe sqe;

	xrma_prep(&sqe, opcode, ep, buf, len, &board->key, offset)->flags = flags;
	return xrma_run(ctx, &sqe, cqe);
}

static __thread sigjmp_buf escape;

static void on_fault(int signal)
{
	siglongjmp(escape, signal);
}

/* Returns 0, or minus the signal. */
long guarded_copy(void *to, const void *from, size_t len)
{
	long ret;

	signal(SIGBUS, on_fault);
	signal(SIGSEGV, on_fault);
	ret = -sigsetjmp(escape, 1);
	if (!ret)
		memcpy(to, from, len);
	signal(SIGBUS, SIG_DFL);
	signal(SIGSEGV, SIG_DFL);
	return ret;
}

long peek(const char *addr)
{
	unsigned char byte;

	return guarded_copy(&byte, addr, 1) ?: byte;
}

long poke(char *addr, long byte)
{
	return guarded_copy(addr, &(char) { byte }, 1);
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

long from_env(const char *name, long otherwise)
{
	return getenv(name) ? strtol(getenv(name), NULL, 0) : otherwise;
}

long scaled(long n)
{
	return n / from_env("XRMA_SHRINK", 1);
}

long first_seed(void)
{
	long seed = from_env("XRMA_SEED", 1);

	printf("# XRMA_SEED=%ld\n", seed);
	fflush(stdout);
	return seed;
}

uint64_t draw(uint64_t *state, uint64_t below)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
	bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
	bits ^= bits >> 32;
	return below ? bits % below : bits;
}

const char *beside_me(const char *path)
{
	static char found[2 * PATH_MAX];
	char self[PATH_MAX] = "";

	must(readlink("/proc/self/exe", self, sizeof(self) - 1) > 0);
	snprintf(found, sizeof(found), "%s/%s", dirname(self), path);
	return found;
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
	while (nr_actors)
		actor_kill(&actors[--nr_actors]);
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
