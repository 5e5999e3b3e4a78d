/* An intrusive set of address ranges, which may overlap. Each call takes logarithmic time. */
#ifndef WEFT_MEMORY_SPANS_H
#define WEFT_MEMORY_SPANS_H

#include <stdint.h>

struct span {
	uintptr_t start, end;
};

struct span_node {
	struct span span;
	struct span_node *left, *right;
	uintptr_t last_end; /* of this node and all below it */
};

/* Zeroed, it is empty. */
struct span_set {
	struct span_node *root;
};

/* The node's span must be set, and stay as it is until the node is removed. */
void spans_add(struct span_set *set, struct span_node *node);
void spans_remove(struct span_set *set, struct span_node *node);

/* Any one that shares an address with `span`, or NULL. */
struct span_node *spans_find_overlap(const struct span_set *set, struct span span);

#endif
