/* One-sided operations that are in flight together, from the client to the server, in lock step. */
#ifndef WEFT_BENCH_BURST_H
#define WEFT_BENCH_BURST_H

#include "batch.h"

enum { MAX_BURST = NCCL_MAX_REQUESTS };

/* Returns when the client's requests are done and the server has seen the signals. 0 or -1. */
int burst_play(struct group *group, struct baton *baton, const struct series *series);

#endif
