#include "support/process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/check.h"

enum { DEFAULT_HANG_LIMIT_S = 120 };

pid_t process_fork(void)
{
	const char *limit = getenv("TEST_HANG_LIMIT");

	fflush(NULL);

	pid_t child = fork();
	CHECK(child >= 0);
	if (child)
		return child;
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	alarm(limit ? strtoul(limit, NULL, 10) : DEFAULT_HANG_LIMIT_S);
	return 0;
}

int process_wait(pid_t child)
{
	int status;

	CHECK_INT(waitpid(child, &status, 0), ==, child);
	return status;
}
