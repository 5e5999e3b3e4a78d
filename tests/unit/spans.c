#include "memory/spans.h"

#include <stddef.h>

#include "base/macros.h"
#include "support/random.h"
#include "unit/unit.h"

enum { NODES = 200, MANY = 10000 };

static bool overlap(struct span a, struct span b)
{
	return a.start < b.end && b.start < a.end;
}

/* Mostly short, some long, and many with equal starts. */
static struct span random_span(uint64_t seed)
{
	uint64_t bits = random_hash(seed), start = bits % 500 * 4;

	return (struct span){ start, start + 1 + (bits >> 32) % (bits >> 58 ? 8 : 400) };
}

UNIT_TEST(span_set_finds_an_overlap_exactly_when_a_scan_does)
{
	struct span_node nodes[NODES];
	bool is_in[NODES] = { 0 };
	struct span_set set = { 0 };

	for (uint64_t step = 0; step < 20000; step++) {
		size_t i = random_hash(3 * step) % NODES;

		if (is_in[i]) {
			spans_remove(&set, &nodes[i]);
		} else {
			nodes[i].span = random_span(3 * step + 1);
			spans_add(&set, &nodes[i]);
		}
		is_in[i] = !is_in[i];

		struct span wanted = random_span(3 * step + 2);
		const struct span_node *found = spans_find_overlap(&set, wanted);
		bool exists = false;

		for (i = 0; i < NODES; i++)
			exists |= is_in[i] && overlap(nodes[i].span, wanted);
		EXPECT(found ? is_in[found - nodes] && overlap(found->span, wanted) : !exists);
	}
}

static int height_of(const struct span_node *tree)
{
	if (!tree)
		return 0;

	int left = height_of(tree->left), right = height_of(tree->right);

	return 1 + MAX(left, right);
}

/* A random tree of this size is about 30 high, and one of 60 has odds below one in a million. */
UNIT_TEST(span_set_stays_shallow_when_spans_ascend_or_repeat)
{
	static struct span_node nodes[MANY];

	for (uintptr_t stride = 0; stride <= 4096; stride += 4096) {
		struct span_set set = { 0 };

		for (size_t i = 0; i < MANY; i++) {
			nodes[i].span = (struct span){ i * stride, i * stride + 4096 };
			spans_add(&set, &nodes[i]);
		}
		EXPECT(height_of(set.root) < 60);
		for (size_t i = 0; i < MANY; i++)
			spans_remove(&set, &nodes[i]);
		EXPECT(!set.root);
	}
}
