#include "transport/lane/schedule.h"

static unsigned int count_paths(unsigned int paths)
{
	unsigned int count = 0;

	for (; paths; paths &= paths - 1)
		count++;
	return count;
}

static unsigned int total_share(const struct peer *peer, unsigned int paths)
{
	unsigned int total = 0;

	for (; paths; paths &= paths - 1)
		total += rate_share(peer, (unsigned int)__builtin_ctz(paths));
	return total;
}

/*
 * Returns its bit. Among equals the paths take turns, and each of a receiver's senders starts its
 * turns on another path, so that they do not all write to the same NIC at once.
 */
static unsigned int take_least_loaded(struct peer *peer, unsigned int candidates)
{
	const struct route *best = NULL, *route = peer->next_data;

	for (unsigned int left = peer->paths; left; left--, route = route->next)
		if (candidates >> route->path & 1 &&
		    (!best || route->iface->queued_bytes < best->iface->queued_bytes))
			best = route;
	ASSUME(best);
	peer->next_data = best->next;
	return 1u << best->path;
}

/*
 * A share that is too small for a stripe is saved up, unless even the shortest holds a message up.
 * Otherwise nothing would test that share, and it could grow without cause.
 */
static bool is_due_a_stripe(const struct lane *lane, struct path_rate *rate, uint64_t share)
{
	uint64_t owed = share + (rate->keeps_up ? rate->owed : 0);
	bool is_due = owed >= schedule_stripe_min(lane);

	rate->owed = (uint32_t)(owed % schedule_stripe_min(lane));
	return is_due;
}

/*
 * The slow paths that are due a stripe, and for a sample, any. One stripe is left for the others.
 */
static unsigned int choose_slow(const struct lane *lane, struct peer *peer, uint32_t size,
				unsigned int usable, bool is_sample)
{
	unsigned int slow = usable & peer->rates.slow_paths, total = total_share(peer, usable);
	unsigned int room = size / schedule_stripe_min(lane), chosen = 0;

	/* Samples start with another path each time, in case there is no room for all. */
	for (unsigned int i = 0; i < peer->paths && room > 1; i++) {
		unsigned int path = (peer->rates.sample + i) % peer->paths;
		struct path_rate *rate = &peer->rates.of_path[path];

		if (slow >> path & 1 &&
		    (is_sample ||
		     is_due_a_stripe(lane, rate, (uint64_t)size * rate->share / total))) {
			chosen |= 1u << path;
			room--;
		}
	}
	return chosen;
}

struct stripes schedule_plan(const struct lane *lane, struct peer *peer, uint32_t size,
			     unsigned int usable)
{
	bool is_sample =
		size / 2 >= schedule_stripe_min(lane) && rate_sample_is_due(lane, peer, size);
	uint64_t shortest =
		is_sample ? schedule_stripe_min(lane) : schedule_shortest_stripe(lane, peer);
	unsigned int wanted = (unsigned int)MAX(size / shortest, 1);
	unsigned int healthy = usable & ~peer->rates.slow_paths, chosen = 0;

	if (!healthy)
		healthy = usable;
	if (healthy != usable) {
		chosen = choose_slow(lane, peer, size, usable, is_sample);
		wanted -= MIN(count_paths(chosen), wanted - 1);
	}
	if (wanted > 1 && wanted >= count_paths(healthy)) {
		chosen |= healthy;
	} else {
		/*
		 * A power of two, so that a run of equal messages comes out even on 4 or 8 rails.
		 */
		for (; wanted & (wanted - 1); wanted &= wanted - 1)
			;
		while (wanted--)
			chosen |= take_least_loaded(peer, healthy & ~chosen);
	}

	struct stripes stripes = { (uint8_t)chosen, (uint8_t)count_paths(chosen), 0 };

	if (is_sample && stripes.count > 1)
		stripes.sample = rate_begin_sample(lane, peer, stripes.paths);
	else if (is_sample)
		peer->rates.countdown = SAMPLE_INTERVAL; /* There is nothing to compare. */
	return stripes;
}

/* Slow paths are cut first, so that the healthy ones share what is left equally. */
struct cut schedule_cut_for_slow_path(const struct lane *lane, const struct peer *peer,
				      struct stripes stripes, uint32_t remaining)
{
	unsigned int path = (unsigned int)__builtin_ctz(stripes.paths & peer->rates.slow_paths);
	uint64_t due =
		(uint64_t)remaining * rate_share(peer, path) / total_share(peer, stripes.paths);
	uint64_t length = MIN(MAX(due, schedule_stripe_min(lane)), remaining / stripes.count);

	return (struct cut){ path, (uint32_t)(length - length % ORDERED_LINE) };
}
