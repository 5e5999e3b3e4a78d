#include "transport/request.h"

#include "base/log.h"
#include "transport/advertise.h"
#include "transport/inbox.h"
#include "transport/progress.h"

void requests_make_room(struct connection *connection, uint32_t limit)
{
	struct lane *lane = connection->lane;

	if (connection->requests < MAX_REQUESTS_PER_CONNECTION && !lane->has_warned_of_limit) {
		log_warn("the limit of %u open requests on %s is reached, so more must wait until "
			 "some finish. If communicators share this lane, raise WEFT_MAX_LANES.",
			 limit, lane->device->name);
		lane->has_warned_of_limit = true;
	}
	lane_poll(lane);
}

static void drop_inbox(struct lane *lane, struct request *request)
{
	struct operation *inbox = request->inbox;

	request->inbox = NULL;
	if (inbox)
		inbox_post(lane, inbox);
}

static void finish(struct request *request)
{
	struct receiver *receiver = &request->connection->receiver;

	if (request->kind == REQUEST_SEND) {
		request_finish_send(request);
		return;
	}
	if (request->kind == REQUEST_FLUSH) {
		receiver->finished_flushes++;
		if (--receiver->flushes == 0)
			receiver->flushing_rails = 0;
	}
	request_finish(request);
}

static void mark_failed(struct request *request)
{
	request->state = REQUEST_FAILED;
	request->post = NULL;
	if (!request->operations)
		drop_inbox(request->connection->lane, request);
}

void request_fail(struct request *request, struct failure failure)
{
	if (request->state == REQUEST_ORPHANED)
		return;
	mark_failed(request);
	connection_fail(request->connection, failure);
}

void request_settle(struct lane *lane, struct request *request)
{
	if (request->operations || request->post)
		return;
	drop_inbox(lane, request);
	if (likely(request->state == REQUEST_MOVING)) {
		finish(request);
	} else if (request->state == REQUEST_ORPHANED) {
		request_drop_handle(request);
		request_return(lane, request);
	}
}

void request_stall(struct request *request, request_poster post)
{
	struct connection *connection = request->connection;

	if (connection->has_failed) {
		mark_failed(request);
		return;
	}
	request->post = post;
	list_append(&connection->stalled_requests, &request->queue);
	shortcut_close(&connection->shortcut);
	connection_stall(connection);
}

bool requests_resume(struct connection *connection)
{
	struct list *stalled = &connection->stalled_requests;
	bool progressed = false;

	while (!list_is_empty(stalled)) {
		struct request *request = owner_of(stalled->next, struct request, queue);

		assert(request->post);
		if (request->post(request) == POST_REFUSED) {
			connection_stall(connection);
			break;
		}
		request->post = NULL;
		list_remove(&request->queue); /* A failure has done so already. */
		progressed = true;
	}
	return progressed;
}

void requests_fail_stalled(struct connection *connection)
{
	while (!list_is_empty(&connection->stalled_requests))
		mark_failed(
			owner_of(list_pop(&connection->stalled_requests), struct request, queue));
}

/* Scanning the pool on these rare paths spares each request the upkeep of a list. */
struct request *requests_next(const struct connection *connection, uint32_t *cursor)
{
	const struct pool *pool = &connection->lane->requests;

	while (connection->requests && *cursor < pool->touched) {
		struct request *request = pool_entry(pool, (*cursor)++);

		if (request->state != REQUEST_FREE && request->connection == connection)
			return request;
	}
	return NULL;
}

void requests_abandon(struct connection *connection)
{
	struct lane *lane = connection->lane;
	struct request *request;

	for (uint32_t cursor = 0; (request = requests_next(connection, &cursor));) {
		bool may_be_named_later = !lane->closed && advertise_invites_write(request);

		if (request->state == REQUEST_ADVERTISED)
			advertise_withdraw(lane, request);
		request->state = REQUEST_ORPHANED;
		request->connection = NULL;
		if (may_be_named_later) {
			request_drop_handle(request);
			lane->quarantined++;
		} else {
			request_settle(lane, request);
		}
	}
}
