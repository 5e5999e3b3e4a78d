/*
 * Equal-sized entries in memory that the caller provides, zeroed. The entry returned last is
 * taken first, so a pool touches only as much memory as its busiest moment needed.
 *
 * A free entry's first word links it to the next. The rest keeps its contents.
 */
#ifndef WEFT_BASE_POOL_H
#define WEFT_BASE_POOL_H

#include <stdint.h>

#include "base/macros.h"

struct pool {
	void *free;
	char *memory;
	uint32_t entry_size, capacity;
	uint32_t touched; /* entries ever taken; they come first in memory */
	uint32_t used;
};

static inline void pool_init(struct pool *pool, void *memory, uint32_t entry_size,
			     uint32_t capacity)
{
	*pool = (struct pool){ .memory = memory, .entry_size = entry_size, .capacity = capacity };
}

static inline void *pool_entry(const struct pool *pool, uint32_t index)
{
	return pool->memory + (size_t)index * pool->entry_size;
}

static inline uint32_t pool_available(const struct pool *pool)
{
	return pool->capacity - pool->used;
}

/* The caller has seen that one is available. */
static inline void *pool_take(struct pool *pool)
{
	void *entry = pool->free;

	debug_assert(pool->used < pool->capacity);
	if (likely(entry))
		pool->free = *(void **)entry;
	else
		entry = pool_entry(pool, pool->touched++);
	pool->used++;
	return entry;
}

static inline void pool_return(struct pool *pool, void *entry)
{
	debug_assert(pool->used > 0);
	*(void **)entry = pool->free;
	pool->free = entry;
	pool->used--;
}

#endif
