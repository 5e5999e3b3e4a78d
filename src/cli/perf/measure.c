#include "cli/perf/measure.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "cli/perf/put_round.h"
#include "cli/perf/round.h"
#include "cli/terminal.h"

static int play(struct link *link, const struct round *round, uint64_t *nanoseconds)
{
	return (link->method == METHOD_PUT ? put_round_play : round_play)(link, round, nanoseconds);
}

static int lead_round(struct link *link, const struct round *round, double *seconds)
{
	uint64_t nanoseconds;

	if (channel_send_round(&link->channel, round) || play(link, round, &nanoseconds))
		return -1;
	*seconds = (double)MAX(nanoseconds, 1) / SECOND;
	return 0;
}

/* Enough to reuse every slot, and more while messages are small. */
static uint64_t checked_count(const struct link *link, uint64_t size)
{
	const uint64_t small = 64 << 10, many = 256;

	return size <= small ? many : 2 * link->in_flight + 1;
}

/* Aims past the duration, so as not to miss it narrowly, and distrusts very short rounds. */
static uint64_t next_count(uint64_t count, double seconds, double duration)
{
	const double margin = 1.2, largest_step = 20;
	double step = margin * duration / seconds;
	double next = (double)count * MIN(step, largest_step) + 1;

	return next < MAX_MESSAGES ? (uint64_t)next : MAX_MESSAGES;
}

/*
 * A checked round, which also warms up, then timed ones. A posted receive cannot be withdrawn,
 * so a round's length is fixed beforehand: to fill a duration, rounds grow until one does.
 */
static int time_traffic(struct link *link, const struct perf_options *options, enum traffic traffic,
			uint64_t size, double *seconds_each)
{
	struct round round = { traffic, size, checked_count(link, size), .check_each = true };
	double seconds;

	if (lead_round(link, &round, &seconds))
		return -1;
	round.check_each = false;
	if (options->iterations)
		round.count = options->iterations;
	for (;;) {
		if (lead_round(link, &round, &seconds))
			return -1;
		if (options->iterations || seconds >= options->duration ||
		    round.count == MAX_MESSAGES)
			break;
		round.count = next_count(round.count, seconds, options->duration);
	}
	*seconds_each = seconds / (double)round.count;
	return 0;
}

static int take_sample(struct link *link, const struct perf_options *options, uint64_t size,
		       struct sample *sample)
{
	double round_trip, message;

	if (time_traffic(link, options, TRAFFIC_PING_PONG, size, &round_trip) ||
	    time_traffic(link, options, TRAFFIC_STREAM, size, &message))
		return -1;
	sample->latency_us = round_trip / 2 * 1e6;
	sample->messages_per_second = 1 / message;
	return 0;
}

static void describe_link(const struct link *link, struct outcome *outcome)
{
	const struct plugin *plugin = &link->plugin;
	bool puts = link->method == METHOD_PUT;

	snprintf(outcome->network, sizeof(outcome->network), "%s", plugin->network);
	snprintf(outcome->device_name, sizeof(outcome->device_name), "%s", plugin->device_name);
	outcome->abi = puts ? PLUGIN_RMA_ABI : plugin->abi;
	outcome->registration = (puts ? &link->group.incoming : &link->incoming)->registration;
	outcome->copies_signals = puts && words_are_copied(&link->group.signals[SIGNAL_INDEXED]);
	outcome->flush = link->nccl_would_flush;
}

static int lead(struct link *link, const struct assignment *assignment)
{
	const struct perf_options *options = assignment->options;
	struct outcome *outcome = assignment->outcome;

	describe_link(link, outcome);
	for (int i = 0; i < options->size_count; i++) {
		terminal_progress("Run %d of %d, size %d of %d: %s through %s", assignment->number,
				  assignment->count, i + 1, options->size_count,
				  text_of_size(options->sizes[i]).text, outcome->network);
		if (take_sample(link, options, options->sizes[i], &outcome->samples[i]))
			return -1;
	}
	return channel_send_end(&link->channel);
}

static int follow(struct link *link, const struct run *run)
{
	struct round round;
	uint64_t nanoseconds;
	int result;

	while ((result = channel_receive_round(&link->channel, run, &round)) == 0) {
		if (play(link, &round, &nanoseconds))
			return -1;
	}
	return result == CHANNEL_ENDED ? 0 : -1;
}

int measure(const struct worker *worker, const void *argument)
{
	const struct assignment *assignment = argument;
	struct link link;

	if (link_open(&link, worker, &assignment->options->host, &assignment->run))
		return -1;
	if (worker->role == ROLE_CLIENT ? lead(&link, assignment) : follow(&link, &assignment->run))
		return -1;
	return link_close(&link);
}
