/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_AV_H
#define XFI_AV_H

#include "provider.h"

/* An entry of an address vector */
struct xfi_address {
	uint64_t identity;		/* what the peer's connections call themselves */
	fi_addr_t index;
	size_t insertions;		/* less the removals */
	struct xrma_short_address bytes;
};

struct xfi_av {
	struct fid_av fid;
	struct xfi_domain *domain;
	struct xfi_address **table;	/* by index; NULL where there is none */
	size_t size;			/* of the table */
	size_t first_free;		/* no index below this is free */
	void *by_identity;		/* the same entries, in a tsearch() tree */
	LIST_HEAD(, xfi_ep) eps;	/* those that are bound to it */
	size_t nr_eps;
};

int xfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context);
uint64_t xfi_identity(const struct xrma_short_address *address);
fi_addr_t xfi_av_find(const struct xfi_av *av, uint64_t identity);
bool xfi_copy_address(const struct xrma_short_address *address, void *to, size_t *len);

static inline struct xfi_address *xfi_av_entry(const struct xfi_av *av, fi_addr_t index)
{
	return index < av->size ? av->table[index] : NULL;
}

#endif /* XFI_AV_H */
