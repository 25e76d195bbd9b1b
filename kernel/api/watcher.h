/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_WATCHER_H
#define XRMA_WATCHER_H

#include "core/context.h"

struct file *xrma_watcher_file_create(struct xrma_ctx *ctx, struct xrma_watcher_args *args);

#endif /* XRMA_WATCHER_H */
