/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LEASE_H
#define XRMA_LEASE_H

#include "mm/cache.h"
#include "rdma/control/channel.h"
#include "rdma/control/release.h"

enum xrma_lease_state {
	XRMA_LEASE_PRIVATE,	/* it is being made, and nobody else can find it */
	XRMA_LEASE_NEW,		/* it waits for its grant to be sent */
	XRMA_LEASE_HELD,	/* the peer may use it */
	XRMA_LEASE_RECALLED,	/* the peer has been asked for it, or soon will be */
	XRMA_LEASE_ENDED,	/* the peer no longer uses it, and it waits to be released */
};

/**
 * struct xrma_lease - an MR on one link, for part of one region
 * @range: its addresses in the owner's space, where every invalidation finds it
 * @reg: the registration beneath it, with a reference once it has been published
 * @holder: links it into @reg, so that an eviction recalls it
 * @atomics: if it allows atomics, holds the device's turn at those in the owner's space
 * @leases: the link's leases
 * @mr: what gives the peer its access
 * @mr_valid: the registration of @mr has been posted, and no invalidation has completed
 * @offered: it is made for an offer, and counts in the nr_offered of @leases
 * @list: links it into the list that its state calls for, under the lock of @leases
 * @state: changed under the lock of @leases
 * @recalled_at: when it was recalled, in jiffies
 * @ended_at: when it ended, in jiffies, if it waits for an invalidation
 * @wire: what the peer is told of it
 */
struct xrma_lease {
	struct xrma_range range;
	struct xrma_reg *reg;
	struct xrma_reg_holder holder;
	struct xrma_atomics_holder atomics;
	struct xrma_leases *leases;
	struct ib_mr *mr;
	bool mr_valid;
	bool offered;
	struct list_head list;
	enum xrma_lease_state state;
	unsigned long recalled_at;
	unsigned long ended_at;
	struct xrma_wire_lease wire;
};

/**
 * struct xrma_leases - the leases that a link has granted
 * @qp: the queue pair whose protection domain their MRs are in
 * @channel: where they are granted and recalled
 * @by_id: all of them, by the id that the peer knows
 * @nr_offered: those that have been made for offers, and have not been released
 * @wait: woken when one ends, and when one is released
 * @recall_timer: fails the link if the oldest recall is not answered in time
 * @lock: protects the fields below
 * @stopped: the link has failed, and no more work is queued
 * @held: those that the peer holds, oldest first
 * @to_recall: those whose recall has yet to be sent
 * @recalled: those whose recall has been sent, oldest first
 * @release: those that have ended
 * @slow_returns: counts the recalls in a row that the peer was slow to answer
 * @last_return: when @slow_returns was last updated, in jiffies
 * @timed_out: the link has failed because its peer held up a recall
 */
struct xrma_leases {
	struct xrma_qp *qp;
	struct xrma_channel *channel;
	struct xarray by_id;
	atomic_t nr_offered;
	wait_queue_head_t wait;
	struct delayed_work recall_timer;

	spinlock_t lock;
	bool stopped;
	struct list_head held;
	struct list_head to_recall;
	struct list_head recalled;
	struct xrma_release release;
	unsigned int slow_returns;
	unsigned long last_return;
	bool timed_out;
};

void xrma_leases_init(struct xrma_leases *leases, struct xrma_qp *qp, struct xrma_channel *channel);
void xrma_leases_stop(struct xrma_leases *leases);
void xrma_leases_abort(struct xrma_leases *leases);

int xrma_leases_charge(struct xrma_leases *leases, bool wait);
void xrma_lease_publish(struct xrma_lease *lease, unsigned long start, struct list_head *granting);
size_t xrma_leases_grant(struct xrma_leases *leases, struct list_head *granting,
			 struct xrma_wire_lease *wire);
void xrma_leases_discard(struct xrma_leases *leases, struct list_head *granting);

size_t xrma_leases_fill_recall(struct xrma_leases *leases, struct xrma_wire_recall *recalls);
void xrma_leases_returned(struct xrma_leases *leases, const struct xrma_wire_recall *returns,
			  size_t nr);

static inline struct xrma_lease *xrma_lease_first(struct list_head *list)
{
	return list_first_entry_or_null(list, struct xrma_lease, list);
}

static inline bool xrma_lease_allows_atomics(const struct xrma_lease *lease)
{
	return lease->wire.rights & XRMA_WIRE_MAY_ATOMIC;
}

static inline bool xrma_leases_owe_recall(const struct xrma_leases *leases)
{
	return !list_empty(&leases->to_recall);
}

#endif /* XRMA_LEASE_H */
