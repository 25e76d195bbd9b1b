// SPDX-License-Identifier: GPL-2.0
/*
 * A link's verbs objects. Both ways of connecting make them here and move the
 * queue pair through xrma_qp_move(), so that they honour the same options.
 */
#include <linux/slab.h>

#include "link.h"

#define XRMA_MAX_READS		128
#define XRMA_RETRIES		6	/* Soft-RoCE takes 7 to mean for ever */
#define XRMA_RNR_FOR_EVER	7
#define XRMA_RNR_TIMER		12	/* 0.64 ms */

u8 xrma_qp_max_reads(const struct ib_device *ib)
{
	return min3(ib->attrs.max_qp_rd_atom, ib->attrs.max_qp_init_rd_atom, XRMA_MAX_READS);
}

static void xrma_qp_sent(struct ib_cq *cq, void *context)
{
	struct xrma_link *link = context;

	WRITE_ONCE(link->sendq.armed, false);
	queue_work(xrma_poll_wq, &link->send_work);
}

static void xrma_qp_received(struct ib_cq *cq, void *context)
{
	struct xrma_link *link = context;

	/* A plain link has no recalls to keep moving, and allocates long messages. */
	queue_work(link->plain ? xrma_wq : xrma_poll_wq, &link->recv_work);
}

static void xrma_qp_event(struct ib_event *event, void *context)
{
	if (event->event == IB_EVENT_QP_FATAL || event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR || event->event == IB_EVENT_CQ_ERR)
		xrma_link_fail(context, -ECONNRESET);
}

static int xrma_buffer_alloc(struct xrma_link *link, struct xrma_buffer *buffer, size_t size,
			     enum dma_data_direction direction)
{
	struct ib_device *ib = link->device->ib;
	void *data = kzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!data)
		return -ENOMEM;
	buffer->dma = ib_dma_map_single(ib, data, size, direction);
	if (xrma_verb(ib_dma_mapping_error(ib, buffer->dma))) {
		kfree(data);
		return -ENOMEM;
	}
	buffer->data = data;
	return 0;
}

static void xrma_buffer_free(struct xrma_link *link, struct xrma_buffer *buffer, size_t size,
			     enum dma_data_direction direction)
{
	if (!buffer->data)
		return;
	ib_dma_unmap_single(link->device->ib, buffer->dma, size, direction);
	kfree_sensitive(buffer->data);
}

static size_t xrma_results_size(const struct xrma_link *link)
{
	return (link->sendq.mask + 1) * sizeof(u64);
}

static int xrma_qp_alloc_memory(struct xrma_link *link)
{
	struct xrma_channel *channel = &link->channel;
	struct xrma_sendq *sendq = &link->sendq;
	unsigned int i;
	int err = 0;
	long bytes;

	sendq->mask = roundup_pow_of_two(sendq->depth + XRMA_CONTROL_WRS) - 1;
	bytes = (channel->nr_rx + XRMA_TX_BUFFERS) * roundup_pow_of_two(channel->size) +
		(sendq->mask + 1) * (sizeof(*sendq->pieces) + sizeof(u64)) + sizeof(*sendq->chain);
	if (xrma_user_charge(link->realm.user, queue_bytes, bytes))
		return -EDQUOT;
	link->charged = bytes;

	sendq->chain = kvzalloc(sizeof(*sendq->chain), GFP_KERNEL_ACCOUNT);
	sendq->pieces = kvcalloc(sendq->mask + 1, sizeof(*sendq->pieces), GFP_KERNEL_ACCOUNT);
	channel->rx = kvcalloc(channel->nr_rx, sizeof(*channel->rx), GFP_KERNEL_ACCOUNT);
	if (!sendq->chain || !sendq->pieces || !channel->rx)
		return -ENOMEM;
	for (i = 0; i < channel->nr_rx && !err; i++)
		err = xrma_buffer_alloc(link, &channel->rx[i], channel->size, DMA_FROM_DEVICE);
	for (i = 0; i < XRMA_TX_BUFFERS && !err; i++)
		err = xrma_buffer_alloc(link, &channel->tx[i], channel->size, DMA_TO_DEVICE);
	return err ?: xrma_buffer_alloc(link, &sendq->results, xrma_results_size(link),
					DMA_FROM_DEVICE);
}

static int xrma_qp_create_cq(struct xrma_link *link, struct ib_cq **cq, ib_comp_handler handler,
			     unsigned int entries)
{
	struct ib_device *ib = link->device->ib;
	struct ib_cq_init_attr attr = {
		.cqe = entries,
		.comp_vector = (u32)link->id % max(ib->num_comp_vectors, 1),
	};
	struct ib_cq *new = xrma_verb_ptr(ib_create_cq(ib, handler, xrma_qp_event, link, &attr));

	if (IS_ERR(new))
		return PTR_ERR(new);
	*cq = new;
	return 0;
}

/* No device says how much it takes inline, so ask for less until it agrees. */
static int xrma_qp_create_pair(struct xrma_link *link)
{
	u32 wanted = min_t(u32, link->options.inline_size, SZ_4K);
	struct ib_qp_init_attr attr;
	struct ib_qp *qp;

	for (;; wanted = wanted > 32 ? rounddown_pow_of_two(wanted - 1) : 0) {
		attr = (struct ib_qp_init_attr) {
			.event_handler = xrma_qp_event,
			.qp_context = link,
			.send_cq = link->send_cq,
			.recv_cq = link->recv_cq,
			.cap = {
				.max_send_wr = link->sendq.depth + XRMA_CONTROL_WRS,
				.max_recv_wr = link->channel.nr_rx,
				.max_send_sge = link->max_sges,
				.max_recv_sge = 1,
				.max_inline_data = wanted,
			},
			.sq_sig_type = IB_SIGNAL_REQ_WR,
			.qp_type = IB_QPT_RC,
			.port_num = link->port,
		};
		qp = wanted > READ_ONCE(xrma_inject_inline_limit) ? ERR_PTR(-EINVAL) :
		     xrma_verb_ptr(ib_create_qp(link->pd, &attr));
		if (!IS_ERR(qp))
			break;
		/* Some devices limit a work request's size, not its parts. */
		if (!wanted && link->max_sges == 1)
			return PTR_ERR(qp);
		if (!wanted)
			link->max_sges /= 2;
	}
	link->qp = qp;
	link->inline_size = min(wanted, attr.cap.max_inline_data);
	link->max_read_sges = clamp_t(int, link->pd->device->attrs.max_sge_rd, 1, link->max_sges);
	return 0;
}

/* On iWARP the target of a read must be a remotely writable MR. */
static int xrma_qp_create_sinks(struct xrma_link *link)
{
	struct xrma_sendq *sendq = &link->sendq;

	while (link->iwarp && sendq->nr_sinks < XRMA_SINKS) {
		struct ib_mr *mr = xrma_verb_ptr(ib_alloc_mr(link->pd, IB_MR_TYPE_MEM_REG,
							     xrma_mr_pages(link->pd->device)));

		if (IS_ERR(mr))
			return PTR_ERR(mr);
		sendq->sinks[sendq->nr_sinks++] = mr;
	}
	return 0;
}

/* The caller holds the verbs lock. What a failure leaves, the teardown removes. */
int xrma_qp_create(struct xrma_link *link)
{
	const struct ib_device_attr *limits = &link->device->ib->attrs;
	int most = min(limits->max_qp_wr, limits->max_cqe);
	struct xrma_channel *channel = &link->channel;
	struct ib_pd *pd;
	int err;

	channel->nr_rx = link->plain ? link->options.recv_depth : XRMA_RX_BUFFERS;
	channel->size = link->plain ? link->options.plain_size : XRMA_WIRE_SIZE;
	if (most < max_t(int, channel->nr_rx, XRMA_CONTROL_WRS + 2))
		return -EOPNOTSUPP;
	link->sendq.depth = clamp_t(int, link->options.send_depth, 2, most - XRMA_CONTROL_WRS);
	link->max_sges = clamp_t(int, limits->max_send_sge, 1, XRMA_MAX_SGES);

	pd = xrma_verb_ptr(ib_alloc_pd(link->device->ib, 0));
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	link->pd = pd;
	err = xrma_qp_alloc_memory(link) ?:
	      xrma_qp_create_cq(link, &link->send_cq, xrma_qp_sent,
				link->sendq.depth + XRMA_CONTROL_WRS) ?:
	      xrma_qp_create_cq(link, &link->recv_cq, xrma_qp_received, channel->nr_rx) ?:
	      xrma_qp_create_pair(link) ?: xrma_qp_create_sinks(link);
	return err ?: min(xrma_verb(ib_req_notify_cq(link->recv_cq, IB_CQ_NEXT_COMP)), 0);
}

static int xrma_qp_apply_options(struct xrma_link *link, struct ib_qp_attr *attr, int mask)
{
	const struct xrma_options *options = &link->options;

	if (mask & IB_QP_ACCESS_FLAGS)
		attr->qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
					(link->atomics ? IB_ACCESS_REMOTE_ATOMIC : 0);
	if (mask & IB_QP_AV) {
		rdma_ah_set_sl(&attr->ah_attr, options->service_level);
		if (rdma_ah_get_ah_flags(&attr->ah_attr) & IB_AH_GRH)
			attr->ah_attr.grh.traffic_class = options->traffic_class;
	}
	attr->min_rnr_timer = XRMA_RNR_TIMER;
	attr->timeout = options->ack_timeout;
	attr->retry_cnt = XRMA_RETRIES;
	attr->rnr_retry = XRMA_RNR_FOR_EVER;
	attr->max_rd_atomic = min(attr->max_rd_atomic, xrma_qp_max_reads(link->device->ib));
	attr->max_dest_rd_atomic = min(attr->max_dest_rd_atomic,
				       xrma_qp_max_reads(link->device->ib));

	if (options->pkey && (link->iwarp || (mask & IB_QP_PKEY_INDEX &&
	    ib_find_pkey(link->device->ib, link->port, options->pkey, &attr->pkey_index))))
		return -ENOKEY;
	return 0;
}

/* @attr has what the CM or the peer's address decides, and the options decide the rest. */
int xrma_qp_move(struct xrma_link *link, struct ib_qp_attr *attr, int mask)
{
	unsigned int i;
	int err;

	err = xrma_qp_apply_options(link, attr, mask) ?:
	      xrma_verb(ib_modify_qp(link->qp, attr, mask));
	if (attr->qp_state == IB_QPS_INIT)
		for (i = 0; i < link->channel.nr_rx && !err; i++)
			err = xrma_receive_post(link, i);
	return err;
}

void xrma_qp_stop(struct xrma_link *link)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	if (!xrma_verb(ib_modify_qp(link->qp, &attr, IB_QP_STATE)))
		WRITE_ONCE(link->fenced, true);
	/* What completed before the failure has not failed. */
	xrma_sendq_poll(link);
}

/* After this the device touches no memory for the link. */
void xrma_qp_destroy(struct xrma_link *link)
{
	if (link->qp)
		ib_destroy_qp(link->qp);
	WRITE_ONCE(link->fenced, true);
	wake_up_all(&link->wait);
	if (link->recv_cq)
		ib_destroy_cq(link->recv_cq);
	if (link->send_cq)
		ib_destroy_cq(link->send_cq);
}

/* Once every piece has been retired, and every lease released */
void xrma_qp_free(struct xrma_link *link)
{
	struct xrma_channel *channel = &link->channel;
	struct xrma_sendq *sendq = &link->sendq;
	unsigned int i;

	while (sendq->nr_sinks)
		ib_dereg_mr(sendq->sinks[--sendq->nr_sinks]);
	for (i = 0; channel->rx && i < channel->nr_rx; i++)
		xrma_buffer_free(link, &channel->rx[i], channel->size, DMA_FROM_DEVICE);
	for (i = 0; i < XRMA_TX_BUFFERS; i++)
		xrma_buffer_free(link, &channel->tx[i], channel->size, DMA_TO_DEVICE);
	xrma_buffer_free(link, &sendq->results, xrma_results_size(link), DMA_FROM_DEVICE);
	kvfree(channel->rx);
	kvfree(sendq->pieces);
	kvfree(sendq->chain);
	xrma_user_uncharge(link->realm.user, queue_bytes, link->charged);
	if (link->pd)
		ib_dealloc_pd(link->pd);
}

void xrma_qp_describe(struct xrma_ep *ep, struct xrma_ep_info *info)
{
	int mask = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_TIMEOUT | IB_QP_PKEY_INDEX;
	struct xrma_link *link = xrma_rail_lead(ep)->session.link;
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr attr = {};

	info->link = link->id;
	info->devices = hweight_long(xrma_rails_working(ep));
	xrma_link_device_name(link, info->device);
	info->page_size = READ_ONCE(link->page_shift) ? BIT_ULL(READ_ONCE(link->page_shift)) : 0;
	info->inline_size = link->inline_size;
	info->send_depth = link->sendq.depth;
	info->port = link->port;
	/* Soft-RoCE takes a service level but does not report it. */
	info->service_level = link->options.service_level;
	if (!link->plain)
		info->flags |= (link->atomics ? XRMA_EP_DEVICE_ATOMICS : 0) |
			       (!link->atomics ? XRMA_EP_CPU_ATOMICS : 0);

	down_read(&link->verbs_lock);
	if (!READ_ONCE(link->error) && !xrma_verb(ib_query_qp(link->qp, &attr, mask, &init))) {
		info->qpn = link->qp->qp_num;
		info->mtu = max(ib_mtu_enum_to_int(attr.path_mtu), 0);
		info->ack_timeout = attr.timeout;
		info->gid_index = attr.ah_attr.grh.sgid_index;
		info->traffic_class = link->iwarp ? link->options.traffic_class :
						    attr.ah_attr.grh.traffic_class;
		if (!link->iwarp)
			ib_query_pkey(link->device->ib, link->port, attr.pkey_index, &info->pkey);
	}
	up_read(&link->verbs_lock);
}
