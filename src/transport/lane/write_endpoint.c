#include "transport/lane/write_endpoint.h"

#include <string.h>

#include "base/thread.h"

/* efa reports success even if the endpoint lives on. Its queue then refuses to close. */
static int close_both(struct write_endpoint *inbound)
{
	queue_discard_failures(&inbound->queue);
	endpoint_close(&inbound->endpoint, inbound->rail);
	return queue_close(&inbound->queue, inbound->rail);
}

/* Credit was reckoned by the size of the first queue, so a smaller one will not do. */
static int open_both(struct write_endpoint *inbound)
{
	int error = queue_open(&inbound->queue, inbound->rail, inbound->queue_size);

	if (!error && inbound->queue.size < inbound->queue_size)
		error = -FI_ENOSPC;
	if (!error)
		error = endpoint_open(&inbound->endpoint, inbound->rail, &inbound->queue,
				      &inbound->attributes);
	if (error)
		close_both(inbound);
	return error;
}

static void join(struct write_endpoint *inbound)
{
	if (inbound->has_thread)
		pthread_join(inbound->thread, NULL);
	inbound->has_thread = false;
}

void write_endpoint_adopt(struct write_endpoint *inbound)
{
	join(inbound);
	memcpy(inbound->address, inbound->endpoint.address, sizeof(inbound->address));
	inbound->name = write_endpoint_name(inbound->address, inbound->endpoint.address_size);
	inbound->state = WRITE_ENDPOINT_OPEN;
}

int write_endpoint_open(struct write_endpoint *inbound, struct rail *rail,
			const struct endpoint_attributes *attributes, uint32_t queue_size)
{
	inbound->rail = rail;
	inbound->attributes = *attributes;
	inbound->queue_size = queue_size;

	int error = open_both(inbound);

	if (!error)
		write_endpoint_adopt(inbound);
	return error;
}

static void *renew(void *argument)
{
	struct write_endpoint *inbound = argument;

	if (close_both(inbound)) {
		inbound->state = WRITE_ENDPOINT_UNSAFE;
		return NULL;
	}
	inbound->state = WRITE_ENDPOINT_OPENING;
	inbound->state = open_both(inbound) ? WRITE_ENDPOINT_CLOSED : WRITE_ENDPOINT_RENEWED;
	return NULL;
}

void write_endpoint_renew(struct write_endpoint *inbound, uint64_t now)
{
	enum write_endpoint_state before = inbound->state;

	join(inbound);
	inbound->since = now;
	inbound->state =
		before == WRITE_ENDPOINT_OPEN ? WRITE_ENDPOINT_CLOSING : WRITE_ENDPOINT_OPENING;
	inbound->has_thread = !thread_start(&inbound->thread, renew, inbound);
	if (!inbound->has_thread)
		inbound->state = before == WRITE_ENDPOINT_OPEN ? WRITE_ENDPOINT_UNSAFE : before;
}

void write_endpoint_close(struct write_endpoint *inbound)
{
	join(inbound);
	close_both(inbound);
	inbound->state = WRITE_ENDPOINT_NONE;
}
