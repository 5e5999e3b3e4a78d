/*
 * A mutex for the data path. Uncontended, it costs one atomic instruction and no call, where
 * pthread's costs two of each.
 *
 * Releasing is a plain store, so it can miss a thread that is just going to sleep. That one is
 * woken by the next release, or looks again by itself after a short time. A zeroed lock is free.
 */
#ifndef WEFT_BASE_LOCK_H
#define WEFT_BASE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

struct lock {
	atomic_uint is_held, sleepers;
};

static inline bool lock_try(struct lock *lock)
{
	return !(atomic_fetch_or_explicit(&lock->is_held, 1u, memory_order_acquire) & 1u);
}

/* Returns false if clock_ns passes the deadline first. */
bool lock_acquire_until(struct lock *lock, uint64_t deadline);

static inline void lock_acquire(struct lock *lock)
{
	if (!lock_try(lock))
		lock_acquire_until(lock, UINT64_MAX);
}

void lock_wake(struct lock *lock);

/* Reads nothing after the store, since the next holder may free the lock. */
static inline void lock_release(struct lock *lock)
{
	bool is_wanted = atomic_load_explicit(&lock->sleepers, memory_order_relaxed);

	atomic_store_explicit(&lock->is_held, 0, memory_order_release);
	if (unlikely(is_wanted))
		lock_wake(lock);
}

#endif
