/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_INJECT_H
#define XRMA_INJECT_H

#include <linux/err.h>

extern u32 xrma_inject_inline_limit;

void xrma_inject_init(void);
void xrma_inject_exit(void);

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
bool xrma_inject_verb(void);
#else
static inline bool xrma_inject_verb(void)
{
	return false;
}
#endif

/* Around each call into the RDMA core that can fail */
#define xrma_verb(call)		(xrma_inject_verb() ? -EIO : (call))
#define xrma_verb_ptr(call)	(xrma_inject_verb() ? ERR_PTR(-EIO) : (call))

#endif /* XRMA_INJECT_H */
