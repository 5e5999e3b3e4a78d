/*
 * One end of a run: a plugin, and either a connection each way with their registered buffers, or
 * a group of two.
 * Calls return 0, or -1 once they have complained; the worker's exit then releases everything.
 */
#ifndef WEFT_CLI_PERF_LINK_H
#define WEFT_CLI_PERF_LINK_H

#include "cli/perf/frames.h"
#include "cli/perf/group.h"
#include "cli/worker.h"

/* What each host chooses for itself. */
struct host_choices {
	const char *plugins[MAX_PLUGINS];
	int plugin_count;
	int abi; /* 0 for the newest */
	int device;
	int gpu;
	bool verbose;
};

struct link {
	enum role role;
	struct channel channel;
	struct pulse *pulse;

	struct plugin plugin;
	enum method method;
	unsigned in_flight;
	bool nccl_would_flush;
	void *send_comm, *recv_comm;
	struct buffer outgoing, incoming;
	struct group group; /* in which an end's rank is its role */
	uint64_t rounds;    /* so far; equal on both ends */
};

/* The first half of link_open: the plugin runs, and nothing is connected or allocated. */
int link_start(struct link *link, const struct worker *worker, const struct host_choices *host,
	       const struct run *run, enum registration *registration);

int link_open(struct link *link, const struct worker *worker, const struct host_choices *host,
	      const struct run *run);
int link_close(struct link *link);

#endif
