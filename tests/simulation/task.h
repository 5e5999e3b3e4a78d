/*
 * A call that blocks, on a stack of its own. It runs only when it is resumed, and only until it
 * would sleep, so the seed still decides the order of all that happens.
 */
#ifndef SIMULATION_TASK_H
#define SIMULATION_TASK_H

#include <stdbool.h>
#include <ucontext.h>

struct task {
	void (*run)(void *argument); /* NULL unless it is under way */
	void *argument;
	ucontext_t context;
	_Alignas(16) char stack[1 << 17];
};

/* Runs it until its first sleep. */
void task_start(struct task *task, void (*run)(void *argument), void *argument);
void task_resume(struct task *task);

/* Returns when the task is next resumed; or false at once, if the caller is no task. */
bool task_sleep(void);

#endif
