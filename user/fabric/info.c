// SPDX-License-Identifier: LGPL-2.1-or-later
/* fi_getinfo(): what the provider offers, and whether that meets the caller's hints. */
#include <glob.h>
#include <limits.h>

#include "provider.h"

#define XFI_MESSAGE_CAPS (FI_MSG | FI_TAGGED)
#define XFI_MEMORY_CAPS	 (FI_RMA | FI_ATOMIC)
#define XFI_SEND_SIDES	 (FI_SEND | FI_RECV)
#define XFI_MEMORY_SIDES (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define XFI_REACH	 (FI_LOCAL_COMM | FI_REMOTE_COMM)
#define XFI_TX_CAPS	 (XFI_MESSAGE_CAPS | XFI_MEMORY_CAPS | FI_SEND | FI_READ | FI_WRITE)
#define XFI_RX_CAPS	 (XFI_MESSAGE_CAPS | XFI_MEMORY_CAPS | FI_RECV | FI_REMOTE_READ | \
			  FI_REMOTE_WRITE | FI_DIRECTED_RECV | FI_MULTI_RECV | FI_SOURCE)
#define XFI_CAPS	 (XFI_TX_CAPS | XFI_RX_CAPS | XFI_REACH)
#define XFI_ORDER	 (FI_ORDER_SAS | XFI_RMA_ORDER | XFI_ATOMIC_ORDER | XFI_BOTH_ORDER)

#define XFI_FEATURES	 (XRMA_FEATURE_TAGS | XRMA_FEATURE_SHORT_KEYS | XRMA_FEATURE_IDENTITIES)
#define XFI_MAX_SIZE	 ((size_t)SSIZE_MAX)
/* libfabric's way to say that each of the 64 bits can be matched or ignored by itself */
#define XFI_ANY_TAG	 0xaaaaaaaaaaaaaaaaULL
#define XFI_MAX_OBJECTS	 4096
#define XFI_MAX_REGIONS	 262144

/* Has the value of @ok. If that is false, it logs @what the hints ask for that is not offered. */
#define XFI_REQUIRE(ok, what) ((ok) || xfi_refuse(what))

/* An endpoint gets its address when it is opened. Until then, this stands for it. */
static const struct xrma_short_address xfi_any_address;

static bool xfi_refuse(const char *what)
{
	FI_INFO(&xfi_provider, FI_LOG_CORE, "the hints ask for %s\n", what);
	return false;
}

static bool xfi_is_our_name(const char *name)
{
	return !name || !strcmp(name, xfi_provider.name);
}

static bool xfi_has_rdma_device(void)
{
	glob_t devices;
	int err = glob("/sys/class/infiniband/*", GLOB_NOSORT, NULL, &devices);

	globfree(&devices);
	return !err;
}

/* Returns which of FI_LOCAL_COMM and FI_REMOTE_COMM this process can have. */
static uint64_t xfi_probe_reach(void)
{
	struct xrma_ctx *ctx = xrma_open(NULL);
	struct xrma_info info;
	int err = -1;

	if (ctx)
		err = xrma_get_info(ctx, &info, sizeof(info));
	if (err)
		xfi_library_error(FI_LOG_CORE);
	if (ctx)
		xrma_close(ctx);
	if (err)
		return 0;
	if ((info.features & XFI_FEATURES) != XFI_FEATURES) {
		FI_WARN(&xfi_provider, FI_LOG_CORE, "the xrma module is older than 0.2.0\n");
		return 0;
	}
	if (info.features & XRMA_FEATURE_RDMA && xfi_has_rdma_device())
		return XFI_REACH;
	FI_WARN(&xfi_provider, FI_LOG_CORE,
		"no RDMA device is open to this user, so only FI_LOCAL_COMM is offered\n");
	return FI_LOCAL_COMM;
}

static bool xfi_settings_are_valid(void)
{
	size_t tx = xfi_settings.tx_size, rx = xfi_settings.rx_size;

	if (xfi_settings.device && strlen(xfi_settings.device) >= XRMA_DEVICE_LIST_MAX) {
		FI_WARN(&xfi_provider, FI_LOG_CORE, "FI_XRMA_DEVICE is too long\n");
		return false;
	}
	if (xfi_settings.idle_ms < 0) {
		FI_WARN(&xfi_provider, FI_LOG_CORE, "FI_XRMA_IDLE_MS is negative\n");
		return false;
	}
	if (tx && rx && rx < XFI_MAX_IN_FLIGHT && tx <= (XFI_MAX_IN_FLIGHT - rx) / 2)
		return true;
	FI_WARN(&xfi_provider, FI_LOG_CORE,
		"FI_XRMA_TX_SIZE and FI_XRMA_RX_SIZE must be numbers from 1, and twice the first plus the second at most %d\n",
		XFI_MAX_IN_FLIGHT);
	return false;
}

/* Returns the capabilities to grant. A primary one is granted only to a caller who wants it. */
static uint64_t xfi_choose_caps(const struct fi_info *hints, uint64_t reach)
{
	uint64_t caps = hints->caps | hints->tx_attr->caps | hints->rx_attr->caps;

	if (!(caps & (XFI_MESSAGE_CAPS | XFI_MEMORY_CAPS))) {
		caps |= XFI_MESSAGE_CAPS;
		if (hints->domain_attr->mr_mode & FI_MR_PROV_KEY)
			caps |= XFI_MEMORY_CAPS;
	}
	if (caps & XFI_MESSAGE_CAPS && !(caps & XFI_SEND_SIDES))
		caps |= XFI_SEND_SIDES;
	if (caps & XFI_MEMORY_CAPS && !(caps & XFI_MEMORY_SIDES))
		caps |= XFI_MEMORY_SIDES;
	caps |= hints->domain_attr->caps;
	/* A caller who names neither the reach nor this provider may well have other hosts. */
	if (!(caps & XFI_REACH) && !hints->fabric_attr->prov_name)
		caps |= XFI_REACH;
	return caps | reach;
}

static bool xfi_meets_endpoint(const struct fi_info *hints)
{
	const struct fi_ep_attr *ep = hints->ep_attr;
	const struct fi_tx_attr *tx = hints->tx_attr;
	const struct fi_rx_attr *rx = hints->rx_attr;

	return XFI_REQUIRE(ep->type == FI_EP_UNSPEC || ep->type == FI_EP_RDM,
			   "another type of endpoint than FI_EP_RDM") &&
	       XFI_REQUIRE(ep->protocol == FI_PROTO_UNSPEC, "a certain protocol") &&
	       XFI_REQUIRE(ep->max_msg_size <= XFI_MAX_SIZE, "longer messages") &&
	       XFI_REQUIRE(ep->tx_ctx_cnt <= 1 && ep->rx_ctx_cnt <= 1,
			   "scalable endpoints or shared contexts") &&
	       XFI_REQUIRE(!ep->auth_key_size, "an authorisation key") &&
	       XFI_REQUIRE(!(tx->op_flags & ~XFI_TX_FLAGS) && !(rx->op_flags & ~XFI_RX_FLAGS),
			   "an unsupported operation flag") &&
	       XFI_REQUIRE(!((tx->msg_order | rx->msg_order) & ~XFI_ORDER),
			   "an order between messages and RMA") &&
	       XFI_REQUIRE(!tx->comp_order && !rx->comp_order, "completions in order") &&
	       XFI_REQUIRE(tx->inject_size <= XFI_INJECT_SIZE, "a larger inject_size") &&
	       XFI_REQUIRE(tx->iov_limit <= XFI_IOV_LIMIT && tx->rma_iov_limit <= XFI_IOV_LIMIT &&
			   rx->iov_limit <= XFI_IOV_LIMIT, "more than 16 parts in a buffer") &&
	       XFI_REQUIRE(tx->size <= xfi_settings.tx_size && rx->size <= xfi_settings.rx_size,
			   "more operations than FI_XRMA_TX_SIZE or FI_XRMA_RX_SIZE allows");
}

static bool xfi_meets_domain(const struct fi_info *hints, uint64_t caps)
{
	const struct fi_domain_attr *domain = hints->domain_attr;

	return XFI_REQUIRE(xfi_is_our_name(domain->name) &&
			   xfi_is_our_name(hints->fabric_attr->name), "another fabric or domain") &&
	       XFI_REQUIRE(!(caps & XFI_MEMORY_CAPS) || domain->mr_mode & FI_MR_PROV_KEY,
			   "RMA or atomics without FI_MR_PROV_KEY") &&
	       XFI_REQUIRE(!(caps & FI_MULTI_RECV) || domain->data_progress != FI_PROGRESS_AUTO,
			   "FI_MULTI_RECV with automatic progress") &&
	       XFI_REQUIRE(domain->cq_data_size <= sizeof(uint64_t), "more CQ data than 8 bytes") &&
	       XFI_REQUIRE(domain->mr_iov_limit <= 1, "memory regions of several parts") &&
	       XFI_REQUIRE(domain->max_ep_tx_ctx <= 1 && domain->max_ep_rx_ctx <= 1 &&
			   !domain->max_ep_stx_ctx && !domain->max_ep_srx_ctx,
			   "scalable endpoints or shared contexts") &&
	       XFI_REQUIRE(!domain->auth_key_size, "an authorisation key");
}

static bool xfi_meets_addresses(const struct fi_info *hints)
{
	return XFI_REQUIRE(hints->addr_format == FI_FORMAT_UNSPEC, "a certain address format") &&
	       XFI_REQUIRE(!hints->src_addr ||
			   (hints->src_addrlen == sizeof(xfi_any_address) &&
			    !memcmp(hints->src_addr, &xfi_any_address, sizeof(xfi_any_address))),
			   "a certain source address") &&
	       XFI_REQUIRE(!hints->dest_addr ||
			   hints->dest_addrlen == sizeof(struct xrma_short_address),
			   "a destination that is no address of xrma's");
}

static void xfi_offer_endpoint(struct fi_info *info, const struct fi_info *hints)
{
	uint64_t order = FI_ORDER_SAS | hints->tx_attr->msg_order | hints->rx_attr->msg_order;
	size_t ordered_size = order == FI_ORDER_SAS ? 0 : XFI_MAX_SIZE;
	uint64_t tag_format = hints->ep_attr->mem_tag_format;

	*info->ep_attr = (struct fi_ep_attr) {
		.type = FI_EP_RDM,
		.protocol_version = 1,
		.max_msg_size = XFI_MAX_SIZE,
		.max_order_raw_size = ordered_size,
		.max_order_war_size = ordered_size,
		.max_order_waw_size = ordered_size,
		.mem_tag_format = tag_format ? tag_format : XFI_ANY_TAG,
		.tx_ctx_cnt = 1,
		.rx_ctx_cnt = 1,
	};
	*info->tx_attr = (struct fi_tx_attr) {
		.caps = info->caps & XFI_TX_CAPS,
		.op_flags = hints->tx_attr->op_flags,
		.msg_order = order,
		.inject_size = XFI_INJECT_SIZE,
		.size = xfi_settings.tx_size,
		.iov_limit = XFI_IOV_LIMIT,
		.rma_iov_limit = XFI_IOV_LIMIT,
	};
	*info->rx_attr = (struct fi_rx_attr) {
		.caps = info->caps & XFI_RX_CAPS,
		.op_flags = hints->rx_attr->op_flags,
		.msg_order = order,
		.size = xfi_settings.rx_size,
		.iov_limit = XFI_IOV_LIMIT,
	};
}

/* The provider works under each choice of threading, progress and type of address vector. */
static void xfi_offer_domain(struct fi_info *info, const struct fi_domain_attr *wanted)
{
	struct fi_domain_attr *domain = info->domain_attr;

	domain->threading = wanted->threading ? wanted->threading : FI_THREAD_SAFE;
	domain->control_progress = wanted->control_progress;
	if (!domain->control_progress)
		domain->control_progress = FI_PROGRESS_AUTO;
	domain->data_progress = wanted->data_progress;
	/* It takes a call to post the rest of a multi-receive buffer again. */
	if (!domain->data_progress)
		domain->data_progress =
			info->caps & FI_MULTI_RECV ? FI_PROGRESS_MANUAL : FI_PROGRESS_AUTO;
	domain->resource_mgmt = FI_RM_ENABLED;
	domain->av_type = wanted->av_type ? wanted->av_type : FI_AV_TABLE;
	domain->mr_mode = info->caps & XFI_MEMORY_CAPS ? FI_MR_PROV_KEY : 0;
	domain->mr_key_size = sizeof(uint64_t);
	domain->mr_iov_limit = 1;
	domain->mr_cnt = XFI_MAX_REGIONS;
	domain->cq_data_size = sizeof(uint64_t);
	domain->cq_cnt = XFI_MAX_OBJECTS;
	domain->cntr_cnt = XFI_MAX_OBJECTS;
	domain->ep_cnt = XFI_MAX_OBJECTS;
	domain->tx_ctx_cnt = XFI_MAX_OBJECTS;
	domain->rx_ctx_cnt = XFI_MAX_OBJECTS;
	domain->max_ep_tx_ctx = 1;
	domain->max_ep_rx_ctx = 1;
	domain->max_err_data = XFI_MAX_ERR_DATA;
	domain->caps = info->caps & XFI_REACH;
}

static struct fi_info *xfi_offer(const struct fi_info *hints, uint64_t caps)
{
	struct fi_info *info = fi_allocinfo();

	if (!info)
		return NULL;
	info->caps = caps;
	xfi_offer_endpoint(info, hints);
	xfi_offer_domain(info, hints->domain_attr);
	info->domain_attr->name = strdup(xfi_provider.name);
	info->fabric_attr->name = strdup(xfi_provider.name);
	info->src_addrlen = sizeof(xfi_any_address);
	info->src_addr = calloc(1, sizeof(xfi_any_address));
	if (hints->dest_addr)
		info->dest_addr = malloc(hints->dest_addrlen);
	if (hints->dest_addr && info->dest_addr) {
		info->dest_addrlen = hints->dest_addrlen;
		memcpy(info->dest_addr, hints->dest_addr, hints->dest_addrlen);
	}
	if (info->domain_attr->name && info->fabric_attr->name && info->src_addr &&
	    !info->dest_addr == !hints->dest_addr)
		return info;
	fi_freeinfo(info);
	return NULL;
}

/* Returns @hints with every attribute present. A caller who has none is told all that there is. */
static struct fi_info xfi_complete_hints(const struct fi_info *hints)
{
	static struct fi_domain_attr domain = { .mr_mode = FI_MR_PROV_KEY };
	static struct fi_tx_attr tx, ordered_tx = { .msg_order = XFI_ATOMIC_ORDER };
	static struct fi_fabric_attr fabric;
	static struct fi_rx_attr rx;
	static struct fi_ep_attr ep;
	struct fi_info all = { .caps = XFI_CAPS, .tx_attr = &ordered_tx };

	if (hints)
		all = *hints;
	if (!all.tx_attr)
		all.tx_attr = &tx;
	if (!all.rx_attr)
		all.rx_attr = &rx;
	if (!all.ep_attr)
		all.ep_attr = &ep;
	if (!all.domain_attr)
		all.domain_attr = &domain;
	if (!all.fabric_attr)
		all.fabric_attr = &fabric;
	return all;
}

int xfi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		const struct fi_info *hints, struct fi_info **info)
{
	struct fi_info wanted = xfi_complete_hints(hints);
	uint64_t reach, caps;

	/* MPICH 4 lists the providers under version 0, before it asks for one in earnest. */
	if (!XFI_REQUIRE(!version || version >= FI_VERSION(1, 5), "an interface before 1.5") ||
	    !XFI_REQUIRE(!node && !service, "a node or a service, but names are not resolved") ||
	    !xfi_meets_addresses(&wanted) || !xfi_settings_are_valid() ||
	    !xfi_meets_endpoint(&wanted))
		return -FI_ENODATA;
	reach = xfi_probe_reach();
	if (!reach)
		return -FI_ENODATA;
	caps = xfi_choose_caps(&wanted, reach);
	if (!XFI_REQUIRE(!(caps & ~XFI_CAPS), "an unsupported capability") ||
	    !XFI_REQUIRE((caps & XFI_REACH) == reach, "other hosts") ||
	    !xfi_meets_domain(&wanted, caps))
		return -FI_ENODATA;
	*info = xfi_offer(&wanted, caps);
	return *info ? 0 : -FI_ENOMEM;
}
