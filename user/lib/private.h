/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XRMA_PRIVATE_H
#define XRMA_PRIVATE_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <xrma.h>

#define __printf(a, b) __attribute__((format(printf, a, b)))

/* An object that closing its context closes too */
struct xrma_child {
	struct xrma_child *next;
	struct xrma_child **link;
	void (*destroy)(struct xrma_child *child, bool inherited);
};

struct xrma_ctx {
	int fd;
	unsigned long process;		/* xrma_process_number() of its opener */
	pthread_mutex_t lock;		/* protects the rest */
	struct xrma_child *children;
	void *eps;			/* a tsearch() tree, by handle */
};

struct xrma_ep {
	uint32_t handle;
	struct xrma_ctx *ctx;
};

/* The addresses of a name */
struct xrma_addrs {
	size_t nr;
	struct xrma_sockaddr addr[];
};

/* What a call was doing, which decides what an errno means */
enum xrma_doing {
	XRMA_DOING_ANY,
	XRMA_DOING_OPEN,
	XRMA_DOING_EXPORT,
	XRMA_DOING_EXPORT_DMABUF,
	XRMA_DOING_REVOKE,
	XRMA_DOING_ATTACH,
	XRMA_DOING_DETACH,
	XRMA_DOING_LISTEN,
	XRMA_DOING_ACCEPT,
	XRMA_DOING_CONNECT,
	XRMA_DOING_QUEUE,
	XRMA_DOING_PIN,
	XRMA_DOING_OP,
	XRMA_DOING_WATCH,
};

/* These set errno and the sentence, and return -1. */
int xrma_fail(int err, const char *format, ...) __printf(2, 3);
int xrma_explain(int err, enum xrma_doing doing, const char *format, ...) __printf(3, 4);

unsigned long xrma_process_number(void);
bool xrma_ctx_is_inherited(const struct xrma_ctx *ctx);
void xrma_ctx_adopt(struct xrma_ctx *ctx, struct xrma_child *child);
void xrma_ctx_disown(struct xrma_ctx *ctx, struct xrma_child *child);
int xrma_ioctl_sized(int fd, unsigned int cmd, void *args, size_t size);
struct xrma_addrs *xrma_resolve(const char *host, const char *port);
struct xrma_ep *xrma_ep_adopt(struct xrma_ctx *ctx, uint32_t handle);
void xrma_attach_cache_flush(void);

#endif /* XRMA_PRIVATE_H */
