/* Holds the collectives that the ranks of each communicator have called against each other. */
#ifndef WEFT_CLI_WHY_COLLECTIVES_H
#define WEFT_CLI_WHY_COLLECTIVES_H

#include "cli/why/verdict.h"

struct member {
	uint64_t key; /* the same for all of one communicator */
	struct rank *rank;
	const struct membership *membership;
};

struct collectives {
	struct member *members; /* by key */
	size_t count;
	bool is_incomplete; /* a communicator lacks a member, or has no room in a stats file */
};

/* Also marks the ranks that have long been behind, which may lengthen the job's longest wait. */
struct collectives collectives_compare(struct job *job);

/* Blames those that have called something else than the rest. Returns whether there are any. */
bool collectives_blame_difference(const struct collectives *collectives, struct verdict *verdict);

#endif
