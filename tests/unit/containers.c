/* Random insertions and removals, checked against a plain array. */
#include "base/hash.h"
#include "base/macros.h"
#include "base/pool.h"
#include "base/slots.h"
#include "support/random.h"
#include "unit/unit.h"

enum { ITEMS = 300, STEPS = 20000 };

UNIT_TEST(slot_id_finds_its_object_and_nothing_once_removed)
{
	uint64_t ids[ITEMS] = { 0 }, old_ids[ITEMS] = { 0 }, state = 1;
	struct slots slots = { 0 };

	for (uint64_t step = 0; step < STEPS; step++) {
		size_t i = random_below(&state, ITEMS);

		EXPECT(!slots_find(&slots, old_ids[i]));
		if (ids[i]) {
			EXPECT(slots_find(&slots, ids[i]) == &ids[i]);
			slots_remove(&slots, ids[i]);
			old_ids[i] = ids[i];
		}
		ids[i] = ids[i] ? 0 : slots_add(&slots, &ids[i], step);
	}

	uint32_t visited = 0;

	for (uint32_t cursor = 0; slots_next(&slots, &cursor);)
		visited++;
	EXPECT(visited == slots.used && visited > 0);
	slots_destroy(&slots);
}

static bool contains(struct hash_table *table, const struct hash_node *wanted, uint64_t key)
{
	for (struct hash_node *node = NULL; (node = hash_find(table, key, node));)
		if (node == wanted)
			return true;
	return false;
}

UNIT_TEST(hash_table_finds_all_nodes_with_a_key)
{
	struct hash_node nodes[ITEMS];
	struct hash_table table = { 0 };
	bool present[ITEMS] = { false };
	uint64_t state = 2;

	for (int step = 0; step < STEPS; step++) {
		size_t i = random_below(&state, ITEMS);
		uint64_t key = i / 3 << 12;

		EXPECT(contains(&table, &nodes[i], key) == present[i]);
		if (present[i])
			hash_remove(&table, &nodes[i]);
		else
			hash_insert(&table, &nodes[i], key);
		present[i] = !present[i];
	}
	hash_destroy(&table);
}

UNIT_TEST(pool_reuses_entries_before_touching_new_ones)
{
	void *memory[4][2] = { 0 };
	struct pool pool;

	pool_init(&pool, memory, sizeof(memory[0]), LENGTH(memory));

	void *first = pool_take(&pool), *second = pool_take(&pool);

	pool_return(&pool, first);
	EXPECT(first != second && pool_take(&pool) == first);
	EXPECT(pool.touched == 2 && pool_available(&pool) == 2);
}
