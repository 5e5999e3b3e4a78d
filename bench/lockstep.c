/*
 * Sends messages through a plugin with the two ends taking turns, so that neither spins while it
 * waits, and the instructions that callgrind counts inside counted_turns do not depend on timing.
 * It takes the options of weft perf, and needs a network that moves data without the receiver's
 * help. bench/compare runs it.
 */
#include "base/macros.h"
#include "cli/complain.h"
#include "cli/perf/flow.h"
#include "cli/perf/options.h"
#include "cli/perf/round.h"

enum { WARM_UP_MESSAGES = 256 };

static int receive_batch(struct flow *in, uint64_t end)
{
	while (in->posted < end) {
		if (flow_post_receives(in))
			return -1;
	}
	/* The sender's turn lies between the two barriers. */
	for (int i = 0; i < 2; i++) {
		if (channel_barrier(&in->link->channel))
			return -1;
	}
	while (in->done < end) {
		if (flow_test_receive(in))
			return -1;
	}
	return 0;
}

static int send_batch(struct flow *out, uint64_t end)
{
	if (channel_barrier(&out->link->channel))
		return -1;
	while (out->done < end) {
		if (flow_post_sends(out, end) || flow_test_send(out))
			return -1;
	}
	return channel_barrier(&out->link->channel);
}

int counted_turns(struct flow *flow);

/* Callgrind finds this by name. A weak function is neither inlined nor cloned. */
__attribute__((weak)) int counted_turns(struct flow *flow)
{
	while (!flow_is_done(flow)) {
		uint64_t end = MIN(flow->done + flow->link->in_flight, flow->count);

		if (flow->link->role == ROLE_CLIENT ? send_batch(flow, end)
						    : receive_batch(flow, end))
			return -1;
	}
	return 0;
}

static int count_size(struct link *link, uint64_t size, uint64_t count)
{
	const struct round warm_up = { TRAFFIC_STREAM, size, .count = WARM_UP_MESSAGES };
	const struct round round = { TRAFFIC_STREAM, size, .count = count };
	uint64_t nanoseconds;
	struct flow flow;

	if (round_play(link, &warm_up, &nanoseconds))
		return -1;
	link->rounds++;
	if (link->role == ROLE_CLIENT)
		return flow_begin_sending(&flow, link, &round) ? -1 : counted_turns(&flow);
	if (flow_begin_receiving(&flow, link, &round) || counted_turns(&flow))
		return -1;
	return flow_end_receiving(&flow);
}

static int work(const struct worker *worker, const void *argument)
{
	const struct perf_options *options = argument;
	struct run run = perf_options_run(options, 0);
	struct link link;

	if (link_open(&link, worker, &options->host, &run))
		return -1;
	for (int i = 0; i < options->size_count; i++) {
		if (count_size(&link, options->sizes[i], options->iterations))
			return -1;
	}
	return channel_barrier(&link.channel) ? -1 : link_close(&link);
}

int main(int argc, char **argv)
{
	struct perf_options options;

	complain_as("lockstep");
	if (perf_options_parse(&options, argc, argv) || options.mode != PERF_LOCAL ||
	    options.host.plugin_count != 1 || !options.iterations) {
		complain("usage: lockstep --plugin FILE --iterations N [OPTION of weft perf...]");
		return EXIT_USAGE;
	}
	return worker_run_both(work, &options, options.timeout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
