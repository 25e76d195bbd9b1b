// SPDX-License-Identifier: GPL-2.0
/*
 * Random changes and accesses, against a model of what each read must return.
 *
 * Two players each own an arena and use the other's. Both draw the same numbers,
 * so each can follow in its model what the other does. A round has two halves:
 *
 *	change	Each changes its arena, and reads the other's meanwhile. A byte that
 *		is read must be the old one, this round's, or zero.
 *	use	Each reads and writes the other's arena, which must match the model
 *		exactly, errors too. Then each compares its own with the model.
 *
 * Meanwhile both add to one counter, in every way at once, and no update may be lost.
 * Last, each sends tagged messages, and every receive must meet the one that the model says.
 *
 * One pair plays within the host, and with XRMA_TEST_PEER another plays with that
 * host. XRMA_SECONDS makes them go on for that long, and not for a number of rounds.
 */
#include "helpers.h"

#define HUGE	(2 * MIB)
#define ARENA	(2 * HUGE)
#define PAGES	(ARENA / PAGE)
#define MOST	(8 * PAGE)
#define ROUNDS	from_env("XRMA_ROUNDS", 30)
#define CHANGES	8
#define USES	160
#define MESSAGES 8
#define UNMAPPED (-1)

/* Far from where mmap looks, so that nothing else takes a hole */
static char * const arena = (char *)(1UL << 36);

struct model {
	char *bytes;
	int prot[ARENA / 4096];
	bool shared[ARENA / 4096];
};

static struct player {
	int side;
	long seed;
	long round;
	long checked;
	struct model models[2];
	struct xrma_ep *eps[2];		/* RDMA, and maybe a local one */
	int nr_eps;
	struct xrma_key ours;
	struct xrma_key theirs;
	struct xrma_key counter;	/* side 0 owns the word */
	uint64_t added;
	char *window;
	char *buf;
	char *got;
	struct xrma_queue *queue;
	char *outgoing;
	char *incoming;
} me;

#define verify(ok) verify_(ok, #ok, __LINE__)

static void verify_(bool ok, const char *what, int line)
{
	if (ok)
		return;
	printf("# wrong: line %d: %s: XRMA_SEED=%ld, round %ld, side %d: %m (%s)\n", line, what,
	       me.seed, me.round, me.side, xrma_error());
	fflush(stdout);
	_exit(1);
}

static uint64_t dice(int side, int half)
{
	uint64_t state = me.seed;

	return draw(&state, 0) + (me.round * 8 + side * 4 + half) * 0x2545f4914f6cdd1d;
}

/* What a change writes in this round */
static void stamp(char *to, size_t offset, size_t len)
{
	for (size_t at = 0; at < len; at += 8)
		*(uint64_t *)(to + at) = (offset + at + 1) * 0x9e3779b97f4a7c15 *
			(2 * me.round + 1);
}

static void *map_at(void *addr, size_t len, int flags)
{
	void *got = mmap(addr, len, PROT_RW, MAP_ANONYMOUS | flags | (addr ? MAP_FIXED : 0), -1, 0);

	verify(got != MAP_FAILED);
	return got;
}

static void model_map(struct model *m, size_t first, size_t nr, int prot, bool shared)
{
	memset(m->bytes + first * PAGE, 0, nr * PAGE);
	for (size_t i = first; i < first + nr; i++) {
		m->prot[i] = prot;
		m->shared[i] = shared;
	}
}

static void change_by_store(struct model *m, size_t first, size_t nr, bool real)
{
	for (size_t i = first; i < first + nr; i++) {
		if (m->prot[i] != PROT_RW)
			continue;
		stamp(m->bytes + i * PAGE, i * PAGE, PAGE);
		if (real)
			stamp(arena + i * PAGE, i * PAGE, PAGE);
	}
}

/* The child shares the pages while the parent writes to them. */
static void change_after_fork(struct model *m, size_t first, size_t nr, bool real)
{
	pid_t pid = real ? fork() : -1;

	while (!pid)
		pause();
	change_by_store(m, first, nr, real);
	if (real)
		verify(pid > 0 && !kill(pid, SIGKILL) && waitpid(pid, NULL, 0) == pid);
}

static void change_by_mremap(struct model *m, size_t first, size_t nr, bool real)
{
	char *fresh = real ? map_at(NULL, nr * PAGE, MAP_PRIVATE) : NULL;

	model_map(m, first, nr, PROT_RW, false);
	change_by_store(m, first, nr, false);
	if (!real)
		return;
	stamp(fresh, first * PAGE, nr * PAGE);
	verify(mremap(fresh, nr * PAGE, nr * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		      arena + first * PAGE) != MAP_FAILED);
}

static void change_by_discard(struct model *m, size_t first, size_t nr, bool real)
{
	for (size_t i = first; i < first + nr; i++) {
		if (m->prot[i] != PROT_RW)
			continue;
		memset(m->bytes + i * PAGE, 0, PAGE);
		if (real)
			verify(!madvise(arena + i * PAGE, PAGE,
					m->shared[i] ? MADV_REMOVE : MADV_DONTNEED));
	}
}

static void change_rights(struct model *m, size_t first, size_t nr, int prot, bool real)
{
	for (size_t i = first; i < first + nr; i++) {
		if (m->prot[i] == UNMAPPED)
			continue;
		m->prot[i] = prot;
		if (real)
			verify(!mprotect(arena + i * PAGE, PAGE, prot));
	}
}

/* Most of what happens is in a few places, so that changes meet warm caches. */
static size_t pick_page(uint64_t *dice)
{
	size_t page = draw(dice, 8) ? HUGE / PAGE - 24 + draw(dice, 48) : draw(dice, PAGES);

	return page < PAGES - 9 ? page : PAGES - 9;
}

static void change(struct model *m, uint64_t *dice, bool real)
{
	static const int harmless[] = { MADV_PAGEOUT, MADV_PAGEOUT, MADV_COLD, MADV_MERGEABLE };
	static const int prots[] = { PROT_RW, PROT_RW, PROT_READ, PROT_NONE };
	size_t first = pick_page(dice), nr = 1 + draw(dice, 8);
	int kind = draw(dice, 100), choice = draw(dice, 4);
	char *addr = arena + first * PAGE, *block = arena + first * PAGE / HUGE * HUGE;

	if (kind < 20) {
		model_map(m, first, nr, PROT_RW, !choice);
		if (real)
			map_at(addr, nr * PAGE, choice ? MAP_PRIVATE : MAP_SHARED);
		change_by_store(m, first, nr - choice % 2, real);
	} else if (kind < 25) {
		model_map(m, first, nr, UNMAPPED, false);
		verify(!real || !munmap(addr, nr * PAGE));
	} else if (kind < 40) {
		change_by_mremap(m, first, nr, real);
	} else if (kind < 50) {
		change_by_discard(m, first, nr, real);
	} else if (kind < 60) {
		change_rights(m, first, nr, prots[choice], real);
	} else if (kind < 63) {
		change_after_fork(m, first, nr, real);
	} else if (kind < 80) {
		change_by_store(m, first, nr, real);
	} else if (kind < 82) {
		model_map(m, (block - arena) / PAGE, HUGE / PAGE, PROT_RW, false);
		if (real)
			madvise(map_at(block, HUGE, MAP_PRIVATE), HUGE, MADV_HUGEPAGE);
		change_by_store(m, first, nr, real);
	} else if (!real) {
		return;
	} else if (kind < 95) {
		madvise(addr, nr * PAGE, harmless[choice]);
	} else if (kind < 98) {
		madvise(block, HUGE, MADV_COLLAPSE);
	} else {
		verify(!xrma_revoke(ctx, &me.ours) &&
		       !xrma_export(ctx, arena, ARENA, RW, &me.ours));
	}
}

/* Returns 0, or ENXIO for a fault. The first byte goes first: memcpy() may begin at the end. */
static int by_window(char *to, const char *from, size_t len)
{
	return (guarded_copy(to, from, 1) ?: guarded_copy(to, from, len)) == -SIGBUS ? ENXIO : 0;
}

/* Through an endpoint, or beyond those through the window. Returns an errno. */
static int move(int way, bool put, size_t offset, size_t len)
{
	if (way >= me.nr_eps)
		return put ? by_window(me.window + offset, me.buf, len) :
			     by_window(me.buf, me.window + offset, len);
	if (put)
		return xrma_put(me.eps[way], me.buf, len, &me.theirs, offset, 0) ? errno : 0;
	return xrma_get(me.eps[way], me.buf, len, &me.theirs, offset, 0) ? errno : 0;
}

static int pick_way(uint64_t *dice)
{
	return draw(dice, 3) % (me.window ? 3 : 1);
}

static void read_in_a_race(const struct model *old, uint64_t *dice)
{
	size_t offset = pick_page(dice) * PAGE, len = 8 + draw(dice, PAGE / 4) * 8;
	int err = move(pick_way(dice), false, offset, len);

	verify(!err || err == ENXIO || err == EKEYREVOKED);
	stamp(me.got, offset, len);
	if (!err && memcmp(me.buf, old->bytes + offset, len))
		for (size_t i = 0; i < len; i++)
			verify(!me.buf[i] || me.buf[i] == old->bytes[offset + i] ||
			       me.buf[i] == me.got[i]);
	me.checked++;
}

/* How many bytes from @offset have that access, up to @len */
static size_t reach(const struct model *m, size_t offset, size_t len, int prot)
{
	size_t at = offset;

	while (at < offset + len && m->prot[at / PAGE] != UNMAPPED && m->prot[at / PAGE] & prot)
		at = (at / PAGE + 1) * PAGE;
	return at - offset < len ? at - offset : len;
}

static void use(struct model *m, uint64_t *dice, bool real)
{
	size_t offset = pick_page(dice) * PAGE + draw(dice, PAGE);
	size_t len = 1 + draw(dice, draw(dice, 4) ? 256 : draw(dice, 4) ? PAGE : MOST);
	int kind = draw(dice, 16), way = pick_way(dice);
	bool put = kind < 5, fresh = !draw(dice, 16);
	size_t good = reach(m, offset, len, put || kind == 5 ? PROT_WRITE : PROT_READ);
	uint64_t value = draw(dice, 0), old;

	if (real && fresh)
		map_at(me.buf, MOST, MAP_PRIVATE);
	me.checked += real;
	if (put) {
		/* One that fails part of the way may leave what came before. */
		len = good ? good : len;
		fill(m->bytes + offset, good, value);
		if (real) {
			fill(me.buf, len, value);
			verify(move(way, true, offset, len) == (good ? 0 : ENXIO));
		}
	} else if (kind == 5) {
		uint64_t *word = (uint64_t *)(m->bytes + offset / 8 * 8);

		if (real && xrma_fetch_add(me.eps[way % me.nr_eps], &me.theirs, offset / 8 * 8, 8,
					   value, &old))
			verify(!good && errno == ENXIO);
		else if (real)
			verify(good && old == *word);
		*word += good ? value : 0;
	} else if (real) {
		verify(move(way, false, offset, len) == (good == len ? 0 : ENXIO));
		verify(good < len || !memcmp(me.buf, m->bytes + offset, len));
	}
}

static uint64_t *counter_word;

/* Adds to the counter by an instruction, or by any atomic through any endpoint. */
static void count(uint64_t *dice)
{
	struct xrma_ep *way = me.eps[draw(dice, me.nr_eps)];
	size_t size = draw(dice, 2) ? 4 : 8;
	uint64_t old, seen = 0;

	me.added++;
	me.checked++;
	if (!me.side) {
		__atomic_fetch_add(counter_word, 1, __ATOMIC_RELAXED);
		return;
	}
	switch (draw(dice, 3)) {
	case 0:
		verify(!xrma_fetch_add(way, &me.counter, 0, size, 1, NULL));
		break;
	case 1:
		verify(!xrma_swap(way, &me.counter, 0, size, 0, &old));
		verify(!xrma_fetch_add(way, &me.counter, 0, size, old + 1, NULL));
		break;
	default:
		do {
			old = seen;
			verify(!xrma_compare_swap(way, &me.counter, 0, size, old, old + 1, &seen));
		} while (seen != old);
	}
}

static void swap(void *note, size_t len)
{
	verify(!xrma_send(me.eps[0], note, len));
	verify(xrma_recv(me.eps[0], note, len, -1) == len);
}

/* Waits for the other. Returns whether either wants to stop. */
static bool meet(bool stop)
{
	bool theirs = stop;

	swap(&theirs, sizeof(theirs));
	return stop || theirs;
}

/* Waits for the other and takes its key, which is good until they next meet. */
static void swap_keys(void)
{
	struct xrma_key key = me.ours;

	swap(&key, sizeof(key));
	if (me.theirs.id && me.theirs.id != key.id)
		for (int way = 0; way < (me.window ? 3 : 1); way++, me.checked++)
			verify(move(way, false, HUGE, 1) == (way < 2 ? EKEYREVOKED : ENXIO));
	if (me.nr_eps > 1 && (me.theirs.id != key.id || me.round % 16 == 0)) {
		verify(!me.window || !xrma_detach(ctx, me.window));
		me.window = xrma_attach(ctx, &key, 0, ARENA,
					RW | (me.round % 32 ? XRMA_ATTACH_UNCACHED : 0));
		verify(me.window);
	}
	me.theirs = key;
}

/* Reading a page brings it in, so the rest of the arena is left alone most of the time. */
static void compare_own(const struct model *m, bool whole)
{
	size_t first = whole ? 0 : HUGE / PAGE - 24, end = whole ? PAGES : HUGE / PAGE + 32;

	for (size_t i = first; i < end; i++)
		if (m->prot[i] != UNMAPPED && m->prot[i])
			verify(!memcmp(arena + i * PAGE, m->bytes + i * PAGE, PAGE));
}

/* Neither side adds while they compare. */
static void check_counter(void)
{
	uint64_t theirs = me.added;

	swap(&theirs, sizeof(theirs));
	verify(me.side || *counter_word == me.added + theirs);
}

struct message {
	uint64_t tag;
	size_t len;
	uint64_t seed;
	bool taken;
};

/* Both draw the messages of @side. */
static void draw_messages(struct message *messages, int side)
{
	uint64_t own = dice(side, 3);

	for (struct message *m = messages; m < messages + MESSAGES; m++) {
		m->tag = draw(&own, 4);
		m->len = draw(&own, draw(&own, 2) ? 64 : draw(&own, 2) ? 4 * PAGE : MOST);
		m->seed = draw(&own, 0);
		m->taken = false;
	}
}

static struct xrma_sqe *post(enum xrma_opcode opcode, struct xrma_ep *way, char *bufs, int i,
			     size_t len)
{
	struct xrma_sqe *sqe = xrma_queue_next(me.queue);

	xrma_prep(sqe, opcode, way, bufs + i * MOST, len, NULL, 0)->user_data = i;
	return sqe;
}

/*
 * Posts a receive that some message is left for, and returns the one that it must meet: the
 * oldest that matches. That is so whether the messages or the receives come first.
 */
static struct message *post_receive(struct message *messages, struct xrma_ep *way, int i,
				    uint64_t *dice)
{
	struct message *m = &messages[draw(dice, MESSAGES)];
	uint64_t ignore = draw(dice, 2) ? 0 : draw(dice, 4), tag;

	while (m->taken)
		m = m + 1 < messages + MESSAGES ? m + 1 : messages;
	tag = m->tag;
	for (m = messages; m->taken || (m->tag ^ tag) & ~ignore; m++)
		;
	m->taken = true;
	xrma_prep_tag(post(XRMA_OP_RECV, way, me.incoming, i, MOST), tag, ignore);
	return m;
}

static void exchange_messages(uint64_t *dice)
{
	struct xrma_ep *way = me.eps[me.round % me.nr_eps];
	struct message ours[MESSAGES], theirs[MESSAGES], *due[MESSAGES];
	int sent = 0, posted = 0;
	struct xrma_wide_cqe done;

	draw_messages(ours, me.side);
	draw_messages(theirs, !me.side);
	if (!draw(dice, 4))
		map_at(me.outgoing, MESSAGES * MOST, MAP_PRIVATE);
	while (sent < MESSAGES || posted < MESSAGES) {
		if (posted == MESSAGES || (sent < MESSAGES && draw(dice, 2))) {
			fill(me.outgoing + sent * MOST, ours[sent].len, ours[sent].seed);
			xrma_prep_tag(post(XRMA_OP_SEND, way, me.outgoing, sent, ours[sent].len),
				      ours[sent].tag, 0);
			sent++;
		} else {
			due[posted] = post_receive(theirs, way, posted, dice);
			posted++;
		}
		verify(xrma_submit(me.queue) == 1);
	}
	for (int i = 0; i < 2 * MESSAGES; i++, me.checked++) {
		const struct message *m;

		verify(xrma_wait_wide(me.queue, &done, 1, 1, -1, 0) == 1 && !done.cqe.status);
		m = due[done.cqe.user_data];
		verify(done.cqe.opcode == XRMA_OP_SEND ||
		       (done.cqe.value == m->len && done.message.tag == m->tag &&
			!differs(me.incoming + done.cqe.user_data * MOST, m->len, m->seed)));
	}
}

static bool play_round(bool stop)
{
	struct model *ours = &me.models[me.side], *theirs = &me.models[!me.side];
	uint64_t own = dice(me.side, 0), other = dice(!me.side, 0), racing = dice(me.side, 2);

	for (int i = 0; i < CHANGES; i++) {
		change(ours, &own, true);
		read_in_a_race(theirs, &racing);
	}
	for (int i = 0; i < CHANGES; i++)
		change(theirs, &other, false);
	swap_keys();

	own = dice(me.side, 1);
	other = dice(!me.side, 1);
	for (int i = 0; i < USES; i++) {
		use(theirs, &own, true);
		use(ours, &other, false);
		if (!me.side || i % 16 == 0)
			count(&racing);
	}
	check_counter();
	exchange_messages(&racing);
	stop = meet(stop);
	compare_own(ours, stop || me.round % 64 == 0);
	return stop;
}

static struct xrma_ep *pair_up(const char *host, const char *port, int flags)
{
	struct xrma_options *options = XRMA_OPTIONS(.flags = flags, .connect_timeout_ms = 60000);

	if (!me.side) {
		listener = xrma_listen(ctx, NULL, port, options);
		verify(listener && !take_peer());
		return ep;
	}
	for (; !(ep = xrma_connect(ctx, host, port, options)); usleep(200000))
		verify(errno == ECONNREFUSED || errno == EHOSTUNREACH || errno == ETIMEDOUT);
	return ep;
}

/* Returns how many operations it checked. */
static long play(int side, const char *host, long seed)
{
	long seconds = from_env("XRMA_SECONDS", 0), end;

	me = (struct player) { .side = side, .seed = seed, .nr_eps = host ? 1 : 2 };
	for (int i = 0; i < 2; i++) {
		me.models[i].bytes = map_small(ARENA);
		model_map(&me.models[i], 0, PAGES, PROT_RW, false);
	}
	me.buf = map_small(MOST);
	me.got = map_small(MOST);
	me.outgoing = map_small(MESSAGES * MOST);
	me.incoming = map_small(MESSAGES * MOST);
	me.queue = xrma_queue_create_wide(ctx, 2 * MESSAGES);
	verify(me.queue);
	verify(!xrma_export(ctx, map_at(arena, ARENA, MAP_PRIVATE), ARENA, RW, &me.ours));
	me.eps[0] = pair_up(host ? host : address(), host ? "7480" : "7481", XRMA_OPT_PRIVATE);
	if (!host)
		me.eps[1] = pair_up(address(), "7482", 0);

	counter_word = map_small(PAGE);
	verify(!xrma_export(ctx, counter_word, 8, RW, &me.counter));
	swap(&me.counter, sizeof(me.counter));
	swap_keys();
	meet(false);
	end = now_ms() + 1000 * seconds;
	for (me.round = 1; !play_round(seconds ? now_ms() > end : me.round >= ROUNDS); me.round++)
		;
	meet(true);
	return me.checked;
}

static const struct {
	const char *path;
	const char *values[3];
} knobs[] = {
	{ SYSFS "settings/cache_max_bytes", { "4G", "4G", "64K" } },
	{ SYSFS "settings/cache_max_entries", { "100000", "100000", "3" } },
	{ SYSFS "settings/pin_around_bytes", { "1M", "64K", "0" } },
	{ SYSFS "settings/fault_around_bytes", { "2M", "64K", "0" } },
	{ SYSFS "settings/huge_windows", { "1", "1", "0" } },
	{ SYSFS "settings/user_max_mrs", { "65536", "65536", "2" } },
	{ SYSFS "settings/spin_us", { "0", "20", "200" } },
	{ "/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs", { "100", "1000", "1000" } },
	{ "/proc/sys/vm/compaction_proactiveness", { "20", "20", "100" } },
	{ "/sys/kernel/mm/ksm/run", { "1", "0", "2" } },
};

/* This fails where there is no such node. */
static void move_busy_pages(pid_t player, int node)
{
	int nodes[48], status[48];
	void *pages[48];

	for (int i = 0; i < 48; i++) {
		pages[i] = arena + HUGE + (i - 24) * (long)PAGE;
		nodes[i] = node;
	}
	syscall(SYS_move_pages, player, 48, pages, nodes, status, 0);
}

static void make_noise(uint64_t state, pid_t player)
{
	char split[64];

	snprintf(split, sizeof(split), "%d,%p,%p", player, arena, arena + ARENA);
	for (;; usleep(200000)) {
		int knob = draw(&state, ARRAY_SIZE(knobs)), event = draw(&state, 40);

		must(!write_file(knobs[knob].path, knobs[knob].values[draw(&state, 3)]));
		if (event == 0)
			must(!write_file("/proc/sys/vm/compact_memory", "1"));
		else if (event == 1)
			must(!write_file("/proc/sys/vm/drop_caches", "2"));
		else if (event < 6)
			write_file("/sys/kernel/debug/split_huge_pages", split);
		else if (event < 14)
			move_busy_pages(player, event % 2);
	}
}

SUITE(model, (void)0)

TEST_F_TIMEOUT(model, every_read_matches, TEST_SECONDS + 7200)
{
	struct actor *players[] = { self->peer, actor_start(), actor_start() }, *noise;
	const char *peer = getenv("XRMA_TEST_PEER");
	long seed = first_seed(), checked = 0, timeouts = counter("recall_timeouts");

	for (size_t i = 0; i < ARRAY_SIZE(knobs); i++)
		set_file(knobs[i].path, knobs[i].values[0]);
	/* With one node it is off by default, but scans all the same if it is turned on. */
	set_file("/proc/sys/kernel/numa_balancing", "1");
	noise = BEGIN(actor_start(), make_noise, seed, self->peer->pid);
	for (int side = 0; side < 2; side++)
		BEGIN(players[side], play, side, NULL, seed);
	if (peer)
		BEGIN(players[2], play, strcmp(address(), peer) > 0, peer, seed);
	for (int i = 0; i < (peer ? 3 : 2); i++)
		checked += actor_result(players[i]);
	printf("# checked %ld operations\n", checked);
	EXPECT_LT(0, checked);
	EXPECT_TRUE(actor_busy(noise, 0));
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
}

TEST_HARNESS_MAIN
