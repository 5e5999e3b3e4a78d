#include "transport/conn/request.h"

#include "transport/conn/errors.h"
#include "transport/lane/control_rx.h"

void request_drop_rx(struct lane *lane, struct request *request)
{
	struct operation *rx = request->rx;

	request->rx = NULL;
	if (rx)
		control_rx_post(lane, rx);
}

/* A receive stays advertised, since a write may still name it. Its connection's failure ends it. */
static void mark_failed(struct request *request)
{
	if (request->state != REQUEST_ADVERTISED)
		request->state = REQUEST_FAILED;
	request->post = NULL;
}

void request_fail(struct request *request, struct failure failure)
{
	if (request->state >= REQUEST_ORPHANED)
		return;
	mark_failed(request);
	connection_fail(request->connection, failure);
}

void request_settle(struct lane *lane, struct request *request)
{
	if (request->operations || request->post)
		return;
	if (request->state >= REQUEST_ORPHANED) {
		request_drop_rx(lane, request);
		request_drop_mr(request);
		if (request->state == REQUEST_ORPHANED)
			request_return(lane, request);
	} else if (request->state == REQUEST_MOVING || request->state == REQUEST_WRITING ||
		   (request->rx && !request->connection->has_failed)) {
		request->connection->ops->request_completed(request);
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
	list_append(&connection->requests.stalled, &request->queue);
	fast_path_disable(&connection->fast_path);
	connection_stall(connection);
}

bool requests_resume(struct connection *connection)
{
	struct list *stalled = &connection->requests.stalled;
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
	while (!list_is_empty(&connection->requests.stalled))
		mark_failed(
			owner_of(list_pop(&connection->requests.stalled), struct request, queue));
}

static struct request *indexed(const struct lane *lane, uint32_t link)
{
	return pool_entry(&lane->conn.requests, link - 1);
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
	uint32_t touched = lane->conn.requests.touched;

	for (uint32_t link = 1; link <= touched; link++)
		if (leads(indexed(lane, link)))
			indexed(lane, link)->connection->requests.first_indexed = 0;
	for (uint32_t link = touched; link; link--) {
		struct request *request = indexed(lane, link);

		if (leads(request)) {
			lane->conn.request_index[link - 1] =
				request->connection->requests.first_indexed;
			request->connection->requests.first_indexed = link;
		}
	}
}

/* However stale the index is, its links only ascend, so no request is counted twice. */
static bool is_indexed(const struct connection *connection)
{
	const struct lane *lane = connection->lane;
	uint32_t found = 0;

	for (uint32_t link = connection->requests.first_indexed; link;
	     link = lane->conn.request_index[link - 1])
		found +=
			leads(indexed(lane, link)) && indexed(lane, link)->connection == connection;
	return found == connection->requests.open;
}

struct request_cursor requests_first(struct connection *connection)
{
	if (connection->requests.open && !is_indexed(connection))
		build_index(connection->lane);
	return (struct request_cursor){
		.connection = connection,
		.next_group = connection->requests.open ? connection->requests.first_indexed : 0,
	};
}

struct request *requests_next(struct request_cursor *cursor)
{
	const struct lane *lane = cursor->connection->lane;
	struct request *part = cursor->next_part;

	while (!part && cursor->next_group) {
		struct request *request = indexed(lane, cursor->next_group);

		cursor->next_group = lane->conn.request_index[cursor->next_group - 1];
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
		bool may_be_named_later = connection->ops->request_abandoned &&
					  connection->ops->request_abandoned(request);

		request->state = may_be_named_later ? REQUEST_QUARANTINED : REQUEST_ORPHANED;
		request->connection = NULL;
		lane->conn.quarantined += may_be_named_later;
		request_settle(lane, request);
	}
}
