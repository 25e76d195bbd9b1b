/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_COUNTER_H
#define XFI_COUNTER_H

#include "wait.h"

struct xfi_counter {
	struct fid_cntr fid;
	struct xfi_domain *domain;
	struct xfi_wait wait;
	uint64_t successes;
	uint64_t errors;
	bool changed;		/* since it was last read or tried */
};

int xfi_counter_open(struct fid_domain *domain, struct fi_cntr_attr *attr, struct fid_cntr **fid,
		     void *context);
void xfi_counter_count(struct xfi_counter *counter, bool failed);
int xfi_counter_trywait(struct xfi_counter *counter);

#endif /* XFI_COUNTER_H */
