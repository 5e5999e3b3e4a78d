/* How much of the last half minute a process has spent waiting for messages, and from whom. */
#ifndef WEFT_CLI_STATS_WAITING_H
#define WEFT_CLI_STATS_WAITING_H

#include <weft/stats.h>

enum { MOST_WAITED_FOR = 3 };

/* Shares run from 0 to 1. */
struct waiting {
	double share;
	struct waited_for {
		uint64_t id; /* 0 past the last */
		double share;
	} peers[MOST_WAITED_FOR]; /* the largest first */
};

struct waiting waiting_measure(const struct weft_stats *stats, uint64_t now);

#endif
