// SPDX-License-Identifier: GPL-2.0
/* Errors on the wire. A peer can cause these errnos, and no others. */
#include <linux/nospec.h>

#include "../op.h"
#include "codec.h"

static_assert(sizeof(struct xrma_wire_hello) <= 56);
static_assert(sizeof(struct xrma_wire_header) == 16);
static_assert(sizeof(struct xrma_wire_header) + sizeof(struct xrma_wire_access) +
	      XRMA_WIRE_DATA <= XRMA_WIRE_SIZE);
static_assert(sizeof(struct xrma_wire_header) + sizeof(struct xrma_wire_message) +
	      XRMA_MAX_EAGER <= XRMA_WIRE_SIZE);
static_assert(XRMA_WIRE_RECALLS * sizeof(struct xrma_wire_recall) <= XRMA_WIRE_DATA);
static_assert(XRMA_WIRE_MAY_READ == XRMA_READ && XRMA_WIRE_MAY_WRITE == XRMA_WRITE);

static const u8 xrma_errnos[] = {
	[XRMA_WIRE_FAILED] = EREMOTEIO,
	[XRMA_WIRE_UNSUPPORTED] = EOPNOTSUPP,
	[XRMA_WIRE_INVALID] = EINVAL,
	[XRMA_WIRE_NO_MEMORY] = ENOMEM,
	[XRMA_WIRE_NO_ROOM] = ENOBUFS,
	[XRMA_WIRE_OVER_LIMIT] = EDQUOT,
	[XRMA_WIRE_BUSY] = EBUSY,
	[XRMA_WIRE_TIMED_OUT] = ETIMEDOUT,
	[XRMA_WIRE_CANCELLED] = ECANCELED,
	[XRMA_WIRE_REFUSED] = ECONNREFUSED,
	[XRMA_WIRE_CLOSED] = ECONNRESET,
	[XRMA_WIRE_ELSEWHERE] = EXDEV,
	[XRMA_WIRE_WRONG_SECRET] = EKEYREJECTED,
	[XRMA_WIRE_REVOKED] = EKEYREVOKED,
	[XRMA_WIRE_OWNER_GONE] = EOWNERDEAD,
	[XRMA_WIRE_NO_RIGHTS] = EACCES,
	[XRMA_WIRE_OUT_OF_RANGE] = ERANGE,
	[XRMA_WIRE_UNMAPPED] = ENXIO,
	[XRMA_WIRE_BAD_BUFFER] = EFAULT,
	[XRMA_WIRE_NOT_ZCOPY] = EMEDIUMTYPE,
	[XRMA_WIRE_BAD_PROTOCOL] = EPROTO,
	[XRMA_WIRE_BAD_VERSION] = EPROTONOSUPPORT,
	[XRMA_WIRE_NO_DEVICE] = ENODEV,
	[XRMA_WIRE_NO_ROUTE] = EHOSTUNREACH,
};

__le16 xrma_status_to_wire(int err)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(xrma_errnos); i++)
		if (xrma_errnos[i] == -err)
			return cpu_to_le16(i);
	return cpu_to_le16(XRMA_WIRE_FAILED);
}

int xrma_status_from_wire(__le16 status)
{
	size_t i = le16_to_cpu(status);

	if (i >= ARRAY_SIZE(xrma_errnos))
		return -EREMOTEIO;
	return -xrma_errnos[array_index_nospec(i, ARRAY_SIZE(xrma_errnos))];
}
