/* SPDX-License-Identifier: GPL-2.0 */
/* What the rest of the module uses of RDMA. */
#ifndef XRMA_RDMA_H
#define XRMA_RDMA_H

#include "../endpoint.h"

struct in6_addr;
struct xrma_listener;

int xrma_rdma_init(void);
void xrma_rdma_exit(void);
int xrma_devices_init(struct kobject *parent);
void xrma_devices_exit(void);
void xrma_count_emulated(struct xrma_ep *ep, size_t len);
bool xrma_rdma_permitted(void);

void xrma_link_tick_all(void);
bool xrma_sendq_poll(struct xrma_link *link);
bool xrma_sendq_has_data(const struct xrma_link *link);
void xrma_sendq_arm(struct xrma_link *link);
void __xrma_runner_flush(struct xrma_runner *runner);

void xrma_cm_listener_init(struct xrma_listener *listener);
int xrma_cm_listen(struct xrma_listener *listener);
void xrma_cm_unlisten(struct xrma_listener *listener);
int xrma_session_connect(struct xrma_ep *ep);
int xrma_oob_prepare(struct xrma_ep *ep, const struct xrma_sockaddr *peer,
		     struct xrma_address *address);
int xrma_oob_join(struct xrma_ep *ep, const struct xrma_address *address);

int xrma_route_list(struct net *net, const struct xrma_options *options, struct in6_addr *ips,
		    int max);
const struct in6_addr *xrma_route_pick(struct net *net, const struct xrma_options *options,
				       const struct in6_addr *ips, int nr);

int xrma_plain_wait_fenced(struct xrma_ep *ep);
int xrma_plain_approve(struct xrma_ep *ep);
int xrma_plain_pin(struct xrma_ctx *ctx, struct xrma_pin_args *args);
int xrma_plain_unpin(struct xrma_ctx *ctx, const struct xrma_pin_args *args);

/* Posts what the runner has gathered, and drops the link's lock. */
static inline void xrma_runner_flush(struct xrma_runner *runner)
{
	if (runner->link)
		__xrma_runner_flush(runner);
}

#endif /* XRMA_RDMA_H */
