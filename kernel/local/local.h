/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LOCAL_H
#define XRMA_LOCAL_H

void xrma_local_init(void);

#endif /* XRMA_LOCAL_H */
