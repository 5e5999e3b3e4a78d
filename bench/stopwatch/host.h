/*
 * One process: its plugin, its connections or its group, and its GPU memory. Calls return 0, or -1
 * once they have complained; the process's exit then releases everything.
 */
#ifndef WEFT_BENCH_HOST_H
#define WEFT_BENCH_HOST_H

#include <pthread.h>

#include "cli/perf/link.h"
#include "plan.h"

enum { MAX_CHANNELS = MAX_SENDERS * MAX_CONNECTIONS };

/* What one host saw of the latest round. */
struct result {
	uint64_t first_post_ns, last_completion_ns;
	uint64_t last_arrival_ns; /* of a message or a signal, if any came */
	uint64_t taken_at_once;   /* posts that the plugin accepted at the first attempt */
	int64_t rnr_requests;
};

/* Memory that all hosts share. The barrier orders every access to it but the atomic ones. */
struct board {
	pthread_barrier_t barrier;
	uint64_t start_ns;         /* when the senders begin the round */
	_Atomic uint64_t finished; /* rounds of puts, summed over the hosts */
	struct result results[1 + MAX_SENDERS];
	_Alignas(max_align_t) unsigned char handles[MAX_CHANNELS][NCCL_HANDLE_SIZE];
};

struct channel_end {
	void *listener, *comm, *mhandle;
	uint64_t posted, done; /* requests of this round */
	void *requests[MAX_DEPTH];
};

struct host {
	const struct plan *plan;
	struct board *board;
	uint64_t index;
	struct link link;
	struct pulse pulse;
	struct buffer memory;
	/* The connections of all senders are numbered in one row, and these are this host's. */
	uint64_t first_end, end_count;
	struct channel_end ends[MAX_CHANNELS];
	uint64_t rounds; /* so far; equal on all hosts */
	int64_t (*read_counter)(int nic, const char *name);
	int (*inject)(const char *rules);
};

int host_open(struct host *host, const struct plan *plan, struct board *board, uint64_t index);
int host_close(struct host *host);

/* Returns once every host has called it as often. It makes no call to the plugin. */
void host_meet(const struct host *host);

#endif
