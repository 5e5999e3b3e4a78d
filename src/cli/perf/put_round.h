#ifndef WEFT_CLI_PERF_PUT_ROUND_H
#define WEFT_CLI_PERF_PUT_ROUND_H

#include "cli/perf/link.h"

/* As round_play, where each message is a put with an indexed signal. */
int put_round_play(struct link *link, const struct round *round, uint64_t *nanoseconds);

#endif
