#include "cli/doctor/stage.h"

#include <stdarg.h>
#include <stdio.h>

#include "cli/complain.h"
#include "cli/doctor/report.h"
#include "cli/terminal.h"

struct task {
	check_function check;
	const void *argument;
};

static struct pulse *pulse;

static int perform(const struct worker *worker, const void *argument)
{
	const struct task *task = argument;

	pulse = worker->pulse;
	complain_as("weft");
	task->check(task->argument);
	stage_begin("ending");
	return 0;
}

void stage_run(check_function check, const void *argument, int patience)
{
	const struct task task = { check, argument };

	REPORT_SET(stage, "starting");
	if (worker_run_one(perform, &task, ROLE_CLIENT, -1, patience))
		report_add(FINDING_CHECK_DIED, "the check crashed or hung while %s.",
			   report->stage);
	terminal_progress_end();
}

void stage_begin(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(report->stage, sizeof(report->stage), format, arguments);
	va_end(arguments);
	pulse_describe(pulse, "%s", report->stage);
	terminal_progress("%s", report->stage);
}
