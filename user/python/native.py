# SPDX-License-Identifier: LGPL-2.1-or-later
"""Declares what the package uses of libxrma. The compiler checks it against xrma.h."""

from pathlib import Path

from cffi import FFI

DECLARATIONS = """
#define XRMA_READ ...
#define XRMA_WRITE ...
#define XRMA_EXPORT_LINGER ...
#define XRMA_EXPORT_PIN ...
#define XRMA_CONFIG_RESTART ...
#define XRMA_OPT_RDMA ...
#define XRMA_OPT_ZCOPY ...
#define XRMA_OPT_TRAFFIC_CLASS ...
#define XRMA_OPT_SERVICE_LEVEL ...
#define XRMA_F_NOTIFY ...
#define XRMA_F_SCATTER ...
#define XRMA_F_TAGGED ...
#define XRMA_F_DATA ...
#define XRMA_F_MATCHED ...
#define XRMA_F_PEEK ...

enum xrma_opcode {
    XRMA_OP_PUT, XRMA_OP_GET, XRMA_OP_FETCH_ADD, XRMA_OP_SWAP, XRMA_OP_COMPARE_SWAP,
    XRMA_OP_SEND, XRMA_OP_RECV, XRMA_OP_NOTIFY, XRMA_OP_WAIT_NOTIFY, ...
};

struct xrma_key { ...; };
struct xrma_extent { ...; };
struct xrma_open_options { uint32_t size, flags; ...; };
struct xrma_options {
    uint32_t size, flags, connect_timeout_ms;
    uint8_t traffic_class, service_level;
    char device[...];
    uint8_t secret[...];
    ...;
};
struct xrma_sqe {
    uint8_t opcode;
    uint32_t flags, ep, timeout_ms;
    unsigned long long user_data, addr, length, offset, value, compare;
    struct xrma_key key;
    ...;
};
struct xrma_cqe { unsigned long long user_data, value; int32_t status; ...; };
struct xrma_cqe_message { unsigned long long tag, data; uint32_t flags; ...; };
struct xrma_wide_cqe { struct xrma_cqe cqe; struct xrma_cqe_message message; ...; };

const char *xrma_error(void);
struct xrma_ctx *xrma_open(const struct xrma_open_options *);
void xrma_close(struct xrma_ctx *);

int xrma_export(struct xrma_ctx *, const void *, size_t, unsigned int, struct xrma_key *);
int xrma_revoke(struct xrma_ctx *, const struct xrma_key *);
uint64_t xrma_key_length(const struct xrma_key *);
void *xrma_attach(struct xrma_ctx *, const struct xrma_key *, uint64_t, size_t, unsigned int);
int xrma_detach(struct xrma_ctx *, const void *);

struct xrma_listener *xrma_listen(struct xrma_ctx *, const char *, const char *,
                                  const struct xrma_options *);
int xrma_listener_port(const struct xrma_listener *);
struct xrma_ep *xrma_accept(struct xrma_listener *, int);
int xrma_unlisten(struct xrma_listener *);
struct xrma_ep *xrma_connect(struct xrma_ctx *, const char *, const char *,
                             const struct xrma_options *);
uint32_t xrma_ep_handle(const struct xrma_ep *);
int xrma_disconnect(struct xrma_ep *);

int xrma_run_wide(struct xrma_ctx *, const struct xrma_sqe *, struct xrma_wide_cqe *);
int xrma_check(struct xrma_ctx *, const struct xrma_cqe *);
struct xrma_queue *xrma_queue_create_wide(struct xrma_ctx *, unsigned int);
int xrma_queue_destroy(struct xrma_queue *);
int xrma_queue_fd(const struct xrma_queue *);
struct xrma_sqe *xrma_queue_next(struct xrma_queue *);
int xrma_submit(struct xrma_queue *);
int xrma_wait_wide(struct xrma_queue *, struct xrma_wide_cqe *, unsigned int, unsigned int, int,
                   unsigned int);
int xrma_cancel(struct xrma_queue *, uint64_t);

void describe_blocks(struct xrma_extent *, size_t, uint64_t, uint64_t, const uint64_t *,
                     const uint64_t *, const struct xrma_key *);
"""

builder = FFI()
builder.cdef(DECLARATIONS)
builder.set_source("xrma._native", Path("blocks.h").read_text(), libraries=["xrma"])
