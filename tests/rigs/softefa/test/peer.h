/* One of the two processes of a self-test: an endpoint, a buffer, and a line to the other. */
#ifndef PEER_H
#define PEER_H

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPECT(got, wanted) expect(got, wanted, #got, __LINE__)
#define OK(call) EXPECT(call, 0)

/* Posts, polling while the provider says to try again. */
#define POST(peer, call)                                 \
	do {                                             \
		ssize_t result_;                         \
		while ((result_ = (call)) == -FI_EAGAIN) \
			progress(peer);                  \
		expect(result_, 0, #call, __LINE__);     \
	} while (0)

enum { BUFFER_SIZE = 4 << 20, SKIPPED = 77 };
#define ALL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

struct region {
	char *base;
	struct fid_mr *mr;
	void *desc;
	uint64_t peer_base, peer_key;
};

struct peer {
	/* set before peer_open */
	bool is_initiator;
	int line;
	const char *fabric_name;
	bool wants_hmem, skips_av_insert, no_rnr_retry;
	size_t cq_size;

	bool is_direct;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	fi_addr_t other;
	struct region host;

	struct fi_cq_err_entry seen[1 << 14];
	size_t seen_count, taken_count;
};

void expect(long long got, long long wanted, const char *what, int line);
_Noreturn void skip(const char *why);

void peer_open(struct peer *peer);
void peer_close(struct peer *peer);
void peer_meet(struct peer *peer); /* a barrier that keeps polling */
void region_share(struct peer *peer, struct region *region);

void *new_context(void);
void progress(struct peer *peer);
struct fi_cq_err_entry next_completion(struct peer *peer);
void expect_quiet(struct peer *peer, int milliseconds);

int64_t counter(const char *name);
void inject(const char *rules);

struct test_case {
	const char *name;
	void (*run)(struct peer *peer);
};

extern const struct test_case test_cases[];

#endif
