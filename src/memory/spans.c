/* A treap: a search tree by start, and a heap by a hash of each node's own address. */
#include "memory/spans.h"

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

static uint64_t priority_of(const struct span_node *node)
{
	uint64_t bits = (uintptr_t)node * UINT64_C(0x9e3779b97f4a7c15);

	return (bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

static bool precedes(const struct span_node *a, const struct span_node *b)
{
	return a->span.start == b->span.start ? (uintptr_t)a < (uintptr_t)b
					      : a->span.start < b->span.start;
}

static uintptr_t last_end_of(const struct span_node *tree)
{
	return tree ? tree->last_end : 0;
}

static struct span_node *refresh(struct span_node *node)
{
	uintptr_t below = MAX(last_end_of(node->left), last_end_of(node->right));

	node->last_end = MAX(node->span.end, below);
	return node;
}

/* Hangs the tree's nodes on the two sides of one that is not in it. */
static void split(struct span_node *tree, const struct span_node *at, struct span_node **left,
		  struct span_node **right)
{
	if (!tree) {
		*left = *right = NULL;
	} else if (precedes(tree, at)) {
		split(tree->right, at, &tree->right, right);
		*left = refresh(tree);
	} else {
		split(tree->left, at, left, &tree->left);
		*right = refresh(tree);
	}
}

/* Every node on the left precedes every node on the right. */
static struct span_node *join(struct span_node *left, struct span_node *right)
{
	if (!left || !right)
		return left ? left : right;
	if (priority_of(left) > priority_of(right)) {
		left->right = join(left->right, right);
		return refresh(left);
	}
	right->left = join(left, right->left);
	return refresh(right);
}

static struct span_node *without(struct span_node *tree, const struct span_node *node)
{
	if (tree == node)
		return join(tree->left, tree->right);
	if (precedes(node, tree))
		tree->left = without(tree->left, node);
	else
		tree->right = without(tree->right, node);
	return refresh(tree);
}

void spans_add(struct span_set *set, struct span_node *node)
{
	struct span_node **place = &set->root;

	while (*place && priority_of(*place) > priority_of(node)) {
		struct span_node *above = *place;

		above->last_end = MAX(above->last_end, node->span.end);
		place = precedes(node, above) ? &above->left : &above->right;
	}
	split(*place, node, &node->left, &node->right);
	*place = refresh(node);
}

void spans_remove(struct span_set *set, struct span_node *node)
{
	set->root = without(set->root, node);
}

/* If the left reaches far enough and yet has no overlap, all that follows starts too late. */
struct span_node *spans_find_overlap(const struct span_set *set, struct span span)
{
	struct span_node *node = set->root;

	while (node && (node->span.start >= span.end || node->span.end <= span.start))
		node = last_end_of(node->left) > span.start ? node->left : node->right;
	return node;
}
