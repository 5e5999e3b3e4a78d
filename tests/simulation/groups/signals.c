/*
 * What a kernel that watches every word may conclude. A word must always be the last value seen
 * plus the first few signals of each origin, and the values are drawn so that only one such sum
 * fits.
 */
#include <inttypes.h>
#include <string.h>

#include "simulation/groups/model.h"
#include "simulation/machine.h"
#include "support/check.h"
#include "support/random.h"

enum { MAX_UNSEEN = 6 }; /* of one origin and word, to keep the search short */

struct unseen {
	struct operation *signals[MAX_UNSEEN];
	int count;
};

/* Those that have shown since the last look, by index. */
static bool has_shown[MAX_OPEN];

static void find_unseen(const struct part *part, int word, struct unseen by_origin[MAX_MEMBERS])
{
	for (int rank = 0; rank < MAX_MEMBERS; rank++)
		by_origin[rank].count = 0;
	for (int i = 0; i < group.operation_count; i++) {
		struct operation *operation = &group.operations[i];
		struct unseen *unseen = &by_origin[operation->origin->rank];

		if (operation->signal == part && operation->word == word)
			unseen->signals[unseen->count++] = operation;
	}
}

static bool explain(const struct unseen by_origin[MAX_MEMBERS], uint64_t change)
{
	int taken[MAX_MEMBERS] = { 0 }, rank = 0;

	/* Counts through every choice, as an odometer does. */
	while (change && rank < MAX_MEMBERS) {
		const struct unseen *unseen = &by_origin[rank];

		if (taken[rank] < unseen->count) {
			change -= unseen->signals[taken[rank]++]->value;
			rank = 0;
			continue;
		}
		while (taken[rank])
			change += unseen->signals[--taken[rank]]->value;
		rank++;
	}
	for (rank = 0; rank < MAX_MEMBERS; rank++)
		while (taken[rank])
			has_shown[by_origin[rank].signals[--taken[rank]] - group.operations] = true;
	return !change;
}

/* Returns whether any word has changed. */
static bool observe_part(struct part *part)
{
	const uint64_t *words = (const uint64_t *)part->start;
	struct unseen by_origin[MAX_MEMBERS];

	if (!memcmp(words + 1, part->words + 1, (group.hot_words - 1) * sizeof(*words)))
		return false;
	for (int word = SCRATCH + 1; word < group.hot_words; word++) {
		if (words[word] == part->words[word])
			continue;
		find_unseen(part, word, by_origin);
		if (!explain(by_origin, words[word] - part->words[word]))
			FAIL("word %d of rank %d went from %#" PRIx64 " to %#" PRIx64
			     ", which is no sum of signals that count once",
			     word, part->member->rank, part->words[word], words[word]);
		part->words[word] = words[word];
	}
	return true;
}

/* Of the signal's own operation, and of each earlier one between the same two members. */
static void check_promises(struct operation *signal)
{
	signal->signal = NULL;
	for (struct operation *earlier = group.operations; earlier <= signal; earlier++) {
		if (earlier->kind != PUT || earlier->origin != signal->origin ||
		    earlier->target != signal->target)
			continue;
		if (earlier->signal && !earlier->signal->window->is_never_reset)
			FAIL("a signal passed an earlier one to a word that may be reset");
		if (earlier->destination && !cell_holds(earlier->destination, earlier->payload))
			FAIL("a signal showed before a put of %zu bytes",
			     earlier->destination->size);
		tally.messages += earlier->destination != NULL;
		cell_close(&earlier->destination);
	}
	tally.signals++;
	traffic.events++;
}

void signals_observe(void)
{
	bool has_news = false;

	for (int i = 0; i < group.window_count && !group.is_lied_to; i++)
		for (int rank = 0; rank < group.size; rank++) {
			struct part *part = &group.windows[i].parts[rank];

			if (part->size && part->state != PART_ABSENT && part->state != PART_GONE)
				has_news |= observe_part(part);
		}
	for (int i = 0; has_news && i < group.operation_count; i++) {
		if (has_shown[i])
			check_promises(&group.operations[i]);
		has_shown[i] = false;
	}
}

uint64_t signal_draw_value(const struct member *origin, const struct part *part, int word)
{
	struct unseen by_origin[MAX_MEMBERS];
	uint64_t usual = random_hash(origin->rank);

	find_unseen(part, word, by_origin);
	if (by_origin[origin->rank].count == MAX_UNSEEN)
		return 0;
	if (one_in(3))
		return random_hash(machine.dice++);
	if (word % group.size == origin->rank)
		return one_in(4) ? 1 + roll(4) : 1;
	/* weft's table looks only at a value's lower half, so these take each other's place. */
	return usual + (one_in(4) ? UINT64_C(1) << 40 : 0);
}

void signal_try_reset(struct part *part, int word)
{
	struct unseen by_origin[MAX_MEMBERS];

	if (part->window->is_never_reset || part->is_in_doubt[word])
		return;
	find_unseen(part, word, by_origin);
	for (int rank = 0; rank < MAX_MEMBERS; rank++)
		if (by_origin[rank].count)
			return;
	part->words[word] = one_in(2) ? 0 : random_hash(machine.dice++);
	((uint64_t *)part->start)[word] = part->words[word];
}
