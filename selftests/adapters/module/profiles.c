// SPDX-License-Identifier: GPL-2.0
/*
 * The profiles, from the drivers of Linux 6.12. A file that a comment names is in the driver's
 * folder under drivers/infiniband/hw. A value that the driver takes from firmware is not in the
 * source, so a typical one stands for it, and its comment says so.
 */
#include <linux/log2.h>
#include <linux/sizes.h>

#include "profiles.h"

#define SGE_BYTES	16

#define OPS_COMMON	(BIT(IB_WR_SEND) | BIT(IB_WR_SEND_WITH_INV) | BIT(IB_WR_RDMA_WRITE) | \
			 BIT(IB_WR_RDMA_READ) | BIT(IB_WR_REG_MR))
#define OPS_IMMEDIATE	(BIT(IB_WR_SEND_WITH_IMM) | BIT(IB_WR_RDMA_WRITE_WITH_IMM))
#define OPS_ATOMIC	(BIT(IB_WR_ATOMIC_CMP_AND_SWP) | BIT(IB_WR_ATOMIC_FETCH_AND_ADD))
/* The iWARP drivers also take immediate data, and erdma atomics, which siw cannot carry. */
#define OPS_IWARP	(OPS_COMMON | BIT(IB_WR_LOCAL_INV) | BIT(IB_WR_RDMA_READ_WITH_INV))

#define COMMANDS_COMMON	(COMMAND_MR | COMMAND_CQ | COMMAND_MODIFY_QP | COMMAND_DESTROY_QP)
#define COMMANDS_ALL	(COMMANDS_COMMON | COMMAND_PD | COMMAND_CREATE_QP | COMMAND_QUERY_QP)

#define CAPS_ROCE	(IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_PORT_ACTIVE_EVENT | \
			 IB_DEVICE_RC_RNR_NAK_GEN)
#define CAPS_WINDOWS	(IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B)

static bool within(const struct ib_device_attr *attrs, const struct ib_qp_cap *cap)
{
	return cap->max_send_wr <= attrs->max_qp_wr && cap->max_recv_wr <= attrs->max_qp_wr &&
	       cap->max_send_sge <= attrs->max_send_sge && cap->max_recv_sge <= attrs->max_recv_sge;
}

static u32 power_of_two(u32 count)
{
	return roundup_pow_of_two(max(count, 1U));
}

/*
 * qp.c, calc_sq_size() and set_rq_size(). Inline bytes and SGEs overlay each other in an entry,
 * behind the 132 bytes of sq_overhead(). The queue's limit is in bytes, so a larger entry leaves
 * room for fewer. Entries of up to 1 KiB and queues of up to 2 MiB are typical.
 */
static int mlx5_size_queues(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			    struct ib_qp_cap *room)
{
	const u32 overhead = 132, inline_header = 4;
	u64 entry = (u64)cap->max_send_sge * SGE_BYTES;
	u32 sges;

	if (cap->max_recv_wr > SZ_32K || cap->max_recv_sge > attrs->max_recv_sge)
		return -EINVAL;
	if (cap->max_inline_data)
		entry = max(entry, (u64)cap->max_inline_data + inline_header);
	entry = ALIGN(entry + overhead, 64);
	if (entry > SZ_1K)
		return -EINVAL;
	sges = (min_t(u32, entry, 512) - 32) / SGE_BYTES;
	if (entry * cap->max_send_wr > SZ_2M || sges < cap->max_send_sge)
		return -ENOMEM;

	cap->max_send_wr = power_of_two(entry * cap->max_send_wr) / entry;
	cap->max_send_sge = sges;
	cap->max_inline_data = entry - overhead - inline_header;
	*room = *cap;
	room->max_recv_wr = power_of_two(cap->max_recv_wr);
	room->max_recv_sge = power_of_two(cap->max_recv_sge);
	return 0;
}

static const struct adapter_profile mlx5 = {
	.name = "mlx5",
	.driver_id = RDMA_DRIVER_MLX5,
	.carrier = RDMA_DRIVER_RXE,
	/* main.c, mlx5_ib_query_device(). All but max_sge_rd are typical of a ConnectX-5. */
	.attrs = {
		.vendor_id = 0x02c9,
		.vendor_part_id = 0x1017,
		.device_cap_flags = CAPS_ROCE | CAPS_WINDOWS | IB_DEVICE_SYS_IMAGE_GUID,
		.max_qp = SZ_128K,
		.max_mr = SZ_16M,
		.max_cqe = SZ_4M - 1,
		.max_qp_wr = SZ_8K,
		.max_send_sge = 30,
		.max_recv_sge = 32,
		.max_sge_rd = 30,
		.max_qp_rd_atom = 16,
		.max_qp_init_rd_atom = 16,
		.max_fast_reg_page_list_len = SZ_64K,
		.page_size_cap = ~0xfffULL,
		.atomic_cap = IB_ATOMIC_HCA,
	},
	.size_queues = mlx5_size_queues,
	/* wr.c, handle_qpt_rc(), refuses atomics, though the device reports and answers them. */
	.opcodes = OPS_COMMON | OPS_IMMEDIATE | BIT(IB_WR_LOCAL_INV),
	.opcode_error = -EOPNOTSUPP,
	/* wr.c, set_data_inl_seg() */
	.inline_error = -ENOMEM,
	/* mr.c, __mlx5_ib_alloc_mr() */
	.page_list_align = 4,
	.commands = COMMANDS_ALL,
	/* cq.c, mlx5_ib_arm_cq(), reports only the completions that software has made up. */
	.notify = NOTIFY_ARM_AND_INTERRUPT,
	.quirks =
		/* wr.c, frwr_mkey_mask() and set_linv_umr_seg() */
		QUIRK_ATOMIC_RIGHT_STAYS |
		/* wr.c, mlx5_ib_opcode[], has a hole there. */
		QUIRK_READ_WITH_INV_IS_NOP |
		/* wr.c: mlx5_ib_post_send() skips an empty SGE; mlx5_ib_post_recv() does not. */
		QUIRK_EMPTY_RECV_SGE_IS_HUGE,
};

/*
 * qp.c, set_kernel_sq_size() and set_rq_size(). Inline bytes make an entry larger, although a
 * kernel QP is then told that it has none. Entries of up to 1008 bytes are typical.
 */
static int mlx4_size_queues(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			    struct ib_qp_cap *room)
{
	const u32 overhead = 64, inline_header = 4, largest = 1008;
	u32 entry, spare;

	if (!within(attrs, cap) || cap->max_inline_data > largest - overhead - inline_header)
		return -EINVAL;
	entry = max(cap->max_send_sge * SGE_BYTES, cap->max_inline_data + inline_header);
	entry = power_of_two(entry + overhead);
	spare = SZ_2K / entry + 1;

	cap->max_send_wr = power_of_two(cap->max_send_wr + spare) - spare;
	cap->max_send_sge = min_t(u32, (min(entry, largest) - overhead) / SGE_BYTES,
				  attrs->max_send_sge);
	cap->max_inline_data = 0;
	cap->max_recv_wr = min_t(u32, power_of_two(cap->max_recv_wr), attrs->max_qp_wr);
	cap->max_recv_sge = power_of_two(cap->max_recv_sge);
	*room = *cap;
	return 0;
}

static const struct adapter_profile mlx4 = {
	.name = "mlx4",
	.driver_id = RDMA_DRIVER_MLX4,
	.carrier = RDMA_DRIVER_RXE,
	/*
	 * main.c, mlx4_ib_query_device(). All but max_sge_rd and the length of a page list are
	 * typical of a ConnectX-3 Pro.
	 */
	.attrs = {
		.vendor_id = 0x02c9,
		.vendor_part_id = 0x1007,
		.device_cap_flags = CAPS_ROCE | CAPS_WINDOWS | IB_DEVICE_SYS_IMAGE_GUID,
		.max_qp = SZ_128K,
		.max_mr = SZ_512K - 256,
		.max_cqe = SZ_4M - 1,
		.max_qp_wr = 16351,
		.max_send_sge = 32,
		.max_recv_sge = 32,
		.max_sge_rd = 30,
		.max_qp_rd_atom = 16,
		.max_qp_init_rd_atom = 128,
		.max_fast_reg_page_list_len = 511,
		.page_size_cap = 0xfffffe00,
		.atomic_cap = IB_ATOMIC_HCA,
	},
	.size_queues = mlx4_size_queues,
	/* qp.c, _mlx4_ib_post_send() */
	.opcodes = OPS_COMMON | OPS_IMMEDIATE | OPS_ATOMIC | BIT(IB_WR_LOCAL_INV),
	.opcode_error = -EINVAL,
	/* mr.c, mlx4_ib_alloc_mr() */
	.max_alloc_pages = 511,
	/* A PD is a bit in a bitmap, and a QP is unknown to firmware until it is modified. */
	.commands = COMMANDS_COMMON | COMMAND_QUERY_QP,
	/* cq.c, mlx4_ib_arm_cq() */
	.notify = NOTIFY_ARM_AND_INTERRUPT,
	.quirks =
		/* qp.c, mlx4_ib_opcode[], has a hole there. */
		QUIRK_READ_WITH_INV_IS_NOP |
		/* qp.c, _mlx4_ib_post_send() */
		QUIRK_IGNORES_INLINE | QUIRK_LOCAL_INV_IS_ORDERED |
		/* qp.c, set_data_seg() and __set_data_seg() */
		QUIRK_EMPTY_SEND_SGE_IS_HUGE | QUIRK_EMPTY_RECV_SGE_IS_HUGE,
};

/*
 * ib_verbs.c, bnxt_re_test_qp_limits() and bnxt_re_setup_swqe_size(), for entries of the fixed
 * size. Each has room for six SGEs or 96 bytes. The depths are not written back.
 */
static int bnxt_re_size_queues(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			       struct ib_qp_cap *room)
{
	if (!within(attrs, cap) || cap->max_inline_data > 96)
		return -EINVAL;
	if (cap->max_inline_data)
		cap->max_inline_data = 96;
	*room = *cap;
	room->max_send_sge = 6;
	room->max_inline_data = 96;
	return 0;
}

static const struct adapter_profile bnxt_re = {
	.name = "bnxt_re",
	.driver_id = RDMA_DRIVER_BNXT_RE,
	.carrier = RDMA_DRIVER_RXE,
	/*
	 * ib_verbs.c, bnxt_re_query_device(), and qplib_sp.c, bnxt_qplib_get_dev_attr(). The part,
	 * the numbers of objects, the depths and the atomics are typical of a BCM57508.
	 */
	.attrs = {
		.vendor_id = 0x14e4,
		.vendor_part_id = 0x1750,
		.device_cap_flags = CAPS_ROCE | CAPS_WINDOWS | IB_DEVICE_SYS_IMAGE_GUID,
		.max_qp = SZ_64K,
		.max_mr = SZ_256K,
		.max_cqe = SZ_1M - 1,
		.max_qp_wr = SZ_64K - 2,
		.max_send_sge = 6,
		.max_recv_sge = 6,
		.max_sge_rd = 6,
		.max_qp_rd_atom = 126,
		.max_qp_init_rd_atom = 126,
		.max_fast_reg_page_list_len = 512,
		.page_size_cap = 0x7ffff000,
		.atomic_cap = IB_ATOMIC_GLOB,
	},
	.size_queues = bnxt_re_size_queues,
	/* ib_verbs.c, bnxt_re_post_send() and bnxt_re_copy_inline_data() */
	.opcodes = OPS_COMMON | OPS_IMMEDIATE | OPS_ATOMIC | BIT(IB_WR_LOCAL_INV),
	.opcode_error = -EINVAL,
	.inline_error = -EINVAL,
	/* ib_verbs.c, bnxt_re_alloc_mr() */
	.max_alloc_pages = 512,
	/* ib_verbs.c, bnxt_re_alloc_pd(), registers an MR for each PD of the kernel's. */
	.commands = COMMANDS_ALL,
	/* ib_verbs.c, bnxt_re_req_notify_cq() */
	.notify = NOTIFY_REPORT_ONLY,
	.quirks =
		/* ib_verbs.c, bnxt_re_build_inv_wqe(). Only older chips get a fence, always. */
		QUIRK_LOCAL_INV_IGNORES_FENCE |
		/* ib_verbs.c, bnxt_re_alloc_mr() beside bnxt_re_set_page() */
		QUIRK_PAGE_LIST_OVERRUNS |
		/* ib_verbs.c, bnxt_re_modify_qp() */
		QUIRK_CLAMPS_RD_ATOMIC |
		/* ib_verbs.c, bnxt_re_build_reg_wqe() */
		QUIRK_REG_MR_HAS_SHORT_LENGTH |
		/* ib_verbs.c, bnxt_re_copy_wr_payload(); qplib_fp.c, bnxt_qplib_put_inline() */
		QUIRK_INLINE_IS_EMPTY,
};

/*
 * hns_roce_qp.c, set_kernel_sq_size(), set_ext_sge_param() and set_rq_size(). An entry holds two
 * SGEs or 32 bytes, and further ones share an extension. Too large an inline size is lowered, not
 * refused. A least depth of 64 and 1 KiB of inline bytes are typical.
 */
static int hns_size_queues(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			   struct ib_qp_cap *room)
{
	u32 bytes = power_of_two(min_t(u32, cap->max_inline_data, SZ_1K));
	u32 extension = 0;

	if (!within(attrs, cap) || !cap->max_send_wr || !cap->max_recv_wr)
		return -EINVAL;
	if (cap->max_send_sge > 2)
		extension = power_of_two(cap->max_send_sge - 2);
	if (bytes > 2 * SGE_BYTES)
		extension = max(extension, bytes / SGE_BYTES);

	cap->max_send_wr = power_of_two(max(cap->max_send_wr, 64U));
	cap->max_recv_wr = power_of_two(max(cap->max_recv_wr, 64U));
	cap->max_recv_sge = power_of_two(cap->max_recv_sge);
	cap->max_inline_data = max(extension, 2U) * SGE_BYTES;
	*room = *cap;
	room->max_send_sge = min_t(u32, extension + 2, attrs->max_send_sge);
	return 0;
}

static const struct adapter_profile hns = {
	.name = "hns",
	.driver_id = RDMA_DRIVER_HNS,
	.carrier = RDMA_DRIVER_RXE,
	/*
	 * hns_roce_main.c, hns_roce_query_device(). All but the length of a page list are typical
	 * of a HIP09. A HIP08 has no fast registration.
	 */
	.attrs = {
		.vendor_id = 0x19e5,
		.vendor_part_id = 0xa228,
		.device_cap_flags = CAPS_ROCE,
		.max_qp = SZ_1M,
		.max_mr = SZ_1M,
		.max_cqe = SZ_4M,
		.max_qp_wr = SZ_32K,
		.max_send_sge = 64,
		.max_recv_sge = 64,
		.max_sge_rd = 64,
		.max_qp_rd_atom = 128,
		.max_qp_init_rd_atom = 128,
		.max_fast_reg_page_list_len = 512,
		.page_size_cap = 0x0ffff000,
		.atomic_cap = IB_ATOMIC_HCA,
	},
	.size_queues = hns_size_queues,
	/* hns_roce_hw_v2.c: set_rc_opcode() has no LOCAL_INV; check_inl_data_len() */
	.opcodes = OPS_COMMON | OPS_IMMEDIATE | OPS_ATOMIC,
	.opcode_error = -EINVAL,
	.inline_error = -EINVAL,
	/* hns_roce_mr.c, hns_roce_alloc_mr() and hns_roce_map_mr_sg() */
	.max_alloc_pages = 512,
	.map_offset_align = 128,
	/* A PD is a number from an allocator, and a QP is written to firmware when modified. */
	.commands = COMMANDS_COMMON | COMMAND_QUERY_QP,
	/* hns_roce_hw_v2.c, hns_roce_v2_req_notify_cq() */
	.notify = NOTIFY_ARM_AND_INTERRUPT,
	.quirks =
		/* hns_roce_hw_v2.c, set_rc_wqe() */
		QUIRK_WARNS_OF_OPCODE |
		/* hns_roce_hw_v2.c, fill_ext_sge_inl_data() */
		QUIRK_INLINE_END_IS_LOST |
		/* hns_roce_mr.c, hns_roce_map_mr_sg() */
		QUIRK_MAP_SLEEPS | QUIRK_PAGE_LIST_IS_LIVE,
};

/*
 * verbs.c, irdma_validate_qp_attrs(), and uk.c, irdma_uk_inline_send(). A request is held to the
 * SGEs and inline bytes that were asked for. The driver rounds the depths up, and this does not.
 */
static int irdma_size_queues(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			     struct ib_qp_cap *room)
{
	if (!within(attrs, cap) || cap->max_inline_data > 101)
		return -EINVAL;
	*room = *cap;
	return 0;
}

/*
 * verbs.c, irdma_query_device(); ctrl.c, irdma_sc_dev_init(); icrdma_hw.c, icrdma_init_hw(). The
 * part, the numbers of objects and the depths are typical of an E810. In verbs.c, irdma_post_send()
 * gives the errors; irdma_alloc_pd() and irdma_query_qp() need no command; irdma_req_notify_cq()
 * gives the convention; and irdma_set_page() writes the live list. In uk.c, irdma_uk_rdma_write()
 * always takes the first SGE.
 */
#define IRDMA_PROFILE \
	.driver_id = RDMA_DRIVER_IRDMA, \
	.attrs = { \
		.vendor_id = 0x8086, \
		.vendor_part_id = 0x1592, \
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_MEM_WINDOW, \
		.max_qp = SZ_4K - 3, \
		.max_mr = SZ_4M - 2, \
		.max_cqe = SZ_1M - 2, \
		.max_qp_wr = 4063, \
		.max_send_sge = 13, \
		.max_recv_sge = 13, \
		.max_sge_rd = 13, \
		.max_qp_rd_atom = 127, \
		.max_qp_init_rd_atom = 255, \
		.max_fast_reg_page_list_len = SZ_256K, \
		.page_size_cap = SZ_4K | SZ_2M | SZ_1G, \
	}, \
	.size_queues = irdma_size_queues, \
	.opcode_error = -EINVAL, \
	.inline_error = -EINVAL, \
	.commands = COMMANDS_COMMON | COMMAND_CREATE_QP, \
	.notify = NOTIFY_ARM_AND_REPORT, \
	.quirks = QUIRK_PAGE_LIST_IS_LIVE | QUIRK_WRITE_TAKES_FIRST_SGE

static const struct adapter_profile irdma = {
	.name = "irdma",
	.carrier = RDMA_DRIVER_SIW,
	.opcodes = OPS_IWARP,
	IRDMA_PROFILE,
};

static const struct adapter_profile irdma_roce = {
	.name = "irdma_roce",
	.carrier = RDMA_DRIVER_RXE,
	.opcodes = OPS_COMMON | OPS_IMMEDIATE | BIT(IB_WR_LOCAL_INV),
	IRDMA_PROFILE,
};

/*
 * erdma_verbs.c, erdma_qp_validate_cap() and erdma_create_qp(), which writes nothing back.
 * erdma_qp.c, fill_sgl() and fill_inline_data(), hold a request to the device's limits only.
 */
static int erdma_size_queues(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			     struct ib_qp_cap *room)
{
	if (!within(attrs, cap) || cap->max_inline_data > 96 || !cap->max_send_wr ||
	    !cap->max_recv_wr)
		return -EINVAL;
	room->max_send_wr = power_of_two(cap->max_send_wr);
	room->max_recv_wr = power_of_two(cap->max_recv_wr);
	room->max_send_sge = 6;
	room->max_recv_sge = 1;
	room->max_inline_data = 96;
	return 0;
}

static const struct adapter_profile erdma = {
	.name = "erdma",
	.driver_id = RDMA_DRIVER_ERDMA,
	.carrier = RDMA_DRIVER_SIW,
	/*
	 * erdma_verbs.c, erdma_query_device(), and erdma_main.c, erdma_dev_attrs_init(). The
	 * numbers of objects and the CQ's depth are typical. Some firmware also offers atomics.
	 */
	.attrs = {
		.vendor_id = 0x1ded,
		.vendor_part_id = 0x107f,
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS,
		.max_qp = SZ_8K - 1,
		.max_mr = SZ_16K,
		.max_cqe = SZ_1M,
		.max_qp_wr = SZ_8K,
		.max_send_sge = 6,
		.max_recv_sge = 1,
		.max_sge_rd = 1,
		.max_qp_rd_atom = 128,
		.max_qp_init_rd_atom = 128,
		.max_fast_reg_page_list_len = 512,
		.page_size_cap = 0x7ffff000,
	},
	.size_queues = erdma_size_queues,
	/* erdma_qp.c, erdma_push_one_sqe() */
	.opcodes = OPS_IWARP,
	.opcode_error = -EOPNOTSUPP,
	.inline_error = -EINVAL,
	/* erdma_verbs.c, erdma_ib_alloc_mr() */
	.max_alloc_pages = SZ_512K,
	/* erdma_verbs.c: erdma_alloc_pd() needs no command, nor erdma_query_qp() for iWARP. */
	.commands = COMMANDS_COMMON | COMMAND_CREATE_QP,
	/* erdma_cq.c, erdma_req_notify_cq() */
	.notify = NOTIFY_ARM_AND_REPORT,
	.quirks =
		/* erdma_qp.c, erdma_push_one_sqe() */
		QUIRK_READ_WITH_INV_HAS_KEY | QUIRK_REG_MR_HAS_NO_PAGE_SIZE |
		QUIRK_REG_MR_HAS_SHORT_LENGTH |
		/* erdma_qp.c, erdma_post_recv_one() */
		QUIRK_RECV_QUEUE_UNCHECKED |
		/* erdma_verbs.c, erdma_set_page() */
		QUIRK_PAGE_LIST_IS_LIVE,
};

/*
 * qp.c, c4iw_create_qp(), does not look at the numbers of SGEs. Each request is held to what fits
 * an entry of 320 bytes, and a receive to four SGEs.
 */
static int cxgb4_size_queues(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			     struct ib_qp_cap *room)
{
	if (cap->max_inline_data > 280)
		return -EINVAL;
	if (cap->max_recv_wr > attrs->max_qp_wr || cap->max_send_wr > 65518)
		return -E2BIG;
	cap->max_send_wr = max(cap->max_send_wr, 7U);
	cap->max_recv_wr = max(cap->max_recv_wr, 7U);
	cap->max_inline_data = 280;
	*room = *cap;
	room->max_send_sge = attrs->max_send_sge;
	room->max_recv_sge = attrs->max_recv_sge;
	return 0;
}

static const struct adapter_profile cxgb4 = {
	.name = "cxgb4",
	.driver_id = RDMA_DRIVER_CXGB4,
	.carrier = RDMA_DRIVER_SIW,
	/*
	 * provider.c, c4iw_query_device(), with the constants of t4.h. The part, the numbers of
	 * objects and of reads, and the length of a page list are typical of a T6.
	 */
	.attrs = {
		.vendor_id = 0x1425,
		.vendor_part_id = 0x6407,
		.device_cap_flags = IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_MEM_WINDOW,
		.max_qp = SZ_16K,
		.max_mr = SZ_256K,
		.max_cqe = 65518,
		.max_qp_wr = 8190,
		.max_send_sge = 17,
		.max_recv_sge = 4,
		.max_sge_rd = 1,
		.max_qp_rd_atom = 32,
		.max_qp_init_rd_atom = 32,
		.max_fast_reg_page_list_len = 128,
		.page_size_cap = 0x0ffff000,
	},
	.size_queues = cxgb4_size_queues,
	/* qp.c, c4iw_post_send() and build_immd() */
	.opcodes = OPS_IWARP,
	.opcode_error = -EINVAL,
	.inline_error = -EMSGSIZE,
	/* mem.c, c4iw_alloc_mr() */
	.max_alloc_pages = 128,
	/* provider.c, c4iw_allocate_pd(), and qp.c, c4iw_ib_query_qp(), need no command. */
	.commands = COMMANDS_COMMON | COMMAND_CREATE_QP,
	/* cq.c, c4iw_arm_cq() */
	.notify = NOTIFY_ARM_AND_REPORT,
	.quirks =
		/* qp.c, c4iw_post_send() and build_rdma_write_cmpl() */
		QUIRK_WRITE_IGNORES_FENCE | QUIRK_READ_NEEDS_SGE_LIST |
		QUIRK_MERGES_WRITE_AND_SEND |
		/* qp.c, c4iw_modify_qp() and c4iw_destroy_qp() */
		QUIRK_ERROR_STATE_IS_LATE |
		/* qp.c, build_tpte_memreg() and build_memreg() */
		QUIRK_REG_MR_TAKES_MR_KEY | QUIRK_REG_MR_HAS_SHORT_LENGTH,
};

/* The carrier's own limits, with only the rules that hold for every adapter. */
const struct adapter_profile adapter_profile_none = {
	.name = "none",
	.opcodes = OPS_IWARP | OPS_IMMEDIATE | OPS_ATOMIC,
	.opcode_error = -EINVAL,
	.inline_error = -EINVAL,
	.commands = COMMANDS_ALL,
	.notify = NOTIFY_ARM_AND_REPORT,
	.quirks = QUIRK_LOCAL_INV_IS_ORDERED,
};

const struct adapter_profile *adapter_profile_find(const char *name)
{
	static const struct adapter_profile *const profiles[] = {
		&mlx5, &mlx4, &bnxt_re, &hns, &irdma, &irdma_roce, &erdma, &cxgb4,
		&adapter_profile_none,
	};

	for (size_t i = 0; i < ARRAY_SIZE(profiles); i++) {
		if (!strcmp(profiles[i]->name, name))
			return profiles[i];
	}
	return NULL;
}
