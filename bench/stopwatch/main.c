/*
 * Times any plugin's messages from several hosts of the software EFA device to one, or its puts
 * among them. Each host is a process, so all read one clock. It prints a line of JSON for each
 * round, for bench/measures/experiments.py.
 */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/complain.h"
#include "put_round.h"
#include "round.h"

enum { SECONDS_TO_CONNECT = 120 };

/* Both times start at the earliest send. */
static void report(const struct host *host, int step, int output)
{
	const struct result *results = host->board->results;
	uint64_t start = UINT64_MAX, arrival = 0, end = 0, taken = 0;
	int64_t rnr_requests = 0;

	for (uint64_t i = 0; i <= host->plan->senders; i++) {
		arrival = MAX(arrival, results[i].last_arrival_ns);
		rnr_requests += results[i].rnr_requests;
		if (i == RECEIVER && !host->plan->is_one_sided)
			continue;
		start = MIN(start, results[i].first_post_ns);
		end = MAX(end, results[i].last_completion_ns);
		taken += results[i].taken_at_once;
	}
	dprintf(output,
		"{\"step\": %d, \"receiver_ns\": %" PRIu64 ", \"sender_ns\": %" PRIu64
		", \"taken_at_once\": %" PRIu64 ", \"rnr_requests\": %" PRId64 "}\n",
		step, arrival - start, end - start, taken, rnr_requests);
}

static int take_step(struct host *host, int number, int output)
{
	const struct step *step = &host->plan->steps[number];

	if (step->rules && host->index == RECEIVER && host->inject(step->rules))
		return fail("the device refuses the rules '%s'", step->rules);
	for (uint64_t i = 0; i < step->rounds; i++) {
		if ((host->plan->is_one_sided ? put_round_time : round_time)(host, step))
			return -1;
		if (host->index == RECEIVER)
			report(host, number, output);
	}
	return 0;
}

static int be_host(const struct plan *plan, struct board *board, uint64_t index)
{
	static struct host host;
	int output = dup(STDOUT_FILENO);

	/* What a plugin prints must stay out of the report. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	prctl(PR_SET_TIMERSLACK, 1);
	alarm(SECONDS_TO_CONNECT);
	if (host_open(&host, plan, board, index))
		return -1;
	for (int i = 0; i < plan->step_count; i++) {
		if (take_step(&host, i, output))
			return -1;
	}
	return host_close(&host);
}

/* At the first failure this process leaves, and the kernel then ends the other hosts. */
static int run_hosts(const struct plan *plan, struct board *board)
{
	int status;

	for (uint64_t i = 0; i <= plan->senders; i++) {
		pid_t pid = fork();

		if (pid < 0)
			return fail("cannot start a host: %s", strerror(errno));
		if (pid == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			_exit(be_host(plan, board, i) ? EXIT_FAILURE : EXIT_SUCCESS);
		}
	}
	while (wait(&status) > 0) {
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
			return fail("a host is stuck");
		if (WIFSIGNALED(status))
			return fail("a host died: %s", strsignal(WTERMSIG(status)));
		if (status)
			return -1;
	}
	return 0;
}

static int run(const struct plan *plan)
{
	struct board *board = shared_memory_allocate(sizeof(*board));
	pthread_barrierattr_t shared;

	if (!board)
		return EXIT_FAILURE;
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&board->barrier, &shared, 1 + plan->senders);
	return run_hosts(plan, board) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct plan plan;

	complain_as("stopwatch");

	int status = plan_parse(&plan, argc, argv) ? run(&plan) : EXIT_USAGE;

	free(plan.steps);
	return status;
}
