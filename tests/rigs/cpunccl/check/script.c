/* Several communicators, made and ended in any order: "init:A,split:BA,destroy:A,sum:B,abort:B". */
#include "check.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "softefa.h"

#define SECONDS_TO_START_CONNECTING 0.5

/* By letter. NULL where this rank has none, as after a shrink that left it out. */
static ncclComm_t communicators[26];
static int generations;

ncclComm_t *named(const struct rank *rank, const char *step, int nth)
{
	const char *names = strchr(step, ':');

	if (!names || strlen(names) < 2 + (size_t)nth || !isupper((unsigned char)names[1 + nth]))
		fail(rank, "the step '%s' lacks the letter of a communicator", step);
	return &communicators[names[1 + nth] - 'A'];
}

static void init(struct rank *rank, const char *step)
{
	NCCL(rank, ncclCommInitRank(named(rank, step, 0), rank->options->ranks,
				    share_id(rank, generations++), rank->index));
}

static void split(struct rank *rank, const char *step)
{
	ncclComm_t parent = *named(rank, step, 1);

	if (parent)
		NCCL(rank, ncclCommSplit(parent, 0, rank->index, named(rank, step, 0), NULL));
}

static void shrink(struct rank *rank, const char *step)
{
	ncclResult_t (*call)(ncclComm_t, int *, int, ncclComm_t *, ncclConfig_t *, int) =
		dlsym(RTLD_DEFAULT, "ncclCommShrink");
	ncclComm_t parent = *named(rank, step, 1);
	int last;

	if (!call)
		fail(rank, "this release of NCCL cannot shrink a communicator");
	if (!parent)
		return;
	NCCL(rank, ncclCommCount(parent, &last));
	if (rank->index != --last)
		NCCL(rank, call(parent, &last, 1, named(rank, step, 0), NULL, 0));
}

static void sum(struct rank *rank, const char *step)
{
	rank->communicator = *named(rank, step, 0);
	if (!rank->communicator)
		return;
	NCCL(rank, ncclCommCount(rank->communicator, &rank->count));
	run_verified(rank, find_operation("allreduce-int"), rank->options->max_bytes);
}

static void end(struct rank *rank, const char *step)
{
	ncclComm_t *communicator = named(rank, step, 0);

	if (*communicator)
		NCCL(rank, (step[0] == 'a' ? ncclCommAbort : ncclCommDestroy)(*communicator));
	*communicator = NULL;
}

/* The last rank never starts the first all-reduce, so the others are left connecting. */
static void stall(struct rank *rank, const char *step)
{
	ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
	ncclResult_t state;

	config.blocking = 0;
	rank->count = rank->options->ranks;
	state = ncclCommInitRankConfig(&rank->communicator, rank->count,
				       share_id(rank, generations++), rank->index, &config);
	for (; state == ncclInProgress; usleep(1000))
		NCCL(rank, ncclCommGetAsyncError(rank->communicator, &state));
	NCCL(rank, state);
	if (rank->index != rank->count - 1) {
		start_operation(rank, find_operation("allreduce-int"), rank->options->max_bytes);
		sleep_until(seconds_now() + SECONDS_TO_START_CONNECTING);
		NCCL(rank, ncclCommGetAsyncError(rank->communicator, &state));
		if (state != ncclInProgress)
			fail(rank, "connecting ended although one rank never began");
	}
	meet(rank);
	NCCL(rank, ncclCommAbort(rank->communicator));
}

static long long device_counter(const struct rank *rank, const char *step, const char *name)
{
	__typeof__(&softefa_counter) counter = dlsym(RTLD_DEFAULT, "softefa_counter");

	if (!counter)
		fail(rank, "%s needs the software EFA device: run this under softefa-run", step);
	return counter(SOFTEFA_ALL_NICS, name);
}

static void idle(struct rank *rank, const char *step)
{
	static const char *const counters[] = { "live_qps", "live_mrs" };

	for (size_t i = 0; i < sizeof(counters) / sizeof(counters[0]); i++)
		if (device_counter(rank, step, counters[i]))
			fail(rank, "%s is %lld when it should be idle", counters[i],
			     device_counter(rank, step, counters[i]));
}

static long process_status(const struct rank *rank, const char *field)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, field, strlen(field))) {
			fclose(status);
			return strtol(line + strlen(field), NULL, 10);
		}
	fail(rank, "/proc/self/status has no line '%s'", field);
}

static void holdings(struct rank *rank, const char *step)
{
	printf("rank %d holds %lld endpoints, %lld regions of %lld bytes and %ld threads\n",
	       rank->index, device_counter(rank, step, "live_qps"),
	       device_counter(rank, step, "live_mrs"), device_counter(rank, step, "live_mr_bytes"),
	       process_status(rank, "Threads:"));
}

/* What it costs to make that many communicators, each up to the end of its first all-reduce. */
static void start(struct rank *rank, const char *step)
{
	static ncclComm_t made[MAX_COMMUNICATORS];
	long count = strchr(step, ':') ? strtol(strchr(step, ':') + 1, NULL, 10) : 0;

	if (count < 1 || count > MAX_COMMUNICATORS)
		fail(rank, "the step '%s' needs a number from 1 to %d", step, MAX_COMMUNICATORS);
	meet(rank);

	long kibibytes = process_status(rank, "RssAnon:");
	double began = seconds_now();

	rank->count = rank->options->ranks;
	for (int i = 0; i < count; i++) {
		NCCL(rank, ncclCommInitRank(&made[i], rank->count, share_id(rank, generations++),
					    rank->index));
		rank->communicator = made[i];
		run_verified(rank, find_operation("allreduce-int"), rank->options->max_bytes);
	}
	printf("rank %d started in %.1f ms and %ld KiB\n", rank->index,
	       (seconds_now() - began) * 1e3, process_status(rank, "RssAnon:") - kibibytes);
	meet(rank);
	for (int i = 0; i < count; i++)
		NCCL(rank, ncclCommDestroy(made[i]));
}

static const struct verb verbs[] = {
	{ "init", init },   { "split", split },       { "shrink", shrink }, { "sum", sum },
	{ "destroy", end }, { "abort", end },         { "stall", stall },   { "idle", idle },
	{ "start", start }, { "holdings", holdings }, { NULL, NULL },
};

static const struct verb *find_verb(const struct verb *table, const char *step)
{
	size_t length = strcspn(step, ":");

	for (const struct verb *verb = table; verb && verb->name; verb++)
		if (strlen(verb->name) == length && !strncmp(verb->name, step, length))
			return verb;
	return NULL;
}

static const struct verb *verb_of(const struct rank *rank, const char *step)
{
	const struct verb *verb = find_verb(verbs, step) ?: find_verb(further_verbs, step);

	if (!verb)
		fail(rank, "there is no step called '%s'", step);
	return verb;
}

void script_run(struct rank *rank)
{
	uint32_t steps = 0;

	for (char *rest = rank->options->fault_steps, *step; (step = strsep(&rest, ","));) {
		rank->round = ++steps; /* A rank may have sat a step out. */
		verb_of(rank, step)->take(rank, step);
		meet(rank);
	}
	if (rank->index == 0)
		printf("took %u steps\n", steps);
}
