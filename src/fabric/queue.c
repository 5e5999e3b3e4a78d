#include "fabric/queue.h"

#include <rdma/fi_domain.h>
#include <stdlib.h>

enum { SMALLEST_QUEUE = 64, EVENTS = 64 };

static int open_completions(struct queue *queue, struct rail *rail, uint32_t size)
{
	for (;; size /= 2) {
		struct fi_cq_attr attr = {
			/* cxi must also hold every unexpected message, which sites size for. */
			.size = rail->provider->is_cxi ? 0 : size,
			.format = FI_CQ_FORMAT_DATA,
			.wait_obj = FI_WAIT_NONE,
		};
		struct fid_cq *completions;
		int error = fi_cq_open(rail->domain, &attr, &completions, NULL);

		if (!error) {
			queue->completions = completions;
			queue->read = completions->ops->read;
			queue->size = size;
		}
		if (error != -FI_EINVAL || size <= SMALLEST_QUEUE)
			return error;
	}
}

#include "fabric/headers.h"

int queue_open(struct queue *queue, struct rail *rail, uint32_t wanted)
{
	*queue = (struct queue){ 0 };

	int error = open_completions(queue, rail, wanted);

	if (error || !rail->provider->is_efa || rail->provider->is_efa_direct)
		return error;

	struct fi_eq_attr attr = { .size = EVENTS, .wait_obj = FI_WAIT_NONE };
	struct fid_eq *events;

	error = fi_eq_open(rail->fabric, &attr, &events, NULL);
	if (error)
		queue_close(queue, rail);
	else
		queue->events = events;
	return error;
}

int queue_close(struct queue *queue, struct rail *rail)
{
	int error = 0;

	if (queue->events)
		rail_close_object(rail, &queue->events->fid, "an event queue");
	if (queue->completions)
		error = rail_close_object(rail, &queue->completions->fid, "a completion queue");
	*queue = (struct queue){ 0 };
	return error;
}

static ssize_t read_nothing(struct fid_cq *completions, void *entries, size_t count)
{
	return QUEUE_EMPTY;
}

void queue_ignore(struct queue *queue)
{
	queue->read = read_nothing;
}

static struct fabric_error error_of(int code, int detail)
{
	/* Some providers report the code with a sign. */
	return (struct fabric_error){ .code = code ? -abs(code) : -FI_EIO, .detail = detail };
}

int queue_read_failure(struct queue *queue, struct failed_operation *failure)
{
	/* Given a buffer for its text, efa-direct overruns it; given none, it lends its own. */
	struct roomy_cq_error error = { 0 };
	int count = (int)fi_cq_readerr(queue->completions, &error.entry, 0);
	const struct fi_cq_err_entry entry = error.entry;

	if (count <= 0)
		return count ? count : QUEUE_EMPTY;
	failure->context = entry.op_context;
	/* Without an overflow length, fabric efa means that it has not moved a byte. */
	failure->is_truncation = abs(entry.err) == FI_ETRUNC && (entry.olen || !queue->events);
	failure->error = error_of(entry.err, entry.prov_errno);
	return 0;
}

void queue_discard_failures(struct queue *queue)
{
	struct failed_operation failure;

	for (uint32_t i = 0; i < queue->size && !queue_read_failure(queue, &failure); i++)
		;
}

bool queue_read_event(struct queue *queue, struct fabric_error *error)
{
	struct fi_eq_err_entry entry = { 0 };

	if (!queue->events || fi_eq_readerr(queue->events, &entry, 0) <= 0)
		return false;
	*error = error_of(entry.err, entry.prov_errno);
	return true;
}
