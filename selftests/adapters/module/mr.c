// SPDX-License-Identifier: GPL-2.0
/*
 * MRs for fast registration. The caller gets an MR of the model's, which keeps a page list as a
 * driver does. The carrier's MR behind it has the same key, and is mapped when a REG_MR is posted,
 * from the list, the iova and the length that a device would be given then.
 *
 *	FREE --REG_MR is posted--> VALID --LOCAL_INV is posted--> INVALIDATING --completion--> FREE
 *
 * A request that is flushed may or may not have run, so an MR is VALID after a flushed REG_MR and
 * after a flushed LOCAL_INV.
 */
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "debugfs.h"
#include "mr.h"
#include "rules.h"

#define REMOTE_RIGHTS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* rxe keeps 16 bytes for each small page of an MR, in one allocation from kmalloc(). */
#define RXE_MAX_PAGES	(KMALLOC_MAX_SIZE / 16)

enum mr_state { MR_FREE, MR_VALID, MR_INVALIDATING };

/**
 * struct adapter_mr - an MR from ib_alloc_mr()
 * @ib: what the caller holds
 * @dev: its device
 * @carrier: the carrier's MR
 * @carrier_pages: the number of small pages that @carrier can hold, if it is rxe's
 * @asked_pages: the length of the page list that the caller asked for
 * @max_pages: the length that the driver lets it reach
 * @nr_pages: the length that it has
 * @pages: the page list, of DMA addresses
 * @mapped_iova: the iova that ib_map_mr_sg() set
 * @max_pieces: the length of @pieces
 * @pieces: room for the physically contiguous pieces of the MR
 * @ends: the memory of the last registration
 * @state: its state; the lock of the device's array of MRs guards this and the fields below
 * @registration: the number of REG_MRs that have been posted
 * @key: the key of the last of them
 * @access: the rights of the last of them
 * @invalidator: the id of the QP that holds the invalidation, in MR_INVALIDATING
 * @user: the id of the QP whose send request last had an SGE in this MR
 * @use: the number of that request
 */
struct adapter_mr {
	struct ib_mr ib;
	struct adapter_device *dev;
	struct ib_mr *carrier;
	u64 carrier_pages;
	u32 asked_pages;
	u32 max_pages;
	u32 nr_pages;
	u64 *pages;
	u64 mapped_iova;
	u32 max_pieces;
	struct scatterlist *pieces;
	struct adapter_dma_ends ends;
	enum mr_state state;
	u32 registration;
	u32 key;
	int access;
	u32 invalidator;
	u32 user;
	u32 use;
};

static struct adapter_mr *mr_of(struct ib_mr *ib)
{
	return container_of(ib, struct adapter_mr, ib);
}

static u32 index_of(u32 key)
{
	return key >> 8;
}

static struct adapter_mr *find(struct adapter_device *dev, u32 key)
{
	lockdep_assert_held(&dev->mrs.xa_lock);
	return xa_load(&dev->mrs, index_of(key));
}

static bool is_open_to_peers(const struct adapter_mr *mr)
{
	return mr->state != MR_FREE && (mr->access & REMOTE_RIGHTS);
}

static void count_rights(const struct adapter_mr *mr, int change)
{
	if (!is_open_to_peers(mr))
		return;
	atomic_add(change, &adapter_debugfs.valid_mrs);
	if (mr->access & IB_ACCESS_REMOTE_ATOMIC)
		atomic_add(change, &adapter_debugfs.valid_atomic_mrs);
}

static void make_free(struct adapter_mr *mr)
{
	lockdep_assert_held(&mr->dev->mrs.xa_lock);
	ADAPTER_BROKEN(mr->dev, is_open_to_peers(mr) && !adapter_dma_is_mapped(&mr->ends) &&
		       adapter_qp_runs_in(mr->ib.pd),
		       "memory was unmapped while its MR was still open to peers");
	count_rights(mr, -1);
	mr->state = MR_FREE;
}

static int reserve_pieces(struct adapter_mr *mr, u32 count)
{
	struct scatterlist *pieces;

	if (count <= mr->max_pieces)
		return 0;
	pieces = kvmalloc_array(count, sizeof(*pieces), GFP_KERNEL);
	if (!pieces)
		return -ENOMEM;
	sg_init_table(pieces, count);
	kvfree(mr->pieces);
	mr->pieces = pieces;
	mr->max_pieces = count;
	return 0;
}

static void free_mr(struct adapter_mr *mr)
{
	kvfree(mr->pieces);
	kvfree(mr->pages);
	kfree(mr);
}

static struct adapter_mr *new_mr(struct adapter_device *dev, u32 asked_pages)
{
	struct adapter_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);

	if (!mr)
		return NULL;
	mr->dev = dev;
	mr->asked_pages = asked_pages;
	mr->max_pages = asked_pages;
	if (dev->profile->page_list_align)
		mr->max_pages = ALIGN(asked_pages, dev->profile->page_list_align);
	if (adapter_has(dev, QUIRK_PAGE_LIST_OVERRUNS))
		mr->max_pages = roundup_pow_of_two(asked_pages);
	mr->carrier_pages = mr->max_pages;

	mr->pages = kvmalloc_array(mr->max_pages, sizeof(*mr->pages), GFP_KERNEL);
	if (!mr->pages || reserve_pieces(mr, mr->max_pages)) {
		free_mr(mr);
		return NULL;
	}
	return mr;
}

static int add_carrier_mr(struct adapter_mr *mr, struct ib_pd *pd)
{
	struct adapter_device *dev = mr->dev;
	struct ib_mr *carrier = dev->carrier.alloc_mr(pd, IB_MR_TYPE_MEM_REG, mr->max_pages);
	int err;

	if (IS_ERR(carrier))
		return PTR_ERR(carrier);
	carrier->device = pd->device;
	carrier->pd = pd;
	carrier->type = IB_MR_TYPE_MEM_REG;
	mr->carrier = carrier;
	mr->key = carrier->rkey;
	mr->ib.lkey = carrier->lkey;
	mr->ib.rkey = carrier->rkey;

	err = xa_insert_irq(&dev->mrs, index_of(mr->key), mr, GFP_KERNEL);
	if (err)
		dev->carrier.dereg_mr(carrier, NULL);
	return err;
}

struct ib_mr *adapter_mr_alloc(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct adapter_device *dev = adapter_device_of(pd->device);
	u32 limit = dev->profile->max_alloc_pages;
	struct adapter_mr *mr;
	int err = -ENOMEM;

	if (type != IB_MR_TYPE_MEM_REG || !max_pages || (limit && max_pages > limit))
		return ERR_PTR(-EINVAL);
	adapter_device_command(dev, COMMAND_MR);
	if (atomic_inc_return(&dev->nr_mrs) > dev->ib->attrs.max_mr)
		goto uncount;
	mr = new_mr(dev, max_pages);
	if (!mr)
		goto uncount;
	err = add_carrier_mr(mr, pd);
	if (err)
		goto free_mr;
	atomic_inc(&adapter_debugfs.mrs);
	return &mr->ib;

free_mr:
	free_mr(mr);
uncount:
	atomic_dec(&dev->nr_mrs);
	return ERR_PTR(err);
}

int adapter_mr_dereg(struct ib_mr *ib, struct ib_udata *udata)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_mr *mr;
	int err;

	/* The others are user programs' MRs, and the one behind each PD's local DMA lkey. */
	if (udata || ib->type != IB_MR_TYPE_MEM_REG)
		return dev->carrier.dereg_mr(ib, udata);
	adapter_device_command(dev, COMMAND_MR);
	if (adapter_should_fail(&adapter_debugfs.fail_dereg_mr))
		return -EIO;

	mr = mr_of(ib);
	xa_lock_irq(&dev->mrs);
	make_free(mr);
	__xa_erase(&dev->mrs, index_of(mr->key));
	xa_unlock_irq(&dev->mrs);

	err = dev->carrier.dereg_mr(mr->carrier, NULL);
	WARN_ONCE(err, "xrma_adapter: the carrier has kept an MR: %d\n", err);
	free_mr(mr);
	atomic_dec(&dev->nr_mrs);
	atomic_dec(&adapter_debugfs.mrs);
	return 0;
}

/*
 * The carrier is given small pages, since a large one need not be contiguous behind an IOMMU, and
 * posting cannot allocate. rxe enlarges its list when it is asked to map large pages, even none.
 */
static int reserve_small_pages(struct adapter_mr *mr)
{
	u64 pages = PFN_UP(mr->ib.length + offset_in_page(mr->ib.iova));
	u64 factor;

	if (adapter_is_iwarp(mr->dev) || pages <= mr->max_pages)
		return 0;
	if (pages > mr->carrier_pages) {
		factor = roundup_pow_of_two(DIV_ROUND_UP(pages, mr->max_pages));
		if (factor * mr->max_pages > RXE_MAX_PAGES)
			return -ENOMEM;
		mr->carrier->page_size = factor * PAGE_SIZE;
		if (mr->dev->carrier.map_mr_sg(mr->carrier, mr->pieces, 0, NULL) == -ENOMEM)
			return -ENOMEM;
		mr->carrier_pages = factor * mr->max_pages;
	}
	return adapter_dma_scatters() ? reserve_pieces(mr, pages) : 0;
}

static int set_page(struct ib_mr *ib, u64 address)
{
	struct adapter_mr *mr = mr_of(ib);

	if (mr->nr_pages == mr->max_pages)
		return -ENOMEM;
	mr->pages[mr->nr_pages++] = address;
	return 0;
}

int adapter_mr_map(struct ib_mr *ib, struct scatterlist *sg, int count, unsigned int *offset)
{
	struct adapter_mr *mr = mr_of(ib);
	struct adapter_device *dev = mr->dev;
	u32 align = dev->profile->map_offset_align;
	unsigned long flags;
	int mapped, err;

	might_sleep_if(adapter_has(dev, QUIRK_MAP_SLEEPS));
	if (align && offset && !IS_ALIGNED(*offset, align))
		return 0;
	if (ADAPTER_BROKEN(dev, !is_power_of_2(ib->page_size) ||
			   !(ib->page_size & dev->ib->attrs.page_size_cap),
			   "an MR's page size must be one of page_size_cap"))
		return -EINVAL;
	xa_lock_irqsave(&dev->mrs, flags);
	ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_PAGE_LIST_IS_LIVE) && is_open_to_peers(mr),
		       "mapping an MR that is still valid opens the new pages to the old rkey");
	xa_unlock_irqrestore(&dev->mrs, flags);

	mr->nr_pages = 0;
	mapped = ib_sg_to_pages(ib, sg, count, offset, set_page);
	if (mapped < 0)
		return mapped;
	mr->mapped_iova = ib->iova;
	ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_PAGE_LIST_OVERRUNS) &&
		       mr->nr_pages > mr->asked_pages,
		       "mapping more pages than ib_alloc_mr() was asked for overruns an array");
	err = reserve_small_pages(mr);
	if (err) {
		mr->nr_pages = 0;
		return err;
	}
	return mapped;
}

u32 adapter_mr_pages(struct ib_mr *ib)
{
	return mr_of(ib)->nr_pages;
}

/* Returns the key that the carrier's MR has once all that has been posted has run. */
u32 adapter_mr_carrier_key(struct ib_mr *ib)
{
	return READ_ONCE(mr_of(ib)->key);
}

/* Appends the memory at some DMA addresses to the MR's pieces, of which there are @count. */
static bool add_pieces(struct adapter_mr *mr, u64 dma, u64 length, u32 *count)
{
	while (length) {
		u64 virt, bytes = adapter_dma_translate(dma, length, &virt, &mr->ends);

		if (ADAPTER_BROKEN(mr->dev, !bytes, "a page of an MR is not mapped for DMA"))
			return false;
		if (WARN_ON_ONCE(*count == mr->max_pieces))
			return false;
		sg_dma_address(&mr->pieces[*count]) = virt;
		sg_dma_len(&mr->pieces[*count]) = bytes;
		++*count;
		dma += bytes;
		length -= bytes;
	}
	return true;
}

/* A device finds the first byte in the first page, at the offset that the iova has in a page. */
static bool map_carrier_mr(struct adapter_mr *mr)
{
	u64 page_size = mr->ib.page_size, left = mr->ib.length;
	u64 offset = mr->ib.iova & (page_size - 1);
	u32 count = 0;

	ADAPTER_BROKEN(mr->dev, (mr->mapped_iova & (page_size - 1)) != offset,
		       "an MR's iova must keep the offset in a page that it was mapped with");
	if (!left || offset + left > mr->nr_pages * page_size)
		return false;

	mr->ends = (struct adapter_dma_ends){};
	for (u32 i = 0; left; i++) {
		u64 bytes = min(left, page_size - offset);

		if (!add_pieces(mr, mr->pages[i] + offset, bytes, &count))
			return false;
		left -= bytes;
		offset = 0;
	}
	mr->carrier->page_size = PAGE_SIZE;
	if (mr->dev->carrier.map_mr_sg(mr->carrier, mr->pieces, count, NULL) != count)
		return false;
	mr->carrier->iova = mr->ib.iova;
	return true;
}

static void check_registration(struct adapter_mr *mr, const struct ib_reg_wr *wr)
{
	struct adapter_device *dev = mr->dev;

	ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_REG_MR_HAS_NO_PAGE_SIZE) &&
		       mr->ib.page_size != PAGE_SIZE,
		       "a REG_MR carries no page size, so the device takes each page as small");
	ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_REG_MR_HAS_SHORT_LENGTH) &&
		       mr->ib.length > U32_MAX, "a REG_MR carries only 32 bits of the length");
	ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_REG_MR_TAKES_MR_KEY) && mr->nr_pages <= 2 &&
		       wr->key != mr->ib.rkey,
		       "a REG_MR of one or two pages takes the MR's rkey, not the request's key");
}

/**
 * adapter_mr_prepare_registration() - turn a caller's REG_MR into the carrier's
 * @qp: the QP that it is posted to
 * @wr: the carrier's copy of the request
 *
 * mlx5 asks its device to fail a REG_MR of an MR that is not free. The other drivers leave that to
 * their devices, of which the InfiniBand and the iWARP verbs both demand it.
 *
 * Return: False if the device would fail the request.
 */
bool adapter_mr_prepare_registration(struct adapter_qp *qp, struct ib_reg_wr *wr)
{
	struct adapter_mr *mr = mr_of(wr->mr);
	struct adapter_device *dev = mr->dev;
	bool allowed;

	check_registration(mr, wr);
	xa_lock(&dev->mrs);
	allowed = mr->state != MR_VALID && index_of(wr->key) == index_of(mr->key) &&
		  mr->ib.pd == qp->ib->pd;
	ADAPTER_BROKEN(dev, mr->state == MR_INVALIDATING && mr->invalidator != qp->id,
		       "a REG_MR can overtake an invalidation that is outstanding on another QP");
	if (ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_ATOMIC_RIGHT_STAYS) &&
			   (mr->access & ~wr->access & IB_ACCESS_REMOTE_ATOMIC),
			   "a REG_MR leaves an MR the atomic right of its last use"))
		wr->access |= IB_ACCESS_REMOTE_ATOMIC;
	xa_unlock(&dev->mrs);

	/* irdma and cxgb4 drop this right, and siw cannot carry it for erdma. */
	if (adapter_is_iwarp(dev))
		wr->access &= ~IB_ACCESS_REMOTE_ATOMIC;
	wr->mr = mr->carrier;
	return allowed && map_carrier_mr(mr);
}

void adapter_mr_registered(struct ib_mr *ib, u32 key, int access)
{
	struct adapter_mr *mr = mr_of(ib);

	xa_lock(&mr->dev->mrs);
	count_rights(mr, -1);
	mr->state = MR_VALID;
	mr->registration++;
	mr->key = key;
	mr->access = access;
	mr->user = 0;
	count_rights(mr, 1);
	xa_unlock(&mr->dev->mrs);
}

/*
 * Notes the MRs that a request's SGEs lie in, and returns false if the device would fail it. In
 * iWARP the answer to a READ is a write by the peer, so the sink needs the right to that, which
 * the local DMA lkey lacks. The carriers check the other rights themselves.
 */
bool adapter_mr_use(struct adapter_qp *qp, const struct adapter_entry *entry,
		    const struct ib_send_wr *wr)
{
	struct adapter_device *dev = qp->dev;
	bool peer_writes = adapter_is_iwarp(dev) && adapter_is_read(wr) && entry->length;
	bool allowed = true;

	xa_lock(&dev->mrs);
	for (int i = 0; i < wr->num_sge; i++) {
		struct adapter_mr *mr = find(dev, wr->sg_list[i].lkey);

		if (peer_writes && (!mr || !(mr->access & IB_ACCESS_REMOTE_WRITE)))
			allowed = false;
		if (mr) {
			mr->user = qp->id;
			mr->use = entry->number;
		}
	}
	xa_unlock(&dev->mrs);
	return allowed;
}

static bool waits_for_earlier_requests(struct adapter_device *dev, const struct ib_send_wr *wr)
{
	if (adapter_has(dev, QUIRK_LOCAL_INV_IS_ORDERED))
		return true;
	return (wr->send_flags & IB_SEND_FENCE) && !adapter_has(dev, QUIRK_LOCAL_INV_IGNORES_FENCE);
}

/* Returns false if the device would fail this LOCAL_INV. An MR that is free may be invalidated. */
bool adapter_mr_may_invalidate(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	struct adapter_device *dev = qp->dev;
	struct adapter_mr *mr;
	bool allowed;

	xa_lock(&dev->mrs);
	mr = find(dev, wr->ex.invalidate_rkey);
	allowed = mr && (mr->state == MR_FREE || mr->key == wr->ex.invalidate_rkey);
	ADAPTER_BROKEN(dev, allowed && !qp->stopped && mr->user == qp->id &&
		       adapter_queue_is_outstanding(&qp->sq, mr->use) &&
		       !waits_for_earlier_requests(dev, wr),
		       "a LOCAL_INV can overtake an outstanding request that uses its MR");
	xa_unlock(&dev->mrs);
	return allowed;
}

void adapter_mr_begin_invalidation(struct adapter_qp *qp, struct adapter_entry *entry, u32 key)
{
	struct adapter_mr *mr;

	xa_lock(&qp->dev->mrs);
	mr = find(qp->dev, key);
	if (mr && mr->state != MR_FREE) {
		mr->state = MR_INVALIDATING;
		mr->invalidator = qp->id;
		entry->invalidated_key = key;
		entry->registration = mr->registration;
	}
	xa_unlock(&qp->dev->mrs);
}

/* By now the MR may have been registered again, or deregistered. */
void adapter_mr_end_invalidation(struct adapter_device *dev, u32 key, u32 registration, bool ran)
{
	struct adapter_mr *mr;

	xa_lock(&dev->mrs);
	mr = find(dev, key);
	if (mr && mr->key == key && mr->registration == registration && mr->state != MR_FREE) {
		if (ran)
			make_free(mr);
		else
			mr->state = MR_VALID;
	}
	xa_unlock(&dev->mrs);
}

void adapter_mr_invalidated_by_peer(struct adapter_device *dev, u32 key)
{
	struct adapter_mr *mr;

	xa_lock(&dev->mrs);
	mr = find(dev, key);
	if (mr && mr->key == key)
		make_free(mr);
	xa_unlock(&dev->mrs);
}
