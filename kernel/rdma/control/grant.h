/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_GRANT_H
#define XRMA_GRANT_H

struct xrma_request;

int xrma_grant(struct xrma_request *request);

#endif /* XRMA_GRANT_H */
