/*
 * Which paths a put or a get takes. lane/schedule.c decides that for one that is long enough to
 * stripe, and learns the paths' rates from such.
 *
 * An expert-parallel job has none: it sends bursts of tokens, which are all on their rails before
 * the first has arrived. So now and then one short request in a deep burst is cut over all paths,
 * where its stripes time the queues ahead of them. A slow path then gets its share in whole
 * requests.
 */
#ifndef WEFT_TRANSPORT_RMA_PLAN_H
#define WEFT_TRANSPORT_RMA_PLAN_H

#include "transport/lane/schedule.h"

enum {
	/* Behind fewer bytes on a rail, a stripe would time the network's latency and no rate. */
	DEEP_QUEUE = 128 << 10,
	/* Leaves each path a stripe of whole lines. */
	SHORTEST_SAMPLE = 2 * MAX_RAILS * ORDERED_LINE,
};

static inline bool plan_could_sample(const struct route *healthy, uint32_t size)
{
	return healthy->iface->queued_bytes >= DEEP_QUEUE && size >= SHORTEST_SAMPLE &&
	       healthy->next != healthy;
}

/* The usual plan for a short request: all of it on the least loaded rail. NULL if it needs more. */
static ALWAYS_INLINE struct route *plan_whole(const struct lane *lane, struct peer *peer,
					      uint32_t size)
{
	struct route *best = peer->next_data;

	if (size / 2 >= schedule_stripe_min(lane) || unlikely(peer->rates.slow_paths))
		return NULL;
	for (struct route *route = best->next; route != peer->next_data; route = route->next)
		if (route->iface->queued_bytes < best->iface->queued_bytes)
			best = route;
	if (plan_could_sample(best, size)) {
		if (unlikely(size >= peer->rates.countdown))
			return NULL;
		peer->rates.countdown -= size;
	}
	peer->next_data = best->next;
	return best;
}

/* `usable` is a mask of paths, and is not 0. */
struct stripes plan_stripes(const struct lane *lane, struct peer *peer, uint32_t size,
			    unsigned int usable);

#endif
