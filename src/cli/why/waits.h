/* Follows the waits of a job to the ranks that wait for nobody. */
#ifndef WEFT_CLI_WHY_WAITS_H
#define WEFT_CLI_WHY_WAITS_H

#include "cli/why/verdict.h"

/* How sure it is that a rank which is not seen to wait really does not. */
enum freedom {
	FREEDOM_NONE,       /* it waits, or nobody needs it */
	FREEDOM_POSSIBLE,   /* it has a receive open, but a rank of its host is behind */
	FREEDOM_NEIGHBOUR,  /* a rank of its host is needed, and may be waiting for it */
	FREEDOM_WAITED_FOR, /* over the network */
	FREEDOM_BEHIND,     /* it has not called a collective that others have */
};

/* Blames those ranks, and returns the strongest ground. */
enum freedom waits_blame_free(const struct job *job, struct verdict *verdict);

/* For a job in which every rank waits: lists those that are behind, or else most waited for. */
void waits_blame_circle(const struct job *job, struct verdict *verdict);

#endif
