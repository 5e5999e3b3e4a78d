/*
 * A group's operations, driven as NCCL's proxy thread for GIN drives them, and its signals, read as
 * a kernel reads them. No call waits. Calls return 0, or -1 once they have complained.
 */
#ifndef WEFT_CLI_PERF_PROXY_H
#define WEFT_CLI_PERF_PROXY_H

#include "cli/perf/group.h"

/* The series before it must be wholly posted. */
void proxy_begin(struct group *group, int rank, const struct series *series);

/* Posts what one of NCCL's passes would, but no more than the first `limit` puts of the series. */
int proxy_post(struct group *group, int rank, uint64_t limit);

/* Calls progress once, and tests every open request. */
int proxy_poll(struct group *group);

bool proxy_has_posted_all(const struct group *group, int rank);
bool proxy_is_done(const struct group *group, int rank);

/* Brings the partner's signals_seen up to date. It does not call the plugin. */
int proxy_read_signals(struct group *group, int rank, enum signal_kind kind);

#endif
