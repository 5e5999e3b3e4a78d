/* Runs tasks side by side, each with a deadline. */
#ifndef WEFT_CLI_FLEET_RUN_H
#define WEFT_CLI_FLEET_RUN_H

#include "cli/fleet/answers.h"
#include "cli/fleet/launcher.h"

struct run_plan {
	const struct launcher *launcher;
	char *const *hosts;
	const char *activity;
	int timeout;  /* in seconds */
	int parallel; /* 0 for the launcher's own limit */
};

/*
 * Returns when every task has been answered. A signal that ends this process first ends all the
 * launchers. The process must have no other thread, and no other child that it waits for.
 */
void run_tasks(const struct run_plan *plan, struct answers *answers);

#endif
