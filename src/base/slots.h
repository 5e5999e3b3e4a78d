/*
 * Names objects by an id that is safe to look up after they are gone, or when it comes from
 * outside: an index, under a salt that differs for each use of that index. A zeroed table is empty.
 */
#ifndef WEFT_BASE_SLOTS_H
#define WEFT_BASE_SLOTS_H

#include <stddef.h>
#include <stdint.h>

enum { SLOTS_INDEX_BITS = 22, SLOTS_LIMIT = 1 << SLOTS_INDEX_BITS };

struct slot {
	uint64_t id;  /* of a free slot: the index of the next free one */
	void *object; /* NULL if free */
};

struct slots {
	struct slot *entries;
	uint32_t capacity, used, first_free;
};

/* Returns the id, which is never 0; or 0 at the limit or without memory. */
uint64_t slots_add(struct slots *slots, void *object, uint64_t salt);
void slots_remove(struct slots *slots, uint64_t id);
void slots_destroy(struct slots *slots);

/* Why slots_add has just failed. */
const char *slots_why_full(const struct slots *slots);

static inline void *slots_find(const struct slots *slots, uint64_t id)
{
	uint32_t index = id % SLOTS_LIMIT;

	return index < slots->capacity && slots->entries[index].id == id
		       ? slots->entries[index].object
		       : NULL;
}

/* Start with a cursor of 0. Objects may be added and removed between calls. */
void *slots_next(const struct slots *slots, uint32_t *cursor);

#endif
