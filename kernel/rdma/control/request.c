// SPDX-License-Identifier: GPL-2.0
/*
 * The peer's calls that the control channel cannot answer at once.
 *
 * One that touches the owner's memory runs on a worker of the owner's user, and may block for
 * good. At its deadline it is answered without that worker, which then touches nothing more.
 */
#include <linux/slab.h>

#include "base/compat.h"
#include "mm/copy.h"
#include "mm/pagein.h"
#include "rdma/control/codec.h"
#include "rdma/control/grant.h"
#include "rdma/control/session.h"

void xrma_requests_init(struct xrma_requests *requests)
{
	spin_lock_init(&requests->lock);
	INIT_LIST_HEAD(&requests->list);
}

static size_t xrma_request_fill_reply(struct xrma_reply_body *reply, void *body)
{
	struct xrma_request *request = container_of(reply, struct xrma_request, reply);

	if (request->type == XRMA_WIRE_RESOLVE) {
		struct xrma_wire_grant *grant = body;
		size_t nr;

		memcpy(grant, request->body, sizeof(*grant));
		nr = xrma_leases_grant(&request->link->leases, &request->leases, grant->leases);
		grant->nr = cpu_to_le16(nr);
		return struct_size(grant, leases, nr);
	}
	memcpy(body, request->body, request->len);
	return request->len;
}

static void xrma_request_release(struct xrma_reply_body *reply)
{
	struct xrma_request *request = container_of(reply, struct xrma_request, reply);

	if (request->type == XRMA_WIRE_RESOLVE)
		xrma_leases_discard(&request->link->leases, &request->leases);
	kfree_sensitive(request);
}

/* Replies, unless that has been done, and gives up @request. A success carries its body. */
void xrma_request_finish(struct xrma_request *request, int status)
{
	struct xrma_link *link = request->link;
	struct xrma_ep *ep = request->ep;
	bool answered;

	spin_lock(&link->requests.lock);
	answered = request->stop;
	list_del(&request->list);
	spin_unlock(&link->requests.lock);

	if (!answered && !status) {
		xrma_channel_reply(&link->channel, request->tag, 0, &request->reply);
	} else {
		if (!answered)
			xrma_channel_reply(&link->channel, request->tag, status, NULL);
		xrma_request_release(&request->reply);
	}
	if (ep)
		xrma_ep_put(ep);
	xrma_link_put(link);
}

/* Returns the region that a request names, with a reference, if the peer may have that access. */
struct xrma_region *xrma_request_region(struct xrma_request *request,
					const struct xrma_wire_name *wire, u64 offset, u64 length,
					u32 rights)
{
	struct xrma_region *region;
	struct xrma_name name;
	int err = -EXDEV;

	xrma_name_from_wire(&name, wire);
	region = xrma_region_find_for(&name, xrma_ep_admitted_to(xrma_rail_head(request->ep)));
	if (IS_ERR(region))
		return region;
	if (region->space == request->ep->ctx->space)
		err = xrma_region_check(region, offset, length, rights);
	if (!err)
		return region;
	xrma_region_put(region);
	return ERR_PTR(err == -EOVERFLOW ? -ERANGE : err);
}

static int xrma_request_atomic(struct xrma_request *request, const struct xrma_target *target)
{
	const struct xrma_wire_access *access = (void *)request->body;
	struct xrma_atomic atomic = {
		.opcode = access->opcode,
		.size = le16_to_cpu(access->length),
		.value = le64_to_cpu(access->value),
		.compare = le64_to_cpu(access->compare),
	};
	u64 old = 0;
	int err;

	err = xrma_copy_atomic(target, &atomic, &old);
	*(__le64 *)request->body = cpu_to_le64(old);
	request->len = sizeof(__le64);
	return err;
}

static int xrma_request_copy(struct xrma_request *request, const struct xrma_target *target)
{
	struct xrma_wire_access *access = (void *)request->body;
	bool write = request->type == XRMA_WIRE_WRITE;
	struct kvec vec = { write ? access->data : request->body, le16_to_cpu(access->length) };
	struct iov_iter iter;

	iov_iter_kvec(&iter, write ? ITER_SOURCE : ITER_DEST, &vec, 1, vec.iov_len);
	request->len = write ? 0 : vec.iov_len;
	return xrma_copy(target, &iter, write);
}

/* Serves a read, a write or an atomic with this host's CPU. */
static int xrma_request_access(struct xrma_request *request)
{
	const struct xrma_wire_access *access = (void *)request->body;
	struct xrma_target target = {
		.offset = le64_to_cpu(access->offset),
		.stop = &request->stop,
	};
	u32 rights = XRMA_RIGHTS;
	u8 saved[sizeof(*access)];
	int err;

	if (request->type == XRMA_WIRE_READ)
		rights = XRMA_READ;
	else if (request->type == XRMA_WIRE_WRITE)
		rights = XRMA_WRITE;
	target.region = xrma_request_region(request, &access->name, target.offset,
					    le16_to_cpu(access->length), rights);
	if (IS_ERR(target.region))
		return PTR_ERR(target.region);

	/* The reply overwrites the request, which may have to be tried again. */
	memcpy(saved, request->body, sizeof(saved));
	if (request->type == XRMA_WIRE_ATOMIC)
		err = xrma_request_atomic(request, &target);
	else
		err = xrma_request_copy(request, &target);
	if (err)
		memcpy(request->body, saved, sizeof(saved));
	xrma_region_put(target.region);
	return err;
}

static void xrma_request_end_mm_work(struct xrma_request *request, int err)
{
	xrma_user_uncharge(request->ep->ctx->user, requests, 1);
	xrma_request_finish(request, err);
}

static void xrma_request_paged_in(void *arg, int err)
{
	struct xrma_request *request = arg;

	if (err)
		xrma_request_end_mm_work(request, err);
	else
		xrma_mm_work_queue(request->ep->ctx->user, &request->mm_work);
}

static void xrma_request_mm_work(struct xrma_mm_work *work, bool alive)
{
	struct xrma_request *request = container_of(work, struct xrma_request, mm_work);
	int err;

	if (!alive || READ_ONCE(request->stop))
		err = -EOWNERDEAD;
	else if (request->type == XRMA_WIRE_RESOLVE)
		err = xrma_grant(request);
	else
		err = xrma_request_access(request);

	/* The region is a window, and the pages behind it are absent. */
	if (err == -EAGAIN && xrma_fault_was_deferred())
		xrma_fault_hand_over(xrma_request_paged_in, request);
	else
		xrma_request_end_mm_work(request, err);
}

/* Copies a call out of its receive buffer. This runs on the channel, so it does not sleep. */
static struct xrma_request *xrma_request_create(struct xrma_link *link, struct xrma_ep *ep,
						const struct xrma_wire_header *header,
						const void *body, size_t len)
{
	size_t size = xrma_request_size(header->type, body, len);
	struct xrma_request *request;

	if (!size)
		return ERR_PTR(-EPROTO);
	request = kzalloc(struct_size(request, body, size), GFP_ATOMIC | __GFP_NOWARN);
	if (!request)
		return ERR_PTR(-ENOMEM);
	request->reply.fill = xrma_request_fill_reply;
	request->reply.release = xrma_request_release;
	INIT_LIST_HEAD(&request->list);
	request->link = xrma_link_get(link);
	request->ep = ep ? xrma_ep_get(ep) : NULL;
	request->type = header->type;
	request->tag = le16_to_cpu(header->tag);
	INIT_LIST_HEAD(&request->leases);
	request->len = len;
	memcpy(request->body, body, len);
	return request;
}

/* Has @serve answer a call that may sleep but never faults. On failure, the caller replies. */
int xrma_request_queue_work(struct xrma_link *link, struct xrma_ep *ep,
			    const struct xrma_wire_header *header, const void *body, size_t len,
			    work_func_t serve)
{
	struct xrma_request *request = xrma_request_create(link, ep, header, body, len);

	if (IS_ERR(request))
		return PTR_ERR(request);
	INIT_WORK(&request->work, serve);
	queue_work(xrma_wq, &request->work);
	return 0;
}

/* Has a resolve, a read, a write or an atomic answered. On failure, the caller replies. */
int xrma_request_queue_access(struct xrma_link *link, struct xrma_ep *ep,
			      const struct xrma_wire_header *header, const void *body, size_t len)
{
	struct xrma_request *request = xrma_request_create(link, ep, header, body, len);
	u32 timeout;

	if (IS_ERR(request))
		return PTR_ERR(request);
	if (xrma_user_charge(ep->ctx->user, requests, 1)) {
		xrma_request_finish(request, -ENOBUFS);
		return 0;
	}

	/* Each of these requests begins with its timeout. */
	timeout = min_t(u32, le32_to_cpup((void *)request->body), xrma_setting(resolve_timeout_ms));
	request->deadline = jiffies + msecs_to_jiffies(timeout);
	request->mm_work.mm = ep->ctx->space->mm;
	request->mm_work.run = xrma_request_mm_work;
	spin_lock(&link->requests.lock);
	list_add_tail(&request->list, &link->requests.list);
	spin_unlock(&link->requests.lock);
	xrma_mm_work_queue(ep->ctx->user, &request->mm_work);
	return 0;
}

/* Returns the error to answer @request with now, or 0 if it may go on. */
static int xrma_request_expiry(const struct xrma_request *request, const struct xrma_ep *ep)
{
	if (request->ep == ep || xrma_link_error(request->link))
		return -ECONNRESET;
	return time_after(jiffies, request->deadline) ? -ETIMEDOUT : 0;
}

/* Answers one request that has expired. Returns false if there is none. */
static bool xrma_requests_expire_one(struct xrma_link *link, const struct xrma_ep *ep)
{
	struct xrma_request *request;
	struct xrma_space *space;
	int status = 0;
	u16 tag;

	spin_lock(&link->requests.lock);
	list_for_each_entry(request, &link->requests.list, list) {
		status = xrma_request_expiry(request, ep);
		if (status)
			break;
	}
	if (!status) {
		spin_unlock(&link->requests.lock);
		return false;
	}
	WRITE_ONCE(request->stop, status);
	list_del_init(&request->list);
	tag = request->tag;
	space = xrma_space_get(request->ep->ctx->space);
	spin_unlock(&link->requests.lock);

	/* No byte may move after the reply, so a copy that is under way ends first. */
	xrma_space_quiesce(space, 0, ULONG_MAX);
	xrma_space_put(space);
	xrma_channel_reply(&link->channel, tag, status, NULL);
	return true;
}

/* Answers the requests that are overdue, those of @ep, and all if the link has failed. */
void xrma_requests_expire(struct xrma_link *link, const struct xrma_ep *ep)
{
	while (xrma_requests_expire_one(link, ep))
		;
}
