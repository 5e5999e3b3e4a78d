#include "sweep/sweep.h"

#include <rdma/fabric.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/process.h"
#include "support/suite.h"
#include "sweep/trial.h"

enum { MAX_CALLS = 64, MAX_FAILURES = 3, MAX_RECOUNTS = 8 };

static const char *const kind_names[FAULT_KINDS] = {
	"allocation", "libfabric", "CUDA", "descriptor", "completion", "refusal",
};

/* Of all cases, which run one after the other. */
static struct totals {
	int points[FAULT_KINDS], runs, errors;
	const char *calls[MAX_CALLS];
} * totals;

static int failures;

static void *share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void report_failure(int status, FILE *output)
{
	const struct fault *plan = &outcome->plan;

	if (plan->position)
		printf("With %s point %d of the %s (%s) failing %s:\n", kind_names[plan->kind],
		       plan->position, plan->side == SENDER ? "sender" : "receiver",
		       outcome->failed_call ? outcome->failed_call : "not reached",
		       plan->persists ? "from then on" : "once");
	else
		puts("With no fault:");
	rewind(output);
	for (int byte; (byte = getc(output)) != EOF;)
		putchar(byte);
	if (WIFSIGNALED(status))
		puts(WTERMSIG(status) == SIGALRM ? "Hung" : strsignal(WTERMSIG(status)));
	fflush(stdout);
	if (++failures == MAX_FAILURES || !plan->position)
		FAIL("the sweep stops here");
}

static void note_call(const char *call)
{
	int i = 0;

	while (totals->calls[i] && strcmp(totals->calls[i], call) != 0)
		CHECK_INT(++i, <, MAX_CALLS - 1);
	totals->calls[i] = call;
}

/* Returns whether the run reached the fault. */
static bool run(void (*scenario)(void), struct fault plan)
{
	FILE *output = tmpfile();

	CHECK(output);
	*outcome = (struct outcome){ .plan = plan };

	pid_t child = process_fork();

	if (!child) {
		CHECK(dup2(fileno(output), STDERR_FILENO) >= 0);
		trial_begin();
		scenario();
		trial_end();
	}

	int status = process_wait(child);

	if (status)
		report_failure(status, output);
	fclose(output);
	if (!outcome->failed_call)
		return false;
	totals->runs++;
	totals->errors += outcome->gave_error;
	note_call(outcome->failed_call);
	return true;
}

/* Returns the last point that a run reached. */
static int sweep_after(int point, void (*scenario)(void), enum fault_kind kind, enum side side)
{
	while (run(scenario, (struct fault){ kind, side, point + 1, false }))
		run(scenario, (struct fault){ kind, side, ++point, true });
	return point;
}

/*
 * `expected` is what a run without a fault counted. The provider's timing may have added points to
 * that run, or taken some from the one that ended the sweep, so a shortfall has both repeated.
 */
static int sweep_kind(void (*scenario)(void), enum fault_kind kind, enum side side, int expected)
{
	int points = sweep_after(0, scenario, kind, side);

	for (int i = 0; i < MAX_RECOUNTS && points < expected && !failures; i++) {
		points = sweep_after(points, scenario, kind, side);
		run(scenario, (struct fault){ 0 });
		expected = outcome->points[kind][side];
	}
	if (points < expected && !failures)
		FAIL("the sweep reached %d of %d %s points", points, expected, kind_names[kind]);
	totals->points[kind] += points;
	return points;
}

void sweep_from_first_init(void (*scenario)(void))
{
	int points = 0;

	alarm(0); /* Each run has a hang limit of its own. */
	run(scenario, (struct fault){ 0 });

	const struct outcome faultless = *outcome;

	for (enum fault_kind kind = 0; kind < FAULT_KINDS; kind++)
		for (enum side side = SENDER; side < SIDES; side++)
			if (faultless.points[kind][side])
				points += sweep_kind(scenario, kind, side,
						     faultless.points[kind][side]);
	CHECK_INT(points, >, 0);
	CHECK_INT(failures, ==, 0);
	printf("%d fault points\n", points);
}

void sweep(void (*scenario)(void))
{
	struct net net = net_in_library(NULL, NEWEST_VERSION);

	*outcome = (struct outcome){ 0 };
	act_as(SENDER);
	CHECK_OK(net_init(&net));
	net_close(&net);
	act_as(NOBODY);
	sweep_from_first_init(scenario);
}

static void start_libfabric(void)
{
	struct fi_info *list = NULL;

	gpu_enter();
	fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, NULL, &list);
	fi_freeinfo(list);
}

static void print_totals(void)
{
	int points = 0;

	for (int kind = 0; kind < FAULT_KINDS; kind++)
		points += totals->points[kind];
	printf("# %d fault points:", points);
	for (int kind = 0; kind < FAULT_KINDS; kind++)
		printf("%s %d %s", kind ? "," : "", totals->points[kind], kind_names[kind]);
	printf("\n# %d runs met a fault, and %d of them ended in an error\n# calls failed:",
	       totals->runs, totals->errors);
	for (const char **call = totals->calls; *call; call++)
		printf(" %s", *call);
	putchar('\n');
}

int main(int argc, char **argv)
{
	outcome = share(sizeof(*outcome));
	totals = share(sizeof(*totals));
	if (setup_detect())
		start_libfabric();

	int status = runner_main(argc, argv);

	if (totals->runs)
		print_totals();
	return status;
}
