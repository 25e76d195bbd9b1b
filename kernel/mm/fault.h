/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_FAULT_H
#define XRMA_FAULT_H

#include "mm/window.h"

vm_fault_t xrma_window_fault(struct vm_fault *vmf);
vm_fault_t xrma_window_huge_fault(struct vm_fault *vmf, unsigned int order);
vm_fault_t xrma_window_mkwrite(struct vm_fault *vmf);
int xrma_window_access(struct vm_area_struct *vma, unsigned long addr, void *buf, int len,
		       int write);
void xrma_window_populate(struct xrma_region *region, unsigned long source, unsigned long addr,
			  unsigned long len, bool write);

#endif /* XRMA_FAULT_H */
