/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_CQ_H
#define XFI_CQ_H

#include "request.h"
#include "wait.h"

struct xfi_cq {
	struct fid_cq fid;
	struct xfi_domain *domain;
	struct xfi_wait wait;
	size_t entry_size;
	struct xfi_requests done;	/* the requests that have completed, until they are read */
	unsigned int signals;		/* counts the calls of fi_cq_signal() */
	bool signalled;			/* the last of those has yet to end a wait */
	bool overrun;			/* there was no memory for a peer's CQ data */
	char sentence[XFI_MAX_ERR_DATA];	/* explains the error that was read last */
};

int xfi_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid,
		void *context);
int xfi_cq_trywait(struct xfi_cq *cq);

static inline void xfi_cq_add(struct xfi_cq *cq, struct xfi_request *request)
{
	TAILQ_INSERT_TAIL(&cq->done, request, link);
	xfi_wait_wake(&cq->wait);
}

#endif /* XFI_CQ_H */
