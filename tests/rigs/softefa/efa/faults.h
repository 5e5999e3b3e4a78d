/* Fault rules. All of these are called with the fabric locked. */
#ifndef FAULTS_H
#define FAULTS_H

#include <stdint.h>

/* Five change a link, one drops rules, four change a completion; the rest fail a verb. */
/* clang-format off */
#define FOR_EACH_FAULT(X) \
	X(up) X(down) X(hang) X(weak) X(strong) X(clear) \
	X(completion) X(lost_ack) X(lost_completion) X(lost_immediate) \
	X(post_send) X(post_recv) \
	X(alloc_pd) X(dealloc_pd) X(reg_mr) X(dereg_mr) X(create_cq) X(destroy_cq) \
	X(create_qp) X(destroy_qp) X(create_ah) X(destroy_ah)
/* clang-format on */

enum fault {
#define X(name) FAULT_##name,
	FOR_EACH_FAULT(X)
#undef X
};

struct fault_rule {
	enum fault fault;
	int host, nic;
	int code;      /* errno, or completion status */
	int64_t after; /* events still to let pass; ANY: time alone decides */
	int64_t count; /* firings left; negative: no limit; 0: the slot is free */
	uint64_t not_before, block_ns;
};

struct nic;

/* Rules that name a host other than only_host are skipped, unless that is ANY. */
int faults_add(const char *rules, int default_host, int only_host);

/*
 * Counts one event, and returns the code that it must fail with, or 0. A control verb may block in
 * here, and the fabric is unlocked meanwhile.
 */
int fault_code(struct nic *nic, enum fault fault);

/* Applies the link rules that are due. posted_on: the NIC taking a work request, or NULL. */
void faults_update_links(struct nic *posted_on);

#endif
