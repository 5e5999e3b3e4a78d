#include "transport/inbox.h"

#include "transport/arrivals.h"
#include "transport/doubts.h"
#include "transport/eager.h"
#include "transport/flight.h"
#include "transport/handshake.h"
#include "transport/listener.h"
#include "transport/offers.h"
#include "transport/write.h"

void inbox_drop(struct operation *inbox)
{
	struct port *port = inbox->route->port;

	pool_return(inbox->kind == OPERATION_INBOX ? &port->inboxes : &port->spare_receives, inbox);
}

static NEVER_INLINE bool recover(struct lane *lane, struct operation *inbox, int error)
{
	if (error == POST_REFUSED) {
		lane_defer(lane, &lane->retries, &inbox->link);
		return false;
	}
	lane_fail_port(lane, inbox->route->port,
		       failure_of_fabric("posting a receive", inbox->route->port->rail,
					 (struct fabric_error){ .code = error }));
	inbox_drop(inbox);
	return true;
}

static ALWAYS_INLINE bool post(struct lane *lane, struct operation *inbox, void *bytes,
			       size_t length)
{
	struct route *route = inbox->route;
	int error = unlikely(lane->closed)
			    ? 0
			    : post_receive(route->endpoint, port_buffer(route->port, bytes, length),
					   &inbox->context);

	return likely(!error) || recover(lane, inbox, error);
}

bool inbox_post(struct lane *lane, struct operation *inbox)
{
	bool is_spare = inbox->kind != OPERATION_INBOX;

	return post(lane, inbox, is_spare ? inbox->route->port->scratch : inbox->body,
		    is_spare ? CACHE_LINE : WIRE_MAX_MESSAGE);
}

static void post_pool(struct lane *lane, struct pool *pool, enum operation_kind kind,
		      struct route *route)
{
	while (pool_available(pool) && !lane->failure.cause && !route->port->failure.cause) {
		struct operation *inbox = pool_take(pool);

		inbox->kind = kind;
		inbox->route = route;
		inbox_post(lane, inbox);
	}
}

void inbox_post_all(struct lane *lane, struct port *port)
{
	post_pool(lane, &port->inboxes, OPERATION_INBOX, &port->inbound_control);
	post_pool(lane, &port->spare_receives, OPERATION_SPARE_RECEIVE, &port->inbound_data);
}

static void dispatch_for_failover(struct connection *connection, const void *message, size_t length)
{
	uint8_t type = ((const struct wire_header *)message)->type;

	if (type == WIRE_DONE)
		flights_receive_done(connection, message, length);
	else if (type == WIRE_WRITTEN)
		arrivals_receive_written(connection, message, length);
	else if (type == WIRE_QUERY)
		arrivals_receive_query(connection, message, length);
	else if (type == WIRE_VERDICT)
		doubts_receive_verdict(connection, message, length);
	else
		handshake_receive(connection, message, length);
}

/* Returns whether the inbox has a new owner. */
static bool dispatch(struct connection *connection, struct operation *inbox)
{
	const struct wire_header *header = (const struct wire_header *)inbox->body;

	if (likely(header->type == WIRE_ADVERT))
		offers_receive(connection, inbox->body, inbox->length);
	else if (header->type == WIRE_EAGER)
		return eager_receive(connection, inbox);
	else if (header->type == WIRE_FILLED)
		write_receive_filled(connection, inbox->body, inbox->length);
	else if (header->type >= WIRE_WRITTEN && connection->fails_over)
		dispatch_for_failover(connection, inbox->body, inbox->length);
	else
		handshake_receive(connection, inbox->body, inbox->length);
	return false;
}

void inbox_deliver(struct lane *lane, struct operation *inbox, size_t length)
{
	const struct wire_header *header = (const struct wire_header *)inbox->body;
	bool kept = false;

	inbox->length = (uint32_t)length;
	if (likely(length >= sizeof(*header) && length <= WIRE_MAX_MESSAGE)) {
		struct connection *connection = slots_find(&lane->connections, header->token);

		/* A message for no connection is a probe, or late, or a stranger's. */
		if (unlikely(header->type == WIRE_HELLO))
			kept = listener_receive(lane, inbox);
		else if (likely(connection &&
				(!connection->has_failed || header->type == WIRE_CLOSE)))
			kept = dispatch(connection, inbox);
	}
	if (!kept)
		post(lane, inbox, inbox->body, WIRE_MAX_MESSAGE);
}
