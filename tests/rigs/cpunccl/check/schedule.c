/* Faults of the software EFA device at given times: "MS@RULES;MS@RULES". */
#include "check.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_t player;

/* Returns where the step's rules begin, or NULL if it does not start with a time. */
static const char *parse_time(const char *step, double *seconds)
{
	char *end;

	*seconds = strtol(step, &end, 10) / 1e3;
	return isdigit((unsigned char)*step) && *end == '@' ? end + 1 : NULL;
}

bool schedule_is_well_formed(const char *steps)
{
	double previous = 0, seconds;

	for (const char *step = steps; parse_time(step, &seconds) && seconds >= previous; step++) {
		previous = seconds;
		step = strchr(step, ';');
		if (!step)
			return true;
	}
	return false;
}

static void *play(void *argument)
{
	const struct rank *rank = argument;
	double began = seconds_now(), due;

	for (char *rest = rank->options->fault_steps, *step; (step = strsep(&rest, ";"));) {
		const char *rules = parse_time(step, &due);

		sleep_until(began + due);
		faults_inject(rank, seconds_now() - began, rules);
	}
	return NULL;
}

void schedule_start(const struct rank *rank)
{
	if (pthread_create(&player, NULL, play, (void *)rank))
		fail(rank, "cannot start a thread");
}

void schedule_finish(const struct rank *rank)
{
	if (pthread_join(player, NULL))
		fail(rank, "cannot join a thread");
}
