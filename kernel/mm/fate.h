/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_FATE_H
#define XRMA_FATE_H

#include <linux/mmu_notifier.h>

struct xrma_range;
struct xrma_space;

/**
 * enum xrma_pins_fate - what an MMU notifier event does to the pinned pages in its range
 * @XRMA_PINS_LOST: it may remove or replace them
 * @XRMA_PINS_READ_ONLY: it leaves them in place, but takes away the right to write
 * @XRMA_PINS_KEPT: it leaves them in place, with their rights
 * @XRMA_PINS_UNDECIDED: it is expected to leave them, which must be checked at its end
 */
enum xrma_pins_fate {
	XRMA_PINS_LOST,
	XRMA_PINS_READ_ONLY,
	XRMA_PINS_KEPT,
	XRMA_PINS_UNDECIDED,
};

enum xrma_pins_fate xrma_pins_predict(struct xrma_space *space,
				      const struct mmu_notifier_range *event);
bool xrma_pins_spare(enum xrma_pins_fate fate, struct xrma_range *range);
bool xrma_pins_still_mapped(struct xrma_space *space, unsigned long start, unsigned long end);

#endif /* XRMA_FATE_H */
