#include "base/lock.h"

#include <pthread.h>
#include <sched.h>

#include "base/clock.h"
#include "unit/unit.h"

enum { THREADS = 8, TURNS = 2000, TURNS_PER_YIELD = 200 };

struct guarded {
	struct lock lock;
	unsigned int count;
};

UNIT_TEST(held_lock_is_refused_until_it_is_released)
{
	struct lock lock = { 0 };

	EXPECT(lock_try(&lock));
	EXPECT(!lock_try(&lock));

	uint64_t deadline = clock_ns() + MILLISECOND;

	EXPECT(!lock_acquire_until(&lock, deadline));
	EXPECT(clock_ns() >= deadline);
	EXPECT(!lock.sleepers);
	lock_release(&lock);
	EXPECT(lock_acquire_until(&lock, 0));
	EXPECT(!lock_try(&lock));
}

/* Giving up the core with the lock held sends the others to sleep, however few cores there are. */
static void *count_turns(void *argument)
{
	struct guarded *guarded = argument;

	for (int turn = 0; turn < TURNS; turn++) {
		lock_acquire(&guarded->lock);

		unsigned int seen = guarded->count;

		if (turn % TURNS_PER_YIELD == 0)
			sched_yield();
		guarded->count = seen + 1;
		lock_release(&guarded->lock);
	}
	return NULL;
}

/* Starts them, and returns once all wait for the lock, which is held. */
static int start_waiters(struct guarded *guarded, pthread_t *threads, int count)
{
	int started = 0;

	lock_acquire(&guarded->lock);
	while (started < count && !pthread_create(&threads[started], NULL, count_turns, guarded))
		started++;
	while (guarded->lock.sleepers != (unsigned int)started && !guarded->count)
		sched_yield();
	EXPECT(!guarded->count);
	return started;
}

UNIT_TEST(lock_admits_one_thread_at_a_time)
{
	struct guarded guarded = { 0 };
	pthread_t threads[THREADS];
	int started = start_waiters(&guarded, threads, THREADS);

	lock_release(&guarded.lock);
	while (started--)
		pthread_join(threads[started], NULL);
	EXPECT(guarded.count == THREADS * TURNS);
	EXPECT(!guarded.lock.is_held && !guarded.lock.sleepers);
}

UNIT_TEST(sleeper_that_a_release_has_missed_gets_the_lock)
{
	const struct timespec time_to_fall_asleep = clock_timespec(5 * MILLISECOND);
	struct guarded guarded = { 0 };
	pthread_t thread;
	int started = start_waiters(&guarded, &thread, 1);

	nanosleep(&time_to_fall_asleep, NULL);
	guarded.lock.is_held = 0; /* All that a release does if it has seen no sleeper. */
	if (started)
		pthread_join(thread, NULL);
	EXPECT(guarded.count == TURNS);
}
