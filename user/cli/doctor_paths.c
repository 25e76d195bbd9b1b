// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * doctor --device: the checks. Each connects a context to itself through the device.
 *
 * A check has a process and a private link of its own. So one that loses its link, or is stuck in
 * a driver, harms neither the later checks nor the user's other programs. The end of the process
 * frees whatever the check has made.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "doctor.h"

#define STEP_MS		10000
#define CHECK_MS	30000

/* A transfer spans many pages, and neither starts nor ends at the edge of one. */
#define AREA_BYTES	((size_t)256 << 10)
#define SKEW		((size_t)1001)
#define LONG_BYTES	(AREA_BYTES - 2 * SKEW)
#define SHORT_BYTES	((size_t)61)
/* Where a huge page has 2 MiB, the middle of this is the border between two. */
#define HUGE_BYTES	((size_t)4 << 20)

/**
 * struct trial - the state of one check
 * @port: where it runs
 * @finding: what it has found so far
 * @ctx: holds both endpoints
 * @ep: the endpoint that starts the operations
 * @peer: the other end of @ep
 * @local: the buffer on the side of @ep, of AREA_BYTES
 * @remote: the buffer on the side of @peer, of AREA_BYTES
 * @key: a region that holds @remote
 * @offset: where @remote is in that region
 * @seed: that of the latest pattern of bytes
 */
struct trial {
	const struct port *port;
	struct finding *finding;
	struct xrma_ctx *ctx;
	struct xrma_ep *ep;
	struct xrma_ep *peer;
	uint8_t *local;
	uint8_t *remote;
	struct xrma_key key;
	uint64_t offset;
	uint32_t seed;
};

static const char * const causes[] = {
	[XRMA_CAUSE_UNPINNABLE] = "the pages cannot be pinned",
	[XRMA_CAUSE_MEMLOCK] = "the memlock limit is too low; raise it with 'ulimit -l'",
	[XRMA_CAUSE_MRS] = "no MR can be had; see 'xrma config user_max_mrs'",
	[XRMA_CAUSE_ATOMIC] = "the device cannot do this atomic",
	[XRMA_CAUSE_DMA] = WHY_BOUNCED,
};

/* The first reason for the worst outcome stays. Returns whether the check can go on. */
static __printf(3, 4) bool note(struct finding *finding, enum outcome outcome,
				const char *format, ...)
{
	va_list args;

	if (outcome > finding->outcome || finding->outcome == WORKS) {
		finding->outcome = outcome;
		va_start(args, format);
		vsnprintf(finding->detail, sizeof(finding->detail), format, args);
		va_end(args);
	}
	return outcome != FAILS;
}

/* Records the library's last error, without the address that it may quote. Returns false. */
static bool failed(struct trial *t)
{
	const char *error = xrma_error(), *host = t->port->host, *at = strstr(error, host);

	if (!host[0] || !at)
		return note(t->finding, FAILS, "%s", error);
	return note(t->finding, FAILS, "%.*sits own address%s", (int)(at - error), error,
		    at + strlen(host));
}

/* The secret keeps others from connecting in the moment for which the port is open. */
static bool connect_by_address(struct trial *t, struct xrma_options *options)
{
	struct xrma_listener *listener;
	char service[16];

	if (getrandom(options->secret, sizeof(options->secret), 0) < 0)
		return note(t->finding, FAILS, "cannot make a secret: %s", strerror(errno));
	listener = xrma_listen(t->ctx, t->port->host, NULL, options);
	if (!listener)
		return failed(t);
	snprintf(service, sizeof(service), "%d", xrma_listener_port(listener));
	t->ep = xrma_connect(t->ctx, t->port->host, service, options);
	if (!t->ep)
		return failed(t);
	t->peer = xrma_accept(listener, STEP_MS);
	if (!t->peer || xrma_unlisten(listener))
		return failed(t);
	return true;
}

/* One thread joins both ends, so neither join may wait for the other. */
static bool connect_out_of_band(struct trial *t, struct xrma_options *options)
{
	struct xrma_address ours, theirs;

	options->flags |= XRMA_OPT_NOWAIT;
	t->ep = xrma_prepare(t->ctx, NULL, options, &ours);
	if (!t->ep)
		return failed(t);
	t->peer = xrma_prepare(t->ctx, NULL, options, &theirs);
	if (!t->peer || xrma_join(t->peer, &ours) || xrma_join(t->ep, &theirs))
		return failed(t);
	return true;
}

/* A notification that arrives shows that the link carries traffic. */
static bool ping(struct trial *t)
{
	if (xrma_notify(t->ep, 0) || xrma_wait_notify(t->peer, NULL, STEP_MS))
		return failed(t);
	return true;
}

static bool trial_connect(struct trial *t)
{
	struct xrma_options options = {
		.size = sizeof(options),
		.flags = XRMA_OPT_PRIVATE,
		.connect_timeout_ms = STEP_MS,
		.op_timeout_ms = STEP_MS,
		.port = t->port->number,
	};
	bool connected;

	snprintf(options.device, sizeof(options.device), "%s", t->port->device);
	t->ctx = xrma_open(NULL);
	if (!t->ctx)
		return failed(t);
	if (t->port->host[0])
		connected = connect_by_address(t, &options);
	else
		connected = connect_out_of_band(t, &options);
	if (!connected || !ping(t))
		return false;
	if (xrma_ep_get_info(t->ep, &t->finding->ep, sizeof(t->finding->ep)))
		return failed(t);
	return true;
}

static bool trial_export(struct trial *t, uint8_t *region, size_t len, size_t offset)
{
	if (!region || xrma_export(t->ctx, region, len, XRMA_READ | XRMA_WRITE, &t->key))
		return failed(t);
	t->remote = region + offset;
	t->offset = offset;
	return true;
}

static bool trial_begin(struct trial *t)
{
	if (!trial_connect(t))
		return false;
	t->local = xrma_alloc(AREA_BYTES, 0);
	if (!t->local)
		return failed(t);
	return trial_export(t, xrma_alloc(AREA_BYTES, 0), AREA_BYTES, 0);
}

/* No two pages have the same bytes, and two seeds in a row differ at every byte. */
static uint8_t pattern(uint32_t seed, size_t i)
{
	return (uint8_t)(((uint32_t)i * 2654435761U >> 24) + seed);
}

static void fill(struct trial *t, uint8_t *from, uint8_t *to)
{
	t->seed += 2;
	for (size_t i = 0; i < AREA_BYTES; i++) {
		from[i] = pattern(t->seed, i);
		to[i] = pattern(t->seed + 1, i);
	}
}

/* Checks that, since fill(), @len bytes have arrived at SKEW and no others have changed. */
static bool arrived(struct trial *t, const uint8_t *to, size_t len)
{
	for (size_t i = 0; i < AREA_BYTES; i++) {
		bool moved = i >= SKEW && i < SKEW + len;

		if (moved && to[i] != pattern(t->seed, i))
			return note(t->finding, FAILS, "byte %zu of %zu is wrong", i - SKEW, len);
		if (!moved && to[i] != pattern(t->seed + 1, i))
			return note(t->finding, FAILS, "bytes changed that were not to be written");
	}
	return true;
}

static void note_emulation(struct trial *t, unsigned int cause)
{
	if (device_bounces(t->port->device))
		note(t->finding, FALLS_BACK, WHY_BOUNCED);
	else if (cause < ARRAY_SIZE(causes) && causes[cause])
		note(t->finding, FALLS_BACK, "%s", causes[cause]);
	else
		note(t->finding, FALLS_BACK, "the bytes were copied, for cause %u", cause);
}

/* Compares the paths in a completion with the one that is wanted. */
static bool took(struct trial *t, const struct xrma_cqe *cqe, unsigned int path)
{
	if (cqe->paths & XRMA_PATH_EMULATED)
		note_emulation(t, cqe->cause & ~XRMA_CAUSE_REMOTE);
	else if (path == XRMA_PATH_INLINE && cqe->paths == XRMA_PATH_ZCOPY)
		note(t->finding, FALLS_BACK, "the buffer was pinned, and not sent inline");
	else if (cqe->paths != path)
		return note(t->finding, FAILS, "it took the paths %#x, not %#x", cqe->paths, path);
	return true;
}

/* Starts from new bytes on both sides. Returns what xrma_run() does. */
static int run_transfer(struct trial *t, enum xrma_opcode opcode, size_t len, struct xrma_cqe *cqe)
{
	struct xrma_sqe sqe;

	if (opcode == XRMA_OP_PUT)
		fill(t, t->local, t->remote);
	else
		fill(t, t->remote, t->local);
	xrma_prep(&sqe, opcode, t->ep, t->local + SKEW, len, &t->key, t->offset + SKEW);
	return xrma_run(t->ctx, &sqe, cqe);
}

/* The notification follows the data, so the bytes are in place when it has arrived. */
static bool put(struct trial *t, size_t len, unsigned int path)
{
	struct xrma_cqe cqe;

	if (run_transfer(t, XRMA_OP_PUT, len, &cqe))
		return failed(t);
	return ping(t) && arrived(t, t->remote, len) && took(t, &cqe, path);
}

static bool get(struct trial *t)
{
	struct xrma_cqe cqe;

	if (run_transfer(t, XRMA_OP_GET, LONG_BYTES, &cqe))
		return failed(t);
	return arrived(t, t->local, LONG_BYTES) && took(t, &cqe, XRMA_PATH_ZCOPY);
}

static void check_connect(struct trial *t)
{
	if (t->port->host[0])
		note(t->finding, WORKS, "through the RDMA CM");
	else
		note(t->finding, WORKS, "out of band, as the port has no IP address");
}

static void check_inline(struct trial *t)
{
	size_t granted = t->finding->ep.inline_size;

	if (!granted) {
		note(t->finding, FALLS_BACK,
		     "no inline data was granted; see 'xrma config inline_bytes'");
		put(t, 1, XRMA_PATH_ZCOPY);
	} else if (put(t, 1, XRMA_PATH_INLINE)) {
		put(t, granted, XRMA_PATH_INLINE);
	}
}

static void check_put(struct trial *t)
{
	put(t, LONG_BYTES, XRMA_PATH_ZCOPY);
}

static void check_get(struct trial *t)
{
	get(t);
}

static void check_huge_pages(struct trial *t)
{
	uint8_t *huge = xrma_alloc(HUGE_BYTES, XRMA_ALLOC_HUGE);
	struct xrma_ep_info info;

	if (!huge) {
		note(t->finding, NOT_RUN, "%s", xrma_error());
		return;
	}
	if (!trial_export(t, huge, HUGE_BYTES, (HUGE_BYTES - AREA_BYTES) / 2) ||
	    !put(t, LONG_BYTES, XRMA_PATH_ZCOPY) || !get(t))
		return;

	if (xrma_ep_get_info(t->ep, &info, sizeof(info)))
		failed(t);
	else if (info.page_size > (uint64_t)getpagesize())
		note(t->finding, WORKS, "its MRs have pages of %llu KiB", info.page_size >> 10);
	else
		note(t->finding, FALLS_BACK, "its MRs have pages of only %llu KiB",
		     info.page_size >> 10);
}

static void store(uint8_t *word, size_t size, uint64_t value)
{
	uint32_t half = (uint32_t)value;

	if (size == sizeof(half))
		memcpy(word, &half, size);
	else
		memcpy(word, &value, size);
}

/**
 * struct atomic_step - an atomic, and what it must do; one of 4 bytes uses the low halves
 * @name: what a failure calls it
 * @opcode: the operation
 * @before: what the word holds
 * @compare: what a compare-and-swap expects
 * @value: the operand
 * @after: what the word must then hold
 */
static const struct atomic_step {
	const char *name;
	enum xrma_opcode opcode;
	uint64_t before;
	uint64_t compare;
	uint64_t value;
	uint64_t after;
} atomic_steps[] = {
	{ "fetch-add", XRMA_OP_FETCH_ADD, 0x1fffffffe, 0, 0x100000005, 0x300000003 },
	{ "swap", XRMA_OP_SWAP, 0x100000002, 0, 0x300000004, 0x300000004 },
	{ "compare-and-swap", XRMA_OP_COMPARE_SWAP, 0x100000002, 0x100000002, 7, 7 },
	{ "unequal compare-and-swap", XRMA_OP_COMPARE_SWAP, 0x100000002, 3, 7, 0x100000002 },
};

/* The word is the second of three, so that a change to a neighbour shows. */
static bool atomic(struct trial *t, const struct atomic_step *step, size_t size)
{
	uint64_t mask = UINT64_MAX >> (64 - 8 * size);
	uint8_t wanted[3 * sizeof(uint64_t)];
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	memset(wanted, 0x5a, sizeof(wanted));
	memcpy(t->remote, wanted, sizeof(wanted));
	store(t->remote + size, size, step->before);
	store(wanted + size, size, step->after);

	xrma_prep(&sqe, step->opcode, t->ep, NULL, size, &t->key, size);
	sqe.value = step->value & mask;
	sqe.compare = step->compare & mask;
	if (xrma_run(t->ctx, &sqe, &cqe))
		return failed(t);
	if (cqe.value != (step->before & mask))
		return note(t->finding, FAILS, "the %s returned a wrong value", step->name);
	if (memcmp(t->remote, wanted, sizeof(wanted)) != 0)
		return note(t->finding, FAILS, "the %s left wrong bytes", step->name);
	return took(t, &cqe, XRMA_PATH_ZCOPY);
}

static void check_atomics(struct trial *t, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(atomic_steps); i++)
		if (!atomic(t, &atomic_steps[i], size))
			return;
	if (t->finding->ep.flags & XRMA_EP_DEVICE_ATOMICS)
		note(t->finding, WORKS, "on the device");
	else
		note(t->finding, WORKS, "on the owner's CPU");
}

static void check_atomics_4(struct trial *t)
{
	check_atomics(t, sizeof(uint32_t));
}

static void check_atomics_8(struct trial *t)
{
	check_atomics(t, sizeof(uint64_t));
}

/* A long send ends only after its receive, so it goes through a queue. */
static bool message(struct trial *t, size_t len, unsigned int path)
{
	struct xrma_queue *queue = xrma_queue_create(t->ctx, 1);
	struct xrma_cqe sent, received;
	struct xrma_sqe sqe;

	if (!queue)
		return failed(t);
	fill(t, t->local, t->remote);
	xrma_prep(xrma_queue_next(queue), XRMA_OP_SEND, t->ep, t->local + SKEW, len, NULL, 0);
	if (xrma_submit(queue) < 0)
		return failed(t);

	xrma_prep(&sqe, XRMA_OP_RECV, t->peer, t->remote + SKEW, len, NULL, 0);
	sqe.timeout_ms = STEP_MS;
	if (xrma_run(t->ctx, &sqe, &received))
		return failed(t);
	if (xrma_wait(queue, &sent, 1, 1, STEP_MS, 0) != 1)
		return note(t->finding, FAILS, "the message arrived, but its send did not end");
	if (xrma_check(t->ctx, &sent))
		return failed(t);
	if (received.value != len)
		return note(t->finding, FAILS, "%llu bytes of %zu arrived", received.value, len);
	return arrived(t, t->remote, len) && took(t, &sent, path);
}

static void check_short_message(struct trial *t)
{
	message(t, SHORT_BYTES, XRMA_PATH_INLINE);
}

static void check_long_message(struct trial *t)
{
	message(t, LONG_BYTES, XRMA_PATH_ZCOPY);
}

static uint64_t recalls(const struct trial *t)
{
	char text[32];

	read_line(text, sizeof(text), SYSFS "/devices/%s/recalls", t->port->device);
	return strtoull(text, NULL, 10);
}

/* The process has one thread, so nothing takes the addresses while they are free. */
static bool replace_pages(struct trial *t)
{
	if (munmap(t->remote, AREA_BYTES) ||
	    mmap(t->remote, AREA_BYTES, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return note(t->finding, FAILS, "cannot map new pages: %s", strerror(errno));
	return true;
}

/* A lease that outlived its pages would give the second get old bytes, and lose the put. */
static void check_recall(struct trial *t)
{
	uint64_t before = recalls(t);

	if (!get(t) || !replace_pages(t))
		return;
	if (t->finding->outcome == WORKS && recalls(t) == before)
		note(t->finding, FAILS, "munmap recalled no lease");
	else if (get(t) && replace_pages(t))
		put(t, LONG_BYTES, XRMA_PATH_ZCOPY);
}

static bool refused(struct trial *t, enum xrma_opcode opcode, const uint8_t *to)
{
	if (!run_transfer(t, opcode, LONG_BYTES, NULL))
		return note(t->finding, FAILS, "the key still works after its revoke");
	if (errno != EKEYREVOKED)
		return failed(t);
	return ping(t) && arrived(t, to, 0);
}

static void check_revoke(struct trial *t)
{
	if (!put(t, LONG_BYTES, XRMA_PATH_ZCOPY) || !get(t))
		return;
	if (xrma_revoke(t->ctx, &t->key))
		failed(t);
	else if (refused(t, XRMA_OP_PUT, t->remote))
		refused(t, XRMA_OP_GET, t->local);
}

const struct check path_checks[] = {
	{ "connect", check_connect },
	{ "inline put", check_inline },
	{ "zero-copy put", check_put },
	{ "zero-copy get", check_get },
	{ "huge pages", check_huge_pages },
	{ "4-byte atomics", check_atomics_4 },
	{ "8-byte atomics", check_atomics_8 },
	{ "short message", check_short_message },
	{ "long message", check_long_message },
	{ "recall", check_recall },
	{ "revoke", check_revoke },
	{}
};

/* The finding is sent last, so that the deadline covers the closing of the link too. */
static __noreturn void run_child(const struct check *check, const struct port *port, int fd)
{
	struct finding finding = {};
	struct trial trial = { .port = port, .finding = &finding };

	/* A child that cannot be killed must not keep a reader of the report waiting. */
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	if (trial_begin(&trial))
		check->run(&trial);
	xrma_close(trial.ctx);
	_exit(write(fd, &finding, sizeof(finding)) != sizeof(finding));
}

static void await_child(pid_t pid, int fd, struct finding *finding)
{
	struct pollfd ready = { .fd = fd, .events = POLLIN };
	int status = 0;
	ssize_t len;

	if (poll(&ready, 1, CHECK_MS) != 1) {
		kill(pid, SIGKILL);
		note(finding, FAILS, "it did not end in %d seconds; see 'dmesg'", CHECK_MS / 1000);
		return;
	}
	len = read(fd, finding, sizeof(*finding));
	waitpid(pid, &status, 0);
	if (len != sizeof(*finding))
		note(finding, FAILS, "its process died, with signal %d; see 'dmesg'",
		     WTERMSIG(status));
}

void check_run(const struct check *check, const struct port *port, struct finding *finding)
{
	int ends[2];
	pid_t pid;

	*finding = (struct finding) {};
	if (pipe2(ends, O_CLOEXEC))
		die(1, "cannot make a pipe: %s", strerror(errno));
	pid = fork();
	if (pid < 0)
		die(1, "cannot start a process: %s", strerror(errno));
	if (!pid)
		run_child(check, port, ends[1]);
	close(ends[1]);
	await_child(pid, ends[0], finding);
	close(ends[0]);
}
