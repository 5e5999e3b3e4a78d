#include "transport/request.h"

#include "base/log.h"
#include "transport/advertise.h"
#include "transport/inbox.h"
#include "transport/progress.h"
#include "transport/write.h"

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
	} else if (request->state == REQUEST_WRITING) {
		write_follow_with_notice(request);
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

static struct request *indexed(const struct lane *lane, uint32_t link)
{
	return pool_entry(&lane->requests, link - 1);
}

/* Whether it is open, and is what NCCL knows a send, a flush or a group of receives by. */
static bool leads(const struct request *request)
{
	return request->state != REQUEST_FREE && request->connection &&
	       (request->kind != REQUEST_RECEIVE || request->first == request);
}

/*
 * Keeping a list for each connection would cost every message. So these rare paths build an index
 * of the whole pool, which serves all the connections of an abort.
 */
static void build_index(struct lane *lane)
{
	uint32_t touched = lane->requests.touched;

	for (uint32_t link = 1; link <= touched; link++)
		if (leads(indexed(lane, link)))
			indexed(lane, link)->connection->first_indexed = 0;
	for (uint32_t link = touched; link; link--) {
		struct request *request = indexed(lane, link);

		if (leads(request)) {
			lane->request_index[link - 1] = request->connection->first_indexed;
			request->connection->first_indexed = link;
		}
	}
}

/* However stale the index is, its links only ascend, so no request is counted twice. */
static bool is_indexed(const struct connection *connection)
{
	const struct lane *lane = connection->lane;
	uint32_t found = 0;

	for (uint32_t link = connection->first_indexed; link; link = lane->request_index[link - 1])
		found +=
			leads(indexed(lane, link)) && indexed(lane, link)->connection == connection;
	return found == connection->requests;
}

struct request_cursor requests_first(struct connection *connection)
{
	if (connection->requests && !is_indexed(connection))
		build_index(connection->lane);
	return (struct request_cursor){
		.connection = connection,
		.next_group = connection->requests ? connection->first_indexed : 0,
	};
}

struct request *requests_next(struct request_cursor *cursor)
{
	const struct lane *lane = cursor->connection->lane;
	struct request *part = cursor->next_part;

	while (!part && cursor->next_group) {
		struct request *request = indexed(lane, cursor->next_group);

		cursor->next_group = lane->request_index[cursor->next_group - 1];
		if (leads(request) && request->connection == cursor->connection)
			part = request;
	}
	cursor->next_part = part && part->kind == REQUEST_RECEIVE ? part->next : NULL;
	return part;
}

void requests_abandon(struct connection *connection)
{
	struct request_cursor cursor = requests_first(connection);
	struct lane *lane = connection->lane;

	for (struct request *request; (request = requests_next(&cursor));) {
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
