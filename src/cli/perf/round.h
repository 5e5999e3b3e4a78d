#ifndef WEFT_CLI_PERF_ROUND_H
#define WEFT_CLI_PERF_ROUND_H

#include "cli/perf/link.h"

/*
 * Plays this end's part in a round. The client's time covers the traffic and nothing else.
 * Returns 0, or -1 once it has complained.
 */
int round_play(struct link *link, const struct round *round, uint64_t *nanoseconds);

#endif
