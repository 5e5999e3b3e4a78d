/* A run of the weft command on one host, and what came of it. */
#ifndef WEFT_CLI_FLEET_TASK_H
#define WEFT_CLI_FLEET_TASK_H

#include <stdbool.h>
#include <stddef.h>

struct fleet_task {
	size_t host;
	const char *const *arguments; /* of weft, such as "stats" and "--json"; ends with NULL */
	bool starts_with_next;        /* the two wait for each other, so neither may queue alone */
};

/* It lasts only as long as the call that is given it. */
struct fleet_answer {
	size_t task, host;
	const char *output; /* standard output, with a zero after it */
	size_t length;
	int status; /* the exit status; -1 if it was ended, or never started */
	bool timed_out;
	/*
	 * How it ended, with the last line of its standard error and without control characters:
	 * "ssh exited with status 255: No route to host", or "it did not answer within 20 s".
	 */
	const char *ending;
};

typedef void (*fleet_listener)(void *context, const struct fleet_answer *answer);

#endif
