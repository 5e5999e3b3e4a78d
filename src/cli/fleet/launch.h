/* One process of a launcher, and the tasks that it carries: one, or with srun several. */
#ifndef WEFT_CLI_FLEET_LAUNCH_H
#define WEFT_CLI_FLEET_LAUNCH_H

#include "cli/fleet/answers.h"
#include "cli/fleet/child.h"
#include "cli/fleet/launcher.h"
#include "cli/fleet/srun.h"

/* One of its pipes, with the line that is not complete yet. Longer lines lose their end. */
struct outlet {
	struct launch *launch;
	enum stream stream;
	char line[ANSWER_MAX_REMARK + 1];
	size_t length;
};

struct launch {
	const struct launcher *launcher;
	struct answers *answers;
	size_t tasks[SRUN_MAX_TASKS], count;
	bool has_begun[SRUN_MAX_TASKS]; /* known only with srun */
	struct child child;
	struct outlet outlets[STREAMS];

	/* The rest belongs to the run. Times are on its clock, and 0 until they come. */
	struct launch *next;
	uint64_t started_at, first_begun_at, answered_at, stopped_at;
	bool is_busy;
};

/* Starts it once the tasks are filled in, with the hosts' names. Returns 0 or an errno. */
int launch_start(struct launch *launch, char *const *hosts);

/* Takes some of what is in the pipe. Returns its length, 0 at the end, or -1 if there is none. */
ssize_t launch_read(struct outlet *outlet);

/* Takes the rest once the process has ended. What it started may still hold the pipes open. */
void launch_drain(struct launch *launch);

/* Answers for a launch of one task, from a status of waitpid(). */
void launch_report_exit(struct launch *launch, int status);

size_t launch_count_begun(const struct launch *launch);
bool launch_is_answered(const struct launch *launch);

#endif
