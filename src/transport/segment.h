/*
 * The process's shared memory for `weft stats`. It is a memfd, which other processes reach through
 * /proc: so the kernel keeps other users out, and removes it however the process ends.
 */
#ifndef WEFT_TRANSPORT_SEGMENT_H
#define WEFT_TRANSPORT_SEGMENT_H

#include <weft/stats.h>

#include "transport/host.h"

/* Calls must not overlap. Once it is open it stays. A failure is only noted in the log. */
void segment_open(const struct host *host);

/* NULL until then, and again in a forked child. */
struct weft_stats *segment_get(void);

/* The index of an entry of `waits` that nobody else has, or -1 if there is none. */
int segment_claim_wait(void);
void segment_release_wait(int index);

#endif
