#include "base/fatal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/echo.h"
#include "base/log.h"

/* These three are constant while there are connections. */
static uint64_t exit_on_error, timeout_seconds;
static char notice[160];

static _Atomic uint64_t deadline; /* 0 without a countdown */

void fatal_configure(const struct settings *settings)
{
	exit_on_error = settings->exit_on_error;
	timeout_seconds = settings->abort_timeout;
	snprintf(notice, sizeof(notice),
		 " This NCCL release drops the error, so the process ends in %u s unless the "
		 "program "
		 "aborts the communicator.",
		 (unsigned int)timeout_seconds);
}

/* Exit handlers would wait for the GPU, and for locks that this thread holds. */
static _Noreturn void end_process(const char *reason)
{
	char text[LOG_MAX_TEXT + 64];

	snprintf(text, sizeof(text), "this process ends (WEFT_EXIT_ON_ERROR): %s", reason);
	echo_line(text, "");
	_exit(EXIT_FAILURE);
}

void fatal_error(void)
{
	if (exit_on_error == 1)
		end_process(log_last_warning());
}

const char *fatal_countdown_notice(void)
{
	return exit_on_error == SETTING_AUTO ? notice : "";
}

void fatal_start_countdown(void)
{
	if (exit_on_error == SETTING_AUTO)
		atomic_compare_exchange_strong(&deadline, &(uint64_t){ 0 },
					       clock_ns() + timeout_seconds * SECOND);
}

void fatal_stop_countdown(void)
{
	atomic_store(&deadline, 0);
}

void fatal_check_countdown(void)
{
	uint64_t due = atomic_load(&deadline);

	if (due && clock_ns() >= due)
		end_process(
			"NCCL has dropped the network error of an earlier warning and would hang, "
			"and the program has not aborted the communicator. If it would do so "
			"later, raise WEFT_ABORT_TIMEOUT.");
}
