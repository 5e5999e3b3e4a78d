#include "cli/fleet/queue.h"

#include "base/macros.h"
#include "cli/complain.h"

void queue_init(struct queue *queue, const struct fleet_task *tasks, size_t count)
{
	*queue = (struct queue){ tasks, must(calloc(count + 1, sizeof(struct place))), count, 0 };
}

void queue_free(struct queue *queue)
{
	free(queue->places);
}

struct team queue_peek(struct queue *queue)
{
	while (queue->head < queue->count && queue->places[queue->head].has_left)
		queue->head++;

	struct team team = { .first = queue->head };

	for (size_t task = team.first; task < queue->count && !queue->places[task].has_left;
	     task++) {
		team.count++;
		team.goes_alone |= queue->places[task].goes_alone;
		if (!queue->tasks[task].starts_with_next)
			break;
	}
	return team;
}

void queue_take(struct queue *queue, size_t task)
{
	queue->places[task].has_left = true;
}

void queue_put_back(struct queue *queue, size_t task)
{
	queue->places[task].has_left = false;
	queue->head = MIN(queue->head, task);
}

void queue_retry(struct queue *queue, size_t task, bool is_suspect)
{
	struct place *place = &queue->places[task];

	place->goes_alone = is_suspect || place->is_retry;
	place->is_retry = true;
	queue_put_back(queue, task);
}
