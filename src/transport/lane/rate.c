#include "transport/lane/rate.h"

#include <stdio.h>

#include "base/log.h"

#define SAMPLE_TIMEOUT (10 * SECOND) /* after which one of its stripes must be lost */
#define ANNOUNCE_AFTER (2 * SECOND)  /* so that a burst of others' traffic is not reported */

enum {
	HEALTHY_SHARE = FULL_SHARE * 3 / 4, /* a path at least this fast counts as healthy */
	SEVERE_SHARE = FULL_SHARE / 3,      /* a sample below this counts as two strikes */
	STRIKES = 4,                        /* in a row, which make a healthy path slow */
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

/* What a sample says of one path, as shares. */
struct estimate {
	unsigned int likely;
	unsigned int at_most;
};

/*
 * Bytes over time understates a rate, since the time includes the network's latency, and more so
 * for the shorter time. So only a path that finished sooner can show that this one is slower.
 */
static struct estimate estimate(const struct rates *rates, const struct path_rate *own,
				unsigned int references)
{
	struct estimate result = { FULL_SHARE, FULL_SHARE };

	for (; references; references &= references - 1) {
		const struct path_rate *other = &rates->of_path[__builtin_ctz(references)];
		double ratio = (double)own->bytes * (double)other->time /
			       ((double)other->bytes * (double)own->time);
		unsigned int share = ratio < 1 ? (unsigned int)(ratio * FULL_SHARE) : FULL_SHARE;

		result.likely = MIN(result.likely, share);
		if (other->time < own->time && own->polls >= other->polls + POLLS_OF_EVIDENCE)
			result.at_most = MIN(result.at_most, share);
	}
	return result;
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

/* These two return whether the path is changing, and so needs another sample at once. */
static bool review_healthy(const struct lane *lane, const struct route *route, struct estimate seen)
{
	struct rates *rates = &route->peer->rates;
	struct path_rate *rate = &rates->of_path[route->path];

	if (seen.at_most >= HEALTHY_SHARE) {
		rate->strikes = 0;
		return false;
	}
	rate->strikes += seen.at_most < SEVERE_SHARE ? 2 : 1;
	if (rate->strikes >= STRIKES) {
		rates->slow_paths |= 1u << route->path;
		rate->share = (uint8_t)MAX(seen.at_most, 1);
		rate->slow_since = lane->now;
		rate->slow_samples = 0;
	}
	return true;
}

static bool review_slow(const struct lane *lane, const struct route *route, struct estimate seen)
{
	struct path_rate *rate = &route->peer->rates.of_path[route->path];
	unsigned int before = rate->share;

	if (seen.likely >= HEALTHY_SHARE) {
		take_back(route, rate);
		return true;
	}
	rate->share = (uint8_t)MAX(MIN(MAX(before, seen.likely), seen.at_most), 1);
	if (rate->share > before + before / 4 + 1)
		return true;
	rate->slow_samples += rate->slow_samples < SAMPLES_TO_ANNOUNCE;
	if (!rate->is_announced && rate->slow_samples == SAMPLES_TO_ANNOUNCE &&
	    lane->now - rate->slow_since >= ANNOUNCE_AFTER)
		announce(route, rate);
	return false;
}

static void conclude_sample(const struct lane *lane, struct peer *peer)
{
	struct rates *rates = &peer->rates;
	unsigned int references = rates->sampled & ~rates->slow_paths;
	bool is_changing = false;

	for (unsigned int left = references ? rates->sampled : 0; left; left &= left - 1) {
		const struct route *route = &peer->data[__builtin_ctz(left)];
		struct estimate seen = estimate(rates, &rates->of_path[route->path], references);

		is_changing |= references >> route->path & 1 ? review_healthy(lane, route, seen)
							     : review_slow(lane, route, seen);
	}
	/* A sample makes its message wait for the slow path, so they grow rare while that lasts. */
	rates->interval = is_changing ? 0
			  : rates->slow_paths
				  ? MIN(2 * rates->interval + SAMPLE_INTERVAL / 32, SAMPLE_INTERVAL)
				  : SAMPLE_INTERVAL;
	rates->countdown = rates->interval;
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
