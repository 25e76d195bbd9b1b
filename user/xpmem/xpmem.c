// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * libxpmem over /dev/xrma. A segid is a region's random id. An apid only
 * remembers one: the kernel checks the mode again on every attach.
 */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/xrma.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xpmem.h>

#include "../lib/wiped.h"

#define XPMEM_VERSION 0x27004

/* Not in the header, but programs test for the library by linking against it. */
int xpmem_init(void);

struct permit {
	xpmem_apid_t apid;
	xpmem_segid_t segid;
	unsigned int rights;
	struct attachment *attachments;
};

struct attachment {
	uintptr_t start;
	uintptr_t end;
	struct attachment *next;
	struct attachment **link;
};

/* In a page that fork wipes, so that a child starts afresh */
struct state {
	pthread_mutex_t lock;
	bool open;
	int fd;
	uint64_t address_limit;
	xpmem_apid_t last_apid;
	void *permits;			/* tsearch() trees */
	void *attachments;
};

static struct xrma_wiped wiped;
static struct state *state;
static uintptr_t page_mask;
static pthread_once_t state_once = PTHREAD_ONCE_INIT;

static int fail(int err)
{
	errno = err;
	return -1;
}

/* The kernel's reasons, as XPMEM's callers know them */
static int translate(int err)
{
	switch (err) {
	case EKEYREVOKED:
	case EKEYREJECTED:
	case EOWNERDEAD:
		return ENOENT;
	case ERANGE:
	case EOVERFLOW:
	case EDOM:
		return EINVAL;
	case EPERM:
		return EACCES;
	case EDQUOT:
		return ENOMEM;
	default:
		return err;
	}
}

static void state_place(void)
{
	page_mask = (uintptr_t)getpagesize() - 1;
	state = xrma_wiped_page(&wiped);
}

static int state_open(void)
{
	struct xrma_info info = {};

	state->fd = open("/dev/xrma", O_RDWR | O_CLOEXEC);
	if (state->fd < 0)
		return errno == ENODEV ? ENOENT : translate(errno);
	if (ioctl(state->fd, XRMA_IOC_INFO, &info)) {
		close(state->fd);
		return ENOENT;
	}
	state->address_limit = info.address_limit;
	__atomic_store_n(&state->open, true, __ATOMIC_RELEASE);
	return 0;
}

int xpmem_init(void)
{
	int err = 0;

	pthread_once(&state_once, state_place);
	if (!state)
		return fail(ENOMEM);
	if (__atomic_load_n(&state->open, __ATOMIC_ACQUIRE))
		return 0;
	pthread_mutex_lock(&state->lock);
	if (!state->open)
		err = state_open();
	pthread_mutex_unlock(&state->lock);
	return err ? fail(err) : 0;
}

static struct xrma_key key_of(xpmem_segid_t segid)
{
	return (struct xrma_key) {
		.magic = htole32(XRMA_KEY_MAGIC),
		.version = XRMA_KEY_VERSION,
		.kind = XRMA_KEY_MODE,
		.id = htole64(segid),
		.end = htole32(XRMA_KEY_MAGIC),
	};
}

static int compare_permits(const void *left, const void *right)
{
	const struct permit *a = left, *b = right;

	return a->apid < b->apid ? -1 : a->apid > b->apid;
}

static int compare_attachments(const void *left, const void *right)
{
	const struct attachment *a = left, *b = right;

	return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct permit *find_permit(xpmem_apid_t apid)
{
	struct permit probe = { .apid = apid };
	struct permit **node = tfind(&probe, &state->permits, compare_permits);

	return node ? *node : NULL;
}

static void forget(struct attachment *attachment)
{
	tdelete(attachment, &state->attachments, compare_attachments);
	*attachment->link = attachment->next;
	if (attachment->next)
		attachment->next->link = attachment->link;
	free(attachment);
}

static void forget_range(uintptr_t start, uintptr_t end)
{
	struct attachment probe = { .start = start, .end = end }, **node;

	while ((node = tfind(&probe, &state->attachments, compare_attachments)))
		forget(*node);
}

static int unmap(uintptr_t addr, size_t len, xpmem_segid_t segid)
{
	struct xrma_detach_args args = { addr, len, (uint64_t)segid };

	return ioctl(state->fd, XRMA_IOC_DETACH, &args) && errno != ENXIO ? errno : 0;
}

int xpmem_version(void)
{
	return xpmem_init() ? -1 : XPMEM_VERSION;
}

xpmem_segid_t xpmem_make(void *vaddr, size_t size, int permit_type, void *permit_value)
{
	struct xrma_export_args args = {
		.addr = (uintptr_t)vaddr,
		.length = size,
		.flags = XRMA_READ | XRMA_WRITE | XRMA_EXPORT_MODE | XRMA_EXPORT_LINGER,
		.mode = (uint32_t)(uintptr_t)permit_value,
	};

	if (xpmem_init())
		return -1;
	if (size == XPMEM_MAXADDR_SIZE && args.addr < state->address_limit)
		args.length = state->address_limit - args.addr;
	if (permit_type != XPMEM_PERMIT_MODE || (uintptr_t)permit_value > 0777 ||
	    (args.addr | args.length) & page_mask)
		return fail(EINVAL);
	if (ioctl(state->fd, XRMA_IOC_EXPORT, &args))
		return fail(translate(errno));
	return (xpmem_segid_t)le64toh(args.key.id);
}

int xpmem_remove(xpmem_segid_t segid)
{
	struct xrma_key_args args = { .key = key_of(segid) };

	if (xpmem_init())
		return -1;
	if (segid < 1)
		return fail(EINVAL);
	return ioctl(state->fd, XRMA_IOC_REVOKE, &args) ? fail(translate(errno)) : 0;
}

xpmem_apid_t xpmem_get(xpmem_segid_t segid, int flags, int permit_type, void *permit_value)
{
	unsigned int rights = flags == XPMEM_RDWR ? XRMA_READ | XRMA_WRITE : XRMA_READ;
	struct xrma_key_args args = { .key = key_of(segid), .flags = rights };
	struct permit *permit;
	xpmem_apid_t apid;

	if (xpmem_init())
		return -1;
	if (segid < 1 || flags < 0 || flags > XPMEM_RDWR || permit_type != XPMEM_PERMIT_MODE)
		return fail(EINVAL);
	if (ioctl(state->fd, XRMA_IOC_QUERY, &args))
		return fail(translate(errno));
	permit = malloc(sizeof(*permit));
	if (!permit)
		return -1;

	pthread_mutex_lock(&state->lock);
	apid = ++state->last_apid;
	*permit = (struct permit) { apid, segid, rights };
	if (!tsearch(permit, &state->permits, compare_permits)) {
		free(permit);
		apid = fail(ENOMEM);
	}
	pthread_mutex_unlock(&state->lock);
	return apid;
}

/* Succeeds even if the owner has gone, which callers count on when they finish. */
int xpmem_release(xpmem_apid_t apid)
{
	struct permit *permit;

	if (xpmem_init())
		return -1;
	if (apid < 1)
		return fail(EINVAL);

	pthread_mutex_lock(&state->lock);
	permit = find_permit(apid);
	if (permit) {
		tdelete(permit, &state->permits, compare_permits);
		for (struct attachment *each = permit->attachments, *next; each; each = next) {
			next = each->next;
			unmap(each->start, each->end - each->start, permit->segid);
			forget(each);
		}
	}
	pthread_mutex_unlock(&state->lock);
	if (!permit)
		return fail(ENOENT);
	free(permit);
	return 0;
}

static int attach(struct permit *permit, struct xrma_attach_args *args)
{
	struct attachment *attachment = malloc(sizeof(*attachment));

	args->key = key_of(permit->segid);
	args->flags |= permit->rights;
	if (!attachment || ioctl(state->fd, XRMA_IOC_ATTACH, args)) {
		int err = translate(errno);

		free(attachment);
		return err;
	}

	*attachment = (struct attachment) {
		args->addr, args->addr + args->length, NULL, &permit->attachments,
	};
	/* What was recorded here has been unmapped by the caller. */
	forget_range(attachment->start, attachment->end);
	if (!tsearch(attachment, &state->attachments, compare_attachments)) {
		free(attachment);
		unmap(args->addr, 0, 0);
		return ENOMEM;
	}
	attachment->next = permit->attachments;
	if (attachment->next)
		attachment->next->link = &attachment->next;
	permit->attachments = attachment;
	return 0;
}

void *xpmem_attach(struct xpmem_addr addr, size_t size, void *vaddr)
{
	struct xrma_attach_args args = {
		.offset = (uint64_t)addr.offset,
		.addr = (uintptr_t)vaddr,
		.flags = vaddr ? XRMA_ATTACH_FIXED : 0,
	};
	struct permit *permit;
	int err = EINVAL;

	if (xpmem_init())
		return MAP_FAILED;
	args.length = (size + page_mask) & ~page_mask;
	if (addr.apid > 0 && !((args.offset | args.addr) & page_mask)) {
		pthread_mutex_lock(&state->lock);
		permit = find_permit(addr.apid);
		err = permit ? attach(permit, &args) : ENOENT;
		pthread_mutex_unlock(&state->lock);
	}
	if (!err)
		return (void *)(uintptr_t)args.addr;
	errno = err;
	return MAP_FAILED;
}

int xpmem_detach(void *vaddr)
{
	int err;

	if (xpmem_init())
		return -1;
	pthread_mutex_lock(&state->lock);
	err = unmap((uintptr_t)vaddr, 0, 0);
	if (!err)
		forget_range((uintptr_t)vaddr, (uintptr_t)vaddr + 1);
	pthread_mutex_unlock(&state->lock);
	return err ? fail(err) : 0;
}
