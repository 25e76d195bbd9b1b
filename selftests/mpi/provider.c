// SPDX-License-Identifier: GPL-2.0
/* What the libfabric provider promises and outside suites do not check. */
#include <dirent.h>
#include <poll.h>
#include <pthread.h>

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "helpers.h"

#define LONG	(256 * KIB)
#define ANY	FI_ADDR_UNSPEC
#define CAPS	(FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_MULTI_RECV | \
		 FI_SOURCE)

struct side {
	struct fid_ep *ep;
	struct fid_cq *cq;
	struct fid_cntr *writes;
	fi_addr_t addr;
	char name[FI_NAME_MAX];
};

/* Each process's own */
static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *av;
static struct side a, b, c;
static struct fi_cq_err_entry got;
static fi_addr_t source;

static struct fi_info *usual_hints(void)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = CAPS;
	hints->domain_attr->mr_mode = FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup("xrma");
	return hints;
}

static int ask(struct fi_info *hints)
{
	return fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info);
}

static void open_side(struct side *side)
{
	struct fi_cq_attr cq = { .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD };
	struct fi_cntr_attr counter = { .wait_obj = FI_WAIT_UNSPEC };
	size_t len = sizeof(side->name);

	must(!fi_endpoint(domain, info, &side->ep, NULL));
	must(!fi_cq_open(domain, &cq, &side->cq, NULL));
	must(!fi_cntr_open(domain, &counter, &side->writes, NULL));
	must(!fi_ep_bind(side->ep, &av->fid, 0) &&
	     !fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV) &&
	     !fi_ep_bind(side->ep, &side->writes->fid, FI_WRITE) && !fi_enable(side->ep));
	must(!fi_getname(&side->ep->fid, side->name, &len));
	must(fi_av_insert(av, side->name, 1, &side->addr, 0, NULL) == 1);
}

static long open_fabric(bool rdma)
{
	struct fi_av_attr table = { FI_AV_TABLE };

	if (rdma)
		setenv("FI_XRMA_DEVICE", "rxe0", 1);
	must(!ask(usual_hints()) && !fi_fabric(info->fabric_attr, &fabric, NULL));
	must(!fi_domain(fabric, info, &domain, NULL) && !fi_av_open(domain, &table, &av, NULL));
	open_side(&a);
	open_side(&b);
	open_side(&c);
	return 0;
}

static void close_side(struct side *side)
{
	if (side->ep)
		must(!fi_close(&side->ep->fid) && !fi_close(&side->cq->fid) &&
		     !fi_close(&side->writes->fid));
	side->ep = NULL;
}

static bool close_fabric(void)
{
	close_side(&a);
	close_side(&b);
	close_side(&c);
	return !fi_close(&av->fid) && !fi_close(&domain->fid) && !fi_close(&fabric->fid);
}

FIXTURE(provider) { struct actor *peer; };
FIXTURE_VARIANT(provider) { bool rdma; };
FIXTURE_VARIANT_ADD(provider, local) { false };
FIXTURE_VARIANT_ADD(provider, rdma) { true };

FIXTURE_SETUP(provider)
{
	test_begin();
	self->peer = actor_start();
	open_fabric(variant->rdma);
}

FIXTURE_TEARDOWN(provider)
{
	EXPECT_TRUE(close_fabric());
	EXPECT_TRUE(test_end());
}

/* Waits for the next completion, leaves it in @got, and returns its error. */
static int next(struct side *side)
{
	ssize_t nr;

	memset(&got, 0, sizeof(got));
	nr = fi_cq_sreadfrom(side->cq, &got, 1, &source, NULL, -1);
	if (nr == -FI_EAVAIL)
		nr = fi_cq_readerr(side->cq, &got, 0);
	must(nr == 1);
	return got.err;
}

static bool is_death(int err)
{
	return err == FI_ECONNRESET || err == FI_ECONNREFUSED;
}

static char *filled(size_t len, long seed)
{
	char *buf = map_small(len);

	fill(buf, len, seed);
	return buf;
}

static long count_threads(void)
{
	DIR *tasks = opendir("/proc/self/task");
	long nr = -2;

	while (readdir(tasks))
		nr++;
	closedir(tasks);
	return nr;
}

TEST_F(provider, claims_only_what_it_does)
{
	const uint64_t absent[] = { FI_HMEM, FI_RMA_EVENT, FI_TRIGGER, FI_FENCE, FI_COLLECTIVE };
	struct fi_info *hints = usual_hints();
	size_t count;

	for (size_t i = 0; i < ARRAY_SIZE(absent); i++) {
		hints->caps = CAPS | absent[i];
		EXPECT_EQ(-FI_ENODATA, ask(hints));
	}
	hints->caps = CAPS;
	hints->ep_attr->type = FI_EP_MSG;
	EXPECT_EQ(-FI_ENODATA, ask(hints));
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAW;
	EXPECT_EQ(-FI_ENODATA, ask(hints));
	hints->tx_attr->msg_order = 0;
	hints->domain_attr->mr_mode = 0;
	EXPECT_EQ(-FI_ENODATA, ask(hints));
	hints->caps = FI_TAGGED;
	ASSERT_EQ(0, ask(hints));
	EXPECT_EQ(0, info->domain_attr->mr_mode | info->mode | (info->caps & FI_RMA));

	EXPECT_EQ(-FI_EOPNOTSUPP, fi_atomicvalid(a.ep, FI_DOUBLE, FI_SUM, &count));
	EXPECT_EQ(-FI_EOPNOTSUPP, fi_atomicvalid(a.ep, FI_INT64, FI_MAX, &count));
	EXPECT_EQ(-FI_EINVAL, fi_send(a.ep, "", 1, NULL, 1000, NULL));
	EXPECT_EQ(-FI_EMSGSIZE, fi_inject(a.ep, map_small(LONG), LONG, b.addr));
	EXPECT_EQ(-FI_EBUSY, fi_close(&a.cq->fid));
	EXPECT_EQ(-FI_EBUSY, fi_close(&domain->fid));
}

TEST_F(provider, both_ends_start_at_once_and_long_messages_need_no_call)
{
	char *to_a = map_small(LONG), *to_b = map_small(LONG);
	long before = counter(variant->rdma ? "zcopy_bytes" : "local_bytes");

	ASSERT_EQ(0, fi_trecv(a.ep, to_a, LONG, NULL, b.addr, 1, 0, NULL));
	ASSERT_EQ(0, fi_trecv(b.ep, to_b, LONG, NULL, a.addr, 1, 0, NULL));
	ASSERT_EQ(0, fi_tsend(a.ep, filled(LONG, 1), LONG, NULL, b.addr, 1, NULL));
	ASSERT_EQ(0, fi_tsend(b.ep, filled(LONG, 2), LONG, NULL, a.addr, 1, NULL));
	while (differs(to_b, LONG, 1) || differs(to_a, LONG, 2))
		usleep(1000);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, next(&a) | next(&b));
	EXPECT_EQ(2 * LONG, counter(variant->rdma ? "zcopy_bytes" : "local_bytes") - before);
	EXPECT_EQ(1, count_threads());
}

TEST_F(provider, directed_receive_passes_over_other_senders_and_the_source_is_named)
{
	char from_c[8], from_any[8];

	ASSERT_EQ(0, fi_trecv(a.ep, from_c, 8, NULL, c.addr, 1, 0, from_c));
	ASSERT_EQ(0, fi_trecv(a.ep, from_any, 8, NULL, ANY, 0, ~0UL, from_any));
	ASSERT_EQ(0, fi_tinjectdata(b.ep, "b", 2, ~0UL, a.addr, 1));
	ASSERT_EQ(0, next(&a));
	EXPECT_EQ(&from_any[0], got.op_context);
	EXPECT_EQ(b.addr, source);
	EXPECT_EQ(FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA, got.flags);
	EXPECT_EQ(~0UL, got.data);
	ASSERT_EQ(0, fi_tinject(c.ep, "cccccccccc", 11, a.addr, 1));
	ASSERT_EQ(FI_ETRUNC, next(&a));
	EXPECT_EQ(8, got.len);
	EXPECT_EQ(3, got.olen);
	EXPECT_EQ(0, memcmp(from_c, "cccccccc", 8));
}

static void post_multi(char *buf, size_t len, fi_addr_t from)
{
	struct fi_msg msg = { &(struct iovec) { buf, len }, NULL, 1, from, buf };

	must(!fi_recvmsg(a.ep, &msg, FI_MULTI_RECV));
}

TEST_F(provider, multi_receive_fills_its_buffer_before_a_later_receive_gets_anything)
{
	char multi[300], later[100], other[100];

	post_multi(multi, sizeof(multi), b.addr);
	ASSERT_EQ(0, fi_recv(a.ep, other, 100, NULL, c.addr, other));
	ASSERT_EQ(0, fi_recv(a.ep, later, 100, NULL, ANY, later));
	ASSERT_EQ(0, fi_inject(c.ep, filled(100, 9), 100, a.addr));
	ASSERT_EQ(0, next(&a));
	EXPECT_EQ(&other[0], got.op_context);
	for (int i = 1; i <= 4; i++)
		ASSERT_EQ(0, fi_inject(b.ep, filled(90, i), 90, a.addr));
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, next(&a));
		EXPECT_EQ(multi + 90 * i, got.buf);
		EXPECT_EQ(0, differs(got.buf, got.len, i + 1));
		EXPECT_EQ(i == 2, !!(got.flags & FI_MULTI_RECV));
	}
	ASSERT_EQ(0, next(&a));
	EXPECT_EQ(0, differs(later, 90, 4));
}

TEST_F(provider, cancel_ends_a_receive_whether_posted_or_held)
{
	char multi[300], held[8], last[8];

	post_multi(multi, sizeof(multi), ANY);
	ASSERT_EQ(0, fi_recv(a.ep, held, 8, NULL, ANY, held));
	ASSERT_EQ(0, fi_recv(a.ep, last, 8, NULL, ANY, last));
	ASSERT_EQ(0, fi_cancel(&a.ep->fid, held));
	ASSERT_EQ(FI_ECANCELED, next(&a));
	EXPECT_EQ(&held[0], got.op_context);
	ASSERT_EQ(0, fi_cancel(&a.ep->fid, multi));
	ASSERT_EQ(FI_ECANCELED, next(&a));
	EXPECT_TRUE(got.flags & FI_MULTI_RECV);
	ASSERT_EQ(0, fi_inject(b.ep, "x", 2, a.addr));
	ASSERT_EQ(0, next(&a));
	EXPECT_EQ(&last[0], got.op_context);
}

TEST_F(provider, closing_loses_no_injected_message)
{
	long word;

	for (word = 0; word < 500; word++)
		ASSERT_EQ(0, fi_tinject(b.ep, &word, sizeof(word), a.addr, word));
	close_side(&b);
	for (long tag = 499; tag >= 0; tag--) {
		ASSERT_EQ(0, fi_trecv(a.ep, &word, sizeof(word), NULL, b.addr, tag, 0, NULL));
		ASSERT_EQ(0, next(&a));
		ASSERT_EQ(tag, word);
	}
	ASSERT_EQ(0, fi_trecv(a.ep, &word, sizeof(word), NULL, b.addr, 0, 0, NULL));
	EXPECT_TRUE(is_death(next(&a))) TH_LOG("%d", got.err);
}

TEST_F(provider, senders_that_have_gone_leave_nothing_once_they_are_read)
{
	char word[8];

	ASSERT_EQ(0, fi_tinject(b.ep, "b", 2, a.addr, 1));
	ASSERT_EQ(0, fi_tinject(c.ep, "c", 2, a.addr, 2));
	close_side(&b);
	close_side(&c);
	for (int tag = 1; tag <= 2; tag++) {
		ASSERT_EQ(0, fi_trecv(a.ep, word, 8, NULL, ANY, tag, 0, NULL));
		ASSERT_EQ(0, next(&a));
		EXPECT_EQ(tag == 1 ? b.addr : c.addr, source);
	}
	while (objects("endpoints"))
		ASSERT_EQ(-FI_EAGAIN, fi_cq_sread(a.cq, &got, 1, NULL, 10));
}

TEST_F(provider, closing_reports_nothing_of_what_it_drops)
{
	char word[8];

	ASSERT_EQ(0, fi_trecv(c.ep, word, 8, NULL, a.addr, 1, 0, NULL));
	ASSERT_EQ(0, fi_recv(c.ep, word, 8, NULL, ANY, NULL));
	ASSERT_EQ(0, fi_close(&c.ep->fid));
	c.ep = NULL;
	EXPECT_EQ(-FI_EAGAIN, fi_cq_read(c.cq, &got, 1));
	ASSERT_EQ(0, fi_close(&c.cq->fid) | fi_close(&c.writes->fid));
}

TEST_F(provider, rma_passes_an_unmatched_send_and_a_bad_write_fails_alone)
{
	char *target = map_small(LONG), *ours = filled(LONG, 1), sentence[200];
	struct iovec halves[] = { { ours, 1000 }, { ours + 1000, LONG - 1000 } };
	struct fi_rma_iov parts[] = { { 0, 7 }, { 7, LONG - 7 } };
	struct fi_msg_rma msg = { halves, NULL, 2, b.addr, parts, 2, ours };
	struct fid_mr *mr;

	ASSERT_EQ(0, fi_mr_reg(domain, target, LONG, FI_REMOTE_WRITE, 0, 0, 0, &mr, NULL));
	parts[0].key = parts[1].key = fi_mr_key(mr);
	ASSERT_EQ(0, fi_tsend(a.ep, ours, LONG, NULL, b.addr, 1, NULL));
	ASSERT_EQ(0, fi_write(a.ep, ours, 8, NULL, b.addr, LONG, fi_mr_key(mr), NULL));
	ASSERT_EQ(FI_EACCES, next(&a));
	fi_cq_strerror(a.cq, got.prov_errno, got.err_data, sentence, sizeof(sentence));
	EXPECT_NE(NULL, strstr(sentence, "outside the region")) TH_LOG("%s", sentence);
	ASSERT_EQ(0, fi_writemsg(a.ep, &msg, FI_DELIVERY_COMPLETE));
	ASSERT_EQ(0, next(&a));
	EXPECT_EQ(ours, got.op_context);
	EXPECT_EQ(0, differs(target, LONG, 1));
	EXPECT_EQ(1, fi_cntr_read(a.writes));
	EXPECT_EQ(1, fi_cntr_readerr(a.writes));

	ASSERT_EQ(0, fi_read(a.ep, ours, 8, NULL, b.addr, 0, fi_mr_key(mr), NULL));
	EXPECT_EQ(FI_EACCES, next(&a));
	ASSERT_EQ(0, fi_close(&mr->fid));
	ASSERT_EQ(0, fi_writemsg(a.ep, &msg, 0));
	EXPECT_EQ(FI_EKEYREJECTED, next(&a));
}

TEST_F(provider, atomics_keep_their_order_where_that_is_asked_for)
{
	struct fi_msg_rma zero = { &(struct iovec) { "\0\0\0", 4 }, NULL, 1, b.addr, NULL, 1 };
	uint32_t word = 1, old[200];
	struct fid_mr *mr;

	close_side(&c);
	info->tx_attr->msg_order |= FI_ORDER_ATOMIC_WAW;
	open_side(&c);
	ASSERT_EQ(0, fi_mr_reg(domain, &word, 4, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0, &mr,
			       NULL));
	/* A failure that has been reported fails nothing later. */
	ASSERT_EQ(0, fi_write(c.ep, &word, 4, NULL, b.addr, 4, fi_mr_key(mr), NULL));
	ASSERT_EQ(FI_EACCES, next(&c));
	zero.rma_iov = &(struct fi_rma_iov) { 0, 4, fi_mr_key(mr) };
	ASSERT_EQ(0, fi_writemsg(c.ep, &zero, FI_DELIVERY_COMPLETE | FI_MORE));
	for (uint32_t i = 1; i <= 200; i++)
		ASSERT_EQ(0, fi_fetch_atomic(c.ep, &i, 1, NULL, &old[i - 1], NULL, b.addr, 0,
					     fi_mr_key(mr), FI_UINT32, FI_ATOMIC_WRITE, NULL));
	for (uint32_t i = 0; i <= 200; i++)
		ASSERT_EQ(0, next(&c));
	for (uint32_t i = 0; i < 200; i++)
		ASSERT_EQ(i, old[i]);
	ASSERT_EQ(0, fi_close(&mr->fid));
}

TEST_F(provider, atomics_that_open_mpi_does_not_ask_for_lose_no_update)
{
	static const struct { enum fi_op op; uint64_t operand, result; } steps[] = {
		{ FI_MIN, 12, 12 }, { FI_MAX, 5, 12 }, { FI_MAX, 13, 13 }, { FI_BAND, 6, 4 },
		{ FI_BXOR, 6, 2 }, { FI_LAND, 8, 1 }, { FI_LXOR, 8, 0 }, { FI_LOR, 8, 1 },
	};
	uint64_t word = 0, old, before;
	struct fid_mr *mr;

	ASSERT_EQ(0, fi_mr_reg(domain, &word, 8, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 0, 0, &mr,
			       NULL));
	for (uint64_t bit = 1; bit; bit <<= 1)
		ASSERT_EQ(0, fi_atomic(a.ep, &bit, 1, NULL, b.addr, 0, fi_mr_key(mr), FI_UINT64,
				       FI_BOR, NULL));
	for (int i = 0; i < 64; i++)
		ASSERT_EQ(0, next(&a));
	ASSERT_EQ(UINT64_MAX, word);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		before = word;
		ASSERT_EQ(0, fi_fetch_atomic(a.ep, &steps[i].operand, 1, NULL, &old, NULL, b.addr,
					     0, fi_mr_key(mr), FI_UINT64, steps[i].op, NULL));
		ASSERT_EQ(0, next(&a));
		EXPECT_EQ(before, old);
		EXPECT_EQ(steps[i].result, word);
	}
	ASSERT_EQ(0, fi_close(&mr->fid));
}

static void *wait_for_writes(void *threshold)
{
	return (void *)(long)fi_cntr_wait(a.writes, (uintptr_t)threshold, -1);
}

TEST_F(provider, descriptor_and_waiting_threads_hear_what_another_thread_has_taken)
{
	struct pollfd ready = { .events = POLLIN };
	struct fid *cq = &a.cq->fid;
	pthread_t threads[4];
	void *result;
	char byte;

	ASSERT_EQ(0, fi_control(cq, FI_GETWAIT, &ready.fd));
	ASSERT_EQ(0, fi_recv(a.ep, &byte, 1, NULL, ANY, NULL));
	ASSERT_EQ(0, fi_trywait(fabric, &cq, 1));
	EXPECT_EQ(0, poll(&ready, 1, 0));
	ASSERT_EQ(0, fi_inject(b.ep, "x", 1, a.addr));
	while (fi_cntr_read(a.writes), fi_cq_read(a.cq, NULL, 0))
		usleep(1000);
	EXPECT_EQ(1, poll(&ready, 1, 0));
	EXPECT_EQ(-FI_EAGAIN, fi_trywait(fabric, &cq, 1));

	for (long i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, wait_for_writes, (void *)(i + 1)));
	for (int i = 0; i < 4; i++) {
		ASSERT_EQ(0, fi_cntr_add(a.writes, 1));
		ASSERT_EQ(0, pthread_join(threads[i], &result));
		EXPECT_EQ(NULL, result);
	}
	EXPECT_EQ(-FI_ETIMEDOUT, fi_cntr_wait(a.writes, 5, 1));
}

static long show_address(bool rdma)
{
	open_fabric(rdma);
	memcpy(board->bytes, a.name, sizeof(a.name));
	return 0;
}

/* Sends from pages that never come, so the transfer is under way when this process is killed. */
static long send_stuck(void)
{
	char *buf = map_small(LONG);
	fi_addr_t to;

	must(!stick(buf, LONG) && fi_av_insert(av, board->bytes, 1, &to, 0, NULL) == 1);
	return fi_tsend(a.ep, buf, LONG, NULL, to, 1, NULL);
}

static fi_addr_t meet(struct actor *peer, bool rdma)
{
	fi_addr_t addr;

	must(!DO(peer, show_address, rdma));
	must(fi_av_insert(av, board->bytes, 1, &addr, 0, NULL) == 1);
	memcpy(board->bytes, a.name, sizeof(a.name));
	return addr;
}

TEST_F(provider, peer_that_dies_in_mid_transfer_fails_its_own_operations_alone)
{
	fi_addr_t doomed = meet(self->peer, variant->rdma);
	char *buf = map_small(LONG), word[8];

	ASSERT_EQ(0, fi_trecv(a.ep, word, 8, NULL, ANY, 2, 0, word));
	ASSERT_EQ(0, fi_trecv(a.ep, buf, LONG, NULL, doomed, 1, 0, buf));
	ASSERT_EQ(0, fi_tsend(a.ep, filled(LONG, 1), LONG, NULL, doomed, 1, buf));
	ASSERT_EQ(0, DO(self->peer, send_stuck));
	ASSERT_TRUE(DO(self->peer, await_fault));
	actor_kill(self->peer);
	for (int i = 0; i < 2; i++) {
		EXPECT_TRUE(is_death(next(&a))) TH_LOG("%d", got.err);
		EXPECT_EQ(buf, got.op_context);
	}
	ASSERT_EQ(0, fi_read(a.ep, buf, 8, NULL, doomed, 0, 1, buf));
	EXPECT_TRUE(is_death(next(&a))) TH_LOG("%d", got.err);
	ASSERT_EQ(0, fi_tinject(b.ep, "b", 2, a.addr, 2));
	ASSERT_EQ(0, next(&a));
	EXPECT_EQ(&word[0], got.op_context);
}

TEST_F(provider, receive_fails_if_its_peer_dies_without_ever_sending)
{
	fi_addr_t doomed = meet(self->peer, variant->rdma);
	char word[8];

	ASSERT_EQ(0, fi_trecv(a.ep, word, 8, NULL, doomed, 1, 0, NULL));
	actor_kill(self->peer);
	EXPECT_TRUE(is_death(next(&a))) TH_LOG("%d", got.err);
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, fi_recv(b.ep, word, 8, NULL, doomed, NULL));
		EXPECT_TRUE(is_death(next(&b))) TH_LOG("%d", got.err);
	}
}

TEST_F(provider, address_that_is_removed_and_inserted_works_again)
{
	char word[8];

	for (int round = 0; round < 3; round++) {
		ASSERT_EQ(0, fi_tinject(b.ep, "b", 2, a.addr, 1));
		ASSERT_EQ(0, fi_trecv(a.ep, word, 8, NULL, ANY, 1, 0, NULL));
		ASSERT_EQ(0, next(&a));
		ASSERT_EQ(0, fi_trecv(a.ep, word, 8, NULL, b.addr, 2, 0, NULL));
		ASSERT_EQ(0, fi_tinject(b.ep, "b", 2, a.addr, 2));
		ASSERT_EQ(0, next(&a));
		ASSERT_EQ(0, fi_av_remove(av, &a.addr, 1, 0));
		EXPECT_EQ(-FI_EINVAL, fi_tinject(b.ep, "b", 2, a.addr, 1));
		ASSERT_EQ(1, fi_av_insert(av, a.name, 1, &a.addr, 0, NULL));
	}
}

TEST_HARNESS_MAIN
