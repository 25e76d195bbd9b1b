// SPDX-License-Identifier: GPL-2.0
/*
 * Put, get and atomics on a link: cutting an operation into work requests.
 *
 * A warm piece is looked up and chained under the link's lock. For anything else
 * the lock is dropped with nothing held, the gap is mended, and the piece is
 * looked up again; so no lease is ever held across a pin or a fault.
 */
#include <linux/uaccess.h>

#include "../mm/copy.h"
#include "link.h"

/* What is emulated for a local cause before pinning is tried again */
#define XRMA_EMULATE_BYTES SZ_256K

/* The next bytes of an operation */
struct xrma_step {
	struct xrma_link *link;
	struct xrma_op *op;
	struct xrma_import *import;	/* NULL for a plain peer */
	u64 addr;
	u64 offset;
	u64 length;
	u64 iova;
	u32 rkey;
};

static struct xrma_piece *xrma_transfer_commit(const struct xrma_step *step, u32 bytes, u8 wrs)
{
	struct xrma_piece *piece = xrma_sendq_piece(step->link);
	struct xrma_sendq *sendq = &step->link->sendq;
	struct xrma_op *op = step->op;

	piece->op = op;
	piece->import = step->import;
	piece->bytes = bytes;
	piece->wrs = wrs;
	sendq->bytes += bytes;
	sendq->wrs += wrs;
	if (step->import)
		step->import->users++;
	xrma_op_hold(op);
	/*
	 * An iWARP write completes when it has been sent, not when it has arrived.
	 * And what is said on the first rail could overtake a write on another.
	 */
	if (op->opcode == XRMA_OP_PUT && step->import) {
		op->unfenced |= op->rails & (op->rails - 1);
		if (step->link->iwarp)
			op->unfenced |= BIT(op->via->session.rail);
		if (op->unfenced)
			op->stages |= BIT(XRMA_STAGE_FENCE);
	}
	return piece;
}

static struct ib_send_wr *xrma_transfer_wr(const struct xrma_step *step, enum ib_wr_opcode opcode,
					   int nr_sges)
{
	struct ib_rdma_wr *wr = &xrma_sendq_wr(step->link, opcode, nr_sges)->rdma;

	wr->remote_addr = step->iova;
	wr->rkey = step->rkey;
	return &wr->wr;
}

static bool xrma_transfer_wants_inline(const struct xrma_op *op, const struct xrma_link *link)
{
	return op->opcode == XRMA_OP_PUT && !op->device && op->part->length <= link->inline_size;
}

/* Returns false if the buffer is not present in ordinary memory. */
static bool xrma_transfer_inline(const struct xrma_step *step)
{
	struct xrma_chain *chain = step->link->sendq.chain;
	struct ib_send_wr *wr;
	unsigned long left;
	u8 *bytes;

	if (!xrma_pages_ordinary(step->addr, step->length))
		return false;
	xrma_sendq_make_room(step->link, 1, step->length);
	bytes = chain->bytes + chain->nr_inline;
	pagefault_disable();
	left = copy_from_user(bytes, u64_to_user_ptr(step->addr), step->length);
	pagefault_enable();
	if (left)
		return false;

	chain->nr_inline += step->length;
	wr = xrma_transfer_wr(step, IB_WR_RDMA_WRITE, 1);
	wr->send_flags = IB_SEND_INLINE;
	wr->sg_list[0] = (struct ib_sge) { (uintptr_t)bytes, step->length };
	xrma_transfer_commit(step, step->length, 1);
	step->op->moved += step->length;
	step->op->paths |= XRMA_PATH_INLINE;
	xrma_device_count_add(step->link->device, inline_bytes, step->length);
	return true;
}

/* Registers @sges as the target of an iWARP read, and puts the MR in their place. */
static struct ib_mr *xrma_transfer_sink(struct xrma_link *link, struct ib_sge *sges, int nr)
{
	struct ib_mr *mr = link->sendq.sinks[link->sendq.nr_sinks - 1];
	struct scatterlist *sgl = link->sendq.chain->sgl;
	int i;

	sg_init_table(sgl, nr);
	for (i = 0; i < nr; i++) {
		sg_dma_address(&sgl[i]) = sges[i].addr;
		sg_dma_len(&sgl[i]) = sges[i].length;
	}
	if (xrma_verb(ib_map_mr_sg(mr, sgl, nr, NULL, PAGE_SIZE)) != nr)
		return NULL;
	link->sendq.nr_sinks--;
	mr->iova = PAGE_SIZE + offset_in_page(sges[0].addr);
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	xrma_sendq_reg(link, mr, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	sges[0] = (struct ib_sge) { mr->iova, mr->length, mr->lkey };
	return mr;
}

/* Takes the caller's reference to @reg. */
static int xrma_transfer_zcopy(const struct xrma_step *step, struct xrma_reg *reg,
			       const struct xrma_dma *dma)
{
	u32 length = min3(step->length, reg->span.end - step->addr, (u64)XRMA_WR_BYTES);
	struct xrma_link *link = step->link;
	struct xrma_op *op = step->op;
	bool sink = link->iwarp && !op->write;
	int nr = sink ? XRMA_MAX_SGES : op->write ? link->max_sges : link->max_read_sges;
	struct xrma_piece *piece;
	struct ib_mr *mr = NULL;
	struct ib_send_wr *wr;
	struct ib_sge *sges;

	xrma_sendq_make_room(link, 2, 0);
	sges = &link->sendq.chain->sges[link->sendq.chain->nr_sges];
	if (sink)
		length = min_t(u64, length, (xrma_mr_pages(link->device->ib) - 1) * PAGE_SIZE);
	length = xrma_dma_gather(dma, step->addr - reg->span.start, length,
				 link->pd->local_dma_lkey, sges, &nr);
	if (sink) {
		mr = xrma_transfer_sink(link, sges, nr);
		if (!mr) {
			xrma_reg_put(reg);
			return -EIO;
		}
	}
	wr = xrma_transfer_wr(step, op->write ? IB_WR_RDMA_WRITE :
				    sink ? IB_WR_RDMA_READ_WITH_INV : IB_WR_RDMA_READ, sink ? 1 :
					    nr);
	piece = xrma_transfer_commit(step, length, 1 + sink);
	piece->reg = reg;
	piece->sink = mr;
	if (sink) {
		piece->unanswered = true;
		wr->send_flags = IB_SEND_SIGNALED;
		wr->wr_id = link->sendq.tail;
	}
	op->moved += length;
	op->paths |= XRMA_PATH_ZCOPY;
	xrma_device_count_add(link->device, zcopy_bytes, length);
	return 0;
}

/*
 * Devices have 64-bit fetch-add and compare-and-swap. The other atomics are loops
 * of the latter, since the owner's CPU would not be atomic against those two.
 */
static bool xrma_atomic_is_native(const struct xrma_op *op)
{
	return op->only.length == sizeof(u64) && op->opcode != XRMA_OP_SWAP;
}

static u64 xrma_atomic_field(const struct xrma_op *op, u64 word)
{
	return op->only.length == sizeof(u64) ? word : (u32)(word >> op->shift);
}

static u64 xrma_atomic_next_word(const struct xrma_op *op)
{
	struct xrma_atomic atomic = { op->opcode, op->only.length, op->value, op->compare };
	u64 old = xrma_atomic_field(op, op->guess);

	return op->guess ^ ((old ^ xrma_atomic_apply(&atomic, old)) << op->shift);
}

/* Under the link's lock, with the word as the device found it */
void xrma_transfer_atomic_done(struct xrma_op *op, u64 seen)
{
	op->result = xrma_atomic_field(op, seen);
	op->repeat = !xrma_atomic_is_native(op) && seen != op->guess;
	op->guess = seen;
	op->delivered = !op->repeat;
}

static void xrma_atomic_refuse(struct xrma_op *op)
{
	op->verdict = (struct xrma_verdict) {
		op->part->name.id, 0, U64_MAX, .cause = XRMA_CAUSE_ATOMIC | XRMA_CAUSE_REMOTE,
	};
}

static int xrma_transfer_atomic(struct xrma_step *step)
{
	struct xrma_sendq *sendq = &step->link->sendq;
	struct xrma_op *op = step->op;
	bool native = xrma_atomic_is_native(op), add = native && op->opcode == XRMA_OP_FETCH_ADD;
	u64 result = sendq->results.dma + (sendq->tail & sendq->mask) * sizeof(u64);
	unsigned int skew = step->iova % sizeof(u64);
	struct ib_atomic_wr *wr;

	/* An iova has its address's offset in the page. */
	if (skew % op->only.length)
		return -EINVAL;
	if (step->offset - step->import->span.start < skew ||
	    step->import->span.end - (step->offset - skew) < sizeof(u64)) {
		xrma_atomic_refuse(op);
		return -ESTALE;
	}
	op->shift = op->only.length == sizeof(u64) ? 0 :
		    8 * (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? 4 - skew : skew);

	xrma_sendq_make_room(step->link, 1, 0);
	wr = &xrma_sendq_wr(step->link, add ? IB_WR_ATOMIC_FETCH_AND_ADD : IB_WR_ATOMIC_CMP_AND_SWP,
			    1)->atomic;
	wr->wr.sg_list[0] = (struct ib_sge) { result, sizeof(u64), step->link->pd->local_dma_lkey };
	wr->remote_addr = step->iova - skew;
	wr->rkey = step->rkey;
	wr->compare_add = add ? op->value : native ? op->compare : op->guess;
	wr->swap = native ? op->value : xrma_atomic_next_word(op);
	ib_dma_sync_single_for_device(step->link->device->ib, result, sizeof(u64), DMA_FROM_DEVICE);
	xrma_transfer_commit(step, sizeof(u64), 1)->atomic = true;
	op->paths |= XRMA_PATH_ZCOPY;
	return 0;
}

/* Notes that the next bytes must be emulated, for a cause on this side. */
static int xrma_transfer_refused(const struct xrma_step *step, int err)
{
	u64 length = min_t(u64, step->length, XRMA_EMULATE_BYTES);
	struct xrma_op *op = step->op;
	int check;

	if (err != -XRMA_EUNPINNABLE && err != -XRMA_EMEMLOCK)
		return err;
	check = xrma_pages_check(current->mm, step->addr, length, !op->write);
	if (check && check != -XRMA_EUNPINNABLE)
		return check;
	op->verdict = (struct xrma_verdict) {
		op->part->name.id, step->offset, step->offset + length,
		.cause = err == -XRMA_EMEMLOCK ? XRMA_CAUSE_MEMLOCK : XRMA_CAUSE_UNPINNABLE,
	};
	return 0;
}

/* Makes the local buffer's next bytes usable. The result is the caller's to put. */
static int xrma_transfer_pin(const struct xrma_step *step, struct xrma_reg **held)
{
	struct xrma_op *op = step->op;
	struct xrma_want want = {
		.addr = step->addr,
		.len = op->part->length - op->moved,
		.flags = op->write ? 0 : XRMA_CACHE_WRITE,
	};
	struct xrma_reg *reg;
	struct xrma_dma *dma;

	/* Pages that can be read need no pin to go inline. */
	if (xrma_transfer_wants_inline(op, step->link)) {
		unsigned long page = step->addr & PAGE_MASK;

		while (page < step->addr + step->length &&
		       xrma_pages_fault_in(current->mm, page, 1, false, NULL) > 0)
			page += PAGE_SIZE;
		if (page >= step->addr + step->length && !op->faulted) {
			op->faulted = true;
			return 0;
		}
	}

	reg = xrma_cache_get(op->queue->ctx->space, &want);
	if (IS_ERR(reg))
		return xrma_transfer_refused(step, PTR_ERR(reg));
	*held = reg;
	dma = xrma_dma_get(reg, step->link->device);
	return PTR_ERR_OR_ZERO(dma);
}

/* Returns false, with nothing done, if the local buffer is not ready. */
static bool xrma_transfer_post(struct xrma_step *step, struct xrma_runner *runner,
			       struct xrma_reg **held, int *err)
{
	struct xrma_op *op = step->op;
	struct xrma_reg *reg = *held;
	struct xrma_dma *dma;

	if (!reg && xrma_transfer_wants_inline(op, step->link)) {
		if (!runner->may_fault || !xrma_transfer_inline(step))
			return false;
		op->faulted = false;
		return true;
	}

	/* What was just pinned is used even if it has been evicted, so as to get on. */
	if (!reg) {
		reg = xrma_cache_find(op->queue->ctx->space, step->addr, !op->write);
		if (!reg)
			return false;
	}
	dma = xrma_dma_find(reg, step->link->device);
	if (dma && !*held && !op->warmed)
		xrma_count(cache_hits);
	*held = NULL;
	if (!dma || xrma_op_is_prefetch(op)) {
		if (dma)
			op->moved += min(step->length, reg->span.end - step->addr);
		xrma_reg_put(reg);
	} else {
		*err = xrma_transfer_zcopy(step, reg, dma);
	}
	op->warmed &= !dma;
	return dma;
}

static bool xrma_transfer_locate(struct xrma_step *step)
{
	const struct xrma_part *part = step->op->part;
	struct xrma_import *import;

	if (step->link->plain) {
		step->iova = part->name.id + step->offset;
		step->rkey = part->rkey;
		return true;
	}
	import = xrma_import_find(step->op, &part->name, step->offset);
	if (!import)
		return false;
	if (import->span.end < step->op->horizon && !import->looked_ahead)
		xrma_import_look_ahead(step->op, import);
	step->import = import;
	step->length = min(step->length, import->span.end - step->offset);
	step->iova = import->iova + (step->offset - import->span.start);
	step->rkey = import->rkey;
	return true;
}

/*
 * One turn under the link's lock. -ENODATA asks for the local buffer to be pinned,
 * and -ESTALE says that there is a new verdict.
 */
static int xrma_transfer_try(struct xrma_step *step, struct xrma_runner *runner,
			     struct xrma_reg **held)
{
	struct xrma_link *link = step->link;
	struct xrma_op *op = step->op;
	int err = 0;

	xrma_runner_lock(runner, link);
	if (READ_ONCE(link->error))
		return READ_ONCE(link->error);

	if (!xrma_transfer_locate(step)) {
		/* Pin while the resolve is on its way. */
		bool pin = runner->may_fault && !op->warmed && !xrma_op_is_atomic(op) &&
			   !xrma_transfer_wants_inline(op, link);

		op->warmed |= pin;
		return xrma_import_resolve(op, !pin) ?: -ENODATA;
	}
	if (!xrma_op_is_prefetch(op) &&
	    (!xrma_sendq_has_room(link) ||
	     (!op->has_turn && !list_empty(&link->sendq.waiting)))) {
		op->has_turn = false;
		return xrma_op_park(op, &link->sendq.waiting, &link->lock);
	}
	if (xrma_op_is_atomic(op))
		return xrma_transfer_atomic(step);
	return xrma_transfer_post(step, runner, held, &err) ? err : -ENODATA;
}

static bool xrma_transfer_has_verdict(struct xrma_op *op, u64 offset)
{
	struct xrma_verdict *verdict = &op->verdict;

	if (xrma_op_is_atomic(op) && (op->cpu_atomics || !op->via->session.link->atomics))
		xrma_atomic_refuse(op);
	return verdict->id == op->part->name.id && verdict->start <= offset &&
	       offset < verdict->end;
}

int xrma_transfer_move(struct xrma_op *op, struct xrma_runner *runner)
{
	struct xrma_reg *held = NULL;
	int ret = 0;

	while (!ret && op->part < op->end) {
		const struct xrma_part *part = op->part;
		struct xrma_step step = {
			.op = op,
			.addr = part->addr + op->moved,
			.offset = part->offset + op->moved,
			.length = part->length - op->moved,
		};

		if (!step.length) {
			op->part++;
			op->moved = 0;
			op->verdict.end = 0;
			continue;
		}
		ret = xrma_op_status(op);
		if (ret)
			break;

		op->via = xrma_rail_pick(op, step.offset, &step.length);
		step.link = op->via->session.link;
		if (unlikely(xrma_transfer_has_verdict(op, step.offset))) {
			if (held)
				xrma_reg_put(held);
			held = NULL;
			ret = op->verdict.error ?: xrma_emulate_piece(op, runner);
			continue;
		}
		ret = xrma_transfer_try(&step, runner, &held);
		if (!ret && xrma_op_is_atomic(op))
			break;
		if (ret == -ESTALE) {
			ret = 0;
		} else if (ret == -ENODATA) {
			xrma_runner_flush(runner);
			if (held)
				xrma_reg_put(held);
			held = NULL;
			ret = runner->may_fault ? xrma_transfer_pin(&step, &held) : -EWOULDBLOCK;
		}
	}
	if (held)
		xrma_reg_put(held);
	return ret;
}
