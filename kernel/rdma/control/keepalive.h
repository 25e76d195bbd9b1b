/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_KEEPALIVE_H
#define XRMA_KEEPALIVE_H

#include "rdma/control/channel.h"

/**
 * struct xrma_keepalive - the periodic checks of a link; only @work changes these fields
 * @work: runs the checks
 * @quiet_since: when the peer was last known to be alive, or last asked, in jiffies
 * @ping: asks the peer on iWARP
 * @pinging: @ping is outstanding; its reply clears this
 * @pinged_at: when @ping was sent, in jiffies
 */
struct xrma_keepalive {
	struct delayed_work work;
	unsigned long quiet_since;
	struct xrma_call ping;
	bool pinging;
	unsigned long pinged_at;
};

void xrma_keepalive_init(struct xrma_keepalive *keepalive);
void xrma_keepalive_start(struct xrma_keepalive *keepalive);
void xrma_keepalive_run_all(void);

#endif /* XRMA_KEEPALIVE_H */
