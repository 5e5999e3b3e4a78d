#include "fabric/read_back.h"

#include "base/clock.h"

#define TIME_LIMIT (2 * SECOND)
#define PAUSE (MILLISECOND / 20)

static bool pause_before(uint64_t deadline)
{
	struct timespec pause = clock_timespec(PAUSE);

	if (clock_ns() > deadline)
		return false;
	nanosleep(&pause, NULL);
	return true;
}

static int await_completion(struct queue *queue, uint64_t deadline)
{
	struct fi_cq_data_entry entry;
	struct failed_operation failure;
	ssize_t count;

	while ((count = queue_read(queue, &entry, 1)) == QUEUE_EMPTY)
		if (!pause_before(deadline))
			return -FI_ETIMEDOUT;
	if (count != QUEUE_HAS_FAILURE)
		return count < 0 ? (int)count : 0;

	int error = queue_read_failure(queue, &failure);

	return error ? error : failure.error.code;
}

static int read_own_memory(struct endpoint *endpoint, struct queue *queue, struct local_buffer into,
			   struct remote_buffer from, struct fi_context2 *context)
{
	uint64_t deadline = clock_ns() + TIME_LIMIT;
	int error = endpoint_add_address(endpoint, endpoint->address, &from.endpoint);

	if (error)
		return error;
	do
		error = post_read(endpoint, into, from, context);
	while (error == POST_REFUSED && pause_before(deadline));
	return error ? error : await_completion(queue, deadline);
}

int rail_read_back(struct rail *rail, struct local_buffer into, uint64_t address, uint64_t key)
{
	const struct endpoint_attributes attributes = { .sends = 1, .receives = 1 };
	const struct remote_buffer from = { .address = address, .key = key };
	struct fi_context2 context; /* After a time-out it is the provider's until the close. */
	struct endpoint endpoint;
	struct queue queue;
	int error = queue_open(&queue, rail, attributes.sends + attributes.receives);

	if (error)
		return error;
	error = endpoint_open(&endpoint, rail, &queue, &attributes);
	if (!error) {
		error = read_own_memory(&endpoint, &queue, into, from, &context);
		endpoint_close(&endpoint, rail);
	}
	queue_close(&queue, rail);
	return error;
}
