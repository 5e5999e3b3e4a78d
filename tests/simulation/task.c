#include "simulation/task.h"

#include <stddef.h>

#include "support/check.h"

static ucontext_t scheduler;
static struct task *running;

static void enter(void)
{
	running->run(running->argument);
	running->run = NULL;
}

void task_start(struct task *task, void (*run)(void *argument), void *argument)
{
	CHECK(!task->run);
	task->run = run;
	task->argument = argument;
	CHECK_OK(getcontext(&task->context));
	task->context.uc_stack = (stack_t){ .ss_sp = task->stack, .ss_size = sizeof(task->stack) };
	task->context.uc_link = &scheduler;
	makecontext(&task->context, enter, 0);
	/* AddressSanitizer would otherwise forget what it knows of this stack at every switch. */
	task->context.uc_stack = (stack_t){ 0 };
	task_resume(task);
}

void task_resume(struct task *task)
{
	CHECK(task->run && !running);
	running = task;
	CHECK_OK(swapcontext(&scheduler, &task->context));
	running = NULL;
}

bool task_sleep(void)
{
	if (!running)
		return false;
	CHECK_OK(swapcontext(&running->context, &scheduler));
	return true;
}
