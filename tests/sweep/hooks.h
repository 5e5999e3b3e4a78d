/* Shared by the hooks, which stand between weft and all that it calls. */
#ifndef SWEEP_HOOKS_H
#define SWEEP_HOOKS_H

#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>

#include "support/check.h"
#include "support/spy_internal.h"
#include "sweep/fault.h"
#include "sweep/ledger.h"

/* The linker sends calls of `name` to __wrap_name, and those of __real_name to the original. */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name

/* Providers call through their own objects' tables too. Those calls are not weft's. */
#define BELOW(call) AS(NOBODY, call)

void hook_posts(struct fid_ep *endpoint);
void hook_completions(struct fid_cq *queue);
void hook_events(struct fid_eq *queue);

/* What the hooks make up, as no test machine can be relied on to have it. */
extern struct pretence {
	const char *card_path, *card_speed; /* what sysfs says of each network interface */
	bool managed_memory;
	bool old_kernel; /* before 5.11 */
} pretence;

#define CARD_ADDRESS "0000:3b:00.1"

/* Leaves this thread without a current CUDA context. */
void cuda_drop_context(void);

/* Only so many more will open. Running out is no fault point. */
void hook_limit_endpoints(int count);

#endif
