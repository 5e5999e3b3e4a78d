#include "transport/lane/rate.h"

#include <stdio.h>

#include "base/log.h"

#define SAMPLE_TIMEOUT (10 * SECOND) /* after which one of its stripes must be lost */
#define ANNOUNCE_AFTER (2 * SECOND)  /* so that a burst of others' traffic is not reported */

/* Of the time that another path took for the same message. */
#define LATE (4.0 / 3)
#define VERY_LATE 3.0 /* which counts as two strikes */
#define ON_TIME (9.0 / 8)

enum {
	STRIKES = 4, /* in a row, which make a healthy path slow */
	ANNOUNCED_SHARE = FULL_SHARE * 3 / 4,
	HEALTHY_SHARE = FULL_SHARE * 15 / 16,
	SAMPLES_TO_ANNOUNCE = 4,
	/* A completion that fewer polls have missed may only have been read late. */
	POLLS_OF_EVIDENCE = 4,
};

bool rate_sample_is_due(const struct lane *lane, struct peer *peer, uint32_t size)
{
	struct rates *rates = &peer->rates;

	rates->countdown -= MIN(size, rates->countdown);
	return !rates->countdown &&
	       (!rates->unfinished || lane->now - rates->began > SAMPLE_TIMEOUT);
}

static uint8_t next_id(const struct rates *rates)
{
	return rates->sample % UINT8_MAX + 1;
}

uint8_t rate_begin_sample(const struct lane *lane, struct peer *peer, uint8_t paths)
{
	struct rates *rates = &peer->rates;

	rates->sampled = rates->unfinished = paths;
	rates->began = lane->now;
	rates->countdown = SAMPLE_INTERVAL; /* until this one says otherwise */
	rates->sample = next_id(rates);
	return rates->sample;
}

void rate_note_post(const struct operation *write)
{
	const struct route *route = write->route;
	struct rates *rates = &route->peer->rates;

	if (write->sample != rates->sample)
		return;
	rates->of_path[route->path].bytes = route->iface->queued_bytes;
	rates->of_path[route->path].time = clock_ns();
}

/*
 * What a sample says of one path, beside a healthy one. Neither figure is its rate: the time
 * includes the network's latency, and a path that is not kept busy carries only what it is given.
 */
struct comparison {
	double time;       /* its time over the other's */
	double throughput; /* the same for bytes under way over time */
	bool is_unclear;   /* it seems later, but may only have been read late */
};

static struct comparison compare(const struct path_rate *own, const struct path_rate *other)
{
	double time = (double)own->time / (double)other->time;

	return (struct comparison){ time, (double)own->bytes / (double)other->bytes / time,
				    time > 1 && own->polls < other->polls + POLLS_OF_EVIDENCE };
}

/*
 * Moves a share towards the one at which all stripes of a message finish together. The small rise
 * brings a path back where latency hides its rate. A queue can make a path far later than it is
 * slow, so the share never falls much below what the path has just carried.
 */
static uint8_t next_share(unsigned int share, struct comparison seen)
{
	double balanced = share * MIN(1 / seen.time, 1.25) + share / 32.0 + 1;

	return (uint8_t)MIN(MAX(balanced, FULL_SHARE * MIN(seen.throughput, 1) * 7 / 8),
			    FULL_SHARE);
}

/* A NIC that is slow at this end is so for every peer, and gets only one warning. */
static void announce(const struct route *route, struct path_rate *rate)
{
	const struct peer *peer = route->peer;
	struct rail *rail = route->iface->rail;
	char text[LOG_MAX_TEXT];

	rate->is_announced = true;
	route->iface->counts.slowdowns++;
	snprintf(
		text, sizeof(text),
		"the path from %s to %s of %s runs at about %u%% of the others' rate, so they take "
		"over most of its traffic. Check both NICs' PCIe links, and dmesg on both hosts.",
		rail->name, peer->nics[route->remote_rail], peer->name,
		rate->share * 100 / FULL_SHARE);
	if (atomic_exchange(&rail->has_warned_of_slowness, true))
		log_note("%s", text);
	else
		log_warn("%s", text);
}

static void take_back(const struct route *route, struct path_rate *rate)
{
	struct peer *peer = route->peer;

	peer->rates.slow_paths &= ~(1u << route->path);
	if (rate->is_announced)
		log_note("the path from %s to %s of %s is as fast as the others again.",
			 route->iface->rail->name, peer->nics[route->remote_rail], peer->name);
	rate->is_announced = false;
	rate->strikes = 0;
}

/*
 * These two return whether the path is changing, and so needs another sample soon. A path that is
 * late but has carried more than the other is only busier.
 */
static bool review_healthy(const struct lane *lane, const struct route *route,
			   struct comparison seen)
{
	struct rates *rates = &route->peer->rates;
	struct path_rate *rate = &rates->of_path[route->path];

	if (seen.time < LATE || seen.is_unclear || seen.throughput >= 1) {
		rate->strikes = 0;
		return false;
	}
	rate->strikes += seen.time >= VERY_LATE ? 2 : 1;
	if (rate->strikes >= STRIKES) {
		rates->slow_paths |= 1u << route->path;
		rate->share = next_share(FULL_SHARE * 15 / 16, seen);
		rate->keeps_up = false;
		rate->slow_since = lane->now;
		rate->slow_samples = 0;
	}
	return true;
}

static bool review_slow(const struct lane *lane, const struct route *route, struct comparison seen)
{
	struct path_rate *rate = &route->peer->rates.of_path[route->path];
	unsigned int before = rate->share;

	rate->keeps_up = seen.time <= ON_TIME;
	if (seen.is_unclear && !rate->keeps_up)
		return false;
	rate->share = next_share(before, seen);
	if (rate->share >= HEALTHY_SHARE) {
		take_back(route, rate);
		return true;
	}
	if (rate->share >= ANNOUNCED_SHARE) {
		rate->slow_since = lane->now;
		rate->slow_samples = 0;
	} else if (seen.time > 1) {
		rate->slow_samples += rate->slow_samples < SAMPLES_TO_ANNOUNCE;
	}
	if (!rate->is_announced && rate->slow_samples == SAMPLES_TO_ANNOUNCE &&
	    lane->now - rate->slow_since >= ANNOUNCE_AFTER)
		announce(route, rate);
	return rate->keeps_up || rate->share < before - before / 8;
}

/*
 * A healthy path is held against the first to finish. A slow one is held against the last healthy
 * one, for which its message has to wait in any case.
 */
static void conclude_sample(const struct lane *lane, struct peer *peer)
{
	struct rates *rates = &peer->rates;
	unsigned int healthy = rates->sampled & ~rates->slow_paths;
	const struct path_rate *first = NULL, *last = NULL;
	uint64_t under_way = 0;
	bool is_changing = false;

	for (unsigned int left = healthy; left; left &= left - 1) {
		const struct path_rate *rate = &rates->of_path[__builtin_ctz(left)];

		first = first && first->time <= rate->time ? first : rate;
		last = last && last->time >= rate->time ? last : rate;
		under_way += rate->bytes;
	}
	for (unsigned int left = first ? rates->sampled : 0; left; left &= left - 1) {
		const struct route *route = &peer->data[__builtin_ctz(left)];
		const struct path_rate *rate = &rates->of_path[route->path];

		is_changing |= healthy >> route->path & 1
				       ? review_healthy(lane, route, compare(rate, first))
				       : review_slow(lane, route, compare(rate, last));
	}
	/* A sample makes its message wait for the slow path, so they grow rare while that lasts. */
	rates->interval = is_changing ? 0
			  : rates->slow_paths
				  ? MIN(2 * rates->interval + SAMPLE_INTERVAL / 32, SAMPLE_INTERVAL)
				  : SAMPLE_INTERVAL;
	/* A new share shows its effect only once it has applied to all that is under way. */
	rates->countdown = (uint32_t)MAX(rates->interval, MIN(under_way, SAMPLE_INTERVAL));
}

void rate_note_end(const struct lane *lane, const struct operation *write, bool has_arrived)
{
	const struct route *route = write->route;
	struct rates *rates = &route->peer->rates;
	struct path_rate *rate = &rates->of_path[route->path];

	if (write->sample != rates->sample)
		return;
	if (!has_arrived) {
		rates->sample = next_id(rates); /* Its other stripes then match no sample. */
		rates->unfinished = 0;
		return;
	}
	rate->time = clock_ns() - rate->time + 1;
	rate->polls = lane->polls;
	rates->unfinished &= ~(1u << route->path);
	if (!rates->unfinished)
		conclude_sample(lane, route->peer);
}
