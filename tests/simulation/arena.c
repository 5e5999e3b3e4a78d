#include "simulation/arena.h"

#include <sanitizer/asan_interface.h>
#include <string.h>

#include "simulation/machine.h"
#include "support/check.h"
#include "support/payload.h"

enum { GUARD = 16, MAX_SHIFT = 8, PADDING = 2 * GUARD + MAX_SHIFT + 8 };

static _Alignas(4096) char memory[AREAS * SLOTS_PER_AREA * (MAX_BUFFER + PADDING)];
static struct area areas[AREAS];
static int area_count;
static size_t slot_size;
static uint64_t touches, flushed_at[MAX_NICS];
static unsigned int excused_nics;

static struct slice bytes_of(char *start, size_t size)
{
	return (struct slice){ .data = start, .size = size, .memory = MEMORY_HOST };
}

static char *start_of(const struct slot *slot)
{
	return slot->slice.data - (size_t)(slot->slice.data - memory) % slot_size;
}

static void check_untouched(const struct slot *slot)
{
	if (!slot->extent)
		return;
	ASAN_UNPOISON_MEMORY_REGION(start_of(slot), slot_size);
	payload_check_poison(bytes_of(start_of(slot), slot->extent));
}

void arena_begin(size_t largest_buffer)
{
	CHECK_INT(largest_buffer, <=, MAX_BUFFER);
	excused_nics = 0;
	slot_size = (largest_buffer + PADDING) / 8 * 8;
}

void arena_end(void)
{
	for (int i = 0; i < area_count; i++)
		for (int s = 0; s < SLOTS_PER_AREA; s++) {
			CHECK(!areas[i].holders && !areas[i].slots[s].is_open);
			check_untouched(&areas[i].slots[s]);
		}
	area_count = 0;
}

struct area *arena_unused_area(void)
{
	for (int i = 0; i < area_count; i++)
		if (!areas[i].holders)
			return &areas[i];
	CHECK_INT(area_count, <, AREAS);
	areas[area_count] = (struct area){
		.start = memory + area_count * SLOTS_PER_AREA * slot_size,
		.size = SLOTS_PER_AREA * slot_size,
	};
	return &areas[area_count++];
}

struct area *arena_any_area(void)
{
	return area_count ? &areas[roll(area_count)] : arena_unused_area();
}

struct slot *slot_open(struct area *area, size_t size, bool sends, const void *owner)
{
	int index = 0;

	while (index < SLOTS_PER_AREA && area->slots[index].is_open)
		index++;
	if (index == SLOTS_PER_AREA)
		return NULL;

	struct slot *slot = &area->slots[index];
	char *start = area->start + index * slot_size;
	size_t offset = GUARD + (one_in(4) ? roll(MAX_SHIFT) : 0);

	check_untouched(slot);
	*slot = (struct slot){
		.slice = { .data = start + offset, .size = size, .memory = area->memory },
		.extent = offset + size + GUARD,
		.is_open = true,
		.sends = sends,
		.owner = owner,
		.opened_at = ++touches,
	};
	payload_poison(bytes_of(start, slot->extent));
	ASAN_POISON_MEMORY_REGION(start, slot_size);
	ASAN_UNPOISON_MEMORY_REGION(slot->slice.data, size);
	return slot;
}

void slot_close(struct slot *slot)
{
	payload_poison(slot->slice);
	check_untouched(slot);
	slot->is_open = false;
	ASAN_POISON_MEMORY_REGION(start_of(slot), slot_size);
}

void fills_note(struct fills *fills, int nic)
{
	fills->at[nic] = ++touches;
	fills->time[nic] = machine.now;
}

void fills_merge(struct fills *into, const struct fills *from)
{
	for (int nic = 0; nic < MAX_NICS; nic++) {
		if (from->at[nic] <= into->at[nic])
			continue;
		into->at[nic] = from->at[nic];
		into->time[nic] = from->time[nic];
	}
}

void fills_check_flushed(const struct fills *fills)
{
	for (int nic = 0; nic < MAX_NICS; nic++)
		if (fills->at[nic] > flushed_at[nic] &&
		    !(excused_nics >> nic & 1 &&
		      machine.now - fills->time[nic] >= MILLISECONDS(25)))
			FAIL("a flush did not read through NIC %d, which had written", nic);
}

void arena_settle(int nic)
{
	flushed_at[nic] = ++touches;
}

void arena_excuse(int nic)
{
	excused_nics |= 1u << nic;
}

struct slot *arena_slot_at(const void *address)
{
	size_t offset = (uintptr_t)address - (uintptr_t)memory, index = offset / slot_size;

	if (offset >= sizeof(memory))
		return NULL;
	CHECK(index < (size_t)area_count * SLOTS_PER_AREA);
	return &areas[index / SLOTS_PER_AREA].slots[index % SLOTS_PER_AREA];
}

/* Other memory is a window's, or else weft's own, which the provider has held to its region. */
void arena_touch(int nic, const char *bytes, size_t length, enum touch touch)
{
	static const char *const verbs[] = { "sent", "filled", "flushed" };
	struct slot *slot = length ? arena_slot_at(bytes) : NULL;

	if (!slot && length && weather.watch)
		weather.watch(nic, bytes, length, touch);
	if (!slot)
		return;
	if (!slot->is_open || slot->sends != (touch == TOUCH_SEND))
		FAIL("memory was %s after it had been handed back or deregistered", verbs[touch]);
	if (bytes < slot->slice.data || bytes + length > slot->slice.data + slot->slice.size)
		FAIL("memory outside a posted buffer was %s", verbs[touch]);
	if (touch == TOUCH_FILL)
		fills_note(&slot->fills, nic);
	else if (touch == TOUCH_FLUSH)
		arena_settle(nic);
}
