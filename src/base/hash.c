#include "base/hash.h"

#include <stdlib.h>

static struct hash_node **bucket_at(struct hash_table *table, size_t index)
{
	return table->buckets ? &table->buckets[index] : &table->only_bucket;
}

static struct hash_node **bucket_of(struct hash_table *table, uint64_t key)
{
	return bucket_at(table, (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & table->mask);
}

static void link_node(struct hash_node *node, void *table)
{
	struct hash_node **bucket = bucket_of(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

static void grow(struct hash_table *table)
{
	size_t size = 4 * (table->mask + 1);
	struct hash_table grown = {
		.buckets = calloc(size, sizeof(struct hash_node *)),
		.mask = size - 1,
		.count = table->count,
	};

	if (!grown.buckets)
		return;
	hash_visit(table, link_node, &grown);
	free(table->buckets);
	*table = grown;
}

void hash_insert(struct hash_table *table, struct hash_node *node, uint64_t key)
{
	if (table->count > table->mask)
		grow(table);
	node->key = key;
	link_node(node, table);
	table->count++;
}

void hash_remove(struct hash_table *table, struct hash_node *node)
{
	struct hash_node **link = bucket_of(table, node->key);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	table->count--;
}

struct hash_node *hash_find(struct hash_table *table, uint64_t key, struct hash_node *after)
{
	struct hash_node *node = after ? after->next : *bucket_of(table, key);

	while (node && node->key != key)
		node = node->next;
	return node;
}

void hash_visit(struct hash_table *table, void (*visit)(struct hash_node *node, void *argument),
		void *argument)
{
	for (size_t i = 0; i <= table->mask; i++)
		for (struct hash_node *node = *bucket_at(table, i), *next; node; node = next) {
			next = node->next;
			visit(node, argument);
		}
}

void hash_destroy(struct hash_table *table)
{
	free(table->buckets);
	*table = (struct hash_table){ 0 };
}

uint32_t hash_bytes(const void *bytes, size_t length)
{
	const unsigned char *byte = bytes;
	uint32_t hash = 2166136261u;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ byte[i]) * 16777619u;
	return hash;
}
