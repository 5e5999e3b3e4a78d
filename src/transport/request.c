#include "transport/request.h"

#include "base/log.h"
#include "transport/advertise.h"
#include "transport/inbox.h"
#include "transport/progress.h"

void requests_note_limit(struct lane *lane, uint32_t limit)
{
	if (!lane->has_warned_of_limit)
		log_warn("the limit of %u open requests on %s is reached, so more must wait until "
			 "some finish. If communicators share this lane, raise WEFT_MAX_LANES.",
			 limit, lane->device->name);
	lane->has_warned_of_limit = true;
}

static void drop_handle(struct request *request)
{
	struct handle *handle = request->handle;

	if (!handle)
		return;
	request->handle = NULL;
	handle->requests--;
	handle_free_if_unused(handle);
}

static void drop_inbox(struct lane *lane, struct request *request)
{
	struct operation *inbox = request->inbox;

	request->inbox = NULL;
	if (inbox)
		inbox_post(lane, inbox);
}

/* Leaves `operations`, `post` and `inbox` empty, as request_take expects. */
static void request_return(struct lane *lane, struct request *request)
{
	assert(!request->operations && !request->post && !request->inbox && !request->handle);
	request->state = REQUEST_FREE;
	pool_return(&lane->requests, request);
}

void request_finish(struct request *request)
{
	struct connection *connection = request->connection;

	request->state = REQUEST_DONE;
	request->first->unfinished--;
	drop_handle(request);
	if (request->kind == REQUEST_SEND)
		connection->sender.finished++;
	else if (request->kind == REQUEST_FLUSH && --connection->receiver.flushes == 0)
		connection->receiver.flushing_rails = 0;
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
		request_finish(request);
	} else if (request->state == REQUEST_ORPHANED) {
		drop_handle(request);
		request_return(lane, request);
	}
}

/* Returns whether the request needs no further try. */
static bool try_to_post(struct request *request)
{
	assert(request->post);
	if (request->post(request) == POST_REFUSED)
		return false;
	request->post = NULL;
	return true;
}

void request_start(struct request *request, request_poster post)
{
	struct connection *connection = request->connection;

	request->post = post;
	if (unlikely(connection->has_failed)) {
		mark_failed(request);
	} else if (unlikely(!list_is_empty(&connection->stalled_requests) ||
			    !try_to_post(request))) {
		list_append(&connection->stalled_requests, &request->queue);
		connection_stall(connection);
	}
}

bool requests_resume(struct connection *connection)
{
	struct list *stalled = &connection->stalled_requests;
	bool progressed = false;

	while (!list_is_empty(stalled)) {
		struct request *request = owner_of(stalled->next, struct request, queue);

		if (!try_to_post(request)) {
			connection_stall(connection);
			break;
		}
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
			advertise_withdraw(request);
		request->state = REQUEST_ORPHANED;
		request->connection = NULL;
		if (may_be_named_later) {
			drop_handle(request);
			lane->quarantined++;
		} else {
			request_settle(lane, request);
		}
	}
}

static bool waits_for_message(const struct request *request)
{
	for (; request; request = request->next)
		if (request->state == REQUEST_WAITING || request->state == REQUEST_ADVERTISED)
			return true;
	return false;
}

/* A peer's last messages may still be in a queue, behind the news that it has gone. */
static bool waits_in_vain(const struct request *request)
{
	const struct connection *connection = request->connection;

	if (connection->departed_at == connection->lane->quiet_polls)
		return false;
	if (connection->is_sender)
		return connection->sender.started > connection->peer_next_number;

	/* An early message that an advertised group did not take is for another. */
	bool has_other = connection->receiver.early_message && request->state != REQUEST_WAITING;

	/* The count of a sender that left with sends unfinished does not say which are missing. */
	bool more_is_due = connection->peer_is_quiet &&
			   connection->receiver.arrived + has_other < connection->peer_next_number;

	return !more_is_due && waits_for_message(request);
}

static enum status judge(const struct request *request)
{
	struct connection *connection = request->connection;

	if (connection->failure_is_reported ||
	    (request->unfinished && (connection->has_failed || waits_in_vain(request))))
		return connection_report(connection);
	return STATUS_OK;
}

static void retire(struct lane *lane, struct request *request, int *sizes)
{
	struct connection *connection = request->connection;

	connection->requests--;
	if (request->kind != REQUEST_RECEIVE) {
		if (sizes && request->kind == REQUEST_SEND)
			*sizes = (int)request->size;
		request_return(lane, request);
		return;
	}
	for (struct request *part = request; part; part = part->next) {
		if (sizes)
			*sizes++ = (int)part->moved;
		connection->receiver.written_rails |= part->rails;
		request_return(lane, part);
	}
}

enum status transport_test(struct request *request, int *done, int *sizes)
{
	struct connection *connection = request->connection;
	struct lane *lane = connection->lane;
	enum status status = STATUS_OK;

	lane_lock(lane);
	if (request->unfinished)
		lane_poll(lane);
	if (unlikely(connection->is_troubled))
		status = judge(request);
	*done = !status && !request->unfinished;
	if (*done)
		retire(lane, request, sizes);
	lane_unlock(lane);
	return status;
}
