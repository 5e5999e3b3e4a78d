/*
 * Reports each send and each receive buffer to NCCL's profiler. The tables lead here only if there
 * is one, so that other jobs pay nothing.
 */
#ifndef WEFT_NCCL_PROFILER_H
#define WEFT_NCCL_PROFILER_H

#include <nccl/net.h>
#include <stdbool.h>
#include <weft/profiler.h>

/* Whether NCCL will have a profiler. If so, events go to the callback from now on. */
bool profiler_attach(nccl_profiler callback);

/* The arguments of an isend or an irecv. */
struct profiled_post {
	enum weft_profiler_type type;
	void *comm;
	int count;
	const size_t *sizes;
	const int *tags;
	void *const *parents; /* may be NULL, as may each of them */
};

/* Starts the events of a request just posted. Returns what NCCL is to test in its place. */
void *profiler_follow(void *request, const struct profiled_post *post);

/* Takes any request, whether it is followed or not. */
enum nccl_result profiler_test(void *request, int *done, int *sizes);

/* Drops what is still followed on a connection that is about to close. */
void profiler_forget(const void *comm);

#endif
