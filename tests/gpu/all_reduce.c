/* all-reduce: reads the options, starts the ranks of a sweep and passes the verdict. */
#include "driver.h"
#include "sweep.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_MEBIBYTES 4096

static long parse_number(int option, const char *text, long least, long most)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < least || number > most)
		fail("all-reduce: -%c takes a number from %ld to %ld, not '%s'", option, least,
		     most, text);
	return number;
}

static void parse_options(int argc, char **argv, struct sweep *sweep)
{
	int option;

	sweep->ranks = 2;
	sweep->max_bytes = 32 << 20;
	while ((option = getopt(argc, argv, "n:m:")) != -1 && option != '?') {
		if (option == 'n')
			sweep->ranks = parse_number(option, optarg, 2, SWEEP_MAX_RANKS);
		else
			sweep->max_bytes = parse_number(option, optarg, 1, MAX_MEBIBYTES) << 20;
	}
	if (option == '?' || optind < argc)
		fail("usage: all-reduce [-n RANKS] [-m LARGEST_SIZE_IN_MIB]");
}

static struct sweep *create_sweep(int argc, char **argv)
{
	struct sweep *sweep = mmap(NULL, sizeof(*sweep), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;

	if (sweep == MAP_FAILED)
		fail("all-reduce: mmap: %m");
	parse_options(argc, argv, sweep);
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&sweep->barrier, &shared, sweep->ranks);
	pthread_barrierattr_destroy(&shared);
	return sweep;
}

static void start_rank(struct sweep *sweep, int index)
{
	char host[16];
	pid_t pid = fork();

	if (pid < 0)
		fail("all-reduce: fork: %m");
	if (pid > 0)
		return;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* Ranks that NCCL takes for separate hosts use the network, and may share a GPU. */
	snprintf(host, sizeof(host), "rank%d", index);
	setenv("NCCL_HOSTID", host, 1);
	sweep_run_rank(sweep, index);
	exit(0);
}

/* Leaving at the first failure ends the other ranks, which would wait for that one for ever. */
static void await_ranks(int ranks)
{
	for (int status; ranks; ranks--) {
		if (wait(&status) < 0)
			fail("all-reduce: wait: %m");
		if (WIFSIGNALED(status))
			fail("all-reduce: a rank died: %s", strsignal(WTERMSIG(status)));
		if (WEXITSTATUS(status))
			fail("all-reduce: a rank failed");
	}
}

int main(int argc, char **argv)
{
	struct sweep *sweep = create_sweep(argc, argv);

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 0; i < sweep->ranks; i++)
		start_rank(sweep, i);
	await_ranks(sweep->ranks);

	size_t wrong = sweep->wrong;
	printf("# Wrong values: %zu %s\n", wrong, wrong ? "FAILED" : "OK");
	return wrong != 0;
}
