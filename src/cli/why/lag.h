/*
 * Compares how many collectives the ranks of a communicator have called. That sees through waits
 * within a host: a rank that has called more than another waits for it, by whatever way.
 */
#ifndef WEFT_CLI_WHY_LAG_H
#define WEFT_CLI_WHY_LAG_H

#include "cli/why/verdict.h"

struct tally {
	struct rank *rank; /* NULL for ranks that are known only by their count */
	uint64_t count;
	bool receives; /* from the network, in this communicator */
};

/*
 * Sets the `lag` of those that are behind or ahead. `next` names the first collective that the
 * hindmost have not called, and `witness` who says so. `ranks` is the communicator's size.
 */
void lag_mark(const struct job *job, const struct tally *tallies, size_t count, size_t ranks,
	      const char *next, const char *witness);

/* Blames the fewer ranks, if each of two sides has called what the other has not. */
bool lag_blame_crossing(const struct job *job, struct verdict *verdict);

bool lag_is_seen(const struct job *job);

/* Whether it is held in an operation of its own on the network. */
bool lag_waits_on_network(const struct job *job, const struct rank *rank);

#endif
