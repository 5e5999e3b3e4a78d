/*
 * A transfer is an operation that moves a request's own bytes: a write, a read, or a tagged send or
 * receive.
 */
#ifndef WEFT_TRANSPORT_CONN_TRANSFER_H
#define WEFT_TRANSPORT_CONN_TRANSFER_H

#include "transport/conn/request.h"

static inline bool transfer_has_room(const struct lane *lane, const struct route *route)
{
	return likely(route->endpoint->sends != route->endpoint->max_sends &&
		      route->operations < route->max_operations &&
		      lane->operations.used != MAX_OPERATIONS);
}

/* Takes an operation and counts it. The caller has checked that there is room. */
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
	operation->may_be_stuck = false;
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

/* Frees an operation that no request counts. */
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

/* Makes a write that has ended an ordinary transfer again. */
static ALWAYS_INLINE void transfer_end_write(const struct lane *lane, struct operation *write,
					     bool has_arrived)
{
	schedule_note_end(lane, write, has_arrived);
	write->kind = OPERATION_TRANSFER;
}

/* Its request no longer waits for it. Whenever it ends, it is only freed. */
static inline void transfer_abandon(struct operation *transfer)
{
	transfer->request->operations--;
	transfer->request = NULL;
	transfer->kind = OPERATION_STRIPE;
	transfer->length = transfer->sample = 0;
}

int transfer_not_posted(struct operation *operation, int error);

/* Takes the provider's answer to its post, and returns what a request_poster should. */
static inline int transfer_posted(struct operation *operation, int error)
{
	if (unlikely(error))
		return transfer_not_posted(operation, error);
	route_note_post(operation->route);
	return 0;
}

void transfer_fail(struct lane *lane, struct operation *operation, struct failure failure);

struct failure transfer_failure(const struct operation *operation, struct fabric_error error);

#endif
