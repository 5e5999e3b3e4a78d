/* The life of an operation that moves a request's own bytes. */
#ifndef WEFT_TRANSPORT_TRANSFER_H
#define WEFT_TRANSPORT_TRANSFER_H

#include "transport/request.h"

static inline bool transfer_has_room(const struct lane *lane, const struct route *route)
{
	return likely(route->endpoint->sends != route->endpoint->max_sends &&
		      route->operations < route->max_operations &&
		      lane->operations.used != MAX_OPERATIONS);
}

/* The caller has seen that there is room. */
static inline struct operation *transfer_begin(struct lane *lane, struct request *request,
					       struct route *route, enum operation_kind kind)
{
	struct operation *operation = pool_take(&lane->operations);

	route->endpoint->sends += kind == OPERATION_TRANSFER;
	route->operations++;
	request->operations++;
	operation->route = route;
	operation->request = request;
	operation->kind = kind;
	operation->suspect = false;
	operation->weight = 1;
	return operation;
}

/* NULL if there is no room now. */
static inline struct operation *transfer_take(struct request *request, struct route *route,
					      enum operation_kind kind)
{
	struct lane *lane = request->connection->lane;

	return transfer_has_room(lane, route) ? transfer_begin(lane, request, route, kind) : NULL;
}

/* For one that no request counts. */
static inline void transfer_release(struct lane *lane, struct operation *operation, bool is_send)
{
	struct route *route = operation->route;

	route->endpoint->sends -= is_send;
	route->operations -= operation->weight;
	operation->kind = OPERATION_FREE;
	pool_return(&lane->operations, operation);
}

/* Undoes transfer_begin. */
static inline void transfer_return(struct lane *lane, struct operation *operation)
{
	struct request *request = operation->request;

	transfer_release(lane, operation, operation->kind == OPERATION_TRANSFER);
	request->operations--; /* Last, so that a caller's test for 0 comes with it. */
}

int transfer_not_posted(struct operation *operation, int error);

/* Takes the result of its post, and returns what a request_poster should. */
static inline int transfer_posted(struct operation *operation, int error)
{
	if (unlikely(error))
		return transfer_not_posted(operation, error);
	route_note_post(operation->route);
	return 0;
}

static inline void transfer_complete(struct lane *lane, struct operation *operation)
{
	struct request *request = operation->request;

	transfer_return(lane, operation);
	if (request->operations)
		return;
	if (likely(request->kind == REQUEST_SEND && request->state == REQUEST_MOVING &&
		   !request->post))
		request_finish_send(request);
	else
		request_settle(lane, request);
}

void transfer_fail(struct lane *lane, struct operation *operation, struct failure failure);

struct failure transfer_failure(const struct operation *operation, struct fabric_error error);

#endif
