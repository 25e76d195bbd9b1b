/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_API_DEVICE_H
#define XRMA_API_DEVICE_H

struct kobject;

int xrma_dev_init(void);
struct kobject *xrma_dev_kobj(void);
void xrma_dev_enable(void);
void xrma_dev_exit(void);

#endif /* XRMA_API_DEVICE_H */
