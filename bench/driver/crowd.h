/*
 * One end of many communicators, connections and regions. Region r belongs to connection r, and
 * connection c to communicator c, each modulo their number. Calls return 0, or -1 once they have
 * complained; the worker's exit then releases everything.
 */
#ifndef WEFT_BENCH_CROWD_H
#define WEFT_BENCH_CROWD_H

#include "batch.h"

struct crowd_shape {
	uint64_t communicators, connections, regions; /* in rising order */
	uint64_t largest_size;
	enum memory_kind memory;
};

/* What the connections after the first cost this end, each with a region and one message. */
struct crowd_cost {
	uint64_t nanoseconds; /* in its own turns */
	int64_t resident_bytes;
};

struct crowd {
	struct crowd_shape shape;
	struct player player;
	struct plugin *communicators;
	struct place *places; /* one for each region */
	struct buffer memory;
	struct crowd_cost cost;
};

/* `handle` is shared memory of NCCL_HANDLE_SIZE bytes. */
int crowd_open(struct crowd *crowd, const struct worker *worker, const char *plugin,
	       const struct crowd_shape *shape, struct baton *baton, void *handle);
int crowd_close(struct crowd *crowd);

/* Successive numbers land far apart, and reach every place. */
struct place *crowd_place(const struct crowd *crowd, uint64_t number);

/* Registers a place's region once more and releases it. Adds the plugin's time. */
int crowd_register_again(struct crowd *crowd, const struct place *place, uint64_t *nanoseconds);

#endif
