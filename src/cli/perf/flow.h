/*
 * The messages of one round in one direction, driven as NCCL's proxy drives a connection: up to
 * in_flight requests are open, and only the oldest request and the oldest flush are tested.
 * No call waits. Calls return 0, or -1 once they have complained.
 */
#ifndef WEFT_CLI_PERF_FLOW_H
#define WEFT_CLI_PERF_FLOW_H

#include "cli/perf/link.h"

struct flow {
	struct link *link;
	struct buffer *buffer;
	uint64_t first_seed;
	bool check_each;
	bool flush;

	/* done <= arrived <= posted <= count. Between the first two lie the open flushes. */
	uint64_t done, arrived, posted, count;
	uint64_t prepared; /* Keeps a refused post from rewriting its slot. */
	void *requests[MAX_IN_FLIGHT];
};

/* These prepare the slots. Both ends of the link must be in the same round. */
int flow_begin_sending(struct flow *flow, struct link *link, const struct round *round);
int flow_begin_receiving(struct flow *flow, struct link *link, const struct round *round);

/* Each posts until the window is full or the plugin refuses; sends also stop at message limit. */
int flow_post_sends(struct flow *flow, uint64_t limit);
int flow_post_receives(struct flow *flow);

int flow_test_send(struct flow *flow);
int flow_test_receive(struct flow *flow);

/* Verifies the payloads that are still in the slots. */
int flow_end_receiving(struct flow *flow);

static inline bool flow_is_done(const struct flow *flow)
{
	return flow->done == flow->count;
}

#endif
