#include "cli/stats/survey.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/complain.h"
#include "cli/stats/snapshot.h"

#define LINK "/memfd:" WEFT_STATS_NAME " (deleted)"

/* Returns a descriptor, or a negative errno: -ENODATA if the process has no segment. */
static int open_segment(int pid)
{
	char path[32];
	int fd = -ENODATA;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	DIR *descriptors = opendir(path);

	if (!descriptors)
		return -errno;
	for (const struct dirent *entry; fd == -ENODATA && (entry = readdir(descriptors));) {
		char target[sizeof(LINK) + 1] = "";
		int directory = dirfd(descriptors);

		if (readlinkat(directory, entry->d_name, target, sizeof(LINK)) < 0 &&
		    errno == EACCES)
			fd = -EACCES;
		if (strcmp(target, LINK) != 0)
			continue;
		/* By now the number may stand for something else, such as a pipe. */
		fd = openat(directory, entry->d_name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
	}
	closedir(descriptors);
	return fd;
}

static const char *explain(int error)
{
	if (error == ENOENT || error == ESRCH)
		return "there is no such process";
	if (error == EACCES || error == EPERM)
		return "it may not be looked at: run this as its user, or as root";
	if (error == ENODATA)
		return "it has not started weft: NCCL_DEBUG=INFO shows which network a job uses";
	return strerror(error);
}

/* The line is "PID (PROGRAM) STATE ...", and a program's name may hold anything. */
static void read_state(struct process *process)
{
	char path[32], line[128];

	snprintf(path, sizeof(path), "/proc/%d/stat", process->pid);
	if (!text_read_line(path, line, sizeof(line)))
		return;

	const char *start = strchr(line, '('), *end = strrchr(line, ')');

	if (!start || !end || end < start || !end[1])
		return;
	snprintf(process->program, sizeof(process->program), "%.*s", (int)(end - start - 1),
		 start + 1);
	snapshot_clean_text(process->program, sizeof(process->program));
	process->is_stopped = end[2] == 'T' || end[2] == 't';
}

static int visit(struct survey *survey, int pid, bool is_named)
{
	struct process process = { .pid = pid };
	int fd = open_segment(pid);

	if (fd < 0 && !is_named)
		return 0;
	if (fd < 0) {
		process.problem = explain(-fd);
	} else {
		snapshot_take(&process, fd);
		close(fd);
	}
	read_state(&process);
	/* It cannot tell what has come meanwhile, and would blame the peers that wait for it. */
	if (process.is_stopped)
		process.wait_count = process.condition_count = 0;

	struct process *all = reallocarray(survey->processes, survey->count + 1, sizeof(*all));

	if (!all) {
		free(process.stats);
		return fail("out of memory");
	}
	all[survey->count++] = process;
	survey->processes = all;
	return 0;
}

static int visit_all(struct survey *survey)
{
	DIR *processes = opendir("/proc");
	int result = 0;
	uint64_t pid;

	if (!processes)
		return fail("cannot list /proc: %s", strerror(errno));
	for (const struct dirent *entry; !result && (entry = readdir(processes));)
		if (parse_number(entry->d_name, &pid) && pid <= INT_MAX)
			result = visit(survey, (int)pid, false);
	closedir(processes);
	return result;
}

static bool has_visited(const struct survey *survey, int pid)
{
	for (size_t i = 0; i < survey->count; i++)
		if (survey->processes[i].pid == pid)
			return true;
	return false;
}

static int compare_pids(const void *one, const void *other)
{
	return ((const struct process *)one)->pid - ((const struct process *)other)->pid;
}

int survey_take(struct survey *survey, const int *pids, size_t pid_count)
{
	*survey = (struct survey){ 0 };

	int result = pid_count ? 0 : visit_all(survey);

	for (size_t i = 0; i < pid_count && !result; i++)
		if (!has_visited(survey, pids[i]))
			result = visit(survey, pids[i], true);
	if (result)
		survey_free(survey);
	else if (survey->count)
		qsort(survey->processes, survey->count, sizeof(*survey->processes), compare_pids);
	survey->time = clock_ns();
	return result;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		free(survey->processes[i].stats);
	free(survey->processes);
	*survey = (struct survey){ 0 };
}

double survey_seconds_since(const struct survey *survey, uint64_t time)
{
	return time < survey->time ? (double)(survey->time - time) / SECOND : 0;
}

const char *survey_rail_of(const struct process *process, const struct weft_stats_wait *wait)
{
	return process->stats->devices[wait->device].rails[wait->rail].name;
}
