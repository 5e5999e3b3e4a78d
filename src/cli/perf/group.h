/*
 * One rank of a group for one-sided operations, with the windows that NCCL and its user would
 * register. Calls return 0, or -1 once they have complained; the process's exit then releases
 * everything.
 */
#ifndef WEFT_CLI_PERF_GROUP_H
#define WEFT_CLI_PERF_GROUP_H

#include "cli/perf/words.h"

enum { MAX_QUEUE_DEPTH = 256 };

/* An indexed signal is a word of NCCL's, which only grows. A VA signal is a word of the user's. */
enum signal_kind { SIGNAL_INDEXED, SIGNAL_VA, SIGNAL_KINDS };

/* Puts of one size to one rank, between consecutive slots of the two data windows. */
struct series {
	uint64_t count;
	size_t size; /* 0 for bare signals */
	uint64_t first_source, first_target;
	enum signal_kind signal;
	bool signals_each; /* Else only the last put has a signal. */
};

/* What passes between this rank and one other. */
struct partner {
	struct series series;
	uint64_t series_posted; /* operations of that series */
	uint64_t posted, done;  /* operations of all series */
	void *requests[MAX_QUEUE_DEPTH];
	uint64_t signals_sent[SIGNAL_KINDS], signals_seen[SIGNAL_KINDS];
};

struct group {
	struct plugin *plugin;
	void *listen_comm, *comm, *context;
	int ranks, rank;
	unsigned depth; /* the most open operations for each partner */
	struct buffer outgoing, incoming;
	struct words signals[SIGNAL_KINDS]; /* each with a word for every sender */
	struct partner *partners;
};

/* The plugin must be open, with its device selected. It fills the handle. */
int group_listen(struct group *group, struct plugin *plugin, void *handle);

/* These two wait for every other rank to make the same call. */
int group_connect(struct group *group, void *handles[], int ranks, int rank);
int group_create_windows(struct group *group, enum registration registration, unsigned slot_count,
			 size_t largest_put);

int group_close(struct group *group);

#endif
