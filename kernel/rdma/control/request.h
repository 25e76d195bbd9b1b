/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_REQUEST_H
#define XRMA_REQUEST_H

#include "rdma/control/channel.h"

struct xrma_link;

/**
 * struct xrma_request - a call of the peer's that is served by a worker, and then its reply
 * @mm_work: runs it, if it touches the owner's memory
 * @work: runs it, if it does not
 * @reply: hands @body to the channel
 * @list: links one that touches memory into its link's requests, until it is answered
 * @link: the link that it came in on, with a reference while it runs
 * @ep: the endpoint that it concerns, with a reference while it runs; NULL for a connect
 * @deadline: when it is answered with a timeout, in jiffies
 * @stop: is set to an error when it has been answered without waiting for its worker
 * @type: its &enum xrma_wire_type
 * @tag: the tag to reply with
 * @leases: the leases that its reply grants, under the lock of the link's leases
 * @len: the length of what is in @body
 * @body: holds the request, and is then overwritten with the reply
 */
struct xrma_request {
	union {
		struct xrma_mm_work mm_work;
		struct work_struct work;
	};
	struct xrma_reply_body reply;
	struct list_head list;
	struct xrma_link *link;
	struct xrma_ep *ep;
	unsigned long deadline;
	int stop;
	u8 type;
	u16 tag;
	struct list_head leases;
	size_t len;
	u8 body[] __aligned(8);
};

/**
 * struct xrma_requests - the peer's requests that touch memory, and have not been answered
 * @lock: protects @list, and the setting of each request's stop
 * @list: the requests
 */
struct xrma_requests {
	spinlock_t lock;
	struct list_head list;
};

void xrma_requests_init(struct xrma_requests *requests);
void xrma_requests_expire(struct xrma_link *link, const struct xrma_ep *ep);

int xrma_request_queue_work(struct xrma_link *link, struct xrma_ep *ep,
			    const struct xrma_wire_header *header, const void *body, size_t len,
			    work_func_t serve);
int xrma_request_queue_access(struct xrma_link *link, struct xrma_ep *ep,
			      const struct xrma_wire_header *header, const void *body, size_t len);
void xrma_request_finish(struct xrma_request *request, int status);
struct xrma_region *xrma_request_region(struct xrma_request *request,
					const struct xrma_wire_name *wire, u64 offset, u64 length,
					u32 rights);

#endif /* XRMA_REQUEST_H */
