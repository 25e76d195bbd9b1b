/* SPDX-License-Identifier: GPL-2.0 */
/* Only match.c uses these. The caller holds the lock of the queue that is concerned. */
#ifndef XRMA_MATCH_TAG_H
#define XRMA_MATCH_TAG_H

#include "core/message.h"

void xrma_match_tag_offer(struct xrma_message *message);
enum xrma_step xrma_match_tag_receive(struct xrma_op *op, struct xrma_queue *queue);
struct xrma_message *xrma_match_tag_withdraw(struct xrma_ep *ep, u64 region);
void xrma_match_tag_move(struct xrma_ep *ep, struct xrma_queue *from);
void xrma_match_tag_close(struct xrma_ep *ep, struct list_head *unread);

#endif /* XRMA_MATCH_TAG_H */
