// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Windows, through the XPMEM interface, so that one binary runs on both libraries.
 *
 *	touch BYTES ROUNDS small|huge	us to attach, read each page, and detach
 *	faults BYTES			page faults that doing so once takes
 *	churn none|exported|WINDOWS	us for the owner to map, touch and unmap a page
 *	many WINDOWS			us to attach and detach each of that many
 *	window-bytes			kernel memory for each of 20,000 windows
 *	peer-bytes			memory for each of 1,000 peers with nothing attached
 */
#include <malloc.h>
#include <sys/resource.h>
#include <xpmem.h>

#include "bench.h"

#define MODE ((void *)0600)

static struct {
	xpmem_segid_t segid;
	char *buf;
} *owner;

static void export_all(size_t len, bool huge)
{
	owner->buf = buffer(len, huge);
	owner->segid = xpmem_make(NULL, XPMEM_MAXADDR_SIZE, XPMEM_PERMIT_MODE, MODE);
	need(owner->segid > 0);
}

static pid_t start_owner(size_t len, bool huge)
{
	pid_t pid = start_peer();

	if (pid)
		return pid;
	export_all(len, huge);
	stand_by();
}

static xpmem_apid_t permit(void)
{
	xpmem_apid_t apid = xpmem_get(owner->segid, XPMEM_RDWR, XPMEM_PERMIT_MODE, MODE);

	need(apid > 0);
	return apid;
}

static char *attach(xpmem_apid_t apid, size_t offset, size_t len)
{
	char *window = xpmem_attach((struct xpmem_addr) { apid, (off_t)(owner->buf + offset) }, len,
				    NULL);

	need(window != MAP_FAILED);
	return window;
}

static void touch_once(xpmem_apid_t apid, size_t len)
{
	char *window = attach(apid, 0, len);
	size_t sum = 0;

	for (size_t at = 0; at < len; at += PAGE)
		sum += window[at];
	need(sum == len / PAGE && !xpmem_detach(window));
}

static int touch(size_t len, size_t rounds, bool huge)
{
	pid_t pid = start_owner(len, huge);
	xpmem_apid_t apid = permit();
	double start;

	touch_once(apid, len);
	start = now_us();
	for (size_t i = 0; i < rounds; i++)
		touch_once(apid, len);
	return report((now_us() - start) / (double)rounds, pid);
}

/* As the process's own accounting sees them, whichever driver serves them */
static int faults(size_t len)
{
	pid_t pid = start_owner(len, false);
	xpmem_apid_t apid = permit();
	struct rusage before, after;

	touch_once(apid, PAGE);
	getrusage(RUSAGE_SELF, &before);
	touch_once(apid, len);
	getrusage(RUSAGE_SELF, &after);
	return report((double)(after.ru_minflt + after.ru_majflt - before.ru_minflt -
			       before.ru_majflt), pid);
}

static int churn(const char *how)
{
	size_t windows = number(how), rounds = 0;
	double start;
	pid_t pid = 0;

	if (strcmp(how, "none") != 0)
		export_all((windows + 1) * PAGE, false);
	if (windows) {
		pid = start_peer();
		if (!pid) {
			xpmem_apid_t apid = permit();

			for (size_t i = 0; i < windows; i++)
				need(*attach(apid, i * PAGE, PAGE) == 1);
			stand_by();
		}
	}
	for (start = now_us(); now_us() - start < 400000; rounds++) {
		char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1, 0);

		*page = 1;
		munmap(page, PAGE);
	}
	return report((now_us() - start) / (double)rounds, pid);
}

static int many(size_t nr)
{
	pid_t pid = start_owner(1000 * PAGE, false);
	char **windows = calloc(nr, sizeof(*windows));
	xpmem_apid_t apid = permit();
	double start = now_us();

	for (size_t i = 0; i < nr; i++)
		windows[i] = attach(apid, i % 1000 * PAGE, PAGE);
	for (size_t i = 0; i < nr; i++)
		need(!xpmem_detach(windows[i]));
	free(windows);
	return report((now_us() - start) / (double)nr, pid);
}

static int window_bytes(void)
{
	const size_t nr = 20000;
	pid_t pid = start_owner(PAGE, false);
	xpmem_apid_t apid = permit();
	double before = slab_bytes();

	for (size_t i = 0; i < nr; i++)
		need(*attach(apid, 0, PAGE) == 1);
	return report((slab_bytes() - before) / (double)nr, pid);
}

/* The attacher's heap, and all that the kernel gains meanwhile */
static int peer_bytes(void)
{
	enum { PEERS = 1000 };
	xpmem_segid_t *segids = shared(PEERS * sizeof(*segids));
	pid_t pid = start_peer();
	double before;

	if (!pid) {
		for (int i = 0; i < PEERS; i++)
			segids[i] = xpmem_make(NULL, XPMEM_MAXADDR_SIZE, XPMEM_PERMIT_MODE, MODE);
		stand_by();
	}
	need(xpmem_version() > 0);
	before = slab_bytes() + (double)mallinfo2().uordblks;
	for (int i = 0; i < PEERS; i++) {
		owner->segid = segids[i];
		permit();
	}
	return report((slab_bytes() + (double)mallinfo2().uordblks - before) / PEERS, pid);
}

int main(int argc, char **argv)
{
	owner = shared(sizeof(*owner));
	if (argc == 5 && !strcmp(argv[1], "touch"))
		return touch(number(argv[2]), number(argv[3]), !strcmp(argv[4], "huge"));
	if (argc == 3 && !strcmp(argv[1], "faults"))
		return faults(number(argv[2]));
	if (argc == 3 && !strcmp(argv[1], "churn"))
		return churn(argv[2]);
	if (argc == 3 && !strcmp(argv[1], "many") && number(argv[2]))
		return many(number(argv[2]));
	if (argc == 2 && !strcmp(argv[1], "window-bytes"))
		return window_bytes();
	if (argc == 2 && !strcmp(argv[1], "peer-bytes"))
		return peer_bytes();
	errx(2, "usage: window touch|faults|churn|many|window-bytes|peer-bytes [ARGUMENT]...");
}
