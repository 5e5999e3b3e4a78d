#include "simulation/machine.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "simulation/provider.h"
#include "simulation/task.h"
#include "support/check.h"
#include "support/random.h"

#define WRAPPED(name) extern __typeof__(name) __wrap_##name, __real_##name

WRAPPED(calloc);
WRAPPED(clock_gettime);
WRAPPED(free);
WRAPPED(getrandom);
WRAPPED(malloc);
WRAPPED(mmap);
WRAPPED(munmap);
WRAPPED(nanosleep);
WRAPPED(pthread_create);
WRAPPED(pthread_join);
WRAPPED(realloc);
WRAPPED(sem_clockwait);
WRAPPED(syscall);

enum { MAX_FENCES = 256 };

struct machine machine;

static struct {
	void *(*run)(void *unused);
	jmp_buf round_is_over;
	bool has_slept;
} progress_thread;

/* Threads with an argument are fences. Each runs at some later time, and whole. */
static struct fence {
	void *(*run)(void *argument);
	void *argument;
	uint64_t due;
	bool is_over;
} fences[MAX_FENCES];
static int running_fences;

void machine_reset(uint64_t seed)
{
	for (int i = 0; i < MAX_FENCES; i++)
		CHECK(!fences[i].run);
	machine.fences = machine.maps_gpu_odds = 0;
	machine.blocks_fences = machine.refuses_fences = false;
	machine.now = MILLISECONDS(1000);
	machine.dice = random_hash(~seed);
	machine.digest = 0;
}

void machine_note(uint64_t event)
{
	machine.digest = random_hash(machine.digest ^ event);
}

/* A counter, as a hash that is fed its own output may fall into a short cycle. */
static uint64_t next_bits(void)
{
	return random_hash(random_hash(machine.dice++));
}

unsigned int roll(unsigned int limit)
{
	return (unsigned int)((next_bits() >> 32) * limit >> 32);
}

ssize_t __wrap_getrandom(void *buffer, size_t length, unsigned int flags)
{
	CHECK_INT(length, ==, sizeof(uint64_t));
	*(uint64_t *)buffer = next_bits();
	return (ssize_t)length;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	*time = (struct timespec){ machine.now / MILLISECONDS(1000),
				   machine.now % MILLISECONDS(1000) };
	return 0;
}

/* It oversleeps, so that waiting out a deadline takes few turns. The world goes on meanwhile. */
int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
	if (task_sleep())
		return 0;
	machine.now += MILLISECONDS(1);
	network_run(roll(16));
	machine_run_fences(machine.now);
	machine_run_progress_thread();
	return 0;
}

/* weft makes only userfaultfd this way. Without it there is no monitor. */
long __wrap_syscall(long number, ...)
{
	errno = EPERM;
	return -1;
}

/* Returns a thread's id. The progress thread's is 0. */
static pthread_t start_fence(void *(*run)(void *), void *argument)
{
	int index = 0;

	while (fences[index].run)
		CHECK_INT(++index, <, MAX_FENCES);
	fences[index] = (struct fence){
		.run = run,
		.argument = argument,
		.due = machine.now +
		       (one_in(4) ? MILLISECONDS(roll(1000)) : MICROSECONDS(roll(100))),
	};
	machine.fences++;
	running_fences++;
	return (pthread_t)index + 1;
}

static void finish_fence(struct fence *fence)
{
	if (fence->is_over)
		return;
	fence->is_over = true;
	running_fences--;
	fence->run(fence->argument);
}

void machine_run_fences(uint64_t time)
{
	int left = machine.blocks_fences ? 0 : running_fences;

	for (struct fence *fence = fences; left; fence++) {
		if (!fence->run || fence->is_over)
			continue;
		left--;
		if (fence->due <= time)
			finish_fence(fence);
	}
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			  void *argument)
{
	if (argument && machine.refuses_fences)
		return EAGAIN;
	*thread = argument ? start_fence(run, argument) : 0;
	if (argument)
		return 0;
	CHECK(!machine.has_progress_thread);
	progress_thread.run = run;
	machine.has_progress_thread = true;
	return 0;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
	if (thread) {
		CHECK(fences[thread - 1].run);
		finish_fence(&fences[thread - 1]);
		fences[thread - 1].run = NULL;
		return 0;
	}
	CHECK(machine.has_progress_thread);
	machine.has_progress_thread = false;
	return 0;
}

/* The progress thread holds no lock when it goes to sleep, so it can be left there. */
int __wrap_sem_clockwait(sem_t *bell, clockid_t clock, const struct timespec *until)
{
	if (progress_thread.has_slept)
		longjmp(progress_thread.round_is_over, 1);
	progress_thread.has_slept = true;
	return 0;
}

void machine_run_progress_thread(void)
{
	progress_thread.has_slept = false;
	if (!machine.has_progress_thread)
		return;
	if (!setjmp(progress_thread.round_is_over))
		progress_thread.run(NULL);
}

static void *counted(void *block)
{
	machine.blocks += block != NULL;
	return block;
}

void *__wrap_malloc(size_t size)
{
	return counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
	return counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
	return block ? __real_realloc(block, size) : __wrap_malloc(size);
}

void __wrap_free(void *block)
{
	machine.blocks -= block != NULL;
	__real_free(block);
}

void *__wrap_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	return counted(__real_mmap(address, length, protection, flags, fd, offset));
}

int __wrap_munmap(void *address, size_t length)
{
	machine.blocks--;
	provider_check_unmapping(address, length);
	return __real_munmap(address, length);
}
