#include "sweep/lockstep.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "base/clock.h"
#include "sweep/hooks.h"

#define TIME_PER_TURN (MILLISECOND / 100)
#define TIME_PER_SLEEP (2 * MILLISECOND)

WRAPPED(pthread_create);
WRAPPED(pthread_join);
WRAPPED(sem_clockwait);
WRAPPED(clock_gettime);
WRAPPED(nanosleep);

static uint64_t now = 1000 * MILLISECOND;
static _Thread_local bool is_progress_thread;

static struct {
	sem_t may_run, has_paused;
	pthread_t thread;
	bool exists;
} progress_thread;

static struct {
	void *(*run)(void *argument);
	enum side side;
} newest;

static sem_t errand_is_done;

static struct {
	void (*run)(enum side side);
	sem_t may_run[SIDES];
	bool has_ended[SIDES];
} both;

static _Thread_local enum side own_side; /* on the threads of lockstep_run_both */

bool lockstep_is_progress_thread(void)
{
	return is_progress_thread;
}

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static enum side other_side(void)
{
	return own_side == SENDER ? RECEIVER : SENDER;
}

static void run_side(enum side side)
{
	own_side = side;
	await(&both.may_run[side]);
	both.run(side);
	both.has_ended[side] = true;
	sem_post(&both.may_run[other_side()]);
}

static void *run_receiver(void *unused)
{
	run_side(RECEIVER);
	return NULL;
}

void lockstep_run_both(void (*run)(enum side side))
{
	pthread_t thread;

	both.run = run;
	CHECK_OK(sem_init(&both.may_run[SENDER], 0, 1));
	CHECK_OK(sem_init(&both.may_run[RECEIVER], 0, 0));
	CHECK_OK(__real_pthread_create(&thread, NULL, run_receiver, NULL));
	run_side(SENDER);
	CHECK_OK(__real_pthread_join(thread, NULL));
}

void lockstep_turn(void)
{
	now += TIME_PER_TURN;
	if (own_side && !both.has_ended[other_side()]) {
		sem_post(&both.may_run[other_side()]);
		await(&both.may_run[own_side]);
	}
	if (!progress_thread.exists) {
		sched_yield();
		return;
	}
	sem_post(&progress_thread.may_run);
	await(&progress_thread.has_paused);
}

void lockstep_hurry(void)
{
	now += TIME_PER_SLEEP;
}

int __wrap_sem_clockwait(sem_t *bell, clockid_t clock, const struct timespec *until)
{
	CHECK(is_progress_thread);
	sem_post(&progress_thread.has_paused);
	await(&progress_thread.may_run);
	return 0;
}

static void *run_progress_thread(void *argument)
{
	is_progress_thread = true;
	act_as(newest.side);
	return newest.run(argument);
}

static void *run_errand(void *argument)
{
	act_as(newest.side);

	void *result = newest.run(argument);

	act_as(NOBODY);
	sem_post(&errand_is_done);
	return result;
}

/* A thread that renews a target does all its work before its creator goes on. */
static int complete_errand(pthread_t *thread, void *(*run)(void *argument), void *argument)
{
	newest.run = run;
	newest.side = acting;
	CHECK_OK(sem_init(&errand_is_done, 0, 0));
	CHECK_OK(__real_pthread_create(thread, NULL, run_errand, argument));
	await(&errand_is_done);
	return 0;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			  void *(*run)(void *argument), void *argument)
{
	if (fault_strikes(FAULT_ALLOCATION, "pthread_create"))
		return EAGAIN;
	if (acting && argument)
		return complete_errand(thread, run, argument);
	/*
	 * The progress thread starts with the first lane. The release monitor needs one, and runs
	 * free.
	 */
	if (!acting || progress_thread.exists)
		return __real_pthread_create(thread, attributes, run, argument);
	newest.run = run;
	newest.side = acting;
	CHECK_OK(sem_init(&progress_thread.may_run, 0, 0));
	CHECK_OK(sem_init(&progress_thread.has_paused, 0, 0));
	CHECK_OK(__real_pthread_create(thread, attributes, run_progress_thread, argument));
	await(&progress_thread.has_paused);
	progress_thread.thread = *thread;
	progress_thread.exists = true;
	return 0;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
	if (progress_thread.exists && pthread_equal(thread, progress_thread.thread)) {
		progress_thread.exists = false;
		sem_post(&progress_thread.may_run);
	}
	return __real_pthread_join(thread, result);
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (!acting)
		return __real_clock_gettime(clock, time);
	*time = clock_timespec(now);
	return 0;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *rest)
{
	if (!acting)
		return __real_nanosleep(duration, rest);
	now += TIME_PER_SLEEP;
	lockstep_turn();
	return 0;
}
