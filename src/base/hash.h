/* An intrusive hash table. Keys may repeat. A zeroed table is empty. */
#ifndef WEFT_BASE_HASH_H
#define WEFT_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

struct hash_node {
	struct hash_node *next;
	uint64_t key;
};

struct hash_table {
	struct hash_node **buckets;
	struct hash_node *only_bucket; /* serves while there is no memory for more */
	size_t mask, count;
};

/* Cannot fail: without memory, look-ups only get slower. */
void hash_insert(struct hash_table *table, struct hash_node *node, uint64_t key);
void hash_remove(struct hash_table *table, struct hash_node *node);

/* The first node with this key, or the one after `after`. */
struct hash_node *hash_find(struct hash_table *table, uint64_t key, struct hash_node *after);

/* The visitor may remove or free the node that it is given. */
void hash_visit(struct hash_table *table, void (*visit)(struct hash_node *node, void *argument),
		void *argument);

/* Forgets the nodes, without touching them. */
void hash_destroy(struct hash_table *table);

/* FNV-1a. Any one changed byte changes the result. */
uint32_t hash_bytes(const void *bytes, size_t length);

#endif
