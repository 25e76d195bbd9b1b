/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_OPTIONS_H
#define XRMA_OPTIONS_H

#include <linux/string.h>
#include <uapi/linux/xrma.h>

#define XRMA_MAX_RECV_DEPTH	4096
/* The most devices that one endpoint can stripe over */
#define XRMA_MAX_RAILS		8

int xrma_options_load(struct xrma_options *options, const struct xrma_options __user *from);
bool xrma_options_have_secret(const struct xrma_options *options);
bool xrma_options_device(const struct xrma_options *options, unsigned int n,
			 char name[XRMA_DEVICE_NAME_MAX]);

static inline bool xrma_options_stripe(const struct xrma_options *options)
{
	return strchr(options->device, ',');
}

#endif /* XRMA_OPTIONS_H */
