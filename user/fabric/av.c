// SPDX-License-Identifier: LGPL-2.1-or-later
/* Address vectors. Both types are tables. An address that is inserted again keeps its index. */
#include <inttypes.h>
#include <search.h>
#include <stdio.h>

#include "endpoint.h"

#define FNV_OFFSET_BASIS 0xcbf29ce484222325ULL
#define FNV_PRIME	 0x100000001b3ULL

static struct xfi_av *xfi_av(struct fid_av *fid)
{
	return container_of(fid, struct xfi_av, fid);
}

/* Most of an address is random, so its FNV-1a hash tells it from others. An identity is never 0. */
uint64_t xfi_identity(const struct xrma_short_address *address)
{
	uint64_t hash = FNV_OFFSET_BASIS;

	for (size_t i = 0; i < sizeof(address->bytes); i++)
		hash = (hash ^ address->bytes[i]) * FNV_PRIME;
	return hash ? hash : 1;
}

static int xfi_av_compare(const void *left, const void *right)
{
	const struct xfi_address *a = left, *b = right;

	return (a->identity > b->identity) - (a->identity < b->identity);
}

fi_addr_t xfi_av_find(const struct xfi_av *av, uint64_t identity)
{
	struct xfi_address wanted = { identity }, **found;

	found = tfind(&wanted, &av->by_identity, xfi_av_compare);
	return found ? (*found)->index : FI_ADDR_NOTAVAIL;
}

/* Leaves first_free at a free index of the table. */
static bool xfi_av_make_room(struct xfi_av *av)
{
	size_t size = 2 * av->size + 16;
	struct xfi_address **table;

	while (xfi_av_entry(av, av->first_free))
		av->first_free++;
	if (av->first_free < av->size)
		return true;
	table = reallocarray(av->table, size, sizeof(void *));
	if (!table)
		return false;
	memset(table + av->size, 0, (size - av->size) * sizeof(void *));
	av->table = table;
	av->size = size;
	return true;
}

static fi_addr_t xfi_av_add(struct xfi_av *av, const void *bytes)
{
	struct xfi_address *new = malloc(sizeof(*new)), **found = NULL;

	if (new && xfi_av_make_room(av)) {
		memcpy(&new->bytes, bytes, sizeof(new->bytes));
		new->identity = xfi_identity(&new->bytes);
		new->index = av->first_free;
		new->insertions = 0;
		found = tsearch(new, &av->by_identity, xfi_av_compare);
	}
	if (found && *found == new)
		av->table[new->index] = new;
	else
		free(new);
	if (!found)
		return FI_ADDR_NOTAVAIL;
	(*found)->insertions++;
	return (*found)->index;
}

/* An address is checked when it is first used, and a bad one fails that operation. */
static int xfi_av_insert(struct fid_av *fid, const void *addr, size_t count, fi_addr_t *indices,
			 uint64_t flags, void *context)
{
	struct xfi_av *av = xfi_av(fid);
	int *errors = context, inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return -FI_EBADFLAGS;
	pthread_mutex_lock(&av->domain->lock);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t index =
			xfi_av_add(av, (const char *)addr + i * sizeof(struct xrma_short_address));

		inserted += index != FI_ADDR_NOTAVAIL;
		if (indices)
			indices[i] = index;
		if (flags & FI_SYNC_ERR)
			errors[i] = index == FI_ADDR_NOTAVAIL ? FI_ENOMEM : 0;
	}
	pthread_mutex_unlock(&av->domain->lock);
	return inserted;
}

static void xfi_av_erase(struct xfi_av *av, struct xfi_address *address)
{
	struct xfi_ep *ep;

	LIST_FOREACH(ep, &av->eps, av_link)
		xfi_peer_remove(ep, address);
	av->table[address->index] = NULL;
	if (address->index < av->first_free)
		av->first_free = address->index;
	tdelete(address, &av->by_identity, xfi_av_compare);
	free(address);
}

static int xfi_av_remove(struct fid_av *fid, fi_addr_t *indices, size_t count, uint64_t flags)
{
	struct xfi_av *av = xfi_av(fid);
	int err = 0;

	if (flags)
		return -FI_EBADFLAGS;
	pthread_mutex_lock(&av->domain->lock);
	for (size_t i = 0; i < count; i++) {
		struct xfi_address *address = xfi_av_entry(av, indices[i]);

		if (!address)
			err = -FI_EINVAL;
		else if (!--address->insertions)
			xfi_av_erase(av, address);
	}
	pthread_mutex_unlock(&av->domain->lock);
	return err;
}

/* Copies as much of @address as fits, and gives its whole length. Returns whether all fitted. */
bool xfi_copy_address(const struct xrma_short_address *address, void *to, size_t *len)
{
	bool fits = *len >= sizeof(*address);

	if (*len)
		memcpy(to, address, fits ? sizeof(*address) : *len);
	*len = sizeof(*address);
	return fits;
}

static int xfi_av_lookup(struct fid_av *fid, fi_addr_t index, void *addr, size_t *len)
{
	struct xfi_av *av = xfi_av(fid);
	struct xfi_address *address;

	pthread_mutex_lock(&av->domain->lock);
	address = xfi_av_entry(av, index);
	if (address)
		xfi_copy_address(&address->bytes, addr, len);
	pthread_mutex_unlock(&av->domain->lock);
	return address ? 0 : -FI_EINVAL;
}

/* An address holds a secret, so its text gives only the identity. */
static const char *xfi_av_straddr(struct fid_av *fid, const void *addr, char *buf, size_t *len)
{
	struct xrma_short_address address;

	memcpy(&address, addr, sizeof(address));
	*len = (size_t)snprintf(buf, *len, "xrma://%016" PRIx64, xfi_identity(&address)) + 1;
	return buf;
}

static int xfi_av_close(struct fid *fid)
{
	struct xfi_av *av = container_of(fid, struct xfi_av, fid.fid);
	int err = xfi_domain_remove_user(av->domain, &av->nr_eps);

	if (err)
		return err;
	tdestroy(av->by_identity, free);
	free(av->table);
	free(av);
	return 0;
}

static struct fi_ops xfi_av_fid_ops = XFI_FID_OPS(xfi_av_close, XFI_UNSUPPORTED, XFI_UNSUPPORTED);

static struct fi_ops_av xfi_av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = xfi_av_insert,
	.insertsvc = XFI_UNSUPPORTED,
	.insertsym = XFI_UNSUPPORTED,
	.remove = xfi_av_remove,
	.lookup = xfi_av_lookup,
	.straddr = xfi_av_straddr,
};

int xfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context)
{
	struct xfi_av *av;

	if (attr->name || attr->rx_ctx_bits || attr->flags & ~FI_SYMMETRIC)
		return -FI_ENOSYS;
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid.fid = (struct fid) { FI_CLASS_AV, context, &xfi_av_fid_ops };
	av->fid.ops = &xfi_av_ops;
	av->domain = xfi_domain(domain);
	xfi_domain_add_user(av->domain);
	*fid = &av->fid;
	return 0;
}
