// SPDX-License-Identifier: GPL-2.0
/*
 * What only a driver's name can tell. No other file asks which driver a device has. None of this
 * can be found by trying, since a refused work request ends the link, and the other faults
 * are silent.
 */
#include "rdma/hw/compat.h"
#include "rdma/hw/inject.h"
#include "rdma/hw/quirk.h"

static const struct xrma_quirks xrma_quirks[] = {
	/*
	 * handle_qpt_rc() refuses atomics from kernel callers. set_reg_wr() refuses the atomic
	 * right under some firmware, and under the rest a reused MR would keep that right.
	 */
	[RDMA_DRIVER_MLX5] = { .no_atomics = true },
	/* bnxt_qplib_put_inline() reads a list that is not filled in, and so sends no bytes. */
	[RDMA_DRIVER_BNXT_RE] = { .limits_inline = true, .max_inline = 0 },
	/*
	 * set_rc_opcode() has no IB_WR_LOCAL_INV. fill_ext_sge_inl_data() rounds down the room that
	 * longer inline data has taken, so the next request overwrites its end.
	 */
	[RDMA_DRIVER_HNS] = { .no_mr_reuse = true, .limits_inline = true, .max_inline = 32 },
	/*
	 * c4iw_post_send() merges a write with a 16-byte SEND, and overlooks that it is inline.
	 * c4iw_modify_qp() only starts to abort the connection. rdma_init() calls alloc_ird().
	 */
	[RDMA_DRIVER_CXGB4] = { .lone_sends = true, .late_fence = true, .shares_reads = true },
	/* erdma_push_one_sqe() does not pass the page size on. */
	[RDMA_DRIVER_ERDMA] = { .small_pages = true },
	/*
	 * These copy in software, and their invalidation does not wait for a copy that is under
	 * way. Their MRs take no firmware commands, so there is little to save. After rxe's
	 * req_retry(), rxe_requester() does not pass over the local operations that are done.
	 */
	[RDMA_DRIVER_RXE] = {
		.no_mr_reuse = true,
		.reads_outlive_mr = XRMA_RXE_READS_OUTLIVE_MR,
		.repeats_reg = true,
	},
	[RDMA_DRIVER_SIW] = { .no_mr_reuse = true, .reads_outlive_mr = true },
	[RDMA_DRIVER_HFI1] = { .no_mr_reuse = true },
	[RDMA_DRIVER_QIB] = { .no_mr_reuse = true },
};

struct xrma_quirks xrma_quirks_of(const struct ib_device *ib)
{
	u32 driver = xrma_inject_driver(ib->ops.driver_id);

	if (driver >= ARRAY_SIZE(xrma_quirks))
		return (struct xrma_quirks) {};
	return xrma_quirks[driver];
}
