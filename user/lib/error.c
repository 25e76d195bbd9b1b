// SPDX-License-Identifier: LGPL-2.1-or-later
/* Sentences for errors. */
#include <stdarg.h>
#include <stdio.h>

#include "private.h"

#define SETTINGS "/sys/class/misc/xrma/settings/"
#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))

static __thread char sentence[512];

/* The first that matches is used. */
static const struct {
	enum xrma_doing doing;
	int err;
	const char *text;
} meanings[] = {
	{ XRMA_DOING_OPEN, ENOENT, "the module is not loaded; run 'modprobe xrma'" },
	{ XRMA_DOING_OPEN, ENODEV, "the module is not loaded; run 'modprobe xrma'" },
	{ XRMA_DOING_OPEN, EACCES, "this user may not open it; check its mode" },
	{ XRMA_DOING_OPEN, EDQUOT, "too many contexts; raise " SETTINGS "user_max_contexts" },
	{ XRMA_DOING_EXPORT, EINVAL,
	  "it needs XRMA_READ or XRMA_WRITE, known flags, and addresses that a process can have" },
	{ XRMA_DOING_EXPORT, EDQUOT,
	  "too many regions, or too much to pin; raise " SETTINGS "user_max_regions, or 'ulimit -l'" },
	{ XRMA_DOING_EXPORT, EFAULT,
	  "the range must be mapped, with those rights, to be pinned now" },
	{ XRMA_DOING_EXPORT, EMEDIUMTYPE,
	  "these pages cannot be pinned; use anonymous or shared memory, or read a file through MAP_SHARED" },
	{ XRMA_DOING_EXPORT_DMABUF, EINVAL,
	  "it needs a length, XRMA_READ or XRMA_WRITE, no other flag than XRMA_EXPORT_FOR_PEERS, and a module with XRMA_FEATURE_DMABUF" },
	{ XRMA_DOING_EXPORT_DMABUF, EBADF, "the descriptor is not that of a dma-buf" },
	{ XRMA_DOING_EXPORT_DMABUF, EFAULT,
	  "the range is outside the dma-buf, or that is not open for the access" },
	{ XRMA_DOING_EXPORT_DMABUF, EDQUOT,
	  "over " SETTINGS "user_max_regions, user_max_dmabufs or user_max_dmabuf_bytes" },
	{ XRMA_DOING_EXPORT_DMABUF, EOPNOTSUPP,
	  "the kernel has no dma-bufs (CONFIG_DMA_SHARED_BUFFER)" },
	{ XRMA_DOING_REVOKE, EPERM, "only the context that exported a region can revoke it" },
	{ XRMA_DOING_ATTACH, EDOM,
	  "a window maps whole pages, and the region covers only part of one; export with XRMA_EXPORT_WHOLE_PAGES" },
	{ XRMA_DOING_ATTACH, EOPNOTSUPP,
	  "the region is a dma-buf, which the CPU never touches; use put and get over RDMA" },
	{ XRMA_DOING_ATTACH, EXDEV, "the key is from another host; use put and get" },
	{ XRMA_DOING_ATTACH, EINVAL,
	  "it needs a length, rights and known flags; a fixed address must be aligned like its source, and overlap neither that nor a window" },
	{ XRMA_DOING_ATTACH, EDQUOT, "too many windows; raise " SETTINGS "user_max_windows" },
	{ XRMA_DOING_ATTACH, ENOMEM, "out of memory, addresses or mappings (vm.max_map_count)" },
	{ XRMA_DOING_DETACH, EINVAL, "no window is held there" },
	{ XRMA_DOING_DETACH, ENXIO, "nothing is mapped there" },
	{ XRMA_DOING_LISTEN, EACCES, "ports below 1024 need CAP_NET_BIND_SERVICE" },
	{ XRMA_DOING_LISTEN, EADDRINUSE,
	  "the port is taken; to share it, all need XRMA_OPT_REUSEPORT, one user, one address and one secret" },
	{ XRMA_DOING_LISTEN, EDQUOT, "too many listeners; raise " SETTINGS "user_max_listeners" },
	{ XRMA_DOING_LISTEN, EPERM,
	  "RDMA is closed to this user; see " SETTINGS "rdma and rdma_group" },
	{ XRMA_DOING_ACCEPT, EINVAL, "a listener with a queue reports its peers there" },
	{ XRMA_DOING_CONNECT, ECONNREFUSED, "nobody is listening there" },
	{ XRMA_DOING_CONNECT, ECONNABORTED, "the listener rejected the connection" },
	{ XRMA_DOING_CONNECT, EKEYREJECTED, "the two sides' secrets differ" },
	{ XRMA_DOING_CONNECT, EPERM,
	  "RDMA is closed to this user; see " SETTINGS "rdma and rdma_group" },
	{ XRMA_DOING_CONNECT, EBADMSG, "the address is truncated, damaged, or of the wrong kind" },
	{ XRMA_DOING_CONNECT, ENOKEY, "the port is not in that partition" },
	{ XRMA_DOING_CONNECT, EBUSY, "the listener has too many peers that it has not accepted" },
	{ XRMA_DOING_CONNECT, EOPNOTSUPP,
	  "the device cannot do that; iWARP needs the RDMA CM, and one device an endpoint" },
	{ XRMA_DOING_CONNECT, EDQUOT,
	  "over a limit on one side; see " SETTINGS "user_max_endpoints, user_max_links, user_max_queue_bytes and user_max_device_percent, and the cgroup's rdma.max" },
	{ XRMA_DOING_QUEUE, EBUSY, "too many operations are in flight; reap some" },
	{ XRMA_DOING_QUEUE, ESRCH, "no such operation is in flight" },
	{ XRMA_DOING_QUEUE, EDQUOT, "over " SETTINGS "user_max_queues or user_max_queue_bytes" },
	{ XRMA_DOING_PIN, EMSGSIZE, "it is more than one MR holds; pin less, or use huge pages" },
	{ XRMA_DOING_PIN, EDQUOT,
	  "over 'ulimit -l', or " SETTINGS "user_max_mrs or user_max_device_percent" },
	{ XRMA_DOING_PIN, EOPNOTSUPP,
	  "the memory has no pages to pin, or the device's DMA is bounced or not coherent" },
	{ XRMA_DOING_PIN, EBADF, "no such endpoint, or nothing is pinned with that rkey" },
	{ XRMA_DOING_OP, EINVAL,
	  "an unknown flag or opcode, a field that must be zero, or a misaligned atomic" },
	{ XRMA_DOING_OP, EXDEV, "the key does not belong to this endpoint's peer" },
	{ XRMA_DOING_OP, EKEYREJECTED,
	  "the key's secret is wrong; or it is a short key, and its owner has not admitted this side by a secret" },
	{ XRMA_DOING_OP, E2BIG, "too many extents, or a message in more than 16 parts" },
	{ XRMA_DOING_OP, EMSGSIZE,
	  "the message does not fit; it is still there, unless the receive was tagged or truncates" },
	{ XRMA_DOING_OP, ENOMSG,
	  "no such message is there; one without a tag is discarded only after it has given EMSGSIZE" },
	{ XRMA_DOING_OP, ENOSPC, "the receives that wait there have 64 different masks already" },
	{ XRMA_DOING_OP, EAGAIN, "too many sends are waiting for this peer already" },
	{ XRMA_DOING_OP, ENOBUFS,
	  "the peer is over " SETTINGS "user_max_messages or user_max_requests" },
	{ XRMA_DOING_OP, EDQUOT,
	  "over " SETTINGS "user_max_queue_bytes, user_max_regions, user_max_dmabufs or user_max_dmabuf_bytes" },
	{ XRMA_DOING_OP, EBADF,
	  "this context has no such endpoint, as it is closed or is another context's; or the buffer's descriptor is not that of a dma-buf" },
	{ XRMA_DOING_OP, EFAULT,
	  "the local buffer is not mapped with the access needed; or it is outside its dma-buf, or that is not open for the access" },
	{ XRMA_DOING_OP, EREMOTEIO, "the peer's device refused the address or the rkey" },
	{ XRMA_DOING_OP, EOPNOTSUPP,
	  "device memory without pages to pin must be named by a dma-buf, which has no atomics; or the peer is a plain one or has an older module, and lacks this operation" },
	{ XRMA_DOING_WATCH, EINVAL,
	  "a watch needs a length and addresses that a process can have, and a watcher has up to 16M slots" },
	{ XRMA_DOING_WATCH, ENOSPC, "all the watcher's slots are taken" },
	{ XRMA_DOING_WATCH, EBADF, "it has been removed already" },
	{ XRMA_DOING_WATCH, EDQUOT, "over " SETTINGS "user_max_watches or user_max_queue_bytes" },
	{ XRMA_DOING_ANY, EBADFD,
	  "the context belongs to another process; open a new one after fork" },
	{ XRMA_DOING_ANY, EBADF,
	  "this context has no such endpoint, listener or queue; it is closed, or is another context's" },
	{ XRMA_DOING_ANY, EBADMSG, "the key is truncated, or is not a key" },
	{ XRMA_DOING_ANY, EKEYREJECTED, "the key's secret is wrong" },
	{ XRMA_DOING_ANY, EKEYREVOKED, "the key has been revoked, or its owner has gone" },
	{ XRMA_DOING_ANY, EOWNERDEAD, "the region's owner has exited" },
	{ XRMA_DOING_ANY, EACCES, "the region was not exported with that right" },
	{ XRMA_DOING_ANY, ERANGE, "the range is outside the region" },
	{ XRMA_DOING_ANY, EOVERFLOW, "the length overflows" },
	{ XRMA_DOING_ANY, EFBIG, "a dma-buf must be shorter than 1 TiB" },
	{ XRMA_DOING_ANY, EFAULT, "the local buffer is not mapped with the access needed" },
	{ XRMA_DOING_ANY, ENXIO, "the peer has nothing mapped there with the access needed" },
	{ XRMA_DOING_ANY, EMEDIUMTYPE, "these pages cannot be pinned" },
	{ XRMA_DOING_ANY, ENODEV,
	  "no RDMA device serves that address and those options; see 'rdma link'" },
	{ XRMA_DOING_ANY, EHOSTUNREACH, "no RDMA route leads to the peer" },
	{ XRMA_DOING_ANY, ECONNRESET, "the peer has disconnected, or the link is lost" },
	{ XRMA_DOING_ANY, ETIMEDOUT, "the deadline passed" },
	{ XRMA_DOING_ANY, EPROTO, "the peer does not speak xrma's protocol; is it a plain one?" },
	{ XRMA_DOING_ANY, EPROTONOSUPPORT, "the key, the address or the peer is of a later release" },
	{ XRMA_DOING_ANY, EINVAL, "an unknown flag, or an option out of range" },
	{ XRMA_DOING_ANY, E2BIG, "the module is older than a field that was set" },
};

static const char * const operations[] = {
	"operation", "put", "get", "fetch-add", "swap", "compare-and-swap", "send", "receive",
	"notification", "wait for a notification", "flush", "prefetch", "prefetch",
};

static const char * const causes[] = {
	[XRMA_CAUSE_NONE] = "zero-copy is not to be had",
	[XRMA_CAUSE_UNPINNABLE] =
		"the pages cannot be pinned (a written file mapping, a window, or a MAP_PRIVATE file in movable memory); use anonymous or shared memory, or read the file through MAP_SHARED",
	[XRMA_CAUSE_MEMLOCK] =
		"RLIMIT_MEMLOCK is used up with nothing to evict; raise it with 'ulimit -l'",
	[XRMA_CAUSE_MRS] =
		("no MR can be had; raise " SETTINGS "user_max_mrs or user_max_device_percent"),
	[XRMA_CAUSE_ATOMIC] =
		"the owner's module is of the first release, and runs this atomic on its CPU; upgrade it",
	[XRMA_CAUSE_PLAIN] = "a plain peer's messages are copied; use put and get",
	[XRMA_CAUSE_DMA] =
		"the device's DMA is bounced or not coherent; boot without swiotlb=force, or with an IOMMU",
	[XRMA_CAUSE_ATTACH] =
		"the device cannot attach the dma-buf; a software device never can, and for an adapter the kernel's log has the exporter's error",
	[XRMA_CAUSE_LOCAL] = "a local endpoint copies every byte; connect with XRMA_OPT_RDMA",
	[XRMA_CAUSE_EAGER] =
		"a short message comes with its bytes; receive it into host memory, or send it with XRMA_F_MATCHED",
};

const char *xrma_error(void)
{
	return sentence[0] ? sentence : "no error";
}

/* Host and device names come from users, and must not reach a terminal as controls. */
static void say(const char *format, va_list args)
{
	vsnprintf(sentence, sizeof(sentence), format, args);
	for (char *c = sentence; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
}

int xrma_fail(int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(format, args);
	va_end(args);
	errno = err;
	return -1;
}

int xrma_explain(int err, enum xrma_doing doing, const char *format, ...)
{
	const char *text = NULL;
	char buf[128];
	va_list args;
	size_t len;

	va_start(args, format);
	say(format, args);
	va_end(args);
	for (size_t i = 0; i < ARRAY_SIZE(meanings) && !text; i++)
		if (meanings[i].err == err && (!meanings[i].doing || meanings[i].doing == doing))
			text = meanings[i].text;
	len = strnlen(sentence, sizeof(sentence) / 2);
	snprintf(sentence + len, sizeof(sentence) - len, ": %s",
		 text ? text : strerror_r(err, buf, sizeof(buf)));
	errno = err;
	return -1;
}

/* Returns whether the operation has failed because only the CPU could have moved its bytes. */
static bool needed_the_cpu(const struct xrma_cqe *cqe)
{
	bool atomic = cqe->opcode >= XRMA_OP_FETCH_ADD && cqe->opcode <= XRMA_OP_COMPARE_SWAP;

	return cqe->status == -EOPNOTSUPP && cqe->cause && !atomic;
}

int xrma_check(struct xrma_ctx *ctx, const struct xrma_cqe *cqe)
{
	const char *name = operations[cqe->opcode < ARRAY_SIZE(operations) ? cqe->opcode : 0];
	const char *side = cqe->cause & XRMA_CAUSE_REMOTE ? "remote" : "local";
	unsigned int cause = cqe->cause & ~XRMA_CAUSE_REMOTE;
	const char *why = causes[cause < ARRAY_SIZE(causes) ? cause : 0];
	struct xrma_ep_info info = { .ep = cqe->ep };
	char where[32] = "";

	if (!cqe->status)
		return 0;
	if (cqe->extent)
		snprintf(where, sizeof(where), " at extents[%u]", cqe->extent - 1);
	if (cqe->type != XRMA_EVENT_DONE)
		return xrma_explain(-cqe->status, XRMA_DOING_CONNECT, "the endpoint has ended");
	if (cqe->status == -EMSGSIZE && cqe->opcode == XRMA_OP_RECV)
		return xrma_explain(EMSGSIZE, XRMA_DOING_OP, "the receive met %llu bytes",
				    (unsigned long long)cqe->value);
	if (needed_the_cpu(cqe))
		return xrma_fail(EOPNOTSUPP,
				 "the %s%s needs a copy by the CPU, which is never made of device memory or with a plain peer: on the %s side, %s",
				 name, where, side, why);
	if (cqe->status != -EMEDIUMTYPE)
		return xrma_explain(-cqe->status, XRMA_DOING_OP, "the %s failed%s", name, where);

	if (ioctl(ctx->fd, XRMA_IOC_EP_INFO, &info) || !info.device[0])
		snprintf(info.device, sizeof(info.device), "a lost device");
	return xrma_fail(EMEDIUMTYPE,
			 "strict zero-copy refused the %s of %llu bytes%s on %s: on the %s side, %s",
			 name, (unsigned long long)cqe->value, where, info.device, side, why);
}
