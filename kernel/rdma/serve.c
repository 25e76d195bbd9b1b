// SPDX-License-Identifier: GPL-2.0
/*
 * Calls of the peer's that touch the owner's memory. Each runs as a job of the
 * owner's user, and may block for good; at its deadline it is answered without
 * the job, which then touches nothing more.
 */
#include <linux/slab.h>

#include "../mm/copy.h"
#include "link.h"

/* Under the link's lock. The job has ended, and dropped its references. */
void xrma_serve_free(struct xrma_serve *serve)
{
	xrma_lease_discard(serve);
	kfree_sensitive(serve);
}

struct xrma_region *xrma_serve_region(struct xrma_serve *serve, const struct xrma_wire_name *wire,
				      u64 offset, u64 length, u32 rights)
{
	struct xrma_region *region;
	struct xrma_name name;
	int err;

	xrma_name_from_wire(&name, wire);
	region = xrma_region_find(&name);
	if (IS_ERR(region))
		return region;
	err = region->space != serve->ep->ctx->space ? -EXDEV :
	      xrma_region_check(region, offset, length, rights);
	if (!err)
		return region;
	xrma_region_put(region);
	return ERR_PTR(err == -EOVERFLOW ? -ERANGE : err);
}

static int xrma_serve_access(struct xrma_serve *serve)
{
	struct xrma_wire_access *access = (void *)serve->body;
	bool write = serve->type == XRMA_WIRE_WRITE;
	struct xrma_atomic atomic = {
		access->opcode, le16_to_cpu(access->length), le64_to_cpu(access->value),
		le64_to_cpu(access->compare),
	};
	struct kvec vec = { write ? access->data : serve->body, le16_to_cpu(access->length) };
	struct xrma_target target = { .offset = le64_to_cpu(access->offset), .stop = &serve->stop };
	struct iov_iter iter;
	u64 old = 0;
	int err;

	target.region = xrma_serve_region(serve, &access->name, target.offset, vec.iov_len,
					  serve->type == XRMA_WIRE_ATOMIC ? XRMA_RIGHTS :
					  write ? XRMA_WRITE : XRMA_READ);
	if (IS_ERR(target.region))
		return PTR_ERR(target.region);

	if (serve->type == XRMA_WIRE_ATOMIC) {
		err = xrma_copy_atomic(&target, &atomic, &old);
		*(__le64 *)serve->body = cpu_to_le64(old);
		serve->len = sizeof(__le64);
	} else {
		iov_iter_kvec(&iter, write ? ITER_SOURCE : ITER_DEST, &vec, 1, vec.iov_len);
		err = xrma_copy(&target, &iter, write);
		serve->len = write ? 0 : vec.iov_len;
	}
	xrma_region_put(target.region);
	return err;
}

static void xrma_serve_job(struct xrma_job *job, bool alive)
{
	struct xrma_serve *serve = container_of(job, struct xrma_serve, job);
	struct xrma_link *link = serve->link;
	struct xrma_ep *ep = serve->ep;
	int err = READ_ONCE(serve->stop) ?: alive ? 0 : -EOWNERDEAD;

	if (!err)
		err = serve->type == XRMA_WIRE_RESOLVE ? xrma_lease_resolve(serve) :
							 xrma_serve_access(serve);

	spin_lock(&link->lock);
	if (serve->stop || err) {
		if (!serve->stop)
			xrma_channel_answer(link, serve->tag, err, NULL);
		list_del(&serve->list);
		xrma_serve_free(serve);
	} else {
		list_del(&serve->list);
		xrma_channel_answer(link, serve->tag, 0, serve);
	}
	spin_unlock(&link->lock);
	xrma_user_uncharge(ep->ctx->user, requests, 1);
	xrma_ep_put(ep);
	xrma_link_put(link);
}

/* Returns -EINPROGRESS, or what to reply. A connect has no @ep. */
int xrma_serve_start(struct xrma_link *link, struct xrma_ep *ep, u8 type, u16 tag,
		     const void *body, size_t len)
{
	size_t size = xrma_request_size(type, body, len);
	bool faults = ep && type != XRMA_WIRE_RAIL;
	struct xrma_serve *serve;
	u32 timeout;

	if (!size)
		return -EPROTO;
	serve = kzalloc(struct_size(serve, body, size), GFP_ATOMIC | __GFP_NOWARN);
	if (!serve)
		return -ENOMEM;
	if (faults && xrma_user_charge(ep->ctx->user, requests, 1)) {
		kfree(serve);
		return -ENOBUFS;
	}
	serve->link = xrma_link_get(link);
	serve->ep = ep ? xrma_ep_get(ep) : NULL;
	serve->type = type;
	serve->tag = tag;
	serve->len = len;
	INIT_LIST_HEAD(&serve->leases);
	memcpy(serve->body, body, len);
	if (!faults) {
		INIT_WORK(&serve->work, ep ? xrma_rail_accept : xrma_session_accept);
		queue_work(xrma_wq, &serve->work);
		return -EINPROGRESS;
	}

	/* Every such request begins with its timeout. */
	timeout = min_t(u32, le32_to_cpup(body), xrma_setting(resolve_timeout_ms));
	serve->deadline = jiffies + msecs_to_jiffies(timeout);
	serve->job.space = ep->ctx->space;
	serve->job.run = xrma_serve_job;
	spin_lock(&link->lock);
	list_add_tail(&serve->list, &link->channel.serving);
	spin_unlock(&link->lock);
	xrma_job_queue(ep->ctx->user, &serve->job);
	return -EINPROGRESS;
}

/* Answers the calls that are overdue, those of @ep, and all if the link has failed. */
void xrma_serve_expire(struct xrma_link *link, const struct xrma_ep *ep)
{
	struct xrma_serve *serve;
	struct xrma_space *space;
	int status = 0;
	u16 tag = 0;

	for (;;) {
		space = NULL;
		spin_lock(&link->lock);
		list_for_each_entry(serve, &link->channel.serving, list) {
			status = serve->ep == ep || link->stopped ? -ECONNRESET :
				 time_after(jiffies, serve->deadline) ? -ETIMEDOUT : 0;
			if (!status)
				continue;
			WRITE_ONCE(serve->stop, status);
			list_del_init(&serve->list);
			tag = serve->tag;
			space = xrma_space_get(serve->job.space);
			break;
		}
		spin_unlock(&link->lock);
		if (!space)
			return;

		xrma_space_quiesce(space, 0, ULONG_MAX);
		xrma_space_put(space);
		xrma_channel_reply(link, tag, status, NULL);
	}
}
