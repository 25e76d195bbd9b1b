/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CHAIN_H
#define XRMA_CHAIN_H

#include "rdma/hw/qp.h"

/* A batch of 32 sends fits, though any send may take two work requests. */
#define XRMA_CHAIN_WRS		33
#define XRMA_CHAIN_SGES		256
#define XRMA_CHAIN_INLINE	SZ_8K

union xrma_wr {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
};

/**
 * struct xrma_chain - work requests that are gathered to be posted with one doorbell
 * @nr_wrs: the used entries of @wrs
 * @nr_sges: the used entries of @sges
 * @nr_inline: the used bytes of @inline_data
 * @data_bytes: the bytes that its work requests move
 * @wrs: the work requests, each linked to the next
 * @sges: their scatter and gather entries
 * @sgl: room to describe the sink of an iWARP read
 * @inline_data: the bytes of inline writes, which the driver copies when they are posted
 */
struct xrma_chain {
	unsigned int nr_wrs;
	unsigned int nr_sges;
	unsigned int nr_inline;
	u32 data_bytes;
	union xrma_wr wrs[XRMA_CHAIN_WRS];
	struct ib_sge sges[XRMA_CHAIN_SGES];
	struct scatterlist sgl[XRMA_MAX_SGES];
	u8 inline_data[XRMA_CHAIN_INLINE];
};

/* Returns whether the work requests of any one send fit, with @inline_len bytes of data. */
static inline bool xrma_chain_has_room(const struct xrma_chain *chain, u32 inline_len)
{
	return chain->nr_wrs + 2 <= XRMA_CHAIN_WRS &&
	       chain->nr_sges + XRMA_MAX_SGES <= XRMA_CHAIN_SGES &&
	       chain->nr_inline + inline_len <= XRMA_CHAIN_INLINE;
}

/* Returns the entries that the next work request will get, so that they can be filled first. */
static inline struct ib_sge *xrma_chain_next_sges(struct xrma_chain *chain)
{
	return &chain->sges[chain->nr_sges];
}

static inline union xrma_wr *xrma_chain_add(struct xrma_chain *chain, enum ib_wr_opcode opcode,
					    int nr_sges)
{
	union xrma_wr *wr = &chain->wrs[chain->nr_wrs];

	memset(wr, 0, sizeof(*wr));
	wr->wr.opcode = opcode;
	wr->wr.sg_list = xrma_chain_next_sges(chain);
	wr->wr.num_sge = nr_sges;
	if (chain->nr_wrs++)
		wr[-1].wr.next = &wr->wr;
	chain->nr_sges += nr_sges;
	return wr;
}

static inline void xrma_chain_add_reg(struct xrma_chain *chain, struct ib_mr *mr, int access)
{
	struct ib_reg_wr *wr = &xrma_chain_add(chain, IB_WR_REG_MR, 0)->reg;

	wr->mr = mr;
	wr->key = mr->rkey;
	wr->access = access;
}

static inline void xrma_chain_add_invalidate(struct xrma_chain *chain, const struct ib_mr *mr)
{
	xrma_chain_add(chain, IB_WR_LOCAL_INV, 0)->wr.ex.invalidate_rkey = mr->rkey;
}

static inline void xrma_chain_reset(struct xrma_chain *chain)
{
	chain->nr_wrs = 0;
	chain->nr_sges = 0;
	chain->nr_inline = 0;
	chain->data_bytes = 0;
}

#endif /* XRMA_CHAIN_H */
