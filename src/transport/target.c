#include "transport/target.h"

#include <string.h>

#include "base/thread.h"

/* efa reports success even if the endpoint lives on. Its queue then refuses to close. */
static int close_both(struct target *target)
{
	queue_discard_failures(&target->queue);
	endpoint_close(&target->endpoint, target->rail);
	return queue_close(&target->queue, target->rail);
}

/* Credit was reckoned by the size of the first queue, so a smaller one will not do. */
static int open_both(struct target *target)
{
	int error = queue_open(&target->queue, target->rail, target->queue_size);

	if (!error && target->queue.size < target->queue_size)
		error = -FI_ENOSPC;
	if (!error)
		error = endpoint_open(&target->endpoint, target->rail, &target->queue,
				      &target->shape);
	if (error)
		close_both(target);
	return error;
}

static void join(struct target *target)
{
	if (target->has_thread)
		pthread_join(target->thread, NULL);
	target->has_thread = false;
}

void target_adopt(struct target *target)
{
	join(target);
	memcpy(target->address, target->endpoint.address, sizeof(target->address));
	target->name = target_name(target->address, target->endpoint.address_size);
	target->state = TARGET_OPEN;
}

int target_open(struct target *target, struct rail *rail, const struct endpoint_shape *shape,
		uint32_t queue_size)
{
	target->rail = rail;
	target->shape = *shape;
	target->queue_size = queue_size;

	int error = open_both(target);

	if (!error)
		target_adopt(target);
	return error;
}

static void *renew(void *argument)
{
	struct target *target = argument;

	if (close_both(target)) {
		target->state = TARGET_UNSAFE;
		return NULL;
	}
	target->state = TARGET_OPENING;
	target->state = open_both(target) ? TARGET_CLOSED : TARGET_RENEWED;
	return NULL;
}

void target_renew(struct target *target, uint64_t now)
{
	enum target_state before = target->state;

	join(target);
	target->since = now;
	target->state = before == TARGET_OPEN ? TARGET_CLOSING : TARGET_OPENING;
	target->has_thread = !thread_start(&target->thread, renew, target);
	if (!target->has_thread)
		target->state = before == TARGET_OPEN ? TARGET_UNSAFE : before;
}

void target_close(struct target *target)
{
	join(target);
	close_both(target);
	target->state = TARGET_NONE;
}
