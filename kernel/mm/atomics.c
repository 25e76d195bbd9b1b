// SPDX-License-Identifier: GPL-2.0
/*
 * Turns at atomics. A device's atomics are not atomic against the CPU's, nor against another
 * device's, so only one of these agents at a time may do any on a space.
 *
 * Atomics run on the CPU, and then this costs no wait. A device gets a turn only for a peer
 * whose module knows no other way.
 */
#include <linux/sched/signal.h>

#include "mm/space.h"

/* A holder is recalled after an agent has waited this long, so that each turn gets work done. */
#define XRMA_ATOMICS_TURN msecs_to_jiffies(10)

/*
 * Enters for @agent if it is its turn and nobody waits. Otherwise, asks for the next turn, and
 * xrma_atomics_enter() must follow.
 */
bool xrma_atomics_try_enter(struct xrma_space *space, const void *agent)
{
	struct xrma_atomics *atomics = &space->atomics;
	bool entered;

	spin_lock(&space->lock);
	if (!atomics->users && (!atomics->next || atomics->next == agent)) {
		atomics->agent = agent;
		atomics->next = NULL;
	}
	entered = atomics->agent == agent && !atomics->next;
	if (entered)
		atomics->users++;
	else if (!atomics->next)
		atomics->next = agent;
	spin_unlock(&space->lock);
	return entered;
}

static void xrma_atomics_recall(struct xrma_space *space, const void *agent)
{
	struct xrma_atomics_holder *holder;

	spin_lock(&space->lock);
	if (space->atomics.next == agent)
		list_for_each_entry(holder, &space->atomics.holders, list)
			holder->recall(holder);
	spin_unlock(&space->lock);
}

/* Any other waiter for the same agent asks for the turn again. */
static void xrma_atomics_give_up(struct xrma_space *space, const void *agent)
{
	spin_lock(&space->lock);
	if (space->atomics.next == agent)
		space->atomics.next = NULL;
	spin_unlock(&space->lock);
	wake_up_all(&space->wait);
}

/**
 * xrma_atomics_enter() - wait until an agent may do atomics on a space
 * @space: the owner of the memory
 * @agent: a device, or XRMA_ATOMICS_CPU
 * @stop: points to 0, or to the error to give up with
 *
 * The wait is for other atomics, and for a recall, which has a timeout.
 *
 * Return: 0, after which xrma_atomics_leave() must follow, or an error
 */
int xrma_atomics_enter(struct xrma_space *space, const void *agent, const int *stop)
{
	long left;
	int err;

	for (;;) {
		left = wait_event_killable_timeout(space->wait,
						   xrma_atomics_try_enter(space, agent),
						   XRMA_ATOMICS_TURN);
		if (left > 0)
			return 0;
		err = left ? -EINTR : READ_ONCE(*stop);
		if (err)
			break;
		xrma_atomics_recall(space, agent);
	}
	xrma_atomics_give_up(space, agent);
	return err;
}

/* Undoes one xrma_atomics_enter(). @holder is NULL unless it has been put on the list. */
void xrma_atomics_leave(struct xrma_space *space, struct xrma_atomics_holder *holder)
{
	bool wake;

	spin_lock(&space->lock);
	if (holder)
		list_del(&holder->list);
	wake = !--space->atomics.users && space->atomics.next;
	spin_unlock(&space->lock);
	if (wake)
		wake_up_all(&space->wait);
}
