/* What each task of a run has printed so far, until the listener gets it. */
#ifndef WEFT_CLI_FLEET_ANSWERS_H
#define WEFT_CLI_FLEET_ANSWERS_H

#include "cli/fleet/task.h"

enum { ANSWER_MAX_MIB = 64, ANSWERS_MAX_MIB = 512, ANSWER_MAX_REMARK = 400 };

struct answer {
	char *output;
	size_t length, capacity;
	char *remark; /* the last line of standard error that says something */
	bool is_given;
};

struct answers {
	const struct fleet_task *tasks;
	struct answer *items;
	size_t count, given;
	size_t bytes; /* of all output that is held */
	fleet_listener listener;
	void *context;
};

void answers_init(struct answers *answers, const struct fleet_task *tasks, size_t count,
		  fleet_listener listener, void *context);
void answers_free(struct answers *answers);

/* The calls below do nothing for a task whose answer has been given. */

/* Beyond either limit, the task that has printed most gets its answer, which is a failure. */
void answers_add_output(struct answers *answers, size_t task, const char *bytes, size_t length);
void answers_add_remark(struct answers *answers, size_t task, const char *line);
/* Drops what the task has printed, so that it can run again. */
void answers_forget(struct answers *answers, size_t task);

enum { ANSWER_ENDED = -1, ANSWER_TIMED_OUT = -2 };

/* Calls the listener. The status is an exit status or one of the above, and the text says so. */
void answers_give(struct answers *answers, size_t task, int status, const char *format, ...)
	__attribute__((format(printf, 4, 5)));

#endif
