/* The life of an operation that moves a request's own bytes. */
#ifndef WEFT_TRANSPORT_TRANSFER_H
#define WEFT_TRANSPORT_TRANSFER_H

#include "transport/request.h"

/* NULL if there is no room now. */
static inline struct operation *transfer_take(struct request *request, struct route *route,
					      enum operation_kind kind)
{
	struct pool *pool = &request->connection->lane->operations;
	struct endpoint *endpoint = route->endpoint;

	if (unlikely(endpoint->sends == endpoint->max_sends ||
		     route->operations >= route->max_operations || !pool_available(pool)))
		return NULL;

	struct operation *operation = pool_take(pool);

	operation->kind = kind;
	operation->route = route;
	operation->request = request;
	operation->weight = 1;
	operation->suspect = false;
	endpoint->sends += kind == OPERATION_TRANSFER;
	route->operations++;
	request->operations++;
	return operation;
}

/* Undoes transfer_take. */
static inline void transfer_return(struct lane *lane, struct operation *operation)
{
	struct route *route = operation->route;

	route->endpoint->sends -= operation->kind == OPERATION_TRANSFER;
	route->operations -= operation->weight;
	operation->request->operations--;
	operation->kind = OPERATION_FREE;
	pool_return(&lane->operations, operation);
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
	request_settle(lane, request);
}

void transfer_fail(struct lane *lane, struct operation *operation, struct failure failure);

/* What to call it in a message. */
const char *transfer_name(const struct operation *operation);

#endif
