#include "support/wait.h"

#include <sched.h>
#include <time.h>

enum { MOMENT_MS = 40 };

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

struct period period_of(int64_t milliseconds)
{
	return (struct period){ now_ms() + milliseconds };
}

struct period moment(void)
{
	return period_of(MOMENT_MS);
}

bool period_lasts(struct period period)
{
	sched_yield();
	return now_ms() < period.end_ms;
}
