/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A test's other processes are actors: children with contexts of their own, which
 * run the functions that the test names. All share one board.
 */
#ifndef HELPERS_H
#define HELPERS_H

#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xrma.h>

#define KIB	1024UL
#define MIB	(1024 * KIB)
#define PAGE	((size_t)getpagesize())
#define RW	(XRMA_READ | XRMA_WRITE)
#define PROT_RW	(PROT_READ | PROT_WRITE)
#define PRIVATE	(MAP_PRIVATE | MAP_ANONYMOUS)
#define NOBODY	65534
/* The pool of map_hugetlb(), which is the default one only with pages of 4 KiB */
#define HUGETLB_POOL "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"
#define SYSFS	"/sys/class/misc/xrma/"
#define TRACING	"/sys/kernel/debug/tracing/"

struct board {
	struct xrma_key key;
	struct xrma_key keys[8];
	struct xrma_address address;
	struct xrma_options options;
	struct xrma_ep_info info;
	char port[8];
	long words[16];
	char bytes[8192];
};

extern struct board *board;
/* Each process's own */
extern struct xrma_ctx *ctx;
extern struct xrma_listener *listener;
extern struct xrma_ep *ep;

struct actor {
	pid_t pid;
	int socket;
};

typedef long (*action)(long, long, long, long, long, long);

struct actor *actor_start(void);
struct actor *actor_begin(struct actor *actor, action fn, long a, long b, long c, long d, long e,
			  long f);
long actor_result(struct actor *actor);
bool actor_busy(struct actor *actor, int ms);
int actor_kill(struct actor *actor);

#define BEGIN_(actor, fn, a, b, c, d, e, f, ...)					\
	actor_begin(actor, (action)(void *)(fn), (long)(a), (long)(b), (long)(c), (long)(d),	\
		    (long)(e), (long)(f))
#define BEGIN(actor, ...) BEGIN_(actor, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define DO(actor, ...) actor_result(BEGIN(actor, __VA_ARGS__))

/* Ends the test, for what is not its subject */
#define must(ok) must_(!!(ok), #ok, __FILE__, __LINE__)
void must_(bool ok, const char *what, const char *file, int line);

/* These serve as actions too. Those that can fail return -errno. */
long fill(void *buf, size_t len, long seed);
long differs(const void *buf, size_t len, long seed);
long differs_at(const void *buf, size_t len, long seed, size_t offset);
void *map_small(size_t len);
size_t huge_size(void);
void *map_huge(size_t len);
void *map_hugetlb(size_t len);
void *map_file(size_t len, int flags);
long remap(void *addr, size_t len, long seed);
long sys(long nr, long a, long b, long c, long d, long e);
long share(void *addr, size_t len, unsigned int flags);
long unshare_key(const struct xrma_key *key);
void *share_new(size_t len, long seed, unsigned int flags);
/* Faults there wait, on userfaultfd, until unstick(). */
long stick(void *addr, size_t len);
void *share_stuck(void);
long await_fault(void);
long unstick(void);
long drop_privileges(long memlock);
long become(long uid);
long start_listening(void);
long take_peer(void);
long join_port(void);
long describe(void);
long guarded_copy(void *to, const void *from, size_t len);
long peek(const char *addr);
long poke(char *addr, long byte);

/* @actor listens and accepts; the test connects with @options. */
void pair_with(struct actor *actor, const struct xrma_options *options);
int run(struct xrma_cqe *cqe, enum xrma_opcode opcode, const void *buf, size_t len,
	uint64_t offset, unsigned int flags);

long counter(const char *name);
long pinned_by(pid_t pid);
long device_counter(const char *device, const char *name);
long objects(const char *name);
bool objects_reach(const char *name, long value);
int write_file(const char *path, const char *text);
long read_number(const char *path);
/* Undone when the test ends */
void set_file(const char *path, const char *text);
void set(const char *name, const char *text);
void defer(const char *command);
int shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Empties the kernel's log, if each stack trace in it follows a line that matches @cause. */
bool excuse_traces(const char *cause);
void trace_start(const char *events);
bool traced(const char *pattern);
long now_ms(void);
const char *address(void);
bool iwarp(void);
const char *driver(void);
void add_device(int n);
long from_env(const char *name, long otherwise);
/* The size of a long test, which XRMA_SHRINK divides for a slow kernel */
long scaled(long n);
/* Of a random test, and printed. draw() gives a number below @below, or any for 0. */
long first_seed(void);
uint64_t draw(uint64_t *state, uint64_t below);
const char *beside_me(const char *path);

void test_begin(void);
bool test_end(void);

#ifndef TEST_SECONDS
#define TEST_SECONDS 600
#endif

#ifndef HELPERS_ONLY
#include "kselftest_harness.h"

/* For a hang, on the slowest guest. No test depends on it. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT TEST_SECONDS

/* Every test ends by checking that each object it made is gone. */
#define SUITE(name, setup)						\
	FIXTURE(name) { struct actor *peer; };				\
	FIXTURE_SETUP(name)						\
	{								\
		test_begin();						\
		self->peer = actor_start();				\
		setup;							\
	}								\
	FIXTURE_TEARDOWN(name)						\
	{								\
		EXPECT_TRUE(test_end());				\
	}

#define ASSERT_OK(call) ASSERT_EQ(0, call) TH_LOG("%s", xrma_error())
#define EXPECT_FAILS(err, call) EXPECT_EQ(err, (long)(call) == -1 ? errno : 0)
#define EXPECT_NONE(err, call) EXPECT_EQ(err, (call) ? 0 : errno)
#endif

#endif /* HELPERS_H */
