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

/*
 * `place` is the caller's entry, or NULL while it has none. A condition without `since` gives the
 * entry back. One that finds no room is left out.
 */
void stats_file_set_condition(struct weft_stats *stats, struct weft_stats_condition **place,
			      const struct weft_stats_condition *condition);

/* It takes the place of the oldest. */
void stats_file_add_sample(struct weft_stats *stats, struct weft_stats_sample sample);

/* These need an open file. A communicator that finds no room is only counted, and gets NULL. */
struct weft_stats_communicator *stats_file_add_communicator(uint64_t id, size_t ranks,
							    size_t hosts);
void stats_file_remove_communicator(struct weft_stats_communicator *entry);

#endif
