// SPDX-License-Identifier: GPL-2.0
/* Options and realms: what every way of making an endpoint starts from. */
#include <linux/cgroup.h>
#include <linux/ctype.h>
#include <linux/memcontrol.h>
#include <linux/nsproxy.h>
#include <linux/uaccess.h>
#include <net/net_namespace.h>

#include "options.h"
#include "queue.h"

#define XRMA_OPTIONS_FIRST_SIZE 376
#define XRMA_OPT_ALL (XRMA_OPT_RDMA | XRMA_OPT_PRIVATE | XRMA_OPT_PLAIN | XRMA_OPT_ZCOPY | \
		      XRMA_OPT_HUGE_PAGES | XRMA_OPT_NOWAIT | XRMA_OPT_ASK | XRMA_OPT_INLINE | \
		      XRMA_OPT_TRAFFIC_CLASS | XRMA_OPT_SERVICE_LEVEL)

#define XRMA_SEND_DEPTH		256
#define XRMA_MAX_SEND_DEPTH	16384
#define XRMA_RECV_DEPTH		64
#define XRMA_PLAIN_SIZE		SZ_4K
#define XRMA_MAX_PLAIN_SIZE	SZ_64K
#define XRMA_ACK_TIMEOUT	18	/* about a second */

static_assert(sizeof(struct xrma_options) == XRMA_OPTIONS_FIRST_SIZE);

bool xrma_options_have_secret(const struct xrma_options *options)
{
	return memchr_inv(options->secret, 0, sizeof(options->secret));
}

/* The @n'th name in the list of devices. Returns false if the list is shorter. */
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

/* Drops the blanks, so that equal lists have equal bytes. */
static bool xrma_options_clean_devices(struct xrma_options *o)
{
	char name[XRMA_DEVICE_NAME_MAX], earlier[XRMA_DEVICE_NAME_MAX];
	unsigned int len = 0, i, j;

	for (i = 0; o->device[i]; i++)
		if (!isspace(o->device[i]))
			o->device[len++] = o->device[i];
	memset(o->device + len, 0, sizeof(o->device) - len);

	for (i = 0; xrma_options_device(o, i, name); i++) {
		if (!name[0] || i == (o->flags & XRMA_OPT_PLAIN ? 1 : XRMA_MAX_RAILS))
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

/* A field that is not zero counts as set, with or without its flag. */
static void xrma_options_complete(struct xrma_options *o)
{
	if (!o->inline_size && !(o->flags & XRMA_OPT_INLINE))
		o->inline_size = xrma_setting(inline_bytes);
	if (!o->traffic_class && !(o->flags & XRMA_OPT_TRAFFIC_CLASS))
		o->traffic_class = xrma_setting(traffic_class);
	if (!o->service_level && !(o->flags & XRMA_OPT_SERVICE_LEVEL))
		o->service_level = xrma_setting(service_level);
	o->connect_timeout_ms = o->connect_timeout_ms ?: xrma_setting(connect_timeout_ms);
	o->send_depth = o->send_depth ?: XRMA_SEND_DEPTH;
	o->recv_depth = o->recv_depth ?: XRMA_RECV_DEPTH;
	o->plain_size = o->plain_size ?: XRMA_PLAIN_SIZE;
	o->ack_timeout = o->ack_timeout ?: XRMA_ACK_TIMEOUT;
	if (o->flags & XRMA_OPT_PLAIN)
		o->flags |= XRMA_OPT_PRIVATE;
	if (o->flags & XRMA_OPT_PRIVATE || o->device[0])
		o->flags |= XRMA_OPT_RDMA;
}

/* Reads options, or none, and fills the defaults in. Returns the queue that they name. */
struct xrma_queue *xrma_options_load(struct xrma_ctx *ctx, struct xrma_options *options,
				     u64 uptr)
{
	const struct xrma_options __user *from = u64_to_user_ptr(uptr);
	struct xrma_queue *queue;
	u32 size;
	int err;

	memset(options, 0, sizeof(*options));
	if (from) {
		if (get_user(size, &from->size))
			return ERR_PTR(-EFAULT);
		if (size < XRMA_OPTIONS_FIRST_SIZE || size > PAGE_SIZE)
			return ERR_PTR(-EINVAL);
		err = copy_struct_from_user(options, sizeof(*options), from, size);
		if (err)
			return ERR_PTR(err);
	}
	if (!xrma_options_valid(options) || !xrma_options_clean_devices(options))
		return ERR_PTR(-EINVAL);
	xrma_options_complete(options);

	queue = xrma_queue_find(ctx, options->queue);
	if (!queue)
		return ERR_PTR(-EBADF);
	if (!options->queue || smp_load_acquire(&queue->ring))	/* see xrma_queue_create() */
		return queue;
	xrma_queue_put(queue);
	return ERR_PTR(-EBADF);
}

/* The caller's, to be put like a copy */
void xrma_realm_current(struct xrma_realm *realm, struct xrma_ctx *ctx)
{
	*realm = (struct xrma_realm) {
		.user = xrma_user_get(ctx->user),
		.net = get_net(current->nsproxy->net_ns),
		.memcg = get_mem_cgroup_from_mm(current->mm),
	};
#ifdef CONFIG_CGROUPS
	rcu_read_lock();
	realm->job = cgroup_id(cgroup_ancestor(task_dfl_cgroup(current),
					       xrma_setting(job_cgroup_depth)) ?:
			       task_dfl_cgroup(current));
	rcu_read_unlock();
#endif
}

void xrma_realm_copy(struct xrma_realm *to, const struct xrma_realm *from)
{
	*to = *from;
	xrma_user_get(to->user);
	get_net(to->net);
#ifdef CONFIG_MEMCG
	if (to->memcg)
		css_get(&to->memcg->css);
#endif
}

void xrma_realm_put(struct xrma_realm *realm)
{
	mem_cgroup_put(realm->memcg);
	put_net(realm->net);
	xrma_user_put(realm->user);
}
