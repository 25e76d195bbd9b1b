// SPDX-License-Identifier: GPL-2.0
/* The wire's statuses and requests, as far as they can be judged without a link. */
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

/* A peer can cause these, and no others. */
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

/* Returns the room that the request and its answer need, or 0 if it is malformed. */
size_t xrma_request_size(u8 type, const void *body, size_t len)
{
	const struct xrma_wire_resolve *resolve = body;
	const struct xrma_wire_access *access = body;
	size_t length;

	if (type == XRMA_WIRE_CONNECT)
		return len == sizeof(struct xrma_wire_connect) ? len : 0;
	if (type == XRMA_WIRE_RAIL)
		return len == sizeof(struct xrma_wire_rail) ? len : 0;
	if (type == XRMA_WIRE_RESOLVE) {
		length = len < sizeof(*resolve) ? 0 : le32_to_cpu(resolve->nr);
		return length && length <= XRMA_WIRE_WANTS &&
		       len == struct_size(resolve, wants, length) ? len : 0;
	}

	length = len < sizeof(*access) ? 0 : le16_to_cpu(access->length);
	if (!length || length > XRMA_WIRE_DATA ||
	    len != sizeof(*access) + (type == XRMA_WIRE_WRITE ? length : 0))
		return 0;
	if (type == XRMA_WIRE_ATOMIC && ((length != 4 && length != 8) ||
					 access->opcode < XRMA_OP_FETCH_ADD ||
					 access->opcode > XRMA_OP_COMPARE_SWAP))
		return 0;
	return max(len, length);
}
