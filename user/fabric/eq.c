// SPDX-License-Identifier: LGPL-2.1-or-later
/* Event queues. The provider has no events of its own, so one holds what its user has written. */
#include "eq.h"
#include "wait.h"

struct xfi_event {
	STAILQ_ENTRY(xfi_event) link;
	uint32_t type;
	size_t len;
	char bytes[];
};

struct xfi_eq {
	struct fid_eq fid;
	struct xfi_fabric *fabric;
	pthread_mutex_t lock;		/* protects the rest */
	struct xfi_wait wait;

	STAILQ_HEAD(, xfi_event) events;
};

static struct xfi_eq *xfi_eq(struct fid_eq *fid)
{
	return container_of(fid, struct xfi_eq, fid);
}

static void xfi_eq_drop_first(struct xfi_eq *eq)
{
	struct xfi_event *event = STAILQ_FIRST(&eq->events);

	STAILQ_REMOVE_HEAD(&eq->events, link);
	free(event);
}

static ssize_t xfi_eq_take(struct xfi_eq *eq, uint32_t *type, void *buf, size_t len, uint64_t flags)
{
	struct xfi_event *event = STAILQ_FIRST(&eq->events);

	if (!event)
		return -FI_EAGAIN;
	if (len < event->len)
		return -FI_ETOOSMALL;
	len = event->len;
	*type = event->type;
	memcpy(buf, event->bytes, len);
	if (!(flags & FI_PEEK))
		xfi_eq_drop_first(eq);
	return (ssize_t)len;
}

static ssize_t xfi_eq_sread(struct fid_eq *fid, uint32_t *type, void *buf, size_t len,
			    int timeout_ms, uint64_t flags)
{
	int64_t deadline = xfi_deadline(timeout_ms);
	struct xfi_eq *eq = xfi_eq(fid);
	ssize_t result = 0;

	pthread_mutex_lock(&eq->lock);
	while (!result && timeout_ms && STAILQ_EMPTY(&eq->events))
		result = xfi_wait_sleep(&eq->wait, &eq->lock, deadline);
	if (!result)
		result = xfi_eq_take(eq, type, buf, len, flags);
	pthread_mutex_unlock(&eq->lock);
	return result;
}

static ssize_t xfi_eq_read(struct fid_eq *fid, uint32_t *type, void *buf, size_t len,
			   uint64_t flags)
{
	return xfi_eq_sread(fid, type, buf, len, 0, flags);
}

static ssize_t xfi_eq_readerr(struct fid_eq *fid, struct fi_eq_err_entry *buf, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t xfi_eq_write(struct fid_eq *fid, uint32_t type, const void *buf, size_t len,
			    uint64_t flags)
{
	struct xfi_event *event = malloc(sizeof(*event) + len);
	struct xfi_eq *eq = xfi_eq(fid);

	if (!event)
		return -FI_ENOMEM;
	event->type = type;
	event->len = len;
	memcpy(event->bytes, buf, len);
	pthread_mutex_lock(&eq->lock);
	STAILQ_INSERT_TAIL(&eq->events, event, link);
	xfi_wait_wake(&eq->wait);
	pthread_mutex_unlock(&eq->lock);
	return (ssize_t)len;
}

static const char *xfi_eq_strerror(struct fid_eq *fid, int prov_errno, const void *err_data,
				   char *buf, size_t len)
{
	return buf ? strerror_r(prov_errno, buf, len) : strerror(prov_errno);
}

int xfi_eq_trywait(struct fid_eq *fid)
{
	struct xfi_eq *eq = xfi_eq(fid);
	int err = -FI_EAGAIN;

	pthread_mutex_lock(&eq->lock);
	if (STAILQ_EMPTY(&eq->events))
		err = xfi_wait_arm(&eq->wait);
	pthread_mutex_unlock(&eq->lock);
	return err;
}

static int xfi_eq_control(struct fid *fid, int command, void *arg)
{
	return xfi_wait_control(&container_of(fid, struct xfi_eq, fid.fid)->wait, command, arg);
}

static int xfi_eq_close(struct fid *fid)
{
	struct xfi_eq *eq = container_of(fid, struct xfi_eq, fid.fid);

	while (!STAILQ_EMPTY(&eq->events))
		xfi_eq_drop_first(eq);
	xfi_wait_destroy(&eq->wait);
	pthread_mutex_destroy(&eq->lock);
	__atomic_fetch_sub(&eq->fabric->users, 1, __ATOMIC_RELEASE);
	free(eq);
	return 0;
}

static struct fi_ops xfi_eq_fid_ops = XFI_FID_OPS(xfi_eq_close, XFI_UNSUPPORTED, xfi_eq_control);

static struct fi_ops_eq xfi_eq_ops = {
	.size = sizeof(struct fi_ops_eq),
	.read = xfi_eq_read,
	.readerr = xfi_eq_readerr,
	.write = xfi_eq_write,
	.sread = xfi_eq_sread,
	.strerror = xfi_eq_strerror,
};

int xfi_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **fid,
		void *context)
{
	struct xfi_eq *eq;
	int err;

	if (attr->flags & ~(FI_WRITE | FI_AFFINITY))
		return -FI_EBADFLAGS;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;
	err = xfi_wait_init(&eq->wait, attr->wait_obj);
	if (err) {
		free(eq);
		return err;
	}
	eq->fid.fid = (struct fid) { FI_CLASS_EQ, context, &xfi_eq_fid_ops };
	eq->fid.ops = &xfi_eq_ops;
	eq->fabric = container_of(fabric, struct xfi_fabric, fid);
	pthread_mutex_init(&eq->lock, NULL);
	STAILQ_INIT(&eq->events);
	__atomic_fetch_add(&eq->fabric->users, 1, __ATOMIC_RELAXED);
	*fid = &eq->fid;
	return 0;
}
