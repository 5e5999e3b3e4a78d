/* Per-NIC counters. They live in the fabric file, so they outlast a killed process. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include <stdint.h>
#include <stdio.h>

/* clang-format off */
#define FOR_EACH_COUNTER(X) \
	X(sends) X(inline_sends) X(writes) X(writes_with_imm) X(reads) X(recvs_posted) \
	X(sq_doorbells) X(rq_doorbells) X(sq_full) X(rq_full) \
	X(tx_bytes) X(rx_bytes) X(real_gpu_bytes) \
	X(completions) X(error_completions) X(rnr_requests) X(rnr_retries) \
	X(overtaken) X(cq_overruns) X(misuses) X(faults_fired) \
	X(registrations) X(dmabuf_registrations) \
	X(live_pds) X(live_cqs) X(live_qps) X(live_ahs) X(live_mrs) X(live_mr_bytes)
/* clang-format on */

struct counters {
#define X(name) int64_t name;
	FOR_EACH_COUNTER(X)
#undef X
};

struct nic;

/* One line for each NIC that was used. */
void counters_print(FILE *out);

/* Reports something that hardware would punish silently or much later. */
void misuse(struct nic *nic, const char *what);

#endif
