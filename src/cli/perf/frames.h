/*
 * What client and server say over their side channel: handles, parameters and barriers, and
 * never a payload or a file name. Calls return 0, or -1 once they have complained.
 *
 *   session = { (RUN | PUT_RUN) run BARRIER } END      between the supervisors
 *   run     = HANDLE { ROUND BARRIER BARRIER } END     between the workers
 *
 * HANDLE and BARRIER go both ways. The others are the client's.
 */
#ifndef WEFT_CLI_PERF_FRAMES_H
#define WEFT_CLI_PERF_FRAMES_H

#include "cli/channel.h"
#include "cli/perf/parameters.h"

enum { CHANNEL_ENDED = 1 };

/* The two ends must have as many plugins. */
int channel_send_run(const struct channel *channel, const struct run *run, int plugin_count);
int channel_send_round(const struct channel *channel, const struct round *round);
int channel_send_end(const struct channel *channel);

/* These return only what is within the limits, or CHANNEL_ENDED. */
int channel_receive_run(const struct channel *channel, struct run *run, int plugin_count);
int channel_receive_round(const struct channel *channel, const struct run *run,
			  struct round *round);

/* Replaces the handle with the peer's, provided that its network has the same name. */
int channel_swap_handles(const struct channel *channel, const char *network,
			 unsigned char handle[NCCL_HANDLE_SIZE]);

int channel_barrier(const struct channel *channel);

/* The same, but it calls `work` again and again while it waits. */
int channel_barrier_busy(const struct channel *channel, int (*work)(void *), void *argument);

#endif
