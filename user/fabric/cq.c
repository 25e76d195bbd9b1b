// SPDX-License-Identifier: LGPL-2.1-or-later
/* Completion queues. One is a list of requests, so it cannot fill up. Errors keep their place. */
#include <stdio.h>

#include "cq.h"
#include "endpoint.h"

/* Each format of an entry begins as the next longer one does. */
static const size_t xfi_entry_sizes[] = {
	[FI_CQ_FORMAT_CONTEXT] = sizeof(struct fi_cq_entry),
	[FI_CQ_FORMAT_MSG] = sizeof(struct fi_cq_msg_entry),
	[FI_CQ_FORMAT_DATA] = sizeof(struct fi_cq_data_entry),
	[FI_CQ_FORMAT_TAGGED] = sizeof(struct fi_cq_tagged_entry),
};

static struct xfi_cq *xfi_cq(struct fid_cq *fid)
{
	return container_of(fid, struct xfi_cq, fid);
}

static void xfi_cq_consume(struct xfi_cq *cq, struct xfi_request *request)
{
	TAILQ_REMOVE(&cq->done, request, link);
	xfi_request_free(cq->domain, request);
}

static ssize_t xfi_cq_take(struct xfi_cq *cq, char *buf, size_t count, fi_addr_t *sources)
{
	struct xfi_request *request;
	size_t nr;

	xfi_wait_progress(&cq->wait);
	if (TAILQ_EMPTY(&cq->done))
		return cq->overrun ? -FI_EOVERRUN : -FI_EAGAIN;
	if (TAILQ_FIRST(&cq->done)->result.status)
		return -FI_EAVAIL;
	for (nr = 0; nr < count; nr++) {
		request = TAILQ_FIRST(&cq->done);
		if (!request || request->result.status)
			break;
		memcpy(buf + nr * cq->entry_size, &request->entry, cq->entry_size);
		if (sources)
			sources[nr] = request->source;
		xfi_cq_consume(cq, request);
	}
	return (ssize_t)nr;
}

static ssize_t xfi_cq_readfrom(struct fid_cq *fid, void *buf, size_t count, fi_addr_t *sources)
{
	struct xfi_cq *cq = xfi_cq(fid);
	ssize_t nr;

	pthread_mutex_lock(&cq->domain->lock);
	nr = xfi_cq_take(cq, buf, count, sources);
	if (nr == -FI_EAGAIN && count && xfi_settings.idle_ms && cq->wait.nr_eps == 1) {
		xfi_idle(cq->wait.eps[0]);
		nr = xfi_cq_take(cq, buf, count, sources);
	}
	pthread_mutex_unlock(&cq->domain->lock);
	return nr;
}

static ssize_t xfi_cq_read(struct fid_cq *fid, void *buf, size_t count)
{
	return xfi_cq_readfrom(fid, buf, count, NULL);
}

/* A threshold in @cond is only a hint, so this returns with the first completion. */
static ssize_t xfi_cq_sreadfrom(struct fid_cq *fid, void *buf, size_t count, fi_addr_t *sources,
				const void *cond, int timeout_ms)
{
	int64_t deadline = xfi_deadline(timeout_ms);
	struct xfi_cq *cq = xfi_cq(fid);
	unsigned int signals;
	ssize_t nr;

	pthread_mutex_lock(&cq->domain->lock);
	signals = cq->signals;
	do {
		nr = xfi_cq_take(cq, buf, count, sources);
		if (nr != -FI_EAGAIN)
			break;
		if (cq->signalled || cq->signals != signals) {
			cq->signalled = false;
			break;
		}
		nr = xfi_wait_sleep(&cq->wait, &cq->domain->lock, deadline);
	} while (!nr);
	pthread_mutex_unlock(&cq->domain->lock);
	return nr;
}

static ssize_t xfi_cq_sread(struct fid_cq *fid, void *buf, size_t count, const void *cond,
			    int timeout_ms)
{
	return xfi_cq_sreadfrom(fid, buf, count, NULL, cond, timeout_ms);
}

/* An error's data is libxrma's sentence for it. A peek in vain or a cancel needs none. */
static void xfi_cq_explain(struct xfi_cq *cq, const struct xfi_request *request,
			   struct fi_cq_err_entry *error)
{
	if (error->err == FI_ENOMSG || error->err == FI_ECANCELED) {
		if (!error->err_data_size)
			error->err_data = NULL;
		error->err_data_size = 0;
		return;
	}
	if (!error->err_data_size) {
		error->err_data = cq->sentence;
		error->err_data_size = sizeof(cq->sentence);
	}
	xrma_check(cq->domain->ctx, &request->result);
	snprintf(error->err_data, error->err_data_size, "%s", xrma_error());
	error->err_data_size = strlen(error->err_data) + 1;
	/* A caller who passes the same entry again must not seem to have lent a buffer. */
	if (error->err_data == cq->sentence)
		error->err_data_size = 0;
}

static void xfi_cq_fill_error(struct xfi_cq *cq, const struct xfi_request *request,
			      struct fi_cq_err_entry *error)
{
	memcpy(error, &request->entry, sizeof(request->entry));
	error->olen = 0;
	error->prov_errno = -request->result.status;
	error->err = xfi_error(error->prov_errno);
	if (error->prov_errno == EMSGSIZE && request->entry.flags & FI_RECV) {
		error->err = FI_ETRUNC;
		error->olen = request->result.value - request->entry.len;
	}
#if FI_VERSION_GE(XFI_API_VERSION, FI_VERSION(1, 20))
	if (FI_VERSION_GE(cq->domain->fabric->fid.api_version, FI_VERSION(1, 20)))
		error->src_addr = request->source;
#endif
	xfi_cq_explain(cq, request, error);
}

static ssize_t xfi_cq_readerr(struct fid_cq *fid, struct fi_cq_err_entry *error, uint64_t flags)
{
	struct xfi_cq *cq = xfi_cq(fid);
	struct xfi_request *request;
	ssize_t nr = -FI_EAGAIN;

	pthread_mutex_lock(&cq->domain->lock);
	request = TAILQ_FIRST(&cq->done);
	if (request && request->result.status) {
		xfi_cq_fill_error(cq, request, error);
		xfi_cq_consume(cq, request);
		nr = 1;
	}
	pthread_mutex_unlock(&cq->domain->lock);
	return nr;
}

static const char *xfi_cq_strerror(struct fid_cq *fid, int prov_errno, const void *err_data,
				   char *buf, size_t len)
{
	const char *text = err_data ? err_data : strerror(prov_errno);

	if (!buf || !len)
		return text;
	snprintf(buf, len, "%s", text);
	return buf;
}

static int xfi_cq_signal(struct fid_cq *fid)
{
	struct xfi_cq *cq = xfi_cq(fid);

	pthread_mutex_lock(&cq->domain->lock);
	cq->signalled = true;
	cq->signals++;
	xfi_wait_wake(&cq->wait);
	pthread_mutex_unlock(&cq->domain->lock);
	return 0;
}

int xfi_cq_trywait(struct xfi_cq *cq)
{
	int err = -FI_EAGAIN;

	pthread_mutex_lock(&cq->domain->lock);
	xfi_wait_progress(&cq->wait);
	if (TAILQ_EMPTY(&cq->done) && !cq->signalled)
		err = xfi_wait_arm(&cq->wait);
	else if (!cq->wait.sleeping)
		cq->signalled = false;
	pthread_mutex_unlock(&cq->domain->lock);
	return err;
}

static int xfi_cq_control(struct fid *fid, int command, void *arg)
{
	return xfi_wait_control(&container_of(fid, struct xfi_cq, fid.fid)->wait, command, arg);
}

static int xfi_cq_close(struct fid *fid)
{
	struct xfi_cq *cq = container_of(fid, struct xfi_cq, fid.fid);
	int err = xfi_domain_remove_user(cq->domain, &cq->wait.nr_eps);

	if (err)
		return err;
	pthread_mutex_lock(&cq->domain->lock);
	while (!TAILQ_EMPTY(&cq->done))
		xfi_cq_consume(cq, TAILQ_FIRST(&cq->done));
	pthread_mutex_unlock(&cq->domain->lock);
	xfi_wait_destroy(&cq->wait);
	free(cq);
	return 0;
}

static struct fi_ops xfi_cq_fid_ops = XFI_FID_OPS(xfi_cq_close, XFI_UNSUPPORTED, xfi_cq_control);

static struct fi_ops_cq xfi_cq_ops = {
	.size = sizeof(struct fi_ops_cq),
	.read = xfi_cq_read,
	.readfrom = xfi_cq_readfrom,
	.readerr = xfi_cq_readerr,
	.sread = xfi_cq_sread,
	.sreadfrom = xfi_cq_sreadfrom,
	.signal = xfi_cq_signal,
	.strerror = xfi_cq_strerror,
};

int xfi_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context)
{
	struct xfi_cq *cq;
	int err;

	if (attr->format > FI_CQ_FORMAT_TAGGED)
		return -FI_ENOSYS;
	if (attr->flags & ~FI_AFFINITY)
		return -FI_EBADFLAGS;
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return -FI_ENOMEM;
	err = xfi_wait_init(&cq->wait, attr->wait_obj);
	if (err) {
		free(cq);
		return err;
	}
	if (attr->format == FI_CQ_FORMAT_UNSPEC)
		attr->format = FI_CQ_FORMAT_CONTEXT;
	cq->fid.fid = (struct fid) { FI_CLASS_CQ, context, &xfi_cq_fid_ops };
	cq->fid.ops = &xfi_cq_ops;
	cq->domain = xfi_domain(domain);
	cq->entry_size = xfi_entry_sizes[attr->format];
	TAILQ_INIT(&cq->done);
	xfi_domain_add_user(cq->domain);
	*fid = &cq->fid;
	return 0;
}
