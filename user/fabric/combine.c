// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Atomics that the module lacks, as a loop of compare-swaps.
 *
 * Open MPI 5 uses these without asking whether they exist, and aborts at an error. They are not
 * offered to those who ask, since they keep no order and go on only while the caller makes calls.
 */
#include "combine.h"
#include "endpoint.h"

/* Returns the size of the operand, or 0 if there is no such atomic. */
size_t xfi_combine_size(enum fi_datatype datatype, enum fi_op op)
{
	switch (op) {
	case FI_MIN:
	case FI_MAX:
	case FI_LOR:
	case FI_LAND:
	case FI_LXOR:
	case FI_BOR:
	case FI_BAND:
	case FI_BXOR:
		break;
	default:
		return 0;
	}
	if (datatype == FI_UINT32)
		return sizeof(uint32_t);
	return datatype == FI_UINT64 ? sizeof(uint64_t) : 0;
}

static uint64_t xfi_combine(enum fi_op op, uint64_t old, uint64_t operand)
{
	switch (op) {
	case FI_MIN:
		return operand < old ? operand : old;
	case FI_MAX:
		return operand > old ? operand : old;
	case FI_LOR:
		return old || operand;
	case FI_LAND:
		return old && operand;
	case FI_LXOR:
		return !old != !operand;
	case FI_BOR:
		return old | operand;
	case FI_BAND:
		return old & operand;
	default:
		return old ^ operand;
	}
}

static void xfi_combine_expect(struct xfi_request *request, uint64_t old)
{
	request->sqe.compare = old;
	request->sqe.value = xfi_combine(request->combine.op, old, request->combine.operand);
}

/* The first try guesses that the word is zero. */
void xfi_combine_start(struct xfi_request *request, enum fi_op op, uint64_t operand)
{
	request->combine.op = op;
	request->combine.operand = operand;
	request->sqe.opcode = XRMA_OP_COMPARE_SWAP;
	xfi_combine_expect(request, 0);
}

/* Takes the result of a try. If the word was not as expected, it tries again and returns true. */
bool xfi_combine_again(struct xfi_ep *ep, struct xfi_request *request)
{
	if (request->result.status || request->result.value == request->sqe.compare)
		return false;
	xfi_combine_expect(request, request->result.value);
	xfi_enqueue(ep, request);
	return true;
}
