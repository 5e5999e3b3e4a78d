/* driver-calls: runs the cases and prints TAP. Only children use CUDA, which fork breaks. */
#include "cases.h"
#include "driver.h"
#include "gpu/gpu.h"
#include "observe.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns the child's exit status. */
static int in_child(void (*function)(void))
{
	int status;

	fflush(stdout);
	pid_t child = fork();

	if (child == 0) {
		const char *problem = gpu_load();

		if (problem)
			fail("weft cannot use a GPU here: %s", problem);
		function();
		_exit(0);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		fail("cannot run a process: %m");
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	printf("# %s\n", strsignal(WTERMSIG(status)));
	return 1;
}

enum { EXIT_STAND_IN = 2 };

static void exit_if_stand_in(void)
{
	if (driver_is_stand_in())
		_exit(EXIT_STAND_IN);
}

int main(void)
{
	int driver = in_child(exit_if_stand_in), count = 0, failures = 0;

	if (driver && driver != EXIT_STAND_IN) {
		puts("Bail out! No GPU.");
		return 1;
	}
	if (driver == EXIT_STAND_IN)
		puts("# The driver is a stand-in, so this says nothing about hardware.");

	for (const struct driver_case *test = driver_cases; test->name; test++) {
		if (test->hardware_only && driver == EXIT_STAND_IN)
			continue;
		int status = in_child(test->run);
		bool skipped = status == EXIT_NO_DMABUF, failed = status && !skipped;

		printf("%s %d - %s%s\n", failed ? "not ok" : "ok", ++count, test->name,
		       skipped ? " # SKIP this GPU or its driver has no dma-buf" : "");
		failures += failed;
	}
	printf("1..%d\n", count);
	return failures != 0;
}
