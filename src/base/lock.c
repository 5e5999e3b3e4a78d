#include "base/lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* A holder that is running is usually done within these. */
enum { SPINS = 1000 };

static bool spin(struct lock *lock)
{
	for (int i = 0; i < SPINS; i++)
		if (!atomic_load_explicit(&lock->is_held, memory_order_relaxed) && lock_try(lock))
			return true;
	return false;
}

bool lock_acquire_until(struct lock *lock, uint64_t deadline)
{
	const struct timespec longest_sleep = clock_timespec(MILLISECOND / 4);
	bool acquired = spin(lock);

	if (acquired)
		return true;
	atomic_fetch_add(&lock->sleepers, 1);
	while (!(acquired = spin(lock)) && clock_ns() < deadline)
		syscall(SYS_futex, &lock->is_held, FUTEX_WAIT_PRIVATE, 1, &longest_sleep, NULL, 0);
	atomic_fetch_sub(&lock->sleepers, 1);
	return acquired;
}

void lock_wake(struct lock *lock)
{
	syscall(SYS_futex, &lock->is_held, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}
