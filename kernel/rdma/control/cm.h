/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CM_H
#define XRMA_CM_H

#include <rdma/rdma_cm.h>

struct xrma_link;
struct xrma_listener;

/**
 * struct xrma_cm - a link's connection through the RDMA CM
 * @id: the CM's id; set under the queue pair's lock, and NULL out of band
 * @responder_resources: what the connecting side has asked for, until that is accepted
 * @initiator_depth: what the connecting side has asked for, until that is accepted
 * @mtu: the path MTU, if the listener has lowered the one that the CM knows; else 0
 * @approving: a plain peer is being accepted, which the teardown waits for; set under the
 *	link's lock
 * @stale: the peer's CM has rejected the request, because it still has a connection to an
 *	earlier queue pair with the same number
 */
struct xrma_cm {
	struct rdma_cm_id *id;
	u8 responder_resources;
	u8 initiator_depth;
	enum ib_mtu mtu;
	bool approving;
	bool stale;
};

int xrma_cm_connect(struct xrma_link *link);
int xrma_cm_accept(struct xrma_link *link);
void xrma_cm_disconnect(struct xrma_link *link);

int xrma_cm_listen(struct xrma_listener *listener);
void xrma_cm_share_port(struct xrma_listener *listener, struct xrma_listener *other);
void xrma_cm_unlisten(struct xrma_listener *listener);
bool xrma_cm_is_listening(struct xrma_listener *listener);

#endif /* XRMA_CM_H */
