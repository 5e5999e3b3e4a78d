/* The self-test cases. Both processes run each function; is_initiator tells them apart. */
#include <cuda.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "peer.h"

enum { MESSAGE = 4000, BLOCK = 1 << 20, IMM = 0x12345678 };

static void fill(char *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		data[i] = i * 7 + (i >> 9) + 1;
}

static void post_recv(struct peer *peer, struct region *region, size_t offset, size_t size)
{
	POST(peer, fi_recv(peer->ep, region->base + offset, size, region->desc, FI_ADDR_UNSPEC,
			   new_context()));
}

static void post_send(struct peer *peer, struct region *region, size_t size)
{
	POST(peer, fi_send(peer->ep, region->base, size, region->desc, peer->other, new_context()));
}

static void post_write(struct peer *peer, uint64_t address, uint64_t key, size_t size)
{
	POST(peer, fi_write(peer->ep, peer->host.base, size, peer->host.desc, peer->other, address,
			    key, new_context()));
}

static void expect_failure(struct peer *peer, int error, int prov_errno)
{
	struct fi_cq_err_entry entry = next_completion(peer);

	EXPECT(entry.prov_errno, prov_errno);
	EXPECT(entry.err, error);
}

static void open_direct(struct peer *peer)
{
	if (strcmp(peer->fabric_name, "efa-direct") != 0)
		skip("the efa fabric hides this");
	peer_open(peer);
}

/* The initiator's first block goes out by send and by write; then it reads the write back. */
static void move_three_ways(struct peer *peer, struct region *r)
{
	if (peer->is_initiator) {
		post_send(peer, r, MESSAGE);
		OK(next_completion(peer).err);
		peer_meet(peer);
		POST(peer, fi_writedata(peer->ep, r->base, BLOCK, r->desc, IMM, peer->other,
					r->peer_base + BLOCK + 1, r->peer_key, new_context()));
		OK(next_completion(peer).err);
		peer_meet(peer);
		POST(peer, fi_read(peer->ep, r->base + BLOCK + 1, BLOCK, r->desc, peer->other,
				   r->peer_base + BLOCK + 1, r->peer_key, new_context()));
		OK(next_completion(peer).err);
	} else {
		post_recv(peer, r, 0, MESSAGE);
		EXPECT(next_completion(peer).len, MESSAGE);
		if (peer->is_direct)
			post_recv(peer, &peer->host, 3 * BLOCK, 1);
		peer_meet(peer);
		EXPECT(next_completion(peer).data, IMM);
		peer_meet(peer);
	}
	peer_meet(peer);
}

static void check_moved(const char *data)
{
	static char wanted[BLOCK];

	fill(wanted, BLOCK);
	OK(memcmp(data, wanted, MESSAGE));
	OK(memcmp(data + BLOCK + 1, wanted, BLOCK));
	OK(data[BLOCK] | data[2 * BLOCK + 1]);
}

static void transfer(struct peer *peer)
{
	peer_open(peer);
	if (peer->is_initiator)
		fill(peer->host.base, BLOCK);
	move_three_ways(peer, &peer->host);
	check_moved(peer->host.base);
	EXPECT(counter("rx_bytes") >= BLOCK, true);
	peer_close(peer);
}

#ifdef FI_MR_DMABUF
/* A libfabric built without CUDA takes the same dmabuf as FI_HMEM_SYSTEM. */
static void register_dmabuf(struct peer *peer, struct region *region, char *allocation,
			    size_t offset)
{
	struct fi_mr_dmabuf dmabuf = { .base_addr = allocation,
				       .offset = offset,
				       .len = BUFFER_SIZE };
	struct fi_mr_attr attr = {
		.dmabuf = &dmabuf,
		.iov_count = 1,
		.access = ALL_ACCESS,
		.iface = peer->info->caps & FI_HMEM ? FI_HMEM_CUDA : FI_HMEM_SYSTEM,
	};

	OK(cuMemGetHandleForAddressRange(&dmabuf.fd, (CUdeviceptr)allocation, 2 * BUFFER_SIZE,
					 CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0));
	OK(fi_mr_regattr(peer->domain, &attr, FI_MR_DMABUF, &region->mr));
	OK(close(dmabuf.fd));
	region->base = allocation + offset;
	region_share(peer, region);
}

static void gpu(struct peer *peer)
{
	CUdeviceptr allocation;
	struct region region;
	CUcontext context;

	OK(cuInit(0) ?: cuDevicePrimaryCtxRetain(&context, 0) ?: cuCtxSetCurrent(context));
	peer->wants_hmem = true;
	peer_open(peer);
	if (!peer->is_direct && !(peer->info->caps & FI_HMEM))
		skip("without FI_HMEM the efa fabric copies messages with the CPU");
	OK(cuMemAlloc(&allocation, 2 * BUFFER_SIZE));
	EXPECT(write(peer->line, (void *)allocation, 1) < 0 && errno == EFAULT, true);
	register_dmabuf(peer, &region, (char *)allocation, 8192 + 100);
	if (peer->is_initiator)
		fill(peer->host.base, BLOCK);
	OK(cuMemcpyHtoD((CUdeviceptr)region.base, peer->host.base, BUFFER_SIZE));
	peer_meet(peer);
	if (peer->info->caps & FI_HMEM) {
		post_recv(peer, &peer->host, 3 * BLOCK, 8);
		post_send(peer, &region, 8);
		OK(next_completion(peer).err ?: next_completion(peer).err);
		EXPECT(peer->host.base[3 * BLOCK] != 0, !peer->is_initiator);
		peer_meet(peer);
	}
	move_three_ways(peer, &region);
	OK(cuMemcpyDtoH(peer->host.base, (CUdeviceptr)region.base, BUFFER_SIZE));
	check_moved(peer->host.base);
	OK(fi_close(&region.mr->fid));
	OK(cuMemFree(allocation));
	peer_close(peer);
}
#endif

static void reorder(struct peer *peer)
{
	enum { COUNT = 500 };
	int out_of_place = 0;

	setenv("SOFTEFA_SEED", "1", 0);
	open_direct(peer);
	for (int i = 0; i < COUNT; i++) {
		if (peer->is_initiator)
			POST(peer,
			     fi_senddata(peer->ep, NULL, 0, NULL, i, peer->other, new_context()));
		else
			post_recv(peer, &peer->host, 0, 1);
	}
	for (unsigned int i = 0; i < COUNT; i++)
		out_of_place += next_completion(peer).data != i;
	EXPECT(out_of_place > 0, true);
	EXPECT(counter("overtaken") > 0, peer->is_initiator);
	peer_close(peer);
}

static void keys(struct peer *peer)
{
	struct region *host = &peer->host, narrow;

	open_direct(peer);
	narrow.base = host->base;
	OK(fi_mr_reg(peer->domain, narrow.base, 64, FI_REMOTE_READ, 0, 0, 0, &narrow.mr, NULL));
	region_share(peer, &narrow);
	if (peer->is_initiator) {
		post_write(peer, host->peer_base, fi_mr_key(host->mr), 8);
		expect_failure(peer, FI_EINVAL, 7);
		post_write(peer, host->peer_base + BUFFER_SIZE - 7, host->peer_key, 8);
		expect_failure(peer, FI_EINVAL, 7);
		post_write(peer, narrow.peer_base, narrow.peer_key, 8);
		expect_failure(peer, FI_EINVAL, 7);
		post_send(peer, &narrow, 65);
		expect_failure(peer, FI_EINVAL, 5);
		post_write(peer, host->peer_base + BUFFER_SIZE - 8, host->peer_key, 8);
		OK(next_completion(peer).err);
	}
	OK(counter("misuses"));
	peer_meet(peer);
	OK(fi_close(&narrow.mr->fid));
	peer_close(peer);
}

static void lengths(struct peer *peer)
{
	open_direct(peer);
	if (peer->is_initiator) {
		post_send(peer, &peer->host, peer->info->nic->link_attr->mtu + 1);
		expect_failure(peer, FI_EMSGSIZE, 6);
		post_send(peer, &peer->host, 101);
		expect_failure(peer, FI_EMSGSIZE, 11);
	} else {
		post_recv(peer, &peer->host, 0, 100);
		expect_failure(peer, FI_EMSGSIZE, 6);
	}
	peer_close(peer);
}

static void unknown_peer(struct peer *peer)
{
	peer->skips_av_insert = !peer->is_initiator;
	open_direct(peer);
	if (peer->is_initiator) {
		post_write(peer, peer->host.peer_base, peer->host.peer_key, 8);
		EXPECT(next_completion(peer).prov_errno, 14);
	}
	peer_close(peer);
}

static void rnr_waits(struct peer *peer)
{
	open_direct(peer);
	if (peer->is_initiator) {
		post_send(peer, &peer->host, 100);
		expect_quiet(peer, 20);
	}
	peer_meet(peer);
	if (!peer->is_initiator)
		post_recv(peer, &peer->host, 0, 100);
	OK(next_completion(peer).err);
	EXPECT(counter("rnr_requests"), peer->is_initiator);
	peer_close(peer);
}

static void rnr_fails(struct peer *peer)
{
	peer->no_rnr_retry = true;
	open_direct(peer);
	post_send(peer, &peer->host, 100);
	expect_failure(peer, FI_ENORX, 10);
	EXPECT(counter("rnr_requests"), 1);
	peer_close(peer);
}

static void queue_depths(struct peer *peer)
{
	struct region *host = &peer->host;
	size_t posted;

	open_direct(peer);
	for (posted = 0; !fi_write(peer->ep, host->base, 8, host->desc, peer->other,
				   host->peer_base + 8, host->peer_key, new_context());)
		posted++;
	EXPECT(posted, peer->info->tx_attr->size);
	while (posted--)
		OK(next_completion(peer).err);
	for (posted = 0;
	     !fi_recv(peer->ep, host->base, 8, host->desc, FI_ADDR_UNSPEC, new_context());)
		posted++;
	EXPECT(posted, peer->info->rx_attr->size);
	peer_close(peer);
}

static void cq_overrun(struct peer *peer)
{
	peer->cq_size = 16;
	open_direct(peer);
	for (int i = 0; i < 17; i++)
		post_write(peer, peer->host.peer_base + 8, peer->host.peer_key, 8);
	while (counter("completions") + counter("cq_overruns") < 17)
		usleep(1000);
	EXPECT(counter("cq_overruns"), 1);
	peer_close(peer);
}

static void outlive_peer(struct peer *peer)
{
	peer_open(peer);
	if (!peer->is_initiator)
		_exit(0);
	OK(read(peer->line, &(char){ 0 }, 1));
	usleep(50000);
	post_send(peer, &peer->host, 100);
}

static void dead_peer(struct peer *peer)
{
	outlive_peer(peer);
	EXPECT(next_completion(peer).prov_errno, 9);
}

static void silent_peer(struct peer *peer)
{
	setenv("SOFTEFA_DEAD_PEER_SILENT", "1", 1);
	setenv("SOFTEFA_TIMEOUT_MS", "100", 1);
	outlive_peer(peer);
	expect_failure(peer, FI_EHOSTUNREACH, 15);
}

/* The target is stopped again and again in the midst of its own writes, and must still answer. */
static void paused_peer(struct peer *peer)
{
	struct region *host = &peer->host;
	int64_t received;
	pid_t *pids; /* own; the other's; and one that is written to end the test */

	setenv("SOFTEFA_TIMEOUT_MS", "5", 1);
	open_direct(peer);
	pids = (pid_t *)host->base;
	pids[0] = getpid();
	post_write(peer, host->peer_base + sizeof(*pids), host->peer_key, sizeof(*pids));
	OK(next_completion(peer).err);
	peer_meet(peer);
	while (!peer->is_initiator && !__atomic_load_n(&pids[2], __ATOMIC_RELAXED)) {
		post_write(peer, host->peer_base + BLOCK, host->peer_key, BLOCK);
		OK(next_completion(peer).err);
	}
	for (int round = 20; peer->is_initiator && round >= 0; round--) {
		usleep(3000);
		OK(kill(pids[1], SIGSTOP));
		usleep(10000);
		post_write(peer, host->peer_base + (round ? 3 : 2) * sizeof(*pids), host->peer_key,
			   sizeof(*pids));
		OK(next_completion(peer).err);
		usleep(10000);
		received = counter("rx_bytes");
		usleep(10000);
		EXPECT(counter("rx_bytes"), received);
		OK(kill(pids[1], SIGCONT));
	}
	peer_close(peer);
}

static void lost_ack(struct peer *peer)
{
	open_direct(peer);
	if (peer->is_initiator) {
		inject("lost_ack:count=1");
		post_send(peer, &peer->host, 100);
		expect_failure(peer, FI_ECONNABORTED, 13);
	} else {
		post_recv(peer, &peer->host, 0, 100);
		EXPECT(next_completion(peer).len, 100);
	}
	peer_close(peer);
}

/* Two writes, of which one end hears only of the second. */
static void lose_first_of_two(struct peer *peer, bool initiator_loses, const char *rule)
{
	struct region *host = &peer->host;
	bool loses = peer->is_initiator == initiator_loses;
	void *contexts[] = { new_context(), new_context() };

	open_direct(peer);
	if (loses)
		inject(rule);
	for (int i = 0; i < 2; i++) {
		if (peer->is_initiator)
			host->base[i] = 1 + i;
		else
			post_recv(peer, host, BLOCK, 1);
		peer_meet(peer);
		if (peer->is_initiator)
			POST(peer,
			     fi_writedata(peer->ep, host->base + i, 1, host->desc, i, peer->other,
					  host->peer_base + i, host->peer_key, contexts[i]));
		if (loses && i == 0) {
			while (!counter("faults_fired"))
				progress(peer);
			expect_quiet(peer, 20);
		} else {
			struct fi_cq_err_entry entry = next_completion(peer);

			OK(entry.err);
			EXPECT(peer->is_initiator ? entry.op_context == contexts[1] : entry.data,
			       i);
		}
		peer_meet(peer);
		EXPECT(host->base[i], 1 + i);
	}
	peer_close(peer);
}

static void lost_completion(struct peer *peer)
{
	lose_first_of_two(peer, true, "lost_completion:count=1");
}

static void lost_immediate(struct peer *peer)
{
	lose_first_of_two(peer, false, "lost_immediate:count=1");
}

static void link_down(struct peer *peer)
{
	struct region *host = &peer->host;

	setenv("SOFTEFA_TIMEOUT_MS", "300", 1);
	open_direct(peer);
	if (peer->is_initiator) {
		inject("down");
		post_write(peer, host->peer_base, host->peer_key, 8);
		expect_failure(peer, FI_EHOSTUNREACH, 15);
		post_write(peer, host->peer_base, host->peer_key, 8);
		inject("up:ms=20,down:after=0");
		OK(next_completion(peer).err);
		post_write(peer, host->peer_base, host->peer_key, 8);
		expect_failure(peer, FI_ECONNABORTED, 13);
		inject("hang");
		post_write(peer, host->peer_base, host->peer_key, 8);
		expect_quiet(peer, 400);
	}
	peer_close(peer);
}

/* A write is held up on the wire while the target closes the region. */
static void late_write(struct peer *peer)
{
	open_direct(peer);
	if (peer->is_initiator) {
		fill(peer->host.base, 8);
		inject("down");
		post_write(peer, peer->host.peer_base, peer->host.peer_key, 8);
	}
	peer_meet(peer);
	if (!peer->is_initiator) {
		OK(fi_close(&peer->host.mr->fid));
		OK(fi_mr_reg(peer->domain, peer->host.base, BUFFER_SIZE, ALL_ACCESS, 0, 0, 0,
			     &peer->host.mr, NULL));
	}
	peer_meet(peer);
	if (peer->is_initiator) {
		inject("up");
		expect_failure(peer, FI_EINVAL, 7);
	}
	peer_meet(peer);
	EXPECT(peer->host.base[0] != 0, peer->is_initiator);
	peer_close(peer);
}

static void failing_verbs(struct peer *peer)
{
	struct region *host = &peer->host;
	struct fid_mr *mr;

	open_direct(peer);
	inject("reg_mr:errno=ENOMEM:count=1,post_send:count=1,post_recv:count=1,completion:status="
	       "8:count=1");
	EXPECT(fi_mr_reg(peer->domain, host->base, 64, FI_SEND, 0, 0, 0, &mr, NULL), -FI_ENOMEM);
	EXPECT(fi_send(peer->ep, host->base, 64, host->desc, peer->other, new_context()), -FI_EIO);
	EXPECT(fi_recv(peer->ep, host->base, 64, host->desc, FI_ADDR_UNSPEC, new_context()),
	       -FI_EIO);
	post_send(peer, host, 64);
	expect_failure(peer, FI_ECONNABORTED, 8);
	inject("dereg_mr,destroy_qp");
	EXPECT(fi_close(&host->mr->fid), -FI_EIO);
	fi_close(&peer->ep->fid);
	EXPECT(counter("live_qps"), 1);
	EXPECT(fi_close(&peer->cq->fid), -FI_EBUSY);
	_exit(0);
}

static void *close_endpoint(void *peer)
{
	OK(fi_close(&((struct peer *)peer)->ep->fid));
	return NULL;
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* An endpoint takes writes for as long as the verb that destroys it blocks. */
static void blocking_verbs(struct peer *peer)
{
	struct region *host = &peer->host;
	int64_t start;
	struct fid_mr *mr;
	pthread_t thread;
	char token = 0;

	open_direct(peer);
	if (peer->is_initiator) {
		OK(read(peer->line, &token, 1) - 1);
		post_write(peer, host->peer_base, host->peer_key, 8);
		OK(next_completion(peer).err);
		OK(write(peer->line, &token, 1) - 1);
		OK(read(peer->line, &token, 1) - 1);
		post_write(peer, host->peer_base, host->peer_key, 8);
		EXPECT(next_completion(peer).prov_errno, 9);
		_exit(0);
	}
	start = now_ms();
	inject("reg_mr:block=30:errno=ETIMEDOUT:count=1,reg_mr:block=30:count=1");
	EXPECT(fi_mr_reg(peer->domain, host->base, 64, FI_SEND, 0, 0, 0, &mr, NULL), -FI_ETIMEDOUT);
	OK(fi_mr_reg(peer->domain, host->base, 64, FI_SEND, 0, 0, 0, &mr, NULL));
	EXPECT(now_ms() - start >= 60, true);

	inject("destroy_qp:block=3600000");
	OK(pthread_create(&thread, NULL, close_endpoint, peer));
	while (counter("faults_fired") < 3)
		usleep(1000);
	OK(write(peer->line, &token, 1) - 1);
	OK(read(peer->line, &token, 1) - 1);
	EXPECT(counter("live_qps"), 1);
	inject("clear");
	OK(pthread_join(thread, NULL));
	OK(counter("live_qps"));
	OK(write(peer->line, &token, 1) - 1);
	OK(read(peer->line, &token, 1));
	_exit(0);
}

/*
 * A busy machine can only lengthen a time. So the cases below check that nothing comes early, and
 * never that one attempt was quick.
 */
enum { BYTES_PER_MS = 1000 };

static void open_with_link_rate(struct peer *peer)
{
	setenv("SOFTEFA_LINK_MBPS", "8", 1);
	open_direct(peer);
}

static void *start_write(struct peer *peer, size_t size)
{
	struct region *host = &peer->host;
	void *context = new_context();

	POST(peer, fi_write(peer->ep, host->base, size, host->desc, peer->other, host->peer_base,
			    host->peer_key, context));
	return context;
}

static void expect_next(struct peer *peer, const void *context, int64_t not_before_ms)
{
	struct fi_cq_err_entry entry = next_completion(peer);

	OK(entry.err);
	EXPECT(entry.op_context == context, true);
	EXPECT(now_ms() >= not_before_ms, true);
}

static void link_rate(struct peer *peer)
{
	setenv("SOFTEFA_DELAY_US", "10000", 1);
	open_with_link_rate(peer);
	if (peer->is_initiator) {
		struct region *host = &peer->host;
		int64_t start = now_ms();
		void *first = start_write(peer, 400 * BYTES_PER_MS);
		void *queued = start_write(peer, 20 * BYTES_PER_MS);
		void *tiny = start_write(peer, 256), *fetch = new_context();

		expect_next(peer, tiny, start + 20);
		expect_next(peer, first, start + 420);
		expect_next(peer, queued, start + 440);
		start = now_ms();
		POST(peer, fi_read(peer->ep, host->base, 20 * BYTES_PER_MS, host->desc, peer->other,
				   host->peer_base, host->peer_key, fetch));
		expect_next(peer, fetch, start + 40);
	}
	peer_close(peer);
}

/* Of a write that takes a strong link 10 ms. */
static int64_t time_write(struct peer *peer)
{
	int64_t start = now_ms();

	expect_next(peer, start_write(peer, 10 * BYTES_PER_MS), start + 10);
	return now_ms() - start;
}

static void weak_nic(struct peer *peer)
{
	setenv("SOFTEFA_WEAK_NIC", "0", 1);
	open_with_link_rate(peer);
	if (peer->is_initiator)
		EXPECT(time_write(peer) >= 100, true);
	peer_close(peer);
}

/* Each end is weak in turn. A link that never recovers runs into the time limit. */
static void weak_rule(struct peer *peer)
{
	open_with_link_rate(peer);
	for (int end = 0; end < 2; end++) {
		if (peer->is_initiator == end)
			inject("weak");
		peer_meet(peer);
		if (peer->is_initiator)
			EXPECT(time_write(peer) >= 100, true);
		peer_meet(peer);
		if (peer->is_initiator == end)
			inject("strong");
		peer_meet(peer);
		while (peer->is_initiator && time_write(peer) >= 100)
			;
		peer_meet(peer);
	}
	peer_close(peer);
}

const struct test_case test_cases[] = {
	{ "transfer", transfer },
#ifdef FI_MR_DMABUF
	{ "gpu", gpu },
#endif
	{ "reorder", reorder },
	{ "keys", keys },
	{ "lengths", lengths },
	{ "unknown-peer", unknown_peer },
	{ "rnr-waits", rnr_waits },
	{ "rnr-fails", rnr_fails },
	{ "queue-depths", queue_depths },
	{ "cq-overrun", cq_overrun },
	{ "dead-peer", dead_peer },
	{ "silent-peer", silent_peer },
	{ "paused-peer", paused_peer },
	{ "lost-ack", lost_ack },
	{ "lost-completion", lost_completion },
	{ "lost-immediate", lost_immediate },
	{ "link-down", link_down },
	{ "late-write", late_write },
	{ "failing-verbs", failing_verbs },
	{ "blocking-verbs", blocking_verbs },
	{ "link-rate", link_rate },
	{ "weak-nic", weak_nic },
	{ "weak-rule", weak_rule },
	{ NULL, NULL },
};
