/* The memory of windows, and what a NIC may do to it. Later windows get the same addresses. */
#include <sanitizer/asan_interface.h>
#include <string.h>

#include "simulation/groups/model.h"
#include "simulation/machine.h"
#include "simulation/provider.h"
#include "support/check.h"
#include "support/random.h"

enum { POISON = 0xd7, GUARD = 64, MAX_SHIFT = 8, PAYLOADS = 4096 };
enum { WORD_BYTES = WORDS * sizeof(uint64_t) };
enum { STRIDE = WORD_BYTES + CELLS * (MAX_TRANSFER + MAX_SHIFT) + GUARD };

/* A word's address picks its NIC, so it must be the same in each process modulo 1 to 8 words. */
enum { ALIGNMENT = 840 * sizeof(uint64_t) };

static char memory[ALIGNMENT + GUARD + MAX_MEMBERS * WINDOWS_AT_ONCE * STRIDE];
static char poison[STRIDE], payloads[PAYLOADS + MAX_TRANSFER];

/* The part that has or last had each range. */
static struct part *owners[MAX_MEMBERS * WINDOWS_AT_ONCE];

static char *range_at(size_t index)
{
	return memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT) + GUARD + index * STRIDE;
}

static size_t cell_size(void)
{
	return group.largest + MAX_SHIFT;
}

static size_t full_size(void)
{
	return WORD_BYTES + CELLS * cell_size();
}

static void check_poison(const char *bytes, size_t length)
{
	if (memcmp(bytes, poison, length) != 0)
		FAIL("memory was changed outside a transfer, or after it was deregistered");
}

/* NULL for memory of weft's own. */
static struct part *part_at(const char *bytes, size_t length)
{
	if ((uintptr_t)bytes - (uintptr_t)memory >= sizeof(memory))
		return NULL;

	struct part *part = owners[(size_t)(bytes - range_at(0)) / STRIDE];

	if (!part || part->state == PART_GONE)
		FAIL("a NIC touched a window after it had been deregistered");
	CHECK(bytes + length <= part->start + part->size);
	return part;
}

static void touch_cell(struct cell *cell, int nic, size_t offset, size_t length, enum touch touch)
{
	if (cell->use != (touch == TOUCH_FILL ? CELL_DESTINATION : CELL_SOURCE))
		FAIL("a NIC %s a buffer that had been handed back",
		     touch == TOUCH_FILL ? "filled" : "read");
	if (offset < cell->offset || offset + length > cell->offset + cell->size)
		FAIL("a NIC touched memory outside a transfer");
	if (touch == TOUCH_FILL)
		fills_note(&cell->fills, nic);
}

static void watch(int nic, const char *bytes, size_t length, enum touch touch)
{
	struct part *part = part_at(bytes, length);

	if (!part || group.is_lied_to)
		return;

	size_t offset = (size_t)(bytes - part->start);

	/* A signal that has come too early must be seen before the data makes up for it. */
	if (touch == TOUCH_FILL)
		signals_observe();
	if (touch == TOUCH_FLUSH && part->on_gpu)
		arena_settle(nic);
	if (offset >= WORD_BYTES + (SCRATCH + 1) * cell_size()) {
		touch_cell(&part->cells[(offset - WORD_BYTES) / cell_size()], nic, offset, length,
			   touch);
	} else if (offset < WORD_BYTES && touch == TOUCH_FILL) {
		CHECK(part->on_gpu && length == sizeof(uint64_t) && offset % length == 0);
		part->is_in_doubt[offset / length] = personality.fails_over;
	}
}

static void note_success(const struct flight *flight)
{
	size_t index = ((uintptr_t)flight->target - (uintptr_t)range_at(0)) / STRIDE;
	struct part *part = index < LENGTH(owners) ? owners[index] : NULL;

	if (part && flight->kind == FLIGHT_WRITE && !flight->was_stopped &&
	    flight->target < part->start + WORD_BYTES)
		part->is_in_doubt[(size_t)(flight->target - part->start) / sizeof(uint64_t)] =
			false;
}

void memory_begin(void)
{
	weather.watch = watch;
	weather.note_success = note_success;
	if (poison[0])
		return;
	memset(poison, POISON, sizeof(poison));
	for (size_t i = 0; i < sizeof(payloads); i++)
		payloads[i] = (char)(random_hash(i) % POISON);
	memset(memory, POISON, sizeof(memory));
	ASAN_POISON_MEMORY_REGION(memory, sizeof(memory));
}

/* Under AddressSanitizer a stray access shows at once, and otherwise here. */
static void check_untouched(char *range)
{
	ASAN_UNPOISON_MEMORY_REGION(range, full_size() + GUARD);
	check_poison(range, full_size() + GUARD);
	ASAN_POISON_MEMORY_REGION(range, full_size() + GUARD);
}

void memory_end(void)
{
	for (int i = 0; i < LENGTH(owners); i++) {
		if (!owners[i])
			continue;
		CHECK_INT(owners[i]->state, ==, PART_GONE);
		check_untouched(range_at(i));
		owners[i] = NULL;
	}
}

static bool is_free(int place)
{
	for (const struct window *window = group.windows;
	     window < group.windows + group.window_count; window++)
		for (int rank = 0; rank < group.size && window->place == place; rank++)
			if (window->parts[rank].state != PART_GONE)
				return false;
	return true;
}

struct window *window_plan(void)
{
	int place = 0;

	while (place < WINDOWS_AT_ONCE && !is_free(place))
		place++;
	if (place == WINDOWS_AT_ONCE || group.window_count == MAX_WINDOWS)
		return NULL;

	struct window *window = &group.windows[group.window_count++];

	memset(window, 0, sizeof(*window));
	window->place = place;
	window->refusing_member = -1;
	for (int rank = 0; rank < group.size; rank++) {
		struct part *part = &window->parts[rank];

		part->member = &group.members[rank];
		part->window = window;
		part->start = range_at(rank * WINDOWS_AT_ONCE + place);
		part->size = full_size();
	}
	return window;
}

void part_prepare(struct part *part)
{
	check_untouched(part->start);
	ASAN_UNPOISON_MEMORY_REGION(part->start, part->size);
	owners[(size_t)(part->start - range_at(0)) / STRIDE] = part;
	part->state = PART_REGISTERING;
	if (!part->size)
		return;
	for (int word = 0; word < WORDS && !part->window->is_never_reset; word++)
		part->words[word] = random_hash(word);
	memcpy(part->start, part->words, WORD_BYTES);
}

void part_release(struct part *part)
{
	if (part->size && !group.is_lied_to) {
		char *cells = part->start + WORD_BYTES + cell_size();

		CHECK(!memcmp((uint64_t *)part->start + 1, part->words + 1,
			      WORD_BYTES - sizeof(uint64_t)));
		check_poison(cells, (CELLS - 1) * cell_size());
	}
	memset(part->start, POISON, part->size);
	ASAN_POISON_MEMORY_REGION(part->start, part->size);
	part->state = PART_GONE;
}

struct cell *cell_open(struct part *part, enum cell_use use, size_t size, unsigned int payload)
{
	int index = SCRATCH + 1;

	while (index < CELLS && part->cells[index].use)
		index++;
	if (index == CELLS)
		return NULL;

	struct cell *cell = &part->cells[index];
	size_t shift = one_in(4) ? roll(MAX_SHIFT + 1) : 0;

	/* Some end where the window does. */
	*cell = (struct cell){
		.use = use,
		.part = part,
		.offset =
			WORD_BYTES + index * cell_size() + (one_in(4) ? cell_size() - size : shift),
		.size = size,
	};
	if (!group.is_lied_to)
		check_poison(part->start + cell->offset, size);
	if (use == CELL_SOURCE)
		memcpy(part->start + cell->offset, payloads + payload % PAYLOADS, size);
	return cell;
}

bool cell_holds(const struct cell *cell, unsigned int payload)
{
	return group.is_lied_to ||
	       !memcmp(cell->part->start + cell->offset, payloads + payload % PAYLOADS, cell->size);
}

void cell_close(struct cell **cell)
{
	if (!*cell)
		return;
	memset((*cell)->part->start + (*cell)->offset, POISON, (*cell)->size);
	(*cell)->use = CELL_FREE;
	*cell = NULL;
}
