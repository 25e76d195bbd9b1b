/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LINGER_H
#define XRMA_LINGER_H

#include "mm/window.h"

int xrma_linger_touch(struct xrma_window *window, unsigned long start, unsigned long end);
void xrma_linger_collect(struct xrma_window *window);
struct page *xrma_linger_page(struct xrma_window *window, unsigned long source);
void xrma_linger_free(struct xrma_window *window);

#endif /* XRMA_LINGER_H */
