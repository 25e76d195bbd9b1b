/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_INJECT_H
#define XRMA_INJECT_H

#include <linux/delay.h>
#include <linux/err.h>

extern u32 xrma_inject_inline_limit;
extern u8 xrma_inject_arm_delay_ms;
extern u32 xrma_inject_driver_id;

void xrma_inject_init(void);
void xrma_inject_exit(void);

/* Lets a completion come between the last poll of a CQ and its arming. */
static inline void xrma_inject_arm_delay(void)
{
	u8 ms = READ_ONCE(xrma_inject_arm_delay_ms);

	if (unlikely(ms))
		mdelay(ms);
}

/* Lets a new device pass for another driver's, where a test has made it behave as one. */
static inline u32 xrma_inject_driver(u32 real)
{
	u32 injected = READ_ONCE(xrma_inject_driver_id);

	return injected ? injected : real;
}

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
bool xrma_inject_verb(void);
#else
static inline bool xrma_inject_verb(void)
{
	return false;
}
#endif

/* These wrap each call into the RDMA core that can fail, so that a test can make it fail. */
#define xrma_verb(call)		(xrma_inject_verb() ? -EIO : (call))
#define xrma_verb_ptr(call)	(xrma_inject_verb() ? ERR_PTR(-EIO) : (call))

#endif /* XRMA_INJECT_H */
