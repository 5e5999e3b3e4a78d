/*
 * The process's shared memory for `weft stats`. It is a memfd, which other processes reach through
 * /proc: so the kernel keeps other users out, and removes it however the process ends.
 */
#ifndef WEFT_HOST_STATS_FILE_H
#define WEFT_HOST_STATS_FILE_H

#include <weft/stats.h>

#include "host/host.h"

/* Calls must not overlap. Once it is open it stays. A failure is only noted in the log. */
void stats_file_open(const struct host *host);

/* NULL until then, and again in a forked child. */
struct weft_stats *stats_file_get(void);

/* The index of an entry of `waits` that nobody else has, or -1 if there is none. */
int stats_file_claim_wait(void);
void stats_file_release_wait(int index);

#endif
