/*
 * Which paths a message takes, and where it is cut.
 *
 * A message is spread over as many paths as leave each stripe WEFT_STRIPE_MIN. If those are not
 * all, it takes the ones whose rails have the fewest bytes queued, by all of the lane's
 * connections. A path that lane/rate.c has found slow gets a stripe in proportion to its rate, or
 * none.
 */
#ifndef WEFT_TRANSPORT_LANE_SCHEDULE_H
#define WEFT_TRANSPORT_LANE_SCHEDULE_H

#include "transport/lane/rate.h"

/*
 * While rails are busy, a stripe is at least this part of what is queued on one. That saves work
 * requests, and leaves the rails uneven by no more than a twentieth of their time.
 */
enum { QUEUE_PER_STRIPE = 16 };

/* The stripes that a message has yet to be cut into: one on each of these paths. */
struct stripes {
	uint8_t paths; /* a mask */
	uint8_t count;
	uint8_t sample; /* the id that lane/rate.c knows the message by, or 0 */
};

static inline uint32_t schedule_stripe_min(const struct lane *lane)
{
	return (uint32_t)lane->device->settings->stripe_min;
}

/* The shortest stripe that is worth a work request now. */
static inline uint64_t schedule_shortest_stripe(const struct lane *lane, const struct peer *peer)
{
	return MAX(lane->device->settings->stripe_min,
		   peer->next_data->iface->queued_bytes / QUEUE_PER_STRIPE);
}

/* `usable` is a mask of paths, and is not 0. */
struct stripes schedule_plan(const struct lane *lane, struct peer *peer, uint32_t size,
			     unsigned int usable);

/* True if the plan would be equal stripes on all paths, and no sample. Then none need be made. */
static ALWAYS_INLINE bool schedule_takes_all_paths(const struct lane *lane, struct peer *peer,
						   uint32_t size)
{
	if (size < schedule_shortest_stripe(lane, peer) * peer->paths ||
	    unlikely(peer->rates.slow_paths || size >= peer->rates.countdown))
		return false;
	peer->rates.countdown -= size;
	return true;
}

static inline uint32_t schedule_equal_stripe(uint32_t remaining, unsigned int count)
{
	return remaining / count / ORDERED_LINE * ORDERED_LINE;
}

struct cut {
	unsigned int path;
	uint32_t length;
};

struct cut schedule_cut_for_slow_path(const struct lane *lane, const struct peer *peer,
				      struct stripes stripes, uint32_t remaining);

/* The next stripe of the bytes that remain. All but the last are whole lines of 128 bytes. */
static ALWAYS_INLINE struct cut schedule_cut(const struct lane *lane, const struct peer *peer,
					     struct stripes stripes, uint32_t remaining)
{
	unsigned int path = (unsigned int)__builtin_ctz(stripes.paths);

	if (stripes.count == 1)
		return (struct cut){ path, remaining };
	if (unlikely(stripes.paths & peer->rates.slow_paths))
		return schedule_cut_for_slow_path(lane, peer, stripes, remaining);
	return (struct cut){ path, schedule_equal_stripe(remaining, stripes.count) };
}

static inline void schedule_advance(struct stripes *stripes, struct cut cut)
{
	stripes->paths ^= (uint8_t)(1u << cut.path);
	stripes->count--;
}

/* Counts a write that was posted as load on its rail, until schedule_note_end. */
static ALWAYS_INLINE void schedule_note_post(struct operation *write, uint32_t length,
					     uint8_t sample)
{
	write->length = length;
	write->sample = sample;
	write->route->iface->queued_bytes += length;
	if (unlikely(sample))
		rate_note_post(write);
}

static ALWAYS_INLINE void schedule_note_end(const struct lane *lane, const struct operation *write,
					    bool has_arrived)
{
	write->route->iface->queued_bytes -= write->length;
	if (unlikely(write->sample))
		rate_note_end(lane, write, has_arrived);
}

#endif
