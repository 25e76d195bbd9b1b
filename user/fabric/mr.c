// SPDX-License-Identifier: LGPL-2.1-or-later
/* Memory regions. One that peers may access is an export, and any other needs nothing done. */
#include "provider.h"

#define XFI_MR_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

struct xfi_mr {
	struct fid_mr fid;
	struct xfi_domain *domain;
	bool exported;
	struct xrma_key key;
};

static int xfi_mr_close(struct fid *fid)
{
	struct xfi_mr *mr = container_of(fid, struct xfi_mr, fid.fid);

	if (mr->exported && xrma_revoke(mr->domain->ctx, &mr->key))
		return xfi_library_error(FI_LOG_MR);
	xfi_domain_remove_user(mr->domain, NULL);
	free(mr);
	return 0;
}

static struct fi_ops xfi_mr_fid_ops = XFI_FID_OPS(xfi_mr_close, XFI_UNSUPPORTED, XFI_UNSUPPORTED);

static int xfi_mr_export(struct xfi_mr *mr, const void *buf, size_t len, uint64_t access)
{
	unsigned int flags = XRMA_EXPORT_FOR_PEERS;

	if (access & FI_REMOTE_READ)
		flags |= XRMA_READ;
	if (access & FI_REMOTE_WRITE)
		flags |= XRMA_WRITE;
	/* This is how libfabric's users name the whole address space. */
	if (!buf && len > mr->domain->address_limit)
		len = mr->domain->address_limit;
	if (xrma_export(mr->domain->ctx, buf, len, flags, &mr->key))
		return xfi_library_error(FI_LOG_MR);
	mr->exported = true;
	return xrma_key_shorten(&mr->key, &mr->fid.key);
}

static int xfi_mr_reg(struct fid *domain, const void *buf, size_t len, uint64_t access,
		      uint64_t offset, uint64_t requested_key, uint64_t flags, struct fid_mr **fid,
		      void *context)
{
	struct xfi_mr *mr;
	int err = 0;

	if (flags)
		return -FI_EBADFLAGS;
	if (access & ~XFI_MR_ACCESS || offset)
		return -FI_EINVAL;
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;
	mr->fid.fid = (struct fid) { FI_CLASS_MR, context, &xfi_mr_fid_ops };
	mr->domain = container_of(domain, struct xfi_domain, fid.fid);
	if (access & (FI_REMOTE_READ | FI_REMOTE_WRITE))
		err = xfi_mr_export(mr, buf, len, access);
	if (err) {
		free(mr);
		return err;
	}
	xfi_domain_add_user(mr->domain);
	*fid = &mr->fid;
	return 0;
}

static int xfi_mr_regv(struct fid *domain, const struct iovec *iov, size_t count, uint64_t access,
		       uint64_t offset, uint64_t requested_key, uint64_t flags, struct fid_mr **fid,
		       void *context)
{
	if (count != 1)
		return -FI_EINVAL;
	return xfi_mr_reg(domain, iov->iov_base, iov->iov_len, access, offset, requested_key, flags,
			  fid, context);
}

static int xfi_mr_regattr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			  struct fid_mr **mr)
{
	struct xfi_domain *domain = container_of(fid, struct xfi_domain, fid.fid);

	if (flags)
		return -FI_EBADFLAGS;
	/* The struct of an older interface ends before iface. */
	if (FI_VERSION_GE(domain->fabric->fid.api_version, FI_VERSION(1, 10)) &&
	    attr->iface != FI_HMEM_SYSTEM)
		return -FI_ENOSYS;
	return xfi_mr_regv(fid, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
			   attr->requested_key, flags, mr, attr->context);
}

struct fi_ops_mr xfi_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = xfi_mr_reg,
	.regv = xfi_mr_regv,
	.regattr = xfi_mr_regattr,
};
