/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_ATOMICS_H
#define XRMA_ATOMICS_H

#include <linux/list.h>

struct xrma_space;

/**
 * struct xrma_atomics_holder - lets a device do atomics on a space for longer than one operation
 * @list: links it into the space's holders, under the space's lock
 * @recall: asks it to leave; called under that lock, perhaps several times
 */
struct xrma_atomics_holder {
	struct list_head list;
	void (*recall)(struct xrma_atomics_holder *holder);
};

/**
 * struct xrma_atomics - who may do atomics on a space's memory now; guarded by its lock
 * @agent: the device whose turn it is, or XRMA_ATOMICS_CPU; only compared
 * @next: the agent that waits for its turn, or NULL
 * @users: the operations and holders that have entered for @agent
 * @holders: those of them that stay until they are recalled
 */
struct xrma_atomics {
	const void *agent;
	const void *next;
	unsigned int users;
	struct list_head holders;
};

/* The host's CPUs are atomic against each other, so they count as one agent. */
#define XRMA_ATOMICS_CPU ((const void *)1)

bool xrma_atomics_try_enter(struct xrma_space *space, const void *agent);
int xrma_atomics_enter(struct xrma_space *space, const void *agent, const int *stop);
void xrma_atomics_leave(struct xrma_space *space, struct xrma_atomics_holder *holder);

#endif /* XRMA_ATOMICS_H */
