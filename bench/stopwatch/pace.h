/* When the hosts of a round start, and how they wait. */
#ifndef WEFT_BENCH_PACE_H
#define WEFT_BENCH_PACE_H

#include "host.h"

enum { ALL_NICS = -1, STUCK_SECONDS = 120, PASSES_BEFORE_NAP = 2 };

/* All hosts call it together. It returns when this one is to make its first post. */
void pace_start(const struct host *host, const struct step *step);

/* For a poller that has found nothing, in a round that began at that time. */
void pace_nap(uint64_t began_ns);

#endif
