#include "base/slots.h"

#include <assert.h>
#include <stdbool.h>
#include <stdlib.h>

static bool grow(struct slots *slots)
{
	uint32_t capacity = slots->capacity ? 2 * slots->capacity : 16;

	if (capacity > SLOTS_LIMIT)
		return false;

	struct slot *entries = realloc(slots->entries, capacity * sizeof(*entries));

	if (!entries)
		return false;
	for (uint32_t i = slots->capacity; i < capacity; i++)
		entries[i] = (struct slot){ .id = i + 1 };
	slots->first_free = slots->capacity;
	slots->entries = entries;
	slots->capacity = capacity;
	return true;
}

uint64_t slots_add(struct slots *slots, void *object, uint64_t salt)
{
	if (slots->used == slots->capacity && !grow(slots))
		return 0;

	uint32_t index = slots->first_free;
	struct slot *slot = &slots->entries[index];

	slots->first_free = (uint32_t)slot->id;
	slots->used++;
	slot->object = object;
	slot->id = UINT64_C(1) << 63 | salt << SLOTS_INDEX_BITS | index;
	return slot->id;
}

void slots_remove(struct slots *slots, uint64_t id)
{
	uint32_t index = id % SLOTS_LIMIT;

	assert(slots_find(slots, id));
	slots->entries[index] = (struct slot){ .id = slots->first_free };
	slots->first_free = index;
	slots->used--;
}

void slots_destroy(struct slots *slots)
{
	free(slots->entries);
	*slots = (struct slots){ 0 };
}

const char *slots_why_full(const struct slots *slots)
{
	return slots->used == SLOTS_LIMIT ? "the limit of 4194304 is reached" : "out of memory";
}

void *slots_next(const struct slots *slots, uint32_t *cursor)
{
	while (*cursor < slots->capacity) {
		void *object = slots->entries[(*cursor)++].object;

		if (object)
			return object;
	}
	return NULL;
}
