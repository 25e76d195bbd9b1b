/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_QP_H
#define ADAPTER_QP_H

#include "queue.h"

/* The carrier knows a request by a wr_id of these fields. */
#define WR_ID_QP	GENMASK_ULL(63, 32)
#define WR_ID_RECV	BIT_ULL(31)
/* The request has been split, and this is not its last piece. */
#define WR_ID_PIECE	BIT_ULL(30)
#define WR_ID_NUMBER	GENMASK_ULL(29, 0)

/**
 * struct adapter_qp - the model's part of a QP
 * @ib: the QP, or NULL if it is a user program's
 * @dev: its device
 * @id: identifies it in a wr_id, and is not soon used again
 * @room: what the profile lets a caller post
 * @carrier_cap: what the carrier lets the model post
 * @builder: mlx5's own builder of work requests, in an RC QP of that profile
 * @signals_all: every send request is signalled
 * @lock: guards the fields below, and @builder
 * @stopped: the QP is known to be in the error state
 * @sq: the send queue
 * @rq: the receive queue
 * @sges: the translated SGEs of the request that is being posted
 *
 * The profile applies to RC QPs. Other kernel QPs, such as that of the MAD layer, keep the
 * carrier's limits, and pass through the model so that their addresses are translated.
 */
struct adapter_qp {
	struct ib_qp *ib;
	struct adapter_device *dev;
	u32 id;
	struct ib_qp_cap room;
	struct ib_qp_cap carrier_cap;
	struct mlx5_builder *builder;
	bool signals_all;
	spinlock_t lock;
	bool stopped;
	struct adapter_queue sq;
	struct adapter_queue rq;
	struct ib_sge sges[ADAPTER_MAX_SGE];
};

int adapter_qp_create(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata);
int adapter_qp_modify(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int adapter_qp_query(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		     struct ib_qp_init_attr *init);
int adapter_qp_destroy(struct ib_qp *ib, struct ib_udata *udata);
bool adapter_qp_runs_in(const struct ib_pd *pd);
bool adapter_qp_complete(struct ib_wc *wc);
u32 adapter_qp_spare_entries(const struct adapter_device *dev);

static inline struct adapter_qp *adapter_qp_of(struct adapter_device *dev, struct ib_qp *ib)
{
	return (void *)ib + adapter_offset(dev->carrier.size_ib_qp);
}

static inline bool adapter_qp_is_rc(const struct adapter_qp *qp)
{
	return qp->ib && qp->ib->qp_type == IB_QPT_RC;
}

#endif /* ADAPTER_QP_H */
