/* The tasks of a run that wait for their turn. */
#ifndef WEFT_CLI_FLEET_QUEUE_H
#define WEFT_CLI_FLEET_QUEUE_H

#include "cli/fleet/task.h"

struct queue {
	const struct fleet_task *tasks;
	struct place {
		bool has_left;
		bool is_retry;
		bool goes_alone; /* it may not share a launch */
	} * places;
	size_t count, head; /* no task before the head waits */
};

void queue_init(struct queue *queue, const struct fleet_task *tasks, size_t count);
void queue_free(struct queue *queue);

/* Tasks that follow each other, and must start together. */
struct team {
	size_t first, count;
	bool goes_alone; /* one of them does */
};

/* The first team that waits. Its count is 0 if there is none. */
struct team queue_peek(struct queue *queue);
void queue_take(struct queue *queue, size_t task);
void queue_put_back(struct queue *queue, size_t task);

/* For a task whose shared launch has failed. A suspect, or one that fails again, goes alone. */
void queue_retry(struct queue *queue, size_t task, bool is_suspect);

#endif
