#include "progress_thread_gate.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool is_closed, progress_thread_is_awake;

/* The progress thread sleeps in this call, and the program's definition comes before libc's. */
__attribute__((visibility("default"))) int sem_clockwait(sem_t *sem, clockid_t clock,
							 const struct timespec *abstime)
{
	__typeof__(sem_clockwait) *real = dlsym(RTLD_NEXT, "sem_clockwait");

	pthread_mutex_lock(&lock);
	progress_thread_is_awake = false;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);

	int result = real(sem, clock, abstime), error = errno;

	pthread_mutex_lock(&lock);
	while (is_closed)
		pthread_cond_wait(&changed, &lock);
	progress_thread_is_awake = true;
	pthread_mutex_unlock(&lock);
	errno = error;
	return result;
}

void progress_thread_gate_close(void)
{
	pthread_mutex_lock(&lock);
	is_closed = true;
	while (progress_thread_is_awake)
		pthread_cond_wait(&changed, &lock);
	pthread_mutex_unlock(&lock);
}

void progress_thread_gate_open(void)
{
	pthread_mutex_lock(&lock);
	is_closed = false;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}
