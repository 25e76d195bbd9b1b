// SPDX-License-Identifier: LGPL-2.1-or-later
/* Domains. */
#include "counter.h"
#include "cq.h"
#include "endpoint.h"

void xfi_domain_add_user(struct xfi_domain *domain)
{
	pthread_mutex_lock(&domain->lock);
	domain->users++;
	pthread_mutex_unlock(&domain->lock);
}

/* An object of the domain is being closed. That fails while it has users of its own. */
int xfi_domain_remove_user(struct xfi_domain *domain, const size_t *its_users)
{
	int err = 0;

	pthread_mutex_lock(&domain->lock);
	if (its_users && *its_users)
		err = -FI_EBUSY;
	else
		domain->users--;
	pthread_mutex_unlock(&domain->lock);
	return err;
}

static int xfi_domain_close(struct fid *fid)
{
	struct xfi_domain *domain = container_of(fid, struct xfi_domain, fid.fid);

	if (domain->users)
		return -FI_EBUSY;
	xfi_request_free_spares(domain);
	xrma_close(domain->ctx);
	pthread_mutex_destroy(&domain->lock);
	__atomic_fetch_sub(&domain->fabric->users, 1, __ATOMIC_RELEASE);
	free(domain);
	return 0;
}

/* A domain has no events to report, unless it is to register memory asynchronously. */
static int xfi_domain_bind(struct fid *fid, struct fid *bound, uint64_t flags)
{
	if (bound->fclass != FI_CLASS_EQ)
		return -FI_EINVAL;
	return flags ? -FI_EBADFLAGS : 0;
}

static struct fi_ops xfi_domain_fid_ops =
	XFI_FID_OPS(xfi_domain_close, xfi_domain_bind, XFI_UNSUPPORTED);

static struct fi_ops_domain xfi_domain_ops = {
	.size = sizeof(struct fi_ops_domain),
	.av_open = xfi_av_open,
	.cq_open = xfi_cq_open,
	.endpoint = xfi_ep_open,
	.scalable_ep = XFI_UNSUPPORTED,
	.cntr_open = xfi_counter_open,
	.poll_open = XFI_UNSUPPORTED,
	.stx_ctx = XFI_UNSUPPORTED,
	.srx_ctx = XFI_UNSUPPORTED,
	.query_atomic = xfi_atomic_query,
	.query_collective = XFI_UNSUPPORTED,
};

int xfi_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		    void *context)
{
	struct xfi_domain *domain = calloc(1, sizeof(*domain));
	struct xrma_info module;
	int err;

	if (!domain)
		return -FI_ENOMEM;
	domain->ctx = xrma_open(NULL);
	if (!domain->ctx || xrma_get_info(domain->ctx, &module, sizeof(module))) {
		err = xfi_library_error(FI_LOG_DOMAIN);
		if (domain->ctx)
			xrma_close(domain->ctx);
		free(domain);
		return err;
	}
	domain->fid.fid = (struct fid) { FI_CLASS_DOMAIN, context, &xfi_domain_fid_ops };
	domain->fid.ops = &xfi_domain_ops;
	domain->fid.mr = &xfi_mr_ops;
	domain->fabric = container_of(fabric, struct xfi_fabric, fid);
	domain->address_limit = module.address_limit;
	pthread_mutex_init(&domain->lock, NULL);
	__atomic_fetch_add(&domain->fabric->users, 1, __ATOMIC_RELAXED);
	*fid = &domain->fid;
	return 0;
}
