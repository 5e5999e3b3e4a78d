/* A circular, intrusive list. A node that is on no list points to itself. */
#ifndef WEFT_BASE_LIST_H
#define WEFT_BASE_LIST_H

#include <stdbool.h>

#include "base/macros.h"

struct list {
	struct list *next, *previous;
};

static inline void list_init(struct list *node)
{
	node->next = node->previous = node;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_is_linked(const struct list *node)
{
	return node->next != node;
}

static inline void list_append(struct list *head, struct list *node)
{
	node->next = head;
	node->previous = head->previous;
	head->previous->next = node;
	head->previous = node;
}

/* Does nothing to a node that is on no list. */
static inline void list_remove(struct list *node)
{
	node->previous->next = node->next;
	node->next->previous = node->previous;
	list_init(node);
}

static inline struct list *list_pop(struct list *head)
{
	struct list *node = head->next;

	head->next = node->next;
	node->next->previous = head;
	list_init(node);
	return node;
}

#define list_for_each(node, head) \
	for (struct list * (node) = (head)->next; (node) != (head); (node) = (node)->next)

/* The body may remove the current node. */
#define list_for_each_safe(node, head)                                                           \
	for (struct list * (node) = (head)->next, *node##_next = (node)->next; (node) != (head); \
	     (node) = node##_next, node##_next = (node)->next)

#endif
