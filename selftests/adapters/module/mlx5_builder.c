// SPDX-License-Identifier: GPL-2.0
/*
 * As much of an mlx5 device and of an RC queue pair as wr.c reads. The send queue, the doorbell
 * record and the BlueFlame register are ordinary memory, and nothing executes what lands there.
 */
#include <linux/slab.h>

#include "mlx5_builder.h"
#include "wr.c"

/* These are typical of the firmware of a ConnectX-5 or ConnectX-6. */
#define MAX_WQE_BYTES		1024
#define LOG_MAX_QUEUE_BLOCKS	15
#define BLUEFLAME_BYTES		512

/* get_send_sge() in qp.c counts the SGEs of an RC queue pair in this much of an entry. */
#define MAX_READ_WQE_BYTES	512

/* sq_overhead() in qp.c keeps this much of each RC entry for a registration's segments. */
#define WQE_RESERVED_BYTES	(sizeof(struct mlx5_wqe_ctrl_seg) + \
				 sizeof(struct mlx5_wqe_umr_ctrl_seg) + \
				 sizeof(struct mlx5_mkey_seg) + \
				 MLX5_IB_SQ_UMR_INLINE_THRESHOLD / MLX5_IB_UMR_OCTOWORD)

/**
 * struct mlx5_builder - a queue pair, with a device of its own
 * @caps: the firmware's general capabilities
 * @core: the device as mlx5_core has it
 * @dev: the device as mlx5_ib has it
 * @pd: the queue pair's protection domain
 * @cq: its completion queue, of which only the lock is used
 * @qp: the queue pair
 * @mr: stands in for the MR of the REG_MR that is being posted
 * @page_list: the entries of @mr, as far as wr.c copies them into the queue; all are zero
 * @entries: the memory of the send queue
 * @pages: the pages of @entries
 * @doorbell: the doorbell record
 * @bfreg: points to @blueflame
 * @blueflame: the two halves of the BlueFlame register
 */
struct mlx5_builder {
	struct mlx5_hca_cap caps;
	struct mlx5_core_dev core;
	struct mlx5_ib_dev dev;
	struct mlx5_ib_pd pd;
	struct mlx5_ib_cq cq;
	struct mlx5_ib_qp qp;
	struct mlx5_ib_mr mr;
	__be64 page_list[MLX5_IB_SQ_UMR_INLINE_THRESHOLD / sizeof(__be64)];
	void *entries;
	struct mlx5_buf_list *pages;
	__be32 doorbell[MLX5_SND_DBR + 1];
	struct mlx5_sq_bfreg bfreg;
	u64 blueflame[BLUEFLAME_BYTES / sizeof(u64)];
};

/* A copy of a work request, of any kind that wr.c looks into on an RC queue pair. */
union request {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_reg_wr reg;
};

/* wr.c refers to these two, and calls them only for a GSI queue pair. */
int mlx5_ib_gsi_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			  const struct ib_send_wr **bad_wr)
{
	return -EOPNOTSUPP;
}

int mlx5_ib_gsi_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			  const struct ib_recv_wr **bad_wr)
{
	return -EOPNOTSUPP;
}

static void init_device(struct mlx5_builder *b, bool umr_modify_atomic_disabled)
{
	void *caps = b->caps.cur;

	MLX5_SET(cmd_hca_cap, caps, atomic, 1);
	MLX5_SET(cmd_hca_cap, caps, umr_modify_atomic_disabled, umr_modify_atomic_disabled);
	b->core.caps.hca[MLX5_CAP_GENERAL] = &b->caps;
	b->core.state = MLX5_DEVICE_STATE_UP;

	b->dev.mdev = &b->core;
	b->dev.umr_fence = MLX5_FENCE_MODE_INITIATOR_SMALL;
	/* wr.c logs each refusal under this name. */
	b->dev.ib_dev.dev.init_name = "mlx5_builder";
	b->pd.ibpd.device = &b->dev.ib_dev;
	spin_lock_init(&b->cq.lock);
}

static void init_qp(struct mlx5_builder *b)
{
	struct mlx5_ib_qp *qp = &b->qp;

	qp->type = IB_QPT_RC;
	qp->ibqp.device = &b->dev.ib_dev;
	qp->ibqp.pd = &b->pd.ibpd;
	qp->ibqp.send_cq = &b->cq.ibcq;
	spin_lock_init(&qp->sq.lock);

	qp->db.db = b->doorbell;
	b->bfreg.map = (void __force __iomem *)b->blueflame;
	qp->bf.bfreg = &b->bfreg;
	qp->bf.buf_size = BLUEFLAME_BYTES / 2;
}

/* The limits and the errors are those of calc_sq_size() in qp.c. */
static int size_queue(struct mlx5_ib_qp *qp, const struct ib_qp_cap *cap)
{
	const size_t sge = sizeof(struct mlx5_wqe_data_seg);
	const size_t inline_header = sizeof(struct mlx5_wqe_inline_seg);
	const size_t read_header = sizeof(struct mlx5_wqe_ctrl_seg) +
				   sizeof(struct mlx5_wqe_raddr_seg);
	u64 payload = (u64)cap->max_send_sge * sge;
	u64 entry, total;

	if (cap->max_inline_data)
		payload = max_t(u64, payload, (u64)cap->max_inline_data + inline_header);
	entry = ALIGN(WQE_RESERVED_BYTES + payload, MLX5_SEND_WQE_BB);
	if (entry > MAX_WQE_BYTES)
		return -EINVAL;

	total = entry * cap->max_send_wr;
	if (total > MLX5_SEND_WQE_BB << LOG_MAX_QUEUE_BLOCKS)
		return -ENOMEM;
	total = roundup_pow_of_two(total);

	qp->max_inline_data = entry - WQE_RESERVED_BYTES - inline_header;
	qp->sq.max_gs = (min_t(u64, entry, MAX_READ_WQE_BYTES) - read_header) / sge;
	qp->sq.max_post = div_u64(total, entry);
	qp->sq.wqe_cnt = total / MLX5_SEND_WQE_BB;
	qp->sq.wqe_shift = ilog2(MLX5_SEND_WQE_BB);
	if (qp->sq.max_gs < cap->max_send_sge)
		return -ENOMEM;
	return 0;
}

/* After a failure, mlx5_builder_destroy() frees what has been allocated. */
static int create_queue(struct mlx5_builder *b, const struct ib_qp_cap *cap)
{
	struct mlx5_ib_wq *sq = &b->qp.sq;
	unsigned int nr_pages;
	int err;

	err = size_queue(&b->qp, cap);
	if (err)
		return err;

	/* The size is a power of two, so the entries are aligned as wr.c expects. */
	nr_pages = DIV_ROUND_UP(sq->wqe_cnt * MLX5_SEND_WQE_BB, PAGE_SIZE);
	b->entries = kvcalloc(sq->wqe_cnt, MLX5_SEND_WQE_BB, GFP_KERNEL);
	b->pages = kvcalloc(nr_pages, sizeof(*b->pages), GFP_KERNEL);
	sq->wrid = kvcalloc(sq->wqe_cnt, sizeof(*sq->wrid), GFP_KERNEL);
	sq->wr_data = kvcalloc(sq->wqe_cnt, sizeof(*sq->wr_data), GFP_KERNEL);
	sq->w_list = kvcalloc(sq->wqe_cnt, sizeof(*sq->w_list), GFP_KERNEL);
	sq->wqe_head = kvcalloc(sq->wqe_cnt, sizeof(*sq->wqe_head), GFP_KERNEL);
	if (!b->entries || !b->pages || !sq->wrid || !sq->wr_data || !sq->w_list || !sq->wqe_head)
		return -ENOMEM;

	for (unsigned int i = 0; i < nr_pages; i++)
		b->pages[i].buf = b->entries + i * PAGE_SIZE;
	mlx5_init_fbc(b->pages, sq->wqe_shift, ilog2(sq->wqe_cnt), &sq->fbc);
	sq->cur_edge = get_sq_edge(sq, 0);
	return 0;
}

/**
 * mlx5_builder_create() - make a builder for one RC queue pair
 * @cap: what the queue pair's creator asked for; the builder rounds it up as mlx5 does
 * @umr_modify_atomic_disabled: the firmware does not let a REG_MR give the atomic right
 *
 * Context: May sleep.
 * Return: The builder, or an ERR_PTR. A send queue that mlx5 would refuse gives mlx5's error.
 */
struct mlx5_builder *mlx5_builder_create(const struct ib_qp_cap *cap,
					 bool umr_modify_atomic_disabled)
{
	struct mlx5_builder *b = kvzalloc(sizeof(*b), GFP_KERNEL);
	int err;

	if (!b)
		return ERR_PTR(-ENOMEM);
	init_device(b, umr_modify_atomic_disabled);
	init_qp(b);
	/* mlx5 allows a queue pair that has no send queue, and refuses each post to it. */
	if (!cap->max_send_wr)
		return b;

	err = create_queue(b, cap);
	if (err) {
		mlx5_builder_destroy(b);
		return ERR_PTR(err);
	}
	return b;
}

/* The result is an IB_MR_TYPE_MEM_REG as mlx5_ib_map_mr_sg() leaves it. */
static struct ib_mr *stand_in(struct mlx5_builder *b, const struct ib_mr *real, unsigned int pages)
{
	struct mlx5_ib_mr *mr = &b->mr;

	mr->ibmr.iova = real->iova;
	mr->ibmr.length = real->length;
	mr->ibmr.page_size = real->page_size;
	mr->ibmr.lkey = real->lkey;
	mr->ibmr.rkey = real->rkey;
	mr->access_mode = MLX5_MKC_ACCESS_MODE_MTT;
	mr->descs = b->page_list;
	mr->desc_size = sizeof(b->page_list[0]);
	mr->mmkey.ndescs = pages;
	return &mr->ibmr;
}

/**
 * mlx5_builder_post() - have mlx5 build one work request
 * @b: the builder
 * @wr: the request, whose next is ignored; the bytes of an inline request are read
 * @mr_pages: for a REG_MR, the number of page-list entries that its MR was mapped with
 *
 * The queue is empty again afterwards, so this never finds it full.
 *
 * Context: Any. The caller serialises the calls on one builder.
 * Return: What mlx5_ib_post_send() returns.
 */
int mlx5_builder_post(struct mlx5_builder *b, const struct ib_send_wr *wr, unsigned int mr_pages)
{
	const struct ib_send_wr *bad_wr;
	union request request = {};
	int err;

	switch (wr->opcode) {
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		request.rdma = *rdma_wr(wr);
		break;
	case IB_WR_REG_MR:
		request.reg = *reg_wr(wr);
		request.reg.mr = stand_in(b, request.reg.mr, mr_pages);
		break;
	case IB_WR_REG_MR_INTEGRITY:
		/* The queue pair has no signature offload, and the MR has no stand-in. */
		return -EINVAL;
	default:
		request.wr = *wr;
	}
	request.wr.next = NULL;

	err = mlx5_ib_post_send(&b->qp.ibqp, &request.wr, &bad_wr, false);
	b->qp.sq.tail = b->qp.sq.head;
	return err;
}

/**
 * mlx5_builder_destroy() - free a builder
 * @b: the builder, or NULL
 *
 * Context: May sleep.
 */
void mlx5_builder_destroy(struct mlx5_builder *b)
{
	if (!b)
		return;
	kvfree(b->qp.sq.wqe_head);
	kvfree(b->qp.sq.w_list);
	kvfree(b->qp.sq.wr_data);
	kvfree(b->qp.sq.wrid);
	kvfree(b->pages);
	kvfree(b->entries);
	kvfree(b);
}
