/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_PROFILES_H
#define ADAPTER_PROFILES_H

#include <rdma/ib_verbs.h>

/* The calls that can be firmware commands. Those on MRs and CQs are so in every driver. */
enum adapter_command {
	COMMAND_MR		= BIT(0),
	COMMAND_CQ		= BIT(1),
	COMMAND_PD		= BIT(2),
	COMMAND_CREATE_QP	= BIT(3),
	COMMAND_MODIFY_QP	= BIT(4),
	COMMAND_QUERY_QP	= BIT(5),
	COMMAND_DESTROY_QP	= BIT(6),
};

/* What ib_req_notify_cq() does with IB_CQ_REPORT_MISSED_EVENTS when the CQ is not empty. */
enum adapter_notify {
	NOTIFY_ARM_AND_REPORT,
	/* It arms the CQ and returns 0, and the device interrupts at once. */
	NOTIFY_ARM_AND_INTERRUPT,
	NOTIFY_REPORT_ONLY,
};

enum adapter_quirk {
	/* A REG_MR can give the atomic right, and cannot take it away. */
	QUIRK_ATOMIC_RIGHT_STAYS	= BIT(0),
	/* The driver warns of an opcode that it refuses. */
	QUIRK_WARNS_OF_OPCODE		= BIT(1),
	/* A READ_WITH_INV is accepted, and reaches the device as a no-op. */
	QUIRK_READ_WITH_INV_IS_NOP	= BIT(2),
	/* A READ_WITH_INV invalidates ex.invalidate_rkey, whatever its sink is. */
	QUIRK_READ_WITH_INV_HAS_KEY	= BIT(3),
	/* An inline SGE is taken for a DMA address. */
	QUIRK_IGNORES_INLINE		= BIT(4),
	/* An SGE of no bytes reaches the device, which reads its length as 2 GiB. */
	QUIRK_EMPTY_SEND_SGE_IS_HUGE	= BIT(5),
	QUIRK_EMPTY_RECV_SGE_IS_HUGE	= BIT(6),
	/* A receive that is posted to a full queue overwrites an earlier one. */
	QUIRK_RECV_QUEUE_UNCHECKED	= BIT(7),
	/* A LOCAL_INV always waits for the requests before it. */
	QUIRK_LOCAL_INV_IS_ORDERED	= BIT(8),
	/* A LOCAL_INV does not wait for them even with IB_SEND_FENCE. */
	QUIRK_LOCAL_INV_IGNORES_FENCE	= BIT(9),
	/* IB_SEND_FENCE has no effect on a WRITE. */
	QUIRK_WRITE_IGNORES_FENCE	= BIT(10),
	/* ib_map_mr_sg() writes the very list that a valid MR translates through. */
	QUIRK_PAGE_LIST_IS_LIVE		= BIT(11),
	/* ib_map_mr_sg() fills a power of two of entries, in an array that can be shorter. */
	QUIRK_PAGE_LIST_OVERRUNS	= BIT(12),
	/* A REG_MR does not tell the device the MR's page size. */
	QUIRK_REG_MR_HAS_NO_PAGE_SIZE	= BIT(13),
	/* A REG_MR carries 32 bits of the MR's length. */
	QUIRK_REG_MR_HAS_SHORT_LENGTH	= BIT(14),
	/* A REG_MR of one or two pages takes its key from the MR, not from the request. */
	QUIRK_REG_MR_TAKES_MR_KEY	= BIT(15),
	/* The first SGE of a READ is read even if there is none. */
	QUIRK_READ_NEEDS_SGE_LIST	= BIT(16),
	/* A chain of a WRITE and a SEND of 16 bytes becomes one request, of its own rules. */
	QUIRK_MERGES_WRITE_AND_SEND	= BIT(17),
	/* ib_map_mr_sg() sleeps. */
	QUIRK_MAP_SLEEPS		= BIT(18),
	/* Too large a max_rd_atomic is lowered, not refused. */
	QUIRK_CLAMPS_RD_ATOMIC		= BIT(19),
	/* An inline request reaches the device without its bytes. */
	QUIRK_INLINE_IS_EMPTY		= BIT(20),
	/* The next request overwrites the end of inline data that spills over part of an SGE. */
	QUIRK_INLINE_END_IS_LOST	= BIT(21),
	/* The first SGE of a WRITE is sent even if there is none. */
	QUIRK_WRITE_TAKES_FIRST_SGE	= BIT(22),
	/* The peer's access goes on in the error state, and only destroying the QP waits for it. */
	QUIRK_ERROR_STATE_IS_LATE	= BIT(23),
};

/**
 * struct adapter_profile - how one driver and its hardware behave
 * @name: the driver's name
 * @driver_id: its identity in the RDMA core
 * @carrier: the software driver that moves the bytes for it
 * @attrs: what its query_device reports; adapter_device_add() lowers this to the carrier's
 * @size_queues: checks a new QP's capabilities, writes them back as the driver does, and sets
 *	@room to what the driver then lets a caller post; NULL leaves all that to the carrier
 * @opcodes: a bit for each opcode that an RC QP takes
 * @opcode_error: the errno for any other opcode
 * @inline_error: the errno for too many inline bytes
 * @max_alloc_pages: ib_alloc_mr() refuses more pages with -EINVAL; 0 if the driver has no check
 * @page_list_align: ib_alloc_mr() rounds the number of pages up to a multiple of this, if set
 * @map_offset_align: ib_map_mr_sg() maps nothing unless its offset is a multiple of this, if set
 * @commands: the calls that are firmware commands
 * @notify: the convention of ib_req_notify_cq()
 * @quirks: a set of enum adapter_quirk
 */
struct adapter_profile {
	const char *name;
	enum rdma_driver_id driver_id;
	enum rdma_driver_id carrier;
	struct ib_device_attr attrs;
	int (*size_queues)(const struct ib_device_attr *attrs, struct ib_qp_cap *cap,
			   struct ib_qp_cap *room);
	u64 opcodes;
	int opcode_error;
	int inline_error;
	u32 max_alloc_pages;
	u32 page_list_align;
	u32 map_offset_align;
	u32 commands;
	enum adapter_notify notify;
	u32 quirks;
};

extern const struct adapter_profile adapter_profile_none;

const struct adapter_profile *adapter_profile_find(const char *name);

#endif /* ADAPTER_PROFILES_H */
