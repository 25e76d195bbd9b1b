/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_QUIRK_H
#define XRMA_QUIRK_H

#include <rdma/ib_verbs.h>

/**
 * struct xrma_quirks - what a driver cannot do, although its device's attributes allow it
 * @no_atomics: atomics can be neither posted nor allowed in a fast registration
 * @no_mr_reuse: only deregistering an MR is sure to end the access through it
 * @reads_outlive_mr: a peer's read goes on even after its MR has been deregistered
 * @repeats_reg: a retransmission runs the registrations behind it again, which ends the link.
 *	An invalidation waits for all that is ahead of it, so one goes before each registration.
 * @small_pages: a fast registration must have pages of PAGE_SIZE
 * @lone_sends: a SEND must not be chained behind an RDMA write
 * @late_fence: the peer keeps its access in the error state, until the queue pair is destroyed
 * @shares_reads: each queue pair takes its share of max_res_rd_atom for as long as it exists
 * @limits_inline: no more than @max_inline bytes arrive whole, whatever has been granted
 * @max_inline: that limit
 */
struct xrma_quirks {
	bool no_atomics;
	bool no_mr_reuse;
	bool reads_outlive_mr;
	bool repeats_reg;
	bool small_pages;
	bool lone_sends;
	bool late_fence;
	bool shares_reads;
	bool limits_inline;
	u32 max_inline;
};

struct xrma_quirks xrma_quirks_of(const struct ib_device *ib);

#endif /* XRMA_QUIRK_H */
