// SPDX-License-Identifier: GPL-2.0
/* Translating the wire's statuses, and checking the form of its requests. */
#include <linux/nospec.h>
#include <linux/overflow.h>

#include "core/message.h"
#include "rdma/control/codec.h"

static_assert(sizeof(struct xrma_wire_hello) <= 56);
static_assert(sizeof(struct xrma_wire_header) == 16);
static_assert(sizeof(struct xrma_wire_header) + sizeof(struct xrma_wire_access) +
	      XRMA_WIRE_DATA <= XRMA_WIRE_SIZE);
static_assert(sizeof(struct xrma_wire_header) + sizeof(struct xrma_wire_message) +
	      XRMA_MAX_EAGER <= XRMA_WIRE_SIZE);
static_assert(XRMA_WIRE_RECALLS * sizeof(struct xrma_wire_recall) <= XRMA_WIRE_DATA);
static_assert(XRMA_WIRE_MAY_READ == XRMA_READ && XRMA_WIRE_MAY_WRITE == XRMA_WRITE);

/* A peer can cause these errors, and no others. */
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

void xrma_report_to_wire(struct xrma_wire_taken *wire, const struct xrma_fetch_report *report)
{
	*wire = (struct xrma_wire_taken) {
		.id = cpu_to_le64(report->region),
		.status = xrma_status_to_wire(report->status),
		.paths = report->paths,
		.cause = report->cause,
	};
}

void xrma_report_from_wire(struct xrma_fetch_report *report, const struct xrma_wire_taken *wire)
{
	*report = (struct xrma_fetch_report) {
		.region = le64_to_cpu(wire->id),
		.status = xrma_status_from_wire(wire->status),
		.paths = wire->paths & (XRMA_PATH_ZCOPY | XRMA_PATH_EMULATED),
		.cause = wire->cause,
	};
}

static size_t xrma_resolve_size(const struct xrma_wire_resolve *resolve, size_t len)
{
	size_t nr;

	if (len < sizeof(*resolve))
		return 0;
	nr = le32_to_cpu(resolve->nr);
	if (!nr || nr > XRMA_WIRE_WANTS || len != struct_size(resolve, wants, nr))
		return 0;
	return len;
}

static size_t xrma_access_size(u8 type, const struct xrma_wire_access *access, size_t len)
{
	size_t length;

	if (len < sizeof(*access))
		return 0;
	length = le16_to_cpu(access->length);
	if (!length || length > XRMA_WIRE_DATA ||
	    len != sizeof(*access) + (type == XRMA_WIRE_WRITE ? length : 0))
		return 0;
	if (type == XRMA_WIRE_ATOMIC && ((length != 4 && length != 8) ||
					 access->opcode < XRMA_OP_FETCH_ADD ||
					 access->opcode > XRMA_OP_COMPARE_SWAP))
		return 0;
	return max(len, length);
}

/* Returns the room that a request and its reply need, or 0 if the request is malformed. */
size_t xrma_request_size(u8 type, const void *body, size_t len)
{
	switch (type) {
	case XRMA_WIRE_CONNECT:
		if (len == sizeof(struct xrma_wire_identified_connect))
			return len;
		return len == sizeof(struct xrma_wire_connect) ? len : 0;
	case XRMA_WIRE_RAIL:
		return len == sizeof(struct xrma_wire_rail) ? len : 0;
	case XRMA_WIRE_RESOLVE:
		return xrma_resolve_size(body, len);
	default:
		return xrma_access_size(type, body, len);
	}
}
