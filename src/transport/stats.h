/* Moves what a lane has counted, in its own memory, into the process's segment. */
#ifndef WEFT_TRANSPORT_STATS_H
#define WEFT_TRANSPORT_STATS_H

#include <stdint.h>
#include <weft/stats.h>

#include "base/bounds.h"

struct lane;

/* What the segment has from a lane so far. It starts zeroed. */
struct lane_stats {
	uint64_t counters[MAX_RAILS][WEFT_STATS_COUNTERS];
	uint64_t connections, requests;
	struct weft_stats_wait *wait;
};

void stats_publish(struct lane *lane);

/* For a lane that is about to be freed. Its counts stay, and all else goes. */
void stats_withdraw(struct lane *lane);

#endif
