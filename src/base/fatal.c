#include "base/fatal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/echo.h"
#include "base/environment.h"
#include "base/log.h"

/* In seconds. The second is a minute more than PyTorch's time-out for a collective. */
enum { USUAL_TIMEOUT = 90, TIMEOUT_OF_RECOVERING_PYTORCH = 660 };

/* These three are constant while there are connections. */
static uint64_t exit_on_error, timeout_seconds;
static char notice[160];

static _Atomic uint64_t deadline; /* 0 without a countdown */
static const void *_Atomic cause;
static _Atomic uint64_t start_tick; /* the countdown's, as the kernel counts a thread's start */

static bool variable_is(const char *name, const char *value)
{
	const char *actual = environment_get(name);

	return actual && !strcmp(actual, value);
}

/* With these, PyTorch aborts the communicator after its own time-out, and the process lives on. */
static bool pytorch_recovers(void)
{
	return variable_is("TORCH_NCCL_ASYNC_ERROR_HANDLING", "2") ||
	       variable_is("TORCH_NCCL_BLOCKING_WAIT", "1");
}

void fatal_configure(const struct settings *settings)
{
	exit_on_error = settings->exit_on_error;
	timeout_seconds = settings->abort_timeout != SETTING_AUTO ? settings->abort_timeout
			  : pytorch_recovers()                    ? TIMEOUT_OF_RECOVERING_PYTORCH
								  : USUAL_TIMEOUT;
	snprintf(notice, sizeof(notice),
		 " This NCCL release drops the error, so the process ends in %u s unless the "
		 "program aborts the communicator.",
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

static uint64_t ticks_since_boot(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return ((uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec) /
	       (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

void fatal_start_countdown(const void *connection)
{
	if (exit_on_error != SETTING_AUTO || atomic_load(&deadline))
		return;
	atomic_store(&cause, connection);
	atomic_store(&start_tick, ticks_since_boot());
	atomic_store(&deadline, clock_ns() + timeout_seconds * SECOND);
}

void fatal_note_close(const void *connection)
{
	const void *failed = atomic_load(&cause);

	if (!failed || failed == connection)
		atomic_store(&deadline, 0);
}

/* Field 22 of its status. The largest number if that cannot be read. */
static uint64_t start_tick_of_thread(void)
{
	char line[1024] = "";
	FILE *file = fopen("/proc/thread-self/stat", "re");

	if (!file)
		return UINT64_MAX;

	/* Field 2 is the thread's name in brackets, which may hold any character. */
	const char *field = fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;

	fclose(file);
	for (int number = 2; field && number < 22; number++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : UINT64_MAX;
}

void fatal_note_proxy_thread(void)
{
	if (atomic_load(&deadline) && start_tick_of_thread() >= atomic_load(&start_tick))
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
