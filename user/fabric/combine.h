/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_COMBINE_H
#define XFI_COMBINE_H

#include "request.h"

size_t xfi_combine_size(enum fi_datatype datatype, enum fi_op op);
void xfi_combine_start(struct xfi_request *request, enum fi_op op, uint64_t operand);
bool xfi_combine_again(struct xfi_ep *ep, struct xfi_request *request);

#endif /* XFI_COMBINE_H */
