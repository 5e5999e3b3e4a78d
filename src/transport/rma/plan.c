#include "transport/rma/plan.h"

static bool is_sample(const struct lane *lane, struct peer *peer, uint32_t size,
		      unsigned int healthy)
{
	return plan_could_sample(&peer->data[__builtin_ctz(healthy)], size) &&
	       rate_sample_is_due(lane, peer, size);
}

/* The bit of a slow path whose share has added up to this many bytes, or 0. */
static unsigned int take_owed_path(struct peer *peer, uint32_t size, unsigned int usable)
{
	unsigned int total = 0, chosen = 0;

	for (unsigned int left = usable; left; left &= left - 1)
		total += rate_share(peer, (unsigned int)__builtin_ctz(left));
	for (unsigned int left = usable & peer->rates.slow_paths; left; left &= left - 1) {
		struct path_rate *rate = &peer->rates.of_path[__builtin_ctz(left)];

		rate->owed += (uint32_t)((uint64_t)size * rate->share / total);
		if (!chosen && rate->owed >= size) {
			rate->owed -= size;
			chosen = left & -left;
		}
	}
	return chosen;
}

struct stripes plan_stripes(const struct lane *lane, struct peer *peer, uint32_t size,
			    unsigned int usable)
{
	unsigned int healthy = usable & ~peer->rates.slow_paths;
	bool has_choice = healthy && usable & (usable - 1);

	if (size / 2 >= schedule_stripe_min(lane) || !has_choice)
		return schedule_plan(lane, peer, size, usable);
	if (unlikely(is_sample(lane, peer, size, healthy)))
		return (struct stripes){ (uint8_t)usable, (uint8_t)__builtin_popcount(usable),
					 rate_begin_sample(lane, peer, (uint8_t)usable) };

	unsigned int owed = unlikely(healthy != usable) ? take_owed_path(peer, size, usable) : 0;

	return owed ? (struct stripes){ (uint8_t)owed, 1, 0 }
		    : schedule_plan(lane, peer, size, healthy);
}
