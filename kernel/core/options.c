// SPDX-License-Identifier: GPL-2.0
/* Connection options: reading them from the user, checking them, and filling in defaults. */
#include <linux/ctype.h>
#include <linux/uaccess.h>

#include "base/setting.h"
#include "core/options.h"

#define XRMA_OPTIONS_FIRST_SIZE 376
#define XRMA_OPT_ALL (XRMA_OPT_RDMA | XRMA_OPT_PRIVATE | XRMA_OPT_PLAIN | XRMA_OPT_ZCOPY | \
		      XRMA_OPT_HUGE_PAGES | XRMA_OPT_NOWAIT | XRMA_OPT_ASK | XRMA_OPT_INLINE | \
		      XRMA_OPT_TRAFFIC_CLASS | XRMA_OPT_SERVICE_LEVEL | XRMA_OPT_REUSEPORT)

#define XRMA_SEND_DEPTH		256
#define XRMA_MAX_SEND_DEPTH	16384
#define XRMA_RECV_DEPTH		64
#define XRMA_PLAIN_SIZE		SZ_4K
#define XRMA_MAX_PLAIN_SIZE	SZ_64K
#define XRMA_ACK_TIMEOUT	18	/* about a second */

static_assert(offsetofend(struct xrma_options, secret) == XRMA_OPTIONS_FIRST_SIZE);

bool xrma_options_have_secret(const struct xrma_options *options)
{
	return memchr_inv(options->secret, 0, sizeof(options->secret));
}

/* Copies the @n'th name out of the list of devices. Returns false if the list is shorter. */
bool xrma_options_device(const struct xrma_options *options, unsigned int n,
			 char name[XRMA_DEVICE_NAME_MAX])
{
	const char *list = options->device;

	for (; n; n--) {
		list = strchr(list, ',');
		if (!list++)
			return false;
	}
	strscpy(name, list, min_t(size_t, strcspn(list, ",") + 1, XRMA_DEVICE_NAME_MAX));
	return options->device[0];
}

/* Drops the blanks, so that equal lists have equal bytes. Returns whether the list is valid. */
static bool xrma_options_clean_devices(struct xrma_options *o)
{
	char name[XRMA_DEVICE_NAME_MAX], earlier[XRMA_DEVICE_NAME_MAX];
	unsigned int most = o->flags & XRMA_OPT_PLAIN ? 1 : XRMA_MAX_RAILS;
	unsigned int len = 0, i, j;

	for (i = 0; o->device[i]; i++)
		if (!isspace(o->device[i]))
			o->device[len++] = o->device[i];
	memset(o->device + len, 0, sizeof(o->device) - len);

	for (i = 0; xrma_options_device(o, i, name); i++) {
		if (!name[0] || i == most)
			return false;
		for (j = 0; j < i; j++)
			if (xrma_options_device(o, j, earlier) && !strcmp(name, earlier))
				return false;
	}
	return true;
}

static bool xrma_options_valid(const struct xrma_options *o)
{
	return !(o->flags & ~XRMA_OPT_ALL) && !memchr_inv(o->reserved, 0, sizeof(o->reserved)) &&
	       o->plain_size <= XRMA_MAX_PLAIN_SIZE &&
	       o->send_depth <= XRMA_MAX_SEND_DEPTH && o->recv_depth <= XRMA_MAX_RECV_DEPTH &&
	       o->inline_size <= SZ_64K && o->service_level < 16 && o->ack_timeout < 32 &&
	       o->connect_timeout_ms <= INT_MAX && o->op_timeout_ms <= INT_MAX &&
	       strnlen(o->device, sizeof(o->device)) < sizeof(o->device) &&
	       !(o->flags & XRMA_OPT_PLAIN && xrma_options_have_secret(o));
}

/*
 * A field that is not zero counts as set, with or without its flag. A class that neither the
 * caller nor the administrator has set is left without its flag, for the route to decide.
 */
static void xrma_options_complete(struct xrma_options *o)
{
	if (!o->inline_size && !(o->flags & XRMA_OPT_INLINE))
		o->inline_size = xrma_setting(inline_bytes);
	if (!o->traffic_class && !(o->flags & XRMA_OPT_TRAFFIC_CLASS))
		o->traffic_class = xrma_setting(traffic_class);
	if (!o->service_level && !(o->flags & XRMA_OPT_SERVICE_LEVEL))
		o->service_level = xrma_setting(service_level);
	if (o->traffic_class)
		o->flags |= XRMA_OPT_TRAFFIC_CLASS;
	if (o->service_level)
		o->flags |= XRMA_OPT_SERVICE_LEVEL;
	if (!o->connect_timeout_ms)
		o->connect_timeout_ms = xrma_setting(connect_timeout_ms);
	if (!o->send_depth)
		o->send_depth = XRMA_SEND_DEPTH;
	if (!o->recv_depth)
		o->recv_depth = XRMA_RECV_DEPTH;
	if (!o->plain_size)
		o->plain_size = XRMA_PLAIN_SIZE;
	if (!o->ack_timeout)
		o->ack_timeout = XRMA_ACK_TIMEOUT;
	if (o->flags & XRMA_OPT_PLAIN)
		o->flags |= XRMA_OPT_PRIVATE;
	if (o->flags & XRMA_OPT_PRIVATE || o->device[0])
		o->flags |= XRMA_OPT_RDMA;
}

/* Reads the user's options, unless @from is NULL, and fills in the defaults. */
int xrma_options_load(struct xrma_options *options, const struct xrma_options __user *from)
{
	u32 size;
	int err;

	memset(options, 0, sizeof(*options));
	if (from) {
		if (get_user(size, &from->size))
			return -EFAULT;
		if (size < XRMA_OPTIONS_FIRST_SIZE || size > PAGE_SIZE)
			return -EINVAL;
		err = copy_struct_from_user(options, sizeof(*options), from, size);
		if (err)
			return err;
	}
	if (!xrma_options_valid(options) || !xrma_options_clean_devices(options))
		return -EINVAL;
	xrma_options_complete(options);
	return 0;
}
