#include "cli/perf/round.h"

#include <inttypes.h>
#include <sched.h>

#include "base/clock.h"
#include "cli/perf/flow.h"

/* Rare enough to cost nothing, yet it lets the two ends share a core. */
enum { IDLE_PASSES_PER_YIELD = 1024 };

struct exchange {
	struct flow out, in;
};

/* One pass of a progress loop. */
typedef int (*step_function)(struct exchange *exchange);

/* A receive is replaced after the answer has left, outside the round trip's critical path. */
static int step_ping_pong(struct exchange *exchange)
{
	bool opens = exchange->out.link->role == ROLE_CLIENT;

	if (flow_post_sends(&exchange->out, exchange->in.done + opens) ||
	    flow_post_receives(&exchange->in) || flow_test_send(&exchange->out))
		return -1;
	return flow_test_receive(&exchange->in);
}

static int step_send(struct flow *out)
{
	return flow_post_sends(out, out->count) ? -1 : flow_test_send(out);
}

static int step_receive(struct flow *in)
{
	return flow_post_receives(in) ? -1 : flow_test_receive(in);
}

static int step_stream_client(struct exchange *exchange)
{
	return flow_is_done(&exchange->out) ? step_receive(&exchange->in)
					    : step_send(&exchange->out);
}

static int step_stream_server(struct exchange *exchange)
{
	return flow_is_done(&exchange->in) ? step_send(&exchange->out)
					   : step_receive(&exchange->in);
}

static int drive(struct exchange *exchange, step_function step)
{
	uint64_t last_done = 0, idle_passes = 0;

	while (!flow_is_done(&exchange->out) || !flow_is_done(&exchange->in)) {
		if (step(exchange))
			return -1;

		uint64_t done = exchange->out.done + exchange->in.done;

		if (done != last_done)
			idle_passes = 0;
		else if (++idle_passes % IDLE_PASSES_PER_YIELD == 0)
			sched_yield();
		last_done = done;
	}
	return 0;
}

static step_function step_for(enum traffic traffic, enum role role)
{
	if (traffic == TRAFFIC_PING_PONG)
		return step_ping_pong;
	return role == ROLE_CLIENT ? step_stream_client : step_stream_server;
}

static int prepare(struct exchange *exchange, struct link *link, const struct round *round)
{
	/* A finished send need not have arrived, so a stream ends with an empty receipt. */
	const struct round receipt = { .count = 1 };
	const struct round *back = round->traffic == TRAFFIC_STREAM ? &receipt : round;
	bool client = link->role == ROLE_CLIENT;

	link->rounds++;
	if (flow_begin_sending(&exchange->out, link, client ? round : back) ||
	    flow_begin_receiving(&exchange->in, link, client ? back : round))
		return -1;
	return flow_post_receives(&exchange->in);
}

int round_play(struct link *link, const struct round *round, uint64_t *nanoseconds)
{
	struct exchange exchange;

	pulse_describe(link->pulse, "%s messages of %" PRIu64 " bytes",
		       round->traffic == TRAFFIC_STREAM ? "streaming" : "exchanging", round->size);
	if (prepare(&exchange, link, round) || channel_barrier(&link->channel))
		return -1;

	uint64_t start = clock_ns();

	if (drive(&exchange, step_for(round->traffic, link->role)))
		return -1;
	*nanoseconds = clock_ns() - start;

	/* Verifying first could take a core, or memory bandwidth, from a peer that still times. */
	if (channel_barrier(&link->channel))
		return -1;
	return flow_end_receiving(&exchange.in);
}
