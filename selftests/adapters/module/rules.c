// SPDX-License-Identifier: GPL-2.0
/*
 * What a driver does with a work request on an RC QP before the device sees it. A request that
 * would crash the driver, or make the device run wild, is refused after its warning.
 */
#include "mlx5_builder.h"
#include "mr.h"
#include "rules.h"

static bool has_empty_sge(const struct ib_sge *sges, int count)
{
	for (int i = 0; i < count; i++) {
		if (!sges[i].length)
			return true;
	}
	return false;
}

/* Every driver that has inline sends copies from a kernel address, and ignores the lkey. */
static int check_inline(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	struct adapter_device *dev = qp->dev;
	u64 length = adapter_length(wr);

	if (ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_IGNORES_INLINE),
			   "IB_SEND_INLINE is ignored, so the device reads the SGEs by DMA"))
		return -EINVAL;
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (ADAPTER_BROKEN(dev, sge->length && sge->addr < TASK_SIZE_MAX,
				   "an inline SGE must hold a kernel address, not a DMA address"))
			return -EFAULT;
	}
	if (length > qp->room.max_inline_data)
		return dev->profile->inline_error;
	ADAPTER_BROKEN(dev, length && adapter_has(dev, QUIRK_INLINE_IS_EMPTY),
		       "an inline request is sent without its bytes");
	ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_INLINE_END_IS_LOST) &&
		       length > 32 && length % 16,
		       "the next request overwrites the end of this inline data");
	return 0;
}

static int check_read(struct adapter_device *dev, const struct ib_send_wr *wr)
{
	if (ADAPTER_BROKEN(dev, wr->opcode == IB_WR_RDMA_READ_WITH_INV &&
			   adapter_has(dev, QUIRK_READ_WITH_INV_IS_NOP),
			   "a READ_WITH_INV is accepted, and reads nothing"))
		return -EINVAL;
	if (ADAPTER_BROKEN(dev, !wr->sg_list && adapter_has(dev, QUIRK_READ_NEEDS_SGE_LIST),
			   "the driver follows the sg_list of every READ"))
		return -EINVAL;
	if (wr->num_sge > dev->ib->attrs.max_sge_rd || (wr->send_flags & IB_SEND_INLINE))
		return -EINVAL;
	/* siw takes no READ without an SGE, and neither does erdma. */
	if (adapter_is_iwarp(dev) && !wr->num_sge)
		return -EINVAL;
	return 0;
}

static int check_opcode(struct adapter_device *dev, const struct ib_send_wr *wr)
{
	if (wr->opcode < BITS_PER_LONG && (dev->profile->opcodes & BIT(wr->opcode)))
		return 0;
	ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_WARNS_OF_OPCODE),
		       "the driver warns of an opcode that it lacks, such as LOCAL_INV");
	return dev->profile->opcode_error;
}

int adapter_rules_check_send(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	struct adapter_device *dev = qp->dev;
	int err;

	if (wr->num_sge > qp->room.max_send_sge)
		return -EINVAL;
	if (adapter_is_read(wr)) {
		err = check_read(dev, wr);
		if (err)
			return err;
	}
	if (wr->send_flags & IB_SEND_INLINE) {
		err = check_inline(qp, wr);
		if (err)
			return err;
	}
	if (ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_EMPTY_SEND_SGE_IS_HUGE) &&
			   has_empty_sge(wr->sg_list, wr->num_sge),
			   "the device takes a send SGE of no bytes for one of 2 GiB"))
		return -EINVAL;
	if (ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_WRITE_TAKES_FIRST_SGE) &&
			   adapter_is_write(wr) && !wr->num_sge && wr->sg_list &&
			   wr->sg_list->length,
			   "a WRITE of no SGEs sends what its sg_list happens to hold"))
		return -EINVAL;
	if (qp->builder) {
		u32 pages = wr->opcode == IB_WR_REG_MR ? adapter_mr_pages(reg_wr(wr)->mr) : 0;

		err = mlx5_builder_post(qp->builder, wr, pages);
		if (err)
			return err;
	}
	return check_opcode(dev, wr);
}

/* cxgb4 looks at a whole chain first, for a WRITE and a SEND that it can make one request of. */
int adapter_rules_check_chain(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *send = wr->next;
	struct adapter_device *dev = qp->dev;

	if (!adapter_has(dev, QUIRK_MERGES_WRITE_AND_SEND) || wr->opcode != IB_WR_RDMA_WRITE ||
	    !send || send->next)
		return 0;
	if (ADAPTER_BROKEN(dev, !wr->sg_list,
			   "the driver follows the sg_list of a WRITE that starts a chain of two"))
		return -EINVAL;
	if (!wr->num_sge || !wr->sg_list[0].length || wr->num_sge > 4)
		return 0;
	if (send->opcode != IB_WR_SEND && send->opcode != IB_WR_SEND_WITH_INV)
		return 0;
	if (ADAPTER_BROKEN(dev, !send->sg_list,
			   "the driver follows the sg_list of a SEND that is chained to a WRITE"))
		return -EINVAL;
	ADAPTER_BROKEN(dev, (wr->send_flags & IB_SEND_INLINE) && send->num_sge == 1 &&
		       send->sg_list[0].length == 16,
		       "IB_SEND_INLINE is ignored on a WRITE before a SEND of 16 bytes");
	return 0;
}

int adapter_rules_check_recv(struct adapter_qp *qp, const struct ib_recv_wr *wr)
{
	struct adapter_device *dev = qp->dev;

	if (wr->num_sge > qp->room.max_recv_sge)
		return -EINVAL;
	if (ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_EMPTY_RECV_SGE_IS_HUGE) &&
			   has_empty_sge(wr->sg_list, wr->num_sge),
			   "the device takes a receive SGE of no bytes for one of 2 GiB"))
		return -EINVAL;
	return 0;
}
