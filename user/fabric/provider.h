/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The libfabric provider. Documentation/mpi.md describes it.
 *
 * A domain is a context, and a memory region is an export with a short key. An endpoint is a queue
 * and a published listener, whose short address is the endpoint's name. The domain's lock protects
 * all of the domain's objects.
 */
#ifndef XFI_PROVIDER_H
#define XFI_PROVIDER_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <xrma.h>

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>

/* libfabric 1 has this, and libfabric 2 does not. */
#ifndef container_of
#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#endif

#define XFI_API_VERSION	FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION)
#define XFI_IOV_LIMIT	XRMA_MAX_IOVECS
/* The module copies a message of this length on every path. */
#define XFI_INJECT_SIZE	4000
/* A queue has room for this many operations. A write can take two. */
#define XFI_MAX_IN_FLIGHT 65536
#define XFI_MAX_ERR_DATA 256

#define XFI_RMA_ORDER	 (FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR | FI_ORDER_RMA_WAW)
#define XFI_ATOMIC_ORDER (FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR | \
			  FI_ORDER_ATOMIC_WAW)
#define XFI_BOTH_ORDER	 (FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR | FI_ORDER_WAW)

/* The flags that an endpoint's operations can have by default */
#define XFI_TX_FLAGS (FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | \
		      FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)
#define XFI_RX_FLAGS (FI_COMPLETION | FI_MULTI_RECV)

/* libfabric calls through most entries of a table unchecked, so those that are absent have this. */
long xfi_unsupported(void);
#define XFI_UNSUPPORTED ((void *)xfi_unsupported)

#define XFI_FID_OPS(close_fn, bind_fn, control_fn) {				\
	.size = sizeof(struct fi_ops), .close = (close_fn), .bind = (bind_fn),	\
	.control = (control_fn), .ops_open = XFI_UNSUPPORTED,			\
}

/* What the FI_XRMA_* variables say */
struct xfi_settings {
	char *device;
	size_t tx_size;
	size_t rx_size;
	int idle_ms;
};

extern struct fi_provider xfi_provider;
extern struct xfi_settings xfi_settings;

struct xfi_fabric {
	struct fid_fabric fid;
	unsigned int users;	/* its domains and event queues; changed atomically */
};

struct xfi_domain {
	struct fid_domain fid;
	struct xfi_fabric *fabric;
	struct xrma_ctx *ctx;
	uint64_t address_limit;
	pthread_mutex_t lock;
	unsigned int users;			/* the objects that have been opened on it */
	struct xfi_request *spare;		/* the first of the requests that are not in use */
};

int xfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		const struct fi_info *hints, struct fi_info **info);
int xfi_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		    void *context);
void xfi_domain_add_user(struct xfi_domain *domain);
int xfi_domain_remove_user(struct xfi_domain *domain, const size_t *its_users);
int xfi_error(int err);
int xfi_library_error(enum fi_log_subsys subsystem);

extern struct fi_ops_mr xfi_mr_ops;

static inline struct xfi_domain *xfi_domain(struct fid_domain *fid)
{
	return container_of(fid, struct xfi_domain, fid);
}

#endif /* XFI_PROVIDER_H */
