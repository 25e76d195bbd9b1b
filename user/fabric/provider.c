// SPDX-License-Identifier: LGPL-2.1-or-later
/* The provider's entry point, its settings, and the fabric. */
#include <stdio.h>

#include "counter.h"
#include "cq.h"
#include "eq.h"

struct xfi_settings xfi_settings = { .tx_size = 2048, .rx_size = 4096 };

long xfi_unsupported(void)
{
	return -FI_ENOSYS;
}

/* Returns libfabric's number for an errno of xrma's. Both are positive. */
int xfi_error(int err)
{
	switch (err) {
	case EACCES:
	case ENXIO:
	case ERANGE:
		return FI_EACCES;
	case EKEYREJECTED:
	case EKEYREVOKED:
	case EXDEV:
		return FI_EKEYREJECTED;
	case EOWNERDEAD:
		return FI_ECONNRESET;
	case EDQUOT:
		return FI_ENOSPC;
	case EBADMSG:
	case EOVERFLOW:
		return FI_EINVAL;
	case ECANCELED:
	case ECONNABORTED:
	case ECONNREFUSED:
	case ECONNRESET:
	case EFAULT:
	case EHOSTUNREACH:
	case EINVAL:
	case EMFILE:
	case ENOBUFS:
	case ENODEV:
	case ENOMEM:
	case ENOMSG:
	case ENOSPC:
	case EOPNOTSUPP:
	case EPERM:
	case ETIMEDOUT:
		return err;
	default:
		return FI_EIO;
	}
}

/* Logs why a call of libxrma has failed, and returns that as a negative error. */
int xfi_library_error(enum fi_log_subsys subsystem)
{
	FI_WARN(&xfi_provider, subsystem, "%s\n", xrma_error());
	return -xfi_error(errno);
}

static int xfi_fabric_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
	int err = 0;

	for (int i = 0; i < count && !err; i++) {
		if (fids[i]->fclass == FI_CLASS_CQ)
			err = xfi_cq_trywait(container_of(fids[i], struct xfi_cq, fid.fid));
		else if (fids[i]->fclass == FI_CLASS_CNTR)
			err = xfi_counter_trywait(container_of(fids[i], struct xfi_counter,
							       fid.fid));
		else if (fids[i]->fclass == FI_CLASS_EQ)
			err = xfi_eq_trywait(container_of(fids[i], struct fid_eq, fid));
		else
			err = -FI_EINVAL;
	}
	return err;
}

static int xfi_fabric_close(struct fid *fid)
{
	struct xfi_fabric *fabric = container_of(fid, struct xfi_fabric, fid.fid);

	if (__atomic_load_n(&fabric->users, __ATOMIC_ACQUIRE))
		return -FI_EBUSY;
	free(fabric);
	return 0;
}

static struct fi_ops xfi_fabric_fid_ops =
	XFI_FID_OPS(xfi_fabric_close, XFI_UNSUPPORTED, XFI_UNSUPPORTED);

static struct fi_ops_fabric xfi_fabric_ops = {
	.size = sizeof(struct fi_ops_fabric),
	.domain = xfi_domain_open,
	.passive_ep = XFI_UNSUPPORTED,
	.eq_open = xfi_eq_open,
	.wait_open = XFI_UNSUPPORTED,
	.trywait = xfi_fabric_trywait,
};

static int xfi_fabric_open(struct fi_fabric_attr *attr, struct fid_fabric **fid, void *context)
{
	struct xfi_fabric *fabric = calloc(1, sizeof(*fabric));

	if (!fabric)
		return -FI_ENOMEM;
	fabric->fid.fid = (struct fid) { FI_CLASS_FABRIC, context, &xfi_fabric_fid_ops };
	fabric->fid.ops = &xfi_fabric_ops;
	*fid = &fabric->fid;
	return 0;
}

struct fi_provider xfi_provider = {
	.name = "xrma",
	.version = FI_VERSION(0, 2),
	.fi_version = XFI_API_VERSION,
	.getinfo = xfi_getinfo,
	.fabric = xfi_fabric_open,
};

FI_EXT_INI;

FI_EXT_INI
{
	fi_param_define(&xfi_provider, "device", FI_PARAM_STRING,
			"The RDMA device, or several with commas between (default: by route). Peers on this host then use it too.");
	fi_param_define(&xfi_provider, "tx_size", FI_PARAM_SIZE_T,
			"Sends, RMA and atomics that an endpoint can have outstanding (default: %zu)",
			xfi_settings.tx_size);
	fi_param_define(&xfi_provider, "rx_size", FI_PARAM_SIZE_T,
			"Receives that an endpoint can have posted (default: %zu)",
			xfi_settings.rx_size);
	fi_param_define(&xfi_provider, "idle_ms", FI_PARAM_INT,
			"How long fi_cq_read() may sleep when it keeps finding nothing, for hosts with more processes than CPUs (default: 0)");
	fi_param_get_int(&xfi_provider, "idle_ms", &xfi_settings.idle_ms);
	fi_param_get_str(&xfi_provider, "device", &xfi_settings.device);
	fi_param_get_size_t(&xfi_provider, "tx_size", &xfi_settings.tx_size);
	fi_param_get_size_t(&xfi_provider, "rx_size", &xfi_settings.rx_size);
	return &xfi_provider;
}
