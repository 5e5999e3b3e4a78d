/* One look at the segments of this host's processes. Whatever it returns has been checked. */
#ifndef WEFT_CLI_STATS_SURVEY_H
#define WEFT_CLI_STATS_SURVEY_H

#include <stdbool.h>
#include <stddef.h>
#include <weft/stats.h>

/* A healthy job has shorter waits all the time. */
enum { NOTABLE_WAIT_SECONDS = 2 };

struct process {
	int pid;
	char program[32];
	bool is_stopped;
	/* A copy, with printable ASCII, numbers below 2^63, and the longest waits first. */
	struct weft_stats *stats;
	int wait_count, condition_count;
	const char *problem; /* why there is no copy */
};

struct survey {
	uint64_t time;
	struct process *processes; /* by pid */
	size_t count;
};

/*
 * With no pids, takes every process that has a segment in reach. Each pid that is named gets an
 * entry in any case. Returns 0, or -1 after a complaint.
 */
int survey_take(struct survey *survey, const int *pids, size_t pid_count);
void survey_free(struct survey *survey);

double survey_seconds_since(const struct survey *survey, uint64_t time);

/* The name of the rail that a wait is on. */
const char *survey_rail_of(const struct process *process, const struct weft_stats_wait *wait);

#endif
